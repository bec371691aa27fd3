"""The ways to answer an item that all tasks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.study.study import Study
from dubito.study.vocabulary import Status
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.editor import Editor
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs

_QUESTIONS = {
    Status.OPEN: (
        "Reply, and put it back",
        "Your reply, which shows with the item. You may leave it empty.",
    ),
    Status.UNUSABLE: ("Unusable", "What is wrong with it? You may leave this empty."),
    Status.REFERRED: ("Ask a pathologist", "Your question, which they will see with the item:"),
}


class SubmitActions(QObject):
    labelled = Signal()
    skipped = Signal()
    withdrawn = Signal()
    done = Signal()
    """It is time for the next item."""
    refused = Signal(str)
    comparison_wanted = Signal()

    def __init__(
        self, study: Study, editor: Editor, canvas: Canvas, preferences: Preferences
    ) -> None:
        super().__init__(editor)
        self._study = study
        self._editor = editor
        self._canvas = canvas
        self._preferences = preferences

    def submit(self, store: Callable[[str], bool], as_shown: bool = False) -> None:
        """`store` takes the rater's name, and says whether that made a new label.

        A disagreement is settled only after a look at both sides, and never by taking the item
        `as_shown` with no change.
        """
        if not self._canvas.pyramid.drawn:
            return
        editor = self._editor
        with self._explained():
            is_considered = editor.has_compared and (editor.touched or not as_shown)
            if editor.item is not None and editor.item.is_disputed and not is_considered:
                editor.require_saved()
                self.comparison_wanted.emit()
                return
            if store(self._preferences.rater):
                self.labelled.emit()
            self.done.emit()

    def put_aside(self, status: Status, comment: str = "") -> None:
        """An unusable item loses its label, which stays in its history."""
        with self._explained():
            self._editor.require_saved()
            if (item := self._editor.item) is not None:
                if status is Status.UNUSABLE and item.revision_id is not None:
                    self._study.labels.withdraw_all([item.id], self._preferences.rater)
                    self.labelled.emit()
                self._study.notes.add(item.id, status, self._preferences.rater, comment)
            self.skipped.emit()
            self.done.emit()

    def ask_why(self, status: Status) -> None:
        title, question = _QUESTIONS[status]
        dialogs.ask_text(self._canvas, title, question, "", partial(self.put_aside, status))

    def withdraw(self) -> None:
        with self._explained():
            self._editor.withdraw(self._preferences.rater)
            self.withdrawn.emit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DubitoError as error:
            self.refused.emit(str(error))
