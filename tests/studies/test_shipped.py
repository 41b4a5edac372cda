"""The weights and findings that ship with the package."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from echocast.data.datasets.sample import STORM, default_issue
from echocast.data.sources import example
from echocast.forecasting.card import read_card
from echocast.forecasting.nowcast import nowcast
from echocast.maintenance.cards import SHORTFALL, bundled_evaluation, figures
from echocast.studies.papers.catalogue import STUDIES
from echocast.studies.papers.findings import SHIPPED_FOLDER, read_findings
from echocast.studies.shipped import SHIPPED, card_rows

every_file = pytest.mark.parametrize("one", SHIPPED, ids=str)
SAMPLES = {"radar": ("sample", "sevir", "cikm"), "mnist": ("moving-mnist",)}
TEST_EVENTS = {STORM, "meteoswiss-20160711", "bom-20180616", "nju-002"}


@cache
def past_of(name):
    source, event = example(name)
    radar = source.load(event)
    return radar[: default_issue(radar) + 1]


def test_the_weights_take_at_most_20_mb():
    assert sum(one.path.stat().st_size for one in SHIPPED) <= 20e6


def test_every_shipped_file_has_a_name_by_which_it_is_found():
    assert set(SHIPPED[0].path.parent.glob("*.safetensors")) == {one.path for one in SHIPPED}
    assert {path.stem for path in SHIPPED_FOLDER.glob("*.json")} == set(STUDIES)


@every_file
def test_rescoring_gives_the_figures_in_the_card(one):
    result = bundled_evaluation(one.domain).evaluate(one.path, "cpu")

    measured = figures(result, result.entrants[0].name)
    stated = {key: read_card(one.path).scores[f"bundled_{key}"] for key in measured}
    assert len(measured) >= 2
    assert measured == pytest.approx(stated, rel=0.01, abs=0.005)


@every_file
def test_the_card_states_data_and_budget_and_owns_up_to_a_shortfall(one):
    card = read_card(one.path)
    scores = card.scores

    assert card.architecture == one.network and card.steps and card.device and card.credit
    assert card.data and "/" not in card.data and not TEST_EVENTS & set(card.trained_events)
    if one.domain == "radar":
        beats = scores["test_csi_20"] > scores["test_persistence_csi_20"]
    else:
        rivals = (scores["test_persistence_mse_frame"], scores["test_black_mse_frame"])
        beats = scores["test_mse_frame"] < min(rivals)
    assert beats != any(note.startswith(SHORTFALL) for note in card.notes)


@every_file
@pytest.mark.filterwarnings("ignore::echocast.errors.ForecastWarning")
def test_every_model_forecasts_the_samples(one):
    for past in map(past_of, SAMPLES[one.domain]):
        forecast = nowcast(past, one.network, steps=2)

        assert forecast.quantity == past.quantity and forecast.shape == (2, *past.shape[1:])
        assert np.isfinite(forecast.values[:, ~forecast.uncovered]).all()
        assert np.nanmax(forecast.values) > past.quantity.dry


def test_the_manual_and_the_leaderboard_give_the_figures_in_the_cards():
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")

    rows = card_rows()

    assert {"Optical flow", "ROVER", "Persistence", "EchoNet"} <= {row["Model"] for row in rows}
    assert [row for row in rows if f"| {' | '.join(row.values())} |" not in manual] == []


@pytest.mark.parametrize("name", STUDIES)
def test_shipped_findings_test_the_claims_as_they_are_written_today(name):
    found = read_findings(SHIPPED_FOLDER, name)

    for outcome, experiment in zip(found.outcomes, STUDIES[name].experiments, strict=True):
        stated = [(one.winner, one.rival, one.quoted) for one in experiment.claims]
        assert [(one.winner, one.rival, one.quoted) for one in outcome.tests] == stated
