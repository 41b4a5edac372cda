"""Colour scales for the viewer and the exports. A pixel is coded as one byte in a colour table."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.errors import InputError
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, VIL, Field, Quantity, convert

Codes = NDArray[np.uint8]

MISSING = 255
"""The code of a pixel that was not observed."""
MISSING_RGBA = (128, 128, 128, 90)

PALETTE_SPANS_DBZ = {"ChaseSpectral": (-10, 80), "NWSRef": (5, 75)}
PALETTES = tuple(PALETTE_SPANS_DBZ)
DEFAULT_PALETTE = PALETTES[0]
FAINTEST_DBZ = 5

NO_EVENT, HIT, MISS, FALSE_ALARM = range(4)


@dataclass(frozen=True, eq=False)
class ColourScale:
    """How values become codes, and codes colours.

    Attributes:
        levels: Rising; code `i` stands for values from `levels[i]` up to `levels[i + 1]`.
            Coding rounds down, so comparing codes with a level is the same as comparing values.
        table: (256, 4) RGBA. Dry is transparent and `MISSING` is a translucent grey.
        ticks: (code, label) pairs for the legend.
        shown: The first and last code of the legend's bar.
        categorical: Whether the legend is a swatch for each tick rather than a bar.
    """

    title: str
    unit: str
    levels: Field
    table: Codes
    ticks: tuple[tuple[int, str], ...]
    shown: tuple[int, int]
    categorical: bool = False

    @property
    def label(self) -> str:
        """The legend's heading."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def encode(self, values: ArrayLike) -> Codes:
        """Codes of the same shape; values past either end take that end's code."""
        field = np.asarray(values, np.float32)
        codes = np.zeros(field.shape, np.uint8)
        raised = field >= self.levels[1]  # Most pixels are dry and need no search.
        codes[raised] = self._search(field[raised])
        codes[np.isnan(field)] = MISSING
        return codes

    def _search(self, values: Field) -> NDArray[Any]:
        steps = np.diff(self.levels)
        if (steps == steps[0]).all():
            position = np.floor(values / steps[0])
            return np.minimum(position - self.levels[0] / steps[0], len(steps))
        return np.searchsorted(self.levels, values, side="right") - 1

    def to_json(self) -> dict[str, Any]:
        """Everything a browser needs to paint codes, read them out and draw the legend."""
        return {
            "title": self.title,
            "unit": self.unit,
            "label": self.label,
            "levels": [float(f"{level:.6g}") for level in self.levels],
            "table": self.table.ravel().tolist(),
            "ticks": [list(tick) for tick in self.ticks],
            "shown": list(self.shown),
            "categorical": self.categorical,
            "missing": MISSING,
        }


@cache
def colour_scale(quantity: Quantity, palette: str = DEFAULT_PALETTE) -> ColourScale:
    """The scale of a quantity. The palette applies to dBZ and mm/h, which share their colours."""
    if palette not in PALETTES:
        raise InputError(f"Unknown palette {palette!r}. Use one of: {', '.join(PALETTES)}.")
    if quantity == BRIGHTNESS:
        levels = np.linspace(0, 1, MISSING)
        return _scale("Brightness", "", levels, _sample("gray", levels), (0, 0.5, 1), (0, 1))
    if quantity == VIL:
        levels = np.arange(MISSING, dtype=float)
        colours = _sample("HomeyerRainbow", levels / levels[-1])
        return _scale("SEVIR VIL", "0-254 code", levels, colours, VIL.thresholds, (16, 254))
    low, high = PALETTE_SPANS_DBZ[palette]
    if quantity == RAIN_RATE:
        levels = _round_amounts()
        colours = _sample(palette, (convert(levels, RAIN_RATE, DBZ) - low) / (high - low))
        ticks = (0.1, 0.5, 2, 5, 10, 30, 100, 300)
        return _scale("Rain rate", "mm/h", levels, colours, ticks, (0.08, 500))
    levels = DBZ.dry + np.arange(MISSING) / 2
    colours = _sample(palette, (levels - low) / (high - low))
    return _scale("Reflectivity", "dBZ", levels, colours, range(10, 71, 10), (FAINTEST_DBZ, 70))


