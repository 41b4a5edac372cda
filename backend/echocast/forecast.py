"""A forecast: a sequence with its model, issue time, ensemble members and probabilities."""

import zlib
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echocast.errors import InputError
from echocast.quantity import DBZ, Field, Quantity, convert
from echocast.sequence import RadarSequence, as_utc, block_mean, minutes

if TYPE_CHECKING:
    import xarray

LOGIT_STEP = 0.08


def checksums(frames: Field) -> tuple[int, ...]:
    """A number for each of the (time, y, x) frames, by which it can be found again."""
    return tuple(zlib.crc32(np.ascontiguousarray(frame).data) for frame in frames)


@dataclass(frozen=True, eq=False)
class Exceedance:
    """Each pixel's probability of reaching each of several thresholds.

    Attributes:
        levels_dbz: Evenly spaced, rising.
        logits: (time, level, y, x) log-odds from `encode`, on the model's own grid.
        factors: The height and width of its pixels, in the forecast's.
        origin: The (row, column) at which a cropped forecast starts.
    """

    levels_dbz: tuple[float, ...]
    logits: NDArray[np.int8]
    factors: tuple[float, ...] = (1.0, 1.0)
    origin: tuple[int, ...] = (0, 0)

    @staticmethod
    def encode(logits: Field) -> NDArray[np.int8]:
        """Log-odds in steps of `LOGIT_STEP`, which changes a probability by 0.01 at most."""
        steps = logits * np.float32(1 / LOGIT_STEP)
        return np.rint(steps, out=steps).clip(-127, 127, out=steps).astype(np.int8)

    def chance(self, dbz: float, shape: tuple[int, ...]) -> Field:
        """(time, y, x) probability of `dbz` or more, with log-odds linear between levels."""
        import cv2

        levels = self.levels_dbz
        position = max((dbz - levels[0]) / (levels[1] - levels[0]), 0)
        below = min(int(position), len(levels) - 2)
        top, left = self.origin
        chances = np.empty((len(self.logits), *shape), np.float32)
        for chance, logits in zip(chances, self.logits, strict=True):
            lower, upper = logits[below : below + 2] * np.float32(LOGIT_STEP)
            coarse = 0.5 + 0.5 * np.tanh((lower + (upper - lower) * (position - below)) / 2)
            fine = cv2.resize(coarse, None, fx=self.factors[1], fy=self.factors[0])
            chance[:] = fine[top : top + shape[0], left : left + shape[1]]
        return chances

    def crop(self, rows: range, columns: range) -> "Exceedance":
        """The probabilities of these rows and columns of the forecast."""
        top, left = self.origin
        if rows.step == columns.step == 1:
            return replace(self, origin=(top + rows.start, left + columns.start))
        import cv2

        kept = np.ix_(np.add(rows, top), np.add(columns, left))
        logits = np.empty((*self.logits.shape[:2], len(rows), len(columns)), np.int8)
        for place in np.ndindex(logits.shape[:2]):
            coarse = self.logits[place].astype(np.float32)
            fine = cv2.resize(coarse, None, fx=self.factors[1], fy=self.factors[0])
            logits[place] = np.rint(fine[kept])
        return Exceedance(self.levels_dbz, logits)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(RadarSequence):
    """Forecast frames. `values` is the single best field; NaN only outside radar coverage.

    Attributes:
        model: The name of the model that made it.
        issued: The time of the last input frame, where known.
        inputs: How many frames, up to the issue time, the model used.
        follows: Without times, `checksums` of the last input frames, to match it to observations.
        members: (member, time, y, x) ensemble in the same unit, if one was asked for.
        uncovered: (y, x), true where no recent input frame was observed. It is the same for
            every model, and scores leave it out.
        inflow: (time, y, x), true where the rain would have to come from outside coverage.
        exceedance: Calibrated probabilities, from models that give them.
        warnings: Ways in which the input differs from what the model was made for.
        kept_leads: Without times, the `leads` that a slice kept of the whole forecast's.
    """

    model: str = ""
    issued: datetime | None = None
    inputs: int = 0
    follows: tuple[int, ...] = ()
    members: Field | None = None
    uncovered: NDArray[np.bool_] | None = None
    inflow: NDArray[np.bool_] | None = None
    exceedance: Exceedance | None = None
    warnings: tuple[str, ...] = ()
    kept_leads: tuple[float, ...] = ()

    @property
    def leads(self) -> tuple[float, ...]:
        """Each frame's lead, in minutes or, where neither times nor step are known, in frames."""
        if self.issued and self.times:
            return tuple(minutes(time - as_utc(self.issued)) for time in self.times)
        if len(self.kept_leads) == len(self):
            return self.kept_leads
        counts = range(1, len(self) + 1)
        return tuple(minutes(self.step * count) if self.step else count for count in counts)

    @property
    def has_chances(self) -> bool:
        """Whether `chance` can answer."""
        return self.exceedance is not None or self.members is not None

    def chance(self, threshold: float) -> Field:
        """(time, y, x) probability of reaching `threshold`, given in the forecast's unit."""
        if self.exceedance is not None:
            dbz = float(convert(threshold, self.quantity, DBZ, self.zr))
            chances = self.exceedance.chance(dbz, self.shape[1:])
            if threshold <= self.quantity.dry:
                chances[:] = 1
        elif self.members is not None:
            chances = (self.members >= threshold).mean(axis=0, dtype=np.float32)
        else:
            raise InputError(f"{self.model} gives no probabilities. Use echonet.")
        chances[np.isnan(self.values)] = np.nan
        return chances

    def to_xarray(self) -> "xarray.DataArray":
        """A CF DataArray ([member,] time, y, x) with units and CRS; members if there are any.

        Beside members, the single field is the coordinate `single`. The coordinate `member_mean`
        shows later whether these are still the members that it belongs to.
        """
        from echocast import cf_arrays

        coordinates = cf_arrays.time_coordinates(self.times)
        if self.issued and self.times:
            coordinates |= cf_arrays.issue_coordinates(self.issued, self.leads)
        elif self.inputs and not self.times:
            coordinates |= cf_arrays.lead_coordinates(
                self.leads, "minutes" if self.step else "frames"
            )
        coordinates |= cf_arrays.grid_coordinates(self.grid)
        values = self.values if self.members is None else self.members
        array = cf_arrays.labelled(
            values, "forecast", self.quantity, self._description(), coordinates
        )
        if self.members is None:
            return array
        fields = {cf_arrays.SINGLE: self.values, cf_arrays.MEAN: self.members.mean(axis=0)}
        return array.assign_coords({name: (cf_arrays.AXES, one) for name, one in fields.items()})

    def _description(self) -> dict[str, Any]:
        return super()._description() | {
            "model": self.model,
            "issued": self.issued and self.issued.isoformat(),
            "warnings": self.warnings,
            "inputs": self.inputs,
            "follows": self.follows,
            "frames": len(self),
        }

    def _select(self, frames: slice) -> Self:
        exceedance = self.exceedance
        return replace(
            super()._select(frames),
            kept_leads=self.leads[frames] if self.inputs and not self.times else (),
            follows=self.follows if frames.indices(len(self))[::2] == (0, 1) else (),
            members=None if self.members is None else self.members[:, frames],
            inflow=None if self.inflow is None else self.inflow[frames],
            exceedance=exceedance and replace(exceedance, logits=exceedance.logits[frames]),
        )

    def _convert(self, target: Quantity) -> Self:
        members = self.members
        if members is not None:
            members = np.stack([convert(one, self.quantity, target, self.zr) for one in members])
        return replace(super()._convert(target), members=members)

    def _crop(self, rows: slice, columns: slice) -> Self:
        exceedance = self.exceedance
        if exceedance:
            exceedance = exceedance.crop(range(self.shape[1])[rows], range(self.shape[2])[columns])
        return replace(
            super()._crop(rows, columns),
            members=None if self.members is None else self.members[..., rows, columns],
            uncovered=None if self.uncovered is None else self.uncovered[rows, columns],
            inflow=None if self.inflow is None else self.inflow[:, rows, columns],
            exceedance=exceedance,
        )

    def _coarsen(self, factor: int) -> Self:
        """The calibrated probabilities are dropped, since they hold for single pixels."""

        def share(mask: NDArray[np.bool_]) -> Field:
            return block_mean(mask.astype(np.float32), factor)

        members, uncovered, inflow = self.members, self.uncovered, self.inflow
        if members is not None:
            members = np.stack([self._block_means(one, factor) for one in members])
        return replace(
            super()._coarsen(factor),
            follows=(),
            members=members,
            uncovered=None if uncovered is None else share(~uncovered) == 0,
            inflow=None if inflow is None else np.stack([share(one) >= 0.5 for one in inflow]),
            exceedance=None,
        )
