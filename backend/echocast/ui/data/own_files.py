"""Opening one's own files on the Data page: by path or by upload."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from echocast.data.cases import Case
from echocast.data.readers import format_list
from echocast.data.readers.base.header import Unanswered
from echocast.data.uploads import store_upload
from echocast.errors import InputError
from echocast.ui.shell.access import checked_path, served_to_network, visitor_folder
from echocast.ui.shell.layout import plain
from echocast.ui.state.cases import choose_case, scan_case

_PATH, _REFUSAL, _UPLOADS = "own.path", "own.refusal", "own.uploads"


def own_files() -> None:
    """A path box and an upload box. What either can open becomes the visitor's case."""
    by_path, by_upload = st.columns(2, gap="medium")
    with by_path, st.form("own.open", border=False):
        where = "in the data folder" if served_to_network() else "on this computer"
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input(f"A folder, file or zip {where}", key=_PATH, placeholder="Path")
            st.form_submit_button(
                "Open", on_click=_open, args=(lambda: checked_path(st.session_state[_PATH]),)
            )
        st.caption(f"These formats are recognised by their content: {format_list()}.")
    with by_upload:
        # A new key empties the box, which frees the memory that the upload took.
        key = f"own.upload.{st.session_state.get(_UPLOADS, 0)}"
        st.file_uploader(
            "Or upload files or a zip",
            accept_multiple_files=True,
            key=key,
            on_change=_open,
            args=(lambda: _store(key),),
        )
    if refusal := st.session_state.pop(_REFUSAL, None):
        st.error(plain(refusal), icon=":material/error:")


def _store(key: str) -> Path:
    st.session_state[_UPLOADS] = st.session_state.get(_UPLOADS, 0) + 1
    return store_upload([(file.name, file) for file in st.session_state[key]], visitor_folder())


def _open(find: Callable[[], Path]) -> None:
    """Choose the files as the case, unless no answer could make them readable."""
    try:
        case = Case(str(find()))
        scan_case(case)
    except Unanswered:
        pass
    except InputError as error:
        st.session_state[_REFUSAL] = str(error)
        return
    choose_case(case)
