"""The ready-trained weights: which there are, and the scores that their cards state."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from echocast.errors import InputError
from echocast.forecasting.card import read_card
from echocast.forecasting.registry import BASELINES
from echocast.model_info import NetworkInfo, shipped_weights
from echocast.networks.registry import NETWORKS, meta_network
from echocast.studies.cached.training import Budget, Data, ModelVariant, TrainingSpec
from echocast.studies.comparison.results import Comparison

RADAR_BATCH = 32


@dataclass(frozen=True)
class Shipped:
    """One file of the package's weights folder."""

    network: str
    domain: str

    def __str__(self) -> str:
        return f"{self.network}.{self.domain}"

    @property
    def path(self) -> Path:
        """Where the package keeps it."""
        return shipped_weights(self.network, self.domain)

    @property
    def info(self) -> NetworkInfo:
        """The network's row in the table of models."""
        return NETWORKS[self.network]

    def spec(self, data: Data, budget: Budget, preset: str = "small") -> TrainingSpec:
        """What trains this file from one of the network's presets."""
        variant, narrower = ModelVariant(self.network, preset), self.info.wide_on_radar
        if preset == "wide" and self.domain == "radar" and narrower:
            variant = replace(variant, options=narrower, recipe={"batch": RADAR_BATCH})
        if preset != "wide" and not self.info.own_budget:
            budget = budget.or_usual()
        if not self.info.pixel_losses:
            budget = replace(budget, radar_loss=None)
        return TrainingSpec(variant, data, budget)


SHIPPED = tuple(Shipped(name, domain) for name, info in NETWORKS.items() for domain in info.weights)
"""The files that the package holds. A network may have none."""


def possible_files() -> list[Shipped]:
    """A file for each domain of each network, whether or not the package holds it yet."""
    return [Shipped(name, domain) for name, info in NETWORKS.items() for domain in info.domains]


def select(only: Iterable[str]) -> list[Shipped]:
    """The files meant by words such as "convlstm", "mnist" or "vae.radar"."""
    chosen: dict[Shipped, None] = {}
    for word in (word.strip().lower() for word in only):
        named = [one for one in possible_files() if word in (one.network, one.domain, str(one))]
        if not named:
            raise InputError(
                f"--only has {word!r}. Use radar, mnist, NETWORK or NETWORK.DOMAIN, "
                f"with networks from: {', '.join(NETWORKS)}."
            )
        chosen |= {one: None for one in named if word != one.domain or not one.info.own_budget}
    return list(chosen)


def describe_test(comparison: Comparison) -> str:
    """A phrase that says which cases were scored, and how."""
    protocol = comparison.protocol
    events = f"{protocol.events} test event{'s' if protocol.events > 1 else ''} ({protocol.data})"
    return (
        f"{protocol.cases} forecasts of {protocol.steps} steps from {events}, "
        "pooled over pixels, leads and forecasts"
    )


COLUMNS = (
    ("radar", "csi_20", "CSI 20 dBZ", ".3f"),
    ("radar", "csi_30", "CSI 30 dBZ", ".3f"),
    ("radar", "csi_40", "CSI 40 dBZ", ".3f"),
    ("radar", "mae", "MAE (dBZ)", ".2f"),
    ("mnist", "mse_frame", "Digit MSE", ".1f"),
    ("mnist", "ssim", "Digit SSIM", ".3f"),
)


def card_rows() -> list[dict[str, str]]:
    """The test scores in the shipped cards as text, by falling CSI, with the baselines'."""
    stated: dict[str, dict[str, float]] = {}
    for one in SHIPPED:
        scores = read_card(one.path).scores
        groups = {one.info.title: "test"} | {info.title: f"test_{info.name}" for info in BASELINES}
        for title, group in groups.items():
            for domain, key, head, _ in COLUMNS:
                if domain == one.domain and f"{group}_{key}" in scores:
                    stated.setdefault(title, {})[head] = scores[f"{group}_{key}"]
    return [
        {"Model": title}
        | {head: format(row[head], form) if head in row else "n/a" for *_, head, form in COLUMNS}
        for title, row in sorted(stated.items(), key=lambda item: -item[1].get("CSI 30 dBZ", 0))
    ]


def parameter_count(path: Path) -> int:
    """The size of the network in a weights file."""
    card = read_card(path)
    return meta_network(card.architecture, card.config).size
