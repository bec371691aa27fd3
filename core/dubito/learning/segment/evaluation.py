"""The figures of a segmentation model, on the audit split."""

from dataclasses import dataclass
from statistics import fmean

from scipy.stats import spearmanr

from dubito.editing.raster import resized
from dubito.learning.audit import Audit
from dubito.metrics.masks import overlap, standard_error
from dubito.steps import Progress, unwatched
from dubito.study.study import Study


@dataclass(frozen=True)
class Evaluation:
    version: int
    n: int
    dice: float
    """Mean over items of the mean over the classes that each shows."""
    dice_standard_error: float | None
    iou: float
    dice_by_class: dict[str, float]
    dhc_dice_spearman: float | None
    notes: list[str]


def evaluate(study: Study, progress: Progress = unwatched) -> Evaluation:
    audit, overlaps, dhcs = Audit(study), [], []
    for label, prediction in audit.pairs(progress):
        raster = study.labels.raster(label.revision_id)
        overlaps.append(overlap(resized(prediction.mask, raster.shape), raster))
        dhcs.append(prediction.score.dhc)
        audit.caveats["are empty and predicted so, which counts as Dice 1"] += not overlaps[-1].dice
    dices = [result.mean_dice for result in overlaps]
    by_class = {c.name: [o.dice[c.id] for o in overlaps if c.id in o.dice] for c in study.classes}
    can_rank = len(dices) > 2 and len(set(dices)) > 1 and len(set(dhcs)) > 1
    return Evaluation(
        version=audit.version.id,
        n=len(dices),
        dice=fmean(dices),
        dice_standard_error=standard_error(dices),
        iou=fmean(result.mean_iou for result in overlaps),
        dice_by_class={name: fmean(values) for name, values in by_class.items() if values},
        dhc_dice_spearman=float(spearmanr(dhcs, dices).statistic) if can_rank else None,
        notes=audit.notes(),
    )
