"""Gathering the model's doubt while a field is counted, from the run that counts it."""

import numpy as np

from dubito.geometry import Rect
from dubito.models.segmentation.tiling import TileOutput
from dubito.quantify.confidence import FieldDoubt
from dubito.quantify.doubt_maps import MAP_NAMES, encoded

_LATTICE = 3
"""The passes are compared at every third pixel each way."""


class DoubtGatherer:
    def __init__(self, field: Rect) -> None:
        self.field = field
        """At the working scale, in the coordinates of the tiles that are added."""
        self.unfound = 0.0
        self._maps = np.zeros((*field.shape, len(MAP_NAMES)), np.float32)
        self._tiles: list[tuple[float, float, int]] = []

    def add(self, survey: TileOutput, around: Rect, tile: Rect, is_settled: np.ndarray) -> None:
        """The survey and the bools cover `around`. What a label or ink has settled is no doubt."""
        own = tile.within(around)
        sampled = survey.sampled(own, _LATTICE)
        maps = np.stack([sampled.maps[name] for name in MAP_NAMES], axis=2, dtype=np.float32)
        maps = maps.repeat(_LATTICE, 1).repeat(_LATTICE, 0)[: tile.height, : tile.width]
        is_settled = is_settled[own.slices]
        if (open_share := 1 - np.count_nonzero(is_settled) / tile.area) < 1:
            maps[is_settled] = 0
        self._maps[tile.within(self.field).slices] = maps
        dice, _, disagreement = (float(v) * open_share for v in sampled.confidence)
        self._tiles.append((dice + 1 - open_share, disagreement, tile.area))

    def result(self) -> FieldDoubt:
        dice, disagreement, areas = np.array(self._tiles or [(1, 0, 1)]).T
        return FieldDoubt(
            float(np.average(dice, weights=areas)),
            float(np.average(disagreement, weights=areas)),
            self.unfound,
            encoded(self._maps),
        )
