import numpy as np
import pytest
from scipy.stats import unitary_group

from echocast.quantum.phase import distribution
from echocast.quantum.phase_circuit import phase_circuit
from echocast.quantum.phase_estimation.notation import parse_matrix
from echocast.quantum.unitary import PRESETS, Unitary

pytest.importorskip("qiskit")
import qiskit.qasm3
from qiskit.circuit.library import QFTGate
from qiskit.quantum_info import Operator, Statevector

random = np.random.default_rng(0)
CASES = [
    *((np.diag([1, np.exp(2j * np.pi * phase)]), [0, 1], 5) for phase in random.random(3)),
    *(
        (
            unitary_group.rvs(size, random_state=size),
            random.normal(size=(size, 2)) @ [1, 1j],
            qubits,
        )
        for size, qubits in [(2, 4), (4, 3), (8, 1)]
    ),
    (parse_matrix(PRESETS["CNOT"]), [0, 0, 1, 0], 2),
]


def qiskit_stages(matrix, state, qubits):
    """Qiskit's states before and after the inverse QFT, built from the matrix itself."""
    target = list(range(qubits, qubits + len(matrix).bit_length() - 1))
    vector = Statevector(
        np.kron(state / np.linalg.norm(state), np.full(2**qubits, 0.5 ** (qubits / 2)))
    )
    for qubit in range(qubits):
        power = np.linalg.matrix_power(matrix, 2**qubit)
        controlled = np.kron(np.diag([1, 0]), np.eye(len(matrix))) + np.kron(np.diag([0, 1]), power)
        vector = vector.evolve(Operator(controlled), [*target, qubit])
    return vector, vector.evolve(QFTGate(qubits).inverse(), list(range(qubits)))


@pytest.mark.parametrize(("matrix", "state", "qubits"), CASES)
def test_formula_gates_and_exported_qasm_agree_with_qiskit(matrix, state, qubits):
    unitary = Unitary.from_matrix(matrix)
    circuit = phase_circuit(unitary, state, qubits)
    kicked, final = qiskit_stages(matrix, np.array(state), qubits)
    expected = final.probabilities(range(qubits))

    *_, ours_kicked, _, ours_final = circuit.simulate()
    exported = qiskit.qasm3.loads(circuit.to_qasm())
    measured = [exported.find_bit(step.qubits[0]).index for step in exported.data[-qubits:]]
    exported.remove_final_measurements()

    assert distribution(unitary.spectrum(state), qubits) == pytest.approx(expected, abs=1e-10)
    assert kicked.equiv(Statevector(ours_kicked.ravel()))
    assert final.equiv(Statevector(ours_final.ravel()))
    assert Statevector(exported).probabilities(measured) == pytest.approx(expected, abs=1e-9)
