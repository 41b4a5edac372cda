"""Runs EchoNet on radar of any grid and step: a single field, probabilities and members."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np
import torch

from echocast.errors import InputError
from echocast.forecast import Exceedance, Forecast
from echocast.forecasting.card import ModelCard
from echocast.forecasting.devices import has_bfloat16, pick_device
from echocast.forecasting.echonet.probability_matching import (
    CEILING_DBZ,
    FLOOR_DBZ,
    NEVER,
    make_falling,
    probability_matched_field,
)
from echocast.forecasting.extrapolation.advection import (
    comes_from_outside,
    pixel_positions,
    resize,
    sample,
)
from echocast.forecasting.forecaster import (
    USUAL_KM,
    USUAL_MINUTES,
    Forecaster,
    ForecastRequest,
    following,
    pixel_km,
    step_minutes,
)
from echocast.networks.blocks.motion import resized
from echocast.networks.models.echonet import FRAMES, LEVELS_DBZ, LONGEST_LEAD, EchoNet
from echocast.quantity import BRIGHTNESS, DBZ, VIL, Field, convert
from echocast.sequence import RadarSequence, block_mean, minutes, never_observed

USUAL_WORKING_KM = 2.0
"""The pixel size at which the network runs, if its card states none."""
PIXEL_RANGE_KM, STEP_RANGE_MINUTES = (0.25, 4.0), (2.0, 15.0)
MAX_GROWTH_DBZ = 20
"""No forecast exceeds the strongest input by more than this, so a dry scene stays dry."""

CONFIDENCE = 0.9
"""Temperature scaling of the log-odds, because the network is overconfident on new events."""

DETAIL_MINUTES = 15.0
LASTING_DETAIL = 0.2


class EchoNetForecaster(Forecaster):
    """The network works near its training's pixel size. Finer detail is advected, and fades."""

    min_frames = max_frames = FRAMES
    draws_members = True

    def __init__(self, network: EchoNet, card: ModelCard) -> None:
        self.network, self.working_km = network.eval(), card.pixel_km or USUAL_WORKING_KM

    def frames_used(self, step: timedelta | None) -> int:
        return 1 + (FRAMES - 1) * _stride(step)

    def forecast(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        return self._forecast(past, range(1, steps + 1), request)

    def forecast_last(self, past: RadarSequence, steps: int, request: ForecastRequest) -> Forecast:
        return replace(self._forecast(past, range(steps, steps + 1), request), exceedance=None)

    def _forecast(self, past: RadarSequence, leads: range, request: ForecastRequest) -> Forecast:
        if past.quantity == BRIGHTNESS:
            raise InputError("echonet cannot forecast brightness. Choose another model.")
        stride = min(_stride(past.step), (len(past) - 1) // (FRAMES - 1))
        chosen = slice(-1 - (FRAMES - 1) * stride, None, stride)
        upsampler = _Upsampler(past[chosen], self.working_km)

        values = np.empty((len(leads), *past.shape[1:]), np.float32)
        inflow = np.empty(values.shape, bool)
        encoded = np.empty((len(leads), len(LEVELS_DBZ), *upsampler.covered.shape), np.int8)
        members = np.empty((request.members or 0, *values.shape), np.float32)
        sampler = None
        if request.members:
            from echocast.forecasting.echonet.members import MemberSampler  # It loads SciPy.

            sampler = MemberSampler(
                upsampler.echo, request.members, request.seed, pixel_km(past), step_minutes(past)
            )

        channels = [DBZ.scale(upsampler.coarse_dbz)]
        if request.filled is not None:
            marks = request.filled[chosen].astype(np.float32)
            channels.append(np.stack([block_mean(frame, upsampler.factor) for frame in marks]))
        scaled = np.stack(channels, axis=1)
        results = self._run(scaled, [lead / stride for lead in leads], request.device)
        for index, (logits, shift) in enumerate(results):
            origin = upsampler.origin(shift)
            inflow[index] = comes_from_outside(upsampler.observed, origin)
            encoded[index] = [Exceedance.encode(level * CONFIDENCE) for level in logits]
            if sampler:
                fine = np.stack([upsampler.enlarge(level * CONFIDENCE) for level in logits])
                for member, field in zip(members, sampler.draw(fine, origin), strict=True):
                    member[index] = _in_unit_of(past, field)
            field = upsampler.field(logits, origin, leads[index] * step_minutes(past))
            values[index] = _in_unit_of(past, field)
            request.progress(index + 1, len(leads))
        return replace(
            following(past, values, leads[0]),
            members=members if sampler else None,
            inflow=inflow,
            exceedance=Exceedance(LEVELS_DBZ, encoded, (upsampler.factor,) * 2),
            warnings=_cautions(past, leads[-1] / stride),
        )

    def _run(self, scaled: Field, leads: list[float], device: str) -> Iterator[tuple[Field, Field]]:
        """For each lead, (level, y, x) log-odds and the (y, x, 2) displacement of the rain."""
        place = pick_device(device)
        network = self.network.to(place)
        past = torch.from_numpy(scaled)[None].to(place)
        strongest = np.nanmax(scaled[:, 0]) * DBZ.high
        possible = np.searchsorted(LEVELS_DBZ, strongest + MAX_GROWTH_DBZ) if strongest else 0
        # A GPU is quick enough in float32, which keeps its forecasts closest to the CPU's.
        fast = place.type == "cpu" and has_bfloat16(place)
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=fast):
            state = network.encode(past)
            for lead in leads:
                when = past.new_full((1,), lead)
                shift = state.shift(when)
                logits = network.crop(network.decode(state, when, shift), past)[0].cpu().numpy()
                logits[possible:] = NEVER
                travelled = network.crop(resized(shift, state.last), past)[0].permute(1, 2, 0)
                yield make_falling(logits), travelled.contiguous().cpu().numpy()


class _Upsampler:
    """Coarsens the input by `factor` to the working grid, and upsamples the results back."""

    def __init__(self, inputs: RadarSequence, working_km: float) -> None:
        self.factor = max(round(working_km / pixel_km(inputs)), 1)
        coarse = (inputs.to(DBZ) if inputs.quantity == VIL else inputs).coarsen(self.factor)
        self.coarse_dbz = coarse.to(DBZ).values
        self.covered = ~never_observed(self.coarse_dbz)
        last_dbz = convert(inputs.values[-1], inputs.quantity, DBZ, inputs.zr)
        self.shape = last_dbz.shape
        self.padded = tuple(size * self.factor for size in self.covered.shape)
        self._origin = np.empty((*self.padded, 2), np.float32)
        self.positions = pixel_positions(self.shape)
        self.observed = ~np.isnan(last_dbz)
        self.echo = np.fmax(last_dbz, FLOOR_DBZ / 2)
        # Detail is what the coarse field lacks, including a hail core's excess over the top
        # threshold. At the edge of coverage the difference is NaN, which becomes zero detail.
        smooth = self.enlarge(self.coarse_dbz[-1].clip(FLOOR_DBZ / 2, CEILING_DBZ))
        self.detail = np.nan_to_num(np.maximum(last_dbz, FLOOR_DBZ / 2) - smooth, copy=False)

    def field(self, logits: Field, origin: Field, lead_minutes: float) -> Field:
        fresh = math.exp(-lead_minutes / DETAIL_MINUTES)
        field = sample(self.detail, origin, outside=0)
        field *= fresh + (1 - fresh) * LASTING_DETAIL
        field += self.enlarge(
            np.maximum(probability_matched_field(logits, self.covered), FLOOR_DBZ / 2)
        )
        return field

    def enlarge(self, field: Field, into: Field | None = None) -> Field:
        return resize(field, self.padded, into)[: self.shape[0], : self.shape[1]]

    def origin(self, shift: Field) -> Field:
        """Each pixel's departure point. The array is reused, so each call overwrites the last."""
        travelled = self.enlarge(shift * self.factor, self._origin)
        return np.subtract(self.positions, travelled, out=travelled)


def _stride(step: timedelta | None) -> int:
    """Frames much closer than the five minutes of training are thinned, if there are enough."""
    return 1 if step is None else min(max(round(USUAL_MINUTES / minutes(step) - 0.01), 1), 5)


def _in_unit_of(past: RadarSequence, dbz: Field) -> Field:
    echo = np.where(dbz < FLOOR_DBZ, np.float32(DBZ.dry), dbz)
    return convert(echo, DBZ, past.quantity, past.zr)


def _cautions(past: RadarSequence, longest_lead: float) -> tuple[str, ...]:
    cautions = []
    given = {
        "pixel size": (past.grid and past.grid.pixel_km, USUAL_KM, PIXEL_RANGE_KM, "km"),
        "time step": (past.step and minutes(past.step), USUAL_MINUTES, STEP_RANGE_MINUTES, "min"),
    }
    for what, (value, usual, (least, most), unit) in given.items():
        if not value:
            cautions.append(f"The {what} is unknown; echonet assumed {usual:g} {unit}.")
        elif not 0.95 * least <= value <= 1.05 * most:
            cautions.append(
                f"echonet is made for a {what} of {least:g} to {most:g} {unit}, not {value:.3g}."
            )
    if longest_lead > LONGEST_LEAD:
        cautions.append("The longest leads lie past echonet's training: trust their chances less.")
    return tuple(cautions)
