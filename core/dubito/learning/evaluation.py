"""The figures of the version in use, on the audit split."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import spearmanr

from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import Model, predict_item, task_for
from dubito.metrics.masks import overlap, standard_error
from dubito.steps import finish
from dubito.study.catalogue import Progress
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, Split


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


def model_in_use(study: Study) -> tuple[Version, Model]:
    version = study.versions.active()
    if version is None:
        raise DubitoError("This study has no model yet. Label some items and let it learn first.")
    return version, task_for(study).restore(version)


def evaluate(study: Study, progress: Progress = lambda done, total: True) -> Evaluation:
    labels = study.labels.in_force(Split.AUDIT, unbiased=True)
    if not labels and study.versions.active():
        raise DubitoError(
            "No audit item has an imported or randomly chosen label, so there is nothing to "
            "measure on. Answer more of the Label queue, or add labelled images to the audit split."
        )
    version, model = model_in_use(study)
    overlaps, dhcs = [], []
    caveats: dict[str, int] = defaultdict(int)
    for done, label in enumerate(labels):
        progress(done, len(labels))
        item = study.items.get(label.item_id)
        try:
            prediction = finish(predict_item(study, model, item))
        except UnreadableFileError:
            caveats["could not be read, and are left out"] += 1
            continue
        overlaps.append(overlap(prediction.mask, study.labels.raster(label.revision_id)))
        dhcs.append(prediction.score.dhc)
        revision = study.labels.history(item.id)[-1]
        caveats["were corrected from a prediction, which flatters the model"] += (
            revision.origin is Origin.ACCEPTED
        )
        caveats[
            "have strokes only, and are measured on the painted pixels"
        ] += not revision.complete
        caveats[
            "have no patient id, so their patient may also be in training"
        ] += not item.by_patient
    if not overlaps:
        raise DubitoError("None of the audit images can be read. Were they moved?")
    dices = [result.mean_dice for result in overlaps]
    by_class = {c.name: [o.dice[c.id] for o in overlaps if c.id in o.dice] for c in study.classes}
    can_rank = len(dices) > 2 and len(set(dices)) > 1 and len(set(dhcs)) > 1
    return Evaluation(
        version=version.id,
        n=len(dices),
        dice=fmean(dices),
        dice_standard_error=standard_error(dices),
        iou=fmean(result.mean_iou for result in overlaps),
        dice_by_class={name: fmean(values) for name, values in by_class.items() if values},
        dhc_dice_spearman=float(spearmanr(dhcs, dices).statistic) if can_rank else None,
        notes=[f"{n} of {len(labels)} audit items {text}." for text, n in caveats.items() if n],
    )
