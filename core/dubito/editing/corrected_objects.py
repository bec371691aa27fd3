"""A prediction's objects, after a person has corrected its mask."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dubito.editing.runs import Runs
from dubito.quantify.objects import fresh_id


@dataclass(frozen=True, eq=False)
class CorrectedObjects:
    runs: Runs
    classes: np.ndarray
    ids: np.ndarray
    """These two are by run. What has become a new object has the id 0."""

    @classmethod
    def of(cls, raster: np.ndarray, *id_rasters: np.ndarray) -> Self:
        """A pixel of a class takes its id from the first of `id_rasters` that has one there."""
        runs = Runs.of(raster, *id_rasters)
        classes, ids = runs.values(raster), np.zeros(len(runs.starts), np.uint32)
        for more in map(runs.values, id_rasters):
            ids = np.where(ids > 0, ids, more.astype(np.uint32))
        return cls(runs, classes, ids * (classes > 0))

    def tidied(self) -> "CorrectedObjects":
        """A line of background cuts an object in two, and the larger piece keeps the id.

        Paint joins the object that it touches, unless there is enough of it to be an object itself.
        """
        if not (parts := self.runs.parts(self.ids)).any():
            return self
        sizes, owner = self.runs.sizes(parts), np.zeros(parts.max() + 1, np.uint32)
        owner[parts] = self.ids
        by_size = np.argsort(-sizes, kind="stable")
        is_largest = np.zeros(len(sizes), bool)
        is_largest[by_size[np.unique(owner[by_size], return_index=True)[1]]] = True
        added = self.runs.parts((self.classes > 0) & (self.ids == 0))
        joining = (added > 0) & (self.runs.sizes(added)[added] < np.median(sizes[1:]) / 2)
        runs, origins = self.runs.into_pixels(joining)
        parts = _grown(runs, parts[origins], joining[origins])
        return CorrectedObjects(runs, self.classes[origins], (owner * is_largest)[parts])

    def numbered(self) -> np.ndarray:
        """By run, the ids with a fresh one for each new object, as `number_objects` gives them."""
        added = self.runs.parts(np.where(self.ids > 0, 0, self.classes))
        return np.where(added > 0, added + (fresh_id(self.ids) - 1), self.ids)


def _grown(runs: Runs, parts: np.ndarray, joining: np.ndarray) -> np.ndarray:
    """Each joining run, of one pixel, goes to the part that is the fewest steps away."""
    (height, width), waiting = runs.shape, np.flatnonzero(joining)
    rows, columns = np.divmod(runs.starts[waiting], width)
    beside = np.array(
        [
            runs.holding((rows + y).clip(0, height - 1) * width + (columns + x).clip(0, width - 1))
            for y, x in ((-1, 0), (0, -1), (0, 1), (1, 0))
        ]
    )
    while (reached := (nearest := parts[beside].max(axis=0)) > 0).any():
        parts[waiting[reached]] = nearest[reached]
        waiting, beside = waiting[~reached], beside[:, ~reached]
    return parts
