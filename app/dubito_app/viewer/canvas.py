"""The view of one item: pan, zoom, and strokes reported in level-0 pixels."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainterPath,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsEllipseItem, QGraphicsPathItem, QGraphicsRectItem

from dubito.images.files import OpenImages
from dubito.study.records import Item, StudyClass
from dubito_app.look import COLOURS
from dubito_app.viewer.overlay import OverlayLayer
from dubito_app.viewer.pictures import PictureKey, Pictures
from dubito_app.viewer.pyramid import PyramidLayer, from_qt, level_for, tiles_over, to_qt

_TILE_BYTES = 128_000_000
_MOST_ZOOM = 64


class Canvas(pg.GraphicsView):
    stroke_began = Signal(QPointF, bool)
    """With whether Alt, which erases, is held."""
    stroke_moved = Signal(QPointF)
    stroke_ended = Signal()
    pointed = Signal(object)
    """The position under the pointer, or None when it leaves."""

    def __init__(self, images: OpenImages, classes: Sequence[StudyClass]) -> None:
        self._item: Item | None = None
        self._fitted = True
        super().__init__(background=COLOURS["canvas"])
        self.setAccessibleName("Image")
        self.pictures = Pictures(self, images, _TILE_BYTES, threads=2)
        self.pyramid = PyramidLayer(self.pictures)
        self.overlay = OverlayLayer(classes)
        self._surroundings = QGraphicsPathItem()
        self._surroundings.setBrush(QColor(16, 19, 23, 110))
        self._surroundings.setPen(Qt.PenStyle.NoPen)
        self._frame = QGraphicsRectItem()
        self._frame.setPen(pg.mkPen(COLOURS["text"]))
        self._ring = QGraphicsEllipseItem()
        self._ring.hide()
        self._view = pg.ViewBox(lockAspect=True, invertY=True, enableMouse=False, enableMenu=False)
        self._view.disableAutoRange()
        self.setCentralItem(self._view)
        for layer in (self.pyramid, self.overlay, self._surroundings, self._frame, self._ring):
            self._view.addItem(layer, ignoreBounds=True)
        self._painting_tool = True
        self._space_held = False
        self._stroking = False
        self._dragged_from: QPointF | None = None
        self._upcoming: set[PictureKey] = set()
        self._view.sigRangeChanged.connect(self._drop_unwanted_tiles)

    def show_item(self, item: Item | None) -> None:
        self._item, self._stroking = item, False
        self.pyramid.show_item(item)
        outside = QPainterPath()
        is_field = item is not None and item.level0 != item.image_bounds
        if item is not None:
            self.pictures.failures.pop(item.path, None)
            self._frame.setRect(to_qt(item.level0))
            outside.addRect(to_qt(item.image_bounds))
            outside.addRect(to_qt(item.level0))
        self._surroundings.setPath(outside)
        self._surroundings.setVisible(is_field)
        self._frame.setVisible(is_field)
        self.fit()

    @property
    def is_sharp(self) -> bool:
        """Whether every tile in view has come."""
        in_view = self._tiles_in(self._item, self._view.viewRect()) if self._item else set()
        return self.pyramid.drawn and all(self.pictures.cached(key) for key in in_view)

    def prepare(self, items: Sequence[Item]) -> None:
        """Read ahead what these items will show."""
        self._upcoming = {key for item in items for key in self._tiles_in(item, self._home(item))}
        for key in self._upcoming:
            self.pictures.get(key)

    def fit(self) -> None:
        if self._item is not None:
            self._view.setRange(self._home(self._item), padding=0)
        self._fitted = True

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        if self._item is None:
            return
        zoom = self.width() / self._view.viewRect().width()
        least = min(1, 0.3 * min(self.width(), self.height()) / max(self._item.image_bounds.shape))
        shrink = zoom / min(max(zoom * factor, least), max(zoom, _MOST_ZOOM))
        self._view.scaleBy((shrink, shrink), about)
        self._fitted = False

    def set_brush(self, diameter_level0: float | None, colour: str) -> None:
        """With no diameter, dragging pans."""
        self._painting_tool = diameter_level0 is not None
        radius = (diameter_level0 or 0) / 2
        self._ring.setRect(-radius, -radius, 2 * radius, 2 * radius)
        self._ring.setPen(pg.mkPen(colour, width=2))
        self._update_cursor()

    def to_level0(self, position: QPointF) -> QPointF:
        return self._view.mapSceneToView(self.viewportTransform().inverted()[0].map(position))

    def to_widget(self, level0: QPointF) -> QPointF:
        return self.viewportTransform().map(self._view.mapViewToScene(level0))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        if self._stroking:
            return
        if event.button() == Qt.MouseButton.LeftButton and self._paints():
            self._stroking = True
            erases = bool(event.modifiers() & Qt.KeyboardModifier.AltModifier)
            self.stroke_began.emit(self.to_level0(event.position()), erases)
        else:
            self._dragged_from = event.position()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.to_level0(event.position())
        if self._dragged_from is not None:
            self._view.translateBy(self.to_level0(self._dragged_from) - point)
            self._dragged_from, self._fitted = event.position(), False
            self._ring.hide()
            return
        if self._stroking:
            self.stroke_moved.emit(point)
        self._ring.setPos(point)
        self._ring.setVisible(self._paints() and self._item is not None)
        self.pointed.emit(point)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = None
        if event.button() == Qt.MouseButton.LeftButton:
            self._end_stroke()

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
        self.pointed.emit(None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self._fitted and self._item is not None:
            self.fit()

    def _end_stroke(self) -> None:
        if self._stroking:
            self._stroking = False
            self.stroke_ended.emit()

    def _follow_space(self, event: QKeyEvent, held: bool) -> None:
        if event.key() != Qt.Key.Key_Space:
            event.ignore()
        elif not event.isAutoRepeat():
            self._space_held = held
            self._update_cursor()

    def _paints(self) -> bool:
        return self._painting_tool and not self._space_held

    def _update_cursor(self) -> None:
        shape = Qt.CursorShape.CrossCursor if self._paints() else Qt.CursorShape.OpenHandCursor
        self.viewport().setCursor(shape)

    def _home(self, item: Item) -> QRectF:
        """The view that fits an item. A field keeps some of its surroundings."""
        rect = to_qt(item.level0)
        margin = 1.03 if item.level0 == item.image_bounds else 1.2
        scale = margin * max(
            rect.width() / max(1, self.width()), rect.height() / max(1, self.height())
        )
        home = QRectF(0, 0, max(1, self.width()) * scale, max(1, self.height()) * scale)
        home.moveCenter(rect.center())
        return home

    def _tiles_in(self, item: Item, view: QRectF) -> set[PictureKey]:
        zoom = max(1, self.width()) * self.devicePixelRatioF() / view.width()
        return set(tiles_over(item, from_qt(view), level_for(item, zoom)))

    def _drop_unwanted_tiles(self) -> None:
        if self._item is not None:
            in_view = self._tiles_in(self._item, self._view.viewRect())
            self.pictures.cancel_all_but(self._upcoming | in_view)
