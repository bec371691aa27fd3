"""Staying in touch with the server: connecting again after a loss, and sending the journal."""

import logging
from collections.abc import Callable
from threading import Condition, Thread
from typing import Protocol

from dubito.errors import DubitoError, OfflineError, StorageError
from dubito.service.news import LinkState
from dubito.team.bulletin import JOINED_ELSEWHERE, REVOKED
from dubito.team.journal import Entry, Journal
from dubito.team.news_socket import NewsEndedError, NewsSocket
from dubito.team.transport import BusyError, ShutOutError, Transport

RETRY_SECONDS = 0.2, 0.5, 1.0, 2.0
"""The waits after failures in a row. The last goes on for good."""
_SEND_SECONDS = 30
_CLOSINGS = {
    REVOKED: "Your access to this study has been taken away, or your invitation was replaced.",
    JOINED_ELSEWHERE: "You have joined this study from another computer.",
}

_log = logging.getLogger(__name__)


class Subscriber(Protocol):
    """Its methods are called on the connection's own threads."""

    def connecting(self) -> None:
        """Before the news of each connection. It may ask the server, and so raise."""

    def received(self, message: bytes) -> None: ...

    def sent(self, entries: list[Entry]) -> None: ...

    def refused(self, reason: str) -> None: ...

    def state_changed(self) -> None: ...


class Connection:
    def __init__(self, transport: Transport, journal: Journal) -> None:
        self.transport, self.journal = transport, journal
        self._changed = Condition()
        self._news: NewsSocket | None = None
        self.is_online = self._is_closed = False
        self._ending = self._hold_up = ""
        self._threads: list[Thread] = []

    def start(self, subscriber: Subscriber) -> None:
        self._subscriber = subscriber
        for work in (self._listen, self._send):
            self._threads.append(Thread(target=work, name="dubito-link", daemon=True))
            self._threads[-1].start()

    @property
    def state(self) -> LinkState:
        waiting = self.journal.waiting
        answers = sum(entry.is_answer for entry in waiting)
        return LinkState(
            is_online=self.is_online,
            ending=self._ending,
            hold_up=self._hold_up,
            answers=answers,
            gestures=len(waiting) - answers,
        )

    def record(self, use_case: str, item_id: int | None, is_answer: bool, arguments: bytes) -> None:
        self.journal.add(use_case, item_id, is_answer, arguments)
        self._notify()

    def wait_for(self, condition: Callable[[], object], seconds: float | None) -> bool:
        """False if it did not come true in time, or the connection has been closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or condition(), seconds)
        return not self._is_closed and bool(condition())

    def lost(self) -> None:
        """A request has failed, so the news may have stopped too."""
        if self.is_online:
            self.is_online = False
            self._hang_up()
            self._notify()

    def end(self, reason: str) -> None:
        self._ending, self.is_online = self._ending or reason, False
        self._hang_up()
        self._notify()

    def close(self, seconds: float) -> None:
        """It first sends what it can in that time. The rest waits in the journal."""
        self.wait_for(lambda: not (self.is_online and self.journal.waiting), seconds)
        self._is_closed, self.is_online = True, False
        self._hang_up()
        self._notify()
        self.transport.close()
        for thread in self._threads:
            thread.join(1)
        self.journal.close()

    def _hang_up(self) -> None:
        if (news := self._news) is not None:
            news.close()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()
        self._subscriber.state_changed()

    def _listen(self) -> None:
        failures = 0
        while not (self._is_closed or self._ending):
            try:
                self._subscriber.connecting()
                with self.transport.open_news() as self._news:
                    if self._is_closed:
                        return
                    self._subscriber.received(self._news.receive())
                    self.is_online, failures = not self._is_closed, 0
                    self._notify()
                    while True:
                        self._subscriber.received(self._news.receive())
            except ShutOutError as error:
                self.end(str(error))
            except NewsEndedError as ended:
                if ended.code in _CLOSINGS:
                    self.end(_CLOSINGS[ended.code])
            except DubitoError:
                pass  # It is tried again.
            except Exception:  # Whatever it was, the journal must still get to the server.
                _log.exception("The news from the server could not be taken")
            self.lost()
            self.wait_for(lambda: False, RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)])
            failures += 1

    def _send(self) -> None:
        while self.wait_for(lambda: self.is_online and self.journal.waiting, None):
            sent = []
            try:
                for entry in self.journal.waiting:
                    self._send_one(entry)
                    sent.append(entry)
            except OfflineError:
                self.lost()
            except ShutOutError as error:
                self.end(str(error))
            except StorageError as error:
                self._hold_up = str(error)
                self._notify()
                self.wait_for(lambda: False, RETRY_SECONDS[1])
            try:
                self._subscriber.sent(sent)
            except DubitoError:
                self.lost()  # All is read again after the next connection.
            except Exception:  # As in `_listen`.
                _log.exception("What was sent could not be read again")

    def _send_one(self, entry: Entry) -> None:
        refusal, place = None, f"{self.journal.id} {entry.number}"
        arguments = self.journal.arguments(entry)
        try:
            self.transport.post(entry.use_case, arguments, _SEND_SECONDS, place)
        except (OfflineError, BusyError, ShutOutError):
            raise
        except DubitoError as error:
            refusal = str(error)
        self.journal.settle(entry, refusal)
        self._hold_up = ""
        self._notify()
        if refusal is not None:
            self._subscriber.refused(refusal)
