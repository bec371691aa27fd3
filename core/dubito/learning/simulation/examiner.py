"""Measuring a simulation's models against the labels of the study that it replays."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dubito.editing.findings import truth_table
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.simulation.measures import Measure
from dubito.learning.task import Model, Quality, Task, by_item, each_prediction
from dubito.metrics.findings import average_precision
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MAX_MEASURED = 200
"""Audit items, for masks. Whole images cost little, and get as many as a round checks on."""


class _Result(NamedTuple):
    label: CurrentLabel
    folder: Path
    quality: Quality
    probabilities: list[float]


class Examiner:
    def __init__(self, source: Study, task: Task) -> None:
        self._source = source
        self._task = task
        most = max(_MAX_MEASURED, task.most_checked)
        self._audit = source.checks.sample(Split.AUDIT).labels[:most]
        self.measured_items = 0
        """How many the latest model was measured on."""

    def figures(self, model: Model | None) -> dict[Measure, float]:
        if model is None:
            return dict.fromkeys(Measure, 0)
        if not (results := self._results(model)):
            raise DubitoError("None of the audit images can be read. Were they moved?")
        self.measured_items = len({result.label.item_id for result in results})
        plain = fmean(result.quality.shown for result in results)
        return {
            Measure.PLAIN: plain,
            Measure.BALANCED: fmean(self._of_each_class(results) or [plain]),
            Measure.FOLDERS: fmean(_means((r.folder, r.quality.shown) for r in results)),
        }

    def _results(self, model: Model) -> list[_Result]:
        labels, results = by_item(self._audit), []
        for item, found in filter(None, each_prediction(self._source, self._task, model, labels)):
            if isinstance(found, UnreadableFileError):
                continue
            for label in labels[item.id]:
                if quality := self._task.quality(model, found, label):
                    probabilities = found.score.class_probabilities
                    results.append(_Result(label, item.path.parent, quality, probabilities))
        return results

    def _of_each_class(self, results: Sequence[_Result]) -> list[float]:
        """Dice, sensitivity or average precision, for the classes that the sample shows."""
        if counts := [result.quality.counts for result in results if result.quality.counts]:
            return _means(pair for one in counts for pair in one.overlap.dice.items())
        exclusive, class_ids = self._source.settings.exclusive, [c.id for c in self._source.classes]
        table = truth_table([result.label.findings for result in results], class_ids, exclusive)
        if exclusive:
            return _means(zip(table.argmax(1), (r.quality.shown for r in results), strict=True))
        columns = zip(table.T, np.array([r.probabilities for r in results]).T, strict=True)
        each = (average_precision(truth[truth >= 0] == 1, p[truth >= 0]) for truth, p in columns)
        return [value for value in each if value is not None]


def _means(values: Iterable[tuple[Hashable, float]]) -> list[float]:
    """One for each group."""
    groups = defaultdict(list)
    for group, value in values:
        groups[group].append(value)
    return [fmean(theirs) for theirs in groups.values()]
