"""A home folder that EchoCast 0.1.0 wrote still opens whole.

Never write `stored/home-0.1.0` again with later code. The expected values are those that 0.1.0
printed when it wrote the folder, from the bundled sample coarsened by 8.
"""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import echocast
from echocast.cf import read_forecast
from echocast.data.options import ReadOptions
from echocast.studies.comparison.leaderboard import list_entries
from echocast.studies.papers.reruns import list_reruns
from echocast.training.export import import_run
from echocast.training.fit import fit
from echocast.training.runs import find_run, list_runs
from echocast.training.summary import describe_setup, describe_state
from echocast.ui.state.saved_cases import case_files, read_case
from echocast.ui.state.scene_settings import Scene

NOON = datetime(2020, 6, 1, 12, tzinfo=UTC)
STOPPED_RUN = "convlstm-20270104-56415d"


@pytest.fixture(autouse=True)
def released_home(home):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "home-0.1.0", home, dirs_exist_ok=True)


def square(column):
    """A frame of the packed event: a 40 dBZ square on a dry grid with an unobserved last row."""
    frame = np.full((16, 16), -32, np.float32)
    frame[4:8, column : column + 4] = 40
    frame[15] = np.nan
    return frame


def test_the_runs_are_listed_with_their_states():
    assert [(run.name, run.kind, run.status().state) for run in list_runs()] == [
        ("Tuned EchoNet", "fine-tune", "finished"),
        ("Stopped run", "training", "stopped"),
    ]


def test_a_stopped_run_opens():
    run = find_run("Stopped run")

    settings, card = run.settings, run.card()
    assert (run.id, settings.steps, settings.seed) == (STOPPED_RUN, 30, 3)
    assert (settings.reading, settings.options) == (ReadOptions(coarsen=8), {"hidden": [4]})
    assert (card.steps, card.shape, card.pixel_km) == (10, (24, 29), 8)
    assert card.scores["validation_mse"] == approx(0.0186614)
    assert describe_state(run, run.status()).startswith("Stopped after 12 steps")
    assert describe_setup(run).startswith("3,592 parameters")


def test_a_stopped_run_resumes_from_its_checkpoint_to_the_end():
    run = find_run("Stopped run")
    before = run.history("train")

    fit(run)

    rows, losses = run.history("train"), [row["loss"] for row in run.history("validation")]
    assert [row["step"] for row in before] == [10, 12] and rows[:2] == before
    assert rows[2]["step"] > 12 and rows[-1]["step"] == 30
    assert losses[0] == approx(0.0186614) and losses[-1] < losses[0]
    assert (run.status().state, run.card().steps) == ("finished", 30)


@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
def test_a_fine_tuned_echonet_opens_and_forecasts():
    run = find_run("Tuned EchoNet")

    forecast = echocast.nowcast(echocast.open_radar("sample", coarsen=8)[:24], run.id, steps=2)

    assert run.card().config["reader"] == [4, 4]
    assert run.read_json("skill")["scores"]["flow"]["Mean CSI"] == approx(0.4657853)
    assert np.nanmean(forecast.values) == approx(-22.89, abs=0.05)
    assert np.nanmax(forecast.values) == approx(10.93, abs=0.05)


def test_an_exported_run_imports(home):
    run = import_run(home / "exports" / "tiny-echonet.zip")

    assert (run.name, run.settings.model, run.card().steps) == ("Tiny EchoNet", "echonet", 4)
    assert run.settings.options["carried"] == 2
    assert [row["step"] for row in run.history("validation")] == [4]


def test_a_saved_case_opens():
    (case,) = map(read_case, case_files())

    scene = Scene.from_query(case.query)
    assert (case.name, case.notes) == ("Squall line, 深圳", "First line\nSecond line")
    assert case.saved == datetime(2027, 1, 4, 17, 33, 50, 443685, UTC)
    assert (scene.steps, scene.models, scene.threshold) == (6, ("flow", "persistence"), 30)
    assert echocast.open_radar(scene.case.source).label(scene.issue) == case.issued


def test_a_comparison_opens():
    (entry,) = list_entries()

    result = entry.result()
    assert entry.describe() == "Stopped run on sample (coarsened by 8)"
    assert result.title == "Bundled DWD radar, May 2018 (coarsened by 8)"
    assert (result.protocol.cases, result.protocol.scoring.thresholds) == (4, (20, 70))
    assert [one.name for one in result.ranking()] == ["flow", "persistence", STOPPED_RUN]
    assert result.interval("flow", "csi", 20).value == approx(0.8351410)
    assert result["persistence"].tally.value("mae") == approx(2.6351689)
    assert np.isnan(result["flow"].tally.value("csi", 70))
    assert (result["flow"].best.issue, result["flow"].best.value) == (45, approx(0.8735363))


def test_a_study_opens():
    (rerun,) = list_reruns("vae")

    findings = rerun.findings()
    (outcome,) = findings.outcomes
    assert rerun.finished and rerun.request.options == {"coarsen": 8}
    assert rerun.describe().endswith("batches of 1, rain-weighted loss, 2 test forecasts")
    assert findings.summary() == "Claims that held: 0 of 12. Did not hold: 0. Inconclusive: 12."
    assert (outcome.tests[0].winner, outcome.tests[0].rival) == (
        "+ inverted residuals",
        "Plain VAE",
    )
    assert outcome.tests[0].gain == [-0.07062, None, None]
    assert outcome.standings[0].scores["Mean CSI"] == [0.09649, None, None]
    assert outcome.standings[0].by_lead["SSIM"][:2] == [0.01362, 0.01929]


def test_a_packed_event_opens(home):
    radar = echocast.open_radar(home / "data" / "square.echo")

    np.testing.assert_array_equal(radar.values, [square(column) for column in (2, 3, 4, 5)])
    assert radar.times == tuple(NOON + timedelta(minutes=minutes) for minutes in (0, 5, 10, 15))
    assert (radar.name, radar.simulated, radar.grid.dx) == ("Square", True, 2000)
    assert "A square that moves east." in radar.notes


def test_a_forecast_opens(home):
    forecast = read_forecast(home / "exports" / "forecast.nc")

    np.testing.assert_array_equal(forecast.values, [square(5)] * 3)
    assert (forecast.model, forecast.issued) == ("persistence", NOON + timedelta(minutes=15))
    assert forecast.times[-1] == NOON + timedelta(minutes=30)
