"""How a laptop calls each kind of use case, so that its window seldom waits for the network."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any, NamedTuple

from dubito.cache import ByteCache
from dubito.errors import DubitoError, OfflineError
from dubito.foreground import FOREGROUND
from dubito.service.use_case import USE_CASES, Access, UseCase, item_id_in
from dubito.study.records import Item
from dubito.team import wire
from dubito.team.connection import RETRY_SECONDS, Connection
from dubito.team.transport import LONG_SECONDS, BusyError, ShutOutError

WINDOW_SECONDS = 3.0
"""The longest that the window's thread waits for an answer."""
CHANGE_SECONDS = 20.0
"""The longest that a change waits for the member's earlier gestures to be sent."""
NO_CONNECTION = "There is no connection to the study’s computer just now."
STILL_UNSENT = "Your work on that item is waiting to be sent. It opens again once it has been."
_KEPT_ANSWERS, _KEPT_ITEMS, _ITEMS_AHEAD = 300, 120, 16
_Key = tuple[str, bytes]


class _Answer(NamedTuple):
    value: Any
    asked_at: float


class ServerLink:
    """Threads may share it."""

    def __init__(self, connection: Connection, patience: float) -> None:
        """Other threads than the window's wait `patience` seconds for a lost connection."""
        self._connection, self._patience = connection, patience
        self._kept: ByteCache[_Key, _Answer] = ByteCache(1, _KEPT_ANSWERS)
        self._changed_at = -inf
        """When the member last changed something, which an older answer would not show."""
        self._items: ByteCache[int, Item] = ByteCache(1, _KEPT_ITEMS)
        self._of_item: ByteCache[int, dict[_Key, Any]] = ByteCache(1, _ITEMS_AHEAD)
        self._answered = {entry.item_id for entry in connection.journal.waiting if entry.is_answer}
        """Items whose copies here are older than the member's own answers."""
        self._refresher = ThreadPoolExecutor(1, "dubito-link")
        self._refreshing: set[_Key] = set()

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        use_case = USE_CASES[name]
        match use_case.access:
            case Access.READ:
                return self._ask(use_case, arguments)
            case Access.FRESH:
                return self._ask_after_journal(use_case, arguments)
            case Access.KEPT:
                return self._ask_or_recall(use_case, arguments)
            case Access.OF_ITEM:
                return self._of_its_item(use_case, arguments)
            case Access.ITEMS:
                return self._several(arguments["item_ids"])
            case Access.CHANGE:
                return self._change(use_case, arguments)
            case Access.GESTURE | Access.ANSWER:
                return self._record(use_case, arguments)

    def keep(self, name: str, arguments: dict[str, Any], answer: object) -> None:
        """One that the server has given unasked."""
        self._kept.put((name, wire.encode(arguments)), _Answer(answer, monotonic()), 0)

    def outdate(self) -> None:
        """No answer that is kept serves any more, unless there is no connection."""
        self._changed_at = monotonic()

    def forget(self, item_ids: Collection[int] | None) -> None:
        """What was fetched ahead to open these items, or any."""
        self._of_item.keep_only(lambda item_id: item_ids is not None and item_id not in item_ids)

    def read_again(self, item_ids: Collection[int] | None) -> None:
        """Those of these items that are kept here, before the window is told to look at them."""
        settled = self._answered - {e.item_id for e in self._connection.journal.waiting}
        kept = [
            k for k in self._items.listed() if item_ids is None or k in item_ids or k in settled
        ]
        if kept:
            fresh = self._connection.transport.ask(USE_CASES["items"], {"item_ids": kept})
            gone = set(kept) - {item.id for item in fresh}
            self._items.keep_only(lambda item_id: item_id not in gone)
            for item in fresh:
                self._items.renew(item.id, item)
        self._answered -= settled - {e.item_id for e in self._connection.journal.waiting}

    def close(self) -> None:
        self._refresher.shutdown(wait=False, cancel_futures=True)

    def _ask(self, use_case: UseCase, arguments: dict[str, Any], may_wait: bool = True) -> Any:
        connection, is_window = self._connection, FOREGROUND.is_this_thread
        deadline = monotonic() + (self._patience if may_wait and not is_window else 0)
        while True:
            left = deadline - monotonic()
            if not connection.wait_for(lambda: connection.is_online, None if left == inf else left):
                raise OfflineError(connection.state.ending or NO_CONNECTION)
            is_hurried = is_window and not use_case.access.changes
            try:
                seconds = WINDOW_SECONDS if is_hurried else LONG_SECONDS
                return connection.transport.ask(use_case, arguments, seconds)
            except OfflineError:
                connection.lost()
                if monotonic() >= deadline:
                    raise
            except BusyError:
                if monotonic() >= deadline:
                    raise
                connection.wait_for(lambda: False, RETRY_SECONDS[0])
            except ShutOutError as error:
                connection.end(str(error))

    def _ask_after_journal(
        self, use_case: UseCase, arguments: dict[str, Any], seconds: float = WINDOW_SECONDS
    ) -> Any:
        """The first news of a connection comes a moment before it counts as made."""
        connection = self._connection
        if not connection.wait_for(lambda: connection.is_online, RETRY_SECONDS[0]):
            raise OfflineError(connection.state.ending or NO_CONNECTION)
        if not self._wait_for_journal(seconds=seconds):
            raise OfflineError("Your changes are still being sent. Try again in a moment.")
        return self._ask(use_case, arguments, may_wait=False)

    def _ask_or_recall(self, use_case: UseCase, arguments: dict[str, Any]) -> Any:
        key = use_case.name, wire.encode(arguments)
        last = self._kept.get(key)
        if last and FOREGROUND.is_this_thread and last.asked_at > self._changed_at:
            if key not in self._refreshing:
                self._refreshing.add(key)
                self._refresher.submit(self._refresh, key, use_case, arguments)
            return last.value
        try:
            self._wait_for_journal()
            return self._ask_and_keep(key, use_case, arguments, may_wait=last is None)
        except OfflineError:
            if last is None:
                raise
            return last.value

    def _refresh(self, key: _Key, use_case: UseCase, arguments: dict[str, Any]) -> None:
        with suppress(DubitoError):
            self._ask_and_keep(key, use_case, arguments, may_wait=False)
        self._refreshing.discard(key)

    def _ask_and_keep(
        self, key: _Key, use_case: UseCase, arguments: dict[str, Any], may_wait: bool
    ) -> Any:
        asked_at = monotonic()
        answer = self._ask(use_case, arguments, may_wait)
        self._kept.put(key, _Answer(answer, asked_at), 0)
        return answer

    def _of_its_item(self, use_case: UseCase, arguments: dict[str, Any]) -> Any:
        item_id, key = item_id_in(arguments) or 0, (use_case.name, wire.encode(arguments))
        if (answers := self._of_item.get(item_id)) is None:
            # If the item changes while it is being read, this is dropped, and the answer with it.
            self._of_item.put(item_id, answers := {}, 0)
        if key not in answers:
            if not self._wait_for_journal(item_id):
                raise OfflineError(STILL_UNSENT)
            answers[key] = self._ask(use_case, arguments, may_wait=False)
        return answers[key]

    def _several(self, item_ids: Sequence[int]) -> list[Item]:
        """Without a connection, those that are here."""
        found = {k: item for k in item_ids if (item := self._items.get(k)) is not None}
        if lacking := [k for k in item_ids if k not in found]:
            with suppress(OfflineError):
                for item in self._ask(USE_CASES["items"], {"item_ids": lacking}, may_wait=False):
                    found[item.id] = item
                    self._items.put(item.id, item, 0)
        here = (found[item_id] for item_id in item_ids if item_id in found)
        return [replace(i, is_unsent=True) if i.id in self._answered else i for i in here]

    def _change(self, use_case: UseCase, arguments: dict[str, Any]) -> Any:
        """It is never sent twice, since it may have been made although its answer was lost."""
        answer = self._ask_after_journal(use_case, arguments, CHANGE_SECONDS)
        self.outdate()
        self.forget([item_id_in(arguments) or 0])
        return answer

    def _record(self, use_case: UseCase, arguments: dict[str, Any]) -> None:
        item_id, is_answer = item_id_in(arguments), use_case.access is Access.ANSWER
        self._connection.record(use_case.name, item_id, is_answer, wire.encode(arguments))
        if is_answer:
            self._answered.add(item_id)
        self.forget([item_id or 0])

    def _wait_for_journal(
        self, item_id: int | None = None, seconds: float = WINDOW_SECONDS
    ) -> bool:
        """So that what is read has the member's own work in it: all of it, or one item's."""
        connection = self._connection
        theirs = [e for e in connection.journal.waiting if item_id in (None, e.item_id)]

        def is_sent() -> bool:
            return not theirs or theirs[-1] not in connection.journal.waiting

        connection.wait_for(lambda: is_sent() or not connection.is_online, seconds)
        return is_sent()
