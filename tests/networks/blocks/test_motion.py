import numpy as np
import pytest
import torch
from scipy import ndimage

from echocast.networks.blocks import unet
from echocast.networks.blocks.motion import moved, track, travel


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (0.4, -0.3), (2, 1), (-7, 9)])
def test_tracking_recovers_a_known_shift(dx, dy):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(240, 240)), 3)
    rain = (texture / texture.std() - 0.5).clip(0) * 0.3
    frames = np.stack([ndimage.shift(rain, (dy * t, dx * t))[56:184, 40:200] for t in range(4)])

    fits, _ = track(torch.tensor(frames[None]).float(), torch.ones(1, 1, 128, 160))

    for fit in fits:
        assert fit.mean(dim=(0, 2, 3)).tolist() == pytest.approx([dx, dy], abs=0.05)


def test_maps_move_by_the_distance_travelled():
    maps = torch.zeros(1, 1, 16, 32)
    maps[..., 4, 6] = 1
    motion = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 2, 4)

    arrived = moved(maps, travel(motion, torch.tensor([5.0])))

    assert arrived[0, 0, 9, 16] == pytest.approx(1, abs=1e-4)


def test_tiles_join_exactly(monkeypatch):
    torch.manual_seed(0)
    network, maps = unet.UNet(2, (4, 4, 4, 4), 1), torch.randn(1, 2, 320, 264)
    with torch.no_grad():
        whole = network(maps)
        monkeypatch.setattr(unet, "TILE", 64)
        tiled = network(maps)

    torch.testing.assert_close(tiled, whole, atol=1e-5, rtol=1e-5)
