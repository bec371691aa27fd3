"""Following what the other members of a team do, without moving anything under a person's hand."""

from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication

from dubito.errors import DubitoError
from dubito.service import queues
from dubito.service.labelling.editor import Editor
from dubito.service.session import Session
from dubito.service.team.conversation import dismiss_messages, inbox
from dubito.study.records import Item, TeamMessage
from dubito.study.vocabulary import MessageKind
from dubito_app.window.labelling.navigator import Navigator
from dubito_app.window.labelling.queues.queue_tabs import QueueTabs
from dubito_app.window.team import notices
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.window.widgets.advice import Advice
from dubito_app.workers import Pool

_GATHER_MILLISECONDS = 250
_ONLY_TO_READ = MessageKind.ANSWER, MessageKind.STALE


class TeamNews(QObject):
    items_changed = Signal(object)
    """Their ids, or None for any."""
    advised = Signal(Advice)

    def __init__(
        self,
        session: Session,
        editor: Editor,
        navigator: Navigator,
        tabs: QueueTabs,
        loop_bridge: LoopBridge,
    ) -> None:
        super().__init__(navigator)
        self._session, self._editor, self._navigator, self._tabs = session, editor, navigator, tabs
        self._pool = Pool(self, threads=1)
        self._changed: set[int] | None = set()
        self._known: set[int] = set()
        """The ids of the messages that have been announced."""
        self._read: TeamMessage | None = None
        self._gathering = QTimer(self, singleShot=True, interval=_GATHER_MILLISECONDS)
        self._gathering.timeout.connect(self._follow)
        loop_bridge.items_changed.connect(self._gather)
        loop_bridge.work_changed.connect(self._look_at_inbox)
        loop_bridge.work_changed.connect(tabs.work_changed)
        navigator.moved.connect(self._dismiss_what_was_read)
        if session.member is not None:
            self._look_at_inbox()

    def _gather(self, item_ids: Collection[int] | None) -> None:
        is_all = item_ids is None or self._changed is None
        self._changed = None if is_all else {*(self._changed or ()), *(item_ids or ())}
        if not self._gathering.isActive():
            self._gathering.start()

    def _follow(self) -> None:
        if QApplication.activeModalWidget() is not None:
            self._gathering.start()  # Its answer is about the item as it was.
            return
        changed, self._changed = self._changed, set()
        self._tabs.changed_elsewhere(changed)
        self.items_changed.emit(changed)
        if (shown := self._editor.item) and (changed is None or shown.id in changed):
            for now in queues.items(self._session, [shown.id]):
                self._follow_item(shown, now)
        if changed is None or any(item.id in changed for item in self._navigator.ahead(2)):
            self._navigator.fetch_ahead()

    def _follow_item(self, shown: Item, now: Item) -> None:
        if shown.is_second_opinion or shown.check or now.is_unsent:
            return
        is_relabelled = now.revision_id != shown.revision_id or now.is_second_opinion
        is_otherwise = any(
            getattr(now, name) != getattr(shown, name)
            for name in ("status", "message", "review", "taken_by", "image")
        )
        if not self._editor.touched and (is_relabelled or is_otherwise):
            self._navigator.reopen()
        elif is_relabelled:
            who = f"“{now.rater}”" if now.rater else "Somebody else"
            words = f"{who} has just changed this item. If you submit, both answers are kept."
            self.advised.emit(Advice(words, urgent=True))

    def _look_at_inbox(self) -> None:
        self._pool.run(partial(inbox, self._session), self._show_inbox)

    def _show_inbox(self, future: Future[list[TeamMessage]]) -> None:
        if isinstance(future.exception(), DubitoError):
            return
        waiting = [message for message in future.result() if message.item_id]
        questions = sum(message.kind is MessageKind.QUESTION for message in waiting)
        self._tabs.show_waiting(len(waiting) - questions, questions)
        in_hand = self._editor.item.id if self._editor.item else None
        new = [m for m in waiting if m.id not in self._known and m.item_id != in_hand]
        on_cases = [m for m in future.result() if m.slide_id and m.id not in self._known]
        self._known = {message.id for message in future.result()}
        if on_cases:
            self.advised.emit(notices.on_case_arrival(on_cases[-1], "scoring"))
        if new:
            self._tabs.reload()
        if new and in_hand is not None:
            self.advised.emit(notices.on_arrival(new))

    def _dismiss_what_was_read(self) -> None:
        item, read = self._editor.item, self._read
        if read and read.item_id and (item is None or item.id != read.item_id):
            with suppress(DubitoError):  # It then shows once more.
                dismiss_messages(self._session, read.item_id, read.id)
        self._read = item.message if item and item.message else None
        if self._read and self._read.kind not in _ONLY_TO_READ:
            self._read = None
