"""Choosing a study, starting it again on other data, and following it."""

import streamlit as st

from echocast.studies.cached.training import STEPS
from echocast.studies.papers.catalogue import STUDIES
from echocast.studies.papers.reruns import Rerun, StudyRequest, create_rerun, list_reruns
from echocast.ui.shell.job_cards import job_cards, unreadable_cards, visible
from echocast.ui.shell.layout import persistent_key, plain, user_errors
from echocast.ui.state.cases import source_options, source_picker

QUICK_STEPS = 300


def pick_study() -> str:
    """The study's name, which is also kept in the URL."""
    asked = st.query_params.get("study")
    name = st.segmented_control(
        "Study",
        list(STUDIES),
        default=asked if asked in STUDIES else next(iter(STUDIES)),
        format_func=lambda name: STUDIES[name].title,
        required=True,
        key="study",
        label_visibility="collapsed",
    )
    assert name
    st.query_params["study"] = name
    st.subheader(STUDIES[name].question, anchor=False)
    st.caption(plain(f"Source: {STUDIES[name].paper}."))
    return name


def rerun_form(study: str) -> None:
    """The sidebar's widgets, and the button that starts the study in the background."""
    with st.sidebar, user_errors():
        st.subheader("Run it yourself", anchor=False)
        data = source_picker("study-data")
        options = source_options(data, "study")
        steps = st.number_input(
            "Steps for each model",
            1,
            1_000_000,
            QUICK_STEPS,
            100,
            help=f"`echocast study` takes {STEPS:,}. With few, most verdicts are inconclusive.",
            **persistent_key("study-steps"),
        )
        with st.expander("More settings"):
            seed = st.number_input("Seed", 0, 2**31 - 1, 0, **persistent_key("study-seed"))
            cases = st.number_input(
                "Limit on test forecasts",
                1,
                100_000,
                None,
                placeholder="The usual",
                **persistent_key("study-cases"),
            )
        request = StudyRequest(study, data, options.to_dict(), steps, seed=seed, cases=cases)
        if st.button("Run study", type="primary", width="stretch", icon=":material/play_arrow:"):
            with st.spinner("Reading the data"):
                request.plan()
            create_rerun(request).start()
        networks = sum(len(experiment.variants) for experiment in STUDIES[study].experiments)
        st.caption(
            f"It trains {networks} networks, one after another. An experiment that needs digits "
            "when you chose radar, or the reverse, uses bundled data."
        )


def unfinished_reruns(study: str) -> None:
    """A card for each rerun that has no findings, or that cannot be read."""
    job_cards([rerun for rerun in visible(list_reruns(study)) if not rerun.finished])
    unreadable_cards(Rerun)
