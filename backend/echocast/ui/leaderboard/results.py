"""Stored comparisons: the ranking, its curves, its best and worst cases and its exports."""

import json
from dataclasses import asdict
from functools import partial, reduce

import streamlit as st

from echocast.data.cases import Case
from echocast.data.options import ReadOptions
from echocast.errors import InputError
from echocast.plots.charts import curves
from echocast.scores.catalogue import score_named
from echocast.scores.formatting import number, score_label
from echocast.studies.comparison import tables
from echocast.studies.comparison.leaderboard import LeaderboardEntry, list_entries
from echocast.studies.comparison.results import Comparison
from echocast.studies.shipped import card_rows
from echocast.ui.scores.sections import chart
from echocast.ui.shell.job_cards import visible
from echocast.ui.shell.layout import plain, text_table, user_errors
from echocast.ui.state.scene import Scene, model_titles, open_in_viewer


def stored_results() -> None:
    """Choose among the finished comparisons, and show the choice."""
    entries = {entry.id: entry for entry in visible(list_entries()) if entry.finished}
    if not entries:
        st.info(
            "No results yet. Choose data and models in the sidebar and press Compare. Every model "
            "is scored on the same cases as the baselines, and the results are kept here."
        )
        _shipped_scores()
        return
    labels = {name: _label(entry) for name, entry in entries.items()}
    left, right = st.columns([3, 2])
    newest = next(iter(entries))  # In the key, so that a result is shown as it arrives.
    shown = left.selectbox("Result", labels, 0, labels.__getitem__, f"leaderboard-shown-{newest}")
    added = right.multiselect(
        "Rank together with",
        [name for name in entries if name != shown],
        format_func=labels.__getitem__,
        placeholder="No other result",
        help="Only results with the same data, cases and thresholds can be ranked together.",
    )
    picked = [entries[name] for name in (shown, *added)]
    with user_errors():
        _show(reduce(Comparison.merge, (entry.result() for entry in picked)), picked)
    with st.popover("Delete", icon=":material/delete:", key=f"leaderboard-delete-{shown}"):
        if st.button("Delete this result for good", type="primary"):
            entries[shown].job.delete()
            st.rerun()


def _shipped_scores() -> None:
    st.subheader("The shipped networks", anchor=False)
    st.caption(
        "From their cards: scores pooled over test events of real radar and of Moving MNIST that "
        "none of them trained on. Higher CSI and SSIM are better, and lower errors. EchoNet, "
        "and ConvLSTM on radar, trained for longer and on more data than the others."
    )
    text_table(card_rows())


def _label(entry: LeaderboardEntry) -> str:
    return f"{entry.describe()} ({entry.made:%d %b %H:%M} UTC, {entry.id[-4:]})"


def _show(comparison: Comparison, entries: list[LeaderboardEntry]) -> None:
    unit = comparison.protocol.scoring.unit
    left, right = st.columns([2, 1], vertical_alignment="bottom")
    columns = {score_label(*one, unit): one for one in tables.rankable_columns(comparison)}
    label = right.selectbox("Rank by", list(columns))
    score, threshold = columns[label]
    left.markdown(f"**{plain(tables.conclusion(comparison, score, threshold))}**")
    left.caption(plain(tables.describe_protocol(comparison)))
    for caution in comparison.cautions():
        st.warning(plain(caution), icon=":material/warning:")
    text_table(tables.ranking_rows(comparison, score, threshold))
    how = comparison.describe_intervals(), comparison.entrants[0].tally.describe()
    st.caption(plain(" ".join((*how, comparison.split_rule, *comparison.notes))))
    titles = tables.distinct_titles(comparison)
    left, right = st.columns(2)
    with left:
        found = {
            titles[one.name]: comparison.interval(one.name, score, threshold)
            for one in comparison.ranking(score, threshold)
        }
        explanation = (
            "Bars, given enough data, are 95% intervals. "
            "They may overlap where a paired difference is clear."
        )
        chart(f"{label} over all leads", explanation, curves.intervals(found, label))
    with right:
        _lead_chart(comparison, score, threshold, label)
    _extremes(comparison, entries[0])
    _exports(comparison, entries)


def _lead_chart(comparison: Comparison, score: str, threshold: float | None, label: str) -> None:
    titles = tables.distinct_titles(comparison)
    tallies = {titles[one.name]: one.tally for one in comparison.entrants}
    explanation = score_named(score).help
    if score == "mean_csi":
        first, *others = tallies.values()
        values = {titles[name]: one.tolist() for name, one in comparison.by_lead(score).items()}
        figure = curves.stored_by_lead(values, first.leads, first.lead_unit, label)
        explanation = first.describe_mean_by_lead(others) or explanation
    else:
        figure = curves.by_lead(tallies, score, threshold)
    chart(f"{label} by lead", explanation, figure)


def _extremes(comparison: Comparison, entry: LeaderboardEntry) -> None:
    st.subheader("Best and worst cases", anchor=False)
    st.caption(f"By {score_named(comparison.primary).title}. A click opens the case in the viewer.")
    for model in comparison.ranking():
        name, *cells = st.columns([1, 2, 2], vertical_alignment="center")
        name.markdown(plain(model.title))
        for cell, kind, case in zip(
            cells, ("Best", "Worst"), (model.best, model.worst), strict=True
        ):
            if case is None:
                cell.caption("No events")
                continue
            when = case.label if case.label.endswith("UTC") else f"{case.event}, {case.label}"
            text = plain(f"{kind}: {when} ({number(case.value)})")
            if cell.button(text, key=f"{kind}-{model.name}", width="stretch"):
                options = ReadOptions.from_dict(entry.request.options)
                opened = Case(comparison.protocol.data, case.event, options)
                models = _viewable(opened, model.model)
                open_in_viewer(opened, case.issue, comparison.protocol.steps, models)


def _viewable(case: Case, model: str) -> list[str]:
    """The viewer's names for a model, and persistence beside it."""
    titles = model_titles(Scene(case))
    names = {title.lower(): name for name, title in titles.items()}
    names |= {name.lower(): name for name in titles}
    if name := names.get(model.lower()):
        return list(dict.fromkeys([name, "persistence"]))
    raise InputError(f"The viewer cannot run {model}: it is a weights file, or a deleted run.")


def _exports(comparison: Comparison, entries: list[LeaderboardEntry]) -> None:
    def report() -> str:
        requests = [asdict(entry.request) for entry in entries]
        return json.dumps(tables.report(comparison) | {"requests": requests}, indent=2)

    download = partial(st.download_button, icon=":material/download:", on_click="ignore")
    with st.container(horizontal=True):
        csv = partial(tables.comparison_csv, comparison)
        download("Download table (CSV)", csv, "echocast-leaderboard.csv", "text/csv")
        download(
            "Download protocol (JSON)", report, "echocast-leaderboard.json", "application/json"
        )
