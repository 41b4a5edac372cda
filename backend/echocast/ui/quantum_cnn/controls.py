"""The quantum CNN page's record, settings and training."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import replace
from time import monotonic
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import streamlit as st
from cachetools import LRUCache

from echocast.plots.charts.biogas import loss_chart
from echocast.quantum import plants
from echocast.quantum.biogas import EpochCallback
from echocast.quantum.cnn.columns import default_target, rank_inputs, with_columns
from echocast.quantum.settings import MAX_EPOCHS, MAX_SEEDS, WINDOW_DAYS, Settings
from echocast.quantum.table import MAX_MEGABYTES, PlantTable, parse_table, read_table
from echocast.ui.shell.layout import persistent_key, plain

T = TypeVar("T")
_RESULTS, _OWN = "biogas.results", "biogas.own"
_REDRAW_SECONDS = 0.5

_parsed = st.cache_data(max_entries=8, show_spinner=False)(parse_table)
_simulated = st.cache_data(show_spinner=False)(plants.simulated_plant)


def table_choice() -> PlantTable | None:
    """The record chosen in the sidebar, or None while the visitor has yet to supply it."""
    sources = ["Simulated plant", "Public record", "Your table"]
    source = st.sidebar.radio("Record", sources, **persistent_key("biogas-source"))
    if source == sources[0]:
        return _simulated()
    if source == sources[1]:
        return _public_record()
    upload = st.sidebar.file_uploader(
        "CSV or Excel", ["csv", "tsv", "txt", "xlsx"], max_upload_size=MAX_MEGABYTES
    )
    if upload is not None:
        st.session_state[_OWN] = _parsed(upload.getvalue(), upload.name)
    elif _OWN not in st.session_state:
        st.info(
            "Choose a file in the sidebar. It needs a column of dates, one row a day for at least "
            "60 days, the output and some inputs. Gaps are fine."
        )
    return st.session_state.get(_OWN)


def _public_record() -> PlantTable | None:
    from echocast.data.files.downloads import downloads_folder, fetch

    st.sidebar.caption(plain(plants.PUBLIC_CREDIT))
    if not (downloads_folder() / plants.PUBLIC_FILE).is_file():
        st.info("The public record is not on this computer yet. The simulated plant works offline.")
        if not st.button("Download the record (75 KB)", icon=":material/download:"):
            return None
    with st.spinner("Downloading"):
        return read_table(fetch(plants.PUBLIC_URL, plants.PUBLIC_SHA256, plants.PUBLIC_FILE))


def settings_controls(table: PlantTable) -> Settings:
    """Draw the sidebar's choices of columns, preparation and training."""
    names = list(table.values.columns)
    usual = names.index(default_target(table))
    with st.sidebar:
        target = st.selectbox(
            "Target", names, usual, **persistent_key(f"biogas-target-{hash((*names, usual))}")
        )
        inputs = _input_choice(table, target)
        hint = "Off: the inputs of a single day."
        window = st.toggle("Three-day window", True, help=hint, **persistent_key("biogas-window"))
        hint = "Off: estimate the inputs' own day."
        next_day = st.toggle(
            "Forecast the next day", help=hint, **persistent_key("biogas-next-day")
        )
        hint = "It takes the fifth qubit."
        lagged = st.toggle("Input yesterday's output", help=hint, **persistent_key("biogas-lagged"))
        change = st.toggle("Predict the day's change", **persistent_key("biogas-change"))
        with st.expander("Training"):
            label = "Weight of today in smoothing"
            smoothing = st.slider(
                label, 0.05, 1.0, Settings.smoothing, 0.05, **persistent_key("biogas-ema")
            )
            hint = "Parameter shift runs two circuits for every gate, as hardware must: far slower."
            methods = ["Autograd", "Parameter shift"]
            shift = (
                st.radio("Gradients", methods, help=hint, **persistent_key("biogas-shift"))
                != methods[0]
            )
            shots = st.number_input(
                "Shots (0 is exact)", 0, 10**6, 0, 100, **persistent_key("biogas-shots")
            )
            seeds = st.number_input("Seeds", 1, MAX_SEEDS, 5, **persistent_key("biogas-seeds"))
            epochs = st.number_input(
                "Most epochs", 1, MAX_EPOCHS, 100, **persistent_key("biogas-epochs")
            )
    days = WINDOW_DAYS if window else 1
    chosen = Settings(
        target,
        inputs,
        days,
        next_day,
        smoothing,
        lagged,
        change,
        shift,
        shots,
        seeds,
        epochs,
    )
    return with_columns(table, chosen)


def _input_choice(table: PlantTable, target: str) -> tuple[str, ...]:
    usable = list(rank_inputs(table, target).index)
    suggested = [usable.index(name) for name in with_columns(table, Settings(target)).inputs]
    with st.expander("Inputs, one for each qubit"):
        names = [
            st.selectbox(
                f"Qubit {qubit}",
                [*usable, ""],
                index,
                lambda name: name or "Unused",
                **persistent_key(f"biogas-qubit-{qubit}-{hash((*usable, index))}"),
            )
            for qubit, index in enumerate(suggested)
        ]
    return tuple(filter(None, names))


def fingerprint(table: PlantTable) -> str:
    """Changes whenever the record's values do."""
    return hashlib.sha256(pd.util.hash_pandas_object(table.values).to_numpy().tobytes()).hexdigest()


def other_window(settings: Settings) -> Settings:
    """The single day in place of the window, or the reverse."""
    return replace(settings, days=1 if settings.days > 1 else WINDOW_DAYS)


def trained(label: str, key: Hashable, train: Callable[[EpochCallback], T]) -> T | None:
    """The session's result of `train` for this key. Without one, draw a button that runs it."""
    results: LRUCache[Hashable, Any] = st.session_state.setdefault(_RESULTS, LRUCache(16))
    if (label, key) not in results:
        slot = st.empty()
        if not slot.button(label, type="primary", icon=":material/play_arrow:"):
            return None
        with slot.container():
            st.button("Stop", icon=":material/stop:")
            results[label, key] = train(_live_view())
        slot.empty()
    return results[label, key]


def _live_view() -> EpochCallback:
    bar, curves = st.progress(0.0, "Filling gaps and starting the simulator"), st.empty()
    drawn = 0.0

    def watch(title: str, done: float, losses: np.ndarray) -> None:
        nonlocal drawn
        if monotonic() - drawn > _REDRAW_SECONDS:
            bar.progress(done, f"Training {title}: epoch {len(losses)}")
            curves.plotly_chart(loss_chart(title, losses), key=f"live-{done}")
            drawn = monotonic()

    return watch
