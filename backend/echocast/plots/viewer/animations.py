"""Animations: what each panel of the viewer shows at each tick, or time step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from echocast.errors import InputError
from echocast.forecast import Forecast
from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer.pictures import PictureCache, PictureEncoder, display_factor, no_cache
from echocast.quantity import BRIGHTNESS
from echocast.sequence import RadarSequence
from echocast.studies.forecast_case import OBSERVED

MIN_PAST_FRAMES = 4
HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class PanelImage:
    """One panel at one tick.

    Attributes:
        field, outcome, unknown: From a `PictureEncoder`; no field means nothing was observed.
        scale: The field's colour scale: "field", "chance" or "total".
    """

    caption: str
    field: bytes | None
    outcome: bytes | None = None
    unknown: bytes | None = None
    scale: str = "field"


@dataclass(frozen=True)
class Tick:
    """One time step of an animation.

    Attributes:
        lead: Steps from the issue time. Playback keeps its lead when the animation changes.
        kind: "past", "input" or "forecast".
    """

    lead: int
    time: str
    detail: str
    kind: str = "forecast"


@dataclass(frozen=True)
class Animation:
    """Panels, as a title and one image for each tick. Those of one `clock` share a position."""

    encoder: PictureEncoder
    clock: str
    ticks: list[Tick]
    panels: list[tuple[str, list[PanelImage]]]


def forecast_animation(
    exhibit: Exhibit,
    cache: PictureCache = no_cache,
    *,
    chances: bool = False,
    members: bool = False,
) -> Animation:
    """The input, then each forecast beside the observations, and optionally chances or members."""
    inputs = max(forecast.inputs for forecast in exhibit.forecasts.values())
    leads = range(max(1 - max(inputs, MIN_PAST_FRAMES), -exhibit.issue), exhibit.steps + 1)
    past, ahead = [lead for lead in leads if lead <= 0], range(exhibit.steps)
    forecasts = exhibit.forecasts.values()
    extras = sum(one.has_chances for one in forecasts) if chances else 0
    extras += sum(map(_ensemble_size, forecasts)) if members else 0
    encoder = _encoder(exhibit, cache, len(leads), extras)
    truth = [_observed(encoder, lead) for lead in leads]
    panels = [(OBSERVED, truth)]
    for title, forecast in exhibit.forecasts.items():
        lead_in = [
            replace(
                image, caption=f"{image.caption} · {'input' if -lead < forecast.inputs else 'past'}"
            )
            for lead, image in zip(past, truth, strict=False)
        ]
        images = [_forecast(encoder, forecast, index, index + 1) for index in ahead]
        panels.append((title, lead_in + images))
        if chances and forecast.has_chances and exhibit.threshold is not None:
            maps = [encoder.chance(forecast, index, exhibit.threshold) for index in ahead]
            chance_images = [
                PanelImage(s.caption, one, None, s.unknown, "chance")
                for s, one in zip(images, maps, strict=True)
            ]
            panels.append((f"{title}: chance", lead_in + chance_images))
        for member in range(_ensemble_size(forecast) if members else 0):
            drawn = [
                PanelImage(
                    image.caption, encoder.field(forecast, index, member), None, image.unknown
                )
                for index, image in enumerate(images)
            ]
            panels.append((f"{title}: member {member + 1}", lead_in + drawn))
    return Animation(encoder, "leads", [_tick(exhibit, lead, inputs) for lead in leads], panels)


def accumulates(radar: RadarSequence) -> bool:
    """Whether rain totals can be computed for these frames."""
    return radar.step is not None and radar.quantity != BRIGHTNESS


def accumulation_animation(exhibit: Exhibit, cache: PictureCache = no_cache) -> Animation:
    """The rain total of each hour of the horizon; the last period may be shorter."""
    step = exhibit.case.step
    if step is None or not accumulates(exhibit.radar):
        raise InputError("Rain totals need radar data with a known time step.")
    leads, length = range(1, exhibit.steps + 1), max(round(HOUR / step), 1)
    periods = [leads[start : start + length] for start in range(0, len(leads), length)]
    encoder = _encoder(exhibit, cache, len(periods))
    ticks, truth = [], []
    for period in periods:
        start, end = period[0] - 1, period[-1]
        span = f"{exhibit.lead_label(start)} to {exhibit.lead_label(end)}"
        ticks.append(Tick(end, f"To {_time(exhibit, end)}", span))
        seen = tuple(index for lead in period if (index := exhibit.case.frame(lead)) is not None)
        total = (
            encoder.total(exhibit.radar, seen, step / HOUR) if len(seen) == len(period) else None
        )
        lacking = f"Only {len(seen)} of {len(period)} frames" if seen else "Not observed"
        caption = span if total else lacking
        truth.append(PanelImage(caption, total, scale="total"))
    panels = [(OBSERVED, truth)]
    for title, forecast in exhibit.forecasts.items():
        images = [
            PanelImage(
                tick.detail,
                encoder.total(forecast, tuple(lead - 1 for lead in period), step / HOUR),
                unknown=encoder.unknown(forecast, period[-1] - 1),
                scale="total",
            )
            for tick, period in zip(ticks, periods, strict=True)
        ]
        panels.append((title, images))
    return Animation(encoder, "hours", ticks, panels)


def issue_animation(
    exhibit: Exhibit, latest: Mapping[int, Mapping[str, Forecast]], cache: PictureCache = no_cache
) -> Animation:
    """Successive issue times' forecasts for one valid time, the end of the horizon.

    Args:
        latest: Each model's forecast for that valid time, keyed by the number of steps from the
            exhibit's issue time to its own. A model that could not run then is left out.
    """
    encoder = _encoder(exhibit, cache, len(latest))
    valid = exhibit.steps
    ticks = [
        Tick(issue, f"Issued {_time(exhibit, issue)}", f"for {_time(exhibit, valid)}")
        for issue in latest
    ]
    panels = [(OBSERVED, [_observed(encoder, valid)] * len(ticks))]
    for title in exhibit.forecasts:
        images = [
            _forecast(encoder, made[title], len(made[title]) - 1, valid, valid - issue)
            if title in made
            else PanelImage("No forecast from this time", None)
            for issue, made in latest.items()
        ]
        panels.append((title, images))
    return Animation(encoder, "issues", ticks, panels)


def _encoder(
    exhibit: Exhibit, cache: PictureCache, ticks: int, extra_panels: int = 0
) -> PictureEncoder:
    pictures = ticks * (1 + len(exhibit.forecasts) + extra_panels)
    return PictureEncoder(exhibit, display_factor(exhibit.radar.shape[1:], pictures), cache)


def _ensemble_size(forecast: Forecast) -> int:
    return 0 if forecast.members is None else len(forecast.members)


def _observed(encoder: PictureEncoder, lead: int) -> PanelImage:
    exhibit = encoder.exhibit
    index = exhibit.case.frame(lead)
    if index is None:
        return PanelImage(f"{_time(exhibit, lead)} · no frame", None)
    return PanelImage(_time(exhibit, lead), encoder.field(exhibit.radar, index))


def _forecast(
    encoder: PictureEncoder, forecast: Forecast, index: int, valid: int, lead: int | None = None
) -> PanelImage:
    """Frame `index`, which is valid `valid` steps after the exhibit's issue time."""
    exhibit = encoder.exhibit
    observed, outcome = exhibit.case.frame(valid), None
    if observed is not None and exhibit.threshold is not None:
        outcome = encoder.outcome(forecast, index, observed, exhibit.threshold)
    caption = f"{_time(exhibit, valid)} · {exhibit.lead_label(lead or valid)}"
    return PanelImage(
        caption, encoder.field(forecast, index), outcome, encoder.unknown(forecast, index)
    )


def _tick(exhibit: Exhibit, lead: int, inputs: int) -> Tick:
    kind = "forecast" if lead > 0 else "input" if -lead < inputs else "past"
    return Tick(lead, _time(exhibit, lead), exhibit.lead_label(lead) if lead else "now", kind)


def _time(exhibit: Exhibit, lead: int) -> str:
    valid = exhibit.case.valid(lead)
    return f"{valid:%H:%M} UTC" if valid else f"frame {exhibit.issue + lead + 1}"
