"""Phase estimation against Qiskit, and the quantum CNN against PennyLane.

Phase estimation: our closed form against Qiskit's `Statevector` of a circuit built beforehand from
elementary gates. Training step: forward, backward and Adam for one multi-filter network (one seed)
on a batch of 32 three-day windows, against `default.qubit` with batched backpropagation through
torch. Both sides encode the batch inside the step. Each pair is checked to give the same answer.
"""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from qiskit.quantum_info import Statevector

from benchmarks.harness import Row, best_of, command
from benchmarks.peers.quantum import MULTI, pennylane_filter, qiskit_phase_circuit
from echocast.quantum.biogas import run_study
from echocast.quantum.cnn.fitting import BATCH, build, step
from echocast.quantum.cnn.regressors import ENCODING_RANGE
from echocast.quantum.phase import distribution
from echocast.quantum.plants import simulated_plant
from echocast.quantum.settings import Settings
from echocast.quantum.table import parse_table

PHASE = 0.2718


def distribution_against_qiskit(qubits: int = 12) -> Row:
    circuit = qiskit_phase_circuit(PHASE, qubits)

    def theirs() -> np.ndarray:
        return Statevector(circuit).probabilities(range(qubits))

    ours = partial(distribution, PHASE, qubits)
    np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
    return Row(
        "Phase distribution", "Python", f"{qubits} qubits", best_of(ours, 50),
        peer="Qiskit Statevector", peer_seconds=best_of(theirs, 10), target=50,
    )  # fmt: skip


def step_against_pennylane() -> Row:
    seed = torch.Generator().manual_seed(0)
    windows, targets = (
        torch.rand(BATCH, 3, 5, generator=seed),
        torch.randn(1, BATCH, generator=seed),
    )
    network = build("qcnn", Settings(), 5, [seed])
    twin = deepcopy(network)
    adam, twin_adam = (torch.optim.Adam(n.parameters(), 0.01, fused=True) for n in (network, twin))

    def ours() -> float:
        return float(step(network, adam, network.prepare(windows)[None], targets))

    def theirs() -> float:
        twin_adam.zero_grad()
        scaled = windows * ENCODING_RANGE
        values = [z for angles in twin.angles[0] for z in pennylane_filter(scaled, angles, MULTI)]
        loss = (twin.head(torch.stack(values, 1).float()[None])[..., 0] - targets).square().mean()
        loss.backward()
        twin_adam.step()
        return loss.item()

    np.testing.assert_allclose([ours(), ours()], [theirs(), theirs()], rtol=1e-3)
    return Row(
        "Quantum CNN training step", "Python", f"batch of {BATCH}", best_of(ours, 100),
        peer="PennyLane default.qubit", peer_seconds=best_of(theirs, 10), target=50,
    )  # fmt: skip


def run() -> Iterator[Row]:
    yield distribution_against_qiskit()
    yield step_against_pennylane()
    for qubits in (3, 20):
        seconds = best_of(partial(distribution, PHASE, qubits))
        yield Row("Phase distribution", "Python", f"{qubits} qubits", seconds)
        timed = command("qpe", "--phase", PHASE, "--qubits", qubits, "--json")
        yield Row("echocast qpe", "command", f"{qubits} qubits", *timed)
    for days in (85, 851, 8510):
        plant = simulated_plant(days, seed=1)
        read = partial(parse_table, plant.values.to_csv().encode(), "plant.csv")
        yield Row("Read a plant's table", "Python", f"{days} days", best_of(read))
        study = partial(run_study, plant, Settings(epochs=10))
        seconds = best_of(study, 1, warm_up=days == 85)
        yield Row("Biogas study", "Python", f"{days} days", seconds, note="7 models, 10 epochs")
    yield Row("echocast biogas", "command", "851 days", *command("biogas", "--json"))
