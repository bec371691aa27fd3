"""The case in hand. A correction is worked out at once, and all else in the background."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

from PySide6.QtCore import QObject, QTimer, Signal

from dubito.geometry import Rect
from dubito.quantify.case_scorer import CaseScorer
from dubito.quantify.corrections import Correction
from dubito.quantify.protocol import Thresholds
from dubito.quantify.scored_case import ScoredCase
from dubito.scoring.case_loader import CaseLoader
from dubito.study.cases.cases import Case
from dubito.study.cases.signed_results import Result
from dubito.study.records import Item
from dubito.study.study import Study
from dubito_app.workers import Pool

_MIN_WAIT_SECONDS = 0.7
_WAIT_PER_WORK = 4
"""While fields come in, working out the case takes a fifth of the time at most."""


@dataclass(frozen=True)
class _Loaded:
    case: Case
    item: Item
    results: list[Result]
    sheet: ScoredCase
    cut_offs: tuple[float, ...]
    scorer: CaseScorer | None
    regraded: int = 0


class CaseSession(QObject):
    opened = Signal()
    changed = Signal()
    regraded = Signal(int)
    """How many other nuclei the corrections have given another grade."""

    def __init__(self, parent: QObject, study: Study, case_loader: CaseLoader) -> None:
        super().__init__(parent)
        self._study, self._case_loader = study, case_loader
        self._pool = Pool(self, threads=1)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        self._loading: Future[_Loaded | None] | None = None
        self._is_outdated = False
        self._took = 0.0
        self._waiting: list[Callable[[], object]] = []
        self._previewing: tuple[Thresholds, Rect] | None = None
        self.case: Case | None = None
        self.item: Item | None = None
        """All of the case's frame, as the canvas takes it."""
        self.results: list[Result] = []
        self.cut_offs: tuple[float, ...] = ()
        self.scorer: CaseScorer | None = None
        """None for a signed case."""
        self.sheet: ScoredCase | None = None

    @property
    def is_editable(self) -> bool:
        return self.scorer is not None and self._study.writable

    @property
    def is_settled(self) -> bool:
        return self._loading is None and not self._soon.isActive()

    def open(self, case: Case | None) -> None:
        self.case, self.scorer, self.sheet, self.results, self._waiting = case, None, None, [], []
        self.item, self._previewing = _whole_frame(self._study, case) if case else None, None
        self.opened.emit()
        self.changed.emit()
        self.reload()

    def reload(self) -> None:
        """After anything that the case rests on may have changed."""
        self._soon.stop()
        self._is_outdated = self._loading is not None
        if self._loading is None and self.case is not None:
            work = partial(self._load, self.case.id, self.scorer, self.sheet, self.results)
            self._loading = self._pool.run(work, partial(self._loaded, self.case.id, monotonic()))

    def reload_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(round(1000 * max(_MIN_WAIT_SECONDS, _WAIT_PER_WORK * self._took)))

    def when_settled(self, then: Callable[[], object]) -> None:
        """Once what is on screen follows from all that has been stored."""
        self._waiting = [then]
        self.reload()

    def preview(self, thresholds: Thresholds, view: Rect) -> None:
        self._previewing = thresholds, view
        if self.scorer is not None:
            self._show(self.scorer)

    def set_corrections(self, corrections: tuple[Correction, ...]) -> None:
        """They are on disk. What they teach follows once the person pauses."""
        if self.scorer is not None:
            self._show(CaseScorer(self.scorer.ground, corrections, self.scorer.placed, self.scorer))
            self._soon.stop()
            self.reload_soon()

    def set_hotspot(self, centre: tuple[float, float] | None) -> None:
        if (scorer := self.scorer) is not None:
            self._show(CaseScorer(scorer.ground, scorer.corrections, centre, scorer))

    def _show(self, scorer: CaseScorer) -> None:
        self.scorer = scorer
        if self._previewing and self._previewing[0] == scorer.ground.grading.thresholds:
            self._previewing = None
        self.sheet = scorer.previewed(*self._previewing) if self._previewing else scorer.sheet
        self.changed.emit()

    def _load(
        self,
        case_id: int,
        earlier: CaseScorer | None,
        shown: ScoredCase | None,
        known: list[Result],
    ) -> _Loaded | None:
        study = self._study
        if (case := study.cases.get(case_id)) is None:
            return None
        item, results = _whole_frame(study, case), study.results.of(case_id)
        if case.is_signed:
            is_shown = shown is not None and earlier is None and known == results
            sheet = shown if shown and is_shown else study.results.scored_case(results[-1])
            return _Loaded(case, item, results, sheet, results[-1].cut_offs, None)
        scorer = self._case_loader.scorer(case, earlier, earlier.corrections if earlier else None)
        return _Loaded(
            case,
            item,
            results,
            scorer.sheet,
            study.cases.protocol().cut_offs,
            scorer,
            _regraded(earlier, scorer),
        )

    def _loaded(self, case_id: int, began: float, future: Future[_Loaded | None]) -> None:
        self._loading, self._took = None, monotonic() - began
        loaded, is_outdated = future.result(), self._is_outdated
        if self.case is not None and self.case.id == case_id:
            if loaded is None:
                self.open(None)
                return
            self._previewing = self._previewing if is_outdated else None
            self._take(loaded)
        if is_outdated:
            self.reload()
        while self._waiting and self._loading is None:
            self._waiting.pop()()

    def _take(self, loaded: _Loaded) -> None:
        mine, is_other_image = (
            self.scorer,
            self.item is None or self.item.image != loaded.item.image,
        )
        self.case, self.results, self.cut_offs = loaded.case, loaded.results, loaded.cut_offs
        if is_other_image:
            self.item = loaded.item
            self.opened.emit()
        if (scorer := loaded.scorer) is None:
            self.scorer, self.sheet = None, loaded.sheet
            self.changed.emit()
        elif mine and (mine.corrections, mine.placed) != (scorer.corrections, scorer.placed):
            self._show(CaseScorer(scorer.ground, mine.corrections, mine.placed, scorer))
        else:
            self._show(scorer)
        if loaded.regraded:
            self.regraded.emit(loaded.regraded)


def _whole_frame(study: Study, case: Case) -> Item:
    item = study.items.first_of(case.image.id, case.frame)
    return replace(item, level0=case.image.bounds, image=replace(case.image, grid=None))


def _regraded(before: CaseScorer | None, after: CaseScorer) -> int:
    if before is None or before.corrections != after.corrections:
        return 0
    old, new = before.ground.grading, after.ground.grading
    if old == new or replace(old, on_positive=new.on_positive, on_counting=new.on_counting) != new:
        return 0
    pairs = zip(before.sheet.fields, after.sheet.fields, strict=False)
    return sum(
        int(((a.nuclei["grade"] != b.nuclei["grade"]) & b.nuclei["is_inside"]).sum())
        for a, b in pairs
        if len(a.nuclei) == len(b.nuclei)
    )
