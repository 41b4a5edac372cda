"""Open radar files or a data set, and see what they hold before anything runs."""

import streamlit as st

from echocast.ui.cases import case_picker
from echocast.ui.datasets import benchmark_sets, gallery
from echocast.ui.findings import findings
from echocast.ui.frame import page, user_errors
from echocast.ui.own_files import own_files

with page("Data", "Open radar files or a data set, and see what they hold."):
    sections = {"Your files": own_files, "Benchmark sets": benchmark_sets, "Downloads": gallery}
    for tab, section in zip(
        st.tabs(list(sections), on_change="rerun"), sections.values(), strict=True
    ):
        if tab.open:
            with tab, user_errors():
                section()
    with st.sidebar:
        case_picker()
    findings()
