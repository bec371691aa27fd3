"""The server's learning loop as a laptop's window sees it. Only the quick fit runs here."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from dubito.errors import DubitoError, OfflineError
from dubito.foreground import FOREGROUND
from dubito.learning import events
from dubito.learning.failures import explain
from dubito.learning.quick_fit import QuickFitRequest, QuickFitRunner
from dubito.service.news import News
from dubito.service.runner import Runner
from dubito.service.session import Session
from dubito.service.team import model
from dubito.study.records import Version
from dubito.team.bulletin import LoopState

_log = logging.getLogger(__name__)


class RemoteLoop:
    """Its `LoopRequests` return at once. Of each kind, only the latest is sent."""

    def __init__(self, session: Session, announce: Callable[[News], None]) -> None:
        self._session, self._announce = session, announce
        self._sender = ThreadPoolExecutor(1, "dubito-link")
        self._wishes: dict[str, Callable[[], None]] = {}
        self._unsent: set[str] = set()
        self._wanted: Sequence[int] = ()
        self._ready: dict[int, events.Predicted] = {}
        self._torch_thread: Executor | None = None
        self._quick_fit: QuickFitRunner | None = None
        self._refitting: QuickFitRequest | None = None

    def start_quick_fits(self, torch_thread: Executor) -> None:
        self._torch_thread = torch_thread
        if self._session.settings.spec.has_outlines:
            torch_thread.submit(self._quick_fit_runner)

    def predict_items(self, item_ids: Sequence[int]) -> None:
        self._wanted = tuple(item_ids)
        self._ready = {k: ready for k in item_ids if (ready := self._ready.get(k))}
        for ready in list(self._ready.values()):
            self._announce(ready)
        self._wish("predictions", self._ask_for_predictions)

    def predict_visible_fields(self, item_ids: Sequence[int]) -> None:
        self._wish("fields", partial(model.want_fields, self._session, item_ids))

    def count(self, item_ids: Sequence[int], are_visible: bool = False) -> None:
        if item_ids or f"counts {are_visible}" in self._wishes:
            asking = partial(model.want_counts, self._session, item_ids, are_visible)
            self._wish(f"counts {are_visible}", asking)

    def refit(self, request: QuickFitRequest) -> None:
        self._refitting = request
        if self._torch_thread is not None:
            self._torch_thread.submit(self._refit, request)

    def labels_changed(self) -> None:
        """The server notices that by itself."""

    def items_changed(self) -> None:
        """The server notices that by itself."""

    def suspend(self, suspended: bool) -> None:
        """No training competes for this computer."""

    def train(self, seconds: float) -> None:
        model.train_more(self._session, seconds)

    def set_paused(self, paused: bool) -> None:
        model.pause_learning(self._session, paused)

    def roll_back(self, version_id: int) -> None:
        model.roll_back(self._session, version_id)

    def take(self, predicted: events.Predicted) -> None:
        if predicted.item_id in self._wanted:
            self._ready[predicted.item_id] = predicted
            self._announce(predicted)

    def ask_again(self) -> None:
        """The server may have started afresh, or may decide otherwise by the same version."""
        self._ready = {}
        for name, wish in list(self._wishes.items()):
            self._wish(name, wish)

    def stop(self) -> None:
        self._refitting = None
        self._sender.shutdown(wait=False, cancel_futures=True)

    def _ask_for_predictions(self) -> None:
        versions = {k: ready.version_id for k, ready in self._ready.copy().items()}
        known = {item_id: versions.get(item_id) for item_id in self._wanted}
        model.want_predictions(self._session, known)

    def _wish(self, name: str, wish: Callable[[], None]) -> None:
        self._wishes[name] = wish
        if name not in self._unsent:
            self._unsent.add(name)
            with suppress(RuntimeError):  # It has been stopped.
                self._sender.submit(self._send, name)

    def _send(self, name: str) -> None:
        self._unsent.discard(name)
        with suppress(DubitoError):  # It is asked again after the next connection.
            self._wishes[name]()

    def _quick_fit_runner(self) -> QuickFitRunner:
        from dubito.team.remote_quick_fits import RemoteQuickFits

        if self._quick_fit is None:
            self._quick_fit = QuickFitRunner(RemoteQuickFits(self._session), self._announce)
        return self._quick_fit

    def _refit(self, request: QuickFitRequest) -> None:
        try:
            steps = self._quick_fit_runner().answer(request)
            while self._refitting is request:
                FOREGROUND.give_way()
                next(steps)
        except (StopIteration, OfflineError):
            return
        except Exception as error:  # Whatever went wrong, people must be able to label on.
            _log.error("The quick fit failed", exc_info=error)
            self._announce(events.Failed(explain(error), will_retry=False, while_predicting=True))


class RemoteRunner(Runner):
    loop: RemoteLoop

    def __init__(self, session: Session) -> None:
        self._session = session
        self._versions: dict[int, Version] = {}
        self._state: LoopState | None = None
        super().__init__()
        self.loop = RemoteLoop(session, self.announce)

    def take(self, state: LoopState, fetch_versions: Callable[[int], list[Version]]) -> None:
        """`fetch_versions` gives those from an id on."""
        before = self._state
        ids, old_ids = ((s.active_id, s.newest_id) if s else None for s in (state, before))
        if ids != old_ids:
            # The figures of the version that was in use may have been corrected since.
            first_id = min(before.active_id or 0, state.active_id or 0) if before else 0
            kept = {k: version for k, version in self._versions.items() if k < first_id}
            self._versions = kept | {version.id: version for version in fetch_versions(first_id)}
        self._state, self.device_name, self.working = state, state.device_name, state.working
        self.failure, self.is_paused = state.failure, state.is_paused
        if before is None:
            self.opened_with_id = state.active_id
        elif state.newest_id != before.newest_id and state.newest_id in self._versions:
            self.announce(events.VersionMade(self._versions[state.newest_id]))
        elif ids != old_ids and state.active_id is not None:
            self.announce(events.RolledBack(state.active_id))
        elif state != before:
            self.announce(state.working)

    def version(self, version_id: int) -> Version:
        """A prediction may arrive a moment before the news of its version."""
        if version_id in self._versions:
            return self._versions[version_id]
        return model.versions_from(self._session, version_id)[0]

    def versions(self) -> list[Version]:
        return list(self._versions.values())

    def active_id(self) -> int | None:
        return self._state.active_id if self._state else None

    def is_kept(self, version_id: int) -> bool:
        return model.is_version_kept(self._session, version_id)

    def stop(self) -> None:
        self._listener = None
        self.loop.stop()
