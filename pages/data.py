"""Open radar files or a data set, and see what they hold before anything runs."""

import streamlit as st

from echocast.ui.data.datasets import benchmark_sets, gallery
from echocast.ui.data.own_files import own_files
from echocast.ui.data.summary import case_summary
from echocast.ui.shell.layout import lazy_tabs, page
from echocast.ui.state.cases import case_picker

with page("Data", "Open radar files or a data set, and see what they hold."):
    sections = {"Your files": own_files, "Benchmark sets": benchmark_sets, "Downloads": gallery}
    lazy_tabs("data-tabs", sections)
    with st.sidebar:
        case_picker()
    case_summary()
