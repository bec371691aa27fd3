"""Whether stated probabilities come true (Ghoshal, eq. 5.8-5.12 and 6.19-6.25)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

BINS = 10
_FLOOR_DRAWS = 200


@dataclass(frozen=True)
class Bins:
    """Those that hold an item."""

    stated: np.ndarray
    observed: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, stated: np.ndarray, happened: np.ndarray, adaptive: bool = False) -> "Bins":
        """Of equal width in 0..1, or `adaptive`: with equal numbers of items."""
        places = cls.places(stated, adaptive)
        counts = np.bincount(places)
        used = counts > 0
        means = (np.bincount(places, values)[used] / counts[used] for values in (stated, happened))
        return cls(next(means), next(means), counts[used])

    @staticmethod
    def places(stated: np.ndarray, adaptive: bool = False) -> np.ndarray:
        edges = np.linspace(0, 1, BINS + 1)[1:-1]
        return np.searchsorted(np.quantile(stated, edges) if adaptive else edges, stated)

    @property
    def mean_gap(self) -> float:
        return float(np.average(abs(self.observed - self.stated), weights=self.counts))

    @property
    def largest_gap(self) -> float:
        return float(abs(self.observed - self.stated).max())


def relative_entropy(probabilities: np.ndarray) -> np.ndarray:
    """H / ln C, in 0..1, over the last axis."""
    return entr(probabilities).sum(-1) / np.log(probabilities.shape[-1])


def larger_of_two(entropy: np.ndarray) -> np.ndarray:
    """The probability of the likelier of two answers, from their entropy in nats."""
    larger = np.linspace(1, 0.5, 2001)
    return np.interp(entropy, entr(larger) + entr(1 - larger), larger)


def perfect_gap(confidence: np.ndarray) -> float:
    """The ECE that chance alone gives a perfectly calibrated model on these items."""
    rng = np.random.default_rng(0)
    draws = (rng.random(len(confidence)) < confidence for _ in range(_FLOOR_DRAWS))
    return float(np.mean([Bins.of(confidence, right).mean_gap for right in draws]))


def calibration(probabilities: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Of probabilities (n, answers) against the true answers (n). Lower is better, but for PLL."""
    right = probabilities.argmax(1) == truth
    pairs = (probabilities.max(1), right), (relative_entropy(probabilities), ~right)
    sure, unsure = (Bins.of(*pair) for pair in pairs)
    sure_evenly, unsure_evenly = (Bins.of(a, b, adaptive=True) for a, b in pairs)
    squares = np.square(probabilities - np.eye(probabilities.shape[1])[truth])
    likelihood = np.log(probabilities[np.arange(len(truth)), truth].clip(1e-12)).mean()
    return {
        "ece": sure.mean_gap,
        "mce": sure.largest_gap,
        "uce": unsure.mean_gap,
        "muce": unsure.largest_gap,
        "aece": sure_evenly.mean_gap,
        "amce": sure_evenly.largest_gap,
        "auce": unsure_evenly.mean_gap,
        "mauce": unsure_evenly.largest_gap,
        "sharpness": float(np.var(abs(unsure.observed - unsure.stated))),
        "nlpd": float(-likelihood),
        "pll": float(likelihood),
        "brier": float(squares.sum(1).mean()),
        "rmse": float(np.sqrt(squares.mean())),
    }
