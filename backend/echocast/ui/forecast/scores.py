"""The scores beside the viewer: one sentence above it and a small table below."""

import streamlit as st

from echocast.plots.exhibit_scores import is_observed
from echocast.quantity import BRIGHTNESS
from echocast.scores.formatting import number, score_label
from echocast.scores.summary import describe_skill
from echocast.scores.tally import Tally
from echocast.ui.shell.layout import page_file, plain, text_table
from echocast.ui.state.review import Review
from echocast.ui.state.scene import change_scene
from echocast.ui.state.scene_scores import SceneScores, scene_scores

RADAR_SCORES = ("csi", "pod", "far", "bias", "mae")
DIGIT_SCORES = ("mse_frame", "mae_frame")


def _tallies(review: Review) -> tuple[SceneScores, dict[str, Tally]]:
    scores = scene_scores(review.scene)
    names = DIGIT_SCORES if scores.quantity == BRIGHTNESS else RADAR_SCORES
    return scores, scores.tallies(names, (scores.threshold,))


def sentence(review: Review) -> None:
    """How good the best of the chosen models was, beside persistence."""
    if not is_observed(review.exhibit):
        st.markdown("Nothing was observed after this issue time, so the forecast has no score yet.")
        return
    scores, tallies = _tallies(review)
    *titles, persistence = tallies

    def merit(title: str) -> float:
        if scores.quantity == BRIGHTNESS:
            return -tallies[title].value("mse_frame")
        return tallies[title].value("csi", scores.threshold)

    best = max(titles, key=merit, default=persistence)
    baseline = tallies[persistence] if titles else None
    name = f"{best} (best of these)" if len(titles) > 1 else best
    text = describe_skill(name, tallies[best], baseline, scores.threshold)
    if review.scene.box:
        text = f"Inside the box: {text[0].lower()}{text[1:]}"
    st.markdown(plain(text))


def score_table(review: Review) -> None:
    """Each model's main scores over all leads, inside the box if one is drawn."""
    if review.hidden:
        st.caption("The scores wait for your pick.")
        return
    if not is_observed(review.exhibit):
        st.caption("Pick an earlier issue time to score the forecasts.")
        return
    scores, tallies = _tallies(review)

    def cells(one: Tally) -> dict[str, str]:
        levels = {
            name: scores.threshold if name in RADAR_SCORES[:4] else None
            for name in one.scoring.metrics
        }
        return {
            score_label(name, level, scores.quantity.unit): number(one.value(name, level))
            for name, level in levels.items()
        }

    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(f"{scores.case}; all leads together."))
        if review.scene.box:
            st.button("Score the whole grid", on_click=change_scene, kwargs={"box": None})
        st.page_link(page_file("scores"), label="Scores by lead time", icon=":material/show_chart:")
    text_table({"Model": title} | cells(one) for title, one in tallies.items())
