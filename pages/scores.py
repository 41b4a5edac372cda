"""How good the current scene's forecasts were."""

import streamlit as st

from echocast.ui.scores import sections
from echocast.ui.shell.layout import page
from echocast.ui.state.review import hold_back_scores
from echocast.ui.state.scene import scene_controls
from echocast.ui.state.scene_scores import scene_scores

with page("Scores", "How good each forecast was, always beside persistence."):
    scene = scene_controls()
    hold_back_scores(scene)
    with st.spinner("Forecasting"):
        scores = scene_scores(scene)
    sections.summary(scene, scores)
    views = {
        "By lead time": lambda: sections.lead_section(scores),
        "By threshold": lambda: sections.threshold_section(scores),
        "Performance diagram": lambda: sections.diagram_section(scores),
        "Scale and blur": lambda: sections.scale_section(scores),
        "Ensemble": lambda: sections.ensemble_section(scene, scores),
        "All scores": lambda: sections.table_section(scores),
    }
    tabs = st.tabs(list(views), key="scores-view", on_change="rerun")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab:
                view()
