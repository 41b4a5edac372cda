"""The tabs under the viewer. Only the open one is computed, or even imported."""

import streamlit as st

from echocast.ui.forecast.scores import score_table
from echocast.ui.shell.layout import user_errors
from echocast.ui.state.review import Review


def review_tabs(review: Review) -> None:
    """Scores, the film strip, exports and saved cases."""
    sections = {
        "Scores": score_table,
        "Film strip": _film_strip,
        "Export": _export,
        "Saved cases": _saved_cases,
    }
    tabs = st.tabs(list(sections), key="review-tabs", on_change="rerun")
    for tab, section in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab, user_errors():
                section(review)


def _film_strip(review: Review) -> None:
    from echocast.ui.forecast.exports import film_strip_panel

    film_strip_panel(review.scene)


def _export(review: Review) -> None:
    from echocast.ui.forecast.exports import export_panel

    export_panel(review.scene)


def _saved_cases(review: Review) -> None:
    from echocast.ui.forecast.saved_cases import saved_cases_panel

    saved_cases_panel(review.scene)
