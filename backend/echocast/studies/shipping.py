"""The ready-trained weights: which there are, how they are scored, and their table."""

import math
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from safetensors.numpy import load_file, save

from echocast.data.sample import default_issue
from echocast.data.sources import example
from echocast.errors import ForecastWarning, InputError
from echocast.forecasting.card import DOMAINS, METADATA_KEY, read_card, shipped_weights
from echocast.networks.registry import NETWORKS
from echocast.storage import writing
from echocast.studies.exams import Exam, Model, beats_persistence, floor_score
from echocast.studies.orders import Budget, Data, Design, Order
from echocast.studies.standings import Comparison

ECHONET = "echonet"
BASELINES = {"persistence": "Persistence", "flow": "Optical flow", "rover": "ROVER"}
THRESHOLDS_DBZ = (20.0, 30.0, 40.0)
METRICS = {"radar": ("csi", "mae"), "mnist": ("mse_frame", "ssim")}
SHORTFALL = "Falls short:"
WIDE_ON_RADAR: dict[str, dict[str, object]] = {
    "convlstm": {"hidden": (48, 40)},
    "adaptive-convlstm": {"hidden": (40, 24, 24), "stem": 32},
    "ui-lstm": {"hidden": (32, 32, 32), "groups": 4},
    "vae": {"hidden": (16, 32, 64), "blocks": 3, "codes": 1024},
}
"""The wide presets are narrowed for radar, of which there is little, and whose grids are large."""
RADAR_BATCH = 32
_SCORED = "Scores:"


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

    def order(self, data: Data, budget: Budget, preset: str = "small") -> Order:
        """What trains this file from one of the network's presets."""
        design = Design(self.network, preset)
        if preset == "wide" and self.domain == "radar" and self.network in WIDE_ON_RADAR:
            options = WIDE_ON_RADAR[self.network]
            design = replace(design, options=options, recipe={"batch": RADAR_BATCH})
        return Order(design, data, budget)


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


def held_out_exam(data: Data, cases: int | None = None) -> Exam:
    """The scores that a card states for the test events of its data."""
    return Exam(
        data, METRICS[data.domain], THRESHOLDS_DBZ if data.domain == "radar" else None, cases
    )


@cache
def bundled_exam(domain: str) -> Exam:
    """A few forecasts of bundled data, by which anyone can check a file against its card."""
    name, cases = {"radar": ("sample", 2), "mnist": ("moving-mnist", 8)}[domain]
    return held_out_exam(Data.named(name), cases)


def figures(comparison: Comparison, name: str) -> dict[str, float]:
    """An entrant's defined scores, under names such as "csi_20"."""
    tally = comparison[name].tally
    values = {
        score if threshold is None else f"{score}_{threshold:g}": tally.value(score, threshold)
        for score, threshold in tally.scoring.columns()
        if score != "mean_csi_thresholds"
    }
    return {key: round(value, 4) for key, value in values.items() if math.isfinite(value)}


def write_scores(path: Path, exam: Exam) -> None:
    """Put the kept results of a file and of persistence into its card; the tensors stay."""
    domain, card = exam.data.domain, read_card(path)
    test = exam.results({"ours": path} | {name: name for name in BASELINES})
    blank = exam.blank_error() if domain == "mnist" else math.nan
    groups = {
        "test": figures(test, "ours"),
        **{f"test_{name}": figures(test, name) for name in BASELINES},
        "test_black": {"mse_frame": round(blank, 4)} if domain == "mnist" else {},
        "bundled": figures(bundled_exam(domain).results({"ours": path}), "ours"),
    }
    scores = {key: value for key, value in card.scores.items() if key.startswith("validation")}
    scores |= {f"{group}_{key}": value for group in groups for key, value in groups[group].items()}
    notes = [note for note in card.notes if not note.startswith((_SCORED, SHORTFALL))]
    notes.append(f"{_SCORED} {describe_test(test)}.")
    if not beats_persistence(test, "ours", "persistence", blank):
        score, threshold = floor_score(test)
        rival = f"CSI at {threshold:g} dBZ" if score == "csi" else "MSE, or an all-black forecast"
        notes.append(f"{SHORTFALL} on the test events it does not beat persistence in {rival}.")
    metadata = {METADATA_KEY: replace(card, scores=scores, notes=tuple(notes)).to_json()}
    content = save(load_file(path), metadata)
    with writing(path) as partial:
        partial.write_bytes(content)


def describe_test(comparison: Comparison) -> str:
    """The protocol in a phrase."""
    protocol = comparison.protocol
    events = f"{protocol.events} test event{'s' * (protocol.events > 1)} ({protocol.data})"
    return (
        f"{protocol.cases} forecasts of {protocol.steps} steps from {events}, "
        "pooled over pixels, leads and forecasts"
    )


def skill_table(files: dict[Shipped, Path], exams: dict[str, Exam]) -> str:
    """Markdown: every model's kept test results, its size, and its time on this CPU."""
    rows: dict[str, dict[str, Model]] = {
        title: dict.fromkeys(exams, name) for name, title in BASELINES.items()
    }
    for one, path in files.items():
        rows.setdefault(NETWORKS[one.network].title, {})[one.domain] = path
    results = {
        domain: exam.results({title: row[domain] for title, row in rows.items() if domain in row})
        for domain, exam in exams.items()
    }
    heads = [head for domain, _, head, _ in _COLUMNS if domain in exams]
    lines = [["Model", *heads, "Parameters", "File (kB)", "Time (ms)"]]
    lines.append(["---"] + ["--:"] * (len(heads) + 3))
    for title, row in rows.items():
        found = {domain: figures(results[domain], title) for domain in row}
        cells = [
            format(found[domain][key], form) if key in found.get(domain, ()) else "n/a"
            for domain, key, _, form in _COLUMNS
            if domain in exams
        ]
        lines.append([title, *cells, *_cost(row)])
    methods = [f"{describe_test(result)}." for result in results.values()]
    if "mnist" in exams:
        methods.append(
            f"An all-black forecast has a digit MSE of {exams['mnist'].blank_error():.1f}."
        )
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n" + "\n".join(f"- {text}" for text in methods)


_COLUMNS = (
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
                for domain, key, head, _ in _COLUMNS
                if domain == one.domain
            )
    return [
        {"Model": title}
        | {head: format(row[head], form) if head in row else "n/a" for *_, head, form in _COLUMNS}
        for title, row in sorted(stated.items(), key=lambda item: -item[1]["CSI 30 dBZ"])
    ]


def parameter_count(path: Path) -> int:
    """The size of the network in a weights file."""
    from echocast.networks.registry import outline

    card = read_card(path)
    return outline(card.architecture, card.config).size


def _cost(row: dict[str, Model]) -> list[str]:
    """Parameters, kilobytes, and the best time of three for 12 steps of the bundled example."""
    from echocast.forecasting.nowcast import nowcast

    domain, model = next(iter(row.items()))
    source, event = example(bundled_exam(domain).data.name)
    radar = source.load(event)
    past, times = radar[: default_issue(radar) + 1], []
    for _ in range(3):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ForecastWarning):
            nowcast(past, model, 12, device="cpu")
        times.append(time.perf_counter() - start)
    size = (
        (parameter_count(model), model.stat().st_size / 1000) if isinstance(model, Path) else (0, 0)
    )
    return [f"{figure:,.0f}" for figure in (*size, 1000 * min(times))]
