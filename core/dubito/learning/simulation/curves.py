"""Learning curves: each strategy's runs together, and how they stand against random choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.learning.simulation.measures import Measure
from dubito.learning.simulation.replay import Run
from dubito.study.settings import Strategy


@dataclass(frozen=True)
class Curve:
    strategy: Strategy
    seeds: int
    audit_items: int
    labels: list[int]
    mean: list[float]
    least: list[float]
    most: list[float]
    labels_to_match_random: float | None
    """Where the mean first reaches the mean at which random choice ends. None if it never does."""
    gestures: list[float]
    """The mean cost of the labels so far."""
    gestures_to_match_random: float | None


def summarise(runs: Sequence[Run], measure: Measure = Measure.PLAIN) -> list[Curve]:
    """The runs of a strategy share one schedule, and some are of random choice."""
    goal = np.mean([run.quality(measure)[-1] for run in runs if run.strategy == Strategy.RANDOM])
    curves = []
    for strategy in dict.fromkeys(run.strategy for run in runs):
        theirs = [run for run in runs if run.strategy == strategy]
        labels, gestures = theirs[0].labels, np.mean([run.gestures for run in theirs], 0).tolist()
        values = np.array([run.quality(measure) for run in theirs])
        mean, least, most = (f(values, axis=0).tolist() for f in (np.mean, np.min, np.max))
        curves.append(
            Curve(
                strategy=strategy,
                seeds=len(theirs),
                audit_items=max(run.audit_items for run in theirs),
                labels=labels,
                mean=mean,
                least=least,
                most=most,
                labels_to_match_random=cost_to_reach(labels, mean, float(goal)),
                gestures=gestures,
                gestures_to_match_random=cost_to_reach(gestures, mean, float(goal)),
            )
        )
    return curves


def cost_to_reach(costs: Sequence[float], quality: Sequence[float], goal: float) -> float | None:
    """The first crossing, along straight lines between the rounds."""
    for k, value in enumerate(quality):
        if value >= goal - 1e-12:
            if k == 0:
                return costs[0]
            return float(np.interp(goal, quality[k - 1 : k + 1], costs[k - 1 : k + 1]))
    return None
