import pytest
import torch
from torch.torch_version import TorchVersion

from echocast.forecasting.devices import has_grid_sample_gradient


@pytest.mark.parametrize(
    ("device", "version", "expected"),
    [
        ("mps", "2.11.0", False),
        ("mps", "2.12.1", False),
        ("mps", "2.13.0", True),
        ("mps", "3.0.0", True),
        ("cuda", "2.11.0+cu128", True),
        ("cpu", "2.11.0+cpu", True),
    ],
)
def test_only_apple_gpus_with_an_older_torch_cannot_train_through_a_warp(
    monkeypatch, device, version, expected
):
    monkeypatch.setattr(torch, "__version__", TorchVersion(version))

    assert has_grid_sample_gradient(torch.device(device)) is expected
