"""Runs any network as a forecaster, adapting the unit, scale, pixel size and grid size."""

import math
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.forecasting.card import ModelCard
from echocast.forecasting.devices import pick_device
from echocast.forecasting.extrapolation.advection import comes_from_outside, departures, resize
from echocast.forecasting.extrapolation.motion import coarse_motion
from echocast.forecasting.forecaster import Forecaster, ForecastRequest, following
from echocast.forecasting.neural.tiles import Tiling, in_tiles
from echocast.networks.base import Network
from echocast.progress import Progress
from echocast.quantity import BRIGHTNESS, Field, convert, quantity_named
from echocast.sequence import RadarSequence, minutes, resample
from echocast.timing import STEP_TOLERANCE

FLOOR = 0.05
"""Forecasts under this share of the range (4 dBZ) are background noise, and become dry."""
SAME_PIXEL = 1.25
"""Pixel sizes within this ratio count as equal, as resampling would cost more than it gains."""
MAX_ENLARGEMENT = 2
MIN_PIXELS = 16


class NetworkForecaster(Forecaster):
    """A trained network, whose input is prepared in the same way as its training data."""

    def __init__(self, network: Network, card: ModelCard) -> None:
        self.network, self.card = network.eval(), card
        self.quantity = quantity_named(card.quantity)
        self.min_frames, self.max_frames = min(card.frames_in, 2), card.frames_in
        self.draws_members = network.stochastic
        self._on_device = {next(network.parameters()).device.type: network}

    def forecast(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        device, frames = pick_device(request.device), self.prepare(past)
        count = request.members or 0
        fields = np.empty((1 + count, steps, *past.shape[1:]), np.float32)
        noise = torch.Generator().manual_seed(request.seed)
        for index, field in enumerate(fields):

            def progress(done: int, total: int, index: int = index) -> None:
                request.progress(index * total + done, len(fields) * total)

            scaled = self._run(frames, steps, device, noise if index else None, progress)
            for lead, frame in enumerate(scaled):
                field[lead] = self._restore(frame, past)
        forecast = replace(
            following(past, fields[0]),
            members=fields[1:] if count else None,
            inflow=_inflow(past, steps),
            warnings=self.mismatches(past, steps),
        )
        return forecast.noting(*self._notes(past, count))

    def prepare(self, past: RadarSequence) -> Field:
        """The (time, y, x) input that the network sees: its unit and pixel size, in [0, 1]."""
        if (past.quantity == BRIGHTNESS) != (self.quantity == BRIGHTNESS):
            raise InputError(
                f"These {self.card.architecture} weights were trained on {self.quantity.name} and "
                f"cannot forecast {past.quantity.name}. Use weights trained on that kind of data."
            )
        shape = self._working_shape(past)
        frames = past.values[-self.max_frames :]
        if shape == past.shape[1:]:
            return self.quantity.scale(convert(frames, past.quantity, self.quantity, past.zr))
        linear = self.quantity.linear  # Training coarsens in the same quantity.
        frames = np.stack(
            [resample(convert(frame, past.quantity, linear, past.zr), shape) for frame in frames]
        )
        return self.quantity.scale(convert(frames, linear, self.quantity, past.zr))

    def mismatches(self, past: RadarSequence, steps: int) -> tuple[str, ...]:
        """How this task differs from the training data in ways that cannot be adapted."""
        card, found = self.card, []
        step = past.step and minutes(past.step)
        if card.step_minutes:
            least, most = card.step_range_minutes or (card.step_minutes, card.step_minutes)
            span = f"{least:g}" if least == most else f"{least:g} to {most:g}"
            if not step:
                found.append(f"{span} min steps; this input's step is unknown")
            elif not least * (1 - STEP_TOLERANCE) <= step <= most * (1 + STEP_TOLERANCE):
                found.append(f"{span} min steps, not {step:g} min")
        if card.pixel_km and not past.grid:
            found.append(f"{card.pixel_km:.3g} km pixels; this input's pixel size is unknown")
        elif card.pixel_km and past.grid:
            pixel_km = self._working_km(past)
            if not _same_size(pixel_km, card.pixel_km):
                found.append(f"{card.pixel_km:.3g} km pixels, but had to run at {pixel_km:.3g} km")
        if len(past) < card.frames_in:
            found.append(f"{card.frames_in} input frames, not {len(past)}")
        if steps > card.frames_out:
            found.append(f"forecasts of {card.frames_out} steps, not {steps}")
        return tuple(f"{card.architecture} was trained on {difference}." for difference in found)

    def _notes(self, past: RadarSequence, members: int) -> list[str]:
        name, notes = self.card.architecture, []
        if (own := self.quantity) != past.quantity:
            notes.append(f"{name} ran in {own.unit}, converted from {past.quantity.unit}.")
        if self._working_shape(past) != past.shape[1:]:
            notes.append(f"{name} ran on {self._working_km(past):.2g} km pixels.")
        if members:
            notes.append(f"The members of {name} are uncalibrated: their spread is not its error.")
        return notes

    def _working_shape(self, past: RadarSequence) -> tuple[int, ...]:
        if not (self.card.pixel_km and past.grid):
            return past.shape[1:]
        shape = []
        for size, km in zip(past.shape[1:], past.grid.spacing_km, strict=True):
            wanted = round(size * min(km / self.card.pixel_km, MAX_ENLARGEMENT))
            same = _same_size(km, self.card.pixel_km)
            shape.append(size if same else max(wanted, min(size, MIN_PIXELS)))
        return tuple(shape)

    def _working_km(self, past: RadarSequence) -> float:
        assert past.grid
        pixels = math.prod(past.shape[1:]) / math.prod(self._working_shape(past))
        return past.grid.pixel_km * math.sqrt(pixels)

    def _tiling(self, steps: int) -> Tiling:
        """Tiles as in training or, for a local network, as large as memory allows."""
        rows, columns = (max(size, MIN_PIXELS) for size in self.card.shape)
        if not self.network.local:
            return Tiling((rows, columns), (rows // 2, columns // 2), self.network.multiple)
        largest = min(192 * getattr(self.network.config, "patch", 1), 512)
        side = max(round(largest * math.sqrt(12 / max(steps, 12))), 96)
        return Tiling((side, side), (min(side // 3, 96),) * 2, self.network.multiple)

    def _run(
        self,
        frames: Field,
        steps: int,
        device: torch.device,
        noise: torch.Generator | None,
        progress: Progress,
    ) -> Field:
        if device.type not in self._on_device:  # A copy, as other tabs may be using the original.
            self._on_device[device.type] = deepcopy(self.network).to(device)
        network = self._on_device[device.type]

        def forecast(tiles: Field) -> Field:
            past = torch.from_numpy(tiles).to(device).unsqueeze(2)
            result = network.sample(past, steps, noise) if noise else network(past, steps)
            if result.isnan().any():
                raise InputError(f"These {self.card.architecture} weights forecast NaN. Retrain.")
            return result.squeeze(2).cpu().numpy()

        with torch.inference_mode():
            whole = torch.from_numpy(frames)
            padded = network.pad(whole).numpy()  # Padding once aligns the patches of all tiles.
            blended = in_tiles(forecast, padded, steps, self._tiling(steps), progress)
            return network.crop(torch.from_numpy(blended), whole).numpy()

    def _restore(self, scaled: Field, past: RadarSequence) -> Field:
        """One forecast frame, back on the input's grid and in its unit."""
        if scaled.shape != past.shape[1:]:
            scaled = resize(scaled, past.shape[1:])
        lightest = self.quantity.scale(np.array(self.quantity.thresholds)).min(initial=FLOOR)
        values = self.quantity.unscale(scaled * (scaled >= lightest))
        return convert(values, self.quantity, past.quantity, past.zr)


def _same_size(one_km: float, other_km: float) -> bool:
    return 1 / SAME_PIXEL <= one_km / other_km <= SAME_PIXEL


def _inflow(past: RadarSequence, steps: int) -> np.ndarray | None:
    """(time, y, x) mask of the rain that would have to come from outside the coverage."""
    if past.quantity == BRIGHTNESS or len(past) < 2:
        return None
    observed = ~np.isnan(past.values[-1])
    origins = departures(coarse_motion(past), observed.shape, steps)
    return np.stack([comes_from_outside(observed, origin) for origin in origins])
