"""The sections of the Scores page. Each computes only what it shows."""

from collections.abc import Iterable, Iterator
from itertools import count

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from echocast.plots.charts import curves
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, Quantity
from echocast.scores.catalogue import expand, score_named
from echocast.scores.formatting import number, score_label, score_text, useful_until
from echocast.scores.metrics import vgg
from echocast.scores.tally import Tally
from echocast.studies.forecast_case import RADAR_METRICS, CaseScores
from echocast.ui.shell.layout import plain, text_table, user_errors
from echocast.ui.state.scene import Scene, bind_widget, change_scene
from echocast.ui.state.scene_settings import MAX_MEMBERS

_LPIPS = "scores-lpips"
USEFUL_FSS = "fss_11"
BASIC = (*RADAR_METRICS["page"], "counts", "useful_fss", "mse_frame", "mae_frame", "psnr")
SWEEPS: dict[Quantity, tuple[float, ...]] = {
    DBZ: tuple(range(5, 60, 5)),
    RAIN_RATE: (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 50),
    BRIGHTNESS: (0.1, 0.3, 0.5, 0.7, 0.9),
}
"""The thresholds of the curves by threshold, for quantities that have too few usual ones."""
NUMBERS = tuple(name for name in expand(["all"]) if score_named(name).better != "neither")


def summary(scene: Scene, scores: CaseScores) -> None:
    """Show the case, a summary sentence and each model's main scores over all leads."""
    downloaded = ["all", "lpips"] if st.session_state.get(_LPIPS) else ["all"]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(plain(scores.case.describe()))
        if scene.box:
            st.button("Score the whole grid", on_click=change_scene, kwargs={"box": None})
        st.download_button(
            "Download CSV",
            lambda: scores.csv(scores.tallies(downloaded)),
            "echocast-scores.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
        )
    level, unit, names = scores.warning_threshold, scores.case.quantity.unit, scores.metrics("page")
    tallies = _basic(scores)
    title, first = next(iter(tallies.items()))
    st.markdown(f"**{plain(scores.describe(title, tallies))}**")
    text_table(
        {"Model": title}
        | {score_label(name, None, unit): number(one.value(name, level)) for name in names}
        for title, one in tallies.items()
    )
    for title, forecast in scores.forecasts.items():
        for warning in forecast.warnings:
            st.warning(plain(f"{title}: {warning}"), icon=":material/warning:")
    at = f"Over all leads, at {level:g} {unit}. " if unit != BRIGHTNESS.unit else ""
    st.caption(plain(at + " ".join(first.notes)))


def lead_section(scores: CaseScores) -> None:
    """Curves by lead time, and how long each forecast stayed useful."""
    usual = scores.metrics("page")
    with st.container(horizontal=True):
        threshold = _threshold_choice(scores, "lead")
        chosen = st.multiselect("Scores", NUMBERS, usual, lambda name: score_named(name).title)
    if _no_events(scores, threshold):
        chosen = [name for name in chosen if not score_named(name).by_threshold]

    _charts_by_lead(scores, chosen[:2], threshold)
    if scores.case.quantity != BRIGHTNESS:
        _usefulness(scores)
    _charts_by_lead(scores, chosen[2:], threshold)


def _charts_by_lead(scores: CaseScores, names: Iterable[str], threshold: float) -> None:
    for name, cell in _grid(names):
        level = threshold if score_named(name).by_threshold else None
        is_basic = name in BASIC + scores.metrics("page")
        tallies = _basic(scores) if is_basic else scores.tallies([name, "useful_fss"])
        figure = curves.by_lead(tallies, name, level)
        with cell:
            chart(_label(name, level, tallies), score_named(name).help, figure)


def threshold_section(scores: CaseScores) -> None:
    """Curves from light echo to heavy."""
    names = ("csi", "bias", "pod", "far", "hss", "ets")
    tallies = scores.tallies(names, SWEEPS.get(scores.case.quantity, ()))
    st.caption("Over all leads. A curve ends where there are no events to score.")
    for name, cell in _grid(names):
        score = score_named(name)
        with cell:
            chart(f"{score.title} by threshold", score.help, curves.by_threshold(tallies, name))


def diagram_section(scores: CaseScores) -> None:
    """The performance diagram."""
    threshold = _threshold_choice(scores, "diagram")
    if not _no_events(scores, threshold):
        chart(
            f"Performance at {threshold:g} {scores.case.quantity.unit}",
            "Nearer the top right is better. Above the diagonal a model forecasts too many events, "
            "below it too few. The largest marker is the shortest lead.",
            curves.performance_diagram(_basic(scores), threshold),
        )


def scale_section(scores: CaseScores) -> None:
    """The FSS by window and the power spectrum."""
    left, right = st.columns(2)
    with left:
        threshold = _threshold_choice(scores, "scale")
        if not _no_events(scores, threshold):
            chart(
                f"FSS by scale at {threshold:g} {scores.case.quantity.unit}",
                "Higher is better. Where a curve crosses the dotted line is the finest scale "
                "at which the forecast is useful.",
                curves.by_scale(scores.tallies(["fss", "useful_fss"], (threshold,)), threshold),
            )
    with right:
        tallies = scores.tallies(["spectrum"])
        one = next(iter(tallies.values()))
        seen = one.sums["pixels"].nonzero()[0].tolist() or [0]
        lead = st.selectbox(
            "Lead", seen, len(seen) - 1, lambda index: f"{one.leads[index]:g} {one.lead_unit}"
        )
        if not one.spectrum(lead)[2].any():
            st.info("There is no observed pattern here to take a spectrum of.")
            return
        chart(
            "Power spectrum",
            "Nearer the observed is better. Less power at short wavelengths means blur. "
            "The spectrum says nothing about position.",
            curves.power_spectrum(tallies, lead),
        )


