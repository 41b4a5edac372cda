import pytest
import torch

from echocast.networks.recipe import Recipe
from echocast.quantity import DBZ
from echocast.training.data import artefacts
from echocast.training.data.batches import Augmentation, decode


@pytest.fixture
def frames(storm):
    torch.manual_seed(0)
    return torch.from_numpy(DBZ.scale(storm(6, (32, 32)).values)).expand(64, -1, -1, -1)


def test_the_input_is_spoiled_and_the_target_only_loses_weak_echo(frames):
    codes = (frames * 254).round().byte()
    clean = decode(codes)

    past, future = Augmentation((32, 32), recipe=Recipe(artefacts=1)).split(codes, 4)

    changed = future != clean[:, 4:]
    assert future[changed].max() == 0 and clean[:, 4:][changed].max() < 17 / 80
    assert ((past[:, :, :1] > 0.25) & (clean[:, :4] == 0)).flatten(1).any(dim=1).sum() > 55
    assert past.nan_to_num(0).min() == 0 and past.nan_to_num(0).max() <= 1


def test_without_a_chance_nothing_changes(frames):
    spoiled, filled = artefacts.add_artefacts(frames, 0)

    assert spoiled.equal(frames) and not filled.any()


def test_a_lost_disc_is_filled_along_the_motion_and_marked(frames):
    spoiled, filled = artefacts._with_outage(frames, torch.tensor(True))

    persistence_error = (frames.roll(1, dims=1) - frames)[filled].abs().mean()
    assert (spoiled - frames)[filled].abs().mean() < persistence_error / 2
    untouched = ~filled & ~spoiled.isnan()
    assert spoiled[untouched].equal(frames[untouched])
