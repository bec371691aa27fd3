"""The figures of a model of whole images, on the audit split."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from dubito.decisions.conformal import MISSED
from dubito.decisions.costs import expected_cost
from dubito.evaluation import readings
from dubito.evaluation.audit_results import CERTAIN_DHC, ImageAudit, of_images
from dubito.evaluation.readings import Reading
from dubito.evaluation.sites import figures_by_site
from dubito.metrics.calibration import calibration
from dubito.metrics.findings import auroc, average_precision, matthews, most_confident, share
from dubito.metrics.intervals import mean_estimate
from dubito.metrics.masks import standard_error
from dubito.metrics.multilabel import item_f1, kendall, multilabel
from dubito.metrics.referral import error_detection
from dubito.steps import Progress, unwatched
from dubito.study.study import Study

KEPT = 1.0, 0.9, 0.8, 0.72, 0.5
"""Shares of the items that are left after referral. The thesis left 72%."""


@dataclass(frozen=True)
class Referred:
    """A figure on the share of the items that have the highest DHC."""

    kept: float
    value: float | None


@dataclass(frozen=True)
class ClassFigures:
    n: int
    """Items that have it."""
    sensitivity: float | None
    specificity: float | None
    matthews: float | None
    auroc: float | None
    average_precision: float | None
    threshold: float | None
    auroc_under_referral: list[Referred]
    """With referral by the DHC of this class."""


@dataclass(frozen=True)
class ConformalFigures:
    promised: float
    coverage: float
    mean_size: float
    coverage_by_class: dict[str, float | None]


@dataclass(frozen=True)
class ImageEvaluation:
    version: int
    n: int
    accuracy: float
    """For several findings, the share of each item's answers that are right, over the items."""
    accuracy_standard_error: float | None
    """As if the items were independent. The interval allows for those that share a patient."""
    accuracy_interval: tuple[float, float] | None
    no_interval: str | None
    """Why there is none."""
    unusable: int
    next_step: str | None
    item_f1: float | None
    """For several findings: the mean over the items, which is the figure that a round gives."""
    auroc: float | None
    mean_average_precision: float | None
    """These two are means over the classes that are both present and absent."""
    expected_cost: float
    by_class: dict[str, ClassFigures]
    confusion: list[list[int]] | dict[str, list[list[int]]]
    """Rows are the truth. Each finding has its own, with "absent" first."""
    accuracy_under_referral: list[Referred]
    auroc_or_worse: dict[str, list[Referred]] | None
    """For each grade but the first, with referral by the DHC of that reading."""
    temperature: float
    calibration: dict[str, float]
    """For several findings, each answer counts as an item."""
    error_detection: dict[str, float | None]
    conformal: ConformalFigures | None
    multilabel: dict[str, float | None] | None
    kendall: list[list[float | None]] | None
    by_site: dict[str, dict[str, Any]] | None
    notes: list[str]


def evaluate(study: Study, progress: Progress = unwatched) -> ImageEvaluation:
    audit, names = of_images(study, progress), [c.name for c in study.classes]
    decider, table = audit.decider, audit.table
    exclusive, probabilities, said = decider.config.exclusive, audit.probabilities, audit.said
    decided, right = decider.answers(probabilities), audit.shares_right
    accuracy = mean_estimate(right, audit.groups)
    thresholds = [None] * len(names) if exclusive else decider.thresholds.tolist()
    by_class = list(map(_class_figures, readings.of_classes(audit, names), thresholds))
    counts = decider.confusions(probabilities, table)
    dhc = audit.dhc
    or_worse = {one.name: _under_referral(one) for one in readings.of_grades(audit, names)}
    return ImageEvaluation(
        version=audit.version.id,
        n=len(table),
        accuracy=accuracy.value,
        accuracy_standard_error=standard_error(right.tolist()),
        accuracy_interval=accuracy.interval,
        no_interval=audit.no_interval,
        unusable=audit.unusable,
        next_step=audit.next_step,
        item_f1=None if exclusive else fmean(map(item_f1, table == 1, said & (table >= 0))),
        auroc=_mean(figures.auroc for figures in by_class),
        mean_average_precision=_mean(figures.average_precision for figures in by_class),
        expected_cost=sum(
            expected_cost(c, costs)
            for c, costs in zip(counts, decider.costs, strict=True)
            if c.any()
        ),
        by_class=dict(zip(names, by_class, strict=True)),
        confusion=counts[0].tolist()
        if exclusive
        else dict(zip(names, counts.tolist(), strict=True)),
        accuracy_under_referral=[Referred(k, share(right[most_confident(dhc, k)])) for k in KEPT],
        auroc_or_worse=or_worse or None,
        temperature=decider.config.temperature,
        calibration=calibration(*audit.choices),
        error_detection=error_detection(dhc, audit.right, CERTAIN_DHC),
        conformal=_conformal(audit, names) if exclusive else None,
        multilabel=None if exclusive else multilabel(table, decided, probabilities),
        kendall=None
        if exclusive
        else [[None if np.isnan(v) else v for v in row] for row in kendall(table).tolist()],
        by_site=figures_by_site(study, audit),
        notes=audit.notes,
    )


def _conformal(audit: ImageAudit, names: Sequence[str]) -> ConformalFigures:
    holds = audit.sets_hold_truth
    return ConformalFigures(
        promised=1 - MISSED,
        coverage=float(holds.mean()),
        mean_size=fmean(len(prediction.possible) for prediction in audit.predictions),
        coverage_by_class={n: share(holds[audit.table[:, k] == 1]) for k, n in enumerate(names)},
    )


def _class_figures(reading: Reading, threshold: float | None) -> ClassFigures:
    present, probabilities, said = reading.present, reading.probability, reading.said
    return ClassFigures(
        int(present.sum()),
        share(said[present]),
        share(~said[~present]),
        matthews(present, said),
        auroc(present, probabilities),
        average_precision(present, probabilities),
        threshold,
        _under_referral(reading),
    )


def _under_referral(reading: Reading) -> list[Referred]:
    return [Referred(part, reading.auroc(part)) for part in KEPT]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
