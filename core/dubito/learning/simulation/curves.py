"""Learning curves: each strategy's runs together, and how they stand against random choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.learning.simulation.annotator import Run
from dubito.study.settings import Strategy


@dataclass(frozen=True)
class Curve:
    strategy: Strategy
    seeds: int
    labels: list[int]
    mean: list[float]
    least: list[float]
    most: list[float]
    labels_to_match_random: float | None
    """Where the mean first reaches the mean at which random choice ends. None if it never does."""


def summarise(runs: Sequence[Run]) -> list[Curve]:
    """The runs share one schedule, and some are of random choice."""
    goal = float(np.mean([run.quality[-1] for run in runs if run.strategy == Strategy.RANDOM]))
    curves = []
    for strategy in dict.fromkeys(run.strategy for run in runs):
        labels = runs[0].labels
        values = np.array([run.quality for run in runs if run.strategy == strategy])
        mean, least, most = (f(values, axis=0).tolist() for f in (np.mean, np.min, np.max))
        needed = labels_to_reach(labels, mean, goal)
        curves.append(Curve(strategy, len(values), labels, mean, least, most, needed))
    return curves


def labels_to_reach(labels: Sequence[int], quality: Sequence[float], goal: float) -> float | None:
    """The first crossing, along straight lines between the rounds."""
    for k, value in enumerate(quality):
        if value >= goal - 1e-12:
            if k == 0:
                return labels[0]
            return float(np.interp(goal, quality[k - 1 : k + 1], labels[k - 1 : k + 1]))
    return None
