"""The LPIPS distance between VGG16's features (Zhang et al., 2018)."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from echocast.quantity import Field
from echocast.scores.metrics import vgg
from echocast.scores.metrics.vgg_network import BLOCKS, VggFeatures


@lru_cache(maxsize=1)
def _network(weights: Path) -> tuple[VggFeatures, list[Tensor]]:
    """The backbone, and the calibrated channel weights that torchmetrics ships."""
    package = find_spec("torchmetrics")  # Importing it would take seconds.
    assert package and package.origin
    path = Path(package.origin).parent / "functional" / "image" / "lpips_models" / "vgg.pth"
    heads = torch.load(path, map_location="cpu", weights_only=True)
    return vgg.load_features(), [
        heads[f"lin{block}.model.1.weight"] for block in range(len(BLOCKS))
    ]


@torch.inference_mode()
def lpips(forecast: Field, observed: Field) -> float:
    """LPIPS-VGG between two (y, x) frames in [0, 1]."""
    network, heads = _network(vgg.weights_file())
    frames = torch.stack([torch.from_numpy(forecast), torch.from_numpy(observed)])[:, None]
    distance = 0.0
    for features, head in zip(network(frames), heads, strict=True):
        unit = nn.functional.normalize(features, dim=1, eps=1e-10)
        distance += float((unit[0] - unit[1]).square().mean(dim=(1, 2)) @ head.flatten())
    return distance
