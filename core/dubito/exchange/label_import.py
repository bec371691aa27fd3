"""Storing surveyed masks and outlines as labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dubito.editing.raster import BACKGROUND, UNPAINTED, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange import class_mapping
from dubito.exchange.import_rasters import Raster, from_mask, from_outlines
from dubito.exchange.import_survey import Survey
from dubito.exchange.options import Unmarked
from dubito.steps import Progress, unwatched
from dubito.study.records import Answer, Item, Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Choice, Origin

_LABELS_PER_TRANSACTION = 16
_NAMES_LISTED = 12


@dataclass
class ImportReport:
    labels: int = 0
    replaced: int = 0
    """Of the labels, those that took the place of an earlier one."""
    withdrawn: int = 0
    """Earlier imports in fields that the files now leave blank."""
    unchanged: int = 0
    partial: int = 0
    """Of the labels, those whose unmarked areas are not labelled."""
    without_area: int = 0
    problems: list[Problem] = field(default_factory=list)


class UnmappedClassesError(DubitoError):
    pass


def import_labels(
    study: Study,
    survey: Survey,
    rater: str,
    mapping: Mapping[str, int] | None = None,
    unmarked: Unmarked | None = None,
    progress: Progress = unwatched,
) -> ImportReport:
    """Without `unmarked`, it is background in masks and COCO, and not labelled in the others."""
    given, names = mapping or {}, survey.class_names()
    told = class_mapping.resolved(
        names, {k: v for k, v in given.items() if k != class_mapping.ANY}, {}
    )
    plain = class_mapping.namesakes(names, study.classes) | told
    targets = (
        class_mapping.resolved(names, given, class_mapping.lone_name(names, study.classes)) | plain
    )
    if unknown := sorted(names.keys() - targets.keys()):
        listed = ", ".join(f"“{name}”" for name in unknown[:_NAMES_LISTED])
        more = f" and {len(unknown) - _NAMES_LISTED} more" * (len(unknown) > _NAMES_LISTED)
        raise UnmappedClassesError(
            f"Nothing was imported, since the study has no class for {listed}{more}."
        )

    def rest(exhaustive: bool) -> int:
        background = exhaustive if unmarked is None else unmarked is Unmarked.BACKGROUND
        return BACKGROUND if background else UNPAINTED

    jobs = [
        *((m.path, partial(from_mask, study, m, given, rest(True))) for m in survey.masks),
        *(
            (o.path, partial(from_outlines, study, o, targets, rest(o.exhaustive)))
            for o in survey.outlines.values()
        ),
    ]
    report = ImportReport(problems=[*survey.problems])
    report.without_area = sum(len(o.shapes) for o in survey.outlines.values()) - names.total()
    taken: set[int] = set()
    for done, (path, rasters) in enumerate(jobs):
        try:
            if not _store(
                study, rasters(), rater, taken, report, partial(progress, done, len(jobs))
            ):
                break
        except UnreadableFileError as error:
            report.problems.append(Problem(path, str(error)))
    return report


def _store(
    study: Study,
    rasters: Iterator[Raster],
    rater: str,
    taken: set[int],
    report: ImportReport,
    go_on: partial[bool],
) -> bool:
    waiting: dict[int, Answer] = {}
    try:
        for raster in rasters:
            item = raster.item
            if not go_on():
                return False
            if raster.class_ids.max() < 0:
                report.withdrawn += _withdraw_earlier_import(study, item, rater)
                continue
            if item.id in taken:
                raise UnreadableFileError("Another of these files already labels that image.")
            taken.add(item.id)
            answer = Answer(
                raster.class_ids, rater, Origin.IMPORTED, Choice.IMPORT, objects=raster.objects
            )
            if _already_has(study, raster, rater) or _is_own_export(study, raster):
                report.unchanged += 1
                continue
            if item.origin is Origin.MODEL:
                # It was most likely exported, and corrected in another program.
                version_id = study.labels.history(item.id)[-1].version_id
                answer = replace(answer, origin=Origin.ACCEPTED, version_id=version_id)
            waiting[item.id] = answer
            report.labels += 1
            report.replaced += item.revision_id is not None
            report.partial += bool((raster.class_ids == UNPAINTED).any())
            if len(waiting) >= _LABELS_PER_TRANSACTION:
                study.labels.bring_in(waiting)
                waiting.clear()
    finally:
        study.labels.bring_in(waiting)
    return True


def _withdraw_earlier_import(study: Study, item: Item, rater: str) -> bool:
    """An outline that was deleted from a file goes from all its fields. People's labels stay."""
    latest = study.labels.history(item.id)[-1] if item.revision_id else None
    if latest is None or (latest.origin, latest.rater) != (Origin.IMPORTED, rater.strip()):
        return False
    study.labels.withdraw(item.id, rater)
    return True


def _is_own_export(study: Study, raster: Raster) -> bool:
    """What began as a prediction must not come back as independent work."""
    item = raster.item
    if item.revision_id is None or item.origin not in (Origin.MODEL, Origin.ACCEPTED):
        return False
    ours = resized(study.labels.raster(item.revision_id), raster.class_ids.shape)
    return np.array_equal(ours.clip(0), raster.class_ids.clip(0))


def _already_has(study: Study, raster: Raster, rater: str) -> bool:
    """Importing a folder twice must not bury the corrections that people made in between."""
    if (item := raster.item).revision_id is None:
        return False
    imported = [r for r in study.labels.history(item.id) if r.origin is Origin.IMPORTED]
    if not imported or imported[-1].rater != rater.strip():
        return False
    objects = study.labels.objects(imported[-1].id)
    same_objects = np.array_equal(np.asarray(objects), np.asarray(raster.objects))
    return same_objects and np.array_equal(study.labels.raster(imported[-1].id), raster.class_ids)
