"""Phase estimation's other views: the circuit step by step, its precision, and a storm's shift."""

import numpy as np
import streamlit as st

from echocast.plots.charts import phase as charts
from echocast.plots.charts.circuits import dials_svg, phase_circuit_svg
from echocast.quantum.phase import Floats, bits, likeliest
from echocast.quantum.phase_circuit import phase_circuit
from echocast.quantum.phase_estimation.precision import plan_by_confidence, plan_by_resolution
from echocast.quantum.phase_estimation.shift import read_shift, shifted
from echocast.quantum.unitary import Unitary
from echocast.ui.phase_estimation.controls import DEFAULTS, PhaseSetup, setting
from echocast.ui.shell.layout import show_charts

STEP_QUBITS = 6
STORM_PIXELS, STORM_STEPS, STORM_WAVES = 128, 2, 16
_STAGES = {
    "Prepare": "the counting qubits start at 0, and the target holds the input state.",
    "Hadamards": "every outcome now has the same amplitude and the same phase.",
    "Inverse QFT": "amplitudes add up at the outcomes nearest the phase, and cancel elsewhere.",
    "Measure": "each outcome appears with the square of its amplitude as its probability.",
}


def _go_to(stage: int) -> None:
    st.session_state["stage"] = stage


def step_through(setup: PhaseSetup) -> None:
    """The counting register after each stage, from a gate-by-gate simulation."""
    qubits = min(setup.qubits, STEP_QUBITS)
    circuit = phase_circuit(setup.unitary, setup.state, qubits)
    last = len(circuit.stages) - 1
    with st.container(horizontal=True, vertical_alignment="center"):
        back, forth = st.container(width="content"), st.container(width="content")
        chosen = st.slider(
            "Stage", 0, max(last, st.session_state.get("stage", 0)), **setting("stage")
        )
    stage = min(chosen, last)
    back.button(
        "Back", icon=":material/arrow_back:", disabled=not stage, on_click=_go_to, args=(stage - 1,)
    )
    forth.button(
        "Next",
        icon=":material/arrow_forward:",
        type="primary",
        disabled=stage == last,
        on_click=_go_to,
        args=(stage + 1,),
    )
    st.markdown(phase_circuit_svg(qubits, stage), unsafe_allow_html=True)
    title = circuit.stages[stage].title
    kickback = f"outcomes whose bit {stage - 2} is 1 turn by {2 ** max(stage - 2, 0)} × the phase."
    st.markdown(f"##### {title}: {_STAGES.get(title, kickback)}")
    with st.spinner("Starting the simulator"):
        states = circuit.simulate()
    _register(setup.unitary, states[0][:, 0], states[stage])
    if stage == last:
        chances = np.square(np.abs(states[-1])).sum(0)
        listed = (f"**{bits(m, qubits)}**: {chances[m]:.1%}" for m in likeliest(chances, 4))
        st.markdown(f"Likeliest, before any read-out noise: {', '.join(listed)}")
    limit = f" Shown for {qubits} counting qubits, so that every dial fits."
    st.caption(
        "Under each dial: the amplitude's size and its phase. Simulated gate by gate."
        + (limit if qubits < setup.qubits else "")
    )


def _register(unitary: Unitary, start: np.ndarray, amplitudes: np.ndarray) -> None:
    """A row of dials for each eigenstate in the input, without that one's overall phase."""
    rows = unitary.eigenstates.conj().T @ amplitudes
    weights = unitary.eigenstates.conj().T @ start
    present = np.flatnonzero(np.abs(weights) > 1e-7)
    for index in present:
        if len(present) > 1:
            share = abs(weights[index]) ** 2
            st.markdown(f"Where the target has phase {unitary.phases[index]:.4g} ({share:.0%}):")
        dials = dials_svg(rows[index] * abs(weights[index]) / weights[index])
        st.markdown(dials, unsafe_allow_html=True)


