"""What users are told when their input is wrong or unusual."""


class InputError(ValueError):
    """A file, option or value cannot be used. The message says what arrived and what to do."""


class ForecastWarning(UserWarning):
    """The input differs from what the model was made for; also in `Forecast.warnings`."""
