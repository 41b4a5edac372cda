"""All runs side by side, and importing another."""

from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from echocast.errors import InputError
from echocast.networks.registry import NETWORKS
from echocast.storage import write_bytes
from echocast.training.export import import_run
from echocast.training.runs import Run, list_runs
from echocast.training.summary import describe_differences, overview
from echocast.ui.shell.job_cards import visible
from echocast.ui.shell.layout import plain
from echocast.ui.train.run_panel import choose_run

SCORES = {"mse": "Validation MSE", "persistence_mse": "Persistence MSE", "csi": "Validation CSI"}
_UPLOAD = "train-import"


def all_runs() -> None:
    """A table of every run, and the curves of those that are chosen."""
    runs = {run.id: run for run in visible(list_runs())}
    if len(runs) < 2:
        return
    st.subheader("Compare runs", anchor=False)
    # Not st.dataframe, whose download would hand a name such as "=1+1" to a spreadsheet as it is.
    st.table([_row(run) for run in runs.values()], border="horizontal")
    labels = {one: run.describe() for one, run in runs.items()}
    chosen = st.multiselect(
        "Curves", labels, format_func=labels.__getitem__, placeholder="Choose runs to overlay"
    )
    if chosen:
        from echocast.plots.charts.training import validation_curves

        caution = describe_differences([runs[one] for one in chosen])
        if caution:
            st.warning(plain(caution), icon=":material/warning:")
        histories = {labels[one]: runs[one].history("validation") for one in chosen}
        baselines = {rows[0].get("persistence_mse") for rows in histories.values() if rows}
        st.plotly_chart(validation_curves(histories, show_persistence=len(baselines) == 1))
    st.caption(
        "These scores come from validation crops, with values scaled to 0-1. "
        "The Leaderboard compares whole forecasts of the test events."
    )


def _row(run: Run) -> dict[str, str]:
    facts = overview(run)
    scores = {title: facts["scores"].get(f"validation_{name}") for name, title in SCORES.items()}
    cells = {
        "Name": run.name,
        "Network": NETWORKS[run.settings.model].title,
        "Data": Path(run.settings.data).name,
        "State": facts["state"],
        "Steps": f"{facts['steps']:,}" if facts["steps"] else "",
        **{title: f"{one:.3g}" if isinstance(one, float) else "" for title, one in scores.items()},
    }
    return {title: plain(text) for title, text in cells.items()}


def import_panel() -> None:
    """Add an exported run or a weights file."""
    with st.expander("Import a run"):
        st.file_uploader(
            "An exported run or a weights file",
            ["zip", "safetensors"],
            key=_UPLOAD,
            on_change=_import,
        )
        if st.session_state.get(_UPLOAD) and (fault := st.session_state.get(f"{_UPLOAD}.fault")):
            st.error(plain(fault), icon=":material/error:")


def _import() -> None:
    upload = st.session_state[_UPLOAD]
    st.session_state[f"{_UPLOAD}.fault"] = ""
    if upload is None:
        return
    with TemporaryDirectory() as folder:
        path = Path(folder) / "Imported weights"  # The browser's name for it is never a path.
        try:
            write_bytes(path, upload.getbuffer())
            choose_run(import_run(path))
        except InputError as error:
            st.session_state[f"{_UPLOAD}.fault"] = str(error).replace(str(path), upload.name)
