"""Changes to the case in hand. Each is stored before it shows, and can be undone."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from PySide6.QtCore import QObject, Signal
from shapely import Geometry

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.case_scorer import CaseScorer
from dubito.quantify.corrections import Correction
from dubito.quantify.grading import IGNORED
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.rois import Region
from dubito.scoring.manual_nucleus import nucleus_at
from dubito.study.cases.cases import Case, with_regions
from dubito.study.study import Study
from dubito_app.window.preferences import Preferences
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.workers import Pool

MAX_AT_ONCE = 500


class _Step(NamedTuple):
    do: Callable[[], None]
    undo: Callable[[], None]


class CaseEditor(QObject):
    refused = Signal(str)
    made = Signal()
    regions_changed = Signal()

    def __init__(self, case_session: CaseSession, study: Study, preferences: Preferences) -> None:
        super().__init__(case_session)
        self._case_session, self._study, self._preferences = case_session, study, preferences
        self._pool = Pool(self, threads=1)
        self._steps: dict[int, tuple[list[_Step], list[_Step]]] = {}
        """By case: those that can be undone, and redone."""

    @property
    def can_undo(self) -> bool:
        return self._case_session.is_editable and bool(self._stacks[0])

    @property
    def can_redo(self) -> bool:
        return self._case_session.is_editable and bool(self._stacks[1])

    def undo(self) -> None:
        done, undone = self._stacks
        if self._attempt(done[-1].undo):
            undone.append(done.pop())
        self.made.emit()

    def redo(self) -> None:
        done, undone = self._stacks
        if self._attempt(undone[-1].do):
            done.append(undone.pop())
        self.made.emit()

    def flip(self, nucleus: np.ndarray) -> None:
        """One that does not count comes back, with the grade of its stain."""
        if nucleus["grade"][0] == IGNORED and (sheet := self._case_session.sheet):
            is_positive = nucleus["stains"][0, 1] >= sheet.score.basis.thresholds[0]
        else:
            is_positive = nucleus["grade"][0] == 0
        self.correct(nucleus, Verdict.POSITIVE if is_positive else Verdict.NEGATIVE)

    def correct(self, nuclei: np.ndarray, verdict: Verdict) -> None:
        case, scorer = self._in_hand
        if scorer.ground.grading.stains is None and verdict is Verdict.POSITIVE:
            verdict = Verdict.NEGATIVE
        made = [scorer.correction(nuclei[k : k + 1], verdict) for k in range(len(nuclei))]
        self._make(_Step(partial(self._add, case, made), partial(self._take_back, case, len(made))))

    def ignore_within(self, shape: Geometry) -> None:
        left, top, right, bottom = map(int, shape.bounds)
        rows = self._in_hand[1].sheet.nuclei(Rect.between(left, top, right + 1, bottom + 1))
        rows = rows[rows["is_inside"] & (rows["grade"] != IGNORED)]
        rows = rows[shapely.intersects_xy(shape, centroids(rows))]
        if len(rows) > MAX_AT_ONCE:
            self.refused.emit(
                f"That is {len(rows):,} nuclei. Exclude so large an area as a region."
            )
        elif len(rows):
            self.correct(rows, Verdict.IGNORED)

    def add_nucleus(self, x: float, y: float) -> None:
        (case, scorer), item = self._in_hand, self._case_session.item
        number = scorer.sheet.field_at(x, y)
        if item is None or number is None or scorer.ground.fields[number].found is None:
            self.refused.emit("This place has not been counted, so no nucleus can be added here.")
            return
        if not scorer.ground.zones.holds(scorer.ground.fields[number].level0, x, y):
            self.refused.emit("This place is outside the regions that are scored.")
            return

        def outlined(future: Future[np.ndarray]) -> None:
            sheet, nucleus = self._case_session.sheet, future.result()
            is_still_open = self._case_session.is_editable and self._in_hand[0].id == case.id
            if sheet and is_still_open and sheet.nucleus_at(*centroids(nucleus)[0]) is None:
                is_positive = scorer.ground.grading.untaught(nucleus)[0][0, 0] >= 0
                self.correct(nucleus, Verdict.POSITIVE if is_positive else Verdict.NEGATIVE)

        near = scorer.sheet.nuclei(Rect(int(x), int(y), 1, 1))
        self._pool.run(lambda: nucleus_at(self._study.image_of(item), x, y, near), outlined)

    def add_region(self, shape: Geometry, includes: bool) -> None:
        name = "Region" if includes else "Excluded"
        self._set_regions(with_regions(self._regions, [Region(0, name, includes, shape)]))

    def cut_hole(self, shape: Geometry, includes: bool) -> None:
        """In every region of that kind. One that is wholly covered goes."""
        cut = [
            replace(r, geometry=r.geometry.difference(shape))
            if r.includes == includes and r.geometry.intersects(shape)
            else r
            for r in self._regions
        ]
        self._set_regions([region for region in cut if region.geometry.area])

    def remove_region(self, region_id: int) -> None:
        self._set_regions([region for region in self._regions if region.id != region_id])

    def rename_region(self, region_id: int, name: str) -> None:
        name = " ".join(name.split())[:100]
        self._set_regions(
            [replace(r, name=name) if name and r.id == region_id else r for r in self._regions]
        )

    def place_hotspot(self, centre: tuple[float, float] | None) -> None:
        case = self._in_hand[0]

        def place(where: tuple[float, float] | None) -> None:
            self._study.cases.place_hotspot(case.id, where)
            self._case_session.set_hotspot(where)

        stored = self._study.cases.get(case.id)
        self._make(
            _Step(partial(place, centre), partial(place, stored.hotspot if stored else None))
        )

    def forget(self) -> None:
        """After something else may have changed what the steps would put back."""
        self._steps.clear()

    @property
    def _in_hand(self) -> tuple[Case, CaseScorer]:
        if self._case_session.case is None or self._case_session.scorer is None:
            raise DubitoError("This case is signed, or is still being read.")
        return self._case_session.case, self._case_session.scorer

    @property
    def _regions(self) -> tuple[Region, ...]:
        return self._study.cases.regions(self._in_hand[0].id)

    @property
    def _stacks(self) -> tuple[list[_Step], list[_Step]]:
        return self._steps.setdefault(
            self._case_session.case.id if self._case_session.case else 0, ([], [])
        )

    def _set_regions(self, wanted: Sequence[Region]) -> None:
        case, before = self._in_hand[0], self._regions

        def store(regions: Sequence[Region]) -> None:
            self._study.cases.set_regions(case.id, regions)
            self._case_session.reload()
            self.regions_changed.emit()

        if tuple(wanted) != before:
            self._make(_Step(partial(store, wanted), partial(store, before)))

    def _add(self, case: Case, made: list[Correction]) -> None:
        self._study.corrections.add(case.id, made, self._preferences.rater)
        self._case_session.set_corrections((*self._in_hand[1].corrections, *made))

    def _take_back(self, case: Case, count: int) -> None:
        self._study.corrections.take_back(case.id, count)
        self._case_session.set_corrections(self._in_hand[1].corrections[:-count])

    def _make(self, step: _Step) -> None:
        done, undone = self._stacks
        if self._attempt(step.do):
            done.append(step)
            undone.clear()
            self.made.emit()

    def _attempt(self, change: Callable[[], None]) -> bool:
        try:
            change()
        except DubitoError as error:
            self.refused.emit(f"That was not saved. {error}")
            return False
        return True
