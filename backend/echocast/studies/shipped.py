"""The ready-trained weights: which there are, and the scores that their cards state."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from echocast.errors import InputError
from echocast.forecasting.card import DOMAINS, read_card, shipped_weights
from echocast.networks.registry import NETWORKS
from echocast.studies.cached.training import Budget, Data, ModelVariant, TrainingSpec
from echocast.studies.comparison.results import Comparison

ECHONET = "echonet"
BASELINES = {"persistence": "Persistence", "flow": "Optical flow", "rover": "ROVER"}
WIDE_ON_RADAR: dict[str, dict[str, object]] = {
    "convlstm": {"hidden": (48, 40)},
    "adaptive-convlstm": {"hidden": (40, 24, 24), "stem": 32},
    "ui-lstm": {"hidden": (32, 32, 32), "groups": 4},
    "vae": {"hidden": (16, 32, 64), "blocks": 3, "codes": 1024},
}
"""The wide presets are narrowed for radar, of which there is little, and whose grids are large."""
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

    def spec(self, data: Data, budget: Budget, preset: str = "small") -> TrainingSpec:
        """What trains this file from one of the network's presets."""
        variant = ModelVariant(self.network, preset)
        if preset == "wide" and self.domain == "radar" and self.network in WIDE_ON_RADAR:
            options = WIDE_ON_RADAR[self.network]
            variant = replace(variant, options=options, recipe={"batch": RADAR_BATCH})
        return TrainingSpec(variant, data, budget)


SHIPPED = tuple(
    Shipped(network, domain)
    for network in NETWORKS
    for domain in DOMAINS
    if (network, domain) != (ECHONET, "mnist")  # Its levels are reflectivities.
)


def select(only: Iterable[str]) -> list[Shipped]:
    """The files meant by words such as "convlstm", "mnist" or "vae.radar"."""
    chosen: dict[Shipped, None] = {}
    for word in (word.strip().lower() for word in only):
        named = [one for one in SHIPPED if word in (one.network, one.domain, str(one))]
        if not named:
            raise InputError(
                f"--only has {word!r}. Use radar, mnist, NETWORK or NETWORK.DOMAIN, "
                f"with networks from: {', '.join(NETWORKS)}."
            )
        chosen |= dict.fromkeys(one for one in named if one.network != ECHONET or ECHONET in word)
    return list(chosen)


def describe_test(comparison: Comparison) -> str:
    """The protocol in a phrase."""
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
        rows = {NETWORKS[one.network].title: "test"}
        rows |= {title: f"test_{name}" for name, title in BASELINES.items()}
        for title, group in rows.items():
            stated.setdefault(title, {}).update(
                (head, scores[f"{group}_{key}"])
                for domain, key, head, _ in COLUMNS
                if domain == one.domain
            )
    return [
        {"Model": title}
        | {head: format(row[head], form) if head in row else "n/a" for *_, head, form in COLUMNS}
        for title, row in sorted(stated.items(), key=lambda item: -item[1]["CSI 30 dBZ"])
    ]


def parameter_count(path: Path) -> int:
    """The size of the network in a weights file."""
    from echocast.networks.registry import meta_network

    card = read_card(path)
    return meta_network(card.architecture, card.config).size
