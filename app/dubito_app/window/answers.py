"""The ways to answer an item that all tasks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.study.study import Study
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.editor import Editor
from dubito_app.window.preferences import Preferences


class Answers(QObject):
    labelled = Signal()
    skipped = Signal()
    withdrawn = Signal()
    done = Signal()
    """It is time for the next item."""
    refused = Signal(str)

    def __init__(
        self, study: Study, editor: Editor, canvas: Canvas, preferences: Preferences
    ) -> None:
        super().__init__(editor)
        self._study = study
        self._editor = editor
        self._canvas = canvas
        self._preferences = preferences

    def submit(self, store: Callable[[str], bool]) -> None:
        """`store` takes the rater's name, and says whether that made a new label."""
        if not self._canvas.pyramid.drawn:
            return
        with self._explained():
            item = self._editor.item
            if store(self._preferences.rater):
                self.labelled.emit()
            elif item and item.revision_id and item.suspected is not None:
                self._study.suspicions.dismiss(item.revision_id)
            self.done.emit()

    def skip(self) -> None:
        with self._explained():
            self._editor.require_saved()
            if self._editor.item is not None:
                self._study.items.skip(self._editor.item.id)
            self.skipped.emit()
            self.done.emit()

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
