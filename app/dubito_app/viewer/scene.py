"""The layers of one item's frame, and the part of them that is in view."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainterPath, QResizeEvent, QShowEvent, QTransform
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsRectItem

from dubito.geometry import Rect
from dubito.images.display import Display
from dubito.images.identity import ImageFile, OpenImages
from dubito.study.records import Item, StoredImage
from dubito_app.theme import COLOURS
from dubito_app.viewer.captions import Caption
from dubito_app.viewer.colouring import Colours, OverlayStyles
from dubito_app.viewer.heatmaps import Heatmap
from dubito_app.viewer.instruments import (
    MAP_SIDE,
    MPP_AT_1X,
    Compass,
    OverviewMap,
    ScaleBar,
    microscope_mpp,
)
from dubito_app.viewer.line_layer import LineLayer
from dubito_app.viewer.overlay import OverlayLayer
from dubito_app.viewer.pyramid import PyramidLayer, to_qt
from dubito_app.viewer.surroundings import SurroundingsLayer
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache
from dubito_app.viewer.view_box import Pose, RotatingViewBox

_TILE_BYTES = 96_000_000
_RECENT_FILES = 60
"""With repeats. The tiles of other files are dropped."""
_MAX_ZOOM = 64
_MARGIN = 10
_MAX_ASPECT = 50
_SQUARE_WITHIN = 0.005


class Scene(pg.GraphicsView):
    view_changed = Signal()
    item_leaving, item_shown = Signal(), Signal()
    turned = Signal()
    """The image on screen has been given another angle."""
    is_resizing = False

    def __init__(self, images: OpenImages, colours: Colours) -> None:
        self.item: Item | None = None
        self._fitted, self._is_following = True, False
        self._held: Pose | None = None
        self._held_once_shown: Pose | None = None
        self.aspect = 1.0
        """A pixel's height over its width."""
        super().__init__(background=COLOURS["canvas"])
        self.setAccessibleName("Image")
        self._images = images
        self.display_for: Callable[[ImageFile], Display | None] = lambda file: None
        self._styles = OverlayStyles()
        self._recolour: Callable[[np.ndarray], np.ndarray] | None = None
        self.line_width = 1
        self.is_synthetic: Callable[[StoredImage], bool] = lambda image: False
        self.angle_for: Callable[[StoredImage], float] = lambda image: 0.0
        self.pictures = TileCache(self, _TILE_BYTES, images.reads_at_once)
        self.pyramid = PyramidLayer(self.pictures, self._pixels)
        self.surroundings = SurroundingsLayer(self, colours)
        self._layers: list[PyramidLayer] = []
        self.overlay = OverlayLayer(colours)
        self._shade = QGraphicsPathItem()
        self._shade.setBrush(QColor(16, 19, 23, 90))
        self._shade.setPen(Qt.PenStyle.NoPen)
        self._frame = QGraphicsRectItem()
        self._frame.setPen(pg.mkPen(COLOURS["second"], width=2))
        self.view = RotatingViewBox()
        self.setCentralItem(self.view)
        for layer in (self.pyramid, self.surroundings, self.overlay, self._shade, self._frame):
            self.view.addItem(layer, ignoreBounds=True)
        self.lines = LineLayer(self.to_widget)
        self.addItem(self.lines)
        self.scale_bar = ScaleBar(self)
        self.compass = Compass(self)
        self.compass.clicked.connect(self.set_upright)
        self.legend, self.mark, self.title = (Caption(self) for _ in range(3))
        self._explained: tuple[dict[str, str | None], Heatmap | None] = {}, None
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
        return max(1, self.width()) / self.view.upright_rect().width()

    @property
    def angle(self) -> float:
        """In degrees clockwise."""
        return self.view.angle

    @property
    def pose(self) -> Pose:
        return Pose(self.view.upright_rect().center(), self.zoom, self.angle)

    @property
    def is_sharp(self) -> bool:
        """Whether every tile in view has come."""
        in_view = self._tiles_in_view(self.pyramid, self.item) if self.item else []
        return self.pyramid.drawn and all(self.pictures.cached(tile) for tile in in_view)

    def show_item(self, item: Item | None, keep_view: bool = False) -> None:
        self.item_leaving.emit()
        self.item = item
        for layer in (self.pyramid, *self._layers):
            layer.show_item(item)
        self.surroundings.show_item(item if item and item.image.grid else None)
        for part in (self.scale_bar, self.overview, self._shade, self._frame):
            part.setVisible(item is not None)
        self.mark.setVisible(item is not None and self.is_synthetic(item.image))
        self.show_legend()
        if item is None:
            self.compass.hide()
            self.item_shown.emit()
            return
        self.pictures.failures.pop(item.image.file, None)
        self._follow_aspect()
        self.overview.show_item(item, self.aspect)
        self._frame.setRect(to_qt(item.crop or item.level0))
        if not keep_view:
            self._set_angle(self.angle_for(item.image))
            self.fit()
        self._view_changed()
        self.item_shown.emit()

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
        """What the colours over the image stand for."""
        self._explained = dict(colours), heatmap
        self.show_legend()

    def show_legend(self, in_full: bool = False) -> None:
        """A heatmap's scale always shows. The classes join it where no panel names them."""
        colours, heatmap = self._explained
        self.legend.say(colours if in_full or self.line_width > 1 else {}, heatmap)
        self.legend.setVisible(self.item is not None and bool(self.legend.lines or heatmap))
        self._place_captions()

    def entitle(self, lines: Sequence[str]) -> None:
        """Words in the top left corner, which tell this image from one beside it."""
        self.title.say(dict.fromkeys(lines))
        self.title.setVisible(bool(lines))
        self.title.raise_()
        self._place_captions()

    def _place_captions(self) -> None:
        below_mark = 0 if self.mark.isHidden() else self.mark.height() + _MARGIN // 2
        self.title.move(_MARGIN, _MARGIN + below_mark)
        self.legend.move(
            self.rect().bottomRight() - self.legend.rect().bottomRight() - QPoint(_MARGIN, _MARGIN)
        )
        beside = self.scale_bar if self.compass.isHidden() else self.compass
        if self.legend.x() < beside.geometry().right() + _MARGIN:
            self.legend.move(self.legend.x(), self.legend.y() - beside.height() - _MARGIN // 2)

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
        """Read ahead what these items will show, after what is in view."""
        homes = [(item, self._home(item)) for item in items]
        tiles = [t for i, v in homes for t in self.pyramid.tiles_in(i, v, self._screen_zoom(v))]
        self._upcoming = set(tiles)
        self._recent_files.extend(item.image.file for item in filter(None, (*items, self.item)))
        self.pictures.keep_only(set(self._recent_files))
        in_view = self._tiles_in_view(self.pyramid, self.item) if self.item else []
        for tile in (*in_view, *tiles):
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
        self.pan_by(self._along_image(moved) / self.zoom)

    def centre_on(self, level0: QPointF) -> None:
        self.pan_by(level0 - self.view.viewRect().center())

    def turn_by(self, degrees: float) -> None:
        """Clockwise, about the middle of the view."""
        self._fitted = False
        self.turn_to(self.angle + degrees)

    def turn_to(self, degrees: float) -> None:
        """An item that was fitted to the view is fitted again."""
        if self.item is not None:
            self._set_angle(degrees)
            if self._fitted:
                self.fit()
            self._view_changed()
            self.turned.emit()

    def set_upright(self) -> None:
        self.turn_to(0)

    def take_pose(self, pose: Pose) -> None:
        view = QRectF(0, 0, max(1, self.width()), max(1, self.height()) / self.aspect)
        view.setSize(view.size() / pose.zoom)
        view.moveCenter(pose.centre)
        before, self._fitted = self.angle, False
        self._set_angle(pose.angle)
        self.view.setRange(view, padding=0)
        if self.angle != before:
            self.turn_to(self.angle)

    def hold_pose(self, pose: Pose) -> None:
        """As `take_pose`, and again whenever the widget is resized, until the view is moved."""
        if not self.isVisible():  # It has yet to get its size.
            self._held_once_shown = pose
            return
        self._held = self._held_once_shown = None
        self.take_pose(pose)
        self._held = self.pose

    def is_in_view(self, level0: QPointF) -> bool:
        return QRectF(self.rect()).contains(self.to_widget(level0))

    def follow(self, other: "Scene") -> None:
        """Show what another scene does, once a person has moved that one."""
        if other._fitted or other._is_following:
            return
        self._is_following = True
        self.take_pose(other.pose)
        self._is_following = False

    def to_level0(self, position: QPointF) -> QPointF:
        return self.view.mapSceneToView(self.viewportTransform().inverted()[0].map(position))

    def to_widget(self, level0: QPointF) -> QPointF:
        return self.viewportTransform().map(self.view.mapViewToScene(level0))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._held_once_shown is not None:
            self.hold_pose(self._held_once_shown)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.is_resizing = True
        super().resizeEvent(event)
        if self.item is not None:
            if self._fitted:
                self.fit()
            elif self._held is not None:
                self.hold_pose(self._held)
            self._view_changed()
        self.is_resizing = False

    def _set_angle(self, degrees: float) -> None:
        self.view.set_angle(degrees)
        self.overlay.follow_angle(self.angle)

    def _along_image(self, on_screen: QPointF) -> QPointF:
        """A step across the screen, as a step of the same length along the image's axes."""
        step = QTransform().rotate(-self.angle).map(on_screen)
        return QPointF(step.x(), step.y() / self.aspect)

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
        if aspect != self.aspect:
            self.aspect = aspect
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
        pixel = view.width() / max(1, self.width())
        beside = (view.width() - self._as_turned(to_qt(framed)).width()) / 2
        overlap = (MAP_SIDE + 2 * _MARGIN) * pixel - beside
        shift = max(0, min(overlap, beside - _MARGIN * pixel))
        return view.translated(self._along_image(QPointF(shift, 0)))

    def _as_turned(self, level0: QRectF) -> QRectF:
        """The room that it takes on the screen, in widths of a level-0 pixel."""
        return QTransform().rotate(self.angle).scale(1, self.aspect).mapRect(level0)

    def _around(self, rect: QRectF, margin: float) -> QRectF:
        width, height, room = max(1, self.width()), max(1, self.height()), self._as_turned(rect)
        scale = margin * max(room.width() / width, room.height() / height)
        view = QRectF(0, 0, width * scale, height * scale / self.aspect)
        view.moveCenter(rect.center())
        return view

    def _screen_zoom(self, view: QRectF) -> float:
        across = max(1, self.width()) * self.devicePixelRatioF() / view.width()
        return across * max(1, self.aspect)

    def _tiles_in_view(self, layer: PyramidLayer, item: Item) -> list[Tile]:
        view = self.view
        around = layer.tiles_in(item, view.viewRect(), self._screen_zoom(view.upright_rect()))
        return [tile for tile in around if not view.misses(tile.level0)]

    def _view_changed(self) -> None:
        item, view = self.item, self.view.viewRect()
        if item is None:
            return
        if not self.is_resizing and self._held != self.pose:
            self._held = None
        coarse = self.pyramid.stand_ins(item, view, self._screen_zoom(self.view.upright_rect()))
        wanted = {*coarse, *self._tiles_in_view(self.pyramid, item), *self._upcoming}
        self.pictures.cancel_all_but(
            wanted | ({self.overview.tile} if self.overview.tile else set())
        )
        for layer in (self.surroundings, *self._layers):
            layer.pictures.cancel_all_but(self._tiles_in_view(layer, item))
        for tile in coarse:
            if self.pictures.cached(tile) is None:
                self.pictures.get(tile, self._pixels(tile))
        self.scale_bar.measure(item.image, self.zoom)
        self.scale_bar.move(_MARGIN, self.height() - self.scale_bar.height() - _MARGIN)
        self.compass.show_angle(self.angle)
        self.compass.move(self.scale_bar.geometry().topRight() + QPoint(_MARGIN // 2, 0))
        self.overview.show_view(self.view.outline())
        self.overview.move(self.width() - self.overview.width() - _MARGIN, _MARGIN)
        self._place_captions()
        self._shade_around_field()
        self.lines.update()
        self.view_changed.emit()

    def _shade_around_field(self) -> None:
        """Always around a crop. A field must fill much of the view, as what is being looked at."""
        item, view = self.item, self.view.viewRect()
        is_field = item is not None and bool(item.image.grid or item.crop)
        self._frame.setVisible(is_field and not self._styles.hidden)
        outside = QPainterPath()
        if item is not None and self._frame.isVisible():
            seen, size = self._frame.rect().intersected(view), self.view.upright_rect().size()
            if item.crop or seen.width() * seen.height() > 0.3 * size.width() * size.height():
                outside.addRect(to_qt(item.image.bounds).intersected(view))
                outside.addRect(seen)
        self._shade.setPath(outside)
