"""An exhibit's scores, as the CSV export and the report give them."""

from dataclasses import replace

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.forecasting.nowcast import nowcast
from echocast.plots.exhibit import Exhibit
from echocast.scores.formatting import scores_csv
from echocast.scores.tally import Tally
from echocast.scores.verification import default_metrics, tally
from echocast.sequence import RadarSequence

FURTHER_METRICS = ("counts", "pooled_csi", "fss", "correlation", "ssim")


def is_observed(exhibit: Exhibit) -> bool:
    """Whether any lead has an observation to be scored against."""
    return any(exhibit.frame(lead) is not None for lead in range(1, exhibit.steps + 1))


def thresholds(exhibit: Exhibit) -> tuple[float, ...]:
    """The usual thresholds and the warning one, in the unit of the scores."""
    radar, quantity = exhibit.radar, exhibit.score_quantity
    usual = radar.thresholds if quantity == radar.quantity else quantity.thresholds
    warning = () if exhibit.score_threshold is None else (exhibit.score_threshold,)
    return tuple(sorted({*warning, *map(float, usual)}))


def scored_frames(exhibit: Exhibit) -> tuple[dict[str, Forecast], RadarSequence]:
    """The forecasts, and the frames to score them against, inside the region."""
    if not is_observed(exhibit):
        raise InputError(
            "Nothing was observed after this issue time, so there are no scores. "
            "Pick an earlier one."
        )
    radar, region = exhibit.radar, exhibit.region
    # By time, the scores match among the same frames as the maps do, and so find the same ones.
    later = radar if radar.times else radar[exhibit.issue + 1 : exhibit.issue + 1 + exhibit.steps]
    truth = later.crop(*region)
    steps = exhibit.steps if radar.times else len(truth)
    return {name: one.crop(*region)[:steps] for name, one in exhibit.forecasts.items()}, truth


def tallies(exhibit: Exhibit) -> dict[str, Tally]:
    """Each forecast's scores, and those of persistence."""
    named = {*exhibit.forecasts, *(one.model for one in exhibit.forecasts.values())}
    if "persistence" not in map(str.lower, named):
        persistence = nowcast(exhibit.radar[: exhibit.issue + 1], "persistence", exhibit.steps)
        exhibit = replace(exhibit, forecasts={**exhibit.forecasts, "Persistence": persistence})
    forecasts, truth = scored_frames(exhibit)
    return {
        name: tally(
            forecast,
            truth,
            thresholds=thresholds(exhibit),
            metrics=default_metrics(forecast) + FURTHER_METRICS,
            unit=exhibit.score_quantity,
        )
        for name, forecast in forecasts.items()
    }


def subject(exhibit: Exhibit) -> str:
    """What was scored: the case, its issue time and any box."""
    text = f"{exhibit.title}, issued {exhibit.radar.label(exhibit.issue)}"
    if exhibit.box is None:
        return text
    top, left, bottom, right = exhibit.box
    box = f"rows {top} to {bottom - 1} and columns {left} to {right - 1}"
    return f"{text}, inside the box of {box}"


def csv(exhibit: Exhibit, scored: dict[str, Tally] | None = None) -> bytes:
    """Every score by threshold and lead."""
    tables = {name: one.table() for name, one in (scored or tallies(exhibit)).items()}
    return scores_csv(subject(exhibit), tables)
