"""The current scene's scores, which all tabs share."""

from functools import partial

from echocast.scores.tally import Tally
from echocast.studies.forecast_case import CaseScores
from echocast.ui.shell.layout import user_errors
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.scene import Scene, model_titles, scene_exhibit, scene_forecast

_tallies: SharedResults[Tally] = SharedResults(
    50_000_000, lambda one: 4096 + sum(sums.nbytes for sums in one.sums.values())
)


def scene_scores(scene: Scene) -> CaseScores:
    """Gather the scene's forecasts for scoring. A model that fails shows why and is left out."""
    titles, persistence = model_titles(scene), partial(scene_forecast, scene, "persistence")
    forecasts = {}
    for model in scene.models:
        with user_errors():
            forecasts[titles[model]] = scene_forecast(scene, model)
    case = scene_exhibit(scene, forecasts or {titles["persistence"]: persistence()}).case
    return CaseScores(case, forecasts, persistence, _tallies.get)
