"""The hotspot: the circle of so many counted nuclei that has the most positive ones."""

from collections.abc import Sequence

import numpy as np
import scipy

from dubito.quantify.fields import GradedField, tally
from dubito.quantify.nuclei import centroids
from dubito.quantify.scored_slide import Circle

_NEIGHBOURS_SEARCHED = 1_500_000
_CENTRES_PER_CIRCLE = 4
_REFINED = 8
_CIRCLES_WITHOUT_TREE = 12
"""If the nuclei would fill no more, it is quicker to measure the distance to every one."""
_CENTRES_AT_ONCE = 64


def hottest(fields: Sequence[GradedField], size: int) -> tuple[float, float] | None:
    """Its centre, or None if the slide has fewer nuclei. Circles are tried about nuclei."""
    counted = [(field.nuclei, _counts(field.nuclei)) for field in fields if len(field.nuclei)]
    if sum(inside.sum() for _, inside in counted) < size:
        return None
    xy = np.concatenate([centroids(rows)[inside] for rows, inside in counted])
    is_positive = np.concatenate([rows["grade"][inside] > 0 for rows, inside in counted])
    tree = scipy.spatial.KDTree(xy, balanced_tree=False, compact_nodes=False)

    def members(centres: np.ndarray) -> np.ndarray:
        return np.asarray(tree.query(xy[centres], size)[1].reshape(len(centres), size))

    def members_in_no_order(centres: np.ndarray) -> np.ndarray:
        if len(xy) > _CIRCLES_WITHOUT_TREE * size:
            return members(centres)
        distances = scipy.spatial.distance.cdist(xy[centres], xy, "sqeuclidean")
        return np.argpartition(distances, size - 1)[:, :size]

    def ranked(centres: np.ndarray) -> np.ndarray:
        parts = np.split(centres, range(_CENTRES_AT_ONCE, len(centres), _CENTRES_AT_ONCE))
        positive = np.concatenate([is_positive[members_in_no_order(p)].sum(1) for p in parts])
        return centres[np.argsort(-positive, kind="stable")]

    tried = max(_NEIGHBOURS_SEARCHED, _CENTRES_PER_CIRCLE * len(xy)) // size
    centres = ranked(np.random.default_rng(0).permutation(len(xy))[:tried])
    if tried < len(xy):
        nearest = members(centres[:_REFINED])[:, : size // 2 + 1 : max(1, size // 128)]
        centres = ranked(np.unique(nearest))
    x, y = xy[centres[0]].tolist()
    return x, y


def about(
    fields: Sequence[GradedField], boxes: np.ndarray, centre: tuple[float, float], size: int
) -> tuple[Circle, np.ndarray] | None:
    """The smallest circle there that holds so many, and their tally."""
    gaps = np.maximum(boxes[:, :2] - centre, centre - boxes[:, 2:]).clip(0)
    away, radius = np.hypot(*gaps.T), np.inf
    distances, grades = np.zeros(0), []
    for number in np.argsort(away, kind="stable"):
        field = fields[number]
        if away[number] > radius:
            break
        if field.grades is not None:
            inside = _counts(field.nuclei)
            theirs = np.hypot(*(centroids(field.nuclei)[inside] - centre).T)
            distances = np.concatenate([distances, theirs])
            grades.append(field.grades[inside])
        if len(distances) >= size:
            radius = np.partition(distances, size - 1)[size - 1]
    if len(distances) < size:
        return None
    return Circle(*centre, float(radius)), tally(np.concatenate(grades)[distances <= radius])


def _counts(rows: np.ndarray) -> np.ndarray:
    return rows["is_inside"] & (rows["grade"] >= 0)
