"""The figures of the version in use, on the audit split."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import spearmanr

from dubito.editing.raster import resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.readiness import version_for_results
from dubito.learning.task import Model, predict_item, task_for
from dubito.metrics.masks import overlap, standard_error
from dubito.steps import Progress, finish, unwatched
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, Outcome, Split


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
    version = version_for_results(study)
    return version, task_for(study).restore(version)


def evaluate(study: Study, progress: Progress = unwatched) -> Evaluation:
    labels = study.labels.in_force(Split.AUDIT, reportable=True)
    if not labels and study.versions.active():
        raise DubitoError(
            "No audit item has a complete label that was imported or drawn at random, so there is "
            "nothing to measure on. Answer more of the Label queue, or import audit masks."
        )
    version, model = model_in_use(study)
    overlaps, dhcs = [], []
    caveats: dict[str, int] = defaultdict(int)
    for done, label in enumerate(labels):
        progress(done, len(labels))
        item = study.items.get(label.item_id)
        try:
            prediction = finish(predict_item(study, model, item, with_objects=False))
        except UnreadableFileError:
            caveats["could not be read, and are left out"] += 1
            continue
        raster = study.labels.raster(label.revision_id)
        overlaps.append(overlap(resized(prediction.mask, raster.shape), raster))
        dhcs.append(prediction.score.dhc)
        revision = study.labels.history(item.id)[-1]
        applying = {
            "were corrected from a prediction, which flatters the model": revision.origin
            is Origin.ACCEPTED,
            "are empty and predicted so, which counts as Dice 1": not overlaps[-1].dice,
            "have no patient id, so their patient may also be in training": not item.by_patient,
        }
        for caveat, applies in applying.items():
            caveats[caveat] += applies
    if not overlaps:
        raise DubitoError("None of the audit images can be read. Were they moved?")
    dices = [result.mean_dice for result in overlaps]
    by_class = {c.name: [o.dice[c.id] for o in overlaps if c.id in o.dice] for c in study.classes}
    can_rank = len(dices) > 2 and len(set(dices)) > 1 and len(set(dhcs)) > 1
    notes = [f"{n} of {len(labels)} audit items {text}." for text, n in caveats.items() if n]
    if study.versions.get(1).outcome is Outcome.FROM_FILE:
        notes.append("The model came from another study, which must not have held these patients.")
    return Evaluation(
        version=version.id,
        n=len(dices),
        dice=fmean(dices),
        dice_standard_error=standard_error(dices),
        iou=fmean(result.mean_iou for result in overlaps),
        dice_by_class={name: fmean(values) for name, values in by_class.items() if values},
        dhc_dice_spearman=float(spearmanr(dhcs, dices).statistic) if can_rank else None,
        notes=notes,
    )
