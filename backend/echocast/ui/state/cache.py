"""Results that all tabs share, kept within a budget of bytes."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class SharedResults(Generic[T]):
    """An LRU cache. Tabs that want the same result wait for a single computation.

    Streamlit's own caches count entries, and one continental forecast is larger than a thousand
    small ones. A result larger than the whole budget evicts all others.
    """

    def __init__(self, budget_bytes: int, size_of: Callable[[T], int]) -> None:
        results: LRUCache[Hashable, T] = LRUCache(
            budget_bytes, getsizeof=lambda result: min(max(size_of(result), 1024), budget_bytes)
        )
        caching = cached(results, key=lambda key, _: key, condition=threading.Condition())
        self._get = caching(lambda _, compute: compute())

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result cached under `key`, or else that of `compute()`."""
        return self._get(key, compute)
