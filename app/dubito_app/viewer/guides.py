"""What a tool shows over the image: its size, the line being drawn, and a place to look at."""

from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QCursor, QPainter, QPainterPath, QPen, QPixmap, QPolygonF
from PySide6.QtWidgets import QGraphicsPathItem

from dubito_app import theme

_CURSOR_SIDE, _HOT_SPOT = 32, 8


class Guide(QGraphicsPathItem):
    """A line with a dark edge, which shows on any image."""

    def __init__(self, view: pg.ViewBox) -> None:
        super().__init__()
        self._bright = QGraphicsPathItem(self)
        self.setPen(pg.mkPen(0, 0, 0, 170, width=4))
        self.colour(theme.COLOURS["on_canvas"])
        view.addItem(self, ignoreBounds=True)

    def colour(self, name: str) -> None:
        self._bright.setPen(pg.mkPen(name, width=2))

    def show_circle(self, diameter: float) -> None:
        path = QPainterPath()
        if diameter:
            path.addEllipse(QPointF(), diameter / 2, diameter / 2)
        self._show(path)

    def show_cross(self, side: float) -> None:
        """With a gap in the middle, so that what it marks stays in sight."""
        path = QPainterPath()
        for arm in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            path.moveTo(arm * side / 5)
            path.lineTo(arm * side / 2)
        self._show(path)

    def show_line(self, points: Sequence[QPointF]) -> None:
        path = QPainterPath()
        path.addPolygon(QPolygonF(list(points)))
        self._show(path)

    def _show(self, path: QPainterPath) -> None:
        self.setPath(path)
        self._bright.setPath(path)


def tool_cursor(icon: str, pixel_ratio: float) -> QCursor:
    """Cross-hairs, with the tool's icon beside them."""
    side = round(_CURSOR_SIDE * pixel_ratio)
    picture = QPixmap(side, side)
    picture.setDevicePixelRatio(pixel_ratio)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        for colour, width in (("canvas", 3), ("on_canvas", 1)):
            painter.setPen(QPen(QColor(theme.COLOURS[colour]), width))
            painter.drawLine(2, _HOT_SPOT, 2 * _HOT_SPOT - 2, _HOT_SPOT)
            painter.drawLine(_HOT_SPOT, 2, _HOT_SPOT, 2 * _HOT_SPOT - 2)
        badge = QRectF(15, 15, 17, 17)
        painter.fillRect(badge, QColor(theme.COLOURS["canvas"]))
        theme.icon(icon, "on_canvas").paint(painter, badge.toRect())
    return QCursor(picture, _HOT_SPOT, _HOT_SPOT)
