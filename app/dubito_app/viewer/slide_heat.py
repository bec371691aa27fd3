"""The heatmap of a slide's count, as a pyramid of tiles under its marks."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from weakref import ref

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QImage
from shapely import Geometry

from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports.slide_heat import heat_of
from dubito_app.viewer.colouring import OverlayStyles, as_image, heat_pixels
from dubito_app.viewer.heatmaps import HEATMAPS, Heatmap
from dubito_app.viewer.pyramid import PyramidLayer, from_qt
from dubito_app.viewer.tile_cache import Tile, TileCache

_TILE_BYTES = 48_000_000
_FINEST_LEVEL = -4


@dataclass(frozen=True)
class _Heat:
    stamp: object
    heatmap: Heatmap
    scored_slide: ref[ScoredSlide] = field(compare=False)
    within: Geometry | None = field(compare=False)

    def draw(self, tile: Tile) -> QImage:
        if (scored_slide := self.scored_slide()) is None:
            raise CancelledError
        region, styles = tile.region, OverlayStyles(heatmap=self.heatmap)
        heat = heat_of(scored_slide, region, tile.downsample, self.heatmap.key, self.within)
        pixels = heat_pixels(heat.view(np.uint16), styles, region.x, region.y)
        return as_image(pixels).copy()


class SlideHeatLayer(PyramidLayer):
    def __init__(self, parent: QObject) -> None:
        super().__init__(TileCache(parent, _TILE_BYTES), self._renderer, _FINEST_LEVEL)
        self._shown: tuple[ScoredSlide | None, Heatmap] = None, HEATMAPS[0]
        self._within: Geometry | None = None
        self._renderers: dict[Tile, _Heat] = {}

    def show_slide(
        self, scored_slide: ScoredSlide | None, heatmap: Heatmap | None, within: Geometry | None
    ) -> None:
        """With no heatmap, nothing shows. `within` is the outline of a core."""
        if (shown := (scored_slide, heatmap or self._shown[1])) != self._shown:
            self._shown, self._within, self._renderers = shown, within, {}
            self.update()
        self.setVisible(scored_slide is not None and heatmap is not None)

    def _renderer(self, tile: Tile) -> _Heat:
        scored_slide, heatmap = self._shown
        if scored_slide is None:
            raise RuntimeError("Nothing is painted without a slide.")
        if tile not in self._renderers:
            stamp = scored_slide.stamp(from_qt(tile.level0)), id(scored_slide.regions)
            self._renderers[tile] = _Heat(stamp, heatmap, ref(scored_slide), self._within)
        return self._renderers[tile]
