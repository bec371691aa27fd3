"""What floats over the image: the scale bar, the compass, and the overview map."""

from collections.abc import Callable
from math import ceil

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QWidget

from dubito.images.info import ImageKind
from dubito.reports.scale_bars import bar_length
from dubito.study.records import Item, StoredImage
from dubito.study.settings import COARSEST_MICROSCOPY_MPP
from dubito_app.theme import COLOURS
from dubito_app.viewer.pyramid import coarsest_level, tiles_over, to_qt
from dubito_app.viewer.tile_cache import Tile, TileCache, TileRenderer

MPP_AT_1X = 10
"""By the scanners' convention, 20× is 0.5 µm for each pixel of the screen."""
_LONGEST_BAR = 120
MAP_SIDE = 130
_SMALLEST_MARK = 6


def microscope_mpp(image: StoredImage) -> float | None:
    is_micrograph = (
        image.kind is not ImageKind.DICOM and (image.mpp_x or 0) <= COARSEST_MICROSCOPY_MPP
    )
    return image.mpp_x if is_micrograph else None


class ScaleBar(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFixedSize(_LONGEST_BAR + 70, 18 + self.fontMetrics().height())
        self.shows_power = True
        self.reading = 0.0, "", ""
        """The bar's length on screen, what it measures, and the magnification."""

    def measure(self, image: StoredImage, zoom: float) -> None:
        length, words = bar_length(_LONGEST_BAR, 1 / zoom, image.mpp_x)
        mpp = microscope_mpp(image)
        power = f"{MPP_AT_1X * zoom / mpp:.3g}×" if mpp else f"{zoom:.0%}"
        if self.reading != (reading := (round(length, 1), words, power)):
            self.reading = reading
            self.setAccessibleName(f"Scale bar, {words}, {power}")
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        length, words, power = self.reading
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(16, 19, 23, 200))
        inner = self.rect().adjusted(8, 3, -8, -3)
        painter.fillRect(
            QRectF(inner.left(), inner.bottom() - 6, length, 3), QColor(COLOURS["on_canvas"])
        )
        painter.setPen(QColor(COLOURS["on_canvas"]))
        painter.drawText(inner, Qt.AlignmentFlag.AlignLeft, words)
        if self.shows_power:
            painter.drawText(
                inner, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, power
            )


class Compass(QWidget):
    """The angle of a view that is turned, and a needle that points to the top of the image."""

    clicked = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("The image is turned. Click to set it upright.")
        side = 18 + self.fontMetrics().height()
        self.setFixedSize(side + self.fontMetrics().horizontalAdvance("359°") + 8, side)
        self._angle, self.words = 0.0, ""
        self.hide()

    def show_angle(self, degrees: float) -> None:
        self.setVisible(degrees != 0)
        if degrees != self._angle:
            self._angle, self.words = degrees, f"{round(degrees) % 360}°"
            self.setAccessibleName(f"Turned by {self.words}")
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, middle = QPainter(self), self.height() / 2
        painter.fillRect(self.rect(), QColor(16, 19, 23, 200))
        painter.setPen(QColor(COLOURS["on_canvas"]))
        beside = self.rect().adjusted(self.height(), 0, 0, 0)
        painter.drawText(beside, Qt.AlignmentFlag.AlignVCenter, self.words)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(QColor(COLOURS["on_canvas"]))
        painter.translate(middle, middle)
        painter.rotate(self._angle)
        needle = (0, -0.6), (0.35, 0.5), (0, 0.25), (-0.35, 0.5)
        painter.drawPolygon([QPointF(x, y) * middle for x, y in needle])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """It is not the image's."""


class OverviewMap(QWidget):
    chosen = Signal(QPointF)
    """The level-0 point that was clicked or dragged to."""

    def __init__(
        self, parent: QWidget, pictures: TileCache, renderer_for: Callable[[Tile], TileRenderer]
    ) -> None:
        super().__init__(parent)
        self.setAccessibleName("Overview of the image")
        # Not marked as opaque. Showing it can resize the canvas, which may hide it again, and Qt
        # would then go on leaving its place unpainted.
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._pictures = pictures
        self._renderer_for = renderer_for
        self._item: Item | None = None
        self._view = QPolygonF()
        self.tile: Tile | None = None
        pictures.arrived.connect(self._arrived)

    def show_item(self, item: Item, aspect: float) -> None:
        bounds = item.image.bounds
        self._item, self.tile = item, next(tiles_over(item, to_qt(bounds), coarsest_level(item)))
        size = QSize(bounds.width, ceil(bounds.height * aspect)).scaled(
            MAP_SIDE, MAP_SIDE, Qt.AspectRatioMode.KeepAspectRatio
        )
        self.setFixedSize(size.expandedTo(QSize(8, 8)))

    def show_view(self, view: QPolygonF) -> None:
        """It hides while all of the image is in view, or if disabled. It always stays upright."""
        self._view = view
        corners = QPolygonF(to_qt(self._item.image.bounds)).toList() if self._item else []
        is_whole = all(view.containsPoint(c, Qt.FillRule.OddEvenFill) for c in corners)
        self.setVisible(self.isEnabled() and not is_whole)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(COLOURS["canvas"]))
        if self._item is None or self.tile is None:
            return
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if (picture := self._pictures.get(self.tile, self._renderer_for(self.tile))) is not None:
            painter.drawImage(self.rect(), picture)
        seen = self._to_map(self._item).map(self._view)
        if (around := seen.boundingRect()).width() < _SMALLEST_MARK:
            seen = QPolygonF(around.adjusted(-2, -2, 2, 2))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in (("canvas", 4), ("on_canvas", 2)):
            painter.setPen(QPen(QColor(COLOURS[colour]), width))
            painter.drawPolygon(seen)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QColor(COLOURS["faint"]))
        painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._item is not None and event.buttons():
            self.chosen.emit(self._to_map(self._item).inverted()[0].map(event.position()))

    def _to_map(self, item: Item) -> QTransform:
        bounds = item.image.bounds
        return QTransform.fromScale(self.width() / bounds.width, self.height() / bounds.height)

    def _arrived(self, tile: Tile) -> None:
        if tile == self.tile:
            self.update()
