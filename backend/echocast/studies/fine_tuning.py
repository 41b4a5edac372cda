"""Fine-tuning on a user's own radar, with skill before and after on events that are held out.

Importing this loads no torch.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echocast.data.options import NO_OPTIONS, ReadOptions
from echocast.forecasting.registry import default_model
from echocast.progress import Progress, portion, silent
from echocast.quantity import DBZ
from echocast.training.engine.launch import launched_rank
from echocast.training.fit import in_foreground, train
from echocast.training.runs import UNCHANGED_NOTE, Run
from echocast.training.settings import RunSettings, starting_from

if TYPE_CHECKING:
    from echocast.studies.comparison.results import Comparison

MAX_CASES = 24
"""The most forecasts that each model makes on each held-out split."""
MIN_GAIN, MIN_CASES = 0.03, 8
"""A smaller gain on validation, or one on fewer forecasts, counts only if it is significant."""


def fine_tune_settings(
    folder: str,
    minutes: float = 5,
    model: str | None = None,
    reading: ReadOptions = NO_OPTIONS,
    device: str = "auto",
) -> RunSettings:
    """The settings for `create_run(settings, kind="fine-tune")`."""
    return replace(
        starting_from(model or default_model(DBZ)),
        data=folder,
        reading=reading,
        minutes=minutes,
        device=device,
        checks=5,
        validation_windows=32,
    )


def fine_tune(run: Run, progress: Progress = silent) -> dict[str, Any]:
    """Train in the foreground; return the "verdict" in words and the table of "scores"."""
    in_foreground(run, _tune_and_score, progress)
    return run.read_json("skill")


def work(folder: Path, progress: Progress) -> None:
    """The background job."""
    _tune_and_score(Run.read(folder), progress)


def _tune_and_score(run: Run, progress: Progress) -> None:
    from echocast.training.engine.checkpointer import keep_starting_weights

    run.settings.open_source().require("test")
    train(run, portion(progress, 0, 900))
    if launched_rank():
        return
    # A lower training loss need not be a better forecast, so whole forecasts are scored too.
    if not _is_unchanged(run):
        validation = _before_and_after(run, "validation", portion(progress, 900, 950))
        if not _has_gained(validation):
            keep_starting_weights(run, run.history("validation")[0])
    test = _before_and_after(run, "test", portion(progress, 950, 999), "flow", "persistence")
    run.write_json("skill", _report(test, run))
    progress(1, 1)


def _has_gained(validation: "Comparison") -> bool:
    if validation.verdict("after", "before") == "better":
        return True
    if validation.protocol.cases < MIN_CASES:
        return False
    before, after = (
        validation[name].tally.value(validation.primary) for name in ("before", "after")
    )
    return validation.ranking()[0].name == "after" and abs(after - before) > MIN_GAIN * before


def _is_unchanged(run: Run) -> bool:
    card = run.card()
    return card is not None and UNCHANGED_NOTE in card.notes


def _before_and_after(run: Run, split: str, progress: Progress, *baselines: str) -> "Comparison":
    from echocast.studies.comparison import compare

    return compare(
        {"before": run.starting_weights, "after": run.weights},
        run.settings.open_source(),
        split=split,
        every=3,
        cases=MAX_CASES,
        baselines=baselines,
        device=run.settings.device,
        progress=progress,
    )


def _report(test: "Comparison", run: Run) -> dict[str, Any]:
    from echocast.scores.catalogue import score_named

    protocol, title = test.protocol, score_named(test.primary).title
    levels, unit = protocol.scoring.thresholds, protocol.scoring.unit
    columns: dict[str, tuple[str, float | None]] = {title: (test.primary, None)}
    columns |= {f"CSI at {level:g} {unit}": ("csi", level) for level in levels}
    values = {
        one.name: {name: one.tally.value(*score) for name, score in columns.items()}
        for one in test.entrants
    }
    before, after = (values[name][title] for name in ("before", "after"))
    cases = f"{protocol.cases} held-out forecast{'s' if protocol.cases > 1 else ''}"
    if math.isnan(before) and math.isnan(after):
        verdict = f"There was no echo to score in the {cases}."
    elif _is_unchanged(run):
        verdict = f"{title} is {before:.3f} before and after, on {cases}."
    else:
        outcome = test.verdict("after", "before").replace("too little data", "may be noise")
        verdict = f"{title} went from {before:.3f} to {after:.3f} on {cases} ({outcome})."
    leaks = [f"The starting model {test['before'].leak}"] if test["before"].leak else []
    return {
        "verdict": f"{UNCHANGED_NOTE} {verdict}" if _is_unchanged(run) else verdict,
        "scores": {
            model: {name: None if math.isnan(value) else value for name, value in row.items()}
            for model, row in values.items()
        },
        "notes": [test.split_rule, test.describe_intervals(), *leaks],
    }
