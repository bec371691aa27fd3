"""The labels and predictions of all the fields of one frame, sampled as a single picture."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np

from dubito.editing.raster import UNPAINTED, unpack
from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.quantify.doubt_maps import MAP_NAMES
from dubito.study.caches.field_rows import FieldRows, HiddenField
from dubito.study.caches.maps import THUMBNAIL_SHAPE
from dubito.study.catalogue.fields import FieldGrid

_DETAIL_FROM_SAMPLES = 48
"""With fewer samples across a field than this, its thumbnail serves."""


class Coverage(IntEnum):
    GLASS = 0
    NOT_COMPUTED = 1
    STALE = 2
    FRESH = 3


@dataclass(frozen=True)
class MosaicSample:
    """Arrays of (rows, columns)."""

    label: np.ndarray
    mask: np.ndarray
    heat_bits: np.ndarray
    coverage: np.ndarray


class FieldStore(Protocol):
    """Of one frame. A label or maps may be None because they are hidden, or are gone."""

    def rows(self, item_ids: Collection[int] | None) -> FieldRows: ...

    def label(self, item_id: int, revision_id: int) -> np.ndarray | None: ...

    def maps(self, item_id: int, version_id: int) -> np.ndarray | None: ...

    def have_maps(self, item_ids: Sequence[int], version_id: int) -> list[bool]: ...


class Mosaic:
    """One thread refreshes it. Others may read meanwhile, and use `stamp` to read again."""

    def __init__(self, store: FieldStore, grid: FieldGrid) -> None:
        self._store = store
        self.grid = grid
        self.item_ids, self._revision_ids, self._version_ids, self._stamps, self._slots = (
            np.zeros(grid.shape, np.int32) for _ in range(5)
        )
        self._thumbnails = np.zeros((64, 2 + len(MAP_NAMES), *THUMBNAIL_SHAPE), np.int16)
        """By slot: the mask, the maps and the label. Fields with none of them share slot 0."""
        self._slots_used = 1
        self._clock = 0
        self._hides_model, self._hides_label = (np.zeros(grid.shape, bool) for _ in range(2))

    def refresh(self, item_ids: Collection[int] | None = None) -> None:
        """Read these items again, or all of the frame's, and which fields a check hides."""
        found = self._store.rows(item_ids)
        uncovered = self._take_hidden(found.hidden)
        for row in (*found.rows, *(self._store.rows(uncovered).rows if uncovered else ())):
            FOREGROUND.give_way()
            self._clock += 1
            cell = row.y // self.grid.side, row.x // self.grid.side
            if row.predicted is not None:
                self._thumbnails_of(cell)[:-1] = unpack(row.predicted)
            if row.labelled is not None:
                self._thumbnails_of(cell)[-1] = unpack(row.labelled)
            self.item_ids[cell], self._revision_ids[cell] = row.item_id, row.revision_id or 0
            self._version_ids[cell], self._stamps[cell] = row.version_id or 0, self._clock

    def _take_hidden(self, hidden: list[HiddenField]) -> list[int]:
        """Returns the items of which more may now show."""
        model, label = (np.zeros(self.grid.shape, bool) for _ in range(2))
        for field in hidden:
            cell = field.y // self.grid.side, field.x // self.grid.side
            model[cell], label[cell] = True, field.hides_label
        uncovered = self.item_ids[(self._hides_model & ~model) | (self._hides_label & ~label)]
        changed = (model != self._hides_model) | (label != self._hides_label)
        self._hides_model, self._hides_label = model, label
        self._clock += 1
        self._stamps[changed] = self._clock
        return uncovered[uncovered > 0].tolist()

    def _thumbnails_of(self, cell: tuple[int, int]) -> np.ndarray:
        if not self._slots[cell]:
            if self._slots_used == len(self._thumbnails):
                self._thumbnails = np.concatenate(
                    [self._thumbnails, np.zeros_like(self._thumbnails)]
                )
            self._slots[cell] = self._slots_used
            self._slots_used += 1
        return self._thumbnails[self._slots[cell]]

    def stamp(self, level0: Rect) -> int:
        """A number that changes when any field in the rectangle does."""
        return int(self._stamps[self.grid.cells(level0).slices].max(initial=0))

    def item_at(self, x: int, y: int) -> int | None:
        return int(self.item_ids[self.grid.cells(Rect(x, y, 1, 1)).slices].sum()) or None

    def hides_model_at(self, x: int, y: int) -> bool:
        return bool(self._hides_model[self.grid.cells(Rect(x, y, 1, 1)).slices].any())

    def wanting(self, level0: Rect, step: float, version_id: int) -> list[int]:
        """The fields in a view that lack this version's maps.

        A few come from the middle outwards. Many come scattered, to give an early picture of all.
        """
        cells = self.grid.cells(level0).slices
        ids, fresh = self.item_ids[cells], self._version_ids[cells] == version_id
        if self._is_detailed(step):
            fresh[fresh.copy()] = self._store.have_maps(ids[fresh].tolist(), version_id)
        lacking = (ids > 0) & ~fresh
        if not self._is_detailed(step):
            return np.random.default_rng(0).permutation(ids[lacking]).tolist()
        away = np.square(np.argwhere(lacking) - (np.array(ids.shape) - 1) / 2).sum(1)
        return ids[lacking][np.argsort(away, kind="stable")].tolist()

    def sample(self, region: Rect, step: float, heat: str, version_id: int | None) -> MosaicSample:
        """At the pixel centres of `region`, whose pixels each span `step` level-0 pixels."""
        rows, down = _locate(region.y, region.height, step, self.grid.ys)
        columns, across = _locate(region.x, region.width, step, self.grid.xs)
        cells, plane = np.ix_(rows, columns), 1 + MAP_NAMES.index(heat)
        versions = self._version_ids[cells]
        coverage = (
            (self.item_ids[cells] > 0).astype(np.uint8) + (versions > 0) + (versions == version_id)
        )
        v, u = _within(down, across, THUMBNAIL_SHAPE)
        slots = self._slots[cells]
        label = np.where(
            self._revision_ids[cells] > 0, self._thumbnails[slots, -1, v, u], UNPAINTED
        )
        sample = MosaicSample(
            label,
            self._thumbnails[slots, 0, v, u],
            self._thumbnails[slots, plane, v, u].view(np.uint16),
            coverage,
        )
        if self._is_detailed(step):
            for row in np.unique(rows):
                for column in np.unique(columns):
                    ys, xs = np.flatnonzero(rows == row), np.flatnonzero(columns == column)
                    place = slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1)
                    self._sharpen(sample, (row, column), place, down[ys], across[xs], plane)
        hidden = self._hides_model[cells]
        sample.mask[hidden] = sample.heat_bits[hidden] = 0
        sample.coverage[hidden] = Coverage.NOT_COMPUTED
        sample.label[self._hides_label[cells]] = UNPAINTED
        return sample

    def _sharpen(
        self,
        sample: MosaicSample,
        cell: tuple[int, int],
        place: tuple[slice, slice],
        down: np.ndarray,
        across: np.ndarray,
        plane: int,
    ) -> None:
        item_id, revision_id = int(self.item_ids[cell]), int(self._revision_ids[cell])
        if revision_id and (raster := self._store.label(item_id, revision_id)) is not None:
            sample.label[place] = raster[_within(down, across, raster.shape)]
        if version_id := int(self._version_ids[cell]):
            planes = self._store.maps(item_id, version_id)
            if planes is None:
                sample.coverage[place] = Coverage.STALE
                return
            pixels = _within(down, across, planes.shape[1:])
            sample.mask[place], sample.heat_bits[place] = planes[0][pixels], planes[plane][pixels]

    def _is_detailed(self, step: float) -> bool:
        return self.grid.side / step >= _DETAIL_FROM_SAMPLES


def _locate(first: int, count: int, step: float, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sample along an axis: its field, and how far through the field it is, in 0..1."""
    centres = ((np.arange(first, first + count) + 0.5) * step).clip(0, cuts[-1] - 1e-3)
    field = np.searchsorted(cuts, centres, side="right") - 1
    return field, (centres - cuts[field]) / (cuts[field + 1] - cuts[field])


def _within(down: np.ndarray, across: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return np.ix_((down * shape[0]).astype(np.intp), (across * shape[1]).astype(np.intp))
