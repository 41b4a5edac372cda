"""The quantum circuits written out again, gate by gate, in PennyLane and Qiskit."""

import math

import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.synthesis import synth_qft_full

NEIGHBOURS = [(0, 1), (2, 3), (1, 2), (3, 4)]
MULTI = [(NEIGHBOURS, [(0, 1), (2, 3)])]
SINGLE = [
    (NEIGHBOURS, [(0, 1)]),
    ([(1, 2), (3, 4), (2, 3), (4, 1)], [(1, 3), (2, 4)]),
    ([(3, 4), (4, 3)], [(3, 4)]),
]


def _turn(wire, angles):
    for gate, angle in zip((qml.RX, qml.RY, qml.RZ), angles, strict=True):
        gate(angle, wire)


@qml.qnode(qml.device("default.qubit", wires=5), interface="torch", diff_method="backprop")
def pennylane_filter(windows, angles, rounds):
    """Each qubit's <Z> for a batch of (sample, day, input) windows."""
    for day in windows.unbind(1):
        for wire in range(5):
            qml.RX(math.pi * day[:, wire], wire)
            qml.RY(math.pi * day[:, wire], wire)
    for (convs, pools), theta in zip(rounds, angles.split(21), strict=True):
        for p, q in convs:
            _turn(p, theta[0:3])
            _turn(q, theta[3:6])
            qml.IsingZZ(theta[6], (p, q))
            qml.IsingYY(theta[7], (p, q))
            qml.IsingXX(theta[8], (p, q))
            _turn(p, theta[9:12])
            _turn(q, theta[12:15])
        for source, sink in pools:
            _turn(sink, theta[15:18])
            _turn(source, theta[18:21])
            qml.CNOT((source, sink))
            qml.RZ(-theta[17], sink)
            qml.RY(-theta[16], sink)
            qml.RX(-theta[15], sink)
    return [qml.expval(qml.Z(wire)) for wire in range(5)]


def qiskit_phase_circuit(phase, qubits):
    """Phase estimation of a phase gate, with one controlled phase for each power."""
    circuit = QuantumCircuit(qubits + 1)
    circuit.x(qubits)
    for qubit in range(qubits):
        circuit.h(qubit)
        circuit.cp(math.tau * phase * 2**qubit, qubit, qubits)
    return circuit.compose(synth_qft_full(qubits, inverse=True), range(qubits))
