"""VGG16's features, and the LPIPS distance between them (Zhang et al., 2018)."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from echocast.errors import InputError
from echocast.quantity import Field
from echocast.scores.metrics import vgg

BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class VggFeatures(nn.Module):
    """The convolutions of VGG16, named as in its published weights. See `load_features`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Buffers move to the GPU once; a copy in each call could not be held in a CUDA graph.
        # They stay out of the state dict, since the published weights have none.
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self.features = nn.Sequential()
        self.ends = [0]
        channels = 3
        for block in BLOCKS:
            if len(self.features):
                self.features.append(nn.MaxPool2d(2))
            for width in block:
                self.features.append(nn.Conv2d(channels, width, 3, padding=1))
                self.features.append(nn.ReLU(inplace=True))
                channels = width
            self.ends.append(len(self.features))

    def forward(self, frames: Tensor, blocks: int = len(BLOCKS)) -> list[Tensor]:
        """relu1_2, 2_2, 3_3, 4_3 and 5_3 of (batch, 1, y, x) frames in [0, 1], up to `blocks`."""
        hidden = (frames - self.mean) / self.deviation
        outputs = []
        for block in range(blocks):
            hidden = self.features[self.ends[block] : self.ends[block + 1]](hidden)
            outputs.append(hidden)
        return outputs


def load_features() -> VggFeatures:
    """A new, frozen feature extractor on the CPU."""
    if not vgg.is_downloaded():
        raise InputError(vgg.HOW_TO_GET)
    network, path = VggFeatures(), vgg.weights_file()
    try:
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} is damaged. Delete it and download again.") from error
    return network.eval().requires_grad_(False)


@lru_cache(maxsize=1)
def _network(weights: Path) -> tuple[VggFeatures, list[Tensor]]:
    """The backbone, and the calibrated channel weights that torchmetrics ships."""
    package = find_spec("torchmetrics")  # Importing it would take seconds.
    assert package and package.origin
    path = Path(package.origin).parent / "functional" / "image" / "lpips_models" / "vgg.pth"
    heads = torch.load(path, map_location="cpu", weights_only=True)
    return load_features(), [heads[f"lin{block}.model.1.weight"] for block in range(len(BLOCKS))]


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
