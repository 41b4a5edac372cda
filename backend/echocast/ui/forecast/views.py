"""The choice of view above the viewer, and the animation that each view plays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.plots.colours import PALETTES
from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer import animations
from echocast.quantity import BRIGHTNESS, DBZ, VIL
from echocast.timing import steps_in
from echocast.ui.forecast.viewer import cache
from echocast.ui.shell.feed_notice import feed_notice
from echocast.ui.shell.layout import plain
from echocast.ui.state.cases import load_case
from echocast.ui.state.review import Review, anonymised, attempt
from echocast.ui.state.scene import Scene, bind_widget, change_scene, final_frame
from echocast.ui.state.scene_settings import MAX_MEMBERS, VIEWS, map_units

FIRST_MEMBERS = 4
EXPLANATIONS = {
    "chance": "Each place's probability of reaching the warning threshold.",
    "members": "Each ensemble member is an equally likely forecast.",
    "total": "The rain total for each hour after the issue time.",
    "issues": "The end of the horizon, as forecast from each later issue time.",
}


def display_controls(scene: Scene) -> None:
    """The sidebar's widgets for unit, colours and blind review."""
    quantity = load_case(scene.case).quantity
    with st.sidebar:
        if quantity == VIL:
            st.toggle(
                "Equivalent dBZ",
                help="Show VIL as an estimated reflectivity. Scores stay in VIL.",
                **bind_widget(
                    "unit", scene.unit == DBZ.unit, lambda on: DBZ.unit if on else VIL.unit
                ),
            )
        with st.container(horizontal=True, gap="xsmall"):
            if quantity not in (VIL, BRIGHTNESS):
                units = map_units(quantity)
                st.selectbox("Unit", width=96, **_choice("unit", units, scene.unit))
            if scene.unit not in (VIL.unit, BRIGHTNESS.unit):
                st.selectbox("Colours", **_choice("palette", PALETTES, scene.palette))
        st.toggle(
            "Blind review",
            help="Shuffles the forecasts and hides their names until you have picked the best.",
            **bind_widget("blind", scene.blind),
        )


def view_choice(scene: Scene) -> None:
    """Draw the choice of view. The Members view adds an ensemble if the scene has none."""
    radar = load_case(scene.case)
    views = [view for view in VIEWS if view != "total" or animations.accumulates(radar)]
    view = scene.view if scene.view in views else views[0]
    members = scene.members or (FIRST_MEMBERS if view == "members" else 0)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.segmented_control(
            "View",
            views,
            format_func=VIEWS.__getitem__,
            required=True,
            label_visibility="collapsed",
            **bind_widget("view", view, start={"default": view}),
        )
        if view == "members":
            st.selectbox(
                "Ensemble members",
                format_func=lambda count: f"{count} member{'s' if count > 1 else ''}",
                label_visibility="collapsed",
                width=150,
                **_choice("members", range(1, MAX_MEMBERS + 1), members),
            )
        if view in EXPLANATIONS:
            st.caption(EXPLANATIONS[view])
    if (view, members) != (scene.view, scene.members):
        change_scene(view=view, members=members)
        st.rerun()


def _choice(field: str, options: Sequence[Any], shown: Any) -> dict[str, Any]:
    """`bind_widget` for a select box."""
    return {"options": options, **bind_widget(field, shown, start={"index": options.index(shown)})}


def animation_of(review: Review) -> animations.Animation:
    """What the viewer plays in the scene's view."""
    exhibit, view = review.exhibit, review.scene.view
    if view == "total":
        return animations.accumulation_animation(exhibit, cache)
    if view == "issues":
        return animations.issue_animation(exhibit, _successive_issues(review), cache)
    return animations.forecast_animation(
        exhibit, cache, chances=view == "chance", members=view == "members"
    )


def _successive_issues(review: Review) -> dict[int, dict[str, Forecast]]:
    """Each model's forecast for the end of the horizon, from every issue time before it."""
    scene, exhibit, latest = review.scene, review.exhibit, {}
    bar = st.progress(0.0)
    for later in range(scene.steps):
        issue = exhibit.case.frame(later)
        if issue is None or not (steps := _steps_left(exhibit, issue, scene.steps - later)):
            continue
        bar.progress(later / scene.steps, f"Forecasting from {exhibit.radar.label(issue)}")
        then, made = replace(scene, issue=issue, steps=steps), {}
        for model, title in review.titles.items():
            try:
                forecast = attempt(final_frame, then, model)
            except InputError:  # After a gap, for example. Its panel says so.
                continue
            made[title] = anonymised(forecast) if review.hidden else forecast
        latest[later] = made
    bar.empty()
    return latest


def _steps_left(exhibit: Exhibit, issue: int, leads: int) -> int | None:
    """Convert a number of leads to the step of a later issue time; None if it is not whole."""
    ours, theirs = exhibit.case.step, exhibit.radar.step_at(issue)
    return steps_in(leads * ours, theirs) if ours and theirs else leads


def alerts(review: Review) -> None:
    """Show gaps in the data, failed models and warnings, and say why a view is empty."""
    forecasts, view = review.exhibit.forecasts, review.scene.view
    feed_notice(review.exhibit.radar)
    for failure in review.failures:
        st.error(plain(failure), icon=":material/error:")
    cautions = [
        f"**{plain(title)}:** {plain(' '.join(forecast.warnings))}"
        for title, forecast in forecasts.items()
        if forecast.warnings
    ]
    if cautions:
        st.warning("  \n".join(cautions), icon=":material/warning:")
    if view == "chance" and not any(one.has_chances for one in forecasts.values()):
        wanted = "chances"
    elif view == "members" and all(one.members is None for one in forecasts.values()):
        wanted = "ensemble members"
    else:
        return
    st.info(
        f"The {wanted} would reveal the models, so they are hidden until you pick a forecast."
        if review.hidden
        else f"None of these models gives {wanted}. EchoNet does, for radar data."
    )
