"""A trained network's gates, offsets, attention and codes on the current case."""

import streamlit as st

from echocast.ui.inside.views import inside_view
from echocast.ui.shell.feed_notice import feed_notice
from echocast.ui.shell.layout import page
from echocast.ui.state.scene import case_controls

with page("Inside a network", "What a trained network computes on its way to a forecast."):
    with st.sidebar:
        scene, radar = case_controls()
    feed_notice(radar)
    inside_view(scene)
