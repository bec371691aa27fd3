"""An image as a pyramid of tiles. Coarse tiles stand in until sharp ones come."""

from collections.abc import Iterator
from math import ceil, floor, log2

import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.geometry import Rect
from dubito.study.records import Item
from dubito_app.viewer.pictures import PictureKey, Pictures

TILE = 512
_SHOW_PIXELS_FROM_ZOOM = 8


def to_qt(rect: Rect) -> QRectF:
    return QRectF(rect.x, rect.y, rect.width, rect.height)


def from_qt(rect: QRectF) -> Rect:
    """The pixels that `rect` touches."""
    return Rect.between(
        floor(rect.left()), floor(rect.top()), ceil(rect.right()), ceil(rect.bottom())
    )


def coarsest_level(item: Item) -> int:
    return max(0, ceil(log2(max(item.image_bounds.shape) / TILE)))


def level_for(item: Item, zoom: float) -> int:
    """Level n halves the image n times. `zoom` is screen pixels for each level-0 pixel."""
    return min(coarsest_level(item), max(0, floor(-log2(zoom))))


def tiles_over(item: Item, level0: Rect, level: int) -> Iterator[PictureKey]:
    side = TILE << level
    area = level0.clipped(item.image_bounds)
    if not area.area:
        return
    for tile in area.aligned(side).split(side):
        rect = tile.clipped(item.image_bounds)
        shape = ceil(rect.height / 2**level), ceil(rect.width / 2**level)
        yield PictureKey(item.path, item.frame, rect, shape)


class PyramidLayer(pg.GraphicsObject):
    """Draws the whole image that an item belongs to, in level-0 coordinates."""

    def __init__(self, pictures: Pictures) -> None:
        super().__init__()
        self._pictures = pictures
        self._item: Item | None = None
        self.drawn = False
        """Whether any of this item's image has reached the screen."""
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)
        pictures.arrived.connect(self._arrived)

    def show_item(self, item: Item | None) -> None:
        self.prepareGeometryChange()
        self._item, self.drawn = item, False
        self.update()

    def boundingRect(self) -> QRectF:
        return to_qt(self._item.image_bounds) if self._item else QRectF()

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, _: QWidget | None = None
    ) -> None:
        if self._item is None:
            return
        zoom = painter.deviceTransform().m11()
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, zoom < _SHOW_PIXELS_FROM_ZOOM
        )
        level = level_for(self._item, zoom)
        for key in tiles_over(self._item, from_qt(option.exposedRect), level):
            if (picture := self._pictures.get(key)) is not None:
                painter.drawImage(to_qt(key.level0), picture)
                self.drawn = True
            else:
                self._paint_stand_in(painter, self._item, key.level0, level)

    def _paint_stand_in(self, painter: QPainter, item: Item, rect: Rect, level: int) -> None:
        for coarser in range(level + 1, coarsest_level(item) + 1):
            key = next(tiles_over(item, rect, coarser))
            if (picture := self._pictures.cached(key)) is not None:
                part = to_qt(rect.within(key.level0))
                source = QRectF(part.topLeft() / 2**coarser, part.size() / 2**coarser)
                painter.drawImage(to_qt(rect), picture, source)
                return

    def _arrived(self, key: PictureKey) -> None:
        if self._item is not None and key.path == self._item.path:
            self.update(to_qt(key.level0))
