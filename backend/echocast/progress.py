"""How long work reports back to whichever interface started it."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the parts done and the parts in all."""


def silent(done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
