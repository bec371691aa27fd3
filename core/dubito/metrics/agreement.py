"""How far two raters agree."""

from collections.abc import Sequence

import numpy as np

from dubito.editing.findings import Findings, Presence, by_people, having
from dubito.editing.raster import UNPAINTED, resized
from dubito.metrics.masks import overlap


def agreement(a: np.ndarray | Findings, b: np.ndarray | Findings) -> float | None:
    """Dice of masks, or 1 or 0 for findings, on what both labelled. None if that is nothing."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        b = np.where(a >= 0, resized(b, a.shape), UNPAINTED)
        return overlap(a, b).mean_dice if b.max() >= 0 else None
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        raise TypeError("A mask cannot be compared with findings.")
    sure_a, sure_b = (by_people(f).keys() - having(f, Presence.UNSURE) for f in (a, b))
    if shared := sure_a & sure_b:
        return float(all(a[k].presence == b[k].presence for k in shared))
    # A choice of one class names only that class.
    return 0.0 if len(a) == len(b) == len(sure_a) == len(sure_b) == 1 else None


def kappa(a: Sequence[int], b: Sequence[int]) -> float | None:
    """Cohen's. None if chance alone would make them agree."""
    values, (first, second) = np.union1d(a, b), np.array([a, b])
    chance = sum((first == value).mean() * (second == value).mean() for value in values)
    return float(((first == second).mean() - chance) / (1 - chance)) if len(values) > 1 else None
