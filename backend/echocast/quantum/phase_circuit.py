"""The phase-estimation circuit: its stages, their simulation and their OpenQASM 3."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from echocast.quantum.gates import (
    Amplitudes,
    Gate,
    inverse,
    inverse_qft,
    matching,
    to_basis_states,
)
from echocast.quantum.phase import check_qubits
from echocast.quantum.unitary import Unitary


@dataclass(frozen=True)
class CircuitStage:
    """A titled group of gates, which the page shows as one step."""

    title: str
    gates: list[Gate]


@dataclass(frozen=True)
class PhaseCircuit:
    """Counting qubits come first, then the target's."""

    counting: int
    targets: int
    stages: list[CircuitStage]

    def simulate(self) -> list[Amplitudes]:
        """Run gate by gate. Gives the (target, outcome) amplitudes after each stage."""
        from echocast.quantum.statevector import run, zero_state

        state = zero_state(self.counting + self.targets)
        states = []
        for stage in self.stages:
            state = run(stage.gates, state)
            states.append(state.numpy().reshape(2**self.targets, 2**self.counting))
        return states

    def to_qasm(self) -> str:
        """An OpenQASM 3 program whose register `outcome` holds m."""
        lines = [
            "OPENQASM 3.0;",
            'include "stdgates.inc";',
            f"// Phase estimation. The phase is about outcome / {2**self.counting}; "
            "bit 0 is the least significant.",
            f"qubit[{self.counting}] counting;",
            f"qubit[{self.targets}] work;",
            f"bit[{self.counting}] outcome;",
        ]
        for stage in self.stages:
            lines += ["", f"// {stage.title}", *map(self._statement, stage.gates)]
        return "\n".join([*lines, "outcome = measure counting;", ""])

    def _statement(self, gate: Gate) -> str:
        modifiers = "".join("ctrl @ " if value else "negctrl @ " for _, value in gate.controls)
        angle = "" if gate.angle is None else f"({gate.angle!r})"
        qubits = [
            f"counting[{qubit}]" if qubit < self.counting else f"work[{qubit - self.counting}]"
            for qubit in (*(qubit for qubit, _ in gate.controls), *gate.qubits)
        ]
        return f"{modifiers}{gate.name}{angle} {', '.join(qubits)};"


def phase_circuit(unitary: Unitary, state: ArrayLike, qubits: int) -> PhaseCircuit:
    """Phase estimation of `unitary` on the input `state`, with `qubits` counting qubits."""
    check_qubits(qubits)
    target = range(qubits, qubits + unitary.qubits)
    diagonalise = to_basis_states(unitary.eigenstates, target)
    stages = [
        CircuitStage("Prepare", inverse(to_basis_states(unitary.state(state)[:, None], target))),
        CircuitStage("Hadamards", [Gate("h", (qubit,)) for qubit in range(qubits)]),
    ]
    for qubit in range(qubits):
        # In its eigenbasis, any power of U is one phase for each eigenstate.
        kicks = [
            Gate("p", (qubit,), math.tau * (phase * 2**qubit % 1), matching(index, target))
            for index, phase in enumerate(unitary.phases.tolist())
            if phase
        ]
        stages.append(
            CircuitStage(
                f"Controlled U to the power {2**qubit}", diagonalise + kicks + inverse(diagonalise)
            )
        )
    stages += [CircuitStage("Inverse QFT", inverse_qft(qubits)), CircuitStage("Measure", [])]
    return PhaseCircuit(qubits, unitary.qubits, stages)
