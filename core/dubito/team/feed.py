"""Passing on what happens in a shared study to the laptops that are connected."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic

from dubito.learning import events
from dubito.service.news import ItemsChanged, News, SlidesChanged, WorkChanged
from dubito.service.session import Session
from dubito.service.team.visibility import seen_items
from dubito.study.records import Member
from dubito.team import wire
from dubito.team.bulletin import (
    BULLETIN,
    JOINED_ELSEWHERE,
    PREDICTION,
    REVOKED,
    Bulletin,
    LoopState,
)

_BULLETIN_SECONDS = 0.3
_LOOP_SECONDS = 2
"""The loop hears of new labels this often, or it would do nothing but choose queries."""
_QUEUE_SECONDS = 10
"""Everybody asks for their queue this often, since leases run out and items are added."""
_ROLE_CHANGED = 1012

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Listener:
    """One WebSocket. Any thread may call `send`, with a message or else a code to close it with."""

    member: Member
    token: str = field(repr=False)
    send: Callable[[bytes | int], None]


@dataclass
class _Gathered:
    changed: set[int] | None = field(default_factory=set)
    scored: set[int] = field(default_factory=set)
    slides: set[int] | None = field(default_factory=set)
    counted: dict[int, events.Counted] = field(default_factory=dict)
    has_finished_counting: bool = False
    with_new_work: set[str] = field(default_factory=set)


class Feed:
    """A prediction goes out at once, to those who may see it. All else is gathered first."""

    def __init__(self, session: Session) -> None:
        self._session, self._runner = session, session.loop_runner
        self._news: SimpleQueue[News | None] = SimpleQueue()
        self._listeners: dict[int, Listener] = {}
        self._lock = Lock()
        self._gathered = _Gathered()
        self._said: LoopState | None = None
        self._counts = session.study.items.counts()
        self._versions = self._version_ids()
        self._has_new_labels = False
        self._loop_told_at = self._queues_asked_at = monotonic()
        self._thread = Thread(target=self._run, name="dubito-feed", daemon=True)

    def start(self) -> None:
        self._runner.relay = self._news.put
        self._thread.start()

    def stop(self) -> None:
        self._runner.relay = None
        self._news.put(None)
        self._thread.join()
        self._runner.loop.labels_changed()

    def add(self, listener: Listener) -> None:
        """In place of the same member's earlier one. It is first told that all has changed."""
        with self._lock:
            earlier = self._listeners.get(listener.member.id)
            self._listeners[listener.member.id] = listener
            self._runner.audience.present = frozenset(self._listeners)
            listener.send(_message(self._bulletin(_Gathered(changed=None, slides=None)), True))
        if earlier is not None:
            earlier.send(JOINED_ELSEWHERE)

    def remove(self, listener: Listener) -> None:
        with self._lock:
            if self._listeners.get(listener.member.id) is listener:
                del self._listeners[listener.member.id]
                self._runner.audience.present = frozenset(self._listeners)
                self._runner.audience.leave(listener.member.id)

    def _run(self) -> None:
        due = monotonic()
        while True:
            try:
                if monotonic() >= due:
                    due = monotonic() + _BULLETIN_SECONDS
                    self._send_bulletins()
                if (news := self._news.get(timeout=max(0, due - monotonic()))) is None:
                    return
                self._take(news)
            except Empty:
                continue
            except Exception:  # Such as a disk that is out of reach for a moment.
                _log.exception("The news could not be passed on")

    def _take(self, news: News) -> None:
        gathered = self._gathered
        match news:
            case events.Predicted():
                self._send_prediction(news)
            case ItemsChanged(item_ids):
                gathered.changed = _with(gathered.changed, item_ids)
                self._has_new_labels = True
            case SlidesChanged(slide_ids):
                gathered.slides = _with(gathered.slides, slide_ids)
            case WorkChanged(names):
                gathered.with_new_work.update(names)
            case events.ItemsScored(item_ids):
                gathered.scored.update(item_ids)
            case events.Counted(slide_id):
                gathered.counted[slide_id], gathered.has_finished_counting = news, False
            case events.CountingFinished():
                gathered.has_finished_counting = True
            case events.VersionMade() | events.RolledBack():
                self._versions = self._version_ids()
                self._runner.audience.ask_loop()

    def _send_prediction(self, predicted: events.Predicted) -> None:
        content = b""
        for member_id in self._runner.audience.takers(predicted.item_id, predicted.version_id):
            if (listener := self._listeners.get(member_id)) is None:
                continue
            # It may have become a check, or their second reading, since they asked for it.
            seen = seen_items(self._session.for_member(listener.member), [predicted.item_id])
            if seen and not seen[0].hides_model:
                content = content or PREDICTION + wire.encode(predicted)
                listener.send(content)

    def _send_bulletins(self) -> None:
        now, study = monotonic(), self._session.study
        if self._has_new_labels and now - self._loop_told_at >= _LOOP_SECONDS:
            self._has_new_labels, self._loop_told_at = False, now
            self._runner.loop.labels_changed()
        if self._gathered.changed != set():
            self._counts = study.items.counts()
        gathered, self._gathered = self._gathered, _Gathered()
        if are_queues_due := now - self._queues_asked_at >= _QUEUE_SECONDS:
            self._queues_asked_at = now
        bulletin = self._bulletin(gathered)
        is_news = gathered != _Gathered() or bulletin.state != self._said or are_queues_due
        self._said = bulletin.state
        messages = [_message(bulletin, is_new) for is_new in (False, True)] if is_news else []
        for listener in list(self._listeners.values()):
            if (member := study.members.with_token(listener.token)) != listener.member:
                listener.send(REVOKED if member is None else _ROLE_CHANGED)
            elif messages:
                listener.send(messages[are_queues_due or member.name in gathered.with_new_work])

    def _bulletin(self, gathered: _Gathered) -> Bulletin:
        runner, (active_id, newest_id) = self._runner, self._versions
        state = LoopState(
            device_name=runner.device_name,
            working=runner.working,
            failure=runner.failure,
            is_paused=runner.is_paused,
            active_id=active_id,
            newest_id=newest_id,
        )
        return Bulletin(
            state=state,
            counts=self._counts,
            changed=None if gathered.changed is None else tuple(gathered.changed),
            scored=tuple(gathered.scored),
            slides=None if gathered.slides is None else tuple(gathered.slides),
            counted=tuple(gathered.counted.values()),
            has_finished_counting=gathered.has_finished_counting,
        )

    def _version_ids(self) -> tuple[int | None, int]:
        return self._runner.active_id(), self._session.study.versions.newest_id()


def _message(bulletin: Bulletin, has_new_work: bool) -> bytes:
    return BULLETIN + wire.encode(replace(bulletin, has_new_work=has_new_work))


def _with(ids: set[int] | None, more: tuple[int, ...] | None) -> set[int] | None:
    """None stands for all."""
    return None if ids is None or more is None else ids.union(more)
