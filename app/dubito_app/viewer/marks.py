"""A case's nuclei, areas and regions, as a pyramid of tiles over the image."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from weakref import ref

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports.overlays import Marking, draw
from dubito_app.viewer.pyramid import PyramidLayer, from_qt
from dubito_app.viewer.tile_cache import Tile, TileCache

_TILE_BYTES = 96_000_000
_FINEST_LEVEL = -4


@dataclass(frozen=True)
class _Marks:
    stamp: object
    marking: Marking
    scored_slide: ref[ScoredSlide] = field(compare=False)
    """Weak, since a cached tile would otherwise keep every earlier state of the case alive."""

    def draw(self, tile: Tile) -> QImage:
        if (scored_slide := self.scored_slide()) is None:
            raise CancelledError
        rgba = draw(scored_slide, tile.region, tile.downsample, self.marking)
        form = QImage.Format.Format_RGBA8888_Premultiplied
        picture = QImage(rgba.data, tile.region.width, tile.region.height, form)
        return picture.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


class MarksLayer(PyramidLayer):
    def __init__(self, parent: QObject) -> None:
        super().__init__(TileCache(parent, _TILE_BYTES), self._renderer, _FINEST_LEVEL)
        self._scored_slide: ScoredSlide | None = None
        self._marking = Marking()
        self._renderers: dict[Tile, _Marks] = {}

    def show_slide(
        self, scored_slide: ScoredSlide | None, marking: Marking, is_hidden: bool
    ) -> None:
        if scored_slide is not self._scored_slide or marking != self._marking:
            self._scored_slide, self._marking, self._renderers = scored_slide, marking, {}
            self.update()
        self.setVisible(scored_slide is not None and not is_hidden)

    def _renderer(self, tile: Tile) -> _Marks:
        if (scored_slide := self._scored_slide) is None:
            raise RuntimeError("Nothing is painted without a case.")
        if tile not in self._renderers:
            stamp = (
                scored_slide.stamp(from_qt(tile.level0)),
                scored_slide.score.circle,
                id(scored_slide.regions),
            )
            self._renderers[tile] = _Marks(stamp, self._marking, ref(scored_slide))
        return self._renderers[tile]
