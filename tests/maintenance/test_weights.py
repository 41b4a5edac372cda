import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

from echocast.data.datasets.packed import read_event, write_event
from echocast.data.datasets.sample import BUNDLED
from echocast.errors import InputError, Stopped
from echocast.forecasting.card import read_card
from echocast.jobs import pool
from echocast.jobs.pool import WorkerPool
from echocast.maintenance.cards import SHORTFALL, held_out_evaluation
from echocast.maintenance.weights import Rebuild
from echocast.studies.cached.training import Budget, Data, ModelVariant, TrainingSpec
from echocast.studies.comparison import compare
from echocast.studies.shipped import select

BUDGET = Budget(steps=2, batch=2)


@pytest.fixture
def archive(tmp_path):
    return shutil.copytree(BUNDLED / "sample", tmp_path / "my archive")


@pytest.fixture
def rebuild(archive, tmp_path):
    return Rebuild(Data.named(archive), tmp_path / "out", select(["fc-lstm.radar"]), cases=2)


def test_weights_are_trained_once_and_then_scored_into_their_card(rebuild, archive):
    path, lines = rebuild.out / "fc-lstm.radar.safetensors", []
    rebuild = replace(rebuild, pool=WorkerPool(report=lines.append))

    assert rebuild.train(BUDGET) == rebuild.train(BUDGET) == {}
    assert len(lines) == 1
    trained = load_file(path)
    assert rebuild.score() == {}
    scored, tasks = read_card(path), len(lines)
    assert rebuild.score() == rebuild.train(BUDGET) == {}

    assert len(lines) == tasks and read_card(path) == scored
    for name, tensor in load_file(path).items():
        assert tensor.dtype == np.float16 and np.array_equal(tensor, trained[name])
    assert str(archive) not in scored.to_json()
    assert set(scored.trained_events) <= {file.stem for file in archive.glob("train/*")}
    direct = compare([path], archive, cases=2, baselines=["persistence"])
    mae, persistence = direct.entrants[0].tally.value("mae"), direct["persistence"].tally
    assert scored.scores["test_mae"] == pytest.approx(mae, abs=1e-3)
    assert scored.notes[-1].startswith(SHORTFALL)  # Two steps teach nothing.
    assert f"| Persistence | {persistence.value('csi', 20):.3f} |" in rebuild.table()


def test_a_stopped_run_resumes_to_the_same_weights(rebuild, tmp_path, home):
    budget = Budget(steps=6, batch=2)

    def stop_half_way(done, total):
        if total / 2 <= done < total:
            raise Stopped

    with pytest.raises(Stopped):
        rebuild.train(budget, progress=stop_half_way)
    assert not rebuild.out.exists() and list(home.glob("queue/*/checkpoint.pt"))
    unbroken = replace(rebuild, out=tmp_path / "unbroken")
    assert rebuild.train(budget) == unbroken.train(budget) == {}

    ours, theirs = (load_file(next(one.out.iterdir())) for one in (rebuild, unbroken))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_a_training_spec_is_known_by_its_data_and_budget_not_by_a_path(archive):
    spec = TrainingSpec(ModelVariant("convlstm"), Data.named(archive), BUDGET)

    assert replace(spec, data=Data.named("sample")).fingerprint == spec.fingerprint
    assert replace(spec, budget=replace(BUDGET, seed=1)).fingerprint != spec.fingerprint
    sorted(archive.glob("train/*"))[-1].unlink()
    assert replace(spec, data=Data.named(archive)).fingerprint != spec.fingerprint


def test_a_budget_in_minutes_lifts_the_usual_steps_and_is_in_the_card(rebuild):
    budget = Budget(steps=None, batch=2, minutes=0.005)
    tuned = TrainingSpec(
        ModelVariant("fc-lstm", start=ModelVariant("fc-lstm")), rebuild.radar, budget
    )

    assert rebuild.train(budget) == {}

    card = read_card(rebuild.out / "fc-lstm.radar.safetensors")
    assert card.notes[-1].startswith("Budget: 0.005 minutes, which gave") and card.seconds >= 0.3
    assert (tuned.settings().steps, tuned.settings().minutes) == (None, 0.00125)
    assert replace(tuned, budget=replace(budget, minutes=1)).fingerprint != tuned.fingerprint


def test_only_takes_networks_and_domains():
    assert [str(one) for one in select(["VAE", "echonet"])] == [
        "vae.radar",
        "vae.mnist",
        "echonet.radar",
    ]
    on_radar = {str(one) for one in select(["radar"])}
    assert {"vae.radar", "convlstm.radar"} <= on_radar
    assert not {"vae.mnist", "echonet.radar"} & on_radar  # EchoNet has a budget of its own.
    with pytest.raises(InputError, match="--only has 'lstm'"):
        select(["lstm"])


@pytest.mark.parametrize("split", ["train", "validation", "test"])
def test_a_changed_file_of_any_split_leaves_no_weights_or_scores_to_reuse(rebuild, archive, split):
    evaluation = held_out_evaluation(rebuild.radar, cases=1)
    assert WorkerPool().run(evaluation.tasks(["persistence"], "cpu")) == {}
    assert not evaluation.tasks(["persistence"], "cpu")
    file = sorted(archive.glob(f"{split}/*"))[-1]
    radar = read_event(file)

    write_event(replace(radar, values=radar.values[::-1]), file)

    changed = Data.named(archive)
    assert held_out_evaluation(changed, cases=1).tasks(["persistence"], "cpu")
    before, after = (
        TrainingSpec(ModelVariant("vae"), data, BUDGET) for data in (rebuild.radar, changed)
    )
    assert before.fingerprint != after.fingerprint


def test_runs_save_their_work_at_the_stop_and_carry_on_later(rebuild, home, monkeypatch):
    now = [0]
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: now[0]))
    budget, wide = (
        Budget(steps=6, batch=2),
        replace(rebuild, preset="wide", pool=WorkerPool(stop_at=1)),
    )

    def run_out_half_way(done, total):
        now[0] = 2 * (done >= total / 2)

    assert list(wide.train(budget, progress=run_out_half_way).values()) == ["Out of time."]
    assert list(home.glob("queue/*/checkpoint.pt"))
    assert replace(wide, pool=WorkerPool()).train(budget) == {}
    assert read_card(next(wide.out.iterdir())).preset == "wide"
