"""A trained network's gates, offsets, attention and codes on the current case."""

from echocast.ui.inside.views import case_controls, inside_view
from echocast.ui.shell.layout import page

with page("Inside a network", "What a trained network computes on its way to a forecast."):
    inside_view(case_controls())
