"""How good the current scene's forecasts were."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from echocast.ui.scores import sections
from echocast.ui.shell.layout import lazy_tabs, page
from echocast.ui.state.review import hold_back_scores
from echocast.ui.state.scene import scene_controls, scene_scores

with page("Scores", "How good each forecast was, always beside persistence."):
    scene = scene_controls()
    hold_back_scores(scene)
    with st.spinner("Forecasting"):
        scores = scene_scores(scene)
    sections.summary(scene, scores)
    views: dict[str, Callable[..., None]] = {
        "By lead time": sections.lead_section,
        "By threshold": sections.threshold_section,
        "Performance diagram": sections.diagram_section,
        "Scale and blur": sections.scale_section,
        "Ensemble": partial(sections.ensemble_section, scene),
        "All scores": sections.table_section,
    }
    lazy_tabs("scores-view", views, scores)
