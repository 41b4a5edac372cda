"""Circuits and amplitudes as SVG. They take the colour of the text around them."""

import cmath
import math

from echocast.quantum.cnn.layouts import QUBITS, Layout
from echocast.quantum.gates import Amplitudes
from echocast.quantum.phase import bits

TEAL, ORANGE, VIOLET = "#0b7f93", "#d9480f", "#7048e8"
_ROW = 42


def phase_circuit_svg(qubits: int, stage: int | None = None) -> str:
    """The phase-estimation circuit, with stage number `stage` lit. Middle wires may be elided."""
    shown = list(range(qubits)) if qubits <= 6 else [0, 1, 2, None, qubits - 1]
    target = 26 + _ROW * len(shown)
    centres = [100, 160, *(228 + 68 * n for n in range(len(shown)))]
    centres += [centres[-1] + 88, centres[-1] + 168]
    *_, fourier, meter = centres
    parts = [_text(60, target, "target", "end"), _line(68, target, fourier - 40, target)]
    parts.append(_box(centres[0], target, target, "|u⟩", VIOLET))
    if stage is not None:
        light = f'fill="{ORANGE}" fill-opacity=".16" stroke="{ORANGE}" rx="8"'
        half = 42 if centres[stage] == fourier else 31
        size = f'width="{2 * half}" height="{target + 22}"'
        parts.insert(0, f'<rect x="{centres[stage] - half}" y="1" {size} {light}/>')
    wires, gates = [], []
    for row, qubit in enumerate(shown):
        y, x = 26 + _ROW * row, centres[2 + row]
        if qubit is None:
            gates += [_text(40, y, "⋮"), _text(centres[1], y, "⋮"), _text(x, y, "⋱")]
            continue
        power = f'U<tspan dy="-7" font-size="12">{2**qubit}</tspan>'
        wires += [_text(60, y, f"q{qubit} |0⟩", "end"), _line(68, y, meter, y)]
        gates += [
            _box(centres[1], y, y, "H", TEAL),
            _line(x, y, x, target),
            f'<circle cx="{x}" cy="{y}" r="5" fill="currentColor"/>',
            _box(x, target, target, power, VIOLET, 64 if qubit > 9 else 46),
            _meter(meter, y),
            _text(meter + 26, y, f"bit {qubit}", "start"),
        ]
    gates.append(_box(fourier, 26, target - _ROW, "QFT†", TEAL, 66))
    title = f"Phase-estimation circuit with {qubits} counting qubits"
    return _svg(meter + 80, target + 25, title, parts + wires + gates)


def filter_svg(layout: Layout) -> str:
    """One filter of the quantum CNN, from encoding to read-out."""
    rows = [26 + _ROW * qubit for qubit in range(QUBITS)]
    free, gates = [0] * QUBITS, []
    for block in layout.blocks:
        low, high = sorted(block.qubits)
        column = max(free[low : high + 1])
        free[low : high + 1] = [column + 1] * (high + 1 - low)
        x, (first, second) = 290 + 76 * column, (rows[qubit] for qubit in block.qubits)
        labels = [f"Conv {block.round + 1}"] * 2
        if block.kind == "Pool":
            labels = ["Pool " + ("↓" if second > first else "↑"), f"Pool {block.round + 1}"]
        colour = TEAL if block.kind == "Conv" else ORANGE
        if block.kind == "Conv" and high - low == 1:
            gates.append(_box(x, rows[low], rows[high], labels[0], colour, 64))
        else:
            gates.append(_line(x, first, x, second))
            ends = zip((first, second), labels, strict=True)
            gates += [_box(x, y, y, label, colour, 64) for y, label in ends]
    end, wires = 284 + 76 * max(free), []
    for qubit, y in enumerate(rows):
        wires += [_text(60, y, f"q{qubit} |0⟩", "end"), _line(68, y, end, y)]
        gates.append(_box(160, y, y, f"RX, RY of input {qubit + 1}", VIOLET, 156))
        if qubit in layout.read:
            gates += [_meter(end, y), _text(end + 26, y, "⟨Z⟩", "start")]
    return _svg(end + 64, rows[-1] + 25, f"{layout.title} circuit", wires + gates)


def dials_svg(amplitudes: Amplitudes) -> str:
    """A dial for each outcome: the hand shows its phase, and the disc its size."""
    qubits, columns = len(amplitudes).bit_length() - 1, min(len(amplitudes), 16)
    largest, parts = max(abs(amplitudes)) or 1, []
    for outcome, amplitude in enumerate(amplitudes):
        x, y = 40 + 76 * (outcome % columns), 52 + 126 * (outcome // columns)
        hand, disc = cmath.rect(30, cmath.phase(amplitude)), 30 * abs(amplitude) / largest
        parts += [
            _text(x, y - 41, bits(outcome, qubits)),
            f'<circle cx="{x}" cy="{y}" r="30" fill="none" stroke="currentColor" opacity=".4"/>',
            _text(x, y + 43, f"{abs(amplitude):.3f}"),
        ]
        if abs(amplitude) > 1e-9:
            degrees = round(math.degrees(cmath.phase(amplitude))) % 360
            parts += [
                f'<circle cx="{x}" cy="{y}" r="{disc:.1f}" fill="{TEAL}" opacity=".45"/>',
                _line(x, y, x + hand.real, y - hand.imag, 3),
                _text(x, y + 61, f"{degrees}°"),
            ]
    height = 126 * (len(amplitudes) // columns)
    return _svg(76 * columns + 4, height, "Amplitude and phase of each outcome", parts)


def _svg(width: int, height: int, title: str, parts: list[str]) -> str:
    return (
        f'<div><svg role="img" aria-label="{title}" viewBox="0 0 {width} {height}" font-size="16" '
        f'style="width:100%;max-width:max({width}px,{width / 16:.0f}vw)">'
        f"{''.join(parts)}</svg></div>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", fill: str = "currentColor") -> str:
    return f'<text x="{x}" y="{y + 5.5}" text-anchor="{anchor}" fill="{fill}">{text}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, width: float = 1.5) -> str:
    ends = f'x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"'
    return f'<line {ends} stroke="currentColor" stroke-width="{width}" stroke-linecap="round"/>'


def _box(x: int, top: int, bottom: int, label: str, fill: str, width: int = 38) -> str:
    place = f'x="{x - width / 2}" y="{top - 16}" width="{width}" height="{bottom - top + 32}"'
    return f'<rect {place} rx="6" fill="{fill}"/>' + _text(
        x, (top + bottom) / 2, label, fill="#fff"
    )


def _meter(x: int, y: int) -> str:
    needle = f"M{x - 12} {y + 7}a12 12 0 0 1 24 0M{x} {y + 7}l9 -16"
    return _box(x, y, y, "", "#566370") + (
        f'<path d="{needle}" fill="none" stroke="#fff" stroke-width="1.8"/>'
    )
