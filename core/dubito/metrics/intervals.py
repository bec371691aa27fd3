"""95% intervals."""

from collections.abc import Callable

import numpy as np
from scipy.stats import beta

_RESAMPLINGS = 300


def exact(hits: np.ndarray | int, count: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """Of a share, after Clopper and Pearson."""
    misses = np.subtract(count, hits)
    low, high = beta.ppf(0.025, hits, misses + 1), beta.ppf(0.975, np.add(hits, 1), misses)
    return np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)


def bootstrap(
    figure: Callable[[np.ndarray], np.ndarray | float | None], groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """`figure` takes the indices of items. Patients are drawn whole, since their images are alike.

    None if the figure is mostly not defined.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(members), size=len(members)) for _ in range(_RESAMPLINGS))
    values = [figure(np.concatenate([members[k] for k in drawn])) for drawn in draws]
    known = [value for value in values if value is not None]
    if len(members) < 2 or len(known) < _RESAMPLINGS / 2:
        return None
    low, high = np.percentile(np.array(known, float), [2.5, 97.5], axis=0)
    return low, high
