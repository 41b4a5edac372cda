"""From a table to model inputs: impute, smooth, scale and window, fitted on training days only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from echocast.quantum.cnn.columns import split_days
from echocast.quantum.cnn.layouts import QUBITS
from echocast.quantum.settings import WINDOW_DAYS, Settings
from echocast.quantum.table import PlantTable

LAGGED = "Yesterday's output"


@dataclass(frozen=True, eq=False)
class Samples:
    """One sample for each day that has an output and a history.

    Attributes:
        windows: (sample, day, input), oldest day first; training days span [0, 1].
        days: By date, the raw `output`, the last earlier output `previous`, and the `split`.
        base, spread: A model learns (output - base) / spread; base is (sample,).
        training_output: The raw output on every training day.
    """

    windows: NDArray[np.float32]
    inputs: tuple[str, ...]
    days: pd.DataFrame
    base: NDArray[np.float64]
    spread: float
    training_output: NDArray[np.float64]

    @property
    def targets(self) -> NDArray[np.float32]:
        """What a model learns: standardised on the training days."""
        return ((self.days["output"].to_numpy() - self.base) / self.spread).astype(np.float32)

    def within(self, split: str) -> NDArray[np.bool_]:
        """Which samples belong to "train", "validation" or "test"."""
        return (self.days["split"] == split).to_numpy(copy=True)

    def restore(self, learned: NDArray[np.floating]) -> NDArray[np.float64]:
        """Turn a model's (..., sample) values into outputs."""
        return np.asarray(self.base + self.spread * learned, float)


def impute(inputs: pd.DataFrame, train: pd.Series) -> pd.DataFrame:
    """Fill each input's gaps from the same day's other inputs, by a random forest."""
    from sklearn.ensemble import RandomForestRegressor

    filled = inputs.copy()
    for name, column in inputs.items():
        gaps, known, others = column.isna(), column.notna() & train, inputs.drop(columns=name)
        if others.columns.empty:
            filled[name] = column.fillna(column[known].median())
        elif gaps.any():
            forest = RandomForestRegressor(50, min_samples_leaf=3, random_state=0)
            forest.fit(others[known].to_numpy(), column[known])
            filled.loc[gaps, name] = forest.predict(others[gaps].to_numpy())
    return filled


def filled_inputs(table: PlantTable, settings: Settings) -> pd.DataFrame:
    """The chosen inputs without gaps. The target plays no part."""
    train = split_days(table, settings.target) == "train"
    return impute(table.values[list(settings.inputs)], train)


def smooth(inputs: pd.DataFrame, weight: float) -> pd.DataFrame:
    """s[t] = weight x[t] + (1 - weight) s[t - 1], which never looks ahead."""
    return inputs.ewm(alpha=weight, adjust=False).mean()


def make_samples(table: PlantTable, settings: Settings, filled: pd.DataFrame) -> Samples:
    """Window the `filled_inputs` for settings whose columns are chosen."""
    output, split = table.values[settings.target], split_days(table, settings.target)
    previous = output.ffill().shift()
    inputs = smooth(filled, settings.smoothing).shift(int(settings.next_day))
    if settings.lagged_output:
        inputs = pd.concat([inputs.iloc[:, : QUBITS - 1], previous.rename(LAGGED)], axis=1)
    low, high = inputs[split == "train"].min(), inputs[split == "train"].max()
    scaled = (inputs - low) / (high - low).replace(0, 1)
    windows = np.stack([scaled.shift(lag) for lag in reversed(range(settings.days))], axis=1)
    # Every variant of the window is trained and scored on the same days.
    keep = (output.notna() & previous.shift(max(settings.days, WINDOW_DAYS) - 1).notna()).to_numpy()
    days = pd.DataFrame({"output": output, "previous": previous, "split": split})[keep]
    start = days["previous"] * settings.predict_change
    learned = (days["output"] - start)[days["split"] == "train"]
    return Samples(
        windows[keep].astype(np.float32),
        tuple(inputs.columns),
        days,
        (start + learned.mean()).to_numpy(),
        float(learned.std()) or 1.0,
        output[split == "train"].dropna().to_numpy(),
    )
