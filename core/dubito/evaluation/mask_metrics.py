"""The figures of a segmentation model, on the audit split."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from dubito.evaluation.audit_results import CERTAIN_DHC, of_masks
from dubito.evaluation.forecasts import CheckedForecasts
from dubito.evaluation.sites import figures_by_site
from dubito.metrics.calibration import Bins
from dubito.metrics.objects import IOU_LEVELS
from dubito.metrics.referral import error_detection
from dubito.steps import Progress, unwatched
from dubito.study.study import Study


@dataclass(frozen=True)
class MaskEvaluation:
    version: int
    n: int
    """Checks, of whole items and of crops."""
    crops: int
    unusable: int
    dice: float
    """Mean over the classes shown. Whole items are averaged, and crops are pooled."""
    dice_standard_error: float | None
    """As if the checks were independent. The interval allows for those that share a patient."""
    dice_interval: tuple[float, float] | None
    object_f1_interval: tuple[float, float] | None
    no_interval: str | None
    """Why there is none."""
    next_step: str | None
    iou: float
    dice_by_class: dict[str, float]
    dhc_dice_spearman: float | None
    objects: list[dict[str, float]]
    """At each IoU that a match must exceed."""
    temperature: float
    ece: float | None
    uce: float
    """These two are of a sample of pixels."""
    error_detection: dict[str, float | None]
    expected_quality: dict[str, float] | None
    by_site: dict[str, dict[str, Any]] | None
    notes: list[str]


def evaluate(study: Study, progress: Progress = unwatched) -> MaskEvaluation:
    audit = of_masks(study, progress)
    sample, dhcs, pixels = audit.sample, audit.dhc, audit.answers
    dices, dice = [counts.dice for counts in sample.counts], sample.dice()
    by_class = {c.name: sample.showing(c.id) for c in study.classes}
    forecasts = CheckedForecasts.of(audit)
    can_rank = len(dices) > 2 and len(set(dices)) > 1 and len(set(dhcs)) > 1
    return MaskEvaluation(
        version=audit.version.id,
        n=len(dices),
        crops=sum(counts.is_crop for counts in sample.counts),
        unusable=audit.unusable,
        dice=dice.value,
        dice_standard_error=replace(sample, groups=np.arange(len(dices))).dice().standard_error,
        dice_interval=dice.interval,
        object_f1_interval=sample.object_f1().interval,
        no_interval=audit.no_interval,
        next_step=audit.next_step,
        iou=sample.iou().value,
        dice_by_class={name: its.dice().value for name, its in by_class.items() if its.counts},
        dhc_dice_spearman=float(scipy.stats.spearmanr(dhcs, dices).statistic) if can_rank else None,
        objects=[
            {"iou": iou, "f1": sample.object_f1(k).value, "matched": sample.matched_share(k).value}
            for k, iou in enumerate(IOU_LEVELS)
        ],
        temperature=audit.temperature,
        ece=None
        if pixels.confidence is None
        else Bins.of(pixels.confidence, pixels.right).mean_gap,
        uce=Bins.of(pixels.doubt, ~pixels.right).mean_gap,
        error_detection=error_detection(dhcs, audit.right, CERTAIN_DHC),
        expected_quality=forecasts.figures if forecasts else None,
        by_site=figures_by_site(study, audit),
        notes=audit.notes,
    )
