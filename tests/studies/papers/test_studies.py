import json
from dataclasses import replace

import numpy as np
import pytest

from echocast import nowcast, open_radar
from echocast.errors import InputError
from echocast.jobs.pool import WorkerPool
from echocast.maintenance.weights import Rebuild
from echocast.networks.models import convlstm
from echocast.networks.registry import network_config
from echocast.studies.cached.training import Budget, Data, ModelVariant, TrainingSpec
from echocast.studies.papers import catalogue, findings
from echocast.studies.papers.catalogue import Claim, Experiment, PaperStudy
from echocast.studies.papers.driver import plan_study, run_studies, training_specs
from echocast.studies.papers.reruns import StudyRequest, create_rerun, list_reruns
from echocast.studies.shipped import SHIPPED, select

EXPERIMENTS = [one for study in catalogue.STUDIES.values() for one in study.experiments]


@pytest.mark.parametrize(
    ("gain", "trained", "verdict", "reason"),
    [
        ([0.2, 0.1, 0.3], True, "held", ""),
        ([-0.2, -0.3, -0.1], True, "did not hold", ""),
        ([0.2, -0.1, 0.3], True, "inconclusive", "within noise"),
        ([0.0, 0.0, 0.0], True, "inconclusive", "within noise"),
        ([0.2, None, None], True, "inconclusive", "too little data"),
        ([0.2, 0.1, 0.3], False, "inconclusive", "did not beat the baseline"),
        ([-0.2, -0.3, -0.1], False, "inconclusive", "did not beat the baseline"),
    ],
)
def test_the_verdict_follows_from_the_interval(gain, trained, verdict, reason):
    test = findings.ClaimResult("A", "B", "CSI", "", gain, trained)

    assert (test.verdict, test.reason) == (verdict, reason)


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda one: one.title)
def test_models_can_be_built_and_all_differ(experiment):
    built = [
        json.dumps(
            [one.model, network_config(one.model, one.preset, one.options), one.loss, one.remedies]
        )
        for one in experiment.variants.values()
    ]

    assert len(set(built)) == len(built)
    for claim in experiment.claims:
        assert {claim.winner, claim.rival} <= set(experiment.models)


def test_the_depth_experiment_describes_the_small_convlstm_truly():
    config = network_config("convlstm")

    assert (config["hidden"], config["kernel"]) == ([32, 32], 3)


def test_studies_reuse_the_shipped_variants_and_budgets_are_equal():
    data = {"radar": Data.named("sample"), "mnist": Data.named("moving-mnist")}
    shipped = {one.spec(data[one.domain], Budget()).fingerprint for one in SHIPPED}
    experiment_runs = [
        one for name in catalogue.STUDIES for one in plan_study(name, None, Budget())
    ]

    assert {
        spec.fingerprint for spec in training_specs(plan_study("ui-lstm", None, Budget()))
    } <= shipped
    blur, ablation = (one for one in experiment_runs if one.experiment.about_loss)
    assert blur.specs["Pixel loss alone"].recipe.loss == "mse"
    assert ablation.specs["+ adaptive"].recipe.loss == "mse"
    assert (
        plan_study("ui-lstm", None, Budget())[0].specs["UI-LSTM"].recipe.loss
        == "threshold-weighted"
    )
    for experiment_run in experiment_runs:
        assert len({spec.settings().steps for spec in experiment_run.specs.values()}) == 1


def csi_at_30_dbz(model):
    """Pooled over the five hours of the sample's test storm."""
    storm, issues = open_radar("sample"), (3, 15, 27, 39, 51)
    forecast = np.stack([nowcast(storm[: issue + 1], model, steps=12).values for issue in issues])
    observed = np.stack([storm.values[issue + 1 : issue + 13] for issue in issues])
    warned, happened = (forecast >= 30) & ~np.isnan(observed), observed >= 30
    return (warned & happened).sum() / (warned | happened).sum()


def test_a_study_reuses_trains_scores_and_tests_its_claims(monkeypatch, tmp_path):
    lstm = ModelVariant("fc-lstm")
    models = {"Flow": "flow", "LSTM": lstm, "Tuned": ModelVariant("fc-lstm", start=lstm)}
    claims = (
        Claim("Flow", "LSTM", "mae", None, "Lower"),
        Claim("Flow", "Persistence", "csi", None, "Higher"),
        Claim("Tuned", "Flow", "csi", 20, "Higher"),
    )
    toy = PaperStudy("Toy", "", "", (Experiment("Toy", models, claims, "", "", ""),))
    monkeypatch.setitem(catalogue.STUDIES, "toy", toy)
    budget, lines = Budget(steps=2, batch=2), []
    Rebuild(Data.named("sample"), tmp_path, select(["fc-lstm.radar"])).train(budget)

    plans = {"toy": plan_study("toy", None, budget)}
    (found,) = run_studies(plans, weights=tmp_path, pool=WorkerPool(report=lines.append))

    assert sum(not line.startswith("Scores") for line in lines) == 1
    lower, higher, untrained = found.outcomes[0].tests
    assert (lower.verdict, untrained.reason) == ("held", "did not beat the baseline")
    assert higher.score == "CSI at 30 dBZ"
    gain, low, high = higher.gain
    assert gain == pytest.approx(csi_at_30_dbz("flow") - csi_at_30_dbz("persistence"), rel=1e-3)
    assert low < gain < high
    found.save(tmp_path)
    assert findings.read_findings(tmp_path, "toy") == found


def test_asking_for_the_same_study_again_adds_no_rerun():
    for seed in (0, 1, 0):
        create_rerun(StudyRequest("convlstm", seed=seed))
    create_rerun(StudyRequest("adaptive-convlstm"))

    assert sorted(one.request.seed for one in list_reruns("convlstm")) == [0, 1]


def test_editing_a_preset_changes_the_fingerprint_of_its_weights_and_their_fine_tunes(monkeypatch):
    data, base = Data.named("sample"), ModelVariant("convlstm")
    variants = (base, ModelVariant("convlstm", start=base))

    def fingerprints():
        return {TrainingSpec(variant, data, Budget()).fingerprint for variant in variants}

    before = fingerprints()
    assert fingerprints() == before
    monkeypatch.setitem(convlstm.RECIPES, "small", replace(convlstm.RECIPES["small"], lr=0.123))
    other_recipe = fingerprints()
    monkeypatch.setitem(convlstm.PRESETS, "small", replace(convlstm.PRESETS["small"], hidden=(7,)))

    assert len(before | other_recipe | fingerprints()) == 3 * len(variants)


def test_newer_findings_are_refused(tmp_path):
    (tmp_path / "vae.json").write_text('{"format_version": 2}')

    with pytest.raises(InputError, match="newer EchoCast"):
        findings.read_findings(tmp_path, "vae")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["study", "lstm"], "Unknown study"),
        (["study", "vae", "--data", "moving-mnist"], "needs radar"),
        (["study", "vae", "--steps", 0], "--steps"),
        (["study", "vae", "--minutes", 0], "--minutes"),
        (["weights", "--data", "sample", "--deadline", 0], "Out of time"),
    ],
)
def test_commands_refuse_in_one_line(cli, arguments, cause):
    result = cli(*arguments, status=2)

    assert cause in result.stderr and result.stderr.count("\n") == 1
