"""A pin in the image, which marks the spot that a question or a note is about."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QBrush, QColor, QPainterPath, QPen
from PySide6.QtWidgets import QGraphicsItem, QGraphicsPathItem

from dubito.study.records import Spot
from dubito_app.viewer.scene import Scene

_HEAD, _HEIGHT = 10, 26
"""In pixels of the widget: the head's radius, and from its middle to the tip."""


class Pin(QGraphicsPathItem):
    """Yellow with a dark rim, so that it shows on any stain and on an X-ray."""

    def __init__(self, scene: Scene) -> None:
        head = QPointF(0, -_HEIGHT)
        shape = QPainterPath(QPointF())
        shape.arcTo(-_HEAD, -_HEIGHT - _HEAD, 2 * _HEAD, 2 * _HEAD, -22, 224)
        shape.closeSubpath()
        shape.addEllipse(head, _HEAD / 2.5, _HEAD / 2.5)
        super().__init__(shape)
        self.setBrush(QBrush(QColor("#ffd400")))
        self.setPen(QPen(QColor("#101317"), 2))
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIgnoresTransformations)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.setZValue(100)
        scene.view.addItem(self, ignoreBounds=True)
        self.spot: Spot | None = None
        self.hide()

    def put(self, spot: Spot | None) -> None:
        self.spot = spot
        self.setVisible(spot is not None)
        if spot is not None:
            self.setPos(*spot)
