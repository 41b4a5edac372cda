"""A comparison as a ranking table, a conclusion in words, JSON and CSV."""

import math
from dataclasses import asdict
from typing import Any

from echocast.scores.bootstrap import Interval
from echocast.scores.catalogue import score_named
from echocast.scores.formatting import number, records, score_label, scores_csv
from echocast.studies.comparison.results import Comparison, ModelResult


def describe_protocol(comparison: Comparison) -> str:
    """What was scored, in one sentence."""
    protocol, total = comparison.protocol, comparison.entrants[0].tally
    split = "all events" if protocol.split == "all" else f"{protocol.split} split"
    return (
        f"{comparison.title}, {split}: {_counted(protocol.cases, 'case')} from "
        f"{_counted(protocol.events, 'event')}, up to {total.leads[-1]:g} {total.lead_unit} ahead."
    )


def conclusion(comparison: Comparison, score: str = "", threshold: float | None = None) -> str:
    """Which model leads, and whether its lead is significant."""
    score = score or comparison.primary
    label = score_label(score, threshold, comparison.protocol.scoring.unit)
    first, *rest = comparison.ranking(score, threshold)
    value = first.tally.value(score, threshold)
    if math.isnan(value):
        return f"{label} is undefined here" + (": there were no events." if threshold else ".")
    opening = f"{first.title} leads on {label} with {number(value)}"
    if not rest:
        return f"{opening}."
    verdicts = {one: comparison.verdict(first.name, one.name, score, threshold) for one in rest}
    if "too little data" in verdicts.values():
        return f"{opening}, but there is too little data to tell whether that is noise."
    if close := [one.title for one, verdict in verdicts.items() if verdict != "better"]:
        return f"{opening}, but its lead over {' and '.join(close)} is within noise."
    scope = " in this weather" if comparison.resampled != "events" else ""
    return f"{opening}, and its lead is larger than the noise{scope}."


def ranking_rows(
    comparison: Comparison, score: str = "", threshold: float | None = None
) -> list[dict[str, str]]:
    """The leaderboard as text cells, best first."""
    score = score or comparison.primary
    ranked = comparison.ranking(score, threshold)
    label = score_label(score, threshold, comparison.protocol.scoring.unit)

    def against(model: ModelResult, other: str) -> str:
        if model.name == other:
            return "-"
        gap = comparison.difference(model.name, other, score, threshold)
        verdict = comparison.verdict(model.name, other, score, threshold)
        return f"{number(gap.value, '+')}{_ends(gap, '+', ' ({})')}, {verdict}"

    rivals = {"Against the leader": ranked[0].name}
    if ranked[0].name != "persistence" and any(one.name == "persistence" for one in ranked):
        rivals["Against persistence"] = "persistence"
    rows = []
    for place, model in enumerate(ranked, start=1):
        found = comparison.interval(model.name, score, threshold)
        rows.append(
            {
                "Model": f"{place}. {model.title}" + (" (flagged)" if model.leak else ""),
                label: number(found.value),
                "95% interval": _ends(found, "", "{}") or "n/a",
                **{heading: against(model, rival) for heading, rival in rivals.items()},
                "Time per case": _milliseconds(model.seconds),
            }
        )
    return rows


def distinct_titles(comparison: Comparison) -> dict[str, str]:
    """Each model's title by its name; the name is added where two share a title."""
    titles = [one.title for one in comparison.entrants]
    return {
        one.name: one.title if titles.count(one.title) == 1 else f"{one.title} ({one.name})"
        for one in comparison.entrants
    }


def rankable_columns(comparison: Comparison) -> list[tuple[str, float | None]]:
    """The (score, threshold) pairs by which models can be ranked."""
    columns = comparison.protocol.scoring.columns()
    return [column for column in columns if score_named(column[0]).better != "neither"]


def report(comparison: Comparison) -> dict[str, Any]:
    """Everything that the comparison found, as strict JSON; an undefined value is null."""
    ranked = comparison.ranking()
    protocol = asdict(comparison.protocol)
    protocol |= protocol.pop("scoring") | ranked[0].tally.conventions() | {"seed": comparison.seed}
    protocol |= {"title": comparison.title, "split_rule": comparison.split_rule}
    return {
        "protocol": protocol | {"notes": comparison.notes},
        "ranked_by": comparison.primary,
        "conclusion": conclusion(comparison),
        "intervals": comparison.describe_intervals(),
        "cautions": comparison.cautions(),
        "models": [_model_report(comparison, one, ranked[0]) for one in ranked],
    }


def _model_report(
    comparison: Comparison, model: ModelResult, leader: ModelResult
) -> dict[str, Any]:
    gap = comparison.difference(model.name, leader.name)
    verdict = "leader" if model is leader else comparison.verdict(model.name, leader.name)
    return {
        "name": model.name,
        "title": model.title,
        "cases": comparison.protocol.cases,
        "seconds_per_case": model.seconds,
        "trained_on_scored_events": bool(model.leak),
        "against_leader": records([asdict(gap)])[0] | {"verdict": verdict},
        "best_case": model.best and asdict(model.best),
        "worst_case": model.worst and asdict(model.worst),
        "scores": records(_pooled_rows(comparison, model)),
    }


def _pooled_rows(comparison: Comparison, model: ModelResult) -> list[dict[str, Any]]:
    return [
        {"score": score, "threshold": threshold}
        | asdict(comparison.interval(model.name, score, threshold))
        for score, threshold in comparison.protocol.scoring.columns()
    ]


def comparison_csv(comparison: Comparison) -> bytes:
    """Every model's scores by lead, with intervals on the rows pooled over all leads."""
    tables, titles = {}, distinct_titles(comparison)
    for model in comparison.ranking():
        table = model.tally.table()
        rows = _pooled_rows(comparison, model)
        for end in ("low", "high"):
            table.loc[table["lead"].isna(), end] = [row[end] for row in rows]
        flags = [f"{model.title} {model.leak}"] if model.leak else []
        notes = comparison.describe_intervals(), model.tally.describe_mean_by_lead()
        table.attrs["notes"] = [*flags, *filter(None, notes), *comparison.notes]
        tables[titles[model.name]] = table
    return scores_csv(describe_protocol(comparison), tables)


def _ends(found: Interval, sign: str, form: str) -> str:
    if math.isnan(found.low):
        return ""
    return form.format(f"{number(found.low, sign)} to {number(found.high, sign)}")


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.01 else 0}f} ms"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"
