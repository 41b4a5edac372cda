"""Runs in words and tables, for pages and commands. Importing this loads no torch."""

from contextlib import suppress
from typing import Any

from echocast.errors import InputError
from echocast.jobs.job import Status
from echocast.training.runs import UNCHANGED_NOTE, Run


def overview(run: Run) -> dict[str, Any]:
    """One row of the list of runs, ready for JSON."""
    status, card = run.status(), None
    with suppress(InputError):
        card = run.card()
    return {
        "id": run.id,
        "name": run.name,
        "model": run.settings.model,
        "data": run.settings.data,
        "state": status.state,
        "done": 1.0 if status.state == "finished" else status.fraction,
        "message": status.message,
        "weights": str(run.weights) if card else None,
        "steps": card.steps if card else None,
        "scores": card.scores if card else {},
    }


def describe_state(run: Run, status: Status) -> str:
    """One sentence on a run's state, with the time left while it trains."""
    facts, rows = run.read_json("facts"), run.history("train")
    last = rows[-1] if rows else {"step": 0, "seconds": 0.0, "done": 0.0}
    spent = f"{last['step']:,.0f} steps in {duration(last['seconds'])}"
    match status.state:
        case "queued":
            return "Waiting for the runs before it."
        case "running" if not facts or facts["outcome"] == "stop":
            return "Reading the data and building the network."
        case "running" if facts["outcome"]:
            return f"Trained for {spent}; finishing."
        case "running" if rows:
            left = last["seconds"] * (1 - last["done"]) / max(last["done"], 1e-9)
            return f"{spent} on {facts['device']}; about {duration(left)} left."
        case "running":
            return f"Taking the first steps on {facts['device']}."
        case "finished" if run.kind == "imported":
            return "Imported."
        case "finished":
            ended_early = facts.get("outcome") == "patience"
            early = ", early: validation had stopped improving" if ended_early else ""
            return f"Finished after {spent} on {facts.get('device')}{early}."
        case "stopped":
            return f"Stopped after {spent}. It can be resumed."
        case "interrupted":
            return (
                f"Interrupted after {spent}: its process was ended, perhaps by a shutdown or for "
                "lack of memory. It resumes from its last checkpoint."
            )
        case "failed":
            return status.message
    return "Not started."


def describe_scores(run: Run) -> str:
    """The kept weights' validation error beside persistence's."""
    card = run.card()
    scores = card.scores if card else {}
    ours, baseline = scores.get("validation_mse"), scores.get("validation_persistence_mse")
    if not (card and isinstance(ours, float) and isinstance(baseline, float) and baseline):
        return ""
    change = f"{abs(ours / baseline - 1):.0%} {'below' if ours < baseline else 'above'}"
    kept = (
        "The starting weights"
        if UNCHANGED_NOTE in card.notes
        else f"The weights of step {card.steps:,}"
    )
    return f"{kept} are kept: validation MSE {ours:.3g}, {change} persistence's {baseline:.3g}."


def describe_setup(run: Run) -> str:
    """The size, batches, windows and loss that the run used, and its card's notes."""
    facts, card = run.read_json("facts"), run.card()
    notes = [note for note in card.notes if note != UNCHANGED_NOTE] if card else []
    if not facts:
        return " ".join(notes)
    plan, recipe = facts["card"], facts["recipe"]
    pixels = f"pixels of {plan['pixel_km']:.2g} km" if plan["pixel_km"] else "pixels"
    setup = (
        f"{facts['parameters']:,} parameters, in {facts['precision']} on {facts['device']}. "
        f"Batches of {recipe['batch']} windows from {facts['events'][0]:,} events: "
        f"{plan['frames_in']} frames in and {plan['frames_out']} out, "
        f"{plan['shape'][0]} x {plan['shape'][1]} {pixels}, in {plan['quantity']}. "
        f"Loss: {recipe['loss']}."
    )
    return " ".join([setup, *notes])


def describe_differences(runs: list[Run]) -> str:
    """A caution if the runs' validation scores come from different windows or budgets."""
    cards = [card for run in runs if (card := run.card())]
    aspects: dict[str, set[object]] = {
        "data": {(run.settings.data, run.settings.reading, run.settings.leave_out) for run in runs},
        "frames": {(card.frames_in, card.frames_out) for card in cards},
        "crops": {(card.shape, card.pixel_km, card.quantity) for card in cards},
        "validation windows": {run.settings.validation_windows for run in runs},
        "budget": {(run.settings.steps, run.settings.minutes) for run in runs},
    }
    differing = [name for name, values in aspects.items() if len(values) > 1]
    if not differing:
        return ""
    return f"These runs differ in their {', '.join(differing)}: compare with care."


def duration(seconds: float) -> str:
    """A length of time in seconds, minutes or hours."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
