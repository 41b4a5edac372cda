"""Stored jobs on a page: those that a visitor may see, and cards for those with no result."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import streamlit as st

from echocast.jobs.job import Job
from echocast.jobs.stored import StoredJob
from echocast.ui.shell.access import may_read
from echocast.ui.shell.layout import plain, user_errors

POLL_SECONDS = 1
J = TypeVar("J", bound=StoredJob)


def visible(jobs: Iterable[J]) -> list[J]:
    """The jobs, without those that would show data that this visitor may not read."""
    return [one for one in jobs if not one.data or may_read(one.data)]


def job_cards(
    jobs: Sequence[StoredJob], *, working: str = "Running", again: str = "Resume"
) -> None:
    """Progress and Stop for each active job; the page reruns by itself when one ends."""
    active = [one for one in jobs if one.status().active]
    labels = [one.describe() for one in jobs]

    @st.fragment(run_every=POLL_SECONDS if active else None)
    def draw() -> None:
        if any(not one.status().active for one in active):
            st.rerun()
        for one, label in zip(jobs, labels, strict=True):
            with st.container(border=True), user_errors():
                _card(one, label, working, again)

    draw()


def unreadable_cards(kind: type[StoredJob]) -> None:
    """The reason and a Delete button for each folder that is damaged or of a newer format."""
    for folder, fault in kind.scan()[1].items():
        with st.container(border=True, horizontal=True, vertical_alignment="center"), user_errors():
            if st.button("Delete", key=f"Delete-{folder.name}"):
                Job(folder).delete()
                st.rerun()
            st.markdown(plain(fault))


def _card(stored: StoredJob, about: str, working: str, again: str) -> None:
    status = stored.status()
    row = st.container(horizontal=True, vertical_alignment="center")
    if status.active:
        state = "Waiting" if status.state == "queued" else working
        row.progress(status.fraction, plain(f"{state}: {about}. It continues if you leave."))
        row.button("Stop", key=f"stop-{stored.id}", on_click=stored.job.stop)
        return
    for label, action in ((again, stored.start), ("Delete", stored.job.delete)):
        if row.button(label, key=f"{label}-{stored.id}"):
            action()
            st.rerun()
    state = "Not started" if status.state == "new" else status.state.capitalize()
    row.markdown(plain(f"{state}: {about}. {status.message}"))
