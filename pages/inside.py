"""A trained network's gates, offsets, attention and codes on the current case."""

from echocast.ui.frame import page
from echocast.ui.inside import case_controls, inside_view

with page("Inside a network", "What a trained network computes on its way to a forecast."):
    inside_view(case_controls())
