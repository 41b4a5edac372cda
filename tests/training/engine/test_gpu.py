import pytest
import torch

from echocast.errors import Stopped
from echocast.networks.recipe import Recipe
from echocast.networks.registry import NETWORKS, build_network
from echocast.scores.metrics import lpips, vgg
from echocast.scores.metrics.lpips import VggFeatures
from echocast.training.data.batches import Augmentation
from echocast.training.engine.graphs import Graphed
from echocast.training.engine.step import Stepper
from echocast.training.fit import fit
from echocast.training.losses.objective import Objective

pytestmark = pytest.mark.gpu
ON_GPU = {"device": "cuda", "mixed_precision": True, "checks": 3}


def losses(run):
    return [row["loss"] for row in run.history("validation")]


def test_replays_do_each_step_once_with_the_new_batch_and_seed():
    total = torch.zeros((), device="cuda")

    def step(batch):
        return torch.stack([total.add_(batch), torch.rand((), device="cuda")])

    graphed, draws = Graphed(step), []
    for number in range(1, 9):
        torch.cuda.manual_seed(number % 2)
        so_far, draw = graphed(torch.full((), float(number), device="cuda")).tolist()
        assert so_far == number * (number + 1) / 2
        draws.append(draw)

    assert graphed.captured
    assert draws == draws[:2] * 4 and draws[0] != draws[1]


def test_a_step_that_reads_a_value_stays_plain():
    graphed = Graphed(lambda batch: batch * batch.item())

    results = [graphed(torch.full((), float(n), device="cuda")).item() for n in range(6)]

    assert results == [0, 1, 4, 9, 16, 25] and not graphed.captured


@pytest.mark.parametrize("model", NETWORKS)
def test_every_network_learns_in_mixed_precision_from_a_graph(tiny_run, model):
    run = tiny_run(model, steps=60, augment=model == "echonet", recipe={"batch": 4}, **ON_GPU)

    fit(run)

    facts = run.read_json("facts")
    assert facts["cuda_graph"]
    assert facts["precision"] == "bfloat16" or not torch.cuda.is_bf16_supported(False)
    assert losses(run)[-1] < losses(run)[0]


@pytest.mark.parametrize("optimiser", ["adam", "rmsprop", "muon"])
def test_a_graph_trains_as_plain_steps_do(tiny_run, optimiser):
    recipe = {"optimiser": optimiser, "schedule": "one-cycle", "average": 0.9}
    runs = [tiny_run(steps=30, recipe=recipe, cuda_graph=on, **ON_GPU) for on in (True, False)]
    for run in runs:
        fit(run)

    assert [run.read_json("facts")["cuda_graph"] for run in runs] == [True, False]
    assert losses(runs[0]) == pytest.approx(losses(runs[1]), rel=1e-3)


def test_growing_windows_get_a_graph_for_each_length(tiny_run):
    changes = {"steps": 60, "frames_out": 4, "recipe": {"growing": True}}
    runs = [tiny_run(cuda_graph=on, **changes, **ON_GPU) for on in (True, False)]
    for run in runs:
        fit(run)

    assert runs[0].read_json("facts")["cuda_graph"]
    assert losses(runs[0]) == pytest.approx(losses(runs[1]), rel=1e-3)


def test_a_step_takes_a_batch_that_is_on_the_device_already():
    network = build_network("convlstm", {"hidden": [4]}).cuda()
    stepper = Stepper(Objective(network, Recipe(frames_in=2)), Augmentation((8, 8)))

    stepper(torch.full((2, 4, 8, 8), 127, dtype=torch.uint8, device="cuda"), 0, 0.0)

    assert (
        0.1 < stepper.take_figures()["loss"] < 0.25
    )  # It starts nearly dry, and the truth is 0.5.


def test_the_perceptual_loss_on_vgg_is_captured(tiny_run, monkeypatch):
    monkeypatch.setattr(vgg, "is_downloaded", lambda: True)
    monkeypatch.setattr(lpips, "load_features", lambda: VggFeatures().requires_grad_(False))
    run = tiny_run(steps=8, remedies={"perceptual": 0.1}, **ON_GPU)

    fit(run)

    assert run.read_json("facts")["cuda_graph"] and "VGG16." in run.card().notes[-1]


def test_a_graphed_run_resumes_where_it_stopped(tiny_run):
    def stop_halfway(done, total):
        if done >= total / 2:
            raise Stopped

    whole, resumed = (tiny_run(steps=30, **ON_GPU) for _ in range(2))
    fit(whole)
    with pytest.raises(Stopped):
        fit(resumed, stop_halfway)
    fit(resumed)

    assert losses(resumed) == pytest.approx(losses(whole), rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "captured"),
    [
        ({"remedies": {"adversarial": 0.01, "perceptual": 0.1}}, True),
        ({"remedies": {"advection": 0.1}}, False),
        ({"model": "adaptive-convlstm", "options": {"routing": True}}, False),
        ({"data": "moving-mnist", "loss": "rain-weighted"}, True),
        ({"recipe": {"compile": True, "optimiser": "muon", "average": 0.9}}, True),
    ],
    ids=["adversarial and perceptual", "advection", "routing", "loader workers", "compiled"],
)
def test_variations_train_on_the_gpu(tiny_run, changes, captured):
    run = tiny_run(steps=8, **changes, **ON_GPU)

    fit(run)

    assert run.read_json("facts")["cuda_graph"] == captured
    assert run.card().steps == 8
