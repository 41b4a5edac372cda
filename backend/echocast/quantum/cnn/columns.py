"""Splitting a record in time, and choosing its columns from the training days alone."""

import re
from dataclasses import replace

import pandas as pd

from echocast.errors import InputError
from echocast.quantum.cnn.layouts import QUBITS
from echocast.quantum.plants import PUBLIC_INPUTS, PUBLIC_TARGET
from echocast.quantum.settings import Settings
from echocast.quantum.table import PlantTable

SPLITS = ("train", "validation", "test")
MIN_DAYS = 60
MAX_GAP_SHARE = 0.1


def split_days(table: PlantTable, target: str) -> pd.Series:
    """Each day's split: 20, 4 and 4 parts in 28 of the days with an output, in time order."""
    days = table.values[target].dropna().index
    if len(days) < MIN_DAYS:
        raise InputError(
            f"{table.name}: {target} has {len(days)} days of values; it needs at least {MIN_DAYS}."
        )
    starts = [days[len(days) * part // 28] for part in (20, 24)]
    if len(days) >= 730:  # Long records split at the nearest first of a month.
        starts = [(start + pd.Timedelta(days=15)).replace(day=1) for start in starts]
    place = pd.DatetimeIndex(starts).searchsorted(table.values.index, side="right")
    return pd.Series([SPLITS[index] for index in place], table.values.index)


def default_target(table: PlantTable) -> str:
    """The column that names biogas, else gas or methane, else the last one."""
    names = list(table.values.columns)
    patterns = (PUBLIC_TARGET, "biogas", "gas|methane|ch4")
    found = (name for word in patterns for name in names if re.search(word, name, re.IGNORECASE))
    return next(found, names[-1])


def training_days(table: PlantTable, target: str) -> pd.DataFrame:
    """The rows of the training split, which are the only ones that anything is fitted on."""
    return table.values[split_days(table, target) == "train"]


def rank_inputs(table: PlantTable, target: str) -> pd.DataFrame:
    """Each usable column's `gaps` (a share) and `correlation` with the target, best first."""
    train = training_days(table, target).dropna(subset=target)
    if train[target].nunique() < 2:
        raise InputError(f"{table.name}: {target} never changes on the training days.")
    others = train.drop(columns=target)
    others = others.loc[:, others.nunique() > 1]
    ranking = pd.DataFrame(
        {"gaps": others.isna().mean(), "correlation": others.corrwith(train[target])}
    )
    merit = ranking["correlation"].abs().fillna(0) - (ranking["gaps"] > MAX_GAP_SHARE)
    return ranking.loc[merit.sort_values(ascending=False, kind="stable").index]


def autocorrelation(table: PlantTable, target: str, lags: int = 14) -> pd.Series:
    """The target's correlation with itself 1 to `lags` days earlier, on training days."""
    output = training_days(table, target)[target]
    return pd.Series({lag: output.autocorr(lag) for lag in range(1, lags + 1)})


def with_columns(table: PlantTable, settings: Settings) -> Settings:
    """The settings with their target and inputs filled in, named as in the table."""
    target = _column(table, settings.target) if settings.target else default_target(table)
    usable = list(rank_inputs(table, target).index)
    inputs = list(dict.fromkeys(_column(table, name) for name in settings.inputs))
    for name in inputs:
        if name not in usable:
            reason = "is the target" if name == target else "never changes on the training days"
            raise InputError(f"{table.name}: {name} {reason}, so it cannot be an input.")
    if not inputs:
        by_key = {_key(name): name for name in usable}
        inputs = [by_key[_key(name)] for name in PUBLIC_INPUTS if _key(name) in by_key]
        if len(inputs) < QUBITS or _key(target) != _key(PUBLIC_TARGET):
            inputs = usable[:QUBITS]
    if not inputs:
        raise InputError(f"{table.name}: no column but {target} changes on the training days.")
    return replace(settings, target=target, inputs=tuple(inputs))


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _column(table: PlantTable, name: str) -> str:
    names = list(table.values.columns)
    matches = [name] if name in names else [each for each in names if _key(each) == _key(name)]
    if not matches:
        raise InputError(f"{table.name} has no column {name!r}. It has: {', '.join(names)}.")
    return matches[0]
