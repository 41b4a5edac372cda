"""Cards that follow background jobs which have no result yet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import streamlit as st

from echocast.jobs.job import Job
from echocast.ui.shell.layout import plain, user_errors

POLL_SECONDS = 1


@dataclass(frozen=True)
class JobCard:
    """A job, what it is about as plain text, and how it is started again."""

    job: Job
    about: str
    start: Callable[[], object]


def job_cards(cards: Sequence[JobCard], *, working: str = "Running", again: str = "Resume") -> None:
    """Progress and Stop for each active job; the page reruns by itself when one ends."""
    active = [card.job for card in cards if card.job.status().active]

    @st.fragment(run_every=POLL_SECONDS if active else None)
    def draw() -> None:
        if any(not job.status().active for job in active):
            st.rerun()
        for card in cards:
            with st.container(border=True), user_errors():
                _card(card, working, again)

    draw()


def _card(card: JobCard, working: str, again: str) -> None:
    status, key = card.job.status(), card.job.folder.name
    row = st.container(horizontal=True, vertical_alignment="center")
    if status.active:
        state = "Waiting" if status.state == "queued" else working
        row.progress(status.fraction, plain(f"{state}: {card.about}. It carries on if you leave."))
        row.button("Stop", key=f"stop-{key}", on_click=card.job.stop)
        return
    for label, action in ((again, card.start), ("Delete", card.job.delete)):
        if row.button(label, key=f"{label}-{key}"):
            action()
            st.rerun()
    state = "Not started" if status.state == "new" else status.state.capitalize()
    row.markdown(plain(f"{state}: {card.about}. {status.message}"))
