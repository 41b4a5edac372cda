"""A study's findings: the paper's claims beside our measurements."""

import json
import math

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from echocast.plots.charts import curves
from echocast.scores.bootstrap import Interval
from echocast.studies.papers.findings import (
    SHIPPED_FOLDER,
    Findings,
    Outcome,
    claim_rows,
    model_rows,
    read_findings,
)
from echocast.studies.papers.reruns import Rerun, list_reruns
from echocast.ui.shell.job_cards import visible
from echocast.ui.shell.layout import plain, text_table

_BADGES = {"held": "green", "did not hold": "red", "inconclusive": "gray"}


def study_results(study: str) -> None:
    """The findings of a user's own run, or the shipped ones."""
    own: dict[str, Rerun] = {}
    for one in visible(list_reruns(study)):
        if one.finished:
            own.setdefault(f"Your run: {one.describe()}", one)
    rerun = own.get(st.selectbox("Results", [*own, "Shipped with EchoCast"])) if own else None
    findings = rerun.findings() if rerun else read_findings(SHIPPED_FOLDER, study)
    st.markdown(f"**{findings.summary()}** A small network on other data cannot refute a paper.")
    tabs = st.tabs([outcome.title for outcome in findings.outcomes])
    for number, (tab, outcome) in enumerate(zip(tabs, findings.outcomes, strict=True)):
        with tab:
            _outcome(outcome, f"{study}-{number}")
    row = st.container(horizontal=True, vertical_alignment="center")
    _download(findings, row)
    if rerun and row.button("Delete this run"):
        rerun.job.delete()
        st.rerun()
    row.caption(plain(f"Measured on {findings.made} by echocast study {study}."))


def _download(findings: Findings, row: DeltaGenerator) -> None:
    row.download_button(
        "Results as JSON",
        lambda: json.dumps(findings.to_json(), indent=2),
        f"{findings.study}.json",
        "application/json",
        on_click="ignore",
        icon=":material/download:",
    )


def _outcome(outcome: Outcome, key: str) -> None:
    claims = [{head: plain(cell) for head, cell in row.items()} for row in claim_rows(outcome)]
    for row, test in zip(claims, outcome.tests, strict=True):
        row["Verdict"] = f":{_BADGES[test.verdict]}-badge[{test.verdict}] {test.reason}"
    st.table(claims, border="horizontal", hide_index=True)
    rule = (
        "A gain above zero favours the claim. It is inconclusive if its interval holds zero, "
        f"or if the claimed winner did not beat the baseline: {outcome.floor}."
    )
    st.caption(plain(" ".join([rule, *outcome.notes])))

    st.subheader("How this differs from the paper", anchor=False)
    heads = ("Aspect", "Paper (quoted)", "Here")
    text_table(dict(zip(heads, row, strict=True)) for row in outcome.differences)

    st.subheader("The models", anchor=False)
    label = st.selectbox("Score", list(outcome.standings[0].scores), key=f"score-{key}", width=320)
    found = {
        one.title: Interval(*(math.nan if end is None else end for end in one.scores[label]))
        for one in outcome.standings
    }
    left, right = st.columns(2)
    left.plotly_chart(curves.intervals(found, label), key=f"intervals-{key}")
    values = {one.title: one.by_lead[label] for one in outcome.standings}
    by_lead = curves.stored_by_lead(values, outcome.leads, outcome.lead_unit, label)
    right.plotly_chart(by_lead, key=f"leads-{key}")
    text_table(model_rows(outcome))
    notes = [f"{one.title}: {note}" for one in outcome.standings for note in one.notes]
    with st.expander("Each model's training"):
        st.text("\n".join(notes))
