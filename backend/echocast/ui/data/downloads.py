"""Downloading from the Data page: a progress bar, and SEVIR's catalogue."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import streamlit as st

from echocast.data.cases import Case
from echocast.progress import Progress
from echocast.ui.shell.layout import user_errors
from echocast.ui.state.cases import choose_case

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS: dict[str, Any] = {
    "id": "Event",
    "time_utc": st.column_config.DatetimeColumn("Time (UTC)", format="YYYY-MM-DD HH:mm"),
    "event_type": "Storm type",
    "lat": st.column_config.NumberColumn("Latitude", format="%.2f"),
    "lon": st.column_config.NumberColumn("Longitude", format="%.2f"),
}


def open_case(case: Case) -> None:
    """Choose a case from inside a fragment, and redraw the whole page."""
    choose_case(case)
    st.rerun()


@contextmanager
def download_bar(what: str) -> Iterator[Progress]:
    """Show a bar while the block runs."""
    text = f"Downloading {what}"
    bar = st.progress(0.0, text)

    def report(done: int, total: int) -> None:
        bar.progress(done / total, text)

    try:
        yield report
    finally:
        bar.empty()


def sevir_catalogue() -> None:
    """Search by date, storm type and place, and download the chosen event."""
    if not st.toggle("Find real events in SEVIR's catalogue"):
        return
    from echocast.data.datasets import sevir_bucket
    from echocast.data.datasets.sevir_catalogue import read_catalogue

    with user_errors():
        absent = not sevir_bucket.downloaded_catalogue().is_file()
        if absent and st.button("Download the whole catalogue (34 MB)"):
            with download_bar("the catalogue") as progress:
                sevir_bucket.fetch_catalogue(progress)
            st.rerun()
        if (path := sevir_bucket.local_catalogue()) is None:
            return
        found = _search(read_catalogue(path))
        if event := _choose(found):
            with download_bar(event) as progress:
                sevir_bucket.fetch_event(found, event, progress)
            open_case(Case("sevir", event))


def _search(catalogue: "pd.DataFrame") -> "pd.DataFrame":
    from echocast.data.datasets.sevir_catalogue import parse_place, search

    span = catalogue["time_utc"].min().date(), catalogue["time_utc"].max().date()
    with st.container(horizontal=True):
        days = [*st.date_input("Dates", span, *span, format="YYYY-MM-DD"), None, None]
        types = sorted(set(catalogue["event_type"]))
        storm_type = st.selectbox("Storm type", types, index=None, placeholder="Any")
        place = st.text_input("Near (latitude, longitude)", placeholder="35.5, -97.5")
        within_km = st.number_input("Within (km)", 10, 5000, 200, step=50)
    return search(
        catalogue,
        first_day=days[0],
        last_day=days[1],
        storm_type=storm_type,
        near=parse_place(place) if place.strip() else None,
        within_km=within_km,
    )


def _choose(found: "pd.DataFrame") -> str | None:
    """The event to download, on the run in which its button was pressed."""
    if found.empty:
        st.info("No event matches.")
        return None
    table = st.dataframe(
        found[list(_COLUMNS)],
        column_config=_COLUMNS,
        hide_index=True,
        height=250 if len(found) > 6 else "auto",
        on_select="rerun",
        selection_mode="single-row",
    )
    event = str(found["id"].iloc[next(iter(table["selection"]["rows"]), 0)])
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button(f"Download and open {event} (7 MB)", type="primary")
        st.caption(f"Events found: {len(found):,}. Tick a row to choose another.")
    return event if pressed else None
