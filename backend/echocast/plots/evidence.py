"""An exhibit's scores, as the CSV export and the report give them."""

from echocast.errors import InputError
from echocast.plots.exhibit import Exhibit
from echocast.scores.sheet import scores_csv
from echocast.scores.tally import Tally
from echocast.scores.verification import default_metrics, tally
from echocast.sequence import RadarSequence

FURTHER_METRICS = ("counts", "pooled_csi", "fss", "correlation", "ssim")


def is_observed(exhibit: Exhibit) -> bool:
    """Whether any lead has an observation to be scored against."""
    return any(exhibit.frame(lead) is not None for lead in range(1, exhibit.steps + 1))


def tallies(exhibit: Exhibit) -> dict[str, Tally]:
    """Each forecast's scores inside the region, at the usual thresholds and the warning one."""
    if not is_observed(exhibit):
        raise InputError("Nothing was observed after this issue time, so there are no scores.")
    radar, quantity = exhibit.radar, exhibit.score_quantity
    truth = radar[exhibit.issue + 1 : exhibit.issue + 1 + exhibit.steps].crop(*exhibit.region)
    thresholds = set(radar.thresholds if quantity == radar.quantity else quantity.thresholds)
    if exhibit.score_threshold is not None:
        thresholds.add(exhibit.score_threshold)
    return {
        name: tally(
            forecast.crop(*exhibit.region)[: exhibit.steps if radar.times else len(truth)],
            truth,
            thresholds=sorted(thresholds),
            metrics=default_metrics(forecast) + FURTHER_METRICS,
            unit=quantity,
        )
        for name, forecast in exhibit.forecasts.items()
    }


def scored_case(title: str, radar: RadarSequence, issue: int, region: tuple[slice, slice]) -> str:
    """What was scored: the case, its issue time and any box."""
    text = f"{title}, issued {radar.label(issue)}"
    rows, columns = (range(size)[part] for size, part in zip(radar.shape[1:], region, strict=True))
    if (len(rows), len(columns)) == radar.shape[1:]:
        return text
    box = f"rows {rows[0]} to {rows[-1]} and columns {columns[0]} to {columns[-1]}"
    return f"{text}, inside the box of {box}"


def subject(exhibit: Exhibit) -> str:
    """`scored_case` of an exhibit."""
    return scored_case(exhibit.title, exhibit.radar, exhibit.issue, exhibit.region)


def csv(exhibit: Exhibit, scored: dict[str, Tally] | None = None) -> bytes:
    """Every score by threshold and lead."""
    tables = {name: one.table() for name, one in (scored or tallies(exhibit)).items()}
    return scores_csv(subject(exhibit), tables)
