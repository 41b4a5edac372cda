"""Everything that can be chosen about a biogas study."""

from dataclasses import dataclass

from echocast.errors import InputError
from echocast.quantum.cnn.layouts import QUBITS

WINDOW_DAYS = 3
MAX_SEEDS = 20
MAX_EPOCHS = 1000


@dataclass(frozen=True)
class Settings:
    """The columns, preparation and training of a study.

    Attributes:
        target, inputs: Column names; empty ones are chosen from the training days.
        days: How many days of inputs a model sees: 3 is the window, 1 the single day.
        next_day: Forecast the day after the inputs, rather than estimate their last day.
        smoothing: The weight of today in the inputs' exponential smoothing; 1 is none. The
            default did best on the validation days of the public record.
        lagged_output: Yesterday's output is an input. It takes the fifth qubit.
        predict_change: Learn the change since yesterday's output, rather than the output.
        shots: Measurements behind each read-out of a circuit; 0 reads exact values.
    """

    target: str = ""
    inputs: tuple[str, ...] = ()
    days: int = WINDOW_DAYS
    next_day: bool = False
    smoothing: float = 0.3
    lagged_output: bool = False
    predict_change: bool = False
    parameter_shift: bool = False
    shots: int = 0
    seeds: int = 5
    epochs: int = 100

    def __post_init__(self) -> None:
        limits = {
            "days": (1, 7),
            "smoothing": (0.01, 1),
            "shots": (0, 10**9),
            "seeds": (1, MAX_SEEDS),
            "epochs": (1, MAX_EPOCHS),
        }
        for name, (low, high) in limits.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"The {name} must be from {low} to {high}, got {value}.")
        if len(self.inputs) > QUBITS:
            raise InputError(f"The circuit takes up to {QUBITS} inputs, got {len(self.inputs)}.")
