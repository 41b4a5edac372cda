"""A quick, fixed check on validation windows, with persistence's scores beside the network's."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from echocast.quantity import quantity_named
from echocast.storage import writing
from echocast.training.data.batches import decode
from echocast.training.engine.step import Stepper, reseed
from echocast.training.plan import TrainingPlan

SEED = 0
"""The same for every run, so that runs on the same data and window are scored on the same cases."""


class Validation:
    """Scores on the [0, 1] scale and the training grid. The leaderboard scores real forecasts."""

    def __init__(self, plan: TrainingPlan, stepper: Stepper) -> None:
        self.stepper, self.frames_in = stepper, plan.card.frames_in
        codes = torch.from_numpy(plan.validation.batch(plan.settings.validation_windows, [SEED]))
        self.batches = codes.to(stepper.device).split(plan.recipe.batch)
        levels = quantity_named(plan.card.quantity).scale(np.array(plan.thresholds, np.float32))
        self.levels: list[float] = levels.tolist()
        self.sample: dict[str, np.ndarray] = {}

    @torch.no_grad()
    def __call__(self) -> dict[str, float]:
        """loss, mse, mae and csi (the mean over thresholds); the last three for persistence too."""
        network = self.stepper.kept_network().eval()
        reseed(self.stepper.device, [SEED])
        losses, sums, baseline = [], [], []
        for codes in self.batches:
            frames = decode(codes)
            past, future = frames[:, : self.frames_in], frames[:, self.frames_in :]
            with self.stepper.autocast():
                forecast = network(past, future.shape[1]).float()
                losses.append(
                    self.stepper.objective.validation_loss(network, past, future, forecast)
                )
            sums.append(self._sums(forecast, future))
            baseline.append(self._sums(past[:, -1:].nan_to_num(0), future))
            if codes is self.batches[0]:
                self._keep_sample(past, future, forecast)
        self.stepper.objective.train()
        sizes = [len(codes) for codes in self.batches]
        loss = float(np.average(torch.stack(losses).tolist(), weights=sizes))
        persistence = {f"persistence_{name}": value for name, value in _scores(baseline).items()}
        return {"loss": loss, **_scores(sums), **persistence}

    def save_sample(self, path: Path) -> None:
        """Store the latest forecast of one window."""
        with writing(path) as partial:
            np.savez(partial, allow_pickle=False, **self.sample)

    def _sums(self, forecast: Tensor, truth: Tensor) -> Tensor:
        """Pixels, squared and absolute error, then hits and hits + errors at each level."""
        observed = ~truth.isnan()
        error = torch.where(observed, forecast - truth, 0)
        sums = [observed.sum(), error.square().sum(), error.abs().sum()]
        for level in self.levels:
            warned, happened = (forecast >= level) & observed, truth >= level
            sums += [(warned & happened).sum(), (warned | happened).sum()]
        return torch.stack([each.float() for each in sums])

    def _keep_sample(self, past: Tensor, future: Tensor, forecast: Tensor) -> None:
        wettest = int(future.nan_to_num(0).square().sum(dim=(1, 2, 3, 4)).argmax())
        frames = {"last": past[:, -1:], "truth": future, "forecast": forecast}
        self.sample = {
            name: each[wettest, :, 0].half().cpu().numpy() for name, each in frames.items()
        }


def _scores(sums: list[Tensor]) -> dict[str, float]:
    """A score that is undefined, as CSI is where nothing reaches a threshold, is left out."""
    pixels, squared, absolute, *counts = torch.stack(sums).sum(dim=0).tolist()
    scores = {"mse": squared / pixels, "mae": absolute / pixels} if pixels else {}
    csi = [hits / cases for hits, cases in zip(counts[::2], counts[1::2], strict=True) if cases]
    return scores | ({"csi": float(np.mean(csi))} if csi else {})
