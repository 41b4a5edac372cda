"""The result of a comparison: each model's scores, their intervals, and the protocol."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from echocast.errors import InputError
from echocast.scores import bootstrap
from echocast.scores.bootstrap import Interval
from echocast.scores.catalogue import score_named
from echocast.scores.metrics.pair import Sums
from echocast.scores.tally import Scoring, Tally
from echocast.storage import write_json
from echocast.storage.typed_json import read_versioned, with_version

FORMAT_VERSION = 1
RankingVerdict = Literal["better", "worse", "within noise", "too little data"]


@dataclass(frozen=True)
class Protocol:
    """All that must be equal for two results to be ranked together.

    Attributes:
        data: The source's name, as `open_source` takes it.
        frames_in: The fewest frames that any case had before its issue time.
        checksum: A checksum of the scored observations, which may change under one name.
    """

    data: str
    split: str
    frames_in: int
    steps: int
    members: int | None
    events: int
    cases: int
    scoring: Scoring
    checksum: int

    def differences(self, other: "Protocol") -> list[str]:
        """Each way in which the two differ, in words."""
        ours, theirs = (vars(one) | vars(one.scoring) for one in (self, other))
        found = [
            f"{name.replace('_', ' ')} ({ours[name]} and {theirs[name]})"
            for name in ours
            if name not in ("scoring", "checksum") and ours[name] != theirs[name]
        ]
        return found or (["the observations themselves"] if self.checksum != other.checksum else [])


@dataclass(frozen=True)
class ScoredCase:
    """One forecast of a model. `issue` indexes the event's last input frame."""

    event: str
    issue: int
    label: str
    value: float


