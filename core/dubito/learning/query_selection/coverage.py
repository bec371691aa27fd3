"""Choosing items by the model's doubt and by their diversity together.

A Gaussian process stands in for the model: a label settles the items that are like it. Each
choice is the one that settles the most variance, weighted by doubt (greedy A-optimal design).
"""

from math import inf
from typing import NamedTuple

import numpy as np

_LABEL_NOISE = 0.3
"""The variance of a label, beside 1 for an item that is like none. It makes a second one useful."""
_NEW_ABOVE = 0.6
"""The variance that an item keeps if the labels say little of it."""
_DUPLICATE = 0.9995
_BREADTH = 0.25
"""This power of the similarity reaches twice as far, and spans a kind such as one stain."""
_PRIOR_WEIGHT = 0.05
"""Of the mean doubt, beside 1 for a scored item that looks just the same."""


class Choice(NamedTuple):
    row: int
    is_new: bool
    """Whether it is unlike all that is labelled, or was chosen before it."""


def cover(
    similarity: np.ndarray, doubt: np.ndarray, count: int, focus: float = 1, quota: float = inf
) -> list[Choice]:
    """Choose `count` candidates, in order. Duplicates of labelled or chosen items come last.

    `similarity` is a kernel matrix with 1 on its diagonal, of the candidates and then the
    labelled items. `doubt` is that of each candidate, from 0 up, or NaN if it is not known.
    A candidate's own doubt counts to the power of `focus`. A broad kind of item is passed over
    while its share of the labels is above `quota` times its share of the candidates.
    """
    size = len(doubt)
    among, to_labelled = similarity[:size, :size], similarity[:size, size:]
    labelled = similarity[size:, size:] + _LABEL_NOISE * np.eye(len(similarity) - size, dtype="f4")
    covariance = among - to_labelled @ np.linalg.solve(labelled, to_labelled.T)
    doubt, nearest = _filled_in(doubt, among), to_labelled.max(1, initial=0)
    akin = similarity[:size] ** _BREADTH
    shares, akin_labels = akin[:, :size].mean(1), akin[:, size:].sum(1)
    is_open, chosen = np.ones(size, bool), []
    for labels in range(len(labelled), len(labelled) + min(count, size)):
        is_served = akin_labels / max(1, labels) > quota * shares
        variance = covariance.diagonal()
        gain = doubt**focus * (np.square(covariance) @ doubt) / (variance + _LABEL_NOISE)
        best = int(np.lexsort((-gain, is_served, nearest > _DUPLICATE, ~is_open))[0])
        chosen.append(Choice(best, bool(variance[best] > _NEW_ABOVE)))
        settled = np.outer(covariance[best], covariance[best]) / (variance[best] + _LABEL_NOISE)
        covariance, nearest = covariance - settled, np.maximum(nearest, among[best])
        akin_labels, is_open[best] = akin_labels + akin[best, :size], False
    return chosen


def _filled_in(doubt: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """A round has time to score only some items. The rest take the doubt of those like them."""
    known = np.isfinite(doubt)
    mean = doubt[known].mean() if doubt[known].any() else 1
    weights = np.square(similarity[:, known])
    guess = (weights @ doubt[known] + _PRIOR_WEIGHT * mean) / (weights.sum(1) + _PRIOR_WEIGHT)
    return np.where(known, doubt, guess).astype(np.float32)
