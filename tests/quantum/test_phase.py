import math
import subprocess
import sys

import numpy as np
import pytest

from echocast import InputError
from echocast.data.cases import DEFAULT_CASE
from echocast.forecasting.extrapolation.motion import estimate_motion
from echocast.quantum.phase import bits, circular_error, distribution, sample
from echocast.quantum.phase_estimation import precision
from echocast.quantum.phase_estimation.notation import parse_matrix, parse_number, parse_phase
from echocast.quantum.phase_estimation.shift import read_shift, shifted
from echocast.quantum.unitary import PRESETS, Unitary

THIRD = [0.015625, 0.031622, 0.174940, 0.687838, 0.046875, 0.018619, 0.012560, 0.011922]


@pytest.mark.parametrize(
    ("phase", "qubits", "expected"),
    [
        (1 / 8, 3, {1: 1}),
        (1 / 3, 3, dict(enumerate(THIRD))),
        (1 / 16, 3, {0: 0.410533, 1: 0.410533}),
        (0.97, 3, {0: 0.826743, 7: 0.084686}),
        (0.3, 5, {9: 0.254867, 10: 0.573081}),
        (Unitary.phase_gate(3 / 8).spectrum([0.5, 0.75**0.5]), 3, {0: 0.25, 3: 0.75}),
    ],
)
def test_worked_distributions(phase, qubits, expected):
    chances = distribution(phase, qubits)
    assert {m: chances[m] for m in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("qubits", [1, 2, 7, 20])
def test_the_closed_form_is_the_fourier_transform_and_keeps_its_bounds(qubits):
    size = 2**qubits
    for phase in [1e-300, 1 - 2**-53, *np.random.default_rng(qubits).random(2)]:
        chances = distribution(phase, qubits)
        waves = np.exp(2j * np.pi * phase * np.arange(size))
        assert np.abs(chances - np.abs(np.fft.fft(waves) / size) ** 2).max() < 1e-8
        best = round(phase * size) % size
        assert best == chances.argmax()
        assert circular_error(best / size, phase) <= 2 ** -(qubits + 1)
        assert precision.best_chance(phase, qubits) == pytest.approx(chances[best])
        assert precision.pair_chance(phase, qubits) == pytest.approx(np.sort(chances)[-2:].sum())
        assert chances[best] >= 4 / math.pi**2


def test_read_out_noise_flips_each_bit_on_its_own():
    chances = distribution(1 / 4, 2, readout_error=0.1)
    assert dict(zip((bits(m, 2) for m in range(4)), chances, strict=True)) == pytest.approx(
        {"00": 0.09, "01": 0.81, "10": 0.01, "11": 0.09}
    )


def test_shots_approach_the_exact_chances():
    counts = sample(distribution(1 / 3, 3), 100_000)
    assert counts.sum() == 100_000
    assert counts / 100_000 == pytest.approx(THIRD, abs=0.005)


def test_both_planning_rules():
    simple, textbook = precision.plan_by_resolution(0.01), precision.plan_by_confidence(2**-7, 0.95)
    assert (simple.qubits, textbook.qubits) == (8, 11)
    assert (simple.worst_chance, textbook.worst_chance) == pytest.approx((0.920, 0.987), abs=6e-4)


def test_repetition_and_amplification():
    majorities = [precision.majority_chance(8 / math.pi**2, shots) for shots in (5, 11, 21)]
    assert majorities == pytest.approx([0.9498, 0.9911, 0.9994], abs=1e-4)
    assert precision.amplified_chance(0.25, [0, 1, 2]) == pytest.approx([0.25, 1, 0.25])


@pytest.mark.parametrize("text", ["0.375", "3/8", "0,375", " 3 / 8 ", ",375", "1.375", "−5/8"])
def test_spellings_of_a_phase(text):
    assert parse_phase(text) == 0.375


@pytest.mark.parametrize(
    "text", ["", "abc", "1/0", "nan", "1e999", "i", "9^9^9", "1,2,3", "open(1)"]
)
def test_what_is_not_a_phase_is_refused(text):
    with pytest.raises(InputError, match="not a real number"):
        parse_phase(text)


def test_spellings_of_numbers_and_matrices():
    typed = ["-0.5i", "1/√2", "exp(iπ)", "sqrt(-1)", "1+2j", "e^(2 pi i/4)"]
    assert [*map(parse_number, typed)] == pytest.approx([-0.5j, 0.5**0.5, -1, 1j, 1 + 2j, 1j])
    for text in ["0, -i\ni, 0", "0 -i; i 0", "[[0, -1j], [1j, 0]]"]:
        assert parse_matrix(text).tolist() == [[0, -1j], [1j, 0]]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1 1; 0 1", "column 2 has length 1.414"),
        ("1 1; 0 0", "columns 1 and 2 are not orthogonal"),
        ("1 0 0; 0 1 0; 0 0 1", "this one has 3"),
        ("1 0", "square"),
        ("1 0; 0", "Row 2 has 1"),
    ],
)
def test_a_matrix_that_is_no_gate_is_refused_with_the_reason(text, reason):
    with pytest.raises(InputError, match=reason):
        Unitary.from_text(text)


def test_presets_and_rounded_entries_have_their_known_phases():
    phases = {name: Unitary.from_text(name).phases for name in PRESETS}
    assert phases["T"] == pytest.approx([0, 1 / 8])
    assert phases["Cycle of 3"] == pytest.approx([0, 0, 1 / 3, 2 / 3])
    assert Unitary.from_text(".707 .707; .707 -.707").phases == pytest.approx([0, 0.5])


def test_a_shift_is_read_as_phase_estimation_reads_it():
    frame = np.random.default_rng(0).random((16, 16))
    reading = read_shift(frame, shifted(frame, east=3, south=-2))
    assert reading.displacement == (3, -2)
    assert np.fft.ifftshift(reading.chances.sum(0)) == pytest.approx(distribution(3 / 16, 4))
    assert np.fft.ifftshift(reading.turns)[0, 1] == 3 / 16


def test_the_real_storm_is_read_to_move_as_optical_flow_sees_it():
    radar = DEFAULT_CASE.load().crop(slice(31, 159), slice(50, 178))[:27]
    earlier, later = np.nan_to_num(radar.values[[24, 26]]).clip(0)
    flow = 2 * estimate_motion(radar)[earlier > 20].mean(0)
    assert read_shift(earlier, later, longest_waves=16).displacement == pytest.approx(flow, abs=1)


def test_the_closed_form_and_the_export_load_no_torch(tmp_path):
    script = (
        "import sys; from echocast.cli.quantum import qpe;"
        "import echocast.ui.phase_estimation.lessons;"
        "qpe(qasm=__import__('pathlib').Path(sys.argv[1])); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.qasm"], check=True)


def test_the_command(cli, tmp_path):
    result = cli("qpe", "--phase", "1/3", "--qubits", 3, "--qasm", tmp_path / "a.qasm", "--json")
    assert result.json == {"probabilities": pytest.approx(THIRD, abs=1e-6)}
    assert (tmp_path / "a.qasm").read_text().startswith("OPENQASM 3")
    assert "001" in cli("qpe", "--unitary", "t", "--shots", 10).stdout
    assert "1 to 20" in cli("qpe", "--qubits", 21, status=2).stderr
