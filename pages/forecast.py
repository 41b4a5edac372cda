"""Forecasts playing beside the observations, and the tabs for reviewing them."""

import streamlit as st

from echocast.ui.forecast.exports import export_panel, film_strip_panel
from echocast.ui.forecast.place import place_section
from echocast.ui.forecast.saved_cases import saved_cases_panel
from echocast.ui.forecast.scores import score_table, sentence
from echocast.ui.forecast.viewer import play
from echocast.ui.forecast.views import alerts, animation_of, display_controls, view_choice
from echocast.ui.shell.layout import lazy_tabs, page
from echocast.ui.state.review import blind_choice, gather
from echocast.ui.state.scene import scene_controls

with page("Forecast", "Each model's forecast beside what the radar then saw."):
    # Fixed containers keep the viewer in place, and let it show before the scores are computed.
    headline, views, screen = (st.container(key=key) for key in ("headline", "views", "screen"))
    with st.container(key="busy"), st.spinner("Forecasting", show_time=True):
        scene = scene_controls()
        display_controls(scene)
        with views:
            view_choice(scene)
        review = gather(scene)
        animation = animation_of(review)
        with screen:
            play(animation, scene)
    with views:
        alerts(review)
    with headline:
        (blind_choice if scene.blind else sentence)(review)
    place_section(review)
    sections = {
        "Scores": score_table,
        "Film strip": film_strip_panel,
        "Export": export_panel,
        "Saved cases": saved_cases_panel,
    }
    lazy_tabs("review-tabs", sections, review)
