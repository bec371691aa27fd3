"""How well predicted objects match labelled ones."""

from dataclasses import dataclass

import numpy as np

IOU_LEVELS = np.arange(50, 100, 5) / 100
_MISMATCH_WEIGHT = 2
"""Of a cut object that was found but does not match. An edge hides some such mistakes, as when it
leaves one half of a merged pair. It hides no object that was missed outright."""


@dataclass(frozen=True)
class ObjectCounts:
    """An object that a crop's edge cuts counts as the share of it that lies inside."""

    matched: np.ndarray
    """At each level of IoU."""
    predicted: float
    true: float

    @property
    def f1s(self) -> np.ndarray:
        """At each level. It is 1 if there is no object."""
        total = self.predicted + self.true
        return 2 * self.matched / total if total else np.ones(len(self.matched))


def object_counts(
    predicted: np.ndarray,
    label: np.ndarray,
    seen: np.ndarray | None = None,
    levels: np.ndarray = IOU_LEVELS,
) -> ObjectCounts:
    """Of two rasters of object ids, with 0 for none. The label covers only what is `seen`.

    Two objects match if the IoU of their seen parts exceeds the level, which must be 0.5 or more,
    so that no object can match twice.
    """
    seen = np.ones(label.shape, bool) if seen is None else seen
    every, full_areas = np.unique(predicted[predicted > 0], return_counts=True)
    predicted = predicted * seen
    ours, our_areas = np.unique(predicted[predicted > 0], return_counts=True)
    theirs, their_areas = np.unique(label[label > 0], return_counts=True)
    both = (predicted > 0) & (label > 0)
    pairs = np.searchsorted(ours, predicted[both]) * len(theirs)
    pairs, shared = np.unique(pairs + np.searchsorted(theirs, label[both]), return_counts=True)
    a, b = np.divmod(pairs, max(1, len(theirs)))
    is_match = shared > levels[:, None] * (our_areas[a] + their_areas[b] - shared)

    our_shares = our_areas / full_areas[np.searchsorted(every, ours)]
    their_shares = _shares_seen(label, theirs, their_areas, seen, full_areas)
    their_shares[b] = (_MISMATCH_WEIGHT * their_shares[b]).clip(max=1)
    paired = is_match.any(0)
    their_shares[b[paired]] = our_shares[a[paired]]
    return ObjectCounts(is_match @ our_shares[a], our_shares.sum(), their_shares.sum())


def _shares_seen(
    label: np.ndarray, ids: np.ndarray, areas: np.ndarray, seen: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Nobody drew the rest of a cut object, so it is taken to be as large as those not cut.

    If all are cut, the `usual` areas stand in for theirs.
    """
    unseen = np.pad(~seen, 1)
    edge = unseen[:-2, 1:-1] | unseen[2:, 1:-1] | unseen[1:-1, :-2] | unseen[1:-1, 2:]
    is_cut = np.isin(ids, label[edge & seen])
    whole = usual if is_cut.all() else areas[~is_cut]
    shares = (areas / whole.mean()).clip(max=1) if len(whole) else 0.5
    return np.where(is_cut, shares, 1.0)


def object_f1s(
    predicted: np.ndarray, label: np.ndarray, levels: np.ndarray = IOU_LEVELS
) -> np.ndarray:
    """F1 of two whole rasters of object ids, at each level. It is 1 if both are empty."""
    return object_counts(predicted, label, levels=levels).f1s
