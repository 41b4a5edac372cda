import errno
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from safetensors.torch import load_file

from echocast.data.datasets.packed import PackedSource
from echocast.errors import InputError, Stopped
from echocast.forecasting.card import ModelCard
from echocast.forecasting.nowcast import nowcast
from echocast.forecasting.weights import save_weights
from echocast.networks.models import convlstm
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS, build_network
from echocast.training.data.batches import Batches
from echocast.training.engine import step
from echocast.training.engine.validation import Validation
from echocast.training.fit import fit
from echocast.training.losses import auxiliary
from echocast.training.losses.objective import Objective
from echocast.training.plan import training_device
from echocast.training.runs import UNCHANGED_NOTE


def same_weights(one, other):
    ours, theirs = load_file(one.weights), load_file(other.weights)
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def at(share, action):
    """A `progress` that acts once this share of the budget is spent."""
    return lambda done, total: action() if done >= share * total else None


def stop():
    raise Stopped


@pytest.mark.parametrize("model", NETWORKS)
def test_every_network_trains_and_then_forecasts(tiny_run, storm, model):
    run = tiny_run(model, steps=2, mixed_precision=True)

    fit(run)

    assert run.status().state == "finished" and run.card().steps == 2
    assert nowcast(storm(), run.id, 2).shape == (2, 24, 24)


def test_training_beats_persistence_without_reading_a_test_event(tiny_run, monkeypatch):
    loaded, load = set(), PackedSource.load
    monkeypatch.setattr(PackedSource, "load", lambda own, i: loaded.add(i) or load(own, i))
    run = tiny_run(steps=200, augment=False, options={"hidden": [16]}, recipe={"lr": 0.03})

    fit(run)

    card = run.card()
    assert card.scores["validation_mse"] < card.scores["validation_persistence_mse"]
    assert card.scores["validation_loss"] == min(row["loss"] for row in run.history("validation"))
    assert loaded == {"a-train", "a-validation"} and card.trained_events == ("a-train",)
    assert (card.quantity, card.step_minutes, card.pixel_km, card.device) == ("dBZ", 5, 2, "CPU")


def test_the_same_seed_gives_the_same_weights(tiny_run):
    runs = [tiny_run(seed=seed) for seed in (1, 1, 2)]
    for run in runs:
        fit(run)

    assert same_weights(runs[0], runs[1]) and not same_weights(runs[0], runs[2])


def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(tiny_run, monkeypatch):
    monkeypatch.setattr(auxiliary, "AUTOENCODER_STEPS", 2)
    recipe = {"average": 0.9, "sampling": 0.8, "zoom": (0.8, 1.2)}
    terms = {"adversarial": 0.01, "perceptual": 0.1, "advection": 0.1}
    whole, broken = (tiny_run("prednet", steps=6, recipe=recipe, remedies=terms) for _ in range(2))
    fit(whole)

    with pytest.raises(Stopped):
        fit(broken, at(0.5, stop))
    assert broken.status().state == "stopped" and broken.card().steps == 3
    fit(broken)

    assert same_weights(whole, broken)
    assert "small autoencoder" in " ".join(broken.card().notes)


def test_a_killed_run_shows_as_interrupted_and_resumes_exactly(tiny_run, wait_until, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    whole, killed = (tiny_run(steps=300, patience=0) for _ in range(2))
    killed.start()
    wait_until(killed.checkpoint.exists)
    psutil.Process(killed.status().pid).kill()
    wait_until(lambda: killed.status().state == "interrupted")
    with killed.log.open("a") as log:
        log.write('{"kind": "train", "step": 999, "loss": 1}\n{"kind": "tra')

    fit(killed)
    fit(whole)

    assert same_weights(whole, killed)
    assert [row["step"] for row in killed.history("validation")] == list(range(30, 301, 30))
    steps = [row["step"] for row in killed.history("train")]
    assert steps == sorted(set(steps)) and steps[-1] == 300


def test_two_processes_learn_as_one_would_from_both_batches_and_stop_together(
    tiny_run, monkeypatch
):
    # Muon rounds its update to bfloat16, which would hide how closely the gradients agree.
    recipe = {"schedule": "constant", "optimiser": "adam", "weight_decay": 0, "growing": False}
    alike = {"steps": 10**6, "frames_out": 1, "augment": False, "recipe": recipe}
    shared, before = tiny_run(devices=2, **alike), set(psutil.Process().children())

    with pytest.raises(Stopped):
        fit(shared, lambda *_: shared.history("train") and shared.job.stop())

    def both_batches(own, number):
        parts = (own.windows.batch(own.size, (own.seed, number, rank)) for rank in (0, 1))
        return torch.cat([torch.from_numpy(part) for part in parts])

    monkeypatch.setattr(Batches, "__getitem__", both_batches)
    alone = tiny_run(**alike | {"steps": shared.card().steps, "checks": 1})
    fit(alone)
    torch.testing.assert_close(
        load_file(shared.weights), load_file(alone.weights), atol=1e-4, rtol=0
    )
    assert shared.card().device == "2 x CPU"
    logged = [row["step"] for row in shared.history("train")]
    assert logged == sorted(set(logged))
    assert set(psutil.Process().children()) <= before


def test_a_time_budget_ends_the_run(tiny_run):
    run = tiny_run(steps=None, minutes=0.002)

    fit(run)

    facts = run.read_json("facts")
    assert facts["outcome"] == "budget" and facts["seconds"] >= 0.12
    assert run.history("validation")[-1]["done"] == 1


def test_training_stops_early_and_keeps_the_best(tiny_run, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 1.5])
    monkeypatch.setattr(Validation, "__call__", lambda _: {"loss": next(losses)})
    run = tiny_run(steps=100, patience=2)

    fit(run)

    assert (run.read_json("facts")["outcome"], run.read_json("facts")["step"]) == ("patience", 40)
    assert (run.card().steps, run.status().state) == (20, "finished")