def how_sure(setup: PhaseSetup) -> None:
    """Chance and error against phase, qubits, repetitions and amplification."""
    phase, qubits = setup.spectrum[0][0], setup.qubits
    st.markdown(f"For an eigenstate of phase **{phase:.6g}**, **{qubits}** qubits and no noise.")
    show_charts(charts.best_chance_chart(phase, qubits), charts.error_chart(phase, qubits))
    show_charts(charts.repetition_chart(phase, qubits), charts.amplification_chart(phase, qubits))
    st.caption(
        "Errors are measured around the circle. From repeated shots take the commonest outcome, "
        "never the mean. Amplification turns the state by a fixed angle each round, so it "
        "overshoots an outcome that is already likely, and it needs a way to mark that outcome."
    )


def planner(setup: PhaseSetup) -> None:
    """From precision and confidence to counting qubits, by both rules."""
    left, right = st.columns(2)
    precision = left.number_input(
        "Precision ε, in turns", 1e-9, 0.25, step=0.001, format="%g", **setting("precision")
    )
    confidence = right.number_input(
        "Confidence 1 − η, in %", 50.0, 99.99, step=1.0, format="%g", **setting("confidence")
    )
    rules = (
        (
            "By resolution alone",
            r"t = \lceil \log_2 (1/\varepsilon) \rceil + 1",
            plan_by_resolution(precision),
        ),
        (
            "With a chosen confidence",
            r"t = \lceil \log_2 (1/\varepsilon) \rceil + \lceil \log_2 (2 + 1/(2\eta)) \rceil",
            plan_by_confidence(precision, confidence / 100),
        ),
    )
    for column, (title, formula, plan) in zip(st.columns(2, border=True), rules, strict=True):
        column.metric(title, f"{plan.qubits} qubits")
        column.latex(formula)
        verdict = "meets" if plan.worst_chance >= confidence / 100 else "falls short of"
        column.markdown(
            f"At the worst phase, one shot lands within ε with probability "
            f"**{plan.worst_chance:.2%}**, which {verdict} your {confidence:g}%. "
            f"The circuit applies U {2**plan.qubits - 1:,} times."
        )


@st.cache_data(show_spinner=False)
def _storm_frames() -> tuple[Floats, Floats]:
    from echocast.data.cases import DEFAULT_CASE
    from echocast.data.datasets.sample import default_issue

    radar = DEFAULT_CASE.load()
    issue = default_issue(radar)
    top, left = ((size - STORM_PIXELS) // 2 for size in radar.shape[1:])
    frames = radar.values[[issue, issue + STORM_STEPS], top:, left:][
        :, :STORM_PIXELS, :STORM_PIXELS
    ]
    earlier, later = np.nan_to_num(frames).clip(0).astype(float)
    return earlier, later


def storm_shift(setup: PhaseSetup) -> None:
    """A shifted image is a phase change in Fourier space."""
    st.markdown(
        "**A shifted image is a phase change in Fourier space.** Moving an N-pixel image by d "
        "turns wave k by k·d/N: the pattern that phase estimation of the shift operator leaves on "
        "its counting qubits. An inverse QFT on each axis reads d. "
        "This is a simulation, and claims no quantum speed-up."
    )
    earlier, later = _storm_frames()
    with st.container(horizontal=True, gap="large"):
        options = [DEFAULTS["later"], "The real storm, 10 min later"]
        exact = st.radio("Second frame", options, **setting("later", "")) == options[0]
        east = st.slider("Pixels east", -16, 16, disabled=not exact, **setting("east"))
        south = st.slider("Pixels south", -16, 16, disabled=not exact, **setting("south"))
    later = shifted(earlier, east, south) if exact else later
    reading = read_shift(earlier, later, longest_waves=None if exact else STORM_WAVES)
    across, down = reading.displacement
    st.markdown(
        f"#### Measured shift: {abs(across)} {'west' if across < 0 else 'east'} and {abs(down)} "
        f"{'north' if down < 0 else 'south'}, in pixels, "
        f"with probability {reading.chances.max():.1%}"
    )
    show_charts(
        charts.frame_picture("1. Real radar (dBZ)", earlier),
        charts.frame_picture("2. Shifted copy" if exact else "2. Ten minutes later", later),
        charts.phase_picture(reading),
        charts.outcome_picture(reading),
    )
    st.caption(
        "Radar: Deutscher Wetterdienst, 13 May 2018. The phases come from a classical FFT and are "
        "loaded into two 7-qubit registers. A real storm also grows and decays, which scrambles "
        f"short waves, so only wave numbers up to {STORM_WAVES} are used; its peak is broad."
    )
