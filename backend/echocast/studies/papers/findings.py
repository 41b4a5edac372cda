"""What a study measured, and the verdicts that follow from it. Importing this loads no torch."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from echocast.storage import write_json
from echocast.storage.typed_json import read_versioned, with_version

FORMAT_VERSION = 1
SHIPPED_FOLDER = Path(__file__).parent / "results"
PERSISTENCE = "Persistence"
ClaimVerdict = Literal["held", "did not hold", "inconclusive"]
Estimate = list[float | None]
"""A value and the ends of its 95% interval; None where undefined."""


@dataclass(frozen=True)
class ModelSummary:
    """One model's scores.

    Attributes:
        scores, by_lead: By the score's label.
        trained: Whether it beats persistence and, on digits, a black forecast.
        notes: Those of its card, which state its budget.
    """

    title: str
    parameters: int
    scores: dict[str, Estimate]
    by_lead: dict[str, list[float | None]]
    trained: bool
    notes: list[str]


@dataclass(frozen=True)
class ClaimResult:
    """One claim and our measurement of it.

    Attributes:
        score: The score's label.
        gain: How much better the claimed winner scored, with a paired interval.
        winner_trained: Its `ModelSummary.trained`.
        verdict, reason: They follow from the other fields. The reason is for an inconclusive one.
    """

    winner: str
    rival: str
    score: str
    quoted: str
    gain: Estimate
    winner_trained: bool
    verdict: ClaimVerdict = field(default="inconclusive", init=False)
    reason: str = field(default="", init=False)

    def __post_init__(self) -> None:
        _, low, high = self.gain
        verdict, reason = "inconclusive", ""
        if not self.winner_trained:
            reason = "did not beat the baseline"
        elif low is None or high is None:
            reason = "too little data"
        elif low <= 0 <= high:
            reason = "within noise"
        else:
            verdict = "held" if low > 0 else "did not hold"
        object.__setattr__(self, "verdict", verdict)
        object.__setattr__(self, "reason", reason)


@dataclass(frozen=True)
class Outcome:
    """One experiment's results.

    Attributes:
        standings, tests: Each model's scores, and each claim's result.
        differences: Rows of (aspect, the paper, ours).
        floor: The baseline that a model had to beat to count as trained.
    """

    title: str
    standings: list[ModelSummary]
    tests: list[ClaimResult]
    leads: list[float]
    lead_unit: str
    differences: list[list[str]]
    floor: str
    notes: list[str]


@dataclass(frozen=True)
class Findings:
    """One run of a study. `made` is the date."""

    study: str
    made: str
    outcomes: list[Outcome]

    def summary(self) -> str:
        """The verdicts, counted."""
        counts = Counter(test.verdict for outcome in self.outcomes for test in outcome.tests)
        return (
            f"Claims that held: {counts['held']} of {counts.total()}. "
            f"Did not hold: {counts['did not hold']}. Inconclusive: {counts['inconclusive']}."
        )

    def to_json(self) -> dict[str, Any]:
        """The findings as they are stored, and as `--json` prints them."""
        return with_version(self, FORMAT_VERSION)

    def save(self, folder: Path) -> None:
        """Write STUDY.json."""
        write_json(folder / f"{self.study}.json", self.to_json())


def read_findings(folder: Path, study: str) -> Findings:
    """What `save` wrote. Verdicts are computed afresh from the intervals."""
    return read_versioned(folder / f"{study}.json", Findings, FORMAT_VERSION)


def show(estimate: Estimate, sign: str = "") -> str:
    """Such as "0.412 (0.398 to 0.431)"; `sign="+"` marks a difference."""
    value, low, high = estimate
    if value is None:
        return "n/a"
    form = f"{sign}.{1 if abs(value) >= 20 else 2 if abs(value) >= 2 else 3}f"
    return f"{value:{form}}" + ("" if low is None else f" ({low:{form}} to {high:{form}})")


def claim_text(winner: str, rival: str, score: str) -> str:
    """A claim in words, given its score's label."""
    return f"“{winner}” beats “{rival}” in {score}"


def claim_rows(outcome: Outcome) -> list[dict[str, str]]:
    """The table of claims, as text."""
    scores = {summary.title: summary.scores for summary in outcome.standings}

    def value(model: str, score: str) -> str:
        return show([scores[model][score][0], None, None])

    return [
        {
            "Claim": claim_text(test.winner, test.rival, test.score),
            "Paper (quoted)": test.quoted,
            "Measured": f"{value(test.winner, test.score)} against {value(test.rival, test.score)}",
            "Gain (95% interval)": show(test.gain, "+"),
            "Verdict": test.verdict + (f": {test.reason}" if test.reason else ""),
        }
        for test in outcome.tests
    ]


def model_rows(outcome: Outcome) -> list[dict[str, str]]:
    """The table of models, as text."""
    return [
        {"Model": one.title, "Parameters": f"{one.parameters:,}"}
        | {label: show(estimate) for label, estimate in one.scores.items()}
        | {"Beats the baseline": "" if one.title == PERSISTENCE else "yes" if one.trained else "no"}
        for one in outcome.standings
    ]