@cache
def probability_scale() -> ColourScale:
    """For chances from 0 to 1, in whole percent. Its ticks read in percent."""
    levels = np.arange(101) / 100
    colours = _sample("plasma_r", 0.7 * levels)  # Its darkest end would vanish on a dark map.
    colours[:, 3] = np.interp(levels, (0, 0.4), (70, 255))  # Low chances fade on any background.
    ticks = (0.1, 0.3, 0.5, 0.7, 0.9)
    return _scale("Chance", "%", levels, colours, ticks, (0.05, 1), tick_factor=100)


@cache
def accumulation_scale() -> ColourScale:
    """For rain totals in mm."""
    levels = _round_amounts()
    colours = _sample("YlGnBu", 0.1 + 0.3 * np.log10(np.maximum(levels, 0.1) / 0.1))
    ticks = (0.1, 0.5, 1, 2, 5, 10, 20, 50, 100)
    return _scale("Accumulation", "mm", levels, colours, ticks, (0.1, 100))


@cache
def outcome_scale() -> ColourScale:
    """For the codes of `outcome_codes`, in Okabe and Ito's colour-blind-safe hues."""
    table = _blank_table()
    table[[HIT, MISS, FALSE_ALARM]] = [(0, 158, 115, 255), (0, 114, 178, 255), (230, 159, 0, 255)]
    ticks = ((HIT, "Hit"), (MISS, "Miss"), (FALSE_ALARM, "False alarm"))
    levels = np.arange(4, dtype=np.float32)
    return ColourScale("Outcome", "", levels, table, ticks, (HIT, FALSE_ALARM), categorical=True)


def outcome_codes(forecast: Field, observed: Field, threshold: float) -> Codes:
    """Each pixel's `HIT`, `MISS`, `FALSE_ALARM` or `NO_EVENT`; `MISSING` where unobserved."""
    by_case = np.array([NO_EVENT, MISS, FALSE_ALARM, HIT], np.uint8)
    codes = by_case[(forecast >= threshold) * np.uint8(2) + (observed >= threshold)]
    codes[np.isnan(observed)] = MISSING
    return codes


def _round_amounts() -> NDArray[np.float64]:
    """Zero, then 0.01 to 980 in near-logarithmic steps that include the round thresholds."""
    decade = np.r_[10:20, 20:40:1, 40:60:2, 60:100:4]
    return np.r_[0, np.concatenate([decade * 10.0**power for power in range(-3, 2)])]


def _sample(name: str, positions: NDArray[Any]) -> Codes:
    import cmweather  # noqa: F401  Registers the radar palettes.
    from matplotlib import colormaps

    return np.asarray(colormaps[name](np.clip(positions, 0, 1), bytes=True))


def _blank_table() -> Codes:
    table = np.zeros((256, 4), np.uint8)
    table[MISSING] = MISSING_RGBA
    return table


def _scale(
    title: str,
    unit: str,
    levels: NDArray[Any],
    colours: Codes,
    ticks: ArrayLike,
    shown: tuple[float, float],
    tick_factor: float = 1,
) -> ColourScale:
    """A scale that is transparent below `shown` and keeps its last colour above."""
    levels = levels.astype(np.float32)

    def code(value: float) -> int:
        return int(np.searchsorted(levels, np.float32(value), side="right")) - 1

    first, last = map(code, shown)
    table = _blank_table()
    table[first:last] = colours[first:last]
    table[last:MISSING] = colours[last]
    labelled = tuple((code(tick), f"{tick * tick_factor:g}") for tick in np.asarray(ticks))
    return ColourScale(title, unit, levels, table, labelled, (first, last))
