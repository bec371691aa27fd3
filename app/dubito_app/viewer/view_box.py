"""The part of an image that is in view, which may be turned by any angle."""

from math import hypot
from typing import NamedTuple

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPolygonF, QTransform


class Pose(NamedTuple):
    """How an image lies in a view, whatever the view's size."""

    centre: QPointF
    """In level-0 pixels."""
    zoom: float
    angle: float


def zooms(to_screen: QTransform) -> tuple[float, float]:
    """The screen's pixels for the width and for the height of a level-0 pixel."""
    return hypot(to_screen.m11(), to_screen.m12()), hypot(to_screen.m21(), to_screen.m22())


class RotatingViewBox(pg.ViewBox):
    """Its range is what it would show upright. That is then turned about its middle."""

    angle = 0.0
    """In degrees clockwise, from 0 up to 360."""

    def __init__(self) -> None:
        super().__init__(lockAspect=True, invertY=True, enableMouse=False, enableMenu=False)
        self.disableAutoRange()

    def set_angle(self, degrees: float) -> None:
        self.angle = round(degrees, 6) % 360
        self.updateMatrix()

    def upright_rect(self) -> QRectF:
        return super().viewRect()

    def outline(self) -> QPolygonF:
        """The view's corners, in level-0 pixels."""
        return self._to_widget().inverted()[0].map(QPolygonF(self.rect()))

    def viewRect(self) -> QRectF:
        """The level-0 rectangle around all that is in view."""
        return self.outline().boundingRect() if self.angle else self.upright_rect()

    def misses(self, level0: QRectF) -> bool:
        """Whether a part of `viewRect` lies wholly in one of its corners that are not in view."""
        return bool(self.angle % 90) and not self.outline().intersects(QPolygonF(level0))

    def updateMatrix(self, changed: object = None) -> None:
        if (to_widget := self._to_widget()) != self.childGroup.transform():
            self.childGroup.setTransform(to_widget)
            self.sigTransformChanged.emit(self)

    def _to_widget(self) -> QTransform:
        widget, upright = self.rect(), self.upright_rect()
        if widget.isEmpty() or upright.isEmpty():
            return QTransform()
        return (
            QTransform.fromTranslate(widget.center().x(), widget.center().y())
            .rotate(self.angle)
            .scale(widget.width() / upright.width(), widget.height() / upright.height())
            .translate(-upright.center().x(), -upright.center().y())
        )
