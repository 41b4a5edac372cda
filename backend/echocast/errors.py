"""What users are told when their input is wrong, unusual or too large for the computer."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

OUT_OF_MEMORY = (
    "The computer ran out of memory. Use fewer frames, steps or members, "
    "or crop or coarsen the radar."
)
_ALLOCATION_FAILURES = (
    "out of memory",  # torch on CUDA and on Apple's GPU
    "can't allocate memory",  # torch on a CPU
    "not enough memory",  # torch on a CPU under Windows
    "_alloc_failed",  # cuBLAS and cuDNN
    "bad_alloc",  # C++
    "insufficient memory",  # OpenCV
)


class InputError(ValueError):
    """A file, option or value cannot be used. The message says what arrived and what to do."""


class ForecastWarning(UserWarning):
    """The input differs from what the model was made for; also in `Forecast.warnings`."""


class Stopped(Exception):
    """The user asked for the job to stop."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. torch and OpenCV report that with errors of their own."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, RuntimeError) or type(error).__module__ == "cv2":
        return any(sign in str(error).lower() for sign in _ALLOCATION_FAILURES)
    return isinstance(error, MemoryError)


@contextmanager
def reporting_out_of_memory(message: str = OUT_OF_MEMORY) -> Iterator[None]:
    """Turn running out of memory in the block into an InputError that says what to do."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(message) from error
        raise


@contextmanager
def reporting_os_errors(failure: str) -> Iterator[None]:
    """Turn an OSError in the block into an InputError: `failure`, then the system's reason."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{failure}: {error.strerror or error}.") from error


@contextmanager
def reporting_damage(failure: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turn these errors into an InputError: `failure`, then the cause. An InputError passes."""
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        raise InputError(f"{failure} ({error}).") from error
