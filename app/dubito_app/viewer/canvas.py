"""The scene under the mouse, a stylus or the arrow keys. Places are reported in level-0 pixels."""

from enum import Enum, auto

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QCursor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QTabletEvent,
    QWheelEvent,
)

from dubito.foreground import FOREGROUND
from dubito.images.identity import OpenImages
from dubito_app.viewer.colouring import Colours
from dubito_app.viewer.guides import Guide
from dubito_app.viewer.pyramid import to_qt
from dubito_app.viewer.scene import Scene

Key = Qt.Key
BUTTON_KEY = Key.Key_Z
"""Held, it stands for the left button."""
ARROWS = {Key.Key_Left: (-1, 0), Key.Key_Right: (1, 0), Key.Key_Up: (0, -1), Key.Key_Down: (0, 1)}
_STEP, _LONG_STEP = 4, 40
_SMALLEST_KEY_RING = 8
_SPOT_SIZE = 90
"""These four are in pixels of the widget."""
_DEGREES_PER_NOTCH = 5
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class Drag(Enum):
    TOOL = auto()
    PAN = auto()
    WINDOW = auto()
    TURN = auto()
    RULER = auto()
    ARROW = auto()


_LINES = Drag.RULER, Drag.ARROW
_CURSORS = {Drag.PAN: Qt.CursorShape.OpenHandCursor, Drag.WINDOW: Qt.CursorShape.SizeAllCursor}


