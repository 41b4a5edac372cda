"""Phase estimation's settings, which live in the URL, and its live chart of outcomes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from echocast.errors import InputError
from echocast.plots.charts.circuits import phase_circuit_svg
from echocast.quantum.gates import Amplitudes
from echocast.quantum.phase import MAX_QUBITS, distribution, sample
from echocast.quantum.phase_circuit import phase_circuit
from echocast.quantum.phase_estimation.notation import parse_matrix, parse_phase
from echocast.quantum.unitary import PRESETS, Spectrum, Unitary

VIEWS = ("Outcomes", "Step through", "How sure?", "Planner", "Storm shift")
PHASE_GATE, TYPED = "Phase gate", "Typed matrix"
DEFAULTS: dict[str, Any] = {
    "show": VIEWS[0],
    "gate": PHASE_GATE,
    "phase": "3/8",
    "matrix": "cos(pi/5), -sin(pi/5)\nsin(pi/5), cos(pi/5)",
    "input": "Eigenstate",
    "eigenstate": 1,
    "amplitudes": "",
    "qubits": 3,
    "shots": 0,
    "draw": 0,
    "noise": 0.0,
    "stage": 0,
    "precision": 0.01,
    "confidence": 95.0,
    "later": "Shifted copy",
    "east": 5,
    "south": -3,
}
_EXPLORER, _RESETS = "phase-explorer", "phase.resets"
_HTML, _CSS, _JS = (
    (Path(__file__).parent / "static" / f"explorer.{kind}").read_text("utf-8")
    for kind in ("html", "css", "js")
)
_explorer = st.components.v2.component("echocast_phase", html=_HTML, css=_CSS, js=_JS)


@dataclass(frozen=True, eq=False)
class PhaseSetup:
    """What the sidebar describes. `movable` says that the phase is free to drag."""

    unitary: Unitary
    state: Amplitudes
    qubits: int
    shots: int
    draw: int
    readout_error: float
    movable: bool

    @property
    def spectrum(self) -> Spectrum:
        """The input's eigenphases; a movable one comes first."""
        spectrum = self.unitary.spectrum(self.state)
        if self.movable:
            return tuple(sorted(spectrum, reverse=True))
        return spectrum


def setting(name: str, argument: str = "value") -> dict[str, Any]:
    """Arguments that give a widget its default and keep it in the URL."""
    default = {argument: DEFAULTS[name]} if argument else {}
    return {"key": name, "bind": "query-params", **default}


def _restore() -> None:
    st.session_state.update(DEFAULTS)
    st.session_state[_RESETS] = st.session_state.get(_RESETS, 0) + 1


def view_choice() -> str:
    """The row of views, and the button that restores every setting."""
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = st.segmented_control(
            "View", VIEWS, required=True, label_visibility="collapsed", **setting("show", "default")
        )
        st.button("Default settings", icon=":material/undo:", on_click=_restore)
    return view


def setup_controls() -> PhaseSetup:
    """Draw the sidebar. A typing error is raised only once every widget is there to fix it."""
    with st.sidebar:
        gate = st.selectbox("Gate U", [PHASE_GATE, *PRESETS, TYPED], **setting("gate", ""))
        text = gate
        if gate == PHASE_GATE:
            hint = "U = diag(1, exp(2πi × phase)). Type 0.375, 3/8 or 0,375."
            text = st.text_input("Phase in turns", help=hint, **setting("phase"))
        elif gate == TYPED:
            hint = "A row a line, with commas between entries such as -i, 1/sqrt(2) or exp(i*pi/4)."
            text = st.text_area("Matrix", help=hint, **setting("matrix"))
        qubits = st.number_input("Counting qubits", 1, MAX_QUBITS, **setting("qubits"))
        shots = st.number_input("Shots", 0, 100_000, step=100, **setting("shots"))
        draw = st.number_input("Random seed", 0, 10**6, **setting("draw")) if shots else 0
        noise = st.slider(
            "Read-out noise", 0.0, 20.0, step=0.5, format="%g%%", **setting("noise"),
            help="The chance that each measured bit is flipped.",
        )  # fmt: skip
        kind = st.radio("Input state", ["Eigenstate", "Superposition"], **setting("input", ""))
        typed = ""
        if kind == "Superposition":
            hint = "Of |0⟩, |1⟩, …, such as 0.5, sqrt(0.75). They are scaled to length 1."
            typed = st.text_input(
                "Amplitudes",
                placeholder="All eigenstates equally",
                help=hint,
                **setting("amplitudes"),
            )
        movable = gate == PHASE_GATE
        unitary = Unitary.phase_gate(parse_phase(text)) if movable else Unitary.from_text(text)
        if kind == "Superposition":
            state = unitary.state(
                parse_matrix(typed) if typed.strip() else unitary.eigenstates.sum(1)
            )
        else:
            state = unitary.eigenstates[:, 1 if movable else _eigenstate(unitary)]
        st.download_button(
            "Export OpenQASM 3",
            lambda: phase_circuit(unitary, state, qubits).to_qasm(),
            "phase_estimation.qasm",
            "text/plain",
            on_click="ignore",
            icon=":material/download:",
        )
    movable = movable and abs(state[1]) > 1e-6
    return PhaseSetup(unitary, state, qubits, shots, draw, noise / 100, movable)


def _eigenstate(unitary: Unitary) -> int:
    last = len(unitary.phases) - 1
    hint = "Counted from 0, in order of phase."
    number = st.number_input("Eigenstate number", 0, 15, help=hint, **setting("eigenstate"))
    if number > last:
        raise InputError(f"This gate has eigenstates 0 to {last}, so there is no number {number}.")
    return number


def _take_phase() -> None:
    if (phase := st.session_state[_EXPLORER].get("phase")) is not None:
        st.session_state["phase"] = repr(float(phase))


def outcomes(setup: PhaseSetup) -> None:
    """The distribution as bars and on the unit circle, above the circuit that gives it."""
    counts = np.zeros(0, int)
    if setup.shots:
        chances = distribution(setup.spectrum, setup.qubits, readout_error=setup.readout_error)
        counts = sample(chances, setup.shots, seed=setup.draw)
    data = {
        "spectrum": setup.spectrum,
        "qubits": setup.qubits,
        "readoutError": setup.readout_error,
        "shots": setup.shots,
        "seen": np.flatnonzero(counts).tolist(),
        "counts": counts[counts > 0].tolist(),
        "movable": bool(setup.movable),
        "resets": st.session_state.get(_RESETS, 0),
    }
    _explorer(key=_EXPLORER, data=data, on_phase_change=_take_phase)
    st.markdown(phase_circuit_svg(setup.qubits), unsafe_allow_html=True)
