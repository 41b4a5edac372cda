"""TrajGRU: Shi et al. (2017), "Deep Learning for Precipitation Nowcasting", as in their code."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from torch import Tensor, nn
from torch.nn import functional

from echocast.networks.blocks.cells import Layer, State, gru
from echocast.networks.blocks.encoder_forecaster import PAPER_RECIPE, Levels, ThreeLevels
from echocast.networks.blocks.layers import SLOPE, Maps, OverTime, Warped, conv
from echocast.networks.options import Width
from echocast.networks.recipe import LAPTOP


@dataclass(frozen=True)
class Config(Levels):
    """`links` is the paper's L; `flow_width` is the width of the network that predicts flows."""

    links: Annotated[int, range(1, 50)] = 13
    flow_width: Width = 32


class TrajGRULayer(Layer):
    """A GRU that samples its state along learned flows."""

    memories = 1

    def __init__(self, inputs: int, hidden: int, links: int, flow_width: int = 32) -> None:
        super().__init__()
        self.hidden = hidden
        if inputs:
            self.from_input = OverTime(conv(inputs, 3 * hidden))
            self.flow_from_input = OverTime(conv(inputs, flow_width, 5))
        self.flow_from_state = conv(hidden, flow_width, 5)
        self.flow = conv(flow_width, 2 * links, 5)
        for parameter in self.flow.parameters():
            nn.init.zeros_(parameter)
        self.from_state = Warped(hidden, links, 3 * hidden)

    def project_inputs(self, inputs: Maps) -> list[tuple[Tensor, ...]]:
        return list(zip(self.from_input(inputs), self.flow_from_input(inputs), strict=True))

    def step(self, state: State, *projected: Tensor) -> State:
        (output,) = state
        steering = sum(projected[1:], self.flow_from_state(output))
        offsets = self.flow(functional.leaky_relu(steering, SLOPE))
        return gru(output, self.from_state(output, offsets), *projected[:1])


class TrajGRU(ThreeLevels):
    """TrajGRU layers at three scales."""

    def __init__(self, config: Config) -> None:
        layer = partial(TrajGRULayer, links=config.links, flow_width=config.flow_width)
        super().__init__(config, layer)


PRESETS = {
    "paper": Config(),
    "small": Config((24, 24, 32), stem=24, patch=4, coordinates=False, links=3, flow_width=8),
}
RECIPES = {"paper": PAPER_RECIPE, "small": LAPTOP}
