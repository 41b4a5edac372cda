"""The forecasts that the Forecast page shows, and the blind review that hides their names."""

import logging
import random
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from string import ascii_uppercase
from weakref import WeakKeyDictionary

import streamlit as st

from echocast.errors import InputError, reporting_out_of_memory
from echocast.forecast import Forecast
from echocast.plots.exhibit import Exhibit
from echocast.ui.shell.layout import HOME_PAGE, page_file, plain
from echocast.ui.state.scene import Scene, change_scene, model_titles, scene_exhibit, scene_forecast

_SALT, _PICKS = "review.salt", "review.picks"
_log = logging.getLogger(__name__)
_anonymised: WeakKeyDictionary[Forecast, Forecast] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Review:
    """What the Forecast page works on.

    Attributes:
        scene: With only the models that ran, in the order shown.
        titles: The name that each of them is shown under.
        failures: Why the others did not run.
        hidden: Whether a blind review is still waiting for the visitor's pick.
    """

    scene: Scene
    exhibit: Exhibit
    titles: dict[str, str]
    failures: list[str]
    hidden: bool


def gather(scene: Scene) -> Review:
    """Run the scene's models. One that fails is left out; if all do, persistence is shown."""
    titles = model_titles(scene)
    forecasts, failures = {}, []
    for model in scene.models:
        try:
            forecasts[model] = attempt(scene_forecast, scene, model)
        except InputError as error:
            failures.append(f"No forecast from {titles[model]}: {error}")
    forecasts = forecasts or {"persistence": scene_forecast(scene, "persistence")}
    scene = replace(scene, models=tuple(forecasts))
    blind = scene.blind and len(forecasts) > 1
    hidden = blind and picked(scene) is None
    if blind:
        letters = _letters(scene)
        scene = replace(scene, models=tuple(letters))
        titles = letters if hidden else {m: f"{letters[m]}: {titles[m]}" for m in letters}
    titles = {model: titles[model] for model in scene.models}
    if hidden:
        forecasts = {model: anonymised(forecast) for model, forecast in forecasts.items()}
    exhibit = scene_exhibit(scene, {title: forecasts[model] for model, title in titles.items()})
    return Review(scene, exhibit, titles, failures, hidden)


def attempt(run: Callable[[Scene, str], Forecast], scene: Scene, model: str) -> Forecast:
    """Call `run(scene, model)`, and raise any failure as an InputError."""
    try:
        with reporting_out_of_memory():
            return run(scene, model)
    except InputError:
        raise
    except Exception as error:  # One model's crash must not stop the other panels.
        _log.exception("%s failed", model)
        raise InputError(f"it stopped with {type(error).__name__}: {error}") from error


def anonymised(forecast: Forecast) -> Forecast:
    """A copy of the forecast without anything that would reveal its model.

    It is the same object each time, since pictures are cached by the identity of their forecast.
    """
    bare = Forecast(**vars(forecast.plain()), issued=forecast.issued, uncovered=forecast.uncovered)
    return _anonymised.setdefault(forecast, bare)


def _pick_key(scene: Scene) -> str:
    """The key under which a blind pick is stored."""
    return repr((scene.case, scene.issue, sorted(scene.models)))


def _letters(scene: Scene) -> dict[str, str]:
    """The models in an order that is new for each visitor and each issue time."""
    salt = st.session_state.setdefault(_SALT, secrets.token_hex(8))
    order = random.Random(salt + _pick_key(scene)).sample(sorted(scene.models), len(scene.models))
    return {model: f"Model {letter}" for model, letter in zip(order, ascii_uppercase, strict=False)}


def picked(scene: Scene) -> str | None:
    """The model that this visitor judged best, if they have."""
    return st.session_state.get(_PICKS, {}).get(_pick_key(scene))


def hold_back_scores(scene: Scene) -> None:
    """Stop the page here if its scores would reveal the models of a blind review."""
    if scene.blind and gather(scene).hidden:
        st.info("A blind review is under way, so the scores are hidden until you pick a forecast.")
        with st.container(horizontal=True, vertical_alignment="center"):
            st.page_link(page_file(HOME_PAGE), label="Pick a forecast", icon=":material/radar:")
            st.button("End the blind review", on_click=change_scene, kwargs={"blind": False})
        st.stop()


def blind_choice(review: Review) -> None:
    """Ask which forecast is best or, once answered, say which model that was."""
    scene = review.scene
    if len(scene.models) < 2:
        st.markdown("Blind review needs two or more models: add one in the sidebar.")
    elif model := picked(scene):
        st.markdown(
            f"You picked **{plain(review.titles[model])}**. The scores are below; "
            "the letters are shuffled again for each issue time."
        )
    else:
        picks = st.session_state.setdefault(_PICKS, {})
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Which forecast is best? Your pick reveals the names.", width="content")
            for model, title in review.titles.items():
                st.button(title, on_click=picks.__setitem__, args=(_pick_key(scene), model))
