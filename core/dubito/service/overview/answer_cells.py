"""Stored labels and predictions as cells, of which equal ones make one `BriefAnswer`."""

import json
from collections.abc import Hashable, Iterable, Mapping
from functools import cache, partial
from time import monotonic
from typing import Any

import numpy as np

from dubito.editing.findings import from_text, with_present
from dubito.editing.merges import merged_findings
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.scoring.graded_prediction import classes_by_stain
from dubito.service.overview import answers
from dubito.service.overview.answers import HIDDEN_ANSWER, NO_ANSWER, UNCHECKED_ANSWER, BriefAnswer
from dubito.service.session import Session
from dubito.study.cases.graded_markers import knows_grades
from dubito.study.records import Version

_MEASURING_SECONDS = 0.4
"""Of one reading. The masks that are left list only their classes until the next."""
HIDDEN, _UNCHECKED = "hidden", "unchecked"
_BLANKS = {None: NO_ANSWER, HIDDEN: HIDDEN_ANSWER, _UNCHECKED: UNCHECKED_ANSWER}
Percents = tuple[tuple[int, int], ...]


class _MeasuredMasks(dict[int, Percents]):
    """By revision, for as long as the study is open."""


class AnswerCells:
    def __init__(self, session: Session) -> None:
        self._study, self._measured = session.study, session.kept(_MeasuredMasks)
        self._deadline = 0.0
        self._knows_grades = cache(partial(knows_grades, self._study))

    def begin_reading(self) -> None:
        self._deadline = monotonic() + _MEASURING_SECONDS

    def of_labels(self, cells: dict[str, list[Any]]) -> list[Hashable]:
        """The text of findings, a mask's areas, or whether it is complete and its classes."""
        if not self._study.settings.spec.has_outlines:
            return cells["findings"]
        masks = zip(cells["revision_id"], cells["complete"], cells["class_ids"], strict=True)
        return [
            self._mask_cell(k, bool(complete), ids) if k else None for k, complete, ids in masks
        ]

    def _mask_cell(self, revision_id: int, is_complete: bool, class_ids: str) -> Hashable:
        if is_complete and revision_id not in self._measured and monotonic() < self._deadline:
            raster = self._study.labels.raster(revision_id)
            pixels = np.bincount(raster[raster > 0])
            self._measured[revision_id] = tuple(
                (int(k), round(100 * pixels[k] / raster.size)) for k in np.flatnonzero(pixels)
            )
        if revision_id in self._measured:
            return frozenset(self._measured[revision_id])
        return is_complete, class_ids

    def label(self, cell: Any) -> BriefAnswer:
        classes, merges = self._study.classes, self._study.class_list.merges
        if cell in _BLANKS:
            return _BLANKS[cell]
        if isinstance(cell, str):
            findings = merged_findings(from_text(cell), merges)
            return answers.of_findings(findings, classes, self._study.settings.exclusive)
        if isinstance(cell, frozenset):
            return answers.of_areas(dict(cell), classes)
        is_complete, class_ids = cell
        shown = {merges.get(k, k) for k in json.loads(class_ids)}
        return answers.of_unmeasured(shown, classes, is_complete)

    def of_predictions(
        self, cells: dict[str, list[Any]], versions: Mapping[int, Version]
    ) -> list[Hashable]:
        """The ids of the classes that are decided for, or a mask's areas."""
        found: list[Hashable] = [None] * len(cells["id"])
        version_ids, chances = np.array(cells["version_id"]), cells["probabilities"]
        for version in map(versions.__getitem__, set(cells["version_id"]) - {0}):
            rows = [k for k in np.flatnonzero(version_ids == version.id).tolist() if chances[k]]
            if not rows:
                continue
            probabilities = np.array([chances[k] for k in rows], float)
            theirs: Iterable[Hashable]
            if self._study.settings.spec.has_outlines:
                shown = [cells["shown_ids"][k] for k in rows]
                theirs = self._predicted_areas(version, probabilities, shown)
                if classes_by_stain(self._study):
                    markers = [cells["marker"][k] for k in rows]
                    theirs = map(partial(self._unless_ungraded, version), theirs, markers)
            else:
                config = ClassifierConfig.from_stored(version.config)
                decided = Decider(config, self._study.options.get()).present(probabilities)
                # A class can be remembered when its check comes. An area sways no outline.
                theirs = (
                    _UNCHECKED if cells["may_be_checked"][row] else present
                    for row, present in zip(rows, decided, strict=True)
                )
            for row, cell in zip(rows, theirs, strict=True):
                found[row] = cell
        return found

    def _predicted_areas(
        self, version: Version, shares: np.ndarray, shown: list[list[int] | None]
    ) -> Iterable[Hashable]:
        """A class's mean probability is the share of the item that it is expected to cover."""
        outputs, merges = np.array(version.config["class_ids"]), self._study.class_list.merges
        class_ids = np.unique(outputs[outputs > 0])
        percents = np.rint(100 * shares @ (outputs[:, None] == class_ids)).astype(int)
        for row, stored in zip(percents.tolist(), shown, strict=True):
            areas = zip(class_ids.tolist(), row, strict=True)
            if stored is None:  # Release 0.1.0 did not keep the classes that a mask shows.
                yield frozenset(area for area in areas if area[1])
            else:
                theirs = {merges.get(k, k) for k in stored}
                yield frozenset(area for area in areas if area[0] in theirs)

    def _unless_ungraded(self, version: Version, areas: Any, marker: str | None) -> Hashable:
        """Only their sum, until the version tells positive from negative under that marker."""
        if not areas or marker is None or self._knows_grades(version.id, marker):
            return areas
        return sum(percent for _, percent in areas)

    def prediction(self, cell: Any) -> BriefAnswer:
        classes, exclusive = self._study.classes, self._study.settings.exclusive
        if cell in _BLANKS:
            return _BLANKS[cell]
        if isinstance(cell, frozenset):
            return answers.of_areas(dict(cell), classes)
        if isinstance(cell, int):
            return answers.of_ungraded(cell)
        findings = with_present(cell, [c.id for c in classes], exclusive)
        return answers.of_findings(findings, classes, exclusive)


def is_unmeasured(cell: Hashable) -> bool:
    """Whether it is of a complete mask whose areas are still to be measured."""
    return isinstance(cell, tuple) and cell[0] is True
