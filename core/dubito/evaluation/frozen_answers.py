"""The answers that a guarantee is about: how each kind is judged and accepted."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dubito.editing.findings import Findings, Presence, by_model, truth_table, with_present
from dubito.editing.raster import blank, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import each_prediction
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.metrics.masks import overlap
from dubito.steps import Progress
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.guarantee_attempts import AttemptItem, GuaranteeAttempt, MaskComparison
from dubito.study.records import Item, LabelSubmission
from dubito.study.study import Study
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason

_MASKS_AT_ONCE = 16


@dataclass(frozen=True)
class Judgement:
    """What a person's label says of a frozen answer. Each field holds class ids."""

    wrong: frozenset[int]
    """For a mask, all or none."""
    missed: frozenset[int]
    unanswered: frozenset[int]

    def is_wrong(self, finding_id: int | None) -> bool:
        return bool(self.wrong) if finding_id is None else finding_id in self.wrong

    def is_answered(self, finding_id: int | None) -> bool:
        return not self.unanswered if finding_id is None else finding_id not in self.unanswered


@dataclass(frozen=True)
class FrozenAnswers(ABC):
    study: Study
    attempt: GuaranteeAttempt

    @cached_property
    def _in_force(self) -> dict[int, CurrentLabel]:
        """People's labels."""
        return {k.item_id: k for k in self.study.labels.in_force() if k.origin not in UNREVIEWED}

    @cached_property
    def _blind(self) -> dict[int, CurrentLabel]:
        """The answers to the spot checks."""
        return self.study.checks.answers(self.attempt.plan.check_ids)

    @cached_property
    def _current(self) -> dict[int, CurrentLabel]:
        """With the findings that were accepted for items that are still open."""
        return {label.item_id: label for label in self.study.labels.current()}

    @property
    def is_on_crops(self) -> bool:
        """Whether any spot check was drawn on a crop, so that all are judged on theirs."""
        return any(label.is_crop for label in self._blind.values())

    @abstractmethod
    def own_label(self, item: AttemptItem) -> CurrentLabel | None:
        """A person's answer, by which the item is judged."""

    @abstractmethod
    def judge(self, frozen: Sequence[AttemptItem], progress: Progress) -> dict[int, Judgement]:
        """By item id, for those that a person has labelled."""

    @abstractmethod
    def accept(
        self, waiting: Sequence[tuple[AttemptItem, Collection[int | None]]], progress: Progress
    ) -> int:
        """Store each item's answers for those findings, None being all. Returns how many."""

    def is_accepted(self, item: AttemptItem, finding_id: int | None) -> bool:
        """Whether the frozen answer stands as the model's."""
        if finding_id is None or (label := self._current.get(item.item_id)) is None:
            return item.is_accepted
        finding = label.findings.get(finding_id)
        return (
            finding is not None
            and (item.is_accepted or finding.by_model)
            and (finding.presence is Presence.PRESENT) == (finding_id in (item.present or ()))
        )

    def _label(
        self, marks: np.ndarray | Findings, objects: np.ndarray | None = None
    ) -> LabelSubmission:
        return LabelSubmission(
            marks=marks,
            rater=f"Model version {self.attempt.plan.version_id}",
            origin=Origin.MODEL,
            choice=SelectionReason.GUARANTEE,
            version_id=self.attempt.plan.version_id,
            objects=objects,
        )


class _FrozenMasks(FrozenAnswers):
    """Only the version is kept, which predicts them again."""

    def own_label(self, item: AttemptItem) -> CurrentLabel | None:
        """Correcting a prediction flatters it, so that neither answers nor amends a blind check."""
        label = self._in_force.get(item.item_id)
        if item.is_check and (self.attempt.plan.is_blind or not label):
            return self._blind.get(item.item_id)
        return label if label and label.complete else None

    def judge(self, frozen: Sequence[AttemptItem], progress: Progress) -> dict[int, Judgement]:
        labels = {k.item_id: label for k in frozen if (label := self.own_label(k))}
        compared = {
            k.item_id: k.comparison
            for k in frozen
            if k.item_id in labels
            and k.comparison
            and k.comparison.revision_id == labels[k.item_id].revision_id
        }
        due, fresh = [k for k in labels if k not in compared], {}
        cropped = self._blind.keys() if self.is_on_crops else ()
        for done, (item, prediction) in enumerate(self._masks(due)):
            if not progress(done, len(due)):
                raise DubitoError("Stopped. The spot checks are kept.")
            fresh[item.id] = compare_mask(
                self.study, item, labels[item.id], prediction, item.id in cropped
            )
        if self.study.writable:
            self.study.guarantee_attempts.keep_comparisons(self.attempt.id, fresh)
        return {k: self._judgement(found) for k, found in (compared | fresh).items()}

    def accept(
        self, waiting: Sequence[tuple[AttemptItem, Collection[int | None]]], progress: Progress
    ) -> int:
        labels, count = {}, 0
        for item, prediction in self._masks([item.item_id for item, _ in waiting]):
            if not progress(count, len(waiting)):
                break
            labels[item.id] = self._label(prediction.mask, prediction.objects)
            count += 1
            if len(labels) == _MASKS_AT_ONCE:
                self.study.labels.import_many(labels)
                labels.clear()
        self.study.labels.import_many(labels)
        return count

    def _judgement(self, found: MaskComparison) -> Judgement:
        every, none = frozenset(c.id for c in self.study.classes), frozenset[int]()
        is_wrong = found.dice < (self.attempt.plan.least_dice or 1)
        return Judgement(every if is_wrong else none, frozenset(found.missed), none)

    def _masks(self, item_ids: Sequence[int]) -> Iterator[tuple[Item, MaskPrediction]]:
        return predicted_masks(self.study, self.attempt.plan.version_id, item_ids)


