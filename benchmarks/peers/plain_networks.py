"""The baseline for network timings: the same network, computed the plain way.

This is EchoCast's code with its speed-ups taken out, not OpenSTL's. Like OpenSTL it works in
NCHW, convolves each step's input on its own, and convolves input and state separately. Run it
eagerly in float32. It gives the same forecast as the original, up to rounding.

Two things keep the baseline from being slower than OpenSTL's would be: one convolution still
gives all the gates, and all of TrajGRU's links are sampled in one call. One may make it a little
slower: OpenSTL's PhyDNet and PredNet convolve input and state together.
"""

from copy import deepcopy

import torch
from torch import Tensor, nn

from echocast.networks.base import Network
from echocast.networks.blocks.layers import Joint, Maps, OverTime, Patches


class StepByStep(nn.Sequential):
    """`OverTime`, one map at a time."""

    def forward(self, maps: Maps) -> Maps:
        return [nn.Sequential.forward(self, one) for one in maps]


class Separate(nn.Module):
    """`Joint`, as a sum of one convolution for each input."""

    def __init__(self, joint: Joint) -> None:
        super().__init__()
        self.parts = nn.ModuleList()
        for weight in joint.weight.detach().split(joint.inputs, dim=1):
            part = nn.Conv2d(1, 1, joint.kernel_size, padding=joint.padding, bias=False)
            part.weight = nn.Parameter(weight.clone())
            self.parts.append(part)
        self.parts[0].bias = joint.bias

    def forward(self, *maps: Tensor) -> Tensor:
        first, *others = (part(one) for part, one in zip(self.parts, maps, strict=True))
        return sum(others, first)


def plain(network: Network) -> Network:
    """A copy with the same weights and interface, computed the plain way."""
    copy = deepcopy(network)
    _simplify(copy)
    return copy.to(memory_format=torch.contiguous_format)


def _simplify(module: nn.Module) -> None:
    for name, child in module.named_children():
        _simplify(child)
        if isinstance(child, OverTime):
            setattr(module, name, StepByStep(*child))
        elif isinstance(child, Joint):
            setattr(module, name, Separate(child))
        elif isinstance(child, Patches):
            setattr(module, name, nn.PixelUnshuffle(child.downscale_factor))
