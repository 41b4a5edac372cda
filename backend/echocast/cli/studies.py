"""`echocast study`, and the options that `echocast weights` shares with it."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from echocast.cli.console import JsonFlag, app, print_json, print_table, progress_bar
from echocast.cli.reading import reads_radar
from echocast.data.options import ReadOptions

if TYPE_CHECKING:
    from echocast.jobs.pool import WorkerPool
    from echocast.studies.papers.findings import Findings

Steps = Annotated[int | None, typer.Option(help="Optimiser steps for each network.")]
Minutes = Annotated[
    float | None, typer.Option(help="Training time for each network, in place of steps.")
]
Batch = Annotated[int | None, typer.Option(help="Windows in a step; each recipe's by default.")]
Seed = Annotated[int, typer.Option(help="Decides first weights and batches.")]
RadarLoss = Annotated[
    str, typer.Option(help="The loss on radar: threshold-weighted by default, preset, mse, ...")
]
Cases = Annotated[int | None, typer.Option(min=1, help="The most test forecasts for each model.")]
Jobs = Annotated[int, typer.Option(help="Worker processes, each taking one run after another.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Deadline = Annotated[
    float | None, typer.Option(metavar="MINUTES", min=0, help="Begin no further run after this.")
]


@app.command()
@reads_radar
def study(
    name: Annotated[str, typer.Argument(help="convlstm, vae, adaptive-convlstm, ui-lstm or all.")],
    reading: ReadOptions,
    data: Annotated[str, typer.Option(help="A data set or path; bundled data by default.")] = "",
    steps: Steps = None,
    minutes: Minutes = None,
    batch: Batch = None,
    seed: Seed = 0,
    radar_loss: RadarLoss = "",
    cases: Cases = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Reuse and keep the models here.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write NAME.json here.")
    ] = None,
    jobs: Jobs = 1,
    deadline: Deadline = None,
    device: Device = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Rerun a paper's experiments with equal budgets, and say whether its claims held."""
    from echocast.data.sources import SOURCE_NAMES
    from echocast.studies.cached.training import Budget
    from echocast.studies.papers.catalogue import STUDIES
    from echocast.studies.papers.driver import run_studies
    from echocast.studies.papers.reruns import StudyRequest, create_rerun
    from echocast.training.settings import absolute_path

    pool = worker_pool(jobs, deadline)
    source, loss = data and absolute_path(data, SOURCE_NAMES), chosen_loss(radar_loss)
    steps = Budget(steps, minutes=minutes).or_usual().steps
    requests = {
        one: StudyRequest(one, source, reading.to_dict(), steps, batch, seed, cases, loss, minutes)
        for one in (STUDIES if name.lower() == "all" else [name.lower()])
    }
    plans = {one: request.plan() for one, request in requests.items()}
    with progress_bar("Training and scoring") as progress:
        found = run_studies(plans, weights=weights, pool=pool, device=device, progress=progress)
    for findings, request in zip(found, requests.values(), strict=True):
        if out:
            findings.save(out)
        findings.save(create_rerun(request).folder)
    if as_json:
        print_json([one.to_json() for one in found] if len(found) > 1 else found[0].to_json())
    else:
        for findings in found:
            _print(findings)


def chosen_loss(typed: str) -> str | None:
    """The loss that `--radar-loss` means; None leaves it to each preset."""
    from echocast.studies.cached.training import RADAR_LOSS

    return None if typed == "preset" else typed or RADAR_LOSS


def worker_pool(jobs: int, deadline: float | None, stop_after: float | None = None) -> "WorkerPool":
    """The workers for `--jobs`, with limits given in minutes from now."""
    from echocast.jobs.pool import WorkerPool

    def at(minutes: float | None) -> float:
        return math.inf if minutes is None else time.monotonic() + 60 * minutes

    return WorkerPool(jobs, at(deadline), lambda line: typer.echo(line, err=True), at(stop_after))


def _print(findings: "Findings") -> None:
    from echocast.studies.papers.findings import claim_rows, model_rows

    for outcome in findings.outcomes:
        typer.secho(f"\n{outcome.title}", bold=True)
        print_table(model_rows(outcome))
        print_table(claim_rows(outcome))
        for aspect, paper, ours in outcome.differences:
            typer.echo(f"{aspect}: {ours}" + (f" (Paper: {paper})" if paper else ""))
        typer.echo("\n".join([f"Baseline: {outcome.floor}.", *outcome.notes]))
    typer.secho(f"\n{findings.summary()}", bold=True)
