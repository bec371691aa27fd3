"""How well predicted objects match labelled ones."""

import numpy as np

IOU_LEVELS = np.arange(50, 100, 5) / 100


def object_f1s(
    predicted: np.ndarray, label: np.ndarray, levels: np.ndarray = IOU_LEVELS
) -> np.ndarray:
    """F1 of two rasters of object ids, with 0 for none. It is 1 if both are empty.

    Two objects match if their IoU exceeds the level, which must be 0.5 or more, so that
    no object can match twice.
    """
    ours, our_areas = np.unique(predicted[predicted > 0], return_counts=True)
    theirs, their_areas = np.unique(label[label > 0], return_counts=True)
    both = (predicted > 0) & (label > 0)
    pairs = np.searchsorted(ours, predicted[both]) * len(theirs)
    pairs, shared = np.unique(pairs + np.searchsorted(theirs, label[both]), return_counts=True)
    a, b = np.divmod(pairs, max(1, len(theirs)))
    matches = (shared > levels[:, None] * (our_areas[a] + their_areas[b] - shared)).sum(1)
    total = len(ours) + len(theirs)
    return 2 * matches / total if total else np.ones(len(levels))


def matched_share(f1: np.ndarray) -> np.ndarray:
    """TP / (TP + FP + FN)."""
    return f1 / (2 - f1)
