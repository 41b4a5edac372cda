"""The current scene's scores: its forecasts and persistence, inside its box, tallied on demand."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.plots import exhibit_scores
from echocast.quantity import BRIGHTNESS, DBZ, RAIN_RATE, Quantity
from echocast.scores.formatting import scores_csv
from echocast.scores.metrics import vgg
from echocast.scores.tally import Tally
from echocast.scores.verification import tally
from echocast.sequence import RadarSequence
from echocast.ui.shell.layout import user_errors
from echocast.ui.state.cache import SharedResults
from echocast.ui.state.scene import Scene, forecast_key, model_titles, scene_exhibit, scene_forecast

SWEEPS: dict[Quantity, tuple[float, ...]] = {
    DBZ: tuple(range(5, 60, 5)),
    RAIN_RATE: (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 50),
    BRIGHTNESS: (0.1, 0.3, 0.5, 0.7, 0.9),
}
"""The thresholds of the curves by threshold, where the usual ones are too few."""

_tallies: SharedResults[Tally] = SharedResults(
    50_000_000, lambda one: 4096 + sum(sums.nbytes for sums in one.sums.values())
)


@dataclass(frozen=True, eq=False)
class SceneScores:
    """What the Scores page works on.

    Attributes:
        forecasts, keys: Each forecast and what it depends on, by title. Persistence is last.
        quantity: What thresholds and errors are written in.
        threshold: The scene's warning threshold, which is one of `thresholds`.
    """

    case: str
    forecasts: dict[str, Forecast]
    keys: dict[str, Hashable]
    truth: RadarSequence
    quantity: Quantity
    threshold: float
    thresholds: tuple[float, ...]

    @property
    def sweep(self) -> tuple[float, ...]:
        """Thresholds from the lightest echo to the heaviest."""
        return SWEEPS.get(self.quantity, self.thresholds)

    def tallies(
        self,
        metrics: Iterable[str],
        thresholds: tuple[float, ...] | None = None,
        titles: Iterable[str] | None = None,
    ) -> dict[str, Tally]:
        """Each model's tally, computed once for all tabs."""
        names, levels = tuple(metrics), thresholds or self.thresholds
        asked = names, levels, self.quantity, len(self.truth), vgg.is_downloaded()
        count = partial(tally, thresholds=levels, metrics=names, unit=self.quantity)
        return {
            title: _tallies.get(
                (self.keys[title], asked), partial(count, self.forecasts[title], self.truth)
            )
            for title in titles or self.forecasts
        }

    def csv(self, metrics: Iterable[str] = ("all",)) -> bytes:
        """Every model's scores by threshold and lead."""
        tallies = self.tallies(metrics)
        return scores_csv(self.case, {title: one.table() for title, one in tallies.items()})


def scene_scores(scene: Scene) -> SceneScores:
    """Gather the scene's forecasts. A model that cannot run shows why and is left out."""
    titles = model_titles(scene)
    forecasts: dict[str, Forecast] = {}
    keys: dict[str, Hashable] = {}
    for model in [*(name for name in scene.models if name != "persistence"), "persistence"]:
        with user_errors():
            forecasts[titles[model]] = scene_forecast(scene, model)
            keys[titles[model]] = forecast_key(scene, model), scene.box
    if not forecasts:
        raise InputError("No model could forecast from this issue time, so there are no scores.")
    exhibit = scene_exhibit(scene, forecasts)
    forecasts, truth = exhibit_scores.scored_frames(exhibit)
    assert exhibit.score_threshold is not None
    return SceneScores(
        exhibit_scores.subject(exhibit),
        forecasts,
        keys,
        truth,
        exhibit.score_quantity,
        exhibit.score_threshold,
        exhibit_scores.thresholds(exhibit),
    )


def useful_until(one: Tally, score: str, threshold: float) -> str:
    """The last lead up to which an FSS stays at its useful level."""
    if not one.value("hits", threshold) + one.value("misses", threshold):
        return "no events"
    values, useful = one.by_lead(score, threshold), one.by_lead("useful_fss", threshold)
    failed, defined = np.flatnonzero(values < useful), np.flatnonzero(np.isfinite(values))
    if not len(failed):
        return f"{one.leads[defined[-1]]:g} {one.lead_unit} or more"
    held = defined[defined < failed[0]]
    return f"{one.leads[held[-1]]:g} {one.lead_unit}" if len(held) else "never"
