"""Results that all tabs share, kept within a budget of bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class SharedResults(Generic[T]):
    """Least recently used results. Tabs that want the same one wait for a single computation.

    Streamlit's own caches count entries, and one continental forecast outweighs a thousand
    small ones. A result larger than the whole budget is kept alone.
    """

    def __init__(self, budget_bytes: int, weigh: Callable[[T], int]) -> None:
        results: LRUCache[Hashable, T] = LRUCache(
            budget_bytes, getsizeof=lambda result: min(max(weigh(result), 1024), budget_bytes)
        )
        remember = cached(results, key=lambda key, _: key, condition=threading.Condition())
        self._get = remember(lambda _, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result kept under `key`, else `compute()`."""
        return self._get(key, compute)
