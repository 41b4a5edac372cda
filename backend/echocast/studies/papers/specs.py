"""The types that describe a paper's experiments. Importing this loads no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from echocast.studies.cached.training import ModelVariant


@dataclass(frozen=True)
class Claim:
    """That `winner` scores better than `rival`.

    Attributes:
        threshold: In dBZ. None takes the middle one of the data's own, if the score needs one.
        quoted: What the paper reports. It is a quotation, not our measurement.
    """

    winner: str
    rival: str
    score: str
    threshold: float | None
    quoted: str


@dataclass(frozen=True)
class Experiment:
    """Models that get the same data and budget, and the claims that their scores test.

    Attributes:
        models: A variant to train or a baseline's name, by title. Persistence is always added.
        digits: The digit set that it runs on by default; empty if it runs on radar.
        thresholds: In dBZ; None takes the data's own.
        paper_data, paper_budget: What the paper used.
        departures: How our method differs from the paper's, besides data and budget.
        about_loss: Whether it compares losses, in which case `Budget.radar_loss` does not apply.
    """

    title: str
    models: Mapping[str, ModelVariant | str]
    claims: tuple[Claim, ...]
    paper_data: str
    paper_budget: str
    departures: str
    digits: str = ""
    thresholds: tuple[float, ...] | None = None
    about_loss: bool = False

    @property
    def domain(self) -> str:
        """The kind of data that it needs."""
        return "mnist" if self.digits else "radar"

    @property
    def variants(self) -> dict[str, ModelVariant]:
        """The models that are trained."""
        return {title: one for title, one in self.models.items() if isinstance(one, ModelVariant)}


@dataclass(frozen=True)
class PaperStudy:
    """One paper's experiments."""

    title: str
    question: str
    paper: str
    experiments: tuple[Experiment, ...]
