"""The Data page's summary of the chosen case, shown before anything runs on it."""

from dataclasses import replace

import streamlit as st

from echocast.data.cases import Case
from echocast.data.files.left_out import other_notes
from echocast.data.loading.lazy_sequence import LazySequence, window_of
from echocast.data.loading.summary import FrameStatistics, describe, frame_statistics
from echocast.data.options import NO_OPTIONS
from echocast.data.readers.base.header import Unanswered
from echocast.errors import InputError
from echocast.plots.charts.previews import frame_preview, histogram, stored_preview
from echocast.sequence import RadarSequence
from echocast.ui.data.read_form import answer_form, selection_controls
from echocast.ui.shell.feed_notice import left_out_notice
from echocast.ui.shell.layout import HOME_PAGE, page_file, plain
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.cases import (
    choose_case,
    current_case,
    load_case,
    scan_case,
    source_fingerprint,
)

_QUIET = {"displayModeBar": False}
_GAP_RULE = (
    "Frames are absent. For a forecast, a single one is estimated from its neighbours; "
    "after a longer gap the models wait for enough new frames."
)
_samples: SharedResults[FrameStatistics] = SharedResults(1_000_000, lambda _: 0)
_frames: SharedResults[RadarSequence] = SharedResults(400_000_000, lambda r: r.values.nbytes)


def case_summary() -> None:
    """What the case holds, or the questions that must be answered before that can be said."""
    case = current_case()
    heading = st.container(horizontal=True, vertical_alignment="center")
    heading.subheader(plain(case.title), anchor=False, width="stretch")
    form = st.container()
    try:
        _summary(case)
        if heading.button("Forecast", type="primary", icon=":material/play_arrow:"):
            with heading, st.spinner("Reading frames"):
                load_case(case)
            st.switch_page(page_file(HOME_PAGE))
    except Unanswered as error:
        with form:
            _ask(error)
    except InputError as error:
        with form:
            st.error(plain(error), icon=":material/error:")
            answer_form(())
            if case.options != NO_OPTIONS:
                st.button(
                    "Start again", on_click=choose_case, args=(Case(case.source, case.event),)
                )
    else:
        with form:
            answer_form(())


def _ask(error: Unanswered) -> None:
    picture, words = st.columns(2, gap="medium")
    with picture if error.preview is None else words:
        questions = " ".join(question.text for question in error.questions)
        st.info(plain(f"{error.subject} leaves this open: {questions}"), icon=":material/help:")
        answer_form(error.questions)
    if error.preview is not None:
        picture.plotly_chart(stored_preview(error.preview), config=_QUIET)
        picture.caption("The first frame's numbers as stored, first row on top.")


def _summary(case: Case) -> None:
    everything = {"frames": None, "crop": None, "bbox": None, "coarsen": 1}
    whole_case = replace(case, options=case.options.updated(everything))
    whole = scan_case(whole_case)
    window = window_of(whole.metadata, case.options)
    with st.sidebar:
        selection_controls(whole.metadata, window)
    lazy = scan_case(case)
    statistics = _samples.get(
        (case, source_fingerprint(case.source)), lambda: frame_statistics(lazy)
    )
    facts = describe(lazy, statistics)
    left_out_notice(statistics.left_out, _GAP_RULE if facts["Gaps"] != "none" else "")
    picture, words = st.columns(2, gap="medium")
    with picture:
        start = case.options.frames[0] if case.options.frames else 0
        cropped = case.options.crop or case.options.bbox
        _preview(whole_case, whole, range(start, start + len(lazy)), window if cropped else None)
    with words:
        st.table({name: plain(text) for name, text in facts.items()}, border="horizontal")
        if statistics.counts.any():
            st.plotly_chart(histogram(statistics, lazy.metadata.quantity), config=_QUIET)
    with picture:
        for note in other_notes(lazy.metadata):
            st.caption(plain(note))


@st.fragment
def _preview(
    case: Case, whole: LazySequence, kept: range, window: tuple[slice, slice] | None
) -> None:
    picture, index = st.container(), kept[len(kept) // 2]
    if len(kept) > 1:
        index = st.slider("Frame shown", kept.start + 1, kept.stop, index + 1) - 1
    try:
        key = case, source_fingerprint(case.source), index
        frame = _frames.get(key, lambda: whole.load_near(index))
    except InputError as error:
        picture.error(plain(error), icon=":material/error:")
        return
    picture.plotly_chart(frame_preview(frame, window), config=_QUIET)
    label = whole.metadata.label(index)
    if whole.frames and whole.frames[index].header.path in {one.path for one in frame.left_out}:
        label = f"The file of {label} cannot be read, so this is a frame beside it"
    picture.caption(f"{label}. Grey was not measured; clear is dry.")
