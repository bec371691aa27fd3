"""The yes-or-no questions that a model of whole images answers, each beside its truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.evaluation.audit_results import ImageAudit
from dubito.learning.tasks.whole_image.prediction import Estimates
from dubito.metrics.findings import auroc, most_confident


@dataclass(frozen=True)
class Reading:
    """Of one class, or of one grade with all worse ones, on the audit items whose label knows."""

    name: str
    is_or_worse: bool
    item_ids: np.ndarray
    groups: np.ndarray
    present: np.ndarray
    said: np.ndarray
    probability: np.ndarray
    spread: np.ndarray
    dhc: np.ndarray

    def auroc(self, kept: float, items: np.ndarray | None = None) -> float | None:
        """On the share of `items`, or of all, with the highest DHC."""
        items = np.arange(len(self.dhc)) if items is None else items
        surest = items[most_confident(self.dhc[items], kept)]
        return auroc(self.present[surest], self.probability[surest])


def of_classes(audit: ImageAudit, names: Sequence[str]) -> list[Reading]:
    estimates = [prediction.classes for prediction in audit.predictions]
    return _readings(audit, names, audit.table, audit.said, estimates, is_or_worse=False)


def of_grades(audit: ImageAudit, names: Sequence[str]) -> list[Reading]:
    """For each grade but the first. None at all unless the classes are grades."""
    if not (estimates := [p.or_worse for p in audit.predictions if p.or_worse]):
        return []
    table, said = (one.argmax(1)[:, None] >= range(len(names)) for one in (audit.table, audit.said))
    return _readings(audit, names, table, said, estimates, is_or_worse=True)[1:]


def _readings(
    audit: ImageAudit,
    names: Sequence[str],
    table: np.ndarray,
    said: np.ndarray,
    estimates: Sequence[Estimates],
    is_or_worse: bool,
) -> list[Reading]:
    values = np.array([(one.probability, one.spread, one.dhc) for one in estimates], float)
    item_ids = np.array(audit.item_ids)
    return [
        Reading(
            name,
            is_or_worse,
            item_ids[known],
            audit.groups[known],
            table[known, k] == 1,
            said[known, k],
            *values[known, :, k].T,
        )
        for k, (name, known) in enumerate(zip(names, table.T >= 0, strict=True))
    ]
