"""The Forecast page's export buttons and film strip."""

from dataclasses import replace
from functools import partial

import streamlit as st

from echocast.errors import InputError
from echocast.plots import exports
from echocast.plots.exhibit import Exhibit
from echocast.studies.forecast_case import NOT_OBSERVED
from echocast.ui.forecast.saved_cases import current_notes
from echocast.ui.shell.layout import plain
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.review import Review
from echocast.ui.state.scene import forecast_key

_strips: SharedResults[bytes] = SharedResults(30_000_000, len)


def export_panel(review: Review) -> None:
    """One button for each kind of file. A file is made when its button is clicked."""
    exhibit = _with_choices(replace(review.exhibit, remarks=current_notes()))
    unsuited = ".nc" if len(exhibit.forecasts) > 1 else ".zip"
    row = st.container(horizontal=True)
    for suffix, kind in exports.FORMATS.items():
        if suffix != unsuited:
            reason = _why_unavailable(exhibit, suffix)
            row.download_button(
                kind.title,
                partial(kind.make, exhibit),
                exhibit.file_name(suffix),
                kind.mime,
                key=f"export{suffix}",
                help=plain(reason or kind.about),
                on_click="ignore",
                icon=":material/download:",
                disabled=bool(reason),
            )
    st.caption(plain(f"Each file names what it shows: {exhibit.caption}."))


def _with_choices(exhibit: Exhibit) -> Exhibit:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    lead = row.selectbox(
        "The PNG and PDF show",
        [*range(exhibit.steps, 0, -1), 0],
        format_func=lambda lead: exhibit.lead_label(lead) if lead else "The film strip",
        width=220,
    )
    grid = exhibit.radar.grid
    borders = row.toggle("Borders", True, key="export-borders") if grid and grid.crs else True
    arrows = exhibit.issue > 0 and row.toggle("Motion arrows", key="export-arrows")
    return replace(exhibit, lead=lead or None, strip=not lead, borders=borders, arrows=arrows)


def _why_unavailable(exhibit: Exhibit, suffix: str) -> str:
    if suffix == ".csv" and not exhibit.case.is_observed:
        return NOT_OBSERVED
    try:
        exports.check_format(suffix, len(exhibit.forecasts))
    except InputError as error:
        return str(error)
    return ""


def film_strip_panel(review: Review) -> None:
    """Show the film strip, with models as rows and leads as columns."""
    exhibit = replace(review.exhibit, strip=True)
    forecasts = tuple(forecast_key(review.scene, model) for model in review.scene.models)
    key = forecasts, tuple(exhibit.forecasts), exhibit.unit, exhibit.palette
    st.image(_strips.get(key, partial(exports.FORMATS[".png"].make, exhibit)), width="stretch")
