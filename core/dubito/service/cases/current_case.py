"""The case in hand, as it is shown. A correction is worked out at once, and all else by loading."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.case_scorer import CaseScorer
from dubito.quantify.corrections import Correction
from dubito.quantify.protocol import Thresholds
from dubito.quantify.scored_case import ScoredCase
from dubito.scoring.case_loader import CaseLoader
from dubito.service.session import Session
from dubito.study.cases.cases import Case
from dubito.study.cases.signed_results import Result
from dubito.study.records import Item

__all__ = ["Case", "CurrentCase", "LoadedCase"]


@dataclass(frozen=True, kw_only=True)
class LoadedCase:
    case: Case
    item: Item
    results: list[Result]
    scored: ScoredCase
    cut_offs: tuple[float, ...]
    scorer: CaseScorer | None = None
    regraded: int = 0
    """How many other nuclei the corrections have given another grade."""


class CurrentCase:
    def __init__(self, session: Session) -> None:
        self._study = session.study
        self.loader = CaseLoader(session.study)
        self.kind = self.loader.roles.kind
        self._previewing: tuple[Thresholds, Rect] | None = None
        self.case: Case | None = None
        self.item: Item | None = None
        """All of the case's frame, as the canvas takes it."""
        self.results: list[Result] = []
        self.cut_offs: tuple[float, ...] = ()
        self.scorer: CaseScorer | None = None
        """None for a signed case."""
        self.scored: ScoredCase | None = None

    @property
    def case_id(self) -> int | None:
        return self.case.id if self.case else None

    @property
    def is_editable(self) -> bool:
        return self.scorer is not None and self._study.writable

    @property
    def is_signed(self) -> bool:
        return self.case is not None and self.case.is_signed

    def require_unsigned(self) -> tuple[Case, CaseScorer]:
        if self.case is None or self.scorer is None:
            raise DubitoError("This case is signed, or is still being read.")
        return self.case, self.scorer

    def select(self, case_id: int | None) -> None:
        """It has no scores until it is loaded."""
        self.case = None if case_id is None else self._study.cases.get(case_id)
        self.item = self._whole_frame(self.case) if self.case else None
        self.scorer, self.scored, self.results, self._previewing = None, None, [], None

    def reload(self) -> None:
        """After anything that the case rests on may have changed."""
        self.take(self.prepare_loading()())

    def prepare_loading(self) -> Callable[[], LoadedCase | None]:
        """The slow half of `reload`, which any thread may run. None if the case is gone."""
        return partial(self._load, self.case_id, self.scorer, self.scored, self.results)

    def take(self, loaded: LoadedCase | None, keep_preview: bool = False) -> None:
        """The quick half. Corrections that were made in between stay."""
        if loaded is None:
            self.select(None)
            return
        self.case, self.results, self.cut_offs = loaded.case, loaded.results, loaded.cut_offs
        if self.item is None or self.item.image != loaded.item.image:
            self.item = loaded.item
        if not keep_preview:
            self._previewing = None
        mine, scorer = self.scorer, loaded.scorer
        if scorer is None:
            self.scorer, self.scored = None, loaded.scored
        elif mine and (mine.corrections, mine.placed) != (scorer.corrections, scorer.placed):
            self._show(CaseScorer(scorer.inputs, mine.corrections, mine.placed, scorer))
        else:
            self._show(scorer)

    def preview(self, thresholds: Thresholds, view: Rect) -> None:
        self._previewing = thresholds, view
        if self.scorer is not None:
            self._show(self.scorer)

    def set_corrections(self, corrections: tuple[Correction, ...]) -> None:
        """They are on disk. Their effect on other nuclei follows with the next loading."""
        if (scorer := self.scorer) is not None:
            self._show(CaseScorer(scorer.inputs, corrections, scorer.placed, scorer))

    def set_hotspot(self, centre: tuple[float, float] | None) -> None:
        if (scorer := self.scorer) is not None:
            self._show(CaseScorer(scorer.inputs, scorer.corrections, centre, scorer))

    def _show(self, scorer: CaseScorer) -> None:
        self.scorer = scorer
        if self._previewing and self._previewing[0] == scorer.inputs.grading.thresholds:
            self._previewing = None
        self.scored = (
            scorer.previewed(*self._previewing) if self._previewing else scorer.scored_case
        )

    def _load(
        self,
        case_id: int | None,
        earlier: CaseScorer | None,
        shown: ScoredCase | None,
        known: list[Result],
    ) -> LoadedCase | None:
        study = self._study
        if case_id is None or (case := study.cases.get(case_id)) is None:
            return None
        results = study.results.of(case_id)
        loaded = partial(LoadedCase, case=case, item=self._whole_frame(case), results=results)
        if case.is_signed:
            is_shown = earlier is None and known == results
            scored = shown if shown and is_shown else study.results.scored_case(results[-1])
            return loaded(scored=scored, cut_offs=results[-1].cut_offs)
        scorer = self.loader.scorer(case, earlier, earlier.corrections if earlier else None)
        cut_offs, regraded = study.cases.protocol().cut_offs, _regraded(earlier, scorer)
        return loaded(
            scored=scorer.scored_case, cut_offs=cut_offs, scorer=scorer, regraded=regraded
        )

    def _whole_frame(self, case: Case) -> Item:
        item = self._study.items.first_of(case.image.id, case.frame)
        return replace(item, level0=case.image.bounds, image=replace(case.image, grid=None))


def _regraded(before: CaseScorer | None, after: CaseScorer) -> int:
    if before is None or before.corrections != after.corrections:
        return 0
    old, new = before.inputs.grading, after.inputs.grading
    if old == new or replace(old, on_positive=new.on_positive, on_counting=new.on_counting) != new:
        return 0
    pairs = zip(before.scored_case.fields, after.scored_case.fields, strict=False)
    return sum(
        int(((a.nuclei["grade"] != b.nuclei["grade"]) & b.nuclei["is_inside"]).sum())
        for a, b in pairs
        if len(a.nuclei) == len(b.nuclei)
    )
