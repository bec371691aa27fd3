"""What the version in use says of each audit item, beside the truth."""

from dataclasses import dataclass

import numpy as np

from dubito.decisions.costs import confusion
from dubito.editing.findings import Findings, truth_table
from dubito.editing.raster import resized
from dubito.evaluation.audit import Audit
from dubito.evaluation.audit_text import next_step, why_no_interval
from dubito.learning.model_io.readiness import unseen_classes
from dubito.learning.tasks.whole_image.decider import Decider, answers_of
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.metrics.calibration import larger_of_two, relative_entropy
from dubito.metrics.mask_counts import MaskCounts, compare_masks
from dubito.metrics.mask_sample import MaskSample
from dubito.steps import Progress, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind

CERTAIN_DHC = 0.9
MIN_DICE = 0.8
_PIXELS_PER_ITEM = 1000


@dataclass(frozen=True)
class AuditChoices:
    """Each choice that the model made: of a class, of one finding, or for a sampled pixel."""

    owners: np.ndarray
    """The place of each one's item."""
    right: np.ndarray
    """Whether the likeliest answer is the true one."""
    confidence: np.ndarray | None
    """Its probability. A mask's maps give that only with one class."""
    doubt: np.ndarray
    """Entropy, as a share of the most that it can be."""
    aleatoric: np.ndarray
    epistemic: np.ndarray
    """These two are summed over its options, as a mask's maps are."""


@dataclass(frozen=True)
class AuditResults:
    version: Version
    item_ids: list[int]
    groups: np.ndarray
    dhc: np.ndarray
    right: np.ndarray
    """Whether all of the item is right. A mask is if its Dice reaches MIN_DICE."""
    answers: AuditChoices
    notes: list[str]
    unusable: int
    """Checks that could not be answered, and are in none of the above."""
    next_step: str | None
    """What a person can do for firmer figures."""

    @property
    def noun(self) -> str:
        """What its entries are called."""
        return "items"

    @property
    def no_interval(self) -> str | None:
        """Why there is none, if so."""
        return why_no_interval(self.groups)

    @property
    def temperature(self) -> float:
        return float(self.version.config["temperature"])


@dataclass(frozen=True)
class MaskAudit(AuditResults):
    """It has an entry for each check, so an item with several crops is there several times."""

    sample: MaskSample
    confusion: np.ndarray
    """Of the sampled pixels, background first."""
    expected_quality: dict[int, float]
    """By item id."""
    check_numbers: list[int]
    """Which of its item's crops each entry is."""

    @property
    def noun(self) -> str:
        return "checks" if any(one.is_crop for one in self.sample.counts) else "items"


@dataclass(frozen=True)
class ImageAudit(AuditResults):
    decider: Decider
    findings: list[Findings]
    predictions: list[WholeImagePrediction]
    table: np.ndarray
    """The truth (items, classes): 1, 0, or less if not known."""
    probabilities: np.ndarray
    said: np.ndarray
    """These two have the table's shape."""
    choices: tuple[np.ndarray, np.ndarray]
    """For each of `answers`, the probabilities of its options, and the true one."""

    @property
    def shares_right(self) -> np.ndarray:
        """Of each item's answers: its one class, or the findings that its label knows."""
        if self.decider.config.exclusive:
            return self.right.astype(float)
        return (self.said == self.table).sum(1) / (self.table >= 0).sum(1)

    @property
    def sets_hold_truth(self) -> np.ndarray:
        """For a choice of one class: whether each item's conformal set does."""
        true_ids = np.array(self.decider.config.class_ids)[self.table.argmax(1)]
        return np.array([k in p.possible for k, p in zip(true_ids, self.predictions, strict=True)])


def gather(study: Study, progress: Progress = unwatched) -> AuditResults:
    by_kind = {LabelKind.MASK: of_masks, LabelKind.FINDINGS: of_images}
    return by_kind[study.settings.spec.label_kind](study, progress)


