"""Starting comparisons, and following those that have no result yet."""

from typing import Any

import streamlit as st

from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import example
from echocast.errors import InputError
from echocast.forecasting.registry import default_model, domain_of, ready_models
from echocast.quantity import Quantity
from echocast.scores.sheet import parse_thresholds
from echocast.scores.verification import usual_unit
from echocast.studies.leaderboard import Entry, Request, create_entry, list_entries
from echocast.training.runs import list_runs
from echocast.ui.cases import may_read, source_options, source_picker
from echocast.ui.frame import plain, user_errors
from echocast.ui.scene_settings import MAX_MEMBERS, MAX_STEPS

SPLITS = {"test": "Test events", "validation": "Validation events", "all": "All events"}
CASE_LIMITS = (20, 100, 500, 2000, None)
POLL_SECONDS = 1


def comparison_form() -> None:
    """The sidebar's widgets, and the button that starts a comparison."""
    with st.sidebar, user_errors():
        data = source_picker("leaderboard-data")
        options = _read_options(data)
        quantity, frames_out, split_rule = _source_facts(data, options)
        titles = {model.name: model.title for model in ready_models(quantity)}
        models = st.multiselect(
            "Models",
            titles,
            default_model(quantity),
            titles.__getitem__,
            key=f"leaderboard-models-{domain_of(quantity)}",
            help="Persistence and optical flow are always added as baselines.",
        )
        split = st.selectbox("Score on", SPLITS, 0, SPLITS.__getitem__, help=plain(split_rule))
        cases = st.selectbox(
            "Cases", CASE_LIMITS, 1, lambda most: f"At most {most:,}" if most else "All"
        )
        with st.expander("More settings"):
            steps = st.number_input("Frames ahead", 1, MAX_STEPS, min(frames_out, MAX_STEPS))
            typed = st.text_input(
                plain(f"Thresholds ({usual_unit(quantity)})"), placeholder="The data's usual ones"
            )
            members = st.number_input("Ensemble members", 0, MAX_MEMBERS, 0)
        request = Request(
            models,
            data,
            options,
            split=split,
            steps=steps,
            cases=cases,
            thresholds=parse_thresholds(typed),
            members=members or None,
        )
        if st.button("Compare", type="primary", width="stretch", icon=":material/play_arrow:"):
            create_entry(request).start()


def _read_options(data: str) -> dict[str, Any]:
    """The answers given on the Data page or, on a later visit, those that a run trained with."""
    trained = (run.settings.reading for run in list_runs() if run.settings.data == data)
    return source_options(data).to_dict() or next(trained, NO_OPTIONS).to_dict()


@st.cache_data(max_entries=32, ttl=600, show_spinner="Reading the data")
def _source_facts(data: str, options: dict[str, Any]) -> tuple[Quantity, int, str]:
    source, event = example(data, ReadOptions.from_dict(options))
    return source.load(event).quantity, source.frames_out, source.split_rule


def visible_entries() -> list[Entry]:
    """The comparisons, without those of data that this visitor may not read."""

    def visible(entry: Entry) -> bool:
        try:
            return may_read(entry.request().data)
        except InputError:
            return True  # So that the fault is shown and the entry can be deleted.

    return list(filter(visible, list_entries()))


def unfinished_comparisons() -> None:
    """A card for each; the page reruns by itself when one ends."""
    entries = [entry for entry in visible_entries() if not entry.finished]
    active = [entry for entry in entries if entry.job.status().active]

    @st.fragment(run_every=POLL_SECONDS if active else None)
    def cards() -> None:
        if any(entry.finished or not entry.job.status().active for entry in active):
            st.rerun()
        for entry in entries:
            with st.container(border=True), user_errors():
                _card(entry)

    cards()


def _card(entry: Entry) -> None:
    status, key = entry.job.status(), entry.folder.name
    row = st.container(horizontal=True, vertical_alignment="center")
    if not status.active and row.button("Delete", key=f"delete-{key}"):
        entry.job.delete()
        st.rerun()
    about = entry.request().describe()
    if status.active:
        state = "Waiting" if status.state == "queued" else "Scoring"
        row.progress(status.fraction, plain(f"{state}: {about}. It carries on if you leave."))
        row.button("Stop", key=f"stop-{key}", on_click=entry.job.stop)
        return
    if row.button("Run again", key=f"again-{key}"):
        entry.start()
        st.rerun()
    state = "Not started" if status.state == "new" else status.state.capitalize()
    row.markdown(plain(f"{state}: {about}. {status.message}"))