@dataclass(frozen=True, eq=False)
class ModelResult:
    """One model's results.

    Attributes:
        name: Its key in the comparison. `model` is what `nowcast` takes.
        tally: Sums over all cases, by lead.
        units: For each statistic, (unit, ...) sums for each event or block of time.
        seconds: The mean time of a forecast, without the first.
        best, worst: By the comparison's `primary` score, among cases that have echo.
        training: Its training data and budget in words; empty for an untrained method.
        leak: A warning if it trained on the scored data, which makes its scores too high.
    """

    name: str
    model: str
    title: str
    tally: Tally
    units: dict[str, Sums]
    seconds: float
    best: ScoredCase | None = None
    worst: ScoredCase | None = None
    training: str = ""
    leak: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models scored on the same cases. Methods take a score's name; `primary` by default.

    Attributes:
        entrants: Each model's result.
        title, split_rule: They describe the data. The title names any crop or other selection.
        resampled: What the intervals resample.
    """

    protocol: Protocol
    entrants: tuple[ModelResult, ...]
    title: str
    split_rule: str
    resampled: Literal["events", "blocks of time"]
    seed: int = 0
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> ModelResult:
        for one in self.entrants:
            if one.name == name:
                return one
        raise InputError(f"{name!r} is not one of {[one.name for one in self.entrants]}.")

    @property
    def primary(self) -> str:
        """The score that ranks the models unless another is chosen."""
        return primary_score(self.protocol.scoring.thresholds)

    @property
    def unit_count(self) -> int:
        """How many events or blocks of time the bootstrap draws from."""
        return len(self.entrants[0].units["pixels"])

    def interval(self, name: str, score: str = "", threshold: float | None = None) -> Interval:
        """A model's score and its interval."""
        value, resampled = self._resampled(name, score, threshold)
        return bootstrap.interval(value, resampled, self.unit_count)

    def difference(
        self, name: str, other: str, score: str = "", threshold: float | None = None
    ) -> Interval:
        """`name` minus `other`, with both resampled on the same events."""
        ours, theirs = (self._resampled(one, score, threshold) for one in (name, other))
        return bootstrap.interval(ours[0] - theirs[0], ours[1] - theirs[1], self.unit_count)

    def gain(
        self, name: str, other: str, score: str = "", threshold: float | None = None
    ) -> Interval:
        """`difference`, with its sign chosen so that it is positive where `name` is the better."""
        merit = score_named(score or self.primary).merit
        ours, theirs = (self._resampled(one, score, threshold) for one in (name, other))
        value = float(merit(np.array(ours[0])) - merit(np.array(theirs[0])))
        return bootstrap.interval(value, merit(ours[1]) - merit(theirs[1]), self.unit_count)

    def verdict(
        self, name: str, other: str, score: str = "", threshold: float | None = None
    ) -> RankingVerdict:
        """Whether `name` is better or worse than `other`, by the paired interval."""
        gain = self.gain(name, other, score, threshold)
        if math.isnan(gain.low):
            return "too little data"
        return "better" if gain.low > 0 else "worse" if gain.high < 0 else "within noise"

    def ranking(self, score: str = "", threshold: float | None = None) -> list[ModelResult]:
        """Best first, and those with an undefined score last."""
        score = score or self.primary
        values = np.array([one.tally.value(score, threshold) for one in self.entrants])
        order = np.argsort(-score_named(score).merit(values), kind="stable")
        return [self.entrants[index] for index in order]

    def by_lead(self, score: str = "", threshold: float | None = None) -> dict[str, Sums]:
        """Each model's score at each lead. All average the same thresholds in the mean CSI."""
        tallies = [one.tally for one in self.entrants]
        return {
            one.name: one.tally.by_lead(score or self.primary, threshold, beside=tallies)
            for one in self.entrants
        }

    def _resampled(self, name: str, score: str, threshold: float | None) -> tuple[float, Sums]:
        one, score = self[name], score or self.primary
        value = one.tally.value(score, threshold)
        statistic = score_named(score).statistic
        sums = {statistic: bootstrap.resample(one.units[statistic])}
        return value, self.protocol.scoring.evaluate(sums, score, threshold)

    def describe_intervals(self) -> str:
        """How far the intervals can be trusted."""
        events, count = self.protocol.events, self.unit_count
        if self.resampled == "events":
            drawn = f"{events} events" + (f" in {count} groups" if count < events else "")
            return f"Intervals are 95%, from a paired bootstrap of {drawn}."
        few = f"{events} event{'s are' if events > 1 else ' is'} too few to resample"
        if count < bootstrap.MIN_UNITS:
            return (
                f"No intervals: {few}, and the data hold fewer than {bootstrap.MIN_UNITS} "
                "separate blocks of time. Any difference may be noise."
            )
        return (
            f"{few}, so the 95% intervals resample {count} non-overlapping blocks of time. "
            "Neighbouring blocks share their weather, so other days may differ by more."
        )

    def cautions(self) -> list[str]:
        """What a reader should know before trusting the ranking."""
        found = [f"{one.title} {one.leak}" for one in self.entrants if one.leak]
        if thresholds := self.protocol.scoring.thresholds:
            defined = {one.title: one.tally.value("mean_csi_thresholds") for one in self.entrants}
            if min(defined.values()) < len(thresholds):
                counts = ", ".join(f"{count:g} for {title}" for title, count in defined.items())
                found.append(
                    f"Some of the {len(thresholds)} thresholds had no events, so the mean CSI "
                    f"averages {counts}. Rank by the CSI at one threshold instead."
                )
        trained = [one for one in self.entrants if one.training]
        if len({one.training for one in trained}) > 1:
            budgets = "; ".join(f"{one.title}: {one.training}" for one in trained)
            found.append(f"The training differs, so this does not rank architectures. {budgets}.")
        return found + [f"{one.title}: {text}" for one in self.entrants for text in one.warnings]

    def merge(self, other: "Comparison") -> "Comparison":
        """Both sets of models in one ranking; this one's result is used for a name in both."""
        differences = self.protocol.differences(other.protocol)
        if self.protocol.data == other.protocol.data and self.title != other.title:
            differences.append(f'the data as read ("{self.title}" and "{other.title}")')
        if differences:
            raise InputError(
                "These results cannot be ranked together, as their protocols differ in "
                f"{'; '.join(differences)}. Score the models in one comparison."
            )
        names = {one.name for one in self.entrants}
        added = tuple(one for one in other.entrants if one.name not in names)
        return replace(self, entrants=self.entrants + added)

    def save(self, path: Path) -> None:
        """Write it as JSON, which `read_comparison` opens."""
        write_json(path, with_version(self, FORMAT_VERSION))


def read_comparison(path: Path) -> Comparison:
    """Open what `Comparison.save` wrote."""
    return read_versioned(path, Comparison, FORMAT_VERSION)


def primary_score(thresholds: tuple[float, ...]) -> str:
    """Mean CSI where there are thresholds; for digits, the papers' error per frame."""
    return "mean_csi" if thresholds else "mse_frame"
