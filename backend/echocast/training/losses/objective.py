"""What training minimises: a pixel loss or likelihood, penalties and auxiliary losses."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from echocast.networks.base import Network, Teacher
from echocast.networks.recipe import Recipe
from echocast.training.losses.auxiliary import Adversarial, AuxiliaryLoss
from echocast.training.losses.pixel import PIXEL_LOSSES
from echocast.training.settings import LIKELIHOOD


class Objective(nn.Module):
    """A network with its loss. Frames are (batch, time, 1, y, x) in [0, 1], NaN where missing."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        auxiliary_losses: Mapping[str, AuxiliaryLoss] | None = None,
    ) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.remedies = nn.ModuleDict(auxiliary_losses)

    @property
    def adversary(self) -> Adversarial | None:
        """The discriminator, which has an optimiser of its own."""
        return next((one for one in self.remedies.values() if isinstance(one, Adversarial)), None)

    @property
    def graph_safe(self) -> bool:
        """Whether a step can be captured in a CUDA graph."""
        return all(part.graph_safe for part in (self.network, *self.remedies.values()))

    def forward(
        self, past: Tensor, future: Tensor, teacher_chance: Tensor | float = 0.0
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """What to differentiate, and the figures to log, among them the network's "loss"."""
        if self.recipe.loss == LIKELIHOOD:
            loss = self.network.likelihood_loss(past, future).float()
            return loss, {"loss": loss}
        rollout = self.network.rollout(past, future.shape[1], self._teacher(future, teacher_chance))
        pixel_loss = PIXEL_LOSSES[self.recipe.loss]
        if rollout.warmup is None:
            terms = {"pixels": pixel_loss(rollout.frames, future)}
        else:
            forecast = torch.cat([rollout.warmup, rollout.frames], dim=1)
            terms = {"pixels": pixel_loss(forecast, torch.cat([past[:, 1:], future], dim=1))}
        for index, other in enumerate(rollout.others):
            terms[f"other_{index}"] = pixel_loss(other, future)
        terms |= rollout.penalties
        for name, auxiliary in self.remedies.items():
            terms[name] = auxiliary.weight * auxiliary(past, rollout.frames, future)
        loss = torch.stack([term.float() for term in terms.values()]).sum()
        figures = {"loss": loss, **terms, **rollout.measures}
        if self.adversary is None:
            return loss, figures
        # Neither loss reaches the other's weights, so one backward pass serves both.
        discriminator = self.adversary.own_loss(past, rollout.frames, future)
        return loss + discriminator, figures | {"discriminator": discriminator}

    def validation_loss(
        self, network: Network, past: Tensor, future: Tensor, forecast: Tensor
    ) -> Tensor:
        """The validation loss. It leaves out the adversary, whose standard keeps changing."""
        if self.recipe.loss == LIKELIHOOD:
            return network.likelihood_loss(past, future).float()
        loss = PIXEL_LOSSES[self.recipe.loss](forecast, future)
        for auxiliary in self.remedies.values():
            if auxiliary is not self.adversary:
                loss = loss + auxiliary.weight * auxiliary(past, forecast, future)
        return loss

    def _teacher(self, future: Tensor, chance: Tensor | float) -> Teacher | None:
        if not (self.recipe.sampling or self.recipe.next_frame):
            return None
        draws = torch.rand(*future.shape[:2], 1, 1, 1, device=future.device)
        return Teacher(future, draws < chance)
