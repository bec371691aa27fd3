"""The unreviewed answers that a guarantee could cover, and how likely each is to be wrong."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from dubito.decisions.error_forecast import ErrorForecast
from dubito.decisions.guarantee_design import (
    CheckDesign,
    DoubtedAnswers,
    GuaranteeLimits,
    design,
    proposed_design,
)
from dubito.decisions.ood import MIN_OOD_POINTS
from dubito.editing.findings import truth_table
from dubito.errors import DubitoError
from dubito.evaluation.frozen_answers import compare_mask, predicted_masks
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.steps import Progress, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import Outcome, Split

RISK = 0.05
_MAX_HELD_OUT = 2000
_MAX_HELD_OUT_MASKS = 40
_STEEPNESS, _OFFSET = 10, -1.3
"""Log odds that a crop's Dice is below a level, against that level less the forecast quality.

They were fitted on the starter's development images. A study's own checks correct them.
"""
_WHOLLY_MISSED = 0.1
"""Of wrong crops, the share that lack a class which the mask shows elsewhere."""
_JUST_CHANGED = "The model has just changed. Try again once it has scored the items."


@dataclass(frozen=True)
class GuaranteeTerms:
    """What a person can accept."""

    error: float = 0.1
    """The share of wrong answers."""
    missed: float | None = 0.5
    """How often a class is missed, as a share of how often it is found. None for no limit."""
    least_dice: float = 0.7
    """Below which a mask is wrong. Two people's outlines often agree at only 0.8."""

    def __post_init__(self) -> None:
        if not (0 < self.error < 1 and 0 < self.least_dice < 1):
            raise DubitoError(
                "The error is between 0 and 100%, and the least Dice between 0 and 1."
            )
        if self.missed is not None and not 0 < self.missed < np.inf:
            raise DubitoError("The limit on missed positives must be above 0.")


@dataclass(frozen=True)
class Subject:
    """What one test is about."""

    finding_id: int | None
    """None for whole answers."""
    class_ids: list[int]
    """Those that its answers can miss."""
    levels: np.ndarray
    """How sure the model is of each item's answer."""
    answers: DoubtedAnswers


@dataclass(frozen=True, kw_only=True)
class GuaranteeCandidates(ABC):
    """What an attempt would be made on, if it began now."""

    measure: ClassVar[str]
    version: Version
    item_ids: list[int]
    risk: float
    spent: float
    held_out: int
    """How many labels the forecast has been compared with."""
    names: dict[int, str]
    """Of the classes, by id."""

    @abstractmethod
    def subjects(self, terms: GuaranteeTerms) -> list[Subject]: ...

    def present(self, index: int) -> list[int] | None:
        """What is frozen of that item's answer."""
        return None

    def design(self, terms: GuaranteeTerms, checks: int | None = None) -> CheckDesign:
        """With no number of checks, one is proposed."""
        answers = [subject.answers for subject in self.subjects(terms)]
        limits = GuaranteeLimits(terms.error, terms.missed, self.risk)
        return design(answers, limits, checks) if checks else proposed_design(answers, limits)


@dataclass(frozen=True, kw_only=True)
class _ImageCandidates(GuaranteeCandidates):
    measure: ClassVar[str] = "probability"
    said: np.ndarray
    """bool (items, classes)."""
    tested: list[Subject]

    def subjects(self, terms: GuaranteeTerms) -> list[Subject]:
        return self.tested

    def present(self, index: int) -> list[int]:
        return [k for k, said in zip(self.names, self.said[index], strict=True) if said]


@dataclass(frozen=True, kw_only=True)
class _MaskCandidates(GuaranteeCandidates):
    measure: ClassVar[str] = "forecast quality"
    quality: np.ndarray
    """(items): the forecast object F1, or Dice."""
    shown: np.ndarray
    """bool (items, classes): whether the mask shows the class."""
    measured: np.ndarray
    """(held-out labels, 2): the forecast quality, and the Dice with the label."""

    def subjects(self, terms: GuaranteeTerms) -> list[Subject]:
        return [
            mask_subject(
                self.quality, self.shown, self.measured, list(self.names), terms.least_dice
            )
        ]


def offer(study: Study, progress: Progress = unwatched) -> GuaranteeCandidates:
    """Each attempt since answers were last accepted takes half the risk of the one before."""
    version, earlier = version_for_results(study), list[float]()
    for attempt in study.guarantee_attempts.all():
        earlier = [] if attempt.state is AttemptState.ACCEPTED else [*earlier, attempt.plan.risk]
    if not study.scores.has_ood_scores(version.id) or _goes_by_unlabelled(study, version.id):
        raise DubitoError(
            "The model cannot yet tell unfamiliar images, which must never be left to it. That "
            f"takes {MIN_OOD_POINTS} teaching labels of several patients or images, and their "
            "scores."
        )
    # A DHC of 0 sends an item to a person, as when its image is damaged.
    with study.queues.refilling:
        scored = [k for k, dhc in study.queues.unreviewed(version.id).items() if dhc > 0]
    if not scored:
        raise DubitoError(
            "No item could be left to the model. A guarantee leaves out those that are labelled, "
            "in the Label queue, begun, unfamiliar, or not yet scored by the version in use."
        )
    risk = RISK / 2 ** len(earlier)
    of_kind = _BY_KIND[study.settings.spec.label_kind]
    return of_kind(study, version, scored, risk, risk + sum(earlier), progress)


