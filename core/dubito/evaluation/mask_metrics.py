"""The figures of a segmentation model, on the audit split."""

from dataclasses import dataclass
from statistics import fmean

from scipy.stats import spearmanr

from dubito.evaluation.audit_results import CERTAIN_DHC, of_masks
from dubito.metrics.calibration import Bins
from dubito.metrics.masks import standard_error
from dubito.metrics.objects import IOU_LEVELS, matched_share
from dubito.metrics.referral import error_detection
from dubito.steps import Progress, unwatched
from dubito.study.study import Study


@dataclass(frozen=True)
class MaskEvaluation:
    version: int
    n: int
    dice: float
    """Mean over items of the mean over the classes that each shows."""
    dice_standard_error: float | None
    iou: float
    dice_by_class: dict[str, float]
    dhc_dice_spearman: float | None
    objects: list[dict[str, float]]
    """Means over the items, at each IoU that a match must exceed."""
    temperature: float
    ece: float | None
    uce: float
    """These two are of a sample of pixels."""
    error_detection: dict[str, float | None]
    notes: list[str]


def evaluate(study: Study, progress: Progress = unwatched) -> MaskEvaluation:
    audit = of_masks(study, progress)
    overlaps, dhcs, pixels = audit.overlaps, audit.dhc, audit.answers
    dices = [result.mean_dice for result in overlaps]
    by_class = {c.name: [o.dice[c.id] for o in overlaps if c.id in o.dice] for c in study.classes}
    can_rank = len(dices) > 2 and len(set(dices)) > 1 and len(set(dhcs)) > 1
    return MaskEvaluation(
        version=audit.version.id,
        n=len(dices),
        dice=fmean(dices),
        dice_standard_error=standard_error(dices),
        iou=fmean(result.mean_iou for result in overlaps),
        dice_by_class={name: fmean(values) for name, values in by_class.items() if values},
        dhc_dice_spearman=float(spearmanr(dhcs, dices).statistic) if can_rank else None,
        objects=[
            {"iou": level, "f1": f1.mean(), "matched": matched_share(f1).mean()}
            for level, f1 in zip(IOU_LEVELS, audit.object_f1.T, strict=True)
        ],
        temperature=audit.temperature,
        ece=None
        if pixels.confidence is None
        else Bins.of(pixels.confidence, pixels.right).mean_gap,
        uce=Bins.of(pixels.doubt, ~pixels.right).mean_gap,
        error_detection=error_detection(dhcs, audit.right, CERTAIN_DHC),
        notes=audit.notes,
    )
