"""Choosing a study, starting it again on other data, and following it."""

from pathlib import Path

import streamlit as st

from echocast.studies.cached.training import RADAR_LOSS, STEPS
from echocast.studies.papers.catalogue import STUDIES
from echocast.studies.papers.reruns import Rerun, list_reruns
from echocast.ui.shell.access import may_read
from echocast.ui.shell.job_cards import JobCard, job_cards
from echocast.ui.shell.layout import persistent_key, plain, user_errors
from echocast.ui.state.cases import source_options, source_picker

QUICK_STEPS = 300


def pick_study() -> str:
    """The study's name, which lives in the URL."""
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
                "Most test forecasts",
                1,
                100_000,
                None,
                placeholder="The usual",
                **persistent_key("study-cases"),
            )
        rerun = Rerun(study, data, options.to_dict(), steps, seed=seed, cases=cases)
        if st.button("Run study", type="primary", width="stretch", icon=":material/play_arrow:"):
            with st.spinner("Reading the data"):
                rerun.plan()
            rerun.start()
        networks = sum(len(experiment.variants) for experiment in STUDIES[study].experiments)
        st.caption(
            f"It trains {networks} networks, one after another. An experiment that needs digits "
            "when you chose radar, or the reverse, uses bundled data."
        )


def visible_reruns(study: str) -> list[Rerun]:
    """The reruns, without those on data that this visitor may not read."""
    return [rerun for rerun in list_reruns(study) if not rerun.data or may_read(rerun.data)]


def describe_rerun(rerun: Rerun) -> str:
    """What tells one rerun from another."""
    text = f"{Path(rerun.data).name or 'bundled data'}, {rerun.budget}, seed {rerun.seed}"
    text += f", batches of {rerun.batch}" if rerun.batch else ""
    text += f", {rerun.radar_loss or 'preset'} loss" if rerun.radar_loss != RADAR_LOSS else ""
    return text + (f", {rerun.cases} test forecasts" if rerun.cases else "")


def unfinished_reruns(study: str) -> None:
    """A card for each."""
    reruns = [rerun for rerun in visible_reruns(study) if not rerun.finished]
    job_cards([JobCard(one.job, describe_rerun(one), one.start) for one in reruns])
