"""The Data page's benchmark sets, browsed by thumbnail, and its gallery of downloads."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import streamlit as st

from echocast.data.cases import Case
from echocast.data.datasets.cikm import DEFAULT_SCALE, HEIGHTS_KM, SCALES, CikmSource, SimulatedCikm
from echocast.data.datasets.gallery import GalleryCase, gallery_cases
from echocast.data.datasets.sample import default_issue
from echocast.data.datasets.simulated import SimulatedSource
from echocast.data.datasets.source import SPLITS, EventSource
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import RADAR_FILES, SOURCE_NAMES, kind_of, locate, open_data_set
from echocast.errors import InputError
from echocast.plots.colours import colour_scale
from echocast.quantity import BRIGHTNESS
from echocast.ui.data.downloads import download_bar, open_case, sevir_catalogue
from echocast.ui.shell.access import check_readable, may_read
from echocast.ui.shell.layout import plain, user_errors
from echocast.ui.state.cases import current_case, source_fingerprint

CIKM_SOURCES = (CikmSource, SimulatedCikm)
THUMBNAILS = 6
THUMBNAIL_PIXELS = 256


@st.fragment
def benchmark_sets() -> None:
    """Choose a set, read its protocol, and open any of its events."""
    titles = SOURCE_NAMES | _opened_set()
    opened = current_case().source
    name = st.radio(
        "Data set",
        list(titles),
        index=list(titles).index(opened if opened in titles and opened != "sample" else "sevir"),
        format_func=lambda name: plain(titles[name]),
        key="datasets.set",
        horizontal=True,
        label_visibility="collapsed",
    )
    with user_errors():
        source = _open(name, NO_OPTIONS)
        _describe(source)
        options = _cikm_choices(source) if isinstance(source, CIKM_SOURCES) else NO_OPTIONS
        _browse(source if options == NO_OPTIONS else _open(name, options), options)
    if name == "sevir":
        sevir_catalogue()


def _opened_set() -> dict[str, str]:
    """The current case's path, if that is a data set with more to browse."""
    case = current_case()
    if case.source in SOURCE_NAMES or case.event is None or not may_read(case.source):
        return {}
    path = Path(case.source)
    return {} if kind_of(path) is RADAR_FILES else {case.source: path.name}


def _open(name: str, options: ReadOptions) -> EventSource:
    check_readable(name)
    if source := open_data_set(locate(name), options):
        return source
    raise InputError(f"{name} is no longer a data set.")


def _describe(source: EventSource) -> None:
    label = ":orange-badge[Simulated] " if source.simulated else ""
    st.markdown(label + (source.about if source.name in SOURCE_NAMES else plain(source.title)))
    task = f"Usual task: {source.frames_in} frames in, {source.frames_out} out."
    how = source.how_to_get if isinstance(source, SimulatedSource) else ""
    st.caption(f"{task} {plain(source.split_rule)} {how}")


def _cikm_choices(source: EventSource) -> ReadOptions:
    """The scale and height. Changing either also reopens the current case, if it is of this set."""
    case = current_case()
    given = case.options if case.source == source.name else NO_OPTIONS
    level = given.level
    with st.container(horizontal=True):
        scale = st.selectbox(
            "dBZ scale",
            list(SCALES),
            index=list(SCALES).index(given.cikm_scale) if given.cikm_scale in SCALES else 0,
            format_func=lambda name: f"{SCALES[name]} ({SCALES[name].used_by})",
            help="Papers read the pixel p differently. Scores on two scales are not comparable.",
            width=420,
        )
        if isinstance(source, CikmSource) and source.has_heights:
            top = len(HEIGHTS_KM) - 1
            shown = top if level is None else min(level, top)
            level = HEIGHTS_KM.index(st.selectbox("Height (km)", HEIGHTS_KM, shown, width=140))
            level = None if level == top else level
    chosen = {"cikm_scale": None if scale == DEFAULT_SCALE else scale, "level": level}
    if case.source == source.name and given.updated(chosen) != given:
        open_case(replace(case, options=given.updated(chosen)))
    return ReadOptions.from_dict(chosen)


def _browse(source: EventSource, options: ReadOptions) -> None:
    ids = {split: events for split in reversed(SPLITS) if (events := source.ids(split))}
    with st.container(horizontal=True):
        split = st.selectbox(
            "Split",
            list(ids),
            format_func=lambda split: f"{split.capitalize()} ({len(ids[split]):,})",
            width=220,
        )
        pages = math.ceil(len(ids[split]) / THUMBNAILS)
        page = st.number_input(f"Page (of {pages:,})", 1, pages, disabled=pages == 1, width=160)
    fingerprint = source_fingerprint(source.name)
    shown = ids[split][(page - 1) * THUMBNAILS :][:THUMBNAILS]
    for column, event in zip(st.columns(THUMBNAILS), shown, strict=False):
        case = Case(source.name, event, options)
        with column, user_errors():
            st.image(_thumbnail(source, fingerprint, event, options.level), width="stretch")
            is_open = replace(current_case(), options=options) == case
            if st.button(plain(event), type="primary" if is_open else "secondary", width="stretch"):
                open_case(case)


@st.cache_data(max_entries=600, show_spinner=False)
def _thumbnail(
    _source: EventSource, fingerprint: object, event: str, level: int | None
) -> np.ndarray:
    """RGBA of the frame that the event opens on, on a ground that suits both themes."""
    from PIL import Image, ImageOps

    radar = _source.load(event)
    scale = colour_scale(radar.quantity)
    echo = Image.fromarray(scale.table[scale.encode(radar.values[default_issue(radar)])])
    ground = (0, 0, 0, 255) if radar.quantity == BRIGHTNESS else (128, 128, 128, 28)
    picture = Image.alpha_composite(Image.new("RGBA", echo.size, ground), echo)
    return np.asarray(ImageOps.pad(picture, (THUMBNAIL_PIXELS,) * 2, Image.Resampling.NEAREST))


@st.fragment
def gallery() -> None:
    """Real, georeferenced cases, each downloaded when it is first opened."""
    cases = gallery_cases().values()
    cards = st.columns(len(cases), border=True)
    for card, case in zip(cards, cases, strict=True):
        with card:
            wanted = _card(case)
        if wanted:
            with user_errors(), download_bar(case.title) as progress:
                open_case(Case(str(case.download(progress))))


def _card(case: GalleryCase) -> bool:
    st.markdown(f"**{case.title}**\n\n{case.description}")
    st.caption(f"{len(case.files)} frames. {case.credit}.")
    st.space("stretch")
    label = "Open" if case.downloaded else f"Download ({case.megabytes} MB)"
    return st.button(label, key=f"gallery.{case.name}", width="stretch")
