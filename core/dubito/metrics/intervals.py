"""95% intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

LEAST_FOR_A_FIGURE = 10
"""From fewer checks, a model's accuracy is not put into a headline as a figure."""
MIN_GROUPS = 10
"""With fewer patients, or other groups of items that are alike, no interval holds as it says."""
_RESAMPLINGS = 300


@dataclass(frozen=True)
class SampleFigure:
    """Of a figure in 0..1."""

    value: float
    standard_error: float | None
    """None for a single group."""
    interval: tuple[float, float] | None
    """None below `MIN_GROUPS`."""


def exact(hits: np.ndarray | float, count: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Of a share, after Clopper and Pearson."""
    misses = np.subtract(count, hits)
    low = scipy.special.betaincinv(hits, misses + 1, 0.025)
    high = scipy.special.betaincinv(np.add(hits, 1), misses, 0.975)
    return np.where(np.greater(hits, 0), low, 0.0), np.where(misses > 0, high, 1.0)


def estimate(
    figure: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    groups: np.ndarray,
    answers: int | None = None,
) -> SampleFigure:
    """`figure` turns sums (..., columns) of the items' `rows` into values (...) in 0..1.

    The error is a jackknife's, which leaves out one group at a time. The interval is the exact one
    of as many independent answers as would give that error (Korn and Graubard 1998). Give `answers`
    if the figure is a share of so many, each of which is right or wrong.
    """
    names, owners = np.unique(groups, return_inverse=True)
    sums = np.zeros((count := len(names), rows.shape[1]))
    np.add.at(sums, owners, rows)
    value = float(figure(sums.sum(0)))
    if count < 2:
        return SampleFigure(value, None, None)
    left_out = figure(sums.sum(0) - sums)
    error = float(np.sqrt((count - 1) * np.var(left_out)))
    if count < MIN_GROUPS:
        return SampleFigure(value, error, None)
    if error < 1e-9 or not 0 < value < 1:
        size = float(count)
    elif answers is not None:
        size = min(answers, value * (1 - value) / error**2)
        of_answers, of_count = scipy.special.stdtrit([answers - 1, count - 1], 0.975)
        size *= (of_answers / of_count) ** 2
    else:
        size = _size_for_scores(value, error, left_out)
    low, high = exact(value * size, size)
    return SampleFigure(value, error, (float(low), float(high)))


def _size_for_scores(value: float, error: float, left_out: np.ndarray) -> float:
    """Most groups score well and a few badly, so a small sample often understates the error.

    A floor allows for a poor group that was not drawn. Where a few groups make most of the error,
    it has fewer degrees of freedom (Satterthwaite).
    """
    count, gaps = len(left_out), left_out - left_out.mean()
    kurtosis = np.mean(gaps**4) / np.var(gaps) ** 2
    freedom = min(count - 1, 2 * count / max(kurtosis - 1, 1))
    size = 1 / (error**2 / (value * (1 - value)) + 1 / (2 * count) ** 2)
    return float(size * (scipy.special.ndtri(0.975) / scipy.special.stdtrit(freedom, 0.975)) ** 2)


def mean_estimate(values: np.ndarray, groups: np.ndarray) -> SampleFigure:
    """Of the mean of values in 0..1, such as whether each item is right."""
    rows = np.column_stack([values, np.ones(len(values))])
    answers = len(values) if np.isin(values, (0, 1)).all() else None
    return estimate(lambda sums: sums[..., 0] / sums[..., 1], rows, groups, answers)


def bootstrap(
    figure: Callable[[np.ndarray], np.ndarray | float | None], groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """`figure` takes the indices of items. Patients are drawn whole, since their images are alike.

    None below `MIN_GROUPS`, or if the figure is mostly not defined.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    if len(members) < MIN_GROUPS:
        return None
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(members), size=len(members)) for _ in range(_RESAMPLINGS))
    values = [figure(np.concatenate([members[k] for k in drawn])) for drawn in draws]
    known = [value for value in values if value is not None]
    if len(known) < _RESAMPLINGS / 2:
        return None
    low, high = np.percentile(np.array(known, float), [2.5, 97.5], axis=0)
    return low, high
