"""Opening the guidelines to read or to write, and taking the view on screen as an example."""

import numpy as np
from PySide6.QtCore import QObject, QRectF
from PySide6.QtGui import QImage, QPolygonF
from PySide6.QtWidgets import QWidget

from dubito.service.guidelines import MAX_PICTURE_SIDE, WHOLE_STUDY, ExampleSource, NewExample
from dubito.service.labelling.editor import Editor
from dubito.service.session import Session
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.pyramid import from_qt, to_qt
from dubito_app.window.actions.actions import Actions
from dubito_app.window.labelling.guidelines.card import GuidelineCard
from dubito_app.window.labelling.guidelines.dialog import GuidelinesDialog
from dubito_app.window.labelling.guidelines.library import GuidelineLibrary, reduced
from dubito_app.window.labelling.guidelines.reader import GuidelinesReader
from dubito_app.window.widgets import dialogs

_BLIND = "A check or a second opinion cannot be an example, since that would give it away."
_NOT_SHOWN = "No image is on screen yet."


def _picture_of(canvas: Canvas, level0: QRectF) -> np.ndarray:
    """With its overlays, but with nothing that floats over it, nor any arrow's note."""
    canvas.forget_pointer()
    corners = QPolygonF([canvas.to_widget(corner) for corner in QPolygonF(level0).toList()])
    were_lines_shown = canvas.lines.isVisible()
    canvas.lines.hide()
    grabbed = canvas.viewport().grab(corners.boundingRect().toRect() & canvas.viewport().rect())
    canvas.lines.setVisible(were_lines_shown)
    picture = grabbed.toImage()
    if max(picture.width(), picture.height()) > MAX_PICTURE_SIDE:
        picture = reduced(picture, MAX_PICTURE_SIDE)
    picture = picture.convertToFormat(QImage.Format.Format_RGBX8888)
    rgbx = np.frombuffer(picture.constBits(), np.uint8).reshape(picture.height(), -1, 4)
    return rgbx[..., :3].copy()


class GuidelineActions(QObject):
    def __init__(
        self, window: QWidget, session: Session, editor: Editor, canvas: Canvas, actions: Actions
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._editor, self._canvas = window, session, editor, canvas
        self._actions = actions
        self.library = GuidelineLibrary(self, session, editor)
        self.card = GuidelineCard(self.library, actions["guidelines"])
        self.card.example_wanted.connect(lambda example_id: self._read().enlarge(example_id))
        self._reader: GuidelinesReader | None = None
        self.library.changed.connect(self._bind)

    def close_reader(self) -> None:
        if self._reader is not None:
            self._reader.hide()

    def _bind(self) -> None:
        """Once they have been read."""
        self._actions.bind({"guidelines": lambda: self._read().turn_to(self.card.class_id)})
        if self._session.writable:
            self._actions.bind(
                {"edit_guidelines": self._edit, "example": lambda: self._edit().add_view()}
            )

    def _read(self) -> GuidelinesReader:
        if self._reader is None:
            edit = self._actions["edit_guidelines"]
            self._reader = GuidelinesReader(self._window, self.library, edit)
        self.library.reload()
        self._reader.show()
        self._reader.raise_()
        self._reader.activateWindow()
        return self._reader

    def _edit(self) -> GuidelinesDialog:
        self.close_reader()
        class_id = max(self.card.class_id, WHOLE_STUDY)
        dialog = GuidelinesDialog(self._window, self._session, self.library, class_id, self._view())
        dialog.accepted.connect(self.library.reload)
        dialogs.present(dialog)
        return dialog

    def _view(self) -> NewExample | str:
        item, canvas = self._editor.item, self._canvas
        if item is None or not canvas.pyramid.drawn:
            return _NOT_SHOWN
        if item.check or item.is_second_opinion:
            return _BLIND
        level0 = canvas.view.viewRect() & to_qt(item.image.bounds)
        if min(level0.width(), level0.height()) * canvas.zoom < 2 or canvas.view.misses(level0):
            return _NOT_SHOWN
        source = ExampleSource(item.image.id, item.frame, from_qt(level0))
        return NewExample(class_id=WHOLE_STUDY, rgb=_picture_of(canvas, level0), source=source)
