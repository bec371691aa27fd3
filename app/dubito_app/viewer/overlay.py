"""The heatmap, prediction and label, drawn over an item.

They are sampled at the screen's pixels. The cost then follows the repainted area and not the
image's size, and outlines stay thin at any zoom. Qt keeps the result while the image is dragged.
"""

from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QRegion, QTransform
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.geometry import Rect
from dubito.quantify.objects import touching
from dubito_app.viewer.colouring import (
    BACKGROUND_MARK,
    EDGE,
    NOT_SURE_MARK,
    OBJECT_MARKS,
    Colours,
    OverlayStyles,
    Style,
    as_image,
    by_object,
    class_pixels,
    heat_pixels,
)
from dubito_app.viewer.pyramid import from_qt, to_qt
from dubito_app.viewer.view_box import zooms


class OverlayLayer(pg.GraphicsObject):
    def __init__(self, colours: Colours) -> None:
        super().__init__()
        self._colours = colours
        self._level0 = Rect(0, 0, 0, 0)
        self._draft: Draft | None = None
        self._maps: dict[str, np.ndarray] = {}
        self._predicted: np.ndarray | None = None
        self._filled: np.ndarray | None = None
        self._object_colours: np.ndarray | None = None
        self._styles = OverlayStyles()
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)
        self.follow_angle(0)

    def follow_angle(self, degrees: float) -> None:
        """Turned, Qt would draw its whole cache afresh for each move of the brush."""
        modes = QGraphicsItem.CacheMode
        self.setCacheMode(modes.NoCache if degrees else modes.DeviceCoordinateCache)

    def show_draft(self, level0: Rect, draft: Draft | None, maps: dict[str, np.ndarray]) -> None:
        self.prepareGeometryChange()
        self._level0, self._draft, self._maps = level0, draft, maps
        self.update()

    def part_objects(self, predicted: np.ndarray | None) -> None:
        """A line is drawn wherever two of these object ids, or of the draft's, touch."""
        self._predicted = predicted
        self.update()

    def colour_objects(self, colours: np.ndarray) -> None:
        """Each pixel's number among the object colours, which show if the styles ask for them."""
        self._object_colours = colours
        self.update()

    def fill_in(self, classes: np.ndarray | None) -> None:
        """Stress a part of the label. Any colour but its classes' own could be another class's."""
        self._filled = classes
        self.update()

    def set_styles(self, styles: OverlayStyles) -> None:
        self._styles = styles
        self.update()

    def repaint_pixels(self, box: Rect) -> None:
        """After a change to `box` of the label, which may move the outlines just outside it."""
        if self._draft is not None:
            scale = self._level0.width / self._draft.bounds.width
            margin = EDGE * max(self.pixelWidth() or 1, self.pixelHeight() or 0)
            area = QRectF(box.x * scale, box.y * scale, box.width * scale, box.height * scale)
            area.translate(self._level0.x, self._level0.y)
            self.update(area.adjusted(-margin, -margin, margin, margin))

    def boundingRect(self) -> QRectF:
        return to_qt(self._level0)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, _: QWidget | None = None
    ) -> None:
        if (self._draft is None and not self._maps) or self._styles.hidden:
            return
        to_screen = painter.deviceTransform()
        if is_turned := to_screen.m11() <= 0 or to_screen.m12() != 0:
            # It is sampled upright, at pixels as large as the screen's, and the painter turns it.
            is_slanting = bool(to_screen.m11() and to_screen.m12())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_slanting)
            to_screen = QTransform.fromScale(*zooms(to_screen))
        whole, spare = to_screen.mapRect(self.boundingRect()), 2 * is_turned
        exposed = to_screen.mapRect(option.exposedRect).adjusted(-spare, -spare, spare, spare)
        # From here on, one unit is one pixel of the screen.
        painter.setWorldTransform(to_screen.inverted()[0], combine=True)
        is_cached = self.cacheMode() != QGraphicsItem.CacheMode.NoCache
        for part in _lacking(painter) if is_cached else [exposed]:
            if (area := from_qt(part & exposed & whole)).area:
                for pixels in self._layers(self._draft, area.grown(EDGE), whole):
                    source = EDGE, EDGE, area.width, area.height
                    painter.drawImage(area.x, area.y, as_image(pixels), *source)

    def _layers(self, draft: Draft | None, sampled: Rect, whole: QRectF) -> list[np.ndarray]:
        def sample(raster: np.ndarray) -> np.ndarray:
            rows, columns = _indices(sampled, whole, raster.shape)
            # Columns are the slow axis to gather, so each distinct row is gathered once.
            distinct, repeats = np.unique(rows, return_inverse=True)
            return raster[distinct].take(columns, axis=1).take(repeats, axis=0)

        def parted(classes: np.ndarray, gap: int, *rasters: np.ndarray | None) -> np.ndarray:
            """By the ids of the first raster, and where it has none by the next one's."""
            ids = None
            for more in (sample(raster) for raster in rasters if raster is not None):
                ids = more if ids is None else np.where(ids > 0, ids, more)
            if ids is None:
                return classes
            return np.where(touching(ids * (classes > 0)), np.int16(gap), classes)

        def coloured(classes: np.ndarray) -> np.ndarray:
            if not styles.by_object or self._object_colours is None:
                return classes
            return by_object(classes, sample(self._object_colours), styles.hidden_classes)

        styles, layers = self._styles, []
        colours = styles.shown(self._colours)
        if styles.heat.visible and self._maps:
            bits, corner = sample(self._maps[styles.heatmap.key].view(np.uint16)), from_qt(whole)
            layers.append(heat_pixels(bits, styles, sampled.x - corner.x, sampled.y - corner.y))
        if draft is None:
            return layers
        if self._filled is not None:
            layers.append(class_pixels(sample(self._filled), self._colours, Style(opacity=0.6)))
        strokes = sample(draft.strokes) if styles.label.visible and draft.has_strokes else None
        own = draft.ids if draft.has_ids else None
        compared = strokes is not None and draft.amends_whole_label
        if strokes is not None:
            marks = NOT_SURE_MARK if compared else NOT_SURE_MARK + BACKGROUND_MARK
            painted = coloured(parted(strokes, UNPAINTED, own))
            layers.append(class_pixels(painted, colours + marks + OBJECT_MARKS, styles.label))
        if styles.prediction.visible and draft.proposal is not None:
            mask = sample(draft.proposal.mask)
            if compared:
                white = tuple((class_id, "#ffffff") for class_id, _ in colours)
                layers.append(
                    class_pixels(
                        parted(mask, BACKGROUND, self._predicted), white, styles.prediction
                    )
                )
            else:
                if strokes is not None:
                    np.copyto(mask, strokes, where=strokes != UNPAINTED)
                mask = coloured(parted(mask, BACKGROUND, own, self._predicted))
                style = styles.prediction
                if styles.by_object:  # The usual tint is too faint to tell seven colours apart.
                    style = replace(style, opacity=min(1, 3 * style.opacity))
                layers.append(class_pixels(mask, colours + OBJECT_MARKS, style))
        return layers


def _lacking(painter: QPainter) -> list[QRectF]:
    """The parts of Qt's cache that are being painted.

    What it calls exposed is far more: all of the item after a zoom, and all of the view when a drag
    has uncovered two of its edges.
    """
    region = QRegion(0, 0, painter.device().width(), painter.device().height())
    if painter.hasClipping():
        region &= painter.clipRegion()
    return [
        QRectF(part)
        for part in (region if region.rectCount() <= 4 else [region.boundingRect()])  # type: ignore[union-attr]
    ]


def _indices(sampled: Rect, whole: QRectF, shape: tuple[int, ...]) -> list[np.ndarray]:
    """The rows and the columns of a raster that spans `whole`, under the screen's pixel centres."""
    axes = zip(
        sampled.slices,
        (whole.top(), whole.left()),
        (whole.height(), whole.width()),
        shape,
        strict=True,
    )
    return [
        np.floor((np.arange(pixels.start, pixels.stop) + 0.5 - start) * size / extent)
        .astype(np.intp)
        .clip(0, size - 1)
        for pixels, start, extent, size in axes
    ]
