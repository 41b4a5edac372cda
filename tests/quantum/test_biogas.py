from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from echocast import InputError
from echocast.quantum.biogas import MODELS, challenge_persistence, run_study
from echocast.quantum.cnn.columns import split_days, with_columns
from echocast.quantum.cnn.samples import filled_inputs, smooth
from echocast.quantum.cnn.skill import accuracy, kappa
from echocast.quantum.plants import PUBLIC_INPUTS, simulated_plant
from echocast.quantum.settings import Settings
from echocast.quantum.table import read_table

PLANT = simulated_plant(200)
TARGET = "Biogas (1000 m3)"
QUICK = Settings(seeds=2, epochs=3)


def altered(days, columns=slice(None)):
    values = PLANT.values.copy()
    values.loc[days, columns] *= 3
    return replace(PLANT, values=values)


def test_worked_scores():
    assert accuracy([2.2, 3, 5], [2, 4, 5]) == pytest.approx(88.3333, abs=1e-4)
    assert accuracy([2.2, 3, 5, 1], [2, 4, 5, 0]) == pytest.approx(88.3333, abs=1e-4)
    assert kappa([0, 1, 1, 1, 2, 0], [0, 0, 1, 1, 2, 2]) == pytest.approx(0.5)
    assert smooth(pd.DataFrame([10.0, 0, 0]), 0.8)[0].tolist() == pytest.approx([10, 2, 0.4])


def test_the_public_record_gives_the_known_split_and_baselines(shared_data):
    table = read_table(shared_data / "biogas" / "better_prepdf.csv")
    study = run_study(table, models=["persistence", "mean"])

    assert study.settings.inputs == PUBLIC_INPUTS
    assert split_days(table, study.settings.target).value_counts().tolist() == [609, 122, 120]
    for split, expected in {"validation": [88.86, 82.66], "test": [90.33, 72.79]}.items():
        assert study.scores(split)["accuracy"].tolist() == pytest.approx(expected, abs=0.005)


def test_test_days_change_nothing_that_was_fitted():
    test = split_days(PLANT, TARGET) == "test"
    one, other = (run_study(table, QUICK) for table in (PLANT, altered(test)))
    earlier = ~one.samples.within("test")
    for model in MODELS:
        assert np.array_equal(
            one.predictions[model][:, earlier], other.predictions[model][:, earlier]
        )
    assert not np.array_equal(one.predictions["qcnn"], other.predictions["qcnn"])


def test_validation_days_only_stop_the_training():
    later = split_days(PLANT, TARGET) != "train"
    one, other = (run_study(table, QUICK, ["qcnn"]) for table in (PLANT, altered(later)))
    assert np.array_equal(one.losses["qcnn"][:, 0], other.losses["qcnn"][:, 0])


def test_gaps_are_never_filled_from_the_target():
    settings = with_columns(PLANT, QUICK)
    filled = filled_inputs(PLANT, settings)
    assert PLANT.values[list(settings.inputs)].isna().any(axis=None) and filled.notna().all(
        axis=None
    )
    assert filled.equals(filled_inputs(altered(PLANT.values.index[::2], TARGET), settings))


def test_a_next_day_forecast_sees_nothing_of_its_own_day():
    settings = replace(QUICK, next_day=True, lagged_output=True, predict_change=True)
    tables = PLANT, altered(PLANT.values.index[-1:])
    one, other = (run_study(table, settings, ["qcnn"]).predictions["qcnn"] for table in tables)
    assert np.array_equal(one, other)


def test_the_networks_learn_and_each_seed_stands_alone():
    settings = Settings(seeds=2, epochs=25, smoothing=0.8)
    study = run_study(simulated_plant(400), settings, ["qcnn", "ann", "cnn", "mean"])
    alone = run_study(simulated_plant(400), replace(settings, seeds=1), ["qcnn"])
    errors = study.scores()["rmse"]
    assert (errors.drop("mean") < 0.85 * errors["mean"]).all()
    assert alone.predictions["qcnn"][0] == pytest.approx(study.predictions["qcnn"][0], abs=0.01)


def test_parameter_shift_trains_as_autograd_does_and_shots_disturb_it():
    settings = Settings(seeds=2, epochs=1, inputs=("ph", "outflow (m3)"), days=1)
    exact, shifted, sampled = (
        run_study(simulated_plant(60), replace(settings, **change), ["qcnn"]).predictions["qcnn"]
        for change in ({}, {"parameter_shift": True}, {"parameter_shift": True, "shots": 50})
    )
    assert shifted == pytest.approx(exact, abs=1e-3)
    assert 1e-3 < np.abs(sampled - exact).max() < 0.5


def test_the_challenger_is_chosen_without_the_test_days():
    test = split_days(PLANT, TARGET) == "test"
    one, other = (challenge_persistence(table, QUICK) for table in (PLANT, altered(test)))
    assert one.candidates.equals(other.candidates)
    best = one.candidates["validation_accuracy"].max()
    assert one.winner.scores("validation")["accuracy"]["qcnn"] == best


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (simulated_plant(30), QUICK, "at least 60"),
        (PLANT, Settings(target="methane"), "no column 'methane'"),
        (PLANT, Settings(inputs=(TARGET,)), "is the target"),
        (replace(PLANT, values=PLANT.values.assign(**{TARGET: 1.0})), QUICK, "never changes"),
    ],
)
def test_an_impossible_study_is_refused(table, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_study(table, settings)


def test_the_command(cli, tmp_path):
    file = tmp_path / "plant.csv"
    PLANT.values.to_csv(file, sep=";", decimal=",")
    report = cli("biogas", file, "--epochs", 3, "--seeds", 2, "--json").json
    expected = run_study(PLANT, QUICK).scores()["accuracy"].to_dict()
    assert report["accuracy"] == pytest.approx(expected, abs=1e-3)
    assert "absent.csv" in cli("biogas", tmp_path / "absent.csv", status=2).stderr
