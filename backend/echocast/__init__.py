"""EchoCast: open radar, forecast it and score the forecast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from echocast.data.opening import open_radar
    from echocast.errors import InputError
    from echocast.forecast import Forecast
    from echocast.forecasting.nowcast import nowcast
    from echocast.scores.verification import verify
    from echocast.sequence import RadarSequence

__all__ = ["Forecast", "InputError", "RadarSequence", "nowcast", "open_radar", "verify"]

# Names load on first use, so that `echocast --help` and a page's first paint stay quick.
_MODULES = {
    "Forecast": "forecast",
    "InputError": "errors",
    "RadarSequence": "sequence",
    "nowcast": "forecasting.nowcast",
    "open_radar": "data.opening",
    "verify": "scores.verification",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'echocast' has no attribute {name!r}")
    return getattr(import_module(f"echocast.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
