"""Which predictions the laptops of a team are waiting for."""

from collections.abc import Callable
from threading import Lock

from dubito.learning.loop import LearningLoop, in_turns


class Audience:
    """Threads may share it."""

    def __init__(self, loop: LearningLoop, active_id: Callable[[], int | None]) -> None:
        self._loop, self._active_id = loop, active_id
        self._wanted: dict[int, dict[int, int | None]] = {}
        """By member: each item in the order of need, and the version of what they have for it."""
        self._lock = Lock()
        self.present: frozenset[int] = frozenset()
        """The members whose laptops are connected."""

    def want(self, member_id: int, known: dict[int, int | None]) -> None:
        with self._lock:
            self._wanted[member_id] = dict(known)
        self.ask_loop()

    def leave(self, member_id: int) -> None:
        with self._lock:
            self._wanted.pop(member_id, None)
        self._loop.predict_visible_fields([], member_id)
        for are_visible in (True, False):
            self._loop.count([], are_visible, member_id)

    def ask_loop(self) -> None:
        """Also after the version in use has changed. Everybody's item in hand goes first."""
        active_id = self._active_id()
        with self._lock:
            wanted = list(self._wanted.values())
            lacking = {k for known in wanted for k, has in known.items() if has != active_id}
            self._loop.predict_for_others([k for k in in_turns(wanted) if k in lacking])

    def takers(self, item_id: int, version_id: int) -> list[int]:
        """The members who lack this prediction. From now on they count as having it."""
        with self._lock:
            lacking = [
                member_id
                for member_id, known in self._wanted.items()
                if known.get(item_id, version_id) != version_id
            ]
            for member_id in lacking:
                self._wanted[member_id][item_id] = version_id
        return lacking
