"""A cache limited in bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from math import inf
from threading import Lock
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class ByteCache(Generic[K, V]):
    """Drops the least recently used entries, but never the newest. Threads may share it."""

    def __init__(self, limit_bytes: int, most_entries: float = inf) -> None:
        self._most_entries = most_entries
        self._limit_bytes = limit_bytes
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._used_bytes = 0
        self._lock = Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def listed(self) -> list[K]:
        with self._lock:
            return list(self._entries)

    def renew(self, key: K, value: V) -> None:
        """An entry that is there, with one of the same size. That does not count as a use."""
        with self._lock:
            if key in self._entries:
                self._entries[key] = value, self._entries[key][1]

    def keep_only(self, is_wanted: Callable[[K], bool]) -> None:
        with self._lock:
            for key in [key for key in self._entries if not is_wanted(key)]:
                self._used_bytes -= self._entries.pop(key)[1]

    def put(self, key: K, value: V, size_bytes: int) -> None:
        with self._lock:
            if key in self._entries:
                self._used_bytes -= self._entries.pop(key)[1]
            self._entries[key] = value, size_bytes
            self._used_bytes += size_bytes
            while len(self._entries) > (
                1 if self._used_bytes > self._limit_bytes else self._most_entries
            ):
                self._used_bytes -= self._entries.popitem(last=False)[1][1]
