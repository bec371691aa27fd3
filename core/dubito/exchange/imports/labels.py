"""Storing surveyed masks and outlines as labels."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from dubito.editing.raster import UNPAINTED, classes_in, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.annotations.shapes import ShapeKind
from dubito.exchange.imports.attribution import Attribution, Attributor, ImportCounts
from dubito.exchange.imports.plan import ImportPlan, Raster
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import ImportChoices
from dubito.steps import Progress, unwatched
from dubito.study.records import Item, LabelSubmission, Problem, Revision
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason

_LABELS_PER_TRANSACTION = 16
_NAMES_LISTED = 12


@dataclass
class ImportReport(ImportCounts):
    withdrawn: int = 0
    """Earlier imports in fields that the files now leave blank."""
    partial: int = 0
    """Labels whose unmarked areas are not labelled."""
    without_area: int = 0
    boxes: int = 0
    surrounding: int = 0
    """Cores of an array, and regions that cells were sought in."""
    guesses: dict[str, str] = field(default_factory=dict)
    """The class that a lone name of the files was taken for."""
    lost_classes: list[str] = field(default_factory=list)
    """Those that the replaced labels had, and the new ones lack."""


class UnmappedClassesError(DubitoError):
    pass


def import_labels(
    study: Study,
    survey: ImportSurvey,
    rater: str,
    choices: ImportChoices | None = None,
    progress: Progress = unwatched,
) -> ImportReport:
    """`rater` made whatever does not name its own maker."""
    plan = ImportPlan(study, survey, choices or ImportChoices())
    if unknown := plan.unmapped_names():
        listed = ", ".join(f"“{name}”" for name in unknown[:_NAMES_LISTED])
        more = f" and {len(unknown) - _NAMES_LISTED} more" if len(unknown) > _NAMES_LISTED else ""
        raise UnmappedClassesError(
            f"Nothing was imported, since the study has no class for {listed}{more}."
        )
    report = _begun_report(survey, plan)
    names = {study_class.id: study_class.name for study_class in study.classes}
    report.guesses = {name: names[target] for name, target in plan.guesses().items()}
    importer, jobs = _Importer(study, rater, report), _jobs(plan, report)
    try:
        for done, (path, rasters) in enumerate(jobs):
            try:
                for raster in rasters():
                    if not progress(done, len(jobs)):
                        return report
                    importer.take(raster)
            except UnreadableFileError as error:
                report.problems.append(Problem(path, str(error)))
    finally:
        importer.store()
    lost = importer.earlier_classes - importer.new_classes
    report.lost_classes = [name for class_id, name in names.items() if class_id in lost]
    return report


def _begun_report(survey: ImportSurvey, plan: ImportPlan) -> ImportReport:
    shapes = [shape for found in survey.outlines for shape in found.shapes]
    with_area = Counter(shape.kind for shape in shapes if shape.geometry.area)
    boxes = with_area[ShapeKind.BOX]
    return ImportReport(
        without_area=sum(not s.geometry.area and s.kind is not ShapeKind.BOX for s in shapes),
        boxes=boxes,
        surrounding=with_area.total() - boxes - plan.outline_names.total(),
        problems=[*survey.problems],
    )


def _jobs(
    plan: ImportPlan, report: ImportReport
) -> list[tuple[Path, Callable[[], Iterator[Raster]]]]:
    """Outlines and a mask of one image contradict each other, unless both are an export's."""
    masks = {group[0][0].image.id: group[0][0] for group in plan.mask_groups}
    jobs: list[tuple[Path, Callable[[], Iterator[Raster]]]] = []
    contested = set()
    for outlines in plan.outline_groups:
        first = outlines[0][0]
        if (mask := masks.get(first.image.id)) is None:
            jobs.append((first.path, partial(plan.from_outlines, outlines)))
        elif not (mask.sources and first.records):
            contested.add(first.image.id)
            reason = f"“{mask.path.name}” labels the same image. Import one of the two."
            report.problems.append(Problem(first.path, reason))
    for group in plan.mask_groups:
        if group[0][0].image.id not in contested:
            jobs.append((group[0][0].path, partial(plan.from_masks, group)))
    return jobs