def predicted_masks(
    study: Study, version_id: int, item_ids: Sequence[int]
) -> Iterator[tuple[Item, MaskPrediction]]:
    """Less those that cannot be read."""
    if not item_ids:
        return
    task = task_for(study)
    model = task.restore(study.versions.get(version_id))
    for item, prediction in filter(None, each_prediction(study, task, model, item_ids)):
        if not isinstance(prediction, UnreadableFileError):
            yield item, prediction


def compare_mask(
    study: Study, item: Item, label: CurrentLabel, prediction: MaskPrediction, on_crop: bool
) -> MaskComparison:
    """With `on_crop`, a whole label counts only where the item would have been checked."""
    raster = study.labels.raster(label.revision_id)
    if on_crop and not label.is_crop and (crops := study.items.crops(item.id)):
        whole, raster = raster, blank(raster.shape)
        inside = crops[0].in_raster(item.level0, raster.shape).slices
        raster[inside] = whole[inside]
    mask = resized(prediction.mask, raster.shape)
    missed = np.setdiff1d(raster[raster > 0], mask[raster >= 0])
    return MaskComparison(label.revision_id, overlap(mask, raster).mean_dice, missed.tolist())


class _FrozenFindings(FrozenAnswers):
    def own_label(self, item: AttemptItem) -> CurrentLabel | None:
        """Only a blind answer can confirm the model. Once all are counted, any can amend one."""
        is_counting = item.is_check and not self.attempt.passed
        return (self._blind if is_counting else self._in_force).get(item.item_id)

    def judge(self, frozen: Sequence[AttemptItem], progress: Progress) -> dict[int, Judgement]:
        labelled = [(k, label) for k in frozen if (label := self.own_label(k))]
        class_ids, judgements = [c.id for c in self.study.classes], {}
        findings = [label.findings for _, label in labelled]
        table = truth_table(findings, class_ids, self.study.settings.exclusive)
        for (item, _), row in zip(labelled, table.tolist(), strict=True):
            said = set(item.present or ())
            known = {k: bool(cell) for k, cell in zip(class_ids, row, strict=True) if cell >= 0}
            wrong = frozenset(k for k, is_present in known.items() if is_present != (k in said))
            judgements[item.item_id] = Judgement(
                wrong, wrong - said, frozenset(class_ids) - known.keys()
            )
        return judgements

    def accept(
        self, waiting: Sequence[tuple[AttemptItem, Collection[int | None]]], progress: Progress
    ) -> int:
        """An item with only some of its findings stays open for the others."""
        class_ids, exclusive = [c.id for c in self.study.classes], self.study.settings.exclusive
        items = self.study.items.several([item.item_id for item, _ in waiting])
        intact, labels, count = {item.id for item in items if _is_intact(item)}, {}, 0
        for item, finding_ids in waiting:
            if item.item_id not in intact:
                continue
            answers = with_present(item.present or (), class_ids, exclusive)
            if None not in finding_ids:
                earlier = self._current.get(item.item_id)
                answers = {
                    **(by_model(earlier.findings) if earlier else {}),
                    **{k: f for k, f in answers.items() if k in finding_ids},
                }
                is_part = len(answers) < len(class_ids)
                answers = {k: replace(f, by_model=is_part) for k, f in answers.items()}
            labels[item.item_id] = self._label(answers)
            count += len(finding_ids)
        self.study.labels.import_many(labels)
        return count


_BY_KIND: dict[LabelKind, type[FrozenAnswers]] = {
    LabelKind.MASK: _FrozenMasks,
    LabelKind.FINDINGS: _FrozenFindings,
}


def frozen_answers(study: Study, attempt: GuaranteeAttempt) -> FrozenAnswers:
    return _BY_KIND[study.settings.spec.label_kind](study, attempt)


def _is_intact(item: Item) -> bool:
    try:
        require_unchanged(item.image)
    except UnreadableFileError:
        return False
    return True
