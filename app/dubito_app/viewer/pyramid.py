"""A layer as a pyramid of tiles. Coarse tiles stand in until sharp ones come."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from math import ceil, floor, log2

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.geometry import Rect
from dubito.images.identity import ImageFile
from dubito.study.records import Item
from dubito_app.viewer.tile_cache import Tile, TileCache, TileRenderer
from dubito_app.viewer.view_box import zooms

TILE = 512
_SHOW_PIXELS_FROM_ZOOM = 8
_OVERLAP = 0.25
"""In pixels of the screen."""
_LEVEL_BIAS = 0.25
"""A tile may be stretched by a fifth before the next finer level, four times the work, is read."""


def to_qt(rect: Rect) -> QRectF:
    return QRectF(rect.x, rect.y, rect.width, rect.height)


def from_qt(rect: QRectF) -> Rect:
    """The pixels that `rect` touches."""
    return Rect.between(
        floor(rect.left()), floor(rect.top()), ceil(rect.right()), ceil(rect.bottom())
    )


def coarsest_level(item: Item) -> int:
    """Level n halves the image n times, and this one fits in a tile."""
    return max(0, ceil(log2(max(item.image.bounds.shape) / TILE)))


def tiles_over(item: Item, level0: QRectF, level: int) -> Iterator[Tile]:
    side, bounds = TILE * 2.0**level, item.image.bounds
    left, right = max(0, level0.left()), min(bounds.width, level0.right())
    top, bottom = max(0, level0.top()), min(bounds.height, level0.bottom())
    for row in range(floor(top / side), ceil(bottom / side)) if top < bottom else ():
        for column in range(floor(left / side), ceil(right / side)) if left < right else ():
            yield _tile(item.image.file, item.frame, bounds, level, column, row)


@lru_cache(maxsize=2048)
def _tile(file: ImageFile, frame: int, bounds: Rect, level: int, column: int, row: int) -> Tile:
    """Every frame asks for the same few, which keep their rectangles and hashes."""
    square, downsample = Rect(column * TILE, row * TILE, TILE, TILE), 2.0**level
    return Tile(file, frame, square.clipped(bounds.reduced(downsample)), downsample)


def on_whole_pixels(area: QRectF, painter: QPainter, is_opaque: bool = True) -> QRectF:
    """Left to itself, Qt can round two neighbours' edges apart, which leaves a dark seam.

    Slanting edges follow no row of pixels, so there opaque tiles overlap a little instead.
    """
    to_screen = painter.deviceTransform()
    if to_screen.m11() and to_screen.m12():
        across, down = (_OVERLAP * is_opaque / zoom for zoom in zooms(to_screen))
        return area.adjusted(-across, -down, across, down)
    on_screen = to_screen.mapRect(area)
    on_screen.setCoords(*map(round, on_screen.getCoords()))  # type: ignore[call-overload]
    return to_screen.inverted()[0].mapRect(on_screen)


class PyramidLayer(pg.GraphicsObject):
    """Covers the whole frame that an item belongs to, in level-0 coordinates."""

    def __init__(
        self,
        pictures: TileCache,
        renderer_for: Callable[[Tile], TileRenderer],
        finest_level: int = 0,
    ) -> None:
        super().__init__()
        self.pictures = pictures
        self._renderer_for = renderer_for
        self._finest_level = finest_level
        self._item: Item | None = None
        self._left_out: tuple[Rect, ...] = ()
        self._drawable = QPainterPath()
        self.drawn = False
        """Whether any sharp tile of this item's image has reached the screen."""
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)
        pictures.arrived.connect(self._arrived)

    def show_item(self, item: Item | None) -> None:
        self.prepareGeometryChange()
        self._item, self.drawn = item, False
        self.update()

    def leave_out(self, places: tuple[Rect, ...]) -> None:
        """Nothing of this layer is drawn there."""
        if places != self._left_out:
            holes, self._drawable = QPainterPath(), QPainterPath()
            holes.setFillRule(Qt.FillRule.WindingFill)
            for place in places:
                holes.addRect(to_qt(place))
            self._drawable.addRect(self.boundingRect().adjusted(-1, -1, 1, 1))
            self._left_out, self._drawable = places, self._drawable.subtracted(holes)
            self.update()

    def tiles_in(self, item: Item, view: QRectF, zoom: float) -> list[Tile]:
        """`zoom` is screen pixels for each level-0 pixel."""
        return list(tiles_over(item, view, self._level(item, zoom)))

    def stand_ins(self, item: Item, view: QRectF, zoom: float) -> list[Tile]:
        """A few coarse tiles around a view, so that a drag never shows a gap."""
        level = min(self._level(item, zoom) + 3, coarsest_level(item))
        around = view.adjusted(-view.width(), -view.height(), view.width(), view.height())
        return list(tiles_over(item, around, level))

    def boundingRect(self) -> QRectF:
        return to_qt(self._item.image.bounds) if self._item else QRectF()

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, _: QWidget | None = None
    ) -> None:
        if self._item is None:
            return
        if self._left_out:
            painter.setClipPath(self._drawable, Qt.ClipOperation.IntersectClip)
        zoom, view = max(zooms(painter.deviceTransform())), self.getViewBox()
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, zoom < _SHOW_PIXELS_FROM_ZOOM
        )
        level = self._level(self._item, zoom)
        for tile in tiles_over(self._item, option.exposedRect, level):
            if view.misses(tile.level0):
                continue
            if (picture := self.pictures.get(tile, self._renderer_for(tile))) is not None:
                area = on_whole_pixels(tile.level0, painter, not picture.hasAlphaChannel())
                painter.drawImage(area, picture)
                self.drawn = True
            else:
                self._paint_stand_in(painter, self._item, tile.level0, level)

    def _level(self, item: Item, zoom: float) -> int:
        return min(coarsest_level(item), max(self._finest_level, floor(_LEVEL_BIAS - log2(zoom))))

    def _paint_stand_in(self, painter: QPainter, item: Item, area: QRectF, level: int) -> None:
        for coarser in range(level + 1, coarsest_level(item) + 1):
            for tile in tiles_over(item, area, coarser):
                if (picture := self.pictures.cached(tile)) is not None:
                    source = area.translated(-tile.level0.topLeft())
                    source.setCoords(*(k / tile.downsample for k in source.getCoords()))  # type: ignore[attr-defined]
                    painter.drawImage(area, picture, source)
                    return

    def _arrived(self, tile: Tile) -> None:
        if self._item is not None and (tile.file, tile.frame) == (
            self._item.image.file,
            self._item.frame,
        ):
            self.update(tile.level0)
