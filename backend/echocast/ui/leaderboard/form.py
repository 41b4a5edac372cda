"""Starting comparisons, and following those that have no result yet."""

from typing import Any

import streamlit as st

from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import open_source
from echocast.forecasting.registry import default_model, domain_of, ready_models
from echocast.quantity import Quantity
from echocast.scores.formatting import parse_thresholds
from echocast.studies.comparison.leaderboard import (
    ComparisonRequest,
    LeaderboardEntry,
    create_entry,
    list_entries,
)
from echocast.studies.comparison.schedule import chosen_events, first_frame
from echocast.studies.forecast_case import usual_quantity
from echocast.training.runs import list_runs
from echocast.ui.shell.job_cards import job_cards, unreadable_cards, visible
from echocast.ui.shell.layout import persistent_key, plain, user_errors
from echocast.ui.state.cases import source_fingerprint, source_options, source_picker
from echocast.ui.state.scene_settings import MAX_MEMBERS, MAX_STEPS

SPLITS = {"test": "Test events", "validation": "Validation events", "all": "All events"}
CASE_LIMITS = (20, 100, 500, 2000, 0)
"""0 is no limit: a menu would restore None as nothing chosen."""


def comparison_form() -> None:
    """The sidebar's widgets, and the button that starts a comparison."""
    with st.sidebar, user_errors():
        data = source_picker("leaderboard-data")
        options = _read_options(data)
        quantity, frames_out, split_rule = _source_facts(data, source_fingerprint(data), options)
        titles = {model.name: model.title for model in ready_models(quantity)}
        models = st.multiselect(
            "Models",
            titles,
            default_model(quantity),
            titles.__getitem__,
            help="Persistence and optical flow are always added as baselines.",
            **persistent_key(f"leaderboard-models-{domain_of(quantity)}"),
        )
        split = st.selectbox(
            "Score on",
            SPLITS,
            0,
            SPLITS.__getitem__,
            help=plain(split_rule),
            **persistent_key("leaderboard-split"),
        )
        cases = st.selectbox(
            "Cases",
            CASE_LIMITS,
            1,
            lambda most: f"At most {most:,}" if most else "All",
            **persistent_key("leaderboard-cases"),
        )
        with st.expander("More settings"):
            usual, unit = min(frames_out, MAX_STEPS), usual_quantity(quantity).unit
            steps = st.number_input(
                "Frames ahead", 1, MAX_STEPS, usual, **persistent_key(f"leaderboard-steps-{usual}")
            )
            typed = st.text_input(
                f"Thresholds ({unit})",
                placeholder="The data's usual ones",
                **persistent_key(f"leaderboard-thresholds-{unit}"),
            )
            members = st.number_input(
                "Ensemble members", 0, MAX_MEMBERS, 0, **persistent_key("leaderboard-members")
            )
        request = ComparisonRequest(
            models,
            data,
            options,
            split=split,
            steps=steps,
            cases=cases or None,
            thresholds=parse_thresholds(typed),
            members=members or None,
        )
        if st.button("Compare", type="primary", width="stretch", icon=":material/play_arrow:"):
            create_entry(request).start()


def _read_options(data: str) -> dict[str, Any]:
    """The answers given on the Data page or, on a later visit, those that a run trained with."""
    given = source_options(data, "leaderboard")
    if given.without_selection() != NO_OPTIONS:
        return given.to_dict()
    trained = (run.settings.reading for run in list_runs() if run.settings.data == data)
    return next(trained, NO_OPTIONS).without_selection().to_dict() | given.to_dict()


@st.cache_data(max_entries=32, ttl=600, show_spinner="Reading the data")
def _source_facts(
    data: str, fingerprint: object, options: dict[str, Any]
) -> tuple[Quantity, int, str]:
    source = open_source(data, ReadOptions.from_dict(options))
    return (
        first_frame(source, chosen_events(source, "all", None)).quantity,
        source.frames_out,
        source.split_rule,
    )


def unfinished_comparisons() -> None:
    """A card for each comparison that has no result, or that cannot be read."""
    entries = [entry for entry in visible(list_entries()) if not entry.finished]
    job_cards(entries, working="Scoring", again="Run again")
    unreadable_cards(LeaderboardEntry)
