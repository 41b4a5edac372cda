"""What a field's numbers mean, and how one meaning converts to another."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echocast.errors import InputError

Field = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Quantity:
    """A kind of value.

    Attributes:
        dry: The value of a pixel that was measured and held no echo.
        low, high: The range that networks scale to [0, 1] and that errors are measured in.
        thresholds: Default thresholds for categorical scores.
    """

    name: str
    unit: str
    dry: float
    low: float
    high: float
    thresholds: tuple[float, ...]

    @property
    def linear(self) -> "Quantity":
        """The quantity to average and interpolate in. In decibels, small cores would fade."""
        return RAIN_RATE if self == DBZ else self

    def scale(self, values: Field) -> Field:
        """Map the range to [0, 1], clipping what lies outside. NaN stays NaN."""
        return np.clip((values - self.low) / (self.high - self.low), 0, 1)

    def unscale(self, scaled: Field) -> Field:
        """Undo `scale`; zero and below become dry."""
        values = np.minimum(scaled, 1) * (self.high - self.low) + self.low
        return np.where(scaled <= 0, np.float32(self.dry), values)


DBZ = Quantity("reflectivity", "dBZ", dry=-32, low=0, high=80, thresholds=(20, 30, 40))
RAIN_RATE = Quantity("rain rate", "mm/h", dry=0, low=0, high=500, thresholds=(0.5, 2, 5, 10, 30))
VIL = Quantity(
    "vertically integrated liquid code",
    "VIL",
    dry=0,
    low=0,
    high=255,
    thresholds=(16, 74, 133, 160, 181, 219),
)
BRIGHTNESS = Quantity("brightness", "brightness", dry=0, low=0, high=1, thresholds=())
QUANTITIES = (DBZ, RAIN_RATE, VIL, BRIGHTNESS)

VIL_COLUMN_M = 8000
EQUIVALENT_DBZ_NOTE = (
    "Equivalent dBZ is an estimate from VIL = 3.44e-6 Z^(4/7) h (Greene and Clark), "
    f"for a uniform column h = {VIL_COLUMN_M} m deep."
)


@dataclass(frozen=True)
class ZR:
    """The relation Z = a R^b between reflectivity and rain rate; Marshall-Palmer by default."""

    a: float = 200.0
    b: float = 1.6

    def __post_init__(self) -> None:
        if not (0 < self.a < math.inf and 0 < self.b < math.inf):
            raise InputError(f"Z = a R^b needs positive a and b, got a={self.a}, b={self.b}.")

    def __str__(self) -> str:
        return f"Z = {self.a:g} R^{self.b:g}"


MARSHALL_PALMER = ZR()


def quantity_named(unit: "str | Quantity") -> Quantity:
    """The quantity with this unit, in any letter case."""
    if isinstance(unit, Quantity):
        return unit
    for quantity in QUANTITIES:
        if quantity.unit.lower() == str(unit).strip().lower().replace("/hr", "/h"):
            return quantity
    units = ", ".join(quantity.unit for quantity in QUANTITIES)
    raise InputError(f"Unknown unit {unit!r}. Use one of: {units}.")


def convert(
    values: ArrayLike, source: Quantity, target: Quantity, zr: ZR = MARSHALL_PALMER
) -> Field:
    """Convert values of any shape. Dry stays dry and NaN stays NaN."""
    field = np.asarray(values, np.float32)
    if source == target:
        return field
    if BRIGHTNESS in (source, target):
        raise InputError(
            f"Cannot convert {source.unit} to {target.unit}: brightness is not a radar quantity."
        )
    if source == DBZ:
        return _from_dbz(field, target, zr)
    dbz = _to_dbz(field, source, zr)
    return dbz if target == DBZ else _from_dbz(dbz, target, zr)


def vil_kg_m2(codes: ArrayLike) -> Field:
    """Decode SEVIR's 0-254 codes to kg/m2."""
    p = np.asarray(codes, np.float32)
    return np.where(p <= 5, 0, np.where(p <= 18, (p - 2) / 90.66, np.exp((p - 83.9) / 38.9)))


def _power_law(quantity: Quantity, zr: ZR) -> tuple[float, float]:
    """(offset, slope) of dBZ = offset + slope ln(amount), for mm/h or kg/m2."""
    if quantity == RAIN_RATE:
        return 10 * math.log10(zr.a), 10 * zr.b / math.log(10)
    return -17.5 * math.log10(3.44e-6 * VIL_COLUMN_M), 17.5 / math.log(10)


def _to_dbz(values: Field, source: Quantity, zr: ZR) -> Field:
    offset, slope = _power_law(source, zr)
    amount = vil_kg_m2(values) if source == VIL else values
    dbz = np.asarray(np.maximum(amount, np.float32(1e-30)))
    np.log(dbz, out=dbz)
    dbz *= slope
    dbz += offset
    return np.maximum(dbz, DBZ.dry, out=dbz)


def _from_dbz(dbz: Field, target: Quantity, zr: ZR) -> Field:
    offset, slope = _power_law(target, zr)
    log_amount = (dbz - offset) / slope
    amount = np.exp(log_amount) * (dbz > DBZ.dry)
    if target == RAIN_RATE:
        return np.asarray(amount, np.float32)
    linear = amount * 90.66 + 2
    codes = np.where(linear <= 18, linear, np.clip(log_amount * 38.9 + 83.9, 18, 254))
    return np.asarray(codes * (codes > 5), np.float32)