class Canvas(Scene):
    pressed = Signal(QPointF, Qt.KeyboardModifier)
    dragged = Signal(QPointF)
    released = Signal()
    double_clicked = Signal()
    """These four are for the tool. A double click is followed by its own `pressed`."""
    line_pressed, line_dragged = Signal(QPointF), Signal(QPointF)
    line_released, line_double_clicked = Signal(), Signal()
    """The same four, while the ruler or the arrow is in hand."""
    tool_changed = Signal()
    window_dragged = Signal(QPointF)
    """By how many pixels of the widget."""
    field_chosen = Signal(QPointF)
    """A double click in the image, outside the item."""
    pointed = Signal(object)
    """The position under the pointer, or None when it leaves."""
    pressure = 1.0
    """Of a stylus, from 0 to 1."""

    def __init__(self, images: OpenImages, colours: Colours) -> None:
        super().__init__(images, colours)
        self._is_busy = False
        self.guide, self._spot, self.ring = (Guide(self.view) for _ in range(3))
        self.ring.hide()
        self.tool, self._diameter = Drag.PAN, 0.0
        self._cursor = QCursor(Qt.CursorShape.CrossCursor)
        self._space_held = self._hovered = False
        self._dragging: tuple[Drag, Qt.MouseButton | Key] | None = None
        self._last_position = QPointF()
        self._update_cursor()

    def set_tool(self, tool: Drag, cursor: QCursor | None = None) -> None:
        self.tool, self._cursor = tool, cursor or self._cursor
        self._update_cursor()
        self.tool_changed.emit()

    def set_busy(self, is_busy: bool) -> None:
        """While it is, a busy cursor takes the place of the tool's."""
        self._is_busy = is_busy
        self._update_cursor()

    def set_ring(self, diameter_level0: float, colour: str) -> None:
        self._diameter = diameter_level0
        self.ring.show_circle(diameter_level0)
        for guide in (self.ring, self.guide):
            guide.colour(colour)

    def mark_spot(self, level0: QPointF | None) -> None:
        """Circle a place in the middle of the view, and let the arrow keys begin there."""
        self._spot.show_circle(_SPOT_SIZE / self.zoom * (level0 is not None))
        if level0 is not None:
            self._spot.setPos(level0)
            self.centre_on(level0)
            self._last_position = self.to_widget(level0)

    def point_again(self) -> None:
        """Say what the resting pointer is over, after that has changed."""
        self.pointed.emit(self.to_level0(self._last_position) if self._hovered else None)

    def viewportEvent(self, event: QEvent) -> bool:
        FOREGROUND.begin_work()
        if isinstance(event, QTabletEvent):
            # Left unaccepted, it comes again as a mouse event.
            self.pressure = event.pressure() if event.buttons() else 1.0
            event.ignore()
            return False
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.RotateNativeGesture
        ):
            self.turn_by(event.value())
            return True
        return bool(super().viewportEvent(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        if self._dragging is None or event.buttons() == event.button():
            self._last_position = event.position()
            self._press(event.button(), event.modifiers())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point, item = self.to_level0(event.position()), self.item
        is_in_image = item is not None and to_qt(item.image.bounds).contains(point)
        if self._left_drag() in _LINES and event.button() == Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)
            self.line_double_clicked.emit()
            return
        if item and is_in_image and not to_qt(item.level0).contains(point):
            self.field_chosen.emit(point)
            return
        self.mousePressEvent(event)
        if self._dragging and self._dragging[0] is Drag.TOOL:
            self.double_clicked.emit()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._move(event.position())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._release(event.button())

    def wheelEvent(self, event: QWheelEvent) -> None:
        rolled = event.angleDelta()
        if event.modifiers() & _SHIFT:  # With which some systems report the wheel as sideways.
            self.turn_by(-_DEGREES_PER_NOTCH * (rolled.y() or rolled.x()) / 120)
        else:
            self.zoom_by(1.0018 ** rolled.y(), self.to_level0(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ARROWS:
            is_long = event.modifiers() & _SHIFT
            self._step(QPointF(*ARROWS[Key(event.key())]), _LONG_STEP if is_long else _STEP)
        else:
            self._follow_key(event, held=True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._follow_key(event, held=False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._space_held = False
        self._release(BUTTON_KEY)
        self._update_cursor()
        super().focusOutEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        self.forget_pointer()

    def forget_pointer(self) -> None:
        """Put away whatever follows the pointer, until it next moves."""
        self.ring.hide()
        self._hovered = False
        self.pointed.emit(None)

    def _press(self, button: Qt.MouseButton | Key, modifiers: Qt.KeyboardModifier) -> None:
        drag = self._left_drag() if button in (Qt.MouseButton.LeftButton, BUTTON_KEY) else Drag.PAN
        drag = Drag.TURN if drag is Drag.PAN and modifiers & _SHIFT else drag
        self._dragging = drag, button
        if drag is Drag.TOOL:
            self.pressed.emit(self.to_level0(self._last_position), modifiers)
        elif drag in _LINES:
            self.line_pressed.emit(self.to_level0(self._last_position))

    def _move(self, position: QPointF, least_ring: float = 0) -> None:
        drag = self._dragging[0] if self._dragging else None
        moved, self._last_position, self._hovered = position - self._last_position, position, True
        if drag is Drag.PAN:
            self.ring.hide()
            self.pan_on_screen(-moved)
        elif drag is Drag.TURN:
            middle = QRectF(self.rect()).center()
            self.ring.hide()
            self.turn_by(QLineF(middle, position).angleTo(QLineF(middle, position - moved)))
        elif drag is Drag.WINDOW:
            self.window_dragged.emit(moved)
        else:
            point = self.to_level0(position)
            if drag is Drag.TOOL:
                self.dragged.emit(point)
            elif drag in _LINES:
                self.line_dragged.emit(point)
            self.ring.show_circle(max(self._diameter, least_ring / self.zoom))
            self.ring.setPos(point)
            is_tool = self._left_drag() in (Drag.TOOL, *_LINES)
            self.ring.setVisible(is_tool and self.item is not None)
            self.pointed.emit(point)

    def _release(self, button: Qt.MouseButton | Key) -> None:
        if self._dragging is not None and button == self._dragging[1]:
            drag, self._dragging = self._dragging[0], None
            if drag is Drag.TOOL:
                self.released.emit()
            elif drag in _LINES:
                self.line_released.emit()

    def _step(self, direction: QPointF, length: int) -> None:
        """The arrows move the tool, and the image once the tool is at the edge."""
        inside = QRectF(self.rect()).adjusted(_LONG_STEP, _LONG_STEP, -_LONG_STEP, -_LONG_STEP)
        if self._left_drag() is Drag.PAN:
            self.pan_on_screen(direction * _LONG_STEP)
            return
        position = self._last_position if inside.contains(self._last_position) else inside.center()
        if inside.contains(position + direction * length):
            position = position + direction * length
        else:
            self.pan_on_screen(direction * length)
        self._move(position, _SMALLEST_KEY_RING)

    def _follow_key(self, event: QKeyEvent, held: bool) -> None:
        if event.key() not in (Key.Key_Space, BUTTON_KEY):
            event.ignore()
        elif event.isAutoRepeat():
            return
        elif event.key() == Key.Key_Space:
            self._space_held = held
            self._update_cursor()
        elif not held:
            self._release(BUTTON_KEY)
        elif self._dragging is None and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self._press(BUTTON_KEY, event.modifiers())

    def _left_drag(self) -> Drag:
        return Drag.PAN if self._space_held else self.tool

    def _update_cursor(self) -> None:
        of_tool = Qt.CursorShape.BusyCursor if self._is_busy else self._cursor
        self.viewport().setCursor(_CURSORS.get(self._left_drag(), of_tool))
