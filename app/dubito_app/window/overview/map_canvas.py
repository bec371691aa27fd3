"""The dots of the overview's map, and the gestures on them."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QToolTip, QWidget

from dubito.service.overview.browsing import Browsing, Picking
from dubito.service.overview.colouring import DotColours
from dubito.service.overview.likeness import lassoed
from dubito_app import theme
from dubito_app.window.overview import dots

_MARGIN, _REACH, _LEAST_DRAG = 24, 8, 4
_MAX_ZOOM, _ZOOM_STEP = 100, 1.3
_SMALLEST_DOT, _LARGEST_DOT, _DOT_SHARE = 1, 6, 0.14
"""The last is a dot's radius, over the distance between dots that are spread evenly."""


class MapCanvas(QWidget):
    row_wanted = Signal(int)

    def __init__(self, browsing: Browsing, described: Callable[[int], str]) -> None:
        super().__init__()
        self._browsing, self._described = browsing, described
        self._points = np.empty((0, 2))
        self._colours: DotColours | None = None
        self._picture: QImage | None = None
        self._zoom, self._corner = 1.0, np.zeros(2)
        """The corner is the point of the map that is at the top left."""
        self._lasso: list[QPointF] = []
        self._grabbed: QPointF | None = None
        self.when_empty = ""
        self.setAccessibleName("Map of the items by likeness")
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        browsing.picked.connect(self._redraw)

    def show_dots(self, points: np.ndarray, colours: DotColours | None) -> None:
        """A point for each row of the table, or NaN."""
        self._points, self._colours = points, colours
        self._redraw()

    def on_screen(self) -> np.ndarray:
        return (self._points - self._corner) * self._scale + _MARGIN

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.COLOURS["canvas"]))
            painter.setPen(QPen(QColor(theme.COLOURS["on_canvas"]), 1.5, Qt.PenStyle.DashLine))
            if self._colours is None or np.isnan(self._points).all():
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self.when_empty)
                return
            size = self.size() * self.devicePixelRatioF()
            if self._picture is None or self._picture.size() != size:
                self._picture = self._drawn(size, self._colours)
            painter.drawImage(self.rect(), self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(QColor(255, 255, 255, 25))
            painter.drawPolygon(self._lasso)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            near = self._nearest(QPointF(event.pos()))
            words = theme.tooltip(self._described(near[0])) if len(near) else ""
            QToolTip.showText(event.globalPos(), words, self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._lasso = [event.position()]
        else:
            self._grabbed = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._lasso:
            self._lasso.append(event.position())
            self.update()
        elif self._grabbed is not None:
            moved, self._grabbed = event.position() - self._grabbed, event.position()
            self._look_at(self._corner - _xy(moved) / self._scale)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        outline, self._lasso, self._grabbed = np.array(list(map(_xy, self._lasso))), [], None
        if not len(outline):
            return
        is_click = np.ptp(outline, axis=0).max() < _LEAST_DRAG
        rows = self._nearest(event.position()) if is_click else lassoed(self.on_screen(), outline)
        how = Picking.ADD if event.modifiers() else Picking.REPLACE
        is_removing = event.modifiers() & Qt.KeyboardModifier.AltModifier
        self._browsing.pick(rows, Picking.REMOVE if is_removing else how)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if len(near := self._nearest(event.position())):
            self.row_wanted.emit(int(near[0]))

    def wheelEvent(self, event: QWheelEvent) -> None:
        under = _xy(event.position()) - _MARGIN
        fixed = self._corner + under / self._scale
        zoom = self._zoom * _ZOOM_STEP ** (event.angleDelta().y() / 120)
        self._zoom = min(max(zoom, 1), _MAX_ZOOM)
        self._look_at(fixed - under / self._scale)

    @property
    def _scale(self) -> np.ndarray:
        return self._zoom * (np.array([self.width(), self.height()]) - 2 * _MARGIN).clip(1)

    def _look_at(self, corner: np.ndarray) -> None:
        self._corner = corner.clip(0, 1 - 1 / self._zoom)
        self._redraw()

    def _nearest(self, position: QPointF) -> np.ndarray:
        """The row of the listed dot that is there, or none."""
        distances = np.hypot(*(self.on_screen() - _xy(position)).T)
        near = np.flatnonzero(distances < _REACH)
        near = near[self._browsing.is_listed[near]]
        return near[np.argsort(distances[near])[:1]]

    def _drawn(self, size: QSize, colours: DotColours) -> QImage:
        browsing, ratio = self._browsing, self.devicePixelRatioF()
        layers = np.where(colours.entries == len(colours.legend) - 1, dots.BLANK, dots.PLAIN)
        layers[~browsing.is_listed], layers[browsing.is_selected] = dots.UNLISTED, dots.SELECTED
        spacing = np.sqrt(self._scale.prod() / np.isfinite(self._points[:, 0]).sum())
        radius = np.clip(_DOT_SHARE * spacing, _SMALLEST_DOT, _LARGEST_DOT)
        named = [colour for _, colour in colours.legend]
        points = ratio * self.on_screen()
        return dots.dots_picture(size, points, named, colours.entries, layers, ratio * radius)

    def _redraw(self) -> None:
        self._picture = None
        self.update()


def _xy(point: QPointF) -> np.ndarray:
    return np.array([point.x(), point.y()])
