"""What surrounds every page: navigation, heading, and user errors shown as plain messages."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from echocast.errors import InputError, reporting_out_of_memory
from echocast.storage.paths import app_root

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

PAGES = {
    "": (
        ("forecast", "Forecast", "radar"),
        ("data", "Data", "folder_open"),
        ("scores", "Scores", "show_chart"),
        ("leaderboard", "Leaderboard", "leaderboard"),
        ("train", "Train", "model_training"),
    ),
    "Research": (
        ("studies", "Studies", "science"),
        ("inside", "Inside a network", "neurology"),
    ),
    "Quantum": (
        ("phase_estimation", "Phase estimation", "timelapse"),
        ("quantum_cnn", "Quantum CNN", "hub"),
    ),
}
"""Each menu section's pages, as (file stem and URL path, title, Material icon)."""

HOME_PAGE = "forecast"
_FRAMED, _THIS_RUN = "frame.declared", "frame.this_run"
_T = TypeVar("_T")
_KEPT_BY_RESET = (_FRAMED, "access.visitor", "case.opened")
"""A reset keeps the visitor's uploads and their answers about a file."""


def page_file(name: str) -> Path:
    """The script of a page, as `st.switch_page` and `st.page_link` take it."""
    return app_root() / "pages" / f"{name}.py"


def navigation() -> st.Page:
    """Set up the styles and the menu, and return the page that was asked for."""
    assets = app_root() / "assets"
    st.set_page_config(page_icon=str(assets / "icon.svg"), layout="wide")
    st.logo(assets / "logo.svg", size="large", icon_image=assets / "logo.svg")
    st.html(assets / "styles.css")
    script = (assets / "history.js").read_text(encoding="utf-8")
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    st.session_state[_FRAMED] = True
    menu = {
        section: [
            st.Page(
                page_file(name), title=title, icon=f":material/{icon}:", default=name == HOME_PAGE
            )
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    return st.navigation(menu, position="top")


@contextmanager
def page(title: str, purpose: str) -> Iterator[None]:
    """Draw a page's heading, and show an InputError raised in it as a message."""
    if _FRAMED not in st.session_state:
        # A deep link that is a server's first request runs the page without app.py.
        navigation()
        st.rerun()
    st.set_page_config(page_title=f"{title} · EchoCast")
    with st.container(horizontal=True, key="page-heading"):
        st.title(title, anchor=False, width="content")
        st.caption(purpose, width="stretch")
        reset = st.button(
            "Reset",
            key="page-reset",
            icon=":material/restart_alt:",
            type="tertiary",
            help="Back to the first screen, with every page's settings as they were at the start. "
            "Runs, saved cases and uploads stay.",
        )
    if reset:
        for key in st.session_state.keys() - _KEPT_BY_RESET:
            del st.session_state[key]
        st.switch_page(page_file(HOME_PAGE))
    with user_errors():
        st.session_state[_THIS_RUN] = {}
        yield


def once_a_run(key: Hashable, compute: Callable[[], _T]) -> _T:
    """Cache `compute()` until the page next runs, so that the whole page sees the same value."""
    answers = st.session_state.get(_THIS_RUN, {})
    if key not in answers:
        answers[key] = compute()
    return answers[key]


@contextmanager
def user_errors() -> Iterator[None]:
    """Show an InputError or a lack of memory in place, and carry on below.

    Fragments and dialogs need their own.
    """
    try:
        with reporting_out_of_memory():
            yield
    except InputError as error:
        st.error(plain(str(error)), icon=":material/error:")


def lazy_tabs(key: str, sections: Mapping[str, Callable[..., None]], *arguments: Any) -> None:
    """Draw a tab for each section, and call only the open one with `arguments`."""
    tabs = st.tabs(list(sections), key=key, on_change="rerun")
    for tab, section in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab, user_errors():
                section(*arguments)


def showing(key: str, shown: Any, start: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Arguments that make a widget show `shown`.

    Args:
        start: How the widget takes `shown` as its first value, if not as `value`.
    """
    if st.session_state.get(key) != shown:
        st.session_state[key] = shown
        return {"key": key}
    # A written value is sent once. A browser that was still loading the widget then has missed
    # it, and would report the widget's own first value as the visitor's choice.
    return {"key": key, **(start or {"value": shown})}


def persistent_key(key: str) -> dict[str, Any]:
    """Arguments that make a widget keep its value while the visitor is on another page.

    The key alone then identifies it: where its default varies, so must the key.
    """
    return {"key": key, "persist_state": "session"}


def plain(text: object) -> str:
    """Escape text so that Streamlit's Markdown shows it as typed, on one line."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(str(text).split()))
    # Icons, emoji, links and arrows are found after escapes are undone; a word joiner hides them.
    return re.sub(
        r"\\:(?=[a-z+\\][^\s:]*:|\\/\\/)|\\@|www(?=\\\.)|\\[-<>](?=\\[-=>])",
        "\\g<0>\u2060",
        escaped,
    )


def text_table(rows: Iterable[dict[str, str]]) -> None:
    """A table whose cells and headings show exactly as given."""
    cells = [{plain(name): plain(text) for name, text in row.items()} for row in rows]
    st.table(cells, border="horizontal", hide_index=True)


def show_charts(*figures: "Figure") -> None:
    """Draw charts side by side."""
    for column, figure in zip(st.columns(len(figures)), figures, strict=True):
        column.plotly_chart(figure, config={"displaylogo": False})
