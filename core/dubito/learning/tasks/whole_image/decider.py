"""A version's decisions under the study's costs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dubito.decisions.costs import cheapest, confusion, priced_threshold
from dubito.editing.findings import UNKNOWN
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.study.options import ABSENT_ID, Cost, Options, Training


def answer_ids(class_ids: Sequence[int], exclusive: bool) -> list[list[int]]:
    """The groups of exclusive answers: all classes together, or "absent" and each finding."""
    return [list(class_ids)] if exclusive else [[ABSENT_ID, k] for k in class_ids]


def cost_matrices(costs: Iterable[Cost], class_ids: Sequence[int], exclusive: bool) -> np.ndarray:
    """(groups, truth, decision)."""
    groups = answer_ids(class_ids, exclusive)
    matrices = np.tile(1 - np.eye(len(groups[0])), (len(groups), 1, 1))
    place = {class_id: k for k, class_id in enumerate(class_ids)}
    for truth, said, cost in costs:
        if exclusive:
            matrices[0, place[truth], place[said]] = cost
        else:
            matrices[place[truth or said], int(truth != ABSENT_ID), int(said != ABSENT_ID)] = cost
    return matrices


def answers_of(table: np.ndarray, exclusive: bool) -> np.ndarray:
    """A truth table as the place of the answer in each group, or UNKNOWN: (items, groups)."""
    if not exclusive:
        return table
    return np.where(table.max(1) == 1, table.argmax(1), UNKNOWN)[:, None]


@dataclass(frozen=True)
class Decider:
    config: ClassifierConfig
    options: Options

    @cached_property
    def costs(self) -> np.ndarray:
        return cost_matrices(self.options.costs, self.config.class_ids, self.config.exclusive)

    @property
    def carries_costs(self) -> bool:
        """Whether the outputs hold costs already, which must not be applied twice."""
        return self.config.aim.training == Training.KUKAR

    @cached_property
    def thresholds(self) -> np.ndarray:
        """For each finding, the version's own as its costs move it."""
        if self.carries_costs:
            priced = {k for truth, said, _ in self.config.aim.costs for k in (truth, said)}
            return np.where(
                np.isin(self.config.class_ids, list(priced)), 0.5, self.config.thresholds
            )
        return np.array(list(map(priced_threshold, self.config.thresholds, self.costs)))

    def answers(self, probabilities: np.ndarray) -> np.ndarray:
        """From the probability of each class (items, classes): (items, groups)."""
        if not self.config.exclusive:
            return (probabilities > self.thresholds).astype(int)
        if self.carries_costs or not self.options.costs:
            return probabilities.argmax(1)[:, None]
        return cheapest(probabilities, self.costs[0])[:, None]

    def present(self, probabilities: np.ndarray) -> list[tuple[int, ...]]:
        """For each item, the ids of the classes that are decided for."""
        ids, answers = np.array(self.config.class_ids), self.answers(probabilities)
        if self.config.exclusive:
            return [(class_id,) for class_id in ids[answers[:, 0]].tolist()]
        return [tuple(ids[row > 0].tolist()) for row in answers]

    def confusions(self, probabilities: np.ndarray, table: np.ndarray) -> np.ndarray:
        """Counts (groups, truth, decision), wherever the truth table knows."""
        truth, decided = answers_of(table, self.config.exclusive), self.answers(probabilities)
        size = self.costs.shape[1]
        return np.array(
            [confusion(t[t >= 0], d[t >= 0], size) for t, d in zip(truth.T, decided.T, strict=True)]
        )
