"""Carrying a label on to the next slice of a stack, as a draft there."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.service.labelling.editor import CopiedLabel, Editor
from dubito.study.records import Item
from dubito_app.window.labelling.navigator import Navigator
from dubito_app.window.labelling.submit_actions import SubmitActions
from dubito_app.window.team.confirming import confirm
from dubito_app.window.widgets.advice import Advice

COPIED = (
    "This is a copy of the neighbouring slice’s label, and is not submitted yet. Correct it, then "
    "press Enter."
)
_KEYS = {1: "{copy_next}", -1: "{copy_previous}"}


class SliceCopying(QObject):
    said = Signal(str)

    def __init__(
        self,
        window: QWidget,
        editor: Editor,
        navigator: Navigator,
        answers: SubmitActions,
        accept: Callable[[], None],
        show_all: Callable[[], object],
    ) -> None:
        """`accept` does what Enter does. `show_all` shows what is hidden of the item in hand."""
        super().__init__(window)
        self._window, self._editor, self._navigator = window, editor, navigator
        self._accept, self._show_all = accept, show_all
        self._wanted: int | None = None
        """The slice that is to get the answer which is being stored."""
        self._pasted_on: Item | None = None
        self._key_onward = ""
        answers.refused.connect(self._give_up)
        editor.changed.connect(self._notice_undo)

    @property
    def can_copy(self) -> bool:
        return self._editor.item is not None and not self._editor.is_answered_alone

    @property
    def advice(self) -> Advice | None:
        """While the item in hand shows a copy that has just been made."""
        if not (self._editor.touched and self._editor.item is self._pasted_on):
            return None
        onward = f" Press {self._key_onward} instead to copy it on." if self._key_onward else ""
        return Advice(COPIED + onward)

    def copy(self, step: int) -> None:
        place, count = self._navigator.place_in_stack()
        self._wanted = place + step
        self._key_onward = _KEYS[step] if 0 <= self._wanted + step < count else ""
        try:
            self._accept()
        finally:
            if not self._editor.is_submitting:
                self._give_up()

    def way_on(self) -> Callable[[], None] | None:
        """Just after an answer: what to do in place of opening the queue's next item."""
        place, self._wanted = self._wanted, None
        if place is None or (label := self._editor.label_to_copy()) is None:
            return None
        return partial(self._navigator.open_frame, place, partial(self._offer, label))

    def _give_up(self) -> None:
        self._wanted = None

    def _notice_undo(self) -> None:
        if not self._editor.touched:
            self._pasted_on = None

    def _offer(self, label: CopiedLabel) -> None:
        editor, item = self._editor, self._editor.item
        if item is None:
            return
        try:
            editor.require_may_paste(label)
        except DubitoError as error:
            self.said.emit(f"Nothing was copied. {error}")
            return
        self._show_all()
        if item.revision_id is None and not editor.touched:
            self._paste(item.id, label)
            return
        work = "unfinished work" if editor.touched else "a label"
        confirm(
            self._window,
            f"This slice already has {work}. Put the copy in its place?",
            "Nothing is submitted until you press Enter, and Undo brings back what is there now.",
            "Replace",
            partial(self._paste, item.id, label),
        )

    def _paste(self, item_id: int, label: CopiedLabel) -> None:
        if self._editor.item and self._editor.item.id == item_id:
            self._pasted_on = self._editor.item
            self._editor.paste(label)
