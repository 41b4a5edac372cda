"""pysteps' nowcasts, run as its documentation advises. Each includes its motion estimate.

Lucas-Kanade sees three frames of dBZ with everything under 10 set to 5. S-PROG and STEPS have six
cascade levels; ANVIL works on rain rate from four frames. Missing pixels go in dry, and what
pysteps leaves as NaN comes out dry.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

import numpy as np

from echocast import RadarSequence
from echocast.quantity import DBZ, RAIN_RATE, convert
from echocast.sequence import minutes

DETERMINISTIC = ("extrapolation", "sprog", "anvil")


@contextmanager
def _quiet() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield


def pysteps_nowcast(method: str, past: RadarSequence, steps: int = 12, members: int = 10):
    """([member,] time, y, x) dBZ by one of `DETERMINISTIC` or "steps", from `past` in dBZ."""
    with _quiet():
        from pysteps import motion, nowcasts

        dbz = np.where(past.values[-3:] >= 10, past.values[-3:], 5).astype(np.float64)
        velocity = motion.get_method("lucaskanade")(dbz)
        run = nowcasts.get_method(method)
        if method == "extrapolation":
            result = run(dbz[-1], velocity, steps)
        elif method == "sprog":
            result = run(dbz, velocity, steps, precip_thr=10, n_cascade_levels=6)
        elif method == "anvil":
            rate = np.nan_to_num(past[-4:].to(RAIN_RATE).values).astype(np.float64)
            result = convert(run(rate, velocity, steps), RAIN_RATE, DBZ, past.zr)
        else:
            result = run(
                dbz,
                velocity,
                steps,
                n_ens_members=members,
                n_cascade_levels=6,
                precip_thr=10,
                kmperpixel=past.grid.pixel_km,
                timestep=minutes(past.step),
                seed=0,
            )
    return np.nan_to_num(result, nan=DBZ.dry).astype(np.float32)
