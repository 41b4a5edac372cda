import pytest
import torch

from echocast.networks.registry import NETWORKS, build_network, network_config

VARIANTS = {name: (name, {}) for name, info in NETWORKS.items() if info.pixel_losses} | {
    "simvp-gsta": ("simvp", {"translator": "gsta"}),
    "vae-plain": ("vae", {"inverted_residuals": False, "attention": False, "quantise": False}),
    "adaptive-state": ("adaptive-convlstm", {"warp": "state", "coordinates": True}),
    "adaptive-routed": ("adaptive-convlstm", {"routing": True, "links": 3}),
}


@pytest.fixture
def small():
    """Build a network's small preset, always with the same first weights."""

    def build(name, frames_in=4, frames_out=3, **options):
        torch.manual_seed(0)
        return build_network(name, network_config(name, "small", options, frames_in, frames_out))

    return build


@pytest.fixture(params=VARIANTS.values(), ids=VARIANTS)
def variant(request):
    """The name and options of each network, and of each switch that changes its code path."""
    return request.param


@pytest.fixture
def blobs():
    """(2, 7, 1, 16, 16): two blobs that cross the grid in opposite directions."""
    position = torch.arange(16.0)
    centres = torch.stack([3 + 1.5 * torch.arange(7), 12 - 1.5 * torch.arange(7)])
    across = (position - centres[..., None, None, None]).square()
    down = (position[:, None] - torch.tensor([5, 10]).view(2, 1, 1, 1, 1)).square()
    return 0.8 * torch.exp(-(across + down) / 12)
