"""One run: its progress, curves, sample forecast and buttons."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import streamlit as st

from echocast.data.cases import DEFAULT_CASE, Case
from echocast.data.sources import SOURCE_NAMES
from echocast.errors import InputError
from echocast.jobs.job import Status
from echocast.quantity import BRIGHTNESS, quantity_named
from echocast.training.export import export_run
from echocast.training.runs import Run, list_runs
from echocast.training.settings import MAX_NAME_LENGTH
from echocast.training.summary import describe_scores, describe_setup, describe_state
from echocast.ui.shell.job_cards import visible
from echocast.ui.shell.layout import plain, user_errors

POLL_SECONDS = 1.5
_CHOSEN = "train-run"
_CHART = {"displayModeBar": False}


def choose_run(run: Run) -> None:
    """Show this run; call it before `chosen_run`."""
    st.session_state[_CHOSEN] = run.id


def chosen_run() -> None:
    """A list of the runs and the chosen one's panel, which follows it while any run is active."""
    runs = {run.id: run for run in visible(list_runs())}
    if not runs:
        st.info(
            "No runs yet. Choose a network on the left and press Start.", icon=":material/info:"
        )
        return
    if st.session_state.get(_CHOSEN) not in runs:
        st.session_state[_CHOSEN] = next(iter(runs))
    statuses = {run: run_status for run in runs if (run_status := runs[run].status()).active}
    with st.container(border=True):
        row = st.container(horizontal=True, vertical_alignment="center")
        run = runs[st.session_state[_CHOSEN]]
        with row:
            _run_list(runs)
        had_weights = run.weights.is_file()
        with row:
            _buttons(run, run.status())

        @st.fragment(run_every=POLL_SECONDS if statuses else None)
        def follow() -> None:
            moved = (runs[one].status().state != status.state for one, status in statuses.items())
            if any(moved) or run.weights.is_file() != had_weights:
                st.rerun()
            with user_errors():
                _panel(run)

        follow()


def _run_list(runs: dict[str, Run]) -> None:
    """A browser sends back the label, so renaming a run must make a new widget."""
    labels = {one: run.describe() for one, run in runs.items()}
    chosen = list(labels).index(st.session_state[_CHOSEN])
    key = f"{_CHOSEN}-{hash((chosen, *labels.values()))}"
    st.selectbox(
        "Run",
        labels,
        chosen,
        labels.__getitem__,
        key,
        on_change=lambda: choose_run(runs[st.session_state[key]]),
        label_visibility="collapsed",
    )


def _buttons(run: Run, status: Status) -> None:
    """They stay outside the polling, which would close a menu as the user types in it."""
    if status.active:
        st.button("Stop", icon=":material/stop:", on_click=_act, args=(run.job.stop,))
    elif status.state != "finished":
        st.button("Resume", icon=":material/play_arrow:", on_click=_act, args=(run.start,))
    ready = run.weights.is_file()
    if st.button("Forecast with it", icon=":material/radar:", disabled=not ready):
        _open_in_viewer(run)
    st.download_button(
        "Export",
        lambda: _exported(run),
        f"{run.id}.zip",
        "application/zip",
        icon=":material/download:",
        help="Weights, settings, seed and log.",
        on_click="ignore",
        disabled=not ready,
    )
    with st.popover("Rename"):
        key = f"train-name-{run.id}"
        st.text_input(
            "New name",
            run.name,
            MAX_NAME_LENGTH,
            key,
            on_change=_act,
            args=(lambda: run.rename(st.session_state[key]),),
        )
    with st.popover("Delete", key=f"train-delete-{run.id}"):
        st.markdown(f"This stops **{plain(run.name)}** and deletes its weights.")
        st.button("Delete for good", type="primary", on_click=_act, args=(run.job.delete,))


def _act(action: Callable[[], object]) -> None:
    """Another tab may have got there first, or the disk may refuse."""
    try:
        action()
    except InputError as error:
        st.toast(plain(error), icon=":material/error:", duration="long")


def _panel(run: Run) -> None:
    status = run.status()
    sentence = plain(describe_state(run, status))
    if status.active:
        st.progress(status.fraction, "Stopping…" if run.job.stop_requested else sentence)
    elif status.state in ("failed", "interrupted"):
        st.warning(sentence, icon=":material/warning:")
    else:
        st.markdown(sentence)
    skill = run.read_json("skill") if status.state == "finished" else {}
    if verdict := skill.get("verdict") or describe_scores(run):
        st.markdown(f"**{plain(verdict)}**")
    if skill:
        table = [{"Model": name.capitalize(), **row} for name, row in skill["scores"].items()]
        numbers = {
            name: st.column_config.NumberColumn(format="%.3f") for name in list(table[0])[1:]
        }
        st.dataframe(table, column_config=numbers)
        st.caption(plain(" ".join(skill["notes"])))
    if run.history("train"):
        _charts(run)
    if setup := describe_setup(run):
        st.caption(plain(setup))
    if run.kind != "imported":
        st.code(run.settings.command(run.kind), "bash", wrap_lines=True)


def _charts(run: Run) -> None:
    if run.kind == "imported":  # It comes without a sample forecast.
        _curves(run)
        return
    left, right = st.columns([2, 3], gap="medium")
    with left:
        _curves(run)
    with right:
        _sample(run)


def _curves(run: Run) -> None:
    from echocast.plots.charts import training as figures

    validation = run.history("validation")
    loss, error = st.tabs(["Loss", "Against persistence"])
    loss.plotly_chart(
        figures.loss_curves(run.history("train"), validation), key="train-loss", config=_CHART
    )
    error.plotly_chart(
        figures.validation_curves({"This run": validation}), key="train-error", config=_CHART
    )


def _sample(run: Run) -> None:
    from echocast.plots.charts import training as figures

    card = run.read_json("facts").get("card")
    try:
        with np.load(run.sample) as stored:
            frames = dict(stored)
    except FileNotFoundError:
        st.caption("A sample forecast comes with the first validation." if card is not None else "")
        return
    if card:
        st.caption("The latest weights on a validation window")
        sample = figures.sample_forecast(
            frames, quantity_named(card["quantity"]), card["step_minutes"]
        )
        st.plotly_chart(sample, key="train-sample", config={"staticPlot": True})


def _open_in_viewer(run: Run) -> None:
    from echocast.ui.state.cases import current_case, load_case
    from echocast.ui.state.scene import open_in_viewer

    card, data = run.card(), run.settings.data
    assert card
    if current_case().source == data:
        case = current_case()
    elif data in SOURCE_NAMES and data != DEFAULT_CASE.source:
        case = Case(data)
    else:
        case = Case("moving-mnist") if card.quantity == BRIGHTNESS.unit else DEFAULT_CASE
        if Path(data).is_absolute():
            with suppress(InputError), st.spinner("Reading frames"):  # Gone, or too long to play.
                own = Case(data, options=run.settings.reading)
                load_case(own)
                case = own
    open_in_viewer(case, -1, card.frames_out, [run.id])


def _exported(run: Run) -> bytes:
    with TemporaryDirectory() as folder:
        export_run(run, Path(folder) / "run.zip")
        return (Path(folder) / "run.zip").read_bytes()
