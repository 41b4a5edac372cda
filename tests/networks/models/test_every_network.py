"""What must hold for every network."""

import runpy
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from echocast.forecasting.card import ModelCard
from echocast.forecasting.weights import load_weights, save_weights
from echocast.networks.base import Teacher
from echocast.networks.registry import NETWORKS, recipe

plain = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/peers/plain_networks.py"))[
    "plain"
]


def loss_of(network, frames, teacher=None):
    result = network.rollout(frames[:, :4], 3, teacher)
    errors = [(one - frames[:, 4:]).square().mean() for one in (result.frames, *result.others)]
    return sum(errors) + sum(result.penalties.values())


def teacher_of(future):
    return Teacher(future, torch.ones(*future.shape[:2], 1, 1, 1, device=future.device).bool())


def overfit(network, frames, lr, autocast=False):
    """Train until the error is under half that of the best flat forecast; say if it got there."""
    optimiser = torch.optim.Adam(network.parameters(), lr, (0.9, 0.99), fused=True)
    for step in range(1, 401):
        optimiser.zero_grad()
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=autocast):
            loss = loss_of(network.train(), frames)
        loss.backward()
        optimiser.step()
        if step % 10 == 0:
            with torch.no_grad():
                error = (network.eval()(frames[:, :4], 3) - frames[:, 4:]).square().mean()
            if error < frames[:, 4:].var() / 2:
                return True
    return False


def test_network_learns_cannot_see_the_future_and_reloads(variant, small, blobs, tmp_path):
    name, options = variant
    network, past = small(name, **options), blobs[:, :4]

    assert overfit(network, blobs, recipe(name).lr)

    network.train().zero_grad()
    loss_of(network, blobs).backward()
    for part, parameter in network.named_parameters():
        assert parameter.grad is not None, part
        assert parameter.grad.any() or part.startswith("branches"), part

    forecast = network.eval()(past, 3)
    for future in (blobs[:, 4:], 1 - blobs[:, 4:]):
        assert network.rollout(past, 3, teacher_of(future)).frames.clamp(0, 1).equal(forecast)

    save_weights(tmp_path / "w.safetensors", network, ModelCard(name, asdict(network.config)))
    assert load_weights(tmp_path / "w.safetensors")[0](past, 3).equal(forecast)
    torch.testing.assert_close(plain(network)(past, 3), forecast, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("frames_in", "frames_out"), [(5, 20), (13, 12)])
def test_any_frame_counts_on_an_odd_grid(variant, small, frames_in, frames_out):
    network = small(variant[0], frames_in, frames_out, **variant[1]).eval()
    past = torch.rand(1, frames_in, 1, 101, 101)
    past[..., :30] = torch.nan

    with torch.no_grad():
        forecast = network(past, frames_out)

    assert forecast.shape == (1, frames_out, 1, 101, 101)
    assert forecast.min() >= 0 and forecast.max() <= 1


def test_one_frame_of_one_row_is_enough_for_any_horizon(variant, small):
    with torch.no_grad():
        forecast = small(variant[0], **variant[1]).eval()(torch.rand(1, 1, 1, 1, 3), 5)

    assert forecast.shape == (1, 5, 1, 1, 3)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


def test_a_bfloat16_step_is_finite_and_reads_no_value_back(variant, small, blobs):
    network, teacher = small(variant[0], **variant[1]), teacher_of(blobs[:, 4:])

    with torch.autocast("cpu", torch.bfloat16), Operations() as operations:
        loss = loss_of(network, blobs, teacher)

    assert loss.dtype == torch.float32 and loss.isfinite()
    waits = operations.names & {"_local_scalar_dense", "lift_fresh", "nonzero", "_unique2"}
    assert network.graph_safe == (not waits), waits


@pytest.mark.gpu
def test_cuda_forecast_matches_the_cpu(variant, small):
    network, past = small(variant[0], **variant[1]).eval(), torch.rand(2, 4, 1, 50, 45)

    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expected = network(past, 6)
        found = network.cuda()(past.cuda(), 6).cpu()

    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@pytest.mark.gpu
def test_network_trains_in_mixed_precision(variant, small, blobs):
    network = small(variant[0], **variant[1]).cuda()

    assert overfit(network, blobs.cuda(), recipe(variant[0]).lr, autocast=True)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_table_says_which_networks_warp(name, small, blobs):
    with Operations() as operations:
        small(name).rollout(blobs[:, :4], 2)

    assert NETWORKS[name].warps == ("grid_sampler_2d" in operations.names)
