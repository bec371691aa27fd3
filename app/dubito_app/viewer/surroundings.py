"""The overlays of all the other fields of a large image, as one seamless pyramid."""

from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QImage, QPainter, QPolygonF, QRegion
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from dubito.service.labelling.surroundings import Coverage, Mosaic
from dubito_app.viewer.colouring import (
    EDGE,
    NOT_SURE_MARK,
    Colours,
    OverlayStyles,
    as_image,
    class_pixels,
    heat_pixels,
)
from dubito_app.viewer.pyramid import PyramidLayer, from_qt, to_qt
from dubito_app.viewer.tile_cache import Tile, TileCache

_TILE_BYTES = 48_000_000
_FINEST_LEVEL = -3
"""Finer than the image, so that outlines stay thin when its pixels are large."""
_MARK = np.uint32(0xA0202830)
_OUTLINES_FROM_FIELD_PIXELS = 200
"""On smaller fields the outlines would hide the heatmap."""


@dataclass(frozen=True)
class _Overlays:
    mosaic: Mosaic
    colours: Colours
    styles: OverlayStyles
    version_id: int | None
    stamp: int

    def draw(self, tile: Tile) -> QImage:
        region, styles = tile.region.grown(EDGE), self.styles
        sample = self.mosaic.sample(region, tile.downsample, styles.heatmap.key, self.version_id)
        outlined = self.mosaic.grid.side / tile.downsample >= _OUTLINES_FROM_FIELD_PIXELS
        layers, colours = [], styles.shown(self.colours)
        if styles.heat.visible:
            layers.append(heat_pixels(sample.heat_bits, styles, region.x, region.y))
        if styles.prediction.visible:
            mask = sample.mask * (sample.label < 0) if styles.label.visible else sample.mask
            style = styles.prediction if outlined else replace(styles.prediction, filled=True)
            layers.append(class_pixels(mask, colours, style, outlined))
        if styles.label.visible and sample.label.max() > 0:
            style = styles.label if outlined else replace(styles.label, filled=True)
            layers.append(class_pixels(sample.label, colours + NOT_SURE_MARK, style, outlined))
        if self.version_id is not None and (styles.heat.visible or styles.prediction.visible):
            y, x = (np.arange(part.start, part.stop).astype(np.uint8) for part in region.slices)
            stripes, dots = (x + y[:, None]) % 8 < 2, (x % 8 < 2) & (y[:, None] % 8 < 2)
            marked = (sample.coverage == Coverage.NOT_COMPUTED) & stripes | (
                sample.coverage == Coverage.STALE
            ) & dots
            layers.append(marked * _MARK)
        picture = QImage(
            tile.region.width, tile.region.height, QImage.Format.Format_ARGB32_Premultiplied
        )
        picture.fill(0)
        with QPainter(picture) as painter:
            for pixels in layers:
                painter.drawImage(-EDGE, -EDGE, as_image(pixels))
        return picture


class SurroundingsLayer(PyramidLayer):
    def __init__(self, parent: QObject, colours: Colours) -> None:
        super().__init__(TileCache(parent, _TILE_BYTES), self._renderer, _FINEST_LEVEL)
        self._colours = colours
        self._styles = OverlayStyles()
        self._mosaic: Mosaic | None = None
        self._version_id: int | None = None

    def show_mosaic(self, mosaic: Mosaic | None, version_id: int | None) -> None:
        self._mosaic, self._version_id = mosaic, version_id
        self.update()

    def set_styles(self, styles: OverlayStyles) -> None:
        self._styles = styles
        self.update()

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        if self._item is None or self._mosaic is None or self._styles.hidden:
            return
        # The item in hand has a layer of its own.
        to_widget = painter.worldTransform()
        exposed = to_widget.mapRect(option.exposedRect).adjusted(-1, -1, 1, 1)
        near = to_widget.inverted()[0].mapRect(exposed)
        in_hand = to_widget.map(QPolygonF(to_qt(self._item.level0).intersected(near)))
        painter.resetTransform()
        painter.setClipRegion(
            QRegion(exposed.toRect()) - QRegion(in_hand.toPolygon()), Qt.ClipOperation.IntersectClip
        )
        painter.setWorldTransform(to_widget)
        super().paint(painter, option, widget)

    def _renderer(self, tile: Tile) -> _Overlays:
        if self._mosaic is None:
            raise RuntimeError("Nothing is painted without a mosaic.")
        stamp = self._mosaic.stamp(from_qt(tile.level0).grown(1))
        return _Overlays(self._mosaic, self._colours, self._styles, self._version_id, stamp)
