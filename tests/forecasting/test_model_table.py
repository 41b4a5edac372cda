"""One row in the table of models is all that the commands and pages need."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

import echocast
from echocast.cf import read_forecast
from echocast.cli import app as commands
from echocast.errors import InputError
from echocast.forecasting import registry
from echocast.forecasting.forecaster import Forecaster, following
from echocast.model_info import ModelInfo, NetworkInfo
from echocast.networks.base import Network, Rollout
from echocast.networks.options import Kernel
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS
from echocast.quantity import DBZ
from echocast.storage.paths import app_root
from echocast.studies.shipped import select

pytestmark = pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")


@dataclass(frozen=True)
class Config:
    kernel: Kernel = 3


class Toy(Network):
    """Repeats a filtered copy of the last frame."""

    def __init__(self, config):
        super().__init__()
        self.filter = torch.nn.Conv2d(1, 1, config.kernel, padding="same")

    def unroll(self, past, steps, teacher):
        return Rollout(torch.stack([past[:, -1] + self.filter(past[:, -1]) / 10] * steps, dim=1))


PRESETS = {"small": Config()}
RECIPES = {"small": Recipe(batch=2, steps=2, crop=16, frames_in=2, frames_out=2)}
TOY = NetworkInfo(
    "toy",
    "Toy net",
    "Filters the last frame.",
    network=f"{__name__}:Toy",
    paper="No paper",
    options=("kernel",),
    presets=("small",),
)


class Uniform(Forecaster):
    def __init__(self, dbz):
        self.dbz = dbz

    def forecast(self, past, steps, request):
        return following(past, np.full((steps, *past.shape[1:]), self.dbz, np.float32))


@pytest.fixture(autouse=True)
def toy_network(monkeypatch):
    monkeypatch.setitem(NETWORKS, "toy", TOY)


@pytest.fixture
def toy_run():
    run_command("train --model toy --option kernel=5 --validation-windows 2 --name Mine")
    return registry.weights_path("Mine", DBZ).parent.name


@pytest.fixture
def past():
    return echocast.open_radar("sample")[:4]


def run_command(line, *paths):
    result = CliRunner().invoke(commands, [*line.split(), *map(str, paths)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def open_page(name):
    page = AppTest.from_file(app_root() / "app.py", default_timeout=300)
    return rerun(page.switch_page(f"pages/{name}.py"))


def rerun(page):
    page.run()
    assert not page.exception and not page.error
    return page


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_a_new_network_is_in_every_command(toy_run, tmp_path):
    forecast, scores = tmp_path / "forecast.nc", tmp_path / "scores.csv"

    listed = json.loads(run_command("models --json"))
    run_command("forecast sample --model Mine --steps 2 --out", forecast)
    run_command("export sample --models Mine --steps 2 --out", scores)
    ranking = run_command("compare --models Mine --data sample --cases 1 --steps 2 --json")
    run_command("fine-tune sample --model Mine --minutes 0.01 --name Tuned")

    assert {"name": "toy", "trainable": True, "weights": []} in listed
    assert toy_run in run_command("runs")
    assert read_forecast(forecast).model == "Mine"
    assert "Mine" in scores.read_text(encoding="utf-8") and "Mine" in ranking
    card = registry.model_card("Tuned", DBZ)
    assert (card.architecture, card.config) == ("toy", {"kernel": 5})


def test_the_weights_command_trains_and_scores_a_new_network(tmp_path):
    table = run_command(
        "weights --data sample --only toy.radar --steps 2 --cases 1 --out", tmp_path
    )

    assert "| Toy net |" in table and (tmp_path / "toy.radar.safetensors").is_file()


def test_the_train_page_offers_a_new_network_and_fine_tunes_its_run(toy_run):
    page = open_page("train")
    labelled(page.selectbox, "Network").select("toy")
    rerun(page)

    assert labelled(page.selectbox, "Start from").options == ["Mine"]
    assert labelled(page.text_input, "kernel").value == ""
    labelled(page.radio, "Task").set_value("fine-tune")
    assert "Mine" in labelled(rerun(page).selectbox, "Model").options


@pytest.mark.parametrize("name", ["forecast", "scores", "leaderboard"])
def test_a_page_offers_a_new_network_once_it_is_trained(toy_run, name):
    page = open_page(name)
    models = labelled(page.multiselect, "Models")

    assert "Mine" in models.options and "Toy net" not in models.options
    models.set_value([toy_run])
    assert labelled(rerun(page).multiselect, "Models").value == [toy_run]


LIST_WITH_A_NEW_ROW = """
import sys
from dataclasses import replace
from echocast.networks.registry import NETWORKS
NETWORKS["toy"] = replace(NETWORKS["convlstm"], name="toy", title="Toy net")
from echocast.forecasting.registry import ready_models
from echocast.quantity import DBZ
from echocast.studies.shipped import card_rows
for titles in ([row["Model"] for row in card_rows()], [info.title for info in ready_models(DBZ)]):
    assert "ConvLSTM" in titles and "Toy net" not in titles, titles
assert "torch" not in sys.modules
"""


def test_a_network_without_shipped_weights_is_left_out_of_lists_that_load_no_torch():
    result = subprocess.run([sys.executable, "-c", LIST_WITH_A_NEW_ROW], capture_output=True)

    assert result.returncode == 0, result.stderr.decode()


def test_an_untrained_network_says_how_to_train_it(past):
    with pytest.raises(InputError, match="echocast train --model toy"):
        echocast.nowcast(past, "Toy net")


def test_a_network_is_refused_outside_its_domains(past, monkeypatch):
    monkeypatch.setitem(NETWORKS, "toy", replace(TOY, domains=("mnist",)))

    assert [str(one) for one in select(["toy"])] == ["toy.mnist"]
    with pytest.raises(InputError, match="toy cannot forecast reflectivity"):
        echocast.nowcast(past, "toy")
    with pytest.raises(InputError, match="toy cannot forecast reflectivity"):
        run_command("train --model toy --data sample")


def test_a_new_baseline_runs_the_forecaster_in_its_row(past, monkeypatch):
    row = ModelInfo("uniform", "Uniform", "30 dBZ everywhere.", f"{__name__}:Uniform", (30,))
    monkeypatch.setattr(registry, "BASELINES", (*registry.BASELINES, row))

    forecast = echocast.nowcast(past, "uniform", 2)

    assert row in registry.ready_models(past.quantity)
    assert (forecast.values[:, ~forecast.uncovered] == 30).all()


@pytest.mark.parametrize(
    ("name", "frames"), [("rover:1", 2), ("rover", 3), ("rover:2", 3), ("rover:3", 4)]
)
def test_a_rover_variant_reads_one_frame_more_than_its_pairs(past, name, frames):
    assert registry.load_forecaster(name, past.quantity).min_frames == frames


def test_nowcast_takes_a_forecaster_and_masks_its_coverage(past):
    values = past.values.copy()
    values[:, :, :10] = np.nan

    forecast = echocast.nowcast(replace(past, values=values), Uniform(25), 2)

    assert (forecast.model, forecast.issued) == ("Uniform", past.times[-1])
    assert np.isnan(forecast.values[:, :, :10]).all()
    assert (forecast.values[:, ~forecast.uncovered] == 25).all()


def test_nowcast_names_what_is_not_a_model(past):
    with pytest.raises(InputError, match="a name, a path or a Forecaster, got <class"):
        echocast.nowcast(past, Uniform)
