"""A simulated quantum CNN that estimates a biogas plant's daily output."""

import streamlit as st

from echocast.ui.quantum_cnn.controls import settings_controls, table_choice
from echocast.ui.quantum_cnn.views import VIEWS, introduce
from echocast.ui.shell.layout import page, persistent_key

with page("Quantum CNN", "Five qubits estimate a plant's biogas. A simulation on this computer."):
    names = list(VIEWS)
    view = st.segmented_control(
        "View",
        names,
        default=names[0],
        required=True,
        label_visibility="collapsed",
        **persistent_key("biogas-view"),
    )
    if table := table_choice():
        introduce(table)
        VIEWS[view](table, settings_controls(table))
