"""The visitor's case: chosen in a widget, kept in the session and the URL, and loaded once."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

import streamlit as st
from cachetools.func import ttl_cache

from echocast.data.cases import DEFAULT_CASE, Case, list_cases
from echocast.data.datasets.layouts import shared_fingerprint
from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.data.sources import fingerprint
from echocast.errors import InputError
from echocast.sequence import RadarSequence
from echocast.ui.shell.access import check_readable, checked_path, served_to_network
from echocast.ui.shell.layout import once_a_run, persistent_key, plain
from echocast.ui.state.cache import SharedResults

if TYPE_CHECKING:
    from echocast.data.loading.lazy_sequence import LazySequence

BUDGET_BYTES = 2_000_000_000
"""The limit for all loaded cases together, and so for the largest one."""
PLAYABLE_PIXELS = 2_500_000
"""Larger grids are coarsened, and say so, unless the visitor has chosen a factor."""
_CURRENT, _OPENED, _PICKER = "case.current", "case.opened", "case.picker"
_OTHER_PATH = "Another folder or file…"

_sequences: SharedResults[RadarSequence] = SharedResults(BUDGET_BYTES, lambda r: r.values.nbytes)
_scans: "SharedResults[LazySequence]" = SharedResults(
    BUDGET_BYTES // 4, lambda r: 2000 * len(r) if r.frames else r.metadata.values.nbytes
)


def current_case() -> Case:
    """This visitor's case, which is also written to the URL."""
    if _CURRENT not in st.session_state:
        st.session_state[_CURRENT] = DEFAULT_CASE  # What remains if the URL cannot be read.
        choose_case(Case.from_query(st.query_params))
    case: Case = st.session_state[_CURRENT]
    url = st.query_params.to_dict()
    wanted = {name: text for name, text in url.items() if not Case.owns(name)}
    wanted |= {} if case == DEFAULT_CASE else case.to_query()
    if wanted != url:
        st.query_params.from_dict(wanted)
    return case


def choose_case(case: Case) -> None:
    """Make `case` this visitor's; for callbacks too. It is listed from now on, with its options."""
    st.session_state[_CURRENT] = case
    _opened()[case.source, case.event] = case


def _opened() -> dict[tuple[str, str | None], Case]:
    return st.session_state.setdefault(_OPENED, {})


def case_picker() -> Case:
    """A list of the bundled cases, those in the data folder and those opened in this session."""
    current = current_case()
    cases = {(case.source, case.event): case for case in _listed()} | _opened()
    labels: dict[str, Case] = {}
    for case in cases.values():
        label = case.title
        while label in labels:
            label += " (another)"
        labels[label] = case
    st.session_state[_PICKER] = next(label for label in labels if labels[label] == current)
    st.selectbox(
        "Case",
        list(labels),
        key=_PICKER,
        on_change=lambda: choose_case(labels[st.session_state[_PICKER]]),
        help="Open other files on the Data page.",
    )
    return current


def source_picker(key: str, *, from_case: bool = False) -> str:
    """A list of what can be trained or compared on; returns what `open_source` takes.

    `from_case` starts it on the data of the visitor's case.
    """
    titles = {case.source: Case(case.source).title for case in _listed()}
    if not served_to_network():  # Runs and tables are seen by all visitors; uploads must not be.
        titles |= {source: Case(source).title for source, _ in _opened()}
    opened = st.session_state.get(_CURRENT, DEFAULT_CASE).source
    first = list(titles).index(opened) if from_case and opened in titles else 0
    key += f"-{hash(opened)}" if first else ""  # Another case starts it afresh.
    source = st.selectbox(
        "Data",
        [*titles, _OTHER_PATH],
        first,
        lambda name: titles.get(name, name),
        **persistent_key(key),
    )
    if source == _OTHER_PATH:
        typed = st.text_input(
            "Path", placeholder="A folder, file or zip", **persistent_key(f"{key}.path")
        )
        source = str(checked_path(typed))
    check_readable(source, shared=True)
    return source


def source_options(source: str, key: str) -> ReadOptions:
    """The answers that this visitor gave about a source on the Data page.

    A crop, coarsening or Z-R relation changes the results, so it applies only if it is ticked here.
    """
    given = [case.options for case in _opened().values() if case.source == source]
    options = given[-1].updated({"frames": None}) if given else NO_OPTIONS
    if (selection := options.describe_selection()) and st.checkbox(
        plain(f"As on the Data page: {selection}"),
        help="Otherwise the whole grid is used, with the files' own pixels and Z-R relation.",
        **persistent_key(f"{key}-selection-{source}-{selection}"),
    ):
        return options
    return options.without_selection()


def scan_case(case: Case) -> "LazySequence":
    """A case's headers, if this visitor may read it, with a large grid set to be coarsened."""
    check_readable(case.source)
    if case.options.coarsen is None:
        factor = fitting_factor(*_scan(case).metadata.shape[1:])
        if factor > 1:
            case = replace(case, options=case.options.updated({"coarsen": factor}))
    return _scan(case)


def fitting_factor(rows: int, columns: int) -> int:
    """The least coarsening at which a grid plays smoothly."""
    return math.ceil(math.sqrt(rows * columns / PLAYABLE_PIXELS))


def _scan(case: Case) -> "LazySequence":
    """Headers are read once, whichever part of the frames is then chosen."""
    whole = replace(case, options=case.options.without_selection())
    return _scans.get((whole, source_fingerprint(case.source)), whole.scan).narrowed(case.options)


def load_case(case: Case) -> RadarSequence:
    """A case's frames, if this visitor may read it. All tabs share them: do not write to them."""
    check_readable(case.source)
    return _sequences.get((case, source_fingerprint(case.source)), lambda: _load(case))


def _load(case: Case) -> RadarSequence:
    from echocast.data.readers.base.header import Unanswered

    try:
        lazy = scan_case(case)
        if (size := lazy.metadata.values.nbytes) > BUDGET_BYTES:
            raise InputError(
                f"{case.title} takes {size / 1e9:.1f} GB, past the app's limit of "
                f"{BUDGET_BYTES / 1e9:g} GB. On the Data page, choose fewer frames, "
                "crop or coarsen."
            )
        return lazy.load()
    except Unanswered as error:
        raise InputError(
            f"{error.subject} does not say all that is needed to read it. "
            "Answer the questions on the Data page."
        ) from error


def _listed() -> list[Case]:
    return _list_cases(once_a_run("layout", shared_fingerprint))


@ttl_cache(maxsize=1, ttl=300)
def _list_cases(shared: Hashable) -> list[Case]:
    return list_cases()


def source_fingerprint(source: str) -> Hashable:
    """A source's quick fingerprint, taken once in each run of a page, for the keys of caches."""
    return source, once_a_run(("fingerprint", source), lambda: fingerprint(source, quick=True))
