"""Saving the scene with notes, and opening it again."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from echocast.data.uploads import KEPT_DAYS, uploads_folder
from echocast.errors import InputError
from echocast.ui.shell.access import may_read, served_to_network
from echocast.ui.shell.layout import plain, showing, user_errors
from echocast.ui.state import saved_cases
from echocast.ui.state.cases import current_case, load_case
from echocast.ui.state.review import Review
from echocast.ui.state.scene import Scene, fit, set_scene

MAX_LISTED = 20
_NOTES, _BOX, _OWN, _MESSAGE = "saved.notes", "saved.box", "saved.own", "saved.message"


def current_notes() -> str:
    """What this visitor has written about the current case, saved or not."""
    return st.session_state.get(_NOTES, {}).get(current_case(), "")


def saved_cases_panel(review: Review) -> None:
    """The notes and the Save button, beside the cases that were saved before."""
    left, right = st.columns(2, gap="large")
    with left, user_errors():
        _form(review.scene)
    with right:
        if message := st.session_state.pop(_MESSAGE, ""):
            st.warning(plain(message))
        _list()


def _form(scene: Scene) -> None:
    notes = st.session_state.setdefault(_NOTES, {})
    issued = load_case(scene.case).label(scene.issue)
    suggested = f"{scene.case.title[:80]}, {issued}"
    name = st.text_input("Name", placeholder=suggested, max_chars=saved_cases.MAX_NAME_LENGTH)
    st.text_area(
        "Notes",
        **showing(_BOX, current_notes()),
        max_chars=saved_cases.MAX_NOTES_LENGTH,
        on_change=lambda: notes.update({scene.case: st.session_state[_BOX]}),
        help="They are saved with the case, and go into the HTML report.",
    )
    if st.button("Save case", type="primary", icon=":material/bookmark_add:"):
        saved = saved_cases.save_case(
            name.strip() or suggested, current_notes(), scene.to_query(), issued
        )
        st.session_state.setdefault(_OWN, set()).add(saved.path)
    caption = "The settings are saved, not the radar files."
    if Path(scene.case.source).is_relative_to(uploads_folder()):
        kept = "while this tab is open" if served_to_network() else f"for {KEPT_DAYS} days"
        caption += f" An upload can be opened {kept}: put it in the data folder to keep it."
    elif served_to_network():
        caption += " Other visitors will see the case and its notes."
    st.caption(caption)


def _list() -> None:
    cases = []
    for path in saved_cases.case_files():
        with user_errors():
            case = saved_cases.read_case(path)
            if may_read(case.query.get("case", "")):
                cases.append(case)
    if not cases:
        st.caption("No cases have been saved yet.")
    if len(cases) > MAX_LISTED:
        label = f"The latest {MAX_LISTED} of {len(cases)}. Find others by name or notes"
        wanted = st.text_input(label).casefold()
        cases = [case for case in cases if wanted in f"{case.name}\n{case.notes}".casefold()]
    for case in cases[:MAX_LISTED]:
        with st.container(border=True, key=f"saved-{case.path.stem}"), user_errors():
            _card(case)


def _card(case: saved_cases.SavedCase) -> None:
    st.markdown(f"**{plain(case.name)}**")
    if case.notes:
        st.text(case.notes)
    row = st.container(horizontal=True, vertical_alignment="center")
    row.button("Open", key=f"open-{case.path.stem}", on_click=_reopen, args=(case,))
    if not served_to_network() or case.path in st.session_state.get(_OWN, ()):
        confirm = row.popover("Delete")
        if confirm.button("Delete this case and its notes", key=f"delete-{case.path.stem}"):
            saved_cases.delete_case(case.path)
            st.rerun()
    row.caption(plain(f"Issued {case.issued}; saved {case.saved:%Y-%m-%d %H:%M} UTC"))


def _reopen(case: saved_cases.SavedCase) -> None:
    try:
        scene = Scene.from_query(case.query)
        radar = load_case(scene.case)
        labels = [radar.label(index) for index in range(len(radar))]
        if case.issued not in labels:
            raise InputError(f"Its files no longer hold {case.issued}.")
    except InputError as error:
        st.session_state[_MESSAGE] = f"Cannot open {case.name}. {error}"
        return
    if not 0 <= scene.issue < len(labels) or labels[scene.issue] != case.issued:
        scene = replace(scene, issue=labels.index(case.issued))
    if gone := set(scene.models) - set(fit(scene, radar).models):
        st.session_state[_MESSAGE] = f"Opened without {', '.join(gone)}, which is no longer here."
    set_scene(scene)
    st.session_state.setdefault(_NOTES, {})[scene.case] = case.notes
