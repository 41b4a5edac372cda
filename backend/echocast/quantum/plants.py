"""Example data: the address of the public record, and a simulated plant for offline use."""

import numpy as np
import pandas as pd

from echocast.quantum.table import PlantTable

PUBLIC_URL = (
    "https://raw.githubusercontent.com/ldabas/QCNNForecasting/"
    "959bab2fa9b17d97a5c275cd8bd982c5cae5c59e/data/better_prepdf.csv"
)
PUBLIC_SHA256 = "091ed0661f864c1c36482f5036498d312d79bfbc79f9f55c8f8093fef26255c5"
PUBLIC_FILE = "better_prepdf.csv"
PUBLIC_CREDIT = (
    "Sludge digester records, 2012 to 2014, from github.com/ldabas/QCNNForecasting, under the "
    "Mozilla Public License 2.0 (mozilla.org/MPL/2.0)."
)
PUBLIC_TARGET = "BIOGAS_PRODUCTION_Q_DAY"
PUBLIC_INPUTS = (
    "PS_Q_DAY",
    "TPS_Q1_DAY",
    "TWAS_DAF_QIN_DAY",
    "DIGESTED_SLUDGE_QOUT_DAY",
    "DIG_SLUDGE_DEWATER_DS_AFTER_DEWATER_3_PER_WEEK",
)

PAPER_ACCURACY = {"qcnn": 83.308, "knn": 80.4, "cnn": 77.26, "ann": 74.72}
"""Percent, as quoted from the paper on the multi-filter network, for the public record."""
PAPER_SINGLE_DAY_DROP = {"qcnn": 6, "cnn": 8}
"""Roughly how many points of accuracy that paper loses with one day in place of three."""


def simulated_plant(days: int = 851, *, seed: int = 0) -> PlantTable:
    """A made-up digester whose gas follows the last three days' feed and its temperature."""
    random = np.random.default_rng(seed)

    def drift(mean: float, spread: float, memory: float) -> pd.Series:
        noise = pd.Series(random.normal(size=days + 100)).ewm(alpha=1 - memory).mean()[100:]
        return (mean + spread * (noise / noise.std()).clip(-3, 3)).reset_index(drop=True)

    primary, activated, solids = drift(200, 45, 0.6), drift(220, 50, 0.5), drift(3.2, 0.4, 0.9)
    temperature = drift(35, 0.5, 0.8) + 1.5 * np.sin(np.arange(days) * 2 * np.pi / 365)
    load = primary * solids / 640 + 0.4 * activated / 220
    digested = 0.3 * load + 0.45 * load.shift(1).bfill() + 0.25 * load.shift(2).bfill()
    gas = 3.1 * digested * np.exp(0.04 * (temperature - 35)) * drift(1, 0.04, 0.5)
    values = pd.DataFrame(
        {
            "Primary sludge (m3)": primary,
            "Activated sludge (m3)": activated,
            "Dry solids (%)": solids.mask(random.random(days) < 0.07),
            "Temperature (C)": temperature.mask(random.random(days) < 0.01),
            "Outflow (m3)": (primary + activated) * drift(0.97, 0.05, 0.2),
            "pH": drift(7.1, 0.1, 0.7),
            "Volatile solids (%)": drift(80, 3, 0.8).mask(random.random(days) < 0.6),
            "Biogas (1000 m3)": gas,
        }
    )
    values.index = pd.date_range("2022-01-01", periods=days, name="Date")
    return PlantTable(values.round(3), "Simulated plant", simulated=True)