def test_fine_tuning_that_harms_keeps_the_starting_weights(tiny_run):
    first = tiny_run(steps=30)
    fit(first)
    harmful = tiny_run(init=first.id, recipe={"lr": 50, "schedule": "constant"})
    helpful = tiny_run(init=str(first.weights), steps=20)

    fit(harmful)
    fit(helpful)

    assert same_weights(first, harmful) and UNCHANGED_NOTE in harmful.card().notes
    assert helpful.history("validation")[0]["loss"] == first.card().scores["validation_loss"]
    assert helpful.card().scores["validation_loss"] < first.card().scores["validation_loss"]


def fill_disk(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", refuse)


def spoil_loss(monkeypatch):
    monkeypatch.setattr(step.Augmentation, "__call__", lambda _, codes: codes[:, :, None] / 0.0 - 1)


def exhaust_memory(monkeypatch):
    monkeypatch.setattr(
        step.Augmentation, "__call__", lambda *_: torch.empty(2**60, dtype=torch.uint8)
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(fill_disk, "No space left"), (spoil_loss, "NaN"), (exhaust_memory, "out of memory")],
)
def test_a_fault_ends_with_its_cause_and_loses_nothing(tiny_run, fault, cause):
    whole, run = (tiny_run(steps=30) for _ in range(2))
    fit(whole)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=cause):
        fit(run, at(0.5, lambda: fault(patch)))

    status = run.status()
    assert status.state == "failed" and cause in status.message and "are kept" in status.message
    assert run.card().steps == 10
    fit(run)
    assert same_weights(whole, run)


def test_a_step_that_would_not_fit_in_memory_is_refused_before_the_system_kills(
    tiny_run, monkeypatch
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=10**8))

    with pytest.raises(InputError, match="out of memory"):
        fit(tiny_run(recipe={"batch": 512}))


def test_a_finished_run_trains_on_only_with_a_larger_budget(tiny_run):
    run = tiny_run()
    fit(run)
    fit(run)
    assert run.read_json("facts")["step"] == 4

    fit(replace(run, settings=replace(run.settings, steps=7)).save())

    assert [row["step"] for row in run.history("validation")] == [4, 7]


def test_a_damaged_checkpoint_is_named(tiny_run):
    run = tiny_run()
    fit(run)
    run.checkpoint.write_bytes(run.checkpoint.read_bytes()[:500])

    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        fit(run)


def test_a_run_resumes_with_the_recipe_and_shape_that_it_began_with(tiny_run, monkeypatch):
    def stop():
        raise Stopped

    whole, resumed = (tiny_run(steps=6, options={}) for _ in range(2))
    fit(whole)
    with pytest.raises(Stopped):
        fit(resumed, at(0.5, stop))
    monkeypatch.setitem(convlstm.RECIPES, "small", Recipe(optimiser="rmsprop"))
    monkeypatch.setitem(convlstm.PRESETS, "small", convlstm.Config(hidden=(3,), patch=2))
    fit(resumed)

    assert same_weights(whole, resumed)


def test_growing_windows_start_short_and_end_whole(tiny_run, monkeypatch):
    seen, forward = [], Objective.forward

    def watch(self, past, future, chance):
        seen.append((past.shape[1], future.shape[1]))
        return forward(self, past, future, chance)

    monkeypatch.setattr(Objective, "forward", watch)
    fit(tiny_run(steps=20, frames_in=5, frames_out=6, recipe={"growing": True}))

    assert seen == sorted(seen) and (seen[0], seen[-1]) == ((3, 2), (5, 6))


def test_an_echonet_whose_card_predates_its_context_is_fine_tuned_as_it_is(tiny_run, tmp_path):
    config = {"reader": [8, 8], "writer": [8, 8], "carried": 2, "leads": 1, "dropout": 0}
    path = tmp_path / "mine.safetensors"
    save_weights(path, build_network("echonet", config), ModelCard("echonet", config))
    run = tiny_run("echonet", init=str(path))

    fit(run)

    assert run.read_json("facts")["card"]["config"] == config | {"context": False}


@pytest.mark.parametrize(
    ("changes", "device"),
    [
        ({"model": "trajgru"}, "cpu"),
        ({"remedies": {"advection": 0.1}}, "cpu"),
        ({"model": "convlstm"}, "mps"),
    ],
)
def test_an_older_torch_trains_warps_on_a_macs_cpu(tiny_run, monkeypatch, changes, device):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.12.0"))
    run = tiny_run(device="auto", **changes)

    assert training_device(run.settings, 1).type == device
    if device == "cpu":
        fit(run)
        assert run.card().device == "CPU" and "before torch 2.13" in run.card().notes[-1]
