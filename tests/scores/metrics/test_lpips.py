import math

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch.utils._python_dispatch import TorchDispatchMode

from echocast import InputError
from echocast.scores.metrics import lpips, vgg
from echocast.scores.metrics.lpips import VggFeatures
from echocast.scores.verification import tally


def test_without_the_backbone_lpips_is_null_and_the_rest_is_computed(storm, storm_forecast):
    result = tally(storm_forecast, storm, metrics="lpips,mae")

    assert math.isnan(result.value("lpips"))
    assert result.value("mae") > 0
    assert "echocast download-vgg" in result.notes[-1]
    with pytest.raises(InputError, match="553 MB"):
        lpips.load_features()


def test_the_download_keeps_only_the_convolutions(monkeypatch, tmp_path):
    save_file({"features.0.bias": torch.ones(2), "head.fc.bias": torch.ones(2)}, tmp_path / "all")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "all")

    assert list(load_file(vgg.download())) == ["features.0.bias"]
    assert list(vgg.weights_file().parent.iterdir()) == [vgg.weights_file()]


def test_a_failed_download_is_a_message_and_leaves_nothing(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)

    with pytest.raises(InputError, match="Check the network"):
        vgg.download()
    assert not list(vgg.weights_file().parent.iterdir())


def test_lpips_matches_torchmetrics_on_the_same_backbone(fields, monkeypatch):
    """Random weights stand in for the download: this checks the arithmetic round them."""
    from torchmetrics.functional.image import lpips as peer

    torch.manual_seed(0)
    backbone = VggFeatures()
    vgg.weights_file().parent.mkdir()
    save_file(backbone.state_dict(), vgg.weights_file())
    monkeypatch.setattr(peer, "_get_tv_model_features", lambda *_, **__: backbone.features)
    frames = np.random.default_rng(0).uniform(0, 255, (2, 32, 40))
    images = (torch.tensor(frames / 127.5 - 1).float()[:, None, None]).expand(-1, 1, 3, -1, -1)

    expected = peer.learned_perceptual_image_patch_similarity(*images, net_type="vgg")

    ours = tally(*fields(*frames), metrics="lpips").value("lpips")
    assert ours == pytest.approx(expected.item(), rel=1e-3)


def test_features_make_no_tensor_from_host_values():
    """Each would be a copy to the GPU in every training step, which a CUDA graph cannot hold."""
    operations = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            operations.append(func)
            return func(*args, **(kwargs or {}))

    network, frames = VggFeatures(), torch.rand(1, 1, 16, 16)
    with Recording():
        network(frames, blocks=1)

    assert torch.ops.aten.convolution.default in operations
    assert torch.ops.aten.lift_fresh.default not in operations
    assert all(name.startswith("features.") for name in network.state_dict())


@pytest.mark.gpu
def test_features_are_captured_in_a_cuda_graph():
    from echocast.training.engine.graphs import Graphed

    network, frames = VggFeatures().cuda().requires_grad_(False), torch.rand(6, 2, 1, 32, 32).cuda()
    graphed = Graphed(lambda batch: network(batch, blocks=3)[-1])

    for batch in frames:
        features = graphed(batch)

    assert graphed.captured
    torch.testing.assert_close(features, network(frames[-1], blocks=3)[-1], rtol=1e-2, atol=1e-3)
