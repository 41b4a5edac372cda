"""`echocast train`."""

import signal
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echocast.cli.console import JsonFlag, app, print_json, progress_bar
from echocast.cli.reading import reads_radar
from echocast.data.options import NO_OPTIONS, ReadOptions, flag
from echocast.errors import InputError, Stopped
from echocast.progress import Progress, silent

if TYPE_CHECKING:
    from echocast.training.runs import Run
    from echocast.training.settings import RunSettings

CHANGEABLE_ON_RESUME = ("steps", "minutes", "patience", "device", "devices", "cuda_graph")


def _option(meaning: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, rich_help_panel=panel, metavar=metavar, show_default=False)


def _pairs(meaning: str, form: str = "NAME=VALUE") -> Any:
    return _option(f"{meaning} Repeatable.", _TUNING, form)


def _switch(name: str, meaning: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=meaning, rich_help_panel=panel)


_TUNING, _HARDWARE = "Network and loss", "Hardware"
Name = Annotated[str, _option("What to call the run.")]
Device = Annotated[str | None, _option("auto, cpu, cuda or mps.", _HARDWARE)]


@app.command()
@reads_radar
def train(
    reading: ReadOptions,
    model: Annotated[str | None, _option("A network, or a run or weights to go on from.")] = None,
    data: Annotated[str | None, _option("A data set's name, or a path; sample by default.")] = None,
    preset: Annotated[str | None, _option("small (the default) or paper.")] = None,
    steps: Annotated[int | None, _option("Optimiser steps in all.")] = None,
    minutes: Annotated[float | None, _option("Training time in all.")] = None,
    resume: Annotated[str | None, _option("Carry on with this run.", metavar="RUN")] = None,
    name: Name = "",
    seed: Annotated[int | None, _option("Decides first weights and batches; 0 by default.")] = None,
    frames_in: Annotated[int | None, _option("Input frames.")] = None,
    frames_out: Annotated[int | None, _option("Forecast frames.")] = None,
    leave_out: Annotated[list[str] | None, _option("Skip events whose ids start so.")] = None,
    init: Annotated[
        str | None, _option("Shipped model, run or file to fine-tune.", _TUNING)
    ] = None,
    option: Annotated[list[str] | None, _pairs("Change the network: hidden=64,64.")] = None,
    recipe: Annotated[list[str] | None, _pairs("Change the recipe: lr=1e-3, batch=4.")] = None,
    loss: Annotated[str | None, _option("Such as mse, mae+mse, cross-entropy.", _TUNING)] = None,
    remedy: Annotated[
        list[str] | None, _pairs("Add adversarial, perceptual or advection.", "NAME[=WEIGHT]")
    ] = None,
    no_augment: Annotated[bool, _switch("--no-augment", "No flips or zooms.", _TUNING)] = False,
    checks: Annotated[int | None, _option("Validations in the run; 10.", _TUNING)] = None,
    patience: Annotated[int | None, _option("Validations with no gain; 10.", _TUNING)] = None,
    validation_windows: Annotated[int | None, _option("Windows in each; 64.", _TUNING)] = None,
    device: Device = None,
    devices: Annotated[int | None, _option("GPUs, or CPU processes, to use.", _HARDWARE)] = None,
    no_mixed_precision: Annotated[
        bool, _switch("--no-mixed-precision", "Train in float32.", _HARDWARE)
    ] = False,
    no_cuda_graph: Annotated[
        bool, _switch("--no-cuda-graph", "Launch each kernel by itself.", _HARDWARE)
    ] = False,
    prepare: Annotated[
        bool, _switch("--prepare", "Only make the run and print its id, for --resume.", _HARDWARE)
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Train a network in the foreground. Ctrl-C stops it so that it can be resumed."""
    from echocast.training.fit import fit

    chosen = {
        "model": model, "data": data, "preset": preset, "init": init, "seed": seed,
        "steps": steps, "minutes": minutes, "frames_in": frames_in, "frames_out": frames_out,
        "checks": checks, "patience": patience, "validation_windows": validation_windows,
        "device": device, "devices": devices, "loss": loss,
        "leave_out": leave_out and tuple(leave_out),
        "reading": None if reading == NO_OPTIONS else reading,
        "options": option and dict(_split(pair, "--option") for pair in option),
        "recipe": recipe and dict(_split(pair, "--recipe") for pair in recipe),
        "remedies": remedy and dict(map(_auxiliary_loss, remedy)),
        "augment": False if no_augment else None,
        "mixed_precision": False if no_mixed_precision else None,
        "cuda_graph": False if no_cuda_graph else None,
    }  # fmt: skip
    given = {key: value for key, value in chosen.items() if value not in (None, [])}
    run = _resumed(resume, given, name) if resume else _new(given, name, prepare)
    if prepare:
        print_json({"id": run.id}) if json else typer.echo(run.id)
    elif run.kind == "fine-tune":
        from echocast.studies.fine_tuning import fine_tune

        _work_on(run, fine_tune, json)
    else:
        _work_on(run, fit, json)


@app.command("fine-tune")
@reads_radar
def fine_tune(
    folder: Annotated[str, typer.Argument(help="Your radar files: several days, if you can.")],
    reading: ReadOptions,
    minutes: Annotated[float, typer.Option(help="Training time.")] = 5.0,
    model: Annotated[
        str | None, typer.Option(help="A shipped model, run or weights file; echonet by default.")
    ] = None,
    name: Name = "",
    device: Device = None,
    json: JsonFlag = False,
) -> None:
    """Fine-tune on your radar, and report skill before and after on days that were held out."""
    from echocast.studies import fine_tuning
    from echocast.training.runs import create_run

    settings = fine_tuning.fine_tune_settings(folder, minutes, model, reading, device or "auto")
    _check(settings)
    settings.open_source().require("test")
    _work_on(create_run(settings, name, kind="fine-tune"), fine_tuning.fine_tune, json)


def _new(given: dict[str, Any], name: str, elsewhere: bool) -> "Run":
    from echocast.networks.registry import NETWORKS
    from echocast.training.engine.launch import launched_rank
    from echocast.training.runs import create_run
    from echocast.training.settings import RunSettings, starting_from

    if launched_rank() is not None:
        raise InputError("Make the run with --prepare first, then launch --resume RUN.")
    model = given.pop("model", None) or given.get("init")
    if not model:
        raise InputError(f"Give --model (one of: {', '.join(NETWORKS)}) or --resume RUN.")
    if model.lower() in NETWORKS:
        settings = RunSettings(model.lower(), **given)
    else:
        settings = replace(starting_from(model), **given)
    _check(settings, elsewhere)
    return create_run(settings, name)


def _check(settings: "RunSettings", elsewhere: bool = False) -> None:
    from echocast.training.plan import check_settings, device_note, training_device

    check_settings(settings)
    if not elsewhere:  # A cluster's login machine has no GPU.
        training_device(settings, settings.devices)
        if note := device_note(settings):
            typer.echo(note, err=True)


def _resumed(wanted: str, given: dict[str, Any], name: str) -> "Run":
    from echocast.data.sources import SOURCE_NAMES
    from echocast.training.runs import find_run
    from echocast.training.settings import absolute_path

    run = find_run(wanted)
    run.check_resumable()
    if "data" in given:
        given["data"] = absolute_path(given["data"], SOURCE_NAMES)
    changes = {key: value for key, value in given.items() if value != getattr(run.settings, key)}
    for key in changes:
        if key not in CHANGEABLE_ON_RESUME:
            raise InputError(
                f"{run.name} cannot change its {flag(key)} as it resumes. "
                f"Start a new run from its weights with --model {run.id}."
            )
    if "minutes" in given and "steps" not in given:
        changes["steps"] = None
    if "steps" in given and "minutes" not in given:
        changes["minutes"] = None
    if (settings := replace(run.settings, **changes)) != run.settings:
        if run.status().active:
            raise InputError(f"{run.name} is already running. Stop it first.")
        run = replace(run, settings=settings).save()
    return run.rename(name) if name else run


def _work_on(run: "Run", work: Callable[["Run", Progress], object], json: bool) -> None:
    from echocast.training.engine.launch import launched_rank
    from echocast.training.summary import describe_scores, describe_state, overview

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A second Ctrl-C does not wait.
        (run.folder / "stop").touch()

    if launched_rank():
        work(run, silent)
        return
    typer.echo(f"Run {run.id}. {run.settings.open_source().describe()}", err=True)
    signal.signal(signal.SIGINT, stop)
    try:
        with progress_bar("Training") as progress:
            work(run, progress)
    except Stopped:
        typer.echo(f"Stopped. Carry on with: echocast train --resume {run.id}", err=True)
        raise typer.Exit(130) from None
    skill = run.read_json("skill")
    if json:
        print_json(overview(run) | {"facts": run.read_json("facts"), "skill": skill})
        return
    lines = [describe_state(run, run.status()), skill.get("verdict") or describe_scores(run)]
    for model, row in skill.get("scores", {}).items():
        shown = (f"{name} {value:.3f}" for name, value in row.items() if value is not None)
        lines.append(f"  {model:12}{', '.join(shown)}")
    lines += skill.get("notes", [])
    typer.echo("\n".join([*lines, f"Weights: {run.weights}", f"Use them with --model {run.id}"]))


def _split(pair: str, option: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise InputError(f"{option} takes NAME=VALUE, got {pair!r}.")
    return name.strip(), value.strip()


def _auxiliary_loss(text: str) -> tuple[str, float]:
    from echocast.training.settings import AUXILIARY_LOSSES

    name, _, weight = text.partition("=")
    try:
        return name, float(weight) if weight else AUXILIARY_LOSSES.get(name, 0)
    except ValueError:
        raise InputError(f"--remedy takes NAME or NAME=WEIGHT, got {text!r}.") from None
