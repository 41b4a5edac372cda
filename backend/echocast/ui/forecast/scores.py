"""The scores beside the viewer: one sentence above it and a small table below."""

import streamlit as st

from echocast.quantity import BRIGHTNESS
from echocast.scores.formatting import number, score_label
from echocast.scores.tally import Tally
from echocast.studies.forecast_case import CaseScores
from echocast.ui.shell.layout import page_file, plain, text_table
from echocast.ui.state.review import Review
from echocast.ui.state.scene import change_scene, scene_scores


def _tallies(review: Review) -> tuple[CaseScores, dict[str, Tally]]:
    scores = scene_scores(review.scene)
    return scores, scores.tallies(scores.metrics("viewer"), (scores.warning_threshold,))


def sentence(review: Review) -> None:
    """Say how the best of the chosen models compares with persistence."""
    if not review.exhibit.case.is_observed:
        st.markdown("Nothing was observed after this issue time, so the forecast has no score yet.")
        return
    scores, tallies = _tallies(review)
    *titles, persistence = tallies

    def merit(title: str) -> float:
        if scores.case.quantity == BRIGHTNESS:
            return -tallies[title].value("mse_frame")
        return tallies[title].value("csi", scores.warning_threshold)

    best = max(titles, key=merit, default=persistence)
    text = scores.describe(best, tallies, f"{best} (best of these)" if len(titles) > 1 else best)
    if review.scene.box:
        text = f"Inside the box: {text[0].lower()}{text[1:]}"
    st.markdown(plain(text))


def score_table(review: Review) -> None:
    """Each model's main scores over all leads, inside the box if one is drawn."""
    if review.hidden:
        st.caption("The scores are hidden until you pick a forecast.")
        return
    if not review.exhibit.case.is_observed:
        st.caption("Pick an earlier issue time to score the forecasts.")
        return
    scores, tallies = _tallies(review)

    def cells(one: Tally) -> dict[str, str]:
        return {
            score_label(*column, one.scoring.unit): number(one.value(*column))
            for column in one.scoring.columns()
        }

    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(f"{scores.case.describe()}. All leads are pooled."))
        if review.scene.box:
            st.button("Score the whole grid", on_click=change_scene, kwargs={"box": None})
        st.page_link(page_file("scores"), label="Scores by lead time", icon=":material/show_chart:")
    text_table({"Model": title} | cells(one) for title, one in tallies.items())
