"""A translucent area over the image, such as the strokes of a brush."""

import pyqtgraph as pg
import shapely
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPolygonF
from PySide6.QtWidgets import QGraphicsPathItem
from shapely import Geometry

from dubito.outlines import polygons_of

_OPACITY = 0.3


class Paint(QGraphicsPathItem):
    def __init__(self, view: pg.ViewBox, colour: str) -> None:
        super().__init__()
        wash = QColor(colour)
        wash.setAlphaF(_OPACITY)
        self.setBrush(wash)
        self.setPen(Qt.PenStyle.NoPen)
        view.addItem(self, ignoreBounds=True)

    def show_area(self, area: Geometry) -> None:
        """In level-0 pixels."""
        path = QPainterPath()
        for ring in shapely.get_rings(polygons_of(area)):
            path.addPolygon(QPolygonF([QPointF(x, y) for x, y in ring.coords]))
        self.setPath(path)
