"""Vector quantisation, after van den Oord et al. (2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

COMMITMENT = 0.25
PATIENCE = 20
"""Training steps that a code may go unused before it is re-seeded."""


class Codebook(nn.Module):
    """Replaces each latent vector by its nearest code, and passes gradients straight through.

    Attributes:
        idle: Training steps since each code was last chosen.
        spares: Latent vectors from the last batch, from which idle codes are re-seeded.
        recorded: Set this to a list to collect the choices.
    """

    idle: Tensor
    spares: Tensor

    def __init__(self, codes: int, width: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.empty(codes, width).normal_(std=0.1))
        self.register_buffer("idle", torch.full((codes,), PATIENCE - 1))
        self.register_buffer("spares", torch.zeros(codes, width))
        self.recorded: list[Tensor] | None = None

    def forward(self, latent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, width, y, x) to the same quantised, its loss, and the (batch, y, x) choices."""
        vectors = latent.float().movedim(1, -1)
        with torch.no_grad(), torch.autocast(latent.device.type, enabled=False):
            chosen = (
                (vectors @ self.codes.T).sub_(self.codes.square().sum(dim=1) / 2).argmax(dim=-1)
            )
            if self.training:
                self._note_use(vectors.flatten(0, -2), chosen)
        if self.recorded is not None:
            self.recorded.append(chosen)
        nearest = self.codes.index_select(0, chosen.flatten()).view(vectors.shape)
        loss = functional.mse_loss(nearest, vectors.detach())
        loss = loss + COMMITMENT * functional.mse_loss(vectors, nearest.detach())
        return (vectors + (nearest - vectors).detach()).movedim(-1, 1), loss, chosen

    def counts(self, chosen: Tensor) -> Tensor:
        """How often each code was chosen."""
        chosen = chosen.flatten()
        return torch.zeros_like(self.idle).scatter_add_(0, chosen, torch.ones_like(chosen))

    def perplexity(self, chosen: Tensor) -> Tensor:
        """The exponential of the entropy of these choices: the effective number of codes."""
        shares = self.counts(chosen) / chosen.numel()
        return (-(shares * shares.clamp(min=1e-12).log()).sum()).exp()

    @torch.no_grad()
    def reseed(self) -> None:
        """Move idle codes onto spares. Call it at the start of a training step.

        Distributed training has by then copied the first process's buffers to all the others,
        so every process makes the same change.
        """
        dead = self.idle >= PATIENCE
        self.codes.copy_(torch.where(dead[:, None], self.spares, self.codes))
        self.idle.masked_fill_(dead, 0)

    def _note_use(self, vectors: Tensor, chosen: Tensor) -> None:
        self.idle.add_(1).masked_fill_(self.counts(chosen) > 0, 0)
        picks = torch.randint(len(vectors), (len(self.codes),), device=vectors.device)
        self.spares.copy_(vectors.index_select(0, picks))
