"""Going through an audit's frames. Each answer is stored before the next frame shows."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from time import monotonic

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QStackedLayout, QWidget

from dubito.errors import DubitoError
from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.quantify.audit.draft import FrameDraft
from dubito.quantify.audit.frames import Cell
from dubito.quantify.nuclei import Verdict
from dubito.quantify.scored_slide import SlideScore
from dubito.service.cases.auditing import OpenAudit
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.audit import words
from dubito_app.window.scoring.audit.pages import EndingPage, FramePage
from dubito_app.workers import Pool

GLANCE_SECONDS = 0.4
"""Nothing can be answered sooner after it shows, so a double click passes no frame unseen."""
_READ_AHEAD = 2


class AuditDialog(QDialog):
    sign_wanted = Signal()

    def __init__(
        self, parent: QWidget, audit: OpenAudit, count: SlideScore, title: str, rater: str
    ) -> None:
        """`title` names the patient and the marker."""
        super().__init__(parent)
        self._count, self._title = count, title
        self.setWindowTitle("Check frames")
        self._audit, self._rater, self._pool = audit, rater, Pool(self, threads=1)
        self.frames, self.ending = FramePage(), EndingPage()
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.frames)
        self._pages.addWidget(self.ending)
        self._drafts: dict[int, FrameDraft] = {}
        self._pictures: dict[int, Future[tuple[np.ndarray, Rect]]] = {}
        self._shown_at = 0.0
        self._warned_of: tuple[Cell, ...] | None = None
        self._released: tuple[int, int] | None = None
        self.number = self._goal = 0
        """The frame in hand, and the look that is being worked towards."""
        for button, then in {
            self.frames.next: self._submit_marked,
            self.frames.no_tumour: self._submit_no_tumour,
            self.frames.all_negative: self._submit_all_negative,
            self.frames.all_positive: self._mark_all_positive,
            self.frames.back: self._go_back,
            self.frames.later: self.reject,
            self.ending.again: partial(self._show_frame, 0),
            self.ending.leave: self.reject,
            self.ending.more: self._go_on,
            self.ending.sign: self._sign,
        }.items():
            button.clicked.connect(then)
        starts = {cell.verdict for frame in audit.frames for cell in frame.cells}
        self.frames.on_crosses.setVisible(Verdict.IGNORED in starts)
        self.frames.view.said.connect(self._say)
        progress, index = audit.progress, audit.progress.index
        is_at_look = index is not None and index.frames == progress.answered
        said = index and words.ending(progress, index, count, audit.cut_offs)
        if said and is_at_look and (said.is_suspect or not said.wants_more):
            self._show_ending()
        else:
            self._go_on()

    @property
    def is_at_ending(self) -> bool:
        return self._pages.currentWidget() is self.ending

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """A key that is held down does nothing more."""
        key = Qt.Key
        keys: dict[int, Callable[[], None]] = {
            key.Key_Escape: self.reject,
            **dict.fromkeys((key.Key_Return, key.Key_Enter), self._enter),
            **dict.fromkeys((key.Key_Backspace, key.Key_Left), self._go_back),
            key.Key_N: self._submit_no_tumour,
            key.Key_Z: self._submit_all_negative,
            key.Key_P: self._mark_all_positive,
            key.Key_H: self._switch_dots,
        }
        is_plain = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if event.isAutoRepeat() or self._released == (event.key(), event.timestamp()):
            return
        if event.matches(QKeySequence.StandardKey.Undo) and (draft := self.frames.view.draft):
            draft.undo()
            self.frames.view.update()
        elif is_plain and event.key() in keys:
            keys[event.key()]()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        """X11 repeats a key by releasing and pressing it at one instant, which Qt can overlook."""
        self._released = (event.key(), event.timestamp()) if event.timestamp() else None

    def done(self, result: int) -> None:
        if self._keep_amendment() and self._may_drop_marks():
            self._pool.close()
            super().done(result)

    @property
    def _has_been_seen(self) -> bool:
        is_shown = self.is_at_ending or self.frames.view.draft is not None
        return is_shown and monotonic() - self._shown_at >= GLANCE_SECONDS

    def _enter(self) -> None:
        if not self.is_at_ending:
            self._submit_marked()
        elif self._has_been_seen:
            self.ending.usual.click()

    def _submit_marked(self) -> None:
        """Enter alone would pass frames unseen, and count all their cells as negative."""
        draft, shown = self.frames.view.draft, self._audit.frames[self.number].cells
        if draft and shown and draft.cells == shown and not self._audit.is_answered(self.number):
            self._say("Nothing is marked. Press Z for only negative tumour, or N for no tumour.")
        else:
            self._submit()

    def _submit(self) -> None:
        was_answered = self._audit.is_answered(self.number) if self.frames.view.draft else False
        if not (self._has_been_seen and self._store()):
            return
        # After a change of regions, later frames may have their answers already.
        following = self.number + 1 if was_answered else self._audit.progress.answered
        if following < self._goal:
            self._show_frame(following)
        else:
            self._show_ending()

    def _submit_no_tumour(self) -> None:
        if self._has_been_seen and (draft := self.frames.view.draft):
            draft.begin()
            draft.mark(draft.cells, Verdict.IGNORED)
            self._submit()

    def _submit_all_negative(self) -> None:
        if self._has_been_seen and (draft := self.frames.view.draft):
            draft.begin()
            draft.mark([c for c in draft.cells if c.verdict is Verdict.POSITIVE], Verdict.NEGATIVE)
            self._submit()

    def _mark_all_positive(self) -> None:
        if draft := self.frames.view.draft:
            draft.begin()
            draft.mark([c for c in draft.cells if c.verdict is Verdict.NEGATIVE], Verdict.POSITIVE)
            self.frames.view.update()

    def _switch_dots(self) -> None:
        self.frames.view.shows_dots ^= True
        self.frames.view.update()

    def _store(self) -> bool:
        if (draft := self.frames.view.draft) is None:
            return False
        FOREGROUND.begin_work()
        try:
            self._audit.answer(self.number, draft.cells, self._rater)
        except DubitoError as error:
            self._say(f"That was not saved. {error}")
            return False
        return True

    def _keep_amendment(self) -> bool:
        """A change to an answered frame holds however the frame is left. False if it was refused.

        The next try leaves without it.
        """
        draft = self.frames.view.draft
        if draft is None or not self._audit.is_answered(self.number) or self._store():
            return True
        draft.cells = self._audit.cells(self.number)
        self.frames.view.update()
        return False

    def _may_drop_marks(self) -> bool:
        """A frame that is half marked is no answer. False once, to say that it would be lost."""
        number = self._audit.progress.answered
        draft = self._drafts.get(number)
        if draft is None or draft.cells in (draft.frame.cells, self._warned_of):
            return True
        self._warned_of, self._goal = draft.cells, self._audit.progress.next_look or self._goal
        self._show_frame(number)
        self._say("These marks are not saved yet. Enter saves them, and Esc leaves without them.")
        return False

    def _go_back(self) -> None:
        if self.number and self._keep_amendment():
            self._show_frame(self.number - 1)

    def _go_on(self) -> None:
        progress = self._audit.progress
        self._goal = progress.next_look or progress.answered
        self._show_frame(min(progress.answered, self._goal - 1))

    def _sign(self) -> None:
        self.accept()
        self.sign_wanted.emit()

    def _show_frame(self, number: int) -> None:
        self.number, page = number, self.frames
        self._pages.setCurrentWidget(page)
        page.title.setText(f"Frame {number + 1} of {self._goal}")
        mark = "SYNTHETIC IMAGE · " * self._audit.is_synthetic(number)
        page.whose.setText(mark + PRIVACY_MODE.name(self._audit.slide_of(number)))
        page.bar.setRange(0, self._goal)
        page.bar.setValue(number)
        page.back.setEnabled(number > 0)
        page.view.clear()
        page.context.clear()
        self._say("")
        for wanted in range(number, min(number + 1 + _READ_AHEAD, len(self._audit.frames))):
            earlier = self._pictures.get(wanted)
            if earlier is None or (earlier.done() and earlier.exception()):
                read = partial(self._audit.picture, wanted)
                self._pictures[wanted] = self._pool.run(read, partial(self._take_picture, wanted))
        self._pictures = {k: p for k, p in self._pictures.items() if abs(k - number) <= _READ_AHEAD}
        if self._pictures[number].done():
            self._take_picture(number, self._pictures[number])

    def _take_picture(self, number: int, future: Future[tuple[np.ndarray, Rect]]) -> None:
        if number != self.number or self.is_at_ending or self.frames.view.draft is not None:
            return
        try:
            rgb, place = future.result()
        except DubitoError as error:
            self._say(f"This frame cannot be shown, so the check must wait. {error}")
            return
        rows, columns = rgb.shape[:2]
        content = rgb.tobytes()
        picture = QImage(content, columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
        if number not in self._drafts:
            self._drafts[number] = FrameDraft(self._audit.frames[number], self._audit.cells(number))
        self.frames.view.show_frame(self._drafts[number], picture, place)
        self.frames.context.show_frame(picture, place, self._audit.frames[number].square)
        self._shown_at = monotonic()

    def _show_ending(self) -> None:
        progress = self._audit.progress
        if (index := progress.index) is None:
            return
        self.number = self._goal = index.frames
        more = words.more_frames(progress) if progress.next_look else ""
        self.frames.view.clear()
        self.ending.whose.setText(self._title)
        said = words.ending(progress, index, self._count, self._audit.cut_offs)
        self.ending.show_ending(said, more)
        self._pages.setCurrentWidget(self.ending)
        self._shown_at = monotonic()

    def _say(self, text: str) -> None:
        self.frames.notice.setText(PRIVACY_MODE.masked(text))
