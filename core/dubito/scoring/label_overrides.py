"""People's complete labels in and around a field, as one raster with its objects."""

from dataclasses import dataclass

import numpy as np
import scipy

from dubito.editing.raster import blank, resized
from dubito.geometry import Rect
from dubito.quantify.objects import number_objects, renumbered
from dubito.study.records import Item
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED

_MAX_OVERLAP = 0.3
"""A model's nucleus with more of itself on a label is that label's business."""


@dataclass(frozen=True)
class LabelOverrides:
    place: Rect
    classes: np.ndarray
    """Class ids, negative where no label says anything."""
    ids: np.ndarray

    def laid_over(self, found: np.ndarray, part: Rect) -> tuple[np.ndarray, np.ndarray]:
        """The objects and painted classes in a part, given a model's objects there."""
        classes, ids = (a[part.within(self.place).slices] for a in (self.classes, self.ids))
        found = renumbered(found).astype(np.int64)
        areas = np.bincount(found.ravel())
        on_label, on_object = (
            np.bincount(found[w], minlength=len(areas)) for w in (classes >= 0, ids > 0)
        )
        stays = (on_label < areas / 2) & (on_object <= _MAX_OVERLAP * on_label)
        found *= stays[found]
        return np.where(ids > 0, ids + len(areas), found), classes.clip(0)


def painted_over(study: Study, item: Item, place: Rect) -> LabelOverrides | None:
    """`place` is at the working scale. None if no label reaches into it."""
    image = item.image
    fields = image.grid.fields(place.enlarged(image.downsample)) if image.grid else [item.level0]
    near = [study.items.at(image.id, item.frame, field) for field in fields]
    labelled = {
        i.revision_id: i for i in near if i and i.revision_id and i.origin not in UNREVIEWED
    }
    complete = [r.id for r in study.labels.revisions(list(labelled)).values() if r.complete]
    if not complete:
        return None
    classes, ids = blank(place.shape), np.zeros(place.shape, np.int64)
    owners = np.zeros(place.shape, np.int16)
    for number, revision_id in enumerate(complete, 1):
        theirs, raster = labelled[revision_id].working, study.labels.raster(revision_id)
        known = study.labels.objects(revision_id)
        numbers = number_objects(raster, None if known is None else renumbered(known))
        shared = theirs.clipped(place)
        source, target = shared.within(theirs).slices, shared.within(place).slices
        classes[target], owners[target] = resized(raster, theirs.shape)[source], number
        numbers = resized(numbers, theirs.shape)[source]
        ids[target] = np.where(numbers > 0, numbers + ids.max(), 0)
    return LabelOverrides(place, classes, _joined_across(ids, classes, owners))


def _joined_across(ids: np.ndarray, classes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The parts of a nucleus that a field's border has cut become one again."""
    pairs = []
    for these, those in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        meet = (owners[these] != owners[those]) & (classes[these] == classes[those])
        meet &= classes[these] > 0
        pairs.append(np.stack([ids[these][meet], ids[those][meet]]))
    first, second = np.concatenate(pairs, axis=1)
    links = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), (ids.max() + 1,) * 2)
    _, groups = scipy.sparse.csgraph.connected_components(links, directed=False)
    return (groups + 1)[ids] * (ids > 0)