class _Importer:
    def __init__(self, study: Study, rater: str, report: ImportReport) -> None:
        self._labels, self._rater, self._report = study.labels, rater.strip(), report
        self._attributor = Attributor(study, rater)
        self._import_id = study.labels.next_import_id()
        self._taken: set[int] = set()
        self.earlier_classes: set[int] = set()
        self.new_classes: set[int] = set()
        """Of the labels that take the place of the same rater's."""
        self._waiting: list[tuple[Item, LabelSubmission]] = []

    def take(self, raster: Raster) -> None:
        item = raster.item
        history = self._labels.history(item.id)
        if raster.class_ids.max() < 0:
            self._report.withdrawn += self._withdraw_earlier_import(item, history)
            return
        if item.id in self._taken:
            raise UnreadableFileError("Another of these files already labels that image.")
        self._taken.add(item.id)
        maker = self._attributor.attribute(raster.sources)
        own = [r for r in history if r.rater == maker.rater]
        own = [r for r in own if r.id == item.revision_id or r.is_opinion]
        if own and raster.only_classes:
            earlier = resized(self._labels.raster(own[-1].id), raster.class_ids.shape)
            is_other = (earlier > 0) & ~np.isin(earlier, list(raster.only_classes))
            if (kept := is_other & (raster.class_ids <= 0)).any():
                raster = replace(raster, class_ids=np.where(kept, earlier, raster.class_ids))
                maker = maker.building_on(own[-1])
        if self._is_known(raster, maker, history):
            self._report.unchanged += 1
            return
        if item.origin is Origin.MODEL and not raster.sources:
            # It was most likely exported, and corrected in another program.
            version_id = next(r.version_id for r in history if r.id == item.revision_id)
            maker = replace(maker, origin=Origin.ACCEPTED, version_id=version_id)
        if own:
            self.earlier_classes.update(*self._labels.class_ids([own[-1].id]))
            self.new_classes.update(classes_in(raster.class_ids))
        self._waiting.append((item, maker.answer(raster.class_ids, raster.objects)))
        self._report.partial += bool((raster.class_ids == UNPAINTED).any())
        if len(self._waiting) >= _LABELS_PER_TRANSACTION:
            self.store()

    def store(self) -> None:
        waiting, self._waiting = self._waiting, []
        answers = {item.id: answer for item, answer in waiting}
        current = self._labels.import_many(answers, self._import_id)
        for item, answer in waiting:
            self._report.count(answer, item.id in current, item.revision_id is not None)

    def _withdraw_earlier_import(self, item: Item, history: list[Revision]) -> bool:
        """An outline that was deleted from a file goes from all its fields. Other labels stay."""
        if item.revision_id is None or history[-1].id != item.revision_id:
            return False
        if (history[-1].origin, history[-1].rater) != (Origin.IMPORTED, self._rater):
            return False
        self._labels.withdraw(item.id, self._rater)
        return True

    def _is_known(self, raster: Raster, maker: Attribution, history: list[Revision]) -> bool:
        """Importing again must not bury later corrections, nor make a model's answer a person's."""
        item, history = raster.item, [r for r in history if not r.is_withdrawal]
        if maker.is_export:
            theirs = [r for r in history if r.rater == maker.rater]
            if maker.origin in UNREVIEWED:
                theirs = [r for r in history if r.origin in UNREVIEWED]
            elif item.revision_id is None:
                return False
            is_outdated = any(maker.is_older_than(revision) for revision in theirs)
            return is_outdated or any(self._has_marks(revision, raster) for revision in theirs)
        # Any blank mask looks like any other, so only the one in force counts as a copy.
        is_blank = raster.class_ids.max() == 0
        led = [r for r in history if r.origin in (Origin.ACCEPTED, *UNREVIEWED)]
        if any(self._has_marks(r, raster) for r in led if r.id == item.revision_id or not is_blank):
            return True
        imported = [
            r for r in history if r.choice is SelectionReason.IMPORT and r.rater == maker.rater
        ]
        if not imported or item.revision_id is None:
            return False
        last = imported[-1].id
        same_objects = np.array_equal(
            np.asarray(self._labels.objects(last)), np.asarray(raster.objects)
        )
        return same_objects and np.array_equal(self._labels.raster(last), raster.class_ids)

    def _has_marks(self, revision: Revision, raster: Raster) -> bool:
        ours = self._labels.raster(revision.id)
        return np.array_equal(ours.clip(0), resized(raster.class_ids, ours.shape).clip(0))
