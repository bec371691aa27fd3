"""The heatmap, prediction and label, drawn over an item.

They are sampled at the screen's pixels at each repaint. The cost then follows the repainted
area and not the image's size, and outlines stay thin at any zoom.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND, NOT_SURE, UNPAINTED
from dubito.geometry import Rect
from dubito.study.records import StudyClass
from dubito_app.look import BACKGROUND_COLOUR, NOT_SURE_COLOUR
from dubito_app.viewer.heatmaps import HEATMAPS, Heatmap, colour_table, premultiplied
from dubito_app.viewer.pyramid import from_qt, to_qt

_EDGE = 2
"""Outlines are this many screen pixels wide."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (2 * _EDGE + 1, 2 * _EDGE + 1))


@dataclass(frozen=True)
class Style:
    visible: bool = True
    opacity: float = 0.4
    filled: bool = True


@dataclass(frozen=True)
class OverlayStyles:
    prediction: Style = field(default_factory=lambda: Style(opacity=0.2))
    label: Style = field(default_factory=Style)
    heat: Style = field(default_factory=lambda: Style(opacity=0.55))
    heatmap: Heatmap = HEATMAPS[0]
    hidden: bool = False


class OverlayLayer(pg.GraphicsObject):
    def __init__(self, classes: Sequence[StudyClass]) -> None:
        super().__init__()
        self._colours = tuple((study_class.id, study_class.colour) for study_class in classes)
        self._level0 = Rect(0, 0, 0, 0)
        self._draft: Draft | None = None
        self._maps: dict[str, np.ndarray] = {}
        self._styles = OverlayStyles()
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)

    def show_draft(self, level0: Rect, draft: Draft | None, maps: dict[str, np.ndarray]) -> None:
        self.prepareGeometryChange()
        self._level0, self._draft, self._maps = level0, draft, maps
        self.update()

    def set_styles(self, styles: OverlayStyles) -> None:
        self._styles = styles
        self.update()

    def repaint_pixels(self, box: Rect) -> None:
        """After a change to `box` of the label, which may move the outlines just outside it."""
        if self._draft is not None:
            scale = self._level0.width / self._draft.bounds.width
            margin = _EDGE * (self.pixelWidth() or 1)
            area = QRectF(box.x * scale, box.y * scale, box.width * scale, box.height * scale)
            area.translate(self._level0.x, self._level0.y)
            self.update(area.adjusted(-margin, -margin, margin, margin))

    def boundingRect(self) -> QRectF:
        return to_qt(self._level0)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, _: QWidget | None = None
    ) -> None:
        if self._draft is None or self._styles.hidden:
            return
        to_screen = painter.deviceTransform()
        whole = to_screen.mapRect(self.boundingRect())
        area = from_qt(to_screen.mapRect(option.exposedRect).intersected(whole))
        if not area.area:
            return
        sampled = area.grown(_EDGE)
        height, width = self._draft.strokes.shape
        rows = _indices(sampled.y, sampled.height, whole.top(), whole.height(), height)
        columns = _indices(sampled.x, sampled.width, whole.left(), whole.width(), width)
        # From here on, one unit is one pixel of the screen.
        painter.setWorldTransform(to_screen.inverted()[0], combine=True)
        for pixels in self._layers(self._draft, rows, columns):
            form = QImage.Format.Format_ARGB32_Premultiplied
            picture = QImage(pixels.data, sampled.width, sampled.height, form)
            painter.drawImage(area.x, area.y, picture, _EDGE, _EDGE, area.width, area.height)

    def _layers(self, draft: Draft, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
        def sample(raster: np.ndarray) -> np.ndarray:
            # Columns are the slow axis to gather, so each distinct row is gathered once.
            return raster[distinct].take(columns, axis=1).take(repeats, axis=0)

        distinct, repeats = np.unique(rows, return_inverse=True)
        styles, layers = self._styles, []
        if styles.heat.visible and self._maps:
            table = colour_table(styles.heatmap.top, styles.heat.opacity)
            layers.append(table.take(sample(self._maps[styles.heatmap.key].view(np.uint16))))
        strokes = sample(draft.strokes) if styles.label.visible and draft.has_strokes else None
        compared = strokes is not None and draft.amends_whole_label
        if strokes is not None:
            shown = self._colours if compared else (*self._colours, (BACKGROUND, BACKGROUND_COLOUR))
            layers.append(_coloured(strokes, (*shown, (NOT_SURE, NOT_SURE_COLOUR)), styles.label))
        if styles.prediction.visible and draft.proposal is not None:
            mask = sample(draft.proposal.mask)
            if compared:
                white = tuple((class_id, "#ffffff") for class_id, _ in self._colours)
                layers.append(_coloured(mask, white, styles.prediction))
            else:
                if strokes is not None:
                    np.copyto(mask, strokes, where=strokes != UNPAINTED)
                layers.append(_coloured(mask, self._colours, styles.prediction))
        return layers


def _indices(first: int, count: int, start: float, extent: float, size: int) -> np.ndarray:
    """The raster's index under the centre of each of `count` screen pixels."""
    centres = np.arange(first, first + count) + 0.5
    return np.floor((centres - start) * size / extent).astype(np.intp).clip(0, size - 1)


def _coloured(values: np.ndarray, colours: tuple[tuple[int, str], ...], style: Style) -> np.ndarray:
    on_edge = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _CROSS) != 0
    return _class_table(colours, style).take((2 * values + on_edge).view(np.uint16))


@lru_cache(maxsize=8)
def _class_table(colours: tuple[tuple[int, str], ...], style: Style) -> np.ndarray:
    """Index 2v holds the inside of value v, and 2v + 1 its edge. Negative values wrap around."""
    table = np.zeros(2**16, np.uint32)
    inside = 255 * style.opacity * style.filled
    edge = 255 * min(1, (1 + style.filled) * style.opacity**0.4)
    for value, name in colours:
        colour = QColor(name)
        rgb = colour.red(), colour.green(), colour.blue()
        table[[2 * value, 2 * value + 1]] = premultiplied(np.array([(*rgb, inside), (*rgb, edge)]))
    return table