def _about(audit: Audit, labels: list[CurrentLabel]) -> tuple[Version, list[int], np.ndarray]:
    return audit.version, [k.item_id for k in labels], np.array([k.group_id for k in labels])


def of_images(study: Study, progress: Progress = unwatched) -> ImageAudit:
    audit, exclusive = Audit(study), study.settings.exclusive
    pairs, decider = list(audit.pairs(progress)), audit.model.decider
    labels, predictions = [label for label, _ in pairs], [found for _, found in pairs]
    findings = [label.findings for label in labels]
    table = truth_table(findings, decider.config.class_ids, exclusive)
    probabilities = np.array([p.classes.probability for p in predictions], float)
    truth, decided = answers_of(table, exclusive), decider.answers(probabilities)
    known = truth >= 0
    grouped = (
        probabilities[:, None] if exclusive else np.stack([1 - probabilities, probabilities], 2)
    )
    options, true = grouped[known], truth[known].astype(int)
    variance = np.array([p.classes.spread for p in predictions], float) ** 2
    epistemic = (variance.sum(1, keepdims=True) if exclusive else 2 * variance)[known]
    return ImageAudit(
        *_about(audit, labels),
        np.array([p.score.dhc for p in predictions]),
        ((truth == decided) | ~known).all(1),
        AuditChoices(
            np.nonzero(known)[0],
            options.argmax(1) == true,
            options.max(1),
            relative_entropy(options),
            ((options * (1 - options)).sum(1) - epistemic).clip(0),
            epistemic,
        ),
        [*audit.notes(), *filter(None, [unseen_classes(audit.version, study.classes)])],
        audit.sample.unusable,
        next_step(study, audit.sample),
        decider,
        findings,
        predictions,
        table,
        probabilities,
        decided == np.arange(table.shape[1]) if exclusive else decided == 1,
        (options, true),
    )


def of_masks(study: Study, progress: Progress = unwatched) -> MaskAudit:
    audit, rng = Audit(study), np.random.default_rng(0)
    labels, counts, dhc, samples = list[CurrentLabel](), list[MaskCounts](), [], []
    expected_quality = {}
    for label, prediction in audit.pairs(progress):
        expected_quality[label.item_id] = prediction.score.expected_quality
        raster = study.labels.raster(label.revision_id)
        mask, maps = resized(prediction.mask, raster.shape), prediction.maps
        objects = study.labels.objects(label.revision_id)
        counts.append(compare_masks(prediction.mask, prediction.objects, raster, objects))
        is_empty = not (counts[-1].pixels or label.is_crop)
        audit.caveats["are empty and predicted so, which counts as Dice 1"] += is_empty
        drawn = rng.permutation(np.flatnonzero(raster >= 0))[:_PIXELS_PER_ITEM]
        planes = raster, mask, maps["entropy"], maps["aleatoric"], maps["epistemic"]
        values = [resized(plane, raster.shape).ravel()[drawn] for plane in planes]
        samples.append(np.array([np.full(len(drawn), len(labels)), *values], float))
        labels.append(label)
        dhc.append(prediction.score.dhc)
    pixels: np.ndarray = np.hstack(samples)
    owners, truth, said, entropy, aleatoric, epistemic = (pixels[k] for k in range(6))
    ids = np.array([0, *(c.id for c in study.classes)])
    places = np.searchsorted(ids, np.array([truth, said]))
    confidence = larger_of_two(entropy) if len(ids) == 2 else None
    return MaskAudit(
        *_about(audit, labels),
        np.array(dhc),
        np.array([found.dice >= MIN_DICE for found in counts]),
        AuditChoices(
            owners.astype(int),
            truth == said,
            confidence,
            (entropy / np.log(len(ids))).clip(0, 1),
            aleatoric,
            epistemic,
        ),
        audit.notes(),
        audit.sample.unusable,
        next_step(study, audit.sample),
        MaskSample(counts, *_about(audit, labels)[1:]),
        confusion(places[0], places[1], len(ids)),
        expected_quality,
        [label.check_number or 0 for label in labels],
    )
