import math

import pytest
import torch
from scipy import integrate
from torch.nn import functional

from echocast.networks.recipe import Recipe
from echocast.networks.registry import build_network, network_config
from echocast.quantity import DBZ
from echocast.scores.metrics import lpips
from echocast.scores.metrics.lpips import VggFeatures
from echocast.training.losses import auxiliary
from echocast.training.losses.objective import Objective
from echocast.training.losses.pixel import PIXEL_LOSSES, cross_entropy
from echocast.training.settings import LOSSES

# 16, 40 and 64 dBZ (0.4, 12 and 365 mm/h) and a missing pixel; the errors are 0.1, -0.2 and -0.3.
TRUTH = torch.tensor([0.2, 0.5, 0.8, torch.nan])
FORECAST = torch.tensor([0.3, 0.3, 0.5, 0.9])


def cost_of_thresholds(low_dbz, high_dbz, missed):
    def cost(dbz):
        held = min(dbz, 50)
        false_alarm = 0.62 * math.exp(-0.03 * held)
        return math.exp(0.08 * held) * (1 - false_alarm if missed else false_alarm) / 80

    return integrate.quad(cost, low_dbz, high_dbz)[0]


WORKED = {
    "threshold-weighted": (
        cost_of_thresholds(16, 24, missed=False)
        + cost_of_thresholds(24, 40, missed=True)
        + cost_of_thresholds(40, 64, missed=True)
        + 0.14
    )
    / 3,
    "mse": (0.01 + 0.04 + 0.09) / 3,
    "mae": 0.6 / 3,
    "mae+mse": 0.74 / 3,
    "cross-entropy": float(functional.binary_cross_entropy(FORECAST[:3], TRUTH[:3])),
    "intensity-weighted": (0.3 * 0.01 + 0.3 * 0.04 + 0.4 * 0.09) / 3,
    "class-weighted": 0.3 * 0.01 + 0.3 * 0.04 + 0.4 * 0.09,
    "rain-weighted": (1 * 0.11 + 10 * 0.24 + 30 * 0.39) / 3,
}
AUXILIARY_LOSSES = {
    "adversarial": lambda: auxiliary.Adversarial(0.01, frames=7),
    "autoencoder": lambda: auxiliary.AutoencoderPerceptual(0.1),
    "vgg": lambda: auxiliary.VggPerceptual(0.1),
    "advection": lambda: auxiliary.Advection(0.1, DBZ),
}


@pytest.fixture
def frames(storm, monkeypatch):
    monkeypatch.setattr(lpips, "load_features", lambda: VggFeatures().requires_grad_(False))
    values = torch.from_numpy(DBZ.scale(storm(7, (32, 32)).values))
    return values[None, :4, None], values[None, 4:, None]


def gradient(frames, model="convlstm", loss="mse", auxiliary=None, chance=0.0):
    torch.manual_seed(0)
    network = build_network(model, network_config(model, "small", {}, 4, 3, (32, 32)))
    added = {auxiliary: AUXILIARY_LOSSES[auxiliary]()} if auxiliary else {}
    Objective(network, Recipe(loss=loss, sampling=1), added)(*frames, chance)[0].backward()
    return torch.cat([parameter.grad.flatten() for parameter in network.parameters()])


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_has_its_worked_value_and_no_gradient_where_truth_is_missing(name):
    forecast = FORECAST.clone().requires_grad_()

    loss = PIXEL_LOSSES[name](forecast, TRUTH)
    loss.backward()

    assert loss.item() == pytest.approx(WORKED[name], rel=1e-5)
    assert forecast.grad.sign().tolist() == [1, -1, -1, 0]
    assert PIXEL_LOSSES[name](FORECAST, TRUTH * torch.nan) == 0


def test_cross_entropy_pulls_back_a_forecast_outside_its_range():
    forecast = torch.tensor([-0.5, 1.5], requires_grad=True)

    loss = cross_entropy(forecast, torch.tensor([0.5, 0.5]))
    loss.backward()

    assert math.isfinite(loss.item()) and forecast.grad.sign().tolist() == [-1, 1]


@pytest.mark.parametrize("auxiliary", AUXILIARY_LOSSES)
def test_each_auxiliary_loss_changes_the_gradient(frames, auxiliary):
    plain, added = gradient(frames), gradient(frames, auxiliary=auxiliary)

    assert torch.equal(plain, gradient(frames))
    assert added.isfinite().all() and (added - plain).norm() > 1e-4 * plain.norm()


@pytest.mark.parametrize("loss", sorted(LOSSES.keys() - {"mse"}))
def test_each_pixel_loss_gives_another_gradient_than_mse(frames, loss):
    plain = gradient(frames)

    assert (gradient(frames, loss=loss) - plain).norm() > 0.1 * plain.norm()


@pytest.mark.parametrize("model", ["phydnet", "vae"])
def test_each_penalty_of_a_network_changes_the_gradient(frames, model):
    network = build_network(model, network_config(model, "small", {}, 4, 3, (32, 32)))

    loss, figures = Objective(network, Recipe())(*frames)

    penalties = network.rollout(frames[0], 3).penalties
    assert penalties and loss.item() == pytest.approx(
        sum(figures[name].item() for name in ("pixels", *penalties))
    )
    for name in penalties:
        parts = torch.autograd.grad(
            figures[name], list(network.parameters()), retain_graph=True, allow_unused=True
        )
        assert any(part is not None and part.any() for part in parts), name


def test_scheduled_sampling_changes_the_gradient(frames):
    fed, free = (gradient(frames, "predrnn", chance=chance) for chance in (1.0, 0.0))

    assert (fed - free).norm() > 1e-3 * free.norm()


@pytest.mark.parametrize("auxiliary", AUXILIARY_LOSSES)
def test_auxiliary_losses_leave_out_missing_pixels(frames, auxiliary):
    past, truth = (part.clone() for part in frames)
    past[..., 20:, :] = truth[..., 20:, :] = torch.nan
    forecast = torch.rand_like(truth, requires_grad=True)

    AUXILIARY_LOSSES[auxiliary]()(past, forecast, truth).backward()

    assert forecast.grad[..., :20, :].any() and not forecast.grad[..., 20:, :].any()


def test_the_discriminator_learns_from_its_own_loss_alone(frames):
    adversary = AUXILIARY_LOSSES["adversarial"]()
    forecast = torch.rand_like(frames[1], requires_grad=True)

    adversary(frames[0], forecast, frames[1]).backward()
    assert all(parameter.grad is None for parameter in adversary.parameters())

    forecast.grad = None
    adversary.own_loss(frames[0], forecast, frames[1]).backward()
    assert forecast.grad is None
    assert all(parameter.grad is not None for parameter in adversary.parameters())


def test_advection_prefers_a_storm_that_moves_on_to_one_that_stands(frames):
    past, truth = frames
    advection = AUXILIARY_LOSSES["advection"]()

    standing = advection(past, past[:, -1:].expand_as(truth), truth)

    assert advection(past, truth, truth) < standing / 2
