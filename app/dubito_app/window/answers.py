"""The ways to answer an item, and the checks that come before each."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.study.study import Study
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.editor import Editor
from dubito_app.window.overlay_panel import OverlayPanel
from dubito_app.window.preferences import Preferences


class Answers(QObject):
    labelled = Signal()
    skipped = Signal()
    withdrawn = Signal()
    done = Signal()
    """It is time for the next item."""
    refused = Signal(str)

    def __init__(
        self,
        study: Study,
        editor: Editor,
        canvas: Canvas,
        overlays: OverlayPanel,
        preferences: Preferences,
    ) -> None:
        super().__init__(editor)
        self._study = study
        self._editor = editor
        self._canvas = canvas
        self._overlays = overlays
        self._preferences = preferences

    def accept(self) -> None:
        if self._editor.accepting_uses_prediction() and self._overlays.reveal(
            self._overlays.prediction
        ):
            self.refused.emit(
                "This is the prediction that was hidden. Press Enter again to accept it."
            )
        else:
            self._submit(accept=True)

    def submit_strokes(self) -> None:
        self._submit(accept=False)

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

    def _submit(self, accept: bool) -> None:
        if not self._canvas.pyramid.drawn:
            return
        with self._explained():
            shown = self._overlays.prediction.visible.isChecked()
            if self._editor.submit(accept, self._preferences.rater, shown):
                self.labelled.emit()
            self.done.emit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DubitoError as error:
            self.refused.emit(str(error))
