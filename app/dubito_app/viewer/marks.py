"""A case's nuclei, areas and regions, as a pyramid of tiles over the image."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from weakref import ref

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage

from dubito.quantify.scored_case import ScoredCase
from dubito.reports.overlays import Marking, draw
from dubito_app.viewer.pyramid import PyramidLayer, from_qt
from dubito_app.viewer.tile_cache import Tile, TileCache

_TILE_BYTES = 96_000_000
_FINEST_LEVEL = -4


@dataclass(frozen=True)
class _Marks:
    stamp: object
    marking: Marking
    sheet: ref[ScoredCase] = field(compare=False)
    """Weak, since a cached tile would otherwise keep every earlier state of the case alive."""

    def draw(self, tile: Tile) -> QImage:
        if (sheet := self.sheet()) is None:
            raise CancelledError
        rgba = draw(sheet, tile.region, tile.downsample, self.marking)
        form = QImage.Format.Format_RGBA8888_Premultiplied
        picture = QImage(rgba.data, tile.region.width, tile.region.height, form)
        return picture.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


class MarksLayer(PyramidLayer):
    def __init__(self, parent: QObject) -> None:
        super().__init__(TileCache(parent, _TILE_BYTES), self._recipe, _FINEST_LEVEL)
        self._sheet: ScoredCase | None = None
        self._marking = Marking()
        self._recipes: dict[Tile, _Marks] = {}

    def show_sheet(self, sheet: ScoredCase | None, marking: Marking, is_hidden: bool) -> None:
        if sheet is not self._sheet or marking != self._marking:
            self._sheet, self._marking, self._recipes = sheet, marking, {}
            self.update()
        self.setVisible(sheet is not None and not is_hidden)

    def _recipe(self, tile: Tile) -> _Marks:
        if (sheet := self._sheet) is None:
            raise RuntimeError("Nothing is painted without a sheet.")
        if tile not in self._recipes:
            stamp = sheet.stamp(from_qt(tile.level0)), sheet.score.circle, id(sheet.regions)
            self._recipes[tile] = _Marks(stamp, self._marking, ref(sheet))
        return self._recipes[tile]
