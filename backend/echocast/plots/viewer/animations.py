"""Reels: what each panel of the viewer shows at each tick of its one clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.plots.exhibit import OBSERVED, Exhibit
from echocast.plots.viewer.pictures import Painter, Remember, display_factor, forget
from echocast.quantity import BRIGHTNESS
from echocast.sequence import RadarSequence

FEWEST_PAST_FRAMES = 4
HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class Shot:
    """One panel at one tick.

    Attributes:
        field, outcome, unknown: Pictures from a `Painter`; no field means nothing was observed.
        scale: The field's colour scale: "field", "chance" or "total".
    """

    caption: str
    field: bytes | None
    outcome: bytes | None = None
    unknown: bytes | None = None
    scale: str = "field"


@dataclass(frozen=True)
class Tick:
    """One position of the clock.

    Attributes:
        lead: Steps from the issue time. Playback keeps its lead when the reel changes.
        kind: "past", "input" or "forecast".
    """

    lead: int
    time: str
    detail: str
    kind: str = "forecast"


@dataclass(frozen=True)
class Reel:
    """Panels, as a title and one shot for each tick. Reels of one `clock` share a position."""

    painter: Painter
    clock: str
    ticks: list[Tick]
    panels: list[tuple[str, list[Shot]]]


def forecast_reel(
    exhibit: Exhibit, remember: Remember = forget, *, chances: bool = False, members: bool = False
) -> Reel:
    """The input, then each forecast beside the truth; with chance maps or members if asked."""
    inputs = max(forecast.inputs for forecast in exhibit.forecasts.values())
    leads = range(max(1 - max(inputs, FEWEST_PAST_FRAMES), -exhibit.issue), exhibit.steps + 1)
    past, ahead = [lead for lead in leads if lead <= 0], range(exhibit.steps)
    extras = sum(
        chances * forecast.has_chances + members * _ensemble_size(forecast)
        for forecast in exhibit.forecasts.values()
    )
    painter = _painter(exhibit, remember, len(leads), extras)
    truth = [_observed(painter, lead) for lead in leads]
    panels = [(OBSERVED, truth)]
    for title, forecast in exhibit.forecasts.items():
        lead_in = [
            replace(
                shot, caption=f"{shot.caption} · {'input' if -lead < forecast.inputs else 'past'}"
            )
            for lead, shot in zip(past, truth, strict=False)
        ]
        shots = [_forecast(painter, forecast, index, index + 1) for index in ahead]
        panels.append((title, lead_in + shots))
        if chances and forecast.has_chances and exhibit.threshold is not None:
            maps = [painter.chance(forecast, index, exhibit.threshold) for index in ahead]
            odds = [
                Shot(s.caption, one, None, s.unknown, "chance")
                for s, one in zip(shots, maps, strict=True)
            ]
            panels.append((f"{title}: chance", lead_in + odds))
        for member in range(members * _ensemble_size(forecast)):
            drawn = [
                Shot(shot.caption, painter.field(forecast, index, member), None, shot.unknown)
                for index, shot in enumerate(shots)
            ]
            panels.append((f"{title}: member {member + 1}", lead_in + drawn))
    return Reel(painter, "leads", [_tick(exhibit, lead, inputs) for lead in leads], panels)


def accumulates(radar: RadarSequence) -> bool:
    """Whether the case has rain to add up."""
    return radar.step is not None and radar.quantity != BRIGHTNESS


def accumulation_reel(exhibit: Exhibit, remember: Remember = forget) -> Reel:
    """The rain total of each hour of the horizon; the last period may be shorter."""
    step = exhibit.step
    if step is None or not accumulates(exhibit.radar):
        raise InputError("Rain totals need radar data with a known time step.")
    leads, length = range(1, exhibit.steps + 1), max(round(HOUR / step), 1)
    periods = [leads[start : start + length] for start in range(0, len(leads), length)]
    painter = _painter(exhibit, remember, len(periods))
    ticks, truth = [], []
    for period in periods:
        start, end = period[0] - 1, period[-1]
        span = f"{exhibit.lead_label(start)} to {exhibit.lead_label(end)}"
        ticks.append(Tick(end, f"To {_time(exhibit, end)}", span))
        seen = tuple(index for lead in period if (index := exhibit.frame(lead)) is not None)
        total = (
            painter.total(exhibit.radar, seen, step / HOUR) if len(seen) == len(period) else None
        )
        lacking = f"Only {len(seen)} of {len(period)} frames" if seen else "Not observed"
        caption = span if total else lacking
        truth.append(Shot(caption, total, scale="total"))
    panels = [(OBSERVED, truth)]
    for title, forecast in exhibit.forecasts.items():
        shots = [
            Shot(
                tick.detail,
                painter.total(forecast, tuple(lead - 1 for lead in period), step / HOUR),
                unknown=painter.unknown(forecast, period[-1] - 1),
                scale="total",
            )
            for tick, period in zip(ticks, periods, strict=True)
        ]
        panels.append((title, shots))
    return Reel(painter, "hours", ticks, panels)


def issue_reel(
    exhibit: Exhibit, latest: Mapping[int, Mapping[str, Forecast]], remember: Remember = forget
) -> Reel:
    """Successive issue times' forecasts for one valid time, the end of the horizon.

    Args:
        latest: By the issue's steps from the exhibit's own, each model's forecast that ends at
            that valid time. A model that could not run then is left out.
    """
    painter = _painter(exhibit, remember, len(latest))
    valid = exhibit.steps
    ticks = [
        Tick(issue, f"Issued {_time(exhibit, issue)}", f"for {_time(exhibit, valid)}")
        for issue in latest
    ]
    panels = [(OBSERVED, [_observed(painter, valid)] * len(ticks))]
    for title in exhibit.forecasts:
        shots = [
            _forecast(painter, made[title], len(made[title]) - 1, valid, valid - issue)
            if title in made
            else Shot("No forecast from this time", None)
            for issue, made in latest.items()
        ]
        panels.append((title, shots))
    return Reel(painter, "issues", ticks, panels)


def _painter(exhibit: Exhibit, remember: Remember, ticks: int, extra_panels: int = 0) -> Painter:
    pictures = ticks * (1 + len(exhibit.forecasts) + extra_panels)
    return Painter(exhibit, display_factor(exhibit.radar.shape[1:], pictures), remember)


def _ensemble_size(forecast: Forecast) -> int:
    return 0 if forecast.members is None else len(forecast.members)


def _observed(painter: Painter, lead: int) -> Shot:
    exhibit = painter.exhibit
    index = exhibit.frame(lead)
    if index is None:
        return Shot(f"{_time(exhibit, lead)} · no frame", None)
    return Shot(_time(exhibit, lead), painter.field(exhibit.radar, index))


def _forecast(
    painter: Painter, forecast: Forecast, index: int, valid: int, lead: int | None = None
) -> Shot:
    """Frame `index`, which is valid `valid` steps after the exhibit's issue time."""
    exhibit = painter.exhibit
    observed, outcome = exhibit.frame(valid), None
    if observed is not None and exhibit.threshold is not None:
        outcome = painter.outcome(forecast, index, observed, exhibit.threshold)
    caption = f"{_time(exhibit, valid)} · {exhibit.lead_label(lead or valid)}"
    return Shot(caption, painter.field(forecast, index), outcome, painter.unknown(forecast, index))


def _tick(exhibit: Exhibit, lead: int, inputs: int) -> Tick:
    kind = "forecast" if lead > 0 else "input" if -lead < inputs else "past"
    return Tick(lead, _time(exhibit, lead), exhibit.lead_label(lead) if lead else "now", kind)


def _time(exhibit: Exhibit, lead: int) -> str:
    valid = exhibit.valid(lead)
    return f"{valid:%H:%M} UTC" if valid else f"frame {exhibit.issue + lead + 1}"
