"""Skill beside pysteps: `python -m benchmarks.skill CORPUS`, on a folder from `echocast pack`.

Each event gives up to eight issue times, spread evenly over those with rain, and every model gets
the same four input frames. All are scored on the same pixels, in dBZ with everything under
10 counted as 10. Counts are pooled within an event; events are then averaged. The ensembles have
ten members and run at every third issue time; the second hour is scored at every other one.
"""

import argparse
import json
import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np

from benchmarks.peers.nowcasts import DETERMINISTIC, pysteps_nowcast
from echocast import Forecast, RadarSequence, nowcast
from echocast.data.datasets.packed import PackedSource
from echocast.scores.tally import Tally
from echocast.scores.verification import tally
from echocast.storage.typed_json import from_plain, to_plain

THRESHOLDS = (20, 30, 40)
FLOOR_DBZ = 10
CASES = 8
MEMBERS = 10
WELL_FILLED_PIXELS = 1000
Case = tuple[RadarSequence, RadarSequence]


def cases(radar: RadarSequence, steps: int) -> list[Case]:
    """(past, truth) pairs whose last input has 20 dBZ on 2% of the grid."""
    issues = [
        issue
        for issue in range(3, len(radar) - steps)
        if not radar[issue - 3 : issue + steps + 1].gaps
        and (radar.values[issue] >= 20).mean() > 0.02
    ]
    count = min(CASES, -(-len(issues) // 3))
    chosen = [issues[int((number + 0.5) * len(issues) / count)] for number in range(count)]
    return [(radar[at - 3 : at + 1], radar[at + 1 : at + steps + 1]) for at in chosen]


def forecast_by(model: str, past: RadarSequence, steps: int, members: int | None) -> Forecast:
    """One of our forecasts, or one of pysteps' in the same frame and with the same coverage."""
    if model not in (*DETERMINISTIC, "steps"):
        return nowcast(past, model, steps, members=members)
    frame, result = (
        nowcast(past, "persistence", steps),
        pysteps_nowcast(model, past, steps, MEMBERS),
    )
    if model == "steps":
        return replace(frame, values=result[0], members=result)
    return replace(frame, values=result)


def _floored(radar: RadarSequence) -> RadarSequence:
    fields = {"values": radar.values, "members": getattr(radar, "members", None)}
    floored = {key: np.maximum(one, FLOOR_DBZ) for key, one in fields.items() if one is not None}
    return replace(radar, **floored)


def scored(forecast: RadarSequence, truth: RadarSequence, metrics: str) -> Tally:
    return tally(_floored(forecast), _floored(truth), thresholds=THRESHOLDS, metrics=metrics)


def first_hour(model: str, radar: RadarSequence) -> Iterator[Tally]:
    for past, truth in cases(radar, 12):
        yield scored(forecast_by(model, past, 12, None), truth, "csi,bias")


def second_hour(model: str, radar: RadarSequence) -> Iterator[Tally]:
    for past, truth in cases(radar, 24)[::2]:
        yield scored(forecast_by(model, past, 24, None)[12:], truth[12:], "csi,bias")


def ensemble(model: str, radar: RadarSequence) -> Iterator[Tally]:
    for past, truth in cases(radar, 12)[1::3]:
        forecast = forecast_by(model, past, 12, MEMBERS)
        yield scored(replace(forecast, values=forecast.members[0]), truth, "fair_crps,spectrum")


def calibration(model: str, radar: RadarSequence) -> Iterator[Tally]:
    for past, truth in cases(radar, 12):
        yield scored(forecast_by(model, past, 12, None), truth, "reliability")


def measure(
    protocol: Callable[[str, RadarSequence], Iterator[Tally]],
    model: str,
    events: dict[str, RadarSequence],
    cache: Path | None,
) -> dict[str, Tally]:
    """Each event's pooled tally. pysteps takes minutes, so its results can be kept in `cache`."""
    results = {}
    for event, radar in events.items():
        kept = None
        if cache and model in (*DETERMINISTIC, "steps"):
            kept = cache / f"{event}.{model}.{protocol.__name__}.json"
        if kept and kept.exists():
            results[event] = from_plain(json.loads(kept.read_bytes()), Tally)
        elif tallies := list(protocol(model, radar)):
            results[event] = reduce(operator.add, tallies)
            if kept:
                kept.write_text(json.dumps(to_plain(results[event])), encoding="utf-8")
    return results


def _table(title: str, rows: dict[str, dict[str, float]]) -> None:
    events = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(events)} | Mean |\n|{'---|' * (len(events) + 2)}")
    for name, row in rows.items():
        values = [*row.values(), np.nanmean([row[event] for event in row if event != "pooled"])]
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")


def _each(results: dict[str, Tally], score: str, threshold: float | None = None) -> dict:
    return {event: result.value(score, threshold) for event, result in results.items()}


def report_csi(title: str, results: dict[str, dict[str, Tally]], model: str) -> None:
    """Mean CSI and CSI at 40 dBZ for all, then the model's bias."""
    for label, score in ((f"{title}: mean CSI", ("mean_csi",)), ("CSI at 40 dBZ", ("csi", 40))):
        rows = {name: _each(result, *score) for name, result in results.items()}
        peers = [rows[name] for name in DETERMINISTIC if name in rows]
        rows["best of pysteps"] = {event: max(peer[event] for peer in peers) for event in peers[0]}
        _table(label, rows)
    bias = {f"{level} dBZ": _each(results[model], "bias", level) for level in THRESHOLDS}
    _table(f"Frequency bias of {Path(model).name}", bias)


def report_ensemble(ours: dict[str, Tally], theirs: dict[str, Tally]) -> None:
    """Fair CRPS, and the extremes of the members' power over the observed in half-octave bands."""
    _table(
        "Fair CRPS, dBZ", {"ours": _each(ours, "fair_crps"), "steps": _each(theirs, "fair_crps")}
    )
    lowest, highest = {}, {}
    for event, result in ours.items():
        wavelengths, forecast, observed = result.spectrum()
        bands = np.floor(2 * np.log2(wavelengths / result.pixel_km / 4))
        ratios = [
            forecast[bands == b].sum() / observed[bands == b].sum() for b in set(bands) if b >= 0
        ]
        lowest[event], highest[event] = min(ratios), max(ratios)
    _table("Member power / observed", {"lowest band": lowest, "highest band": highest})


def report_calibration(results: dict[str, Tally]) -> None:
    """The largest gap between chance and frequency in any well-filled bin."""
    results = results | {"pooled": reduce(operator.add, results.values())}
    rows: dict[str, dict[str, float]] = {}
    for level in THRESHOLDS[:2]:
        for event, result in results.items():
            chance, frequency, pixels = result.reliability(level)
            gap = np.abs(chance - frequency)[pixels >= WELL_FILLED_PIXELS].max()
            rows.setdefault(f"{level} dBZ", {})[event] = gap
    _table("Largest calibration gap", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--model", default="echonet", help="echonet, or other EchoNet weights")
    parser.add_argument("--cache", type=Path, help="an existing folder for pysteps' results")
    given = parser.parse_args()
    source = PackedSource(given.corpus)
    events = {event: source.load(event) for event in source.ids(given.split)}

    def run(protocol: Callable, *models: str) -> dict[str, dict[str, Tally]]:
        return {model: measure(protocol, model, events, given.cache) for model in models}

    ours = given.model
    report_csi("12 steps", run(first_hour, "persistence", *DETERMINISTIC, "flow", ours), ours)
    report_csi("Steps 13 to 24", run(second_hour, "sprog", ours), ours)
    report_ensemble(*run(ensemble, ours, "steps").values())
    report_calibration(run(calibration, ours)[ours])


if __name__ == "__main__":
    main()
