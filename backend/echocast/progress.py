"""The callback through which long tasks report their progress to a page or a command."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""It is called with the number of parts done and the total."""


def silent(done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def portion(progress: Progress, start: int, end: int) -> Progress:
    """The `Progress` of one stage, which fills `progress` from `start` to `end` of 1,000 parts."""
    return lambda done, total: progress(start + (end - start) * done // max(total, 1), 1000)
