"""A comparison as people read it: the ranking, its verdict in words, JSON and CSV."""

import math
from dataclasses import asdict
from typing import Any

from echocast.scores.bootstrap import Interval
from echocast.scores.catalogue import score_named
from echocast.scores.formatting import number, records, score_label, scores_csv
from echocast.studies.comparison.results import Comparison, Entrant


def describe_protocol(comparison: Comparison) -> str:
    """What was scored, in one sentence."""
    protocol, total = comparison.protocol, comparison.entrants[0].tally
    split = "all events" if protocol.split == "all" else f"{protocol.split} split"
    return (
        f"{comparison.title}, {split}: {_counted(protocol.cases, 'case')} from "
        f"{_counted(protocol.events, 'event')}, up to {total.leads[-1]:g} {total.lead_unit} ahead."
    )


def conclusion(comparison: Comparison, score: str = "", threshold: float | None = None) -> str:
    """Who leads, and whether the lead is more than noise."""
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
    scope = " in this weather" * (comparison.resampled != "events")
    return f"{opening}, and its lead is larger than the noise{scope}."


def ranking_rows(
    comparison: Comparison, score: str = "", threshold: float | None = None
) -> list[dict[str, str]]:
    """The leaderboard as text cells, best first."""
    score = score or comparison.primary
    ranked = comparison.ranking(score, threshold)
    label = score_label(score, threshold, comparison.protocol.scoring.unit)

    def against(entrant: Entrant, other: str) -> str:
        if entrant.name == other:
            return "-"
        gap = comparison.difference(entrant.name, other, score, threshold)
        verdict = comparison.verdict(entrant.name, other, score, threshold)
        return f"{number(gap.value, '+')}{_ends(gap, '+', ' ({})')}, {verdict}"

    rivals = {"Against the leader": ranked[0].name}
    if ranked[0].name != "persistence" and any(one.name == "persistence" for one in ranked):
        rivals["Against persistence"] = "persistence"
    rows = []
    for place, entrant in enumerate(ranked, start=1):
        found = comparison.interval(entrant.name, score, threshold)
        rows.append(
            {
                "Model": f"{place}. {entrant.title}" + " (flagged)" * bool(entrant.leak),
                label: number(found.value),
                "95% interval": _ends(found, "", "{}") or "n/a",
                **{heading: against(entrant, rival) for heading, rival in rivals.items()},
                "Time per case": f"{entrant.seconds * 1000:,.{int(entrant.seconds < 0.01)}f} ms",
            }
        )
    return rows


def distinct_titles(comparison: Comparison) -> dict[str, str]:
    """Each entrant's title by its name; the name is added where two share a title."""
    titles = [one.title for one in comparison.entrants]
    return {
        one.name: one.title if titles.count(one.title) == 1 else f"{one.title} ({one.name})"
        for one in comparison.entrants
    }


def rankable_columns(comparison: Comparison) -> list[tuple[str, float | None]]:
    """The (score, threshold) pairs that have a better and a worse."""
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
        "models": [_entrant_report(comparison, one, ranked[0]) for one in ranked],
    }


def _entrant_report(comparison: Comparison, entrant: Entrant, leader: Entrant) -> dict[str, Any]:
    gap = comparison.difference(entrant.name, leader.name)
    verdict = "leader" if entrant is leader else comparison.verdict(entrant.name, leader.name)
    return {
        "name": entrant.name,
        "title": entrant.title,
        "cases": comparison.protocol.cases,
        "seconds_per_case": entrant.seconds,
        "trained_on_scored_events": bool(entrant.leak),
        "against_leader": records([asdict(gap)])[0] | {"verdict": verdict},
        "best_case": entrant.best and asdict(entrant.best),
        "worst_case": entrant.worst and asdict(entrant.worst),
        "scores": records(_pooled_rows(comparison, entrant)),
    }


def _pooled_rows(comparison: Comparison, entrant: Entrant) -> list[dict[str, Any]]:
    return [
        {"score": score, "threshold": threshold}
        | asdict(comparison.interval(entrant.name, score, threshold))
        for score, threshold in comparison.protocol.scoring.columns()
    ]


def comparison_csv(comparison: Comparison) -> bytes:
    """Every entrant's scores by lead, with intervals on the rows pooled over all leads."""
    tables, titles = {}, distinct_titles(comparison)
    for entrant in comparison.ranking():
        table = entrant.tally.table()
        rows = _pooled_rows(comparison, entrant)
        for end in ("low", "high"):
            table.loc[table["lead"].isna(), end] = [row[end] for row in rows]
        flags = [f"{entrant.title} {entrant.leak}"] * bool(entrant.leak)
        notes = comparison.describe_intervals(), entrant.tally.describe_mean_by_lead()
        table.attrs["notes"] = [*flags, *filter(None, notes), *comparison.notes]
        tables[titles[entrant.name]] = table
    return scores_csv(describe_protocol(comparison), tables)


def _ends(found: Interval, sign: str, form: str) -> str:
    if math.isnan(found.low):
        return ""
    return form.format(f"{number(found.low, sign)} to {number(found.high, sign)}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
