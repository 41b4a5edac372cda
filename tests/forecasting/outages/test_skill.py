"""A small version of benchmarks/outages.py, on the bundled storm."""

import runpy
from pathlib import Path

import pytest

import echocast

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/outages.py"))
SINGLE_FRAMES = [(fault, ages) for fault, ages in BENCHMARK["OUTAGES"] if len(ages) == 1]


@pytest.mark.parametrize("model", ["flow", "echonet"])
def test_an_outage_in_any_one_frame_leaves_85_percent_of_the_skill_inside_it(model):
    storm = echocast.open_radar("sample")

    counts = BENCHMARK["measure"](storm, model, BENCHMARK["issue_times"](storm, 3), SINGLE_FRAMES)

    kept = {outage: BENCHMARK["share_kept"](one) for outage, one in counts.items()}
    assert SINGLE_FRAMES and len(kept) == len(SINGLE_FRAMES)
    assert {outage: share for outage, share in kept.items() if not share >= 0.85} == {}
