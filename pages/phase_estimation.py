"""Quantum phase estimation, simulated, to teach from."""

from echocast.ui.frame import page
from echocast.ui.phase import VIEWS, experiment_controls, outcomes, view_choice
from echocast.ui.phase_lessons import how_sure, planner, step_through, storm_shift

with page("Phase estimation", "Reading a gate's phase in binary. A simulation on this computer."):
    views = dict(zip(VIEWS, (outcomes, step_through, how_sure, planner, storm_shift), strict=True))
    views[view_choice()](experiment_controls())
