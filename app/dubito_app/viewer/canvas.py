"""The scene under the mouse: drags pan, paint or set the window, reported in level-0 pixels."""

from collections.abc import Sequence
from enum import Enum, auto

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsEllipseItem

from dubito.images.identity import OpenImages
from dubito.study.records import StudyClass
from dubito_app.viewer.pyramid import to_qt
from dubito_app.viewer.scene import Scene


class Drag(Enum):
    PAINT = auto()
    PAN = auto()
    WINDOW = auto()


_CURSORS = {
    Drag.PAINT: Qt.CursorShape.CrossCursor,
    Drag.PAN: Qt.CursorShape.OpenHandCursor,
    Drag.WINDOW: Qt.CursorShape.SizeAllCursor,
}


class Canvas(Scene):
    stroke_began = Signal(QPointF, bool)
    """With whether Alt, which erases, is held."""
    stroke_moved = Signal(QPointF)
    stroke_ended = Signal()
    window_dragged = Signal(QPointF)
    """By how many pixels of the widget."""
    field_chosen = Signal(QPointF)
    """A double click in the image, outside the item."""
    pointed = Signal(object)
    """The position under the pointer, or None when it leaves."""

    def __init__(self, images: OpenImages, classes: Sequence[StudyClass]) -> None:
        super().__init__(images, classes)
        self._ring = QGraphicsEllipseItem()
        self._ring.hide()
        self.view.addItem(self._ring, ignoreBounds=True)
        self._tool = Drag.PAINT
        self._space_held = self._hovered = False
        self._dragging: tuple[Drag, Qt.MouseButton] | None = None
        self._last_position = QPointF()

    def set_tool(self, tool: Drag, diameter_level0: float, colour: str) -> None:
        self._tool = tool
        radius = diameter_level0 / 2
        self._ring.setRect(-radius, -radius, 2 * radius, 2 * radius)
        self._ring.setPen(pg.mkPen(colour, width=2))
        self._update_cursor()

    def point_again(self) -> None:
        """Say what the resting pointer is over, after that has changed."""
        self.pointed.emit(self.to_level0(self._last_position) if self._hovered else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        if self._dragging is not None and event.buttons() != event.button():
            return
        drag = self._left_drag() if event.button() == Qt.MouseButton.LeftButton else Drag.PAN
        self._dragging, self._last_position = (drag, event.button()), event.position()
        if drag is Drag.PAINT:
            erases = bool(event.modifiers() & Qt.KeyboardModifier.AltModifier)
            self.stroke_began.emit(self.to_level0(event.position()), erases)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point, item = self.to_level0(event.position()), self.item
        if (
            item
            and to_qt(item.image.bounds).contains(point)
            and not to_qt(item.level0).contains(point)
        ):
            self.field_chosen.emit(point)
        else:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        drag = self._dragging[0] if self._dragging else None
        moved, self._last_position = event.position() - self._last_position, event.position()
        self._hovered = True
        if drag is Drag.PAN:
            self._ring.hide()
            self.pan_by(-moved / self.zoom)
        elif drag is Drag.WINDOW:
            self.window_dragged.emit(moved)
        else:
            point = self.to_level0(event.position())
            if drag is Drag.PAINT:
                self.stroke_moved.emit(point)
            self._ring.setPos(point)
            self._ring.setVisible(self._left_drag() is Drag.PAINT and self.item is not None)
            self.pointed.emit(point)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragging is not None and event.button() == self._dragging[1]:
            drag, self._dragging = self._dragging[0], None
            if drag is Drag.PAINT:
                self.stroke_ended.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(1.0018 ** event.angleDelta().y(), self.to_level0(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._follow_space(event, held=True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._follow_space(event, held=False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._space_held = False
        self._update_cursor()
        super().focusOutEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._ring.hide()
        self._hovered = False
        self.pointed.emit(None)

    def _follow_space(self, event: QKeyEvent, held: bool) -> None:
        if event.key() != Qt.Key.Key_Space:
            event.ignore()
        elif not event.isAutoRepeat():
            self._space_held = held
            self._update_cursor()

    def _left_drag(self) -> Drag:
        return Drag.PAN if self._space_held else self._tool

    def _update_cursor(self) -> None:
        self.viewport().setCursor(_CURSORS[self._left_drag()])
