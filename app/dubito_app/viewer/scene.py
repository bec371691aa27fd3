"""The layers of one item's frame, and the part of them that is in view."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainterPath, QResizeEvent
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsRectItem

from dubito.geometry import Rect
from dubito.images.display import Display
from dubito.images.identity import ImageFile, OpenImages
from dubito.study.records import Item, StoredImage
from dubito_app.theme import COLOURS
from dubito_app.viewer.captions import Caption
from dubito_app.viewer.colouring import Colours, OverlayStyles
from dubito_app.viewer.heatmaps import Heatmap
from dubito_app.viewer.instruments import MAP_SIDE, MPP_AT_1X, OverviewMap, ScaleBar, microscope_mpp
from dubito_app.viewer.overlay import OverlayLayer
from dubito_app.viewer.pyramid import PyramidLayer, to_qt
from dubito_app.viewer.surroundings import SurroundingsLayer
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache

_TILE_BYTES = 96_000_000
_RECENT_FILES = 60
"""With repeats. The tiles of other files are dropped."""
_MAX_ZOOM = 64
_MARGIN = 10
_MAX_ASPECT = 50
_SQUARE_WITHIN = 0.005


class Scene(pg.GraphicsView):
    view_changed = Signal()

    def __init__(self, images: OpenImages, colours: Colours) -> None:
        self.item: Item | None = None
        self._fitted, self._is_following = True, False
        self._aspect = 1.0
        """A pixel's height over its width."""
        super().__init__(background=COLOURS["canvas"])
        self.setAccessibleName("Image")
        self._images = images
        self.display_for: Callable[[ImageFile], Display | None] = lambda file: None
        self._styles = OverlayStyles()
        self._recolour: Callable[[np.ndarray], np.ndarray] | None = None
        self.line_width = 1
        self.is_synthetic: Callable[[StoredImage], bool] = lambda image: False
        self.pictures = TileCache(self, _TILE_BYTES, threads=2)
        self.pyramid = PyramidLayer(self.pictures, self._pixels)
        self.surroundings = SurroundingsLayer(self, colours)
        self._layers: list[PyramidLayer] = []
        self.overlay = OverlayLayer(colours)
        self._shade = QGraphicsPathItem()
        self._shade.setBrush(QColor(16, 19, 23, 90))
        self._shade.setPen(Qt.PenStyle.NoPen)
        self._frame = QGraphicsRectItem()
        self._frame.setPen(pg.mkPen(COLOURS["second"], width=2))
        self.view = pg.ViewBox(lockAspect=True, invertY=True, enableMouse=False, enableMenu=False)
        self.view.disableAutoRange()
        self.setCentralItem(self.view)
        for layer in (self.pyramid, self.surroundings, self.overlay, self._shade, self._frame):
            self.view.addItem(layer, ignoreBounds=True)
        self.scale_bar = ScaleBar(self)
        self.legend, self.mark = Caption(self), Caption(self)
        self.mark.say({"SYNTHETIC IMAGE": None})
        self.mark.move(_MARGIN, _MARGIN)
        self.overview = OverviewMap(self, self.pictures, self._pixels)
        self.overview.chosen.connect(self.centre_on)
        self._recent_files: deque[ImageFile] = deque(maxlen=_RECENT_FILES)
        self._upcoming: set[Tile] = set()
        self.pictures.arrived.connect(self._follow_aspect)
        self.view.sigRangeChanged.connect(self._view_changed)
        self.show_item(None)

    @property
    def zoom(self) -> float:
        """Pixels of the widget for the width of each level-0 pixel."""
        return max(1, self.width()) / self.view.viewRect().width()

    @property
    def is_sharp(self) -> bool:
        """Whether every tile in view has come."""
        in_view = self._tiles(self.pyramid, self.item, self.view.viewRect()) if self.item else []
        return self.pyramid.drawn and all(self.pictures.cached(tile) for tile in in_view)

    def show_item(self, item: Item | None, keep_view: bool = False) -> None:
        self.item = item
        for layer in (self.pyramid, *self._layers):
            layer.show_item(item)
        self.surroundings.show_item(item if item and item.image.grid else None)
        for part in (self.scale_bar, self.overview, self._shade, self._frame):
            part.setVisible(item is not None)
        self.mark.setVisible(item is not None and self.is_synthetic(item.image))
        if item is None:
            return
        self.pictures.failures.pop(item.image.file, None)
        self._follow_aspect()
        self.overview.show_item(item, self._aspect)
        self._frame.setRect(to_qt(item.crop or item.level0))
        if not keep_view:
            self.fit()
        self._view_changed()

    def set_styles(self, styles: OverlayStyles) -> None:
        self._styles = styles = self.widened(styles)
        self.overlay.set_styles(styles)
        self.surroundings.set_styles(styles)
        self._shade_around_field()

    def widened(self, styles: OverlayStyles) -> OverlayStyles:
        prediction, label = (
            replace(s, edge=2 * self.line_width) for s in (styles.prediction, styles.label)
        )
        return replace(styles, prediction=prediction, label=label)

    def explain(self, colours: Mapping[str, str], heatmap: Heatmap | None) -> None:
        """The legend, which shows with the wide outlines of a presentation, and in figures."""
        self.legend.say(dict(colours), heatmap)
        self.legend.setVisible(self.line_width > 1 and bool(colours or heatmap))
        self._place_legend()

    def _place_legend(self) -> None:
        self.legend.move(
            self.rect().bottomRight() - self.legend.rect().bottomRight() - QPoint(_MARGIN, _MARGIN)
        )

    def add_layer(self, layer: PyramidLayer) -> None:
        """Over the image, and under what the tools show."""
        self._layers.append(layer)
        self.view.addItem(layer, ignoreBounds=True)
        layer.stackBefore(self.overlay)

    def recolour(self, how: Callable[[np.ndarray], np.ndarray] | None) -> None:
        if how != self._recolour:
            self._recolour = how
            self.redisplay()

    def redisplay(self) -> None:
        """After the display settings have changed."""
        self.pyramid.update()
        self.overview.update()

    def prepare(self, items: Sequence[Item]) -> None:
        """Read ahead what these items will show."""
        tiles = [t for item in items for t in self._tiles(self.pyramid, item, self._home(item))]
        self._upcoming = set(tiles)
        self._recent_files.extend(item.image.file for item in filter(None, (*items, self.item)))
        self.pictures.keep_only(set(self._recent_files))
        for tile in tiles:
            self.pictures.get(tile, self._pixels(tile))

    def fit(self) -> None:
        if self.item is not None:
            self.view.setRange(self._home(self.item), padding=0)
        self._fitted = True

    def show_whole_image(self) -> None:
        if self.item is not None:
            self.show_place(self.item.image.bounds)

    def show_place(self, level0: Rect) -> None:
        self.view.setRange(self._around(to_qt(level0), 1.03), padding=0)
        self._fitted = False

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        if self.item is None:
            return
        least = min(1, 0.3 * min(self.width(), self.height()) / max(self.item.image.bounds.shape))
        shrink = self.zoom / min(max(self.zoom * factor, least), max(self.zoom, _MAX_ZOOM))
        self.view.scaleBy((shrink, shrink), about)
        self._fitted = False

    def magnify(self, power: float) -> None:
        if self.item is not None and (mpp := microscope_mpp(self.item.image)):
            self.zoom_by(power * mpp / MPP_AT_1X / self.zoom)

    def pan_by(self, level0: QPointF) -> None:
        self.view.translateBy(level0)
        self._fitted = False

    def pan_on_screen(self, moved: QPointF) -> None:
        """By so many pixels of the widget."""
        self.pan_by(QPointF(moved.x(), moved.y() / self._aspect) / self.zoom)

    def centre_on(self, level0: QPointF) -> None:
        self.pan_by(level0 - self.view.viewRect().center())

    def follow(self, other: "Scene") -> None:
        """Show what another scene does, once a person has moved that one."""
        if other._fitted or other._is_following:
            return
        self._is_following, self._fitted = True, False
        self.view.setRange(other.view.viewRect(), padding=0)
        self._is_following = False

    def to_level0(self, position: QPointF) -> QPointF:
        return self.view.mapSceneToView(self.viewportTransform().inverted()[0].map(position))

    def to_widget(self, level0: QPointF) -> QPointF:
        return self.viewportTransform().map(self.view.mapViewToScene(level0))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self.item is not None:
            if self._fitted:
                self.fit()
            self._view_changed()

    def _follow_aspect(self) -> None:
        """That of an image with no scale is known only once its file is open."""
        if self.item is None:
            return
        image, source = self.item.image, self._images.if_open(self.item.image.file)
        aspect = source.info.pixel_aspect if source else 1
        if image.mpp_x and image.mpp_y:
            aspect = image.mpp_y / image.mpp_x
        aspect = min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
        aspect = 1 if abs(aspect - 1) < _SQUARE_WITHIN else aspect
        if aspect != self._aspect:
            self._aspect = aspect
            self.view.setAspectLocked(True, 1 / aspect)
            self.overview.show_item(self.item, aspect)
            if self._fitted:
                self.fit()

    def _pixels(self, tile: Tile) -> Pixels:
        if self._recolour is not None:
            return Pixels(self._images, Display(recolour=self._recolour))
        return Pixels(self._images, self.display_for(tile.file))

    def _home(self, item: Item) -> QRectF:
        """The view that fits an item. A field or a check's crop keeps some of its surroundings."""
        if item.image.grid is None and item.crop is None:
            return self._around(to_qt(item.level0), 1.03)
        framed = item.crop or item.level0
        view = self._around(to_qt(framed), 1.4 if item.crop else 1.2)
        # It moves to the left, as far as there is room, out from under the overview map.
        pixel, beside = view.width() / max(1, self.width()), (view.width() - framed.width) / 2
        overlap = (MAP_SIDE + 2 * _MARGIN) * pixel - beside
        return view.translated(max(0, min(overlap, beside - _MARGIN * pixel)), 0)

    def _around(self, rect: QRectF, margin: float) -> QRectF:
        width, height = max(1, self.width()), max(1, self.height()) / self._aspect
        scale = margin * max(rect.width() / width, rect.height() / height)
        view = QRectF(0, 0, width * scale, height * scale)
        view.moveCenter(rect.center())
        return view

    def _screen_zoom(self, view: QRectF) -> float:
        across = max(1, self.width()) * self.devicePixelRatioF() / view.width()
        return across * max(1, self._aspect)

    def _tiles(self, layer: PyramidLayer, item: Item, view: QRectF) -> list[Tile]:
        return layer.tiles_in(item, view, self._screen_zoom(view))

    def _view_changed(self) -> None:
        item, view = self.item, self.view.viewRect()
        if item is None:
            return
        coarse = self.pyramid.stand_ins(item, view, self._screen_zoom(view))
        wanted = {*coarse, *self._tiles(self.pyramid, item, view), *self._upcoming}
        self.pictures.cancel_all_but(
            wanted | ({self.overview.tile} if self.overview.tile else set())
        )
        for layer in (self.surroundings, *self._layers):
            layer.pictures.cancel_all_but(self._tiles(layer, item, view))
        for tile in coarse:
            if self.pictures.cached(tile) is None:
                self.pictures.get(tile, self._pixels(tile))
        self.scale_bar.measure(item.image, self.zoom)
        self.scale_bar.move(_MARGIN, self.height() - self.scale_bar.height() - _MARGIN)
        self.overview.show_view(view)
        self.overview.move(self.width() - self.overview.width() - _MARGIN, _MARGIN)
        self._place_legend()
        self._shade_around_field()
        self.view_changed.emit()

    def _shade_around_field(self) -> None:
        """Always around a crop. A field must fill much of the view, as what is being looked at."""
        item, view = self.item, self.view.viewRect()
        is_field = item is not None and bool(item.image.grid or item.crop)
        self._frame.setVisible(is_field and not self._styles.hidden)
        outside = QPainterPath()
        if item is not None and self._frame.isVisible():
            seen = self._frame.rect().intersected(view)
            if item.crop or seen.width() * seen.height() > 0.3 * view.width() * view.height():
                outside.addRect(to_qt(item.image.bounds).intersected(view))
                outside.addRect(seen)
        self._shade.setPath(outside)