def _held_out(study: Study, most: int) -> list[CurrentLabel]:
    samples = (study.checks.sample(split).labels for split in (Split.AUDIT, Split.TUNE))
    return [label for sample in samples for label in sample][:most]


def _of_images(
    study: Study,
    version: Version,
    item_ids: list[int],
    risk: float,
    spent: float,
    progress: Progress,
) -> GuaranteeCandidates:
    decider = Decider(ClassifierConfig.from_stored(version.config), study.options.get())
    class_ids, exclusive = decider.config.class_ids, decider.config.exclusive
    labels = _held_out(study, _MAX_HELD_OUT)
    stored = study.scores.probabilities(version.id, [*item_ids, *(k.item_id for k in labels)])
    if not stored.keys() >= set(item_ids):
        raise DubitoError(_JUST_CHANGED)
    labels = [label for label in labels if label.item_id in stored]
    probabilities = np.array([stored[k] for k in (*item_ids, *(k.item_id for k in labels))])
    decided = decider.answers(probabilities)
    said = decided == np.arange(len(class_ids)) if exclusive else decided == 1
    truth = truth_table([label.findings for label in labels], class_ids, exclusive)
    names = {c.id: c.name for c in study.classes}
    return _ImageCandidates(
        version=version,
        item_ids=item_ids,
        risk=risk,
        spent=spent,
        held_out=len(labels),
        names={k: names[k] for k in class_ids},
        said=said,
        tested=image_subjects(probabilities, said, truth, class_ids, exclusive),
    )


def image_subjects(
    probabilities: np.ndarray,
    said: np.ndarray,
    truth: np.ndarray,
    class_ids: Sequence[int],
    exclusive: bool,
) -> list[Subject]:
    """One for a choice of class, or else one for each finding.

    `probabilities` and bool `said` are (items, classes). They end with the held-out items, whose
    truth table is `truth`.
    """
    count, subjects = len(said) - len(truth), []
    for columns in [slice(None)] if exclusive else [slice(k, k + 1) for k in range(len(class_ids))]:
        chances, chosen, known = probabilities[:, columns], said[:, columns], truth[:, columns]
        found, passed_over = chances * chosen, chances * ~chosen
        sure = found.sum(1) if exclusive else np.where(chosen, chances, 1 - chances)[:, 0]
        wrong, is_known = (chosen[count:] != (known == 1)).any(1), (known >= 0).all(1)
        answers = DoubtedAnswers(
            1 - sure[:count],
            (passed_over / np.maximum(1 - sure, 1e-9)[:, None])[:count],
            found[:count].sum(0).round(),
            ErrorForecast.fitted(1 - sure[count:][is_known], wrong[is_known]),
        )
        ids = list(class_ids[columns])
        subjects.append(Subject(None if exclusive else ids[0], ids, sure[:count], answers))
    return subjects


def _of_masks(
    study: Study,
    version: Version,
    item_ids: list[int],
    risk: float,
    spent: float,
    progress: Progress,
) -> GuaranteeCandidates:
    names, stored = {c.id: c.name for c in study.classes}, study.scores.masks(version.id, item_ids)
    if len(stored) < len(item_ids):
        raise DubitoError(_JUST_CHANGED)
    labels, measured = defaultdict(list), []
    for label in _held_out(study, _MAX_HELD_OUT_MASKS):
        labels[label.item_id].append(label)
    for done, (item, prediction) in enumerate(predicted_masks(study, version.id, list(labels))):
        if not progress(done, len(labels)):
            raise DubitoError("Stopped before the forecast was made.")
        for label in labels[item.id]:
            found = compare_mask(study, item, label, prediction, on_crop=True)
            measured.append((prediction.score.expected_quality, found.dice))
    return _MaskCandidates(
        version=version,
        item_ids=item_ids,
        risk=risk,
        spent=spent,
        held_out=len(measured),
        names=names,
        quality=np.array([stored[k][0] for k in item_ids]),
        shown=np.array([np.isin(list(names), stored[k][1]) for k in item_ids]),
        measured=np.array(measured, float).reshape(-1, 2),
    )


def mask_subject(
    quality: np.ndarray,
    shown: np.ndarray,
    measured: np.ndarray,
    class_ids: list[int],
    least_dice: float,
) -> Subject:
    """The arrays are those of `_MaskCandidates`."""

    def doubt(forecast: np.ndarray) -> np.ndarray:
        return expit(_STEEPNESS * (least_dice - forecast) + _OFFSET)

    forecast = ErrorForecast.fitted(doubt(measured[:, 0]), measured[:, 1] < least_dice)
    miss_shares = np.where(shown, _WHOLLY_MISSED, 1)
    answers = DoubtedAnswers(doubt(quality), miss_shares, shown.sum(0), forecast)
    return Subject(None, class_ids, quality, answers)


_BY_KIND = {LabelKind.MASK: _of_masks, LabelKind.FINDINGS: _of_images}


def _goes_by_unlabelled(study: Study, version_id: int) -> bool:
    """With few labels, a model of whole images is familiar with some that it has not learned."""
    is_own = study.versions.all()[0].outcome is not Outcome.FROM_FILE
    has_few = len(study.versions.learned_from(version_id)) < MIN_OOD_POINTS
    return study.settings.spec.has_backbone and is_own and has_few
