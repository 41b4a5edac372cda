"""Quantum phase estimation, simulated, to teach from."""

from echocast.ui.phase_estimation.controls import VIEWS, outcomes, setup_controls, view_choice
from echocast.ui.phase_estimation.lessons import how_sure, planner, step_through, storm_shift
from echocast.ui.shell.layout import page

with page("Phase estimation", "Reading a gate's phase in binary. A simulation on this computer."):
    views = dict(zip(VIEWS, (outcomes, step_through, how_sure, planner, storm_shift), strict=True))
    views[view_choice()](setup_controls())
