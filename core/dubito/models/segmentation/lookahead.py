"""Running the trunk once for several neighbouring tiles.

A tile needs its surroundings too. For a field of 512 pixels that more than doubles the work, and
for nine such fields together it adds a third.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from dubito.geometry import Rect
from dubito.models.segmentation.sampling import PixelDecision

_SURROUNDINGS = 64
"""They cost about as much as a border of this width would."""


@dataclass
class TrunkOutput:
    """Rasters over `place`."""

    place: Rect
    features: list[Tensor]
    spread: Tensor | None
    decision: PixelDecision | None = None

    def part(self, tile: Rect) -> "TrunkOutput":
        own = tile.within(self.place).slices
        return TrunkOutput(
            tile,
            [theirs[own] for theirs in self.features],
            None if self.spread is None else self.spread[own],
            self.decision and PixelDecision(*(raster[own] for raster in self.decision)),
        )


class Lookahead:
    """The tiles that one thread will ask for next, and what has been worked out for them."""

    def __init__(self) -> None:
        self.kept: TrunkOutput | None = None
        self._subject: object = None
        self._tiles: Sequence[Rect] = ()

    def expect(self, subject: object, tiles: Sequence[Rect]) -> None:
        """What is kept stays only while `subject`, which names the model and picture, is equal."""
        if subject != self._subject:
            self.kept = None
        self._subject, self._tiles = subject, tiles

    def holds(self, tile: Rect) -> bool:
        return self.kept is not None and tile.clipped(self.kept.place) == tile

    def window_for(self, tile: Rect, max_area: int) -> Rect:
        """Around this tile and as many of the next as saves the most work."""
        best, most_saved = tile, 0
        window, one_by_one = tile, _cost(tile)
        for other in self._tiles:
            window, one_by_one = window.joined(other), one_by_one + _cost(other)
            if window.area > max_area:
                break
            if (saved := one_by_one - _cost(window)) > most_saved:
                best, most_saved = window, saved
        return best


def _cost(tile: Rect) -> int:
    return tile.grown(_SURROUNDINGS).area
