"""Writing a question or a note about the item in hand, and pinning it to a spot."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QComboBox, QDialog, QLineEdit, QPushButton, QWidget

from dubito.editing.draft import Draft
from dubito.service.session import Session
from dubito.study.records import Item, Spot
from dubito.text import MAX_COMMENT
from dubito_app import theme
from dubito_app.viewer.canvas import Canvas, Drag
from dubito_app.viewer.pin import Pin
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.widgets.image_area import canvas_for

_SIZE = QSize(640, 640)


class NoteDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        item: Item,
        *,
        title: str,
        prompt: str,
        button: str,
        recipients: Sequence[str] | None = None,
    ) -> None:
        """With `recipients`, it asks which of them the note is for."""
        super().__init__(parent)
        self.setWindowTitle(title)
        self._item = item
        self.words = QLineEdit(maxLength=MAX_COMMENT)
        self.words.setAccessibleName(prompt)
        self.to = QComboBox()
        self.to.setAccessibleName("Who should answer")
        self.to.addItem("Any reviewer", None)
        for name in recipients or ():
            self.to.addItem(name, name)
        self.canvas = canvas_for(session)
        self.canvas.set_tool(Drag.TOOL, QCursor(Qt.CursorShape.CrossCursor))
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas.pressed.connect(self._pin_at)
        self.pin = Pin(self.canvas)
        self._hint = theme.label(role="muted")
        self._unpin = QPushButton("Take the pin out", autoDefault=False)
        self._unpin.clicked.connect(lambda: self.put_pin(None))
        buttons = theme.dialog_buttons(self, button)
        self._send = theme.accepting_button(buttons)
        self.words.textChanged.connect(lambda text: self._send.setEnabled(bool(text.strip())))
        self._send.setEnabled(False)
        above = theme.column(theme.label(prompt, "strong", wrap=True), self.words, spacing=10)
        if recipients is not None:
            above.addLayout(theme.row(theme.label("To"), self.to, None))
        below = theme.row(self._hint, self._unpin, None), buttons
        self.setLayout(theme.column(above, self.canvas, *below, margin=16, spacing=10))
        self.resize(_SIZE.boundedTo(parent.window().size() * 0.92))
        self.put_pin(None)
        self.words.setFocus()

    @property
    def text(self) -> str:
        return self.words.text().strip()

    @property
    def recipient(self) -> str | None:
        return self.to.currentData()

    def show_as(self, shown: Canvas, draft: Draft | None) -> None:
        """With the window's own brightness, and the label or strokes that it shows."""
        self.canvas.display_for = shown.display_for
        self.canvas.show_item(self._item)
        if draft is not None:
            self.canvas.overlay.show_draft(self._item.level0, draft, {})

    def put_pin(self, spot: Spot | None) -> None:
        self.pin.put(spot)
        self._hint.setText("Click to move the pin." if spot else "Click to pin it to a spot.")
        self._unpin.setVisible(spot is not None)

    def _pin_at(self, level0: QPointF) -> None:
        if to_qt(self._item.image.bounds).contains(level0):
            self.put_pin((level0.x(), level0.y()))
        self.words.setFocus()