def ensemble_section(scene: Scene, scores: CaseScores) -> None:
    """Scores of probabilities and of ensembles."""
    left, right = st.columns(2)
    with left:
        threshold = _threshold_choice(scores, "ensemble")
    right.slider(
        "Ensemble members",
        0,
        MAX_MEMBERS,
        help="For the models that draw an ensemble. 0 means none.",
        **bind_widget("members", scene.members),
    )
    uncertain = [title for title, one in scores.forecasts.items() if one.has_chances]
    drawn = [title for title, one in scores.forecasts.items() if one.members is not None]
    if not uncertain:
        st.info(
            "None of these models gives probabilities, so each counts as 0 or 100%. EchoNet does."
        )
    tallies = scores.tallies(["crps", "brier"], (threshold,))
    for name, cell in _grid(("crps", "brier")):
        level = threshold if name == "brier" else None
        label = score_label(name, level, scores.case.quantity.unit)
        with cell:
            chart(label, score_named(name).help, curves.by_lead(tallies, name, level))
    left, right = st.columns(2)
    with left:
        if uncertain and not _no_events(scores, threshold):
            chart(
                "Reliability",
                "Nearer the diagonal is better: a 30% chance should come true 30% of the time. "
                "Larger markers stand for more pixels.",
                curves.reliability_diagram(
                    {title: tallies[title] for title in uncertain}, threshold
                ),
            )
    with right:
        if drawn:
            chart(
                "Rank histogram",
                "Flatter is better. Tall end bars mean that the ensemble has too little spread.",
                curves.rank_histogram(scores.tallies(["rank_histogram"], titles=drawn)),
            )
        elif uncertain:
            st.info("Ask for members to see a rank histogram, and the CRPS of an ensemble.")


def table_section(scores: CaseScores) -> None:
    """Every score with its explanation."""
    threshold = _threshold_choice(scores, "table")
    _no_events(scores, threshold)
    groups = [scores.tallies(["all"])]
    if _lpips_control():
        with st.spinner("Running VGG16 on every frame"):
            groups.append(scores.tallies(["lpips"]))
    text_table(
        {"Score": _label(name, None, tallies)}
        | {title: score_text(name, one.value(name, threshold)) for title, one in tallies.items()}
        | {"What it measures": score_named(name).help}
        for tallies in reversed(groups)
        for name in tallies[scores.baseline].scoring.metrics
    )
    st.caption(plain(groups[0][scores.baseline].describe() + " n/a marks an undefined score."))


def chart(title: str, explanation: str, figure: go.Figure) -> None:
    """A figure under its title and one line on how to read it."""
    with st.container(border=True, gap=None, height="stretch"):
        st.markdown(f"**{plain(title)}**")
        st.caption(plain(explanation))
        st.plotly_chart(figure, config={"displaylogo": False}, key=f"chart-{title}")


def _basic(scores: CaseScores) -> dict[str, Tally]:
    """The tallies that most sections share."""
    return scores.tallies(BASIC + scores.metrics("page"))


def _usefulness(scores: CaseScores) -> None:
    tallies, unit, levels = _basic(scores), scores.case.quantity.unit, scores.case.thresholds
    text_table(
        {"Stayed useful for": title}
        | {f"{level:g} {unit}": useful_until(one, USEFUL_FSS, level) for level in levels}
        for title, one in tallies.items()
    )
    st.caption(
        f"A forecast counts as useful while the {_label(USEFUL_FSS, None, tallies)} "
        "is at least 0.5 plus half the observed share of events."
    )


def _threshold_choice(scores: CaseScores, section: str) -> float:
    return st.segmented_control(
        "Threshold",
        scores.case.thresholds,
        default=scores.warning_threshold,
        required=True,
        format_func=lambda level: f"{level:g} {scores.case.quantity.unit}",
        key=f"scores-{section}-{scores.warning_threshold}-{scores.case.thresholds}",
    )


def _no_events(scores: CaseScores, threshold: float) -> bool:
    """Return whether no observation reached the threshold, and show a message if so."""
    one = next(iter(_basic(scores).values()))
    no_events = not one.value("hits", threshold) + one.value("misses", threshold)
    if not one.pixels:
        st.info("The radar observed nothing here, so there is nothing to score.")
    elif no_events:
        st.info(
            f"There were no events at {threshold:g} {scores.case.quantity.unit}: nothing observed "
            "reached it, so a forecast can only raise false alarms."
        )
    return no_events


def _lpips_control() -> bool:
    if not vgg.is_downloaded():
        if not st.button("Download VGG16 for LPIPS (553 MB)", icon=":material/download:"):
            return False
        with user_errors(), st.spinner("Downloading from Hugging Face"):
            vgg.download()
    return vgg.is_downloaded() and st.toggle("Add LPIPS-VGG (slow)", key=_LPIPS)


def _label(name: str, threshold: float | None, tallies: dict[str, Tally]) -> str:
    """`score_label`, with a window's width in kilometres as well as in pixels."""
    first = next(iter(tallies.values()))
    label = score_label(name, threshold, first.scoring.unit)
    pixels = score_named(name).statistic.partition(":")[2]
    if not pixels or not first.pixel_km:
        return label
    return label.replace(" px)", f" px, {int(pixels) * first.pixel_km:.3g} km)")


def _grid(names: Iterable[str]) -> Iterator[tuple[str, DeltaGenerator]]:
    """Each name with its cell, two to a row."""
    cells = (cell for _ in count() for cell in st.columns(2))
    return zip(names, cells, strict=False)
