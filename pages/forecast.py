"""Forecasts playing beside the truth."""

from echocast.ui.frame import page
from echocast.ui.scene import scene_controls

with page("Forecast", "Watch each model's forecast beside what the radar then saw."):
    scene = scene_controls()
