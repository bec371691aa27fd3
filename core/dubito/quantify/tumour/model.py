"""The tissue model: a logistic regression that tells which nuclei lie in tumour."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
import skimage

MIN_EXAMPLES = 3
"""Nuclei of tumour, and of other tissue, without which nothing is learned."""
_PRIOR_PRECISION, _PRIOR_EXAMPLES = 0.045, 8
"""Of each weight against all the examples together, and what it gains when those are few."""
_OWN_PRECISION = 0.01
_MAX_SHIFT, _MAX_BENEFIT = 2.0, 1.0
_MAX_GAP, _MAX_LIFT = 1.0, 2.0
_CAUTION = 0.5
"""These five are in logits. Other cells let in bias an index, unlike tumour cells left out."""
_FAIR_AGREEMENT, _LENIENCE = 0.8, 10
"""A model that agrees less with its own examples leaves out less, by so many logits per unit."""
_ENDS = 5, 95
_MIN_FOR_ENDS = 50
_FULL_WORTH = 100
"""So many examples give a slide as much say as any other."""


@dataclass(frozen=True, eq=False)
class TissueExamples:
    """What one slide teaches."""

    features: np.ndarray
    is_tumour: np.ndarray
    peers: np.ndarray
    """The features of nuclei from all over the slide."""
    tumour_share: float | None = None
    """Of its nuclei. Only an outline tells it, since strokes leave most unsaid."""


@dataclass(frozen=True, eq=False)
class TissueModel:
    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    """For the standardised features, and last the intercept."""
    ends: tuple[float, float]
    """The low and the high logits that are usual in a slide that taught it."""
    threshold: float
    slides: int
    """How many taught it."""
    agreement: float
    """With its examples, as a balanced accuracy."""

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(np.r_[self.weights, self.ends, self.threshold].tobytes()).hexdigest()

    def margins(self, features: np.ndarray) -> np.ndarray:
        """In logits, and above 0 for tumour."""
        return np.asarray(self._design(features) @ self.weights - self.threshold)

    def for_slide(self, peers: np.ndarray, own: TissueExamples | None = None) -> "TissueModel":
        """Adapted to a slide with these nuclei, and then to the strokes on it.

        Fixation makes all the nuclei of a slide larger or smaller. That shows as logits beyond the
        usual ends, which a slide that merely lacks tumour, or lacks stroma, does not have. One that
        falls short of the high end gets some benefit of the doubt, since it was sent for scoring.
        Strokes on a very plain tumour set too high a bar for the next, so the threshold may lie
        only a little above the logit at which the slide's own nuclei part in two.
        """
        design, weights = self._design(peers), self.weights.copy()
        if len(peers) >= _MIN_FOR_ENDS:
            low, high = np.percentile(design @ weights, _ENDS) - self.ends
            shift = min(0, low) + max(0, high)
            benefit = np.clip((min(0, low) - high) / 2, 0, _MAX_BENEFIT)
            weights[-1] += benefit - np.clip(shift, -_MAX_SHIFT, _MAX_SHIFT)
            gap = self.threshold - skimage.filters.threshold_otsu(design @ weights)
            weights[-1] += np.clip(gap - _MAX_GAP, 0, _MAX_LIFT)
        if own is not None and len(own.is_tumour) and len(peers):
            # The peers keep their answers, so that one stroke cannot turn the whole slide.
            say = min(1, len(own.is_tumour) / _FULL_WORTH)
            weights = _fitted(
                np.concatenate([self._design(own.features), design]),
                np.r_[own.is_tumour, scipy.special.expit(design @ weights)],
                np.r_[say * _balanced(own.is_tumour), np.full(len(peers), 1 / len(peers))],
                weights,
                _OWN_PRECISION,
            )
        return replace(self, weights=weights)

    def _design(self, features: np.ndarray) -> np.ndarray:
        return _design(features, self.mean, self.spread)


def learn(taught: Sequence[TissueExamples]) -> TissueModel | None:
    """None unless there are examples both of tumour and of other tissue."""
    taught = [examples for examples in taught if len(examples.is_tumour)]
    if min(example_counts(taught)) < MIN_EXAMPLES:
        return None
    peers = np.concatenate([examples.peers for examples in taught]).astype(np.float32)
    mean, spread = peers.mean(0), peers.std(0) + 0.02
    design = _design(np.concatenate([examples.features for examples in taught]), mean, spread)
    is_tumour = np.concatenate([examples.is_tumour for examples in taught])
    worth = _balanced(is_tumour, np.concatenate([_worth(e.is_tumour) for e in taught]))
    precision = _PRIOR_PRECISION + _PRIOR_EXAMPLES / len(design)
    weights = _fitted(design, is_tumour, worth, np.zeros(design.shape[1]), precision)
    ends = [np.percentile(_design(e.peers, mean, spread) @ weights, _ENDS) for e in taught]
    low, high = np.median(ends, axis=0)
    # Where people outline nearly everything, a nucleus is tumour unless it plainly is not.
    shares = [0.5 if e.tumour_share is None else e.tumour_share for e in taught]
    threshold = _CAUTION - float(scipy.special.logit(np.clip(np.mean(shares), 0.5, 0.98)))
    agreement = float(worth @ ((design @ weights > 0) == is_tumour))
    threshold -= _LENIENCE * max(0, _FAIR_AGREEMENT - agreement)
    return TissueModel(mean, spread, weights, (low, high), threshold, len(taught), agreement)


def example_counts(taught: Sequence[TissueExamples]) -> tuple[int, int]:
    """Of tumour, and of other tissue."""
    tumour = sum(int(examples.is_tumour.sum()) for examples in taught)
    return tumour, sum(len(examples.is_tumour) for examples in taught) - tumour


def _worth(is_tumour: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(is_tumour, minlength=2).clip(_FULL_WORTH)[is_tumour.astype(int)]


def _balanced(is_tumour: np.ndarray, worth: np.ndarray | None = None) -> np.ndarray:
    """Weights that sum to a half in each class."""
    worth = np.ones(len(is_tumour)) if worth is None else worth
    return np.asarray(worth / np.bincount(is_tumour, worth)[is_tumour.astype(int)] / 2)


def _design(features: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.column_stack([(features - mean) / spread, np.ones(len(features))])


def _fitted(
    design: np.ndarray, targets: np.ndarray, worth: np.ndarray, prior: np.ndarray, precision: float
) -> np.ndarray:
    """The most probable weights, under a Gaussian prior that leaves the intercept nearly free."""
    precisions = np.r_[np.full(len(prior) - 1, precision), precision / 100]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = design @ weights, precisions * (weights - prior)
        surprise = worth @ (np.logaddexp(0, logits) - targets * logits)
        slope = (worth * (scipy.special.expit(logits) - targets)) @ design
        return surprise + pull @ (weights - prior) / 2, slope + pull

    return np.asarray(scipy.optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x)
