"""ConvGRU: Shi et al. (2017), "Deep Learning for Precipitation Nowcasting", as in their code."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from echocast.networks.blocks.cells import Layer, State, gru
from echocast.networks.blocks.encoder_forecaster import PAPER_RECIPE, Levels, ThreeLevels
from echocast.networks.blocks.layers import Maps, OverTime, conv
from echocast.networks.options import Count, Kernel
from echocast.networks.recipe import LAPTOP


@dataclass(frozen=True)
class Config(Levels):
    """The state kernel. The paper tries 3 with dilation 2, then 5 and 7."""

    kernel: Kernel = 5
    dilation: Count = 1


class ConvGRULayer(Layer):
    """A GRU whose state is convolved with one fixed kernel."""

    memories = 1

    def __init__(self, inputs: int, hidden: int, kernel: int, dilation: int = 1) -> None:
        super().__init__()
        self.hidden = hidden
        if inputs:
            self.from_input = OverTime(conv(inputs, 3 * hidden))
        padding = kernel // 2 * dilation
        self.from_state = nn.Conv2d(hidden, 3 * hidden, kernel, padding=padding, dilation=dilation)

    def project_inputs(self, inputs: Maps) -> list[tuple[Tensor, ...]]:
        return list(zip(self.from_input(inputs)))

    def step(self, state: State, *projected: Tensor) -> State:
        return gru(state[0], self.from_state(state[0]), *projected)


class ConvGRU(ThreeLevels):
    """ConvGRU layers at three scales."""

    def __init__(self, config: Config) -> None:
        layer = partial(ConvGRULayer, kernel=config.kernel, dilation=config.dilation)
        super().__init__(config, layer)


PRESETS = {
    "paper": Config(),
    "small": Config(hidden=(24, 24, 32), stem=24, patch=4, coordinates=False, kernel=3),
}
RECIPES = {"paper": PAPER_RECIPE, "small": LAPTOP}
