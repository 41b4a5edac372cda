import sys

import cv2
import numpy as np
import pytest
import torch
from streamlit.testing.v1 import AppTest

from echocast import cli
from echocast.errors import OUT_OF_MEMORY, InputError, reporting_out_of_memory
from echocast.jobs.job import describe_failure
from echocast.storage.paths import app_root

EXHAUSTING = {
    "numpy": lambda *_, **__: np.empty(2**60, np.uint8),
    "torch": lambda *_, **__: torch.empty(2**60, dtype=torch.uint8),
    "opencv": lambda *_, **__: cv2.copyMakeBorder(np.zeros((1, 1)), *[2**27] * 4, 0),
}


@pytest.mark.parametrize("exhaust", EXHAUSTING.values(), ids=EXHAUSTING)
def test_a_command_that_runs_out_of_memory_prints_one_line(exhaust, monkeypatch, capsys):
    monkeypatch.setattr("echocast.studies.comparison.nowcast", exhaust)
    monkeypatch.setattr(sys, "argv", ["echocast", "compare", "--models=flow", "--data=sample"])

    with pytest.raises(SystemExit) as ended:
        cli.main()

    assert (ended.value.code, capsys.readouterr().err) == (2, f"echocast: {OUT_OF_MEMORY}\n")


@pytest.mark.parametrize("exhaust", EXHAUSTING.values(), ids=EXHAUSTING)
def test_a_job_that_runs_out_of_memory_says_so(exhaust):
    with pytest.raises(InputError) as reported, reporting_out_of_memory():
        exhaust()

    assert describe_failure(reported.value.__cause__) == OUT_OF_MEMORY


def test_a_page_that_runs_out_of_memory_shows_a_message(monkeypatch):
    monkeypatch.setattr("echocast.ui.state.scene.scene_scores", EXHAUSTING["torch"])

    app = AppTest.from_file(app_root() / "pages" / "scores.py", default_timeout=120)
    app.session_state["frame.declared"] = True
    app.run()

    assert not app.exception
    assert "ran out of memory" in app.error[0].value


def test_other_faults_are_not_blamed_on_memory():
    with pytest.raises(RuntimeError, match="size"), reporting_out_of_memory():
        torch.ones(2) + torch.ones(3)
