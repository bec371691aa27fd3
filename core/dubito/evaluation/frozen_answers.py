"""The answers that a guarantee is about: how each kind is frozen, judged and accepted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dubito.decisions.bounds import Bound
from dubito.editing.findings import Findings, Presence, having, with_present
from dubito.editing.raster import resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import each_prediction
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.metrics.masks import overlap
from dubito.steps import Progress
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.guarantee_attempts import AttemptItem, SamplingPlan
from dubito.study.records import Item, LabelSubmission
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Status

_MASKS_AT_ONCE = 16


@dataclass(frozen=True)
class FrozenAnswers(ABC):
    study: Study
    plan: SamplingPlan

    @abstractmethod
    def freeze(self, item_ids: Sequence[int]) -> list[AttemptItem]:
        """What is stored of the version's answers when the attempt begins."""

    @abstractmethod
    def judge(self, checks: Sequence[AttemptItem], progress: Progress) -> tuple[set[int], int]:
        """The items that the model has right, and how many answers were accepted untouched."""

    @abstractmethod
    def errors_now(self, passed: Bound, counted_revision_id: int) -> tuple[int, int]:
        """Among the checks as they now stand, and among the other items where people looked."""

    @abstractmethod
    def accept(self, waiting: Sequence[AttemptItem], progress: Progress) -> int:
        """Store them as labels. Returns how many."""

    def _label(
        self, marks: np.ndarray | Findings, objects: np.ndarray | None = None
    ) -> LabelSubmission:
        return LabelSubmission(
            marks=marks,
            rater=f"Model version {self.plan.version_id}",
            origin=Origin.MODEL,
            choice=SelectionReason.GUARANTEE,
            version_id=self.plan.version_id,
            objects=objects,
        )


class _FrozenMasks(FrozenAnswers):
    """Only the version is kept, which predicts them again."""

    def freeze(self, item_ids: Sequence[int]) -> list[AttemptItem]:
        return [AttemptItem(item_id, None) for item_id in item_ids]

    def judge(self, checks: Sequence[AttemptItem], progress: Progress) -> tuple[set[int], int]:
        labels, dices = self.study.checks.answers([check.item_id for check in checks]), {}
        checks = [check for check in checks if check.item_id in labels]
        for done, (item, prediction) in enumerate(self._masks(checks)):
            if not progress(done, len(checks)):
                raise DubitoError("Stopped. The spot checks are kept.")
            raster = self.study.labels.raster(labels[item.id].revision_id)
            dices[item.id] = overlap(resized(prediction.mask, raster.shape), raster).mean_dice
        right = {item_id for item_id, dice in dices.items() if dice >= (self.plan.least_dice or 1)}
        return right, sum(dice == 1 for dice in dices.values())

    def errors_now(self, passed: Bound, counted_revision_id: int) -> tuple[int, int]:
        checks = self.study.guarantee_attempts.checks_above(passed.items)
        item_ids = [check.item_id for check in checks]
        answers = self.study.checks.answers(item_ids)
        amended = sum(
            answers[item.id].revision_id > counted_revision_id
            if item.id in answers
            else item.status is Status.OPEN
            for item in self.study.items.several(item_ids)
        )
        return min(passed.checks, passed.errors + amended), 0

    def accept(self, waiting: Sequence[AttemptItem], progress: Progress) -> int:
        labels, count = {}, 0
        for item, prediction in self._masks(waiting):
            if not progress(count, len(waiting)):
                break
            labels[item.id] = self._label(prediction.mask, prediction.objects)
            count += 1
            if len(labels) == _MASKS_AT_ONCE:
                self.study.labels.import_many(labels)
                labels.clear()
        self.study.labels.import_many(labels)
        return count

    def _masks(self, wanted: Sequence[AttemptItem]) -> Iterator[tuple[Item, MaskPrediction]]:
        task = task_for(self.study)
        model = task.restore(self.study.versions.get(self.plan.version_id))
        found = each_prediction(self.study, task, model, (k.item_id for k in wanted))
        for item, prediction in filter(None, found):
            if not isinstance(prediction, UnreadableFileError):
                yield item, prediction


class _FrozenFindings(FrozenAnswers):
    def freeze(self, item_ids: Sequence[int]) -> list[AttemptItem]:
        version = self.study.versions.get(self.plan.version_id)
        found = self.study.scores.probabilities(version.id, item_ids)
        if len(found) < len(item_ids):
            raise DubitoError("The model has just changed. Try again once it has scored the items.")
        decider = Decider(ClassifierConfig.from_stored(version.config), self.study.options.get())
        present = decider.present(np.array([found[k] for k in item_ids]))
        return [AttemptItem(k, list(ids)) for k, ids in zip(item_ids, present, strict=True)]

    def judge(self, checks: Sequence[AttemptItem], progress: Progress) -> tuple[set[int], int]:
        return {k for k, is_right in verdicts(self.study, checks).items() if is_right}, 0

    def errors_now(self, passed: Bound, counted_revision_id: int) -> tuple[int, int]:
        checks = self.study.guarantee_attempts.checks_above(passed.items)
        right = sum(verdicts(self.study, checks).values())
        overruled = verdicts(self.study, self.study.guarantee_attempts.overruled())
        return max(passed.errors, len(checks) - right), list(overruled.values()).count(False)

    def accept(self, waiting: Sequence[AttemptItem], progress: Progress) -> int:
        class_ids, exclusive = [c.id for c in self.study.classes], self.study.settings.exclusive
        items = self.study.items.several([k.item_id for k in waiting])
        intact = {item.id for item in items if _is_intact(item)}
        self.study.labels.import_many(
            {
                k.item_id: self._label(with_present(k.present or (), class_ids, exclusive))
                for k in waiting
                if k.item_id in intact
            }
        )
        return len(intact)


_BY_KIND: dict[LabelKind, type[FrozenAnswers]] = {
    LabelKind.MASK: _FrozenMasks,
    LabelKind.FINDINGS: _FrozenFindings,
}


def frozen_answers(study: Study, plan: SamplingPlan) -> FrozenAnswers:
    return _BY_KIND[study.settings.spec.label_kind](study, plan)


def reviewed(study: Study) -> dict[int, CurrentLabel]:
    return {k.item_id: k for k in study.labels.in_force() if k.origin not in UNREVIEWED}


def verdicts(study: Study, frozen: Sequence[AttemptItem]) -> dict[int, bool]:
    """Whether the frozen answer is right, for each whole image with a sure label."""
    labels, answered = reviewed(study), 1 if study.settings.exclusive else len(study.classes)
    return {
        item.item_id: having(label.findings, Presence.PRESENT) == item.present
        for item in frozen
        if (label := labels.get(item.item_id))
        and len(label.findings) == answered
        and not having(label.findings, Presence.UNSURE)
    }


def _is_intact(item: Item) -> bool:
    try:
        require_unchanged(item.image)
    except UnreadableFileError:
        return False
    return True
