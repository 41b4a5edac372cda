"""`echocast qpe` and `echocast biogas`: the two quantum simulations."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from echocast.cli.console import JsonFlag, app, print_json, progress_bar
from echocast.errors import InputError
from echocast.storage import write_bytes

if TYPE_CHECKING:
    from echocast.quantum.biogas import BiogasStudy
    from echocast.quantum.table import PlantTable


@app.command()
def qpe(
    phase: Annotated[str, Option(help="In turns: 0.375, 3/8 or 0,375.")] = "3/8",
    qubits: Annotated[int, Option(help="Counting qubits, 1 to 20.")] = 3,
    unitary: Annotated[
        str, Option(help="In place of --phase: a preset such as T, or a matrix such as '0,1;1,0'.")
    ] = "",
    state: Annotated[
        str, Option(help="Input amplitudes. Default: the eigenstate with the largest phase.")
    ] = "",
    readout_error: Annotated[float, Option(help="The chance that a measured bit flips.")] = 0,
    shots: Annotated[int, Option(help="Also sample this many measurements.")] = 0,
    seed: int = 0,
    qasm: Annotated[Path | None, Option(help="Write the circuit as OpenQASM 3.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Simulate quantum phase estimation."""
    from echocast.quantum.phase import bits, distribution, likeliest, sample
    from echocast.quantum.phase_circuit import phase_circuit
    from echocast.quantum.phase_estimation.notation import parse_matrix, parse_phase
    from echocast.quantum.unitary import Unitary

    gate = Unitary.from_text(unitary) if unitary else Unitary.phase_gate(parse_phase(phase))
    amplitudes = parse_matrix(state) if state else gate.eigenstates[:, -1]
    chances = distribution(gate.spectrum(amplitudes), qubits, readout_error=readout_error)
    counts = sample(chances, shots, seed=seed) if shots else None
    if qasm:
        write_bytes(qasm, phase_circuit(gate, amplitudes, qubits).to_qasm().encode())
    if as_json:
        sampled = {} if counts is None else {"counts": counts.tolist()}
        print_json({"probabilities": chances.tolist(), **sampled})
        return
    width = max(qubits, 4)
    typer.echo("Simulated outcomes, likeliest first. Qubit 0 is the rightmost bit.")
    typer.echo(
        f"{'bits':>{width}} {'m':>8} {'phase':>10} {'chance':>9}{'    shots' if shots else ''}"
    )
    for m in likeliest(chances, 8):
        seen = "" if counts is None else f" {counts[m]:8}"
        typer.echo(
            f"{bits(m, qubits):>{width}} {m:8} {m / 2**qubits:10.7g} {chances[m]:9.6f}{seen}"
        )


@app.command()
def biogas(
    file: Annotated[
        Path | None, typer.Argument(help="A daily CSV or .xlsx table. Default: a simulated plant.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Download and use the public record.")] = False,
    target: Annotated[str, Option(help="The column to predict.")] = "",
    inputs: Annotated[list[str] | None, Option("--input", help="An input column; up to 5.")] = None,
    models: Annotated[str, Option(help="Comma-separated. Default: all.")] = "",
    days: Annotated[int, Option(help="Days in the window; 1 is the single day.")] = 3,
    next_day: Annotated[bool, Option("--next-day", help="Forecast a day ahead.")] = False,
    smoothing: Annotated[float, Option(help="Today's weight in the smoothing.")] = 0.3,
    lagged: Annotated[bool, Option("--lagged-output", help="Input yesterday's output.")] = False,
    change: Annotated[bool, Option("--predict-change", help="Learn the day's change.")] = False,
    shift: Annotated[bool, Option("--parameter-shift", help="In place of autograd.")] = False,
    shots: Annotated[int, Option(help="Measurements per read-out; 0 is exact.")] = 0,
    seeds: int = 5,
    epochs: int = 100,
    challenge: Annotated[bool, Option("--challenge", help="Try to beat persistence.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Train a simulated quantum CNN and its baselines on a biogas plant's daily record."""
    from echocast.quantum.biogas import MODELS, challenge_persistence, run_study
    from echocast.quantum.settings import Settings

    settings = Settings(
        target, tuple(inputs or ()), days, next_day, smoothing, lagged, change, shift, shots,
        seeds, epochs,
    )  # fmt: skip
    table = _open_table(file, public)
    for remark in table.remarks:
        typer.echo(remark, err=True)
    names = [name.strip().lower() for name in models.split(",")] if models else list(MODELS)
    with progress_bar("Training") as progress:

        def watch(title: str, done: float, losses: object) -> None:
            progress(round(1000 * done), 1000)

        attempt = challenge_persistence(table, settings, watch) if challenge else None
        study = attempt.winner if attempt else run_study(table, settings, names, watch)
    if as_json:
        tried = {"candidates": attempt.candidates.to_dict("records")} if attempt else {}
        print_json(_report(table, study) | tried)
        return
    typer.echo(f"{table.name}: {study.settings.target} from {', '.join(study.samples.inputs)}")
    typer.echo(f"Scores on {study.samples.within('test').sum()} test days; circuits are simulated.")
    typer.echo(study.scores().rename(index=MODELS).to_string(float_format="%.2f", na_rep="-"))
    if attempt:
        typer.echo(f"\n{attempt.candidates.to_string(index=False)}\n\n{attempt.verdict()}")


def _open_table(file: Path | None, public: bool) -> "PlantTable":
    from echocast.quantum import plants
    from echocast.quantum.table import read_table

    if public:
        from echocast.data.files.downloads import fetch

        if file:
            raise InputError("Give a file or --public, not both.")
        file = fetch(plants.PUBLIC_URL, plants.PUBLIC_SHA256, plants.PUBLIC_FILE)
        typer.echo(plants.PUBLIC_CREDIT, err=True)
    return read_table(file) if file else plants.simulated_plant()


def _report(table: "PlantTable", study: "BiogasStudy") -> dict[str, Any]:
    scores = study.scores().assign(validation_accuracy=study.scores("validation")["accuracy"])
    return json.loads(scores.to_json()) | {
        "simulated_data": table.simulated,
        "settings": asdict(study.settings),
        "bad_cells": [asdict(cell) for cell in table.bad_cells],
    }
