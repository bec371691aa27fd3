"""The slide in hand, as it is shown. A correction is worked out at once, the rest by loading."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.corrections import Correction
from dubito.quantify.protocol import Thresholds
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.slide_scorer import SlideScorer
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.session import Session
from dubito.study.cases.signed_results import Result
from dubito.study.cases.slides import Slide
from dubito.study.records import Item

__all__ = ["CurrentSlide", "LoadedSlide", "Slide"]


@dataclass(frozen=True, kw_only=True)
class LoadedSlide:
    slide: Slide
    item: Item
    results: list[Result]
    scored: ScoredSlide
    cut_offs: tuple[float, ...]
    scorer: SlideScorer | None = None
    regraded: int = 0
    """How many other nuclei the corrections have given another grade."""


class CurrentSlide:
    def __init__(self, session: Session) -> None:
        self.session, self._study = session, session.study
        self.loader = SlideLoader(session.study)
        self.kind = self.loader.roles.kind
        self._previewing: tuple[Thresholds, Rect] | None = None
        self.slide: Slide | None = None
        self.item: Item | None = None
        """All of the slide's frame, as the canvas takes it."""
        self.results: list[Result] = []
        self.cut_offs: tuple[float, ...] = ()
        self.scorer: SlideScorer | None = None
        """None for a signed slide."""
        self.scored: ScoredSlide | None = None

    @property
    def slide_id(self) -> int | None:
        return self.slide.id if self.slide else None

    @property
    def is_editable(self) -> bool:
        return self.scorer is not None and self._study.writable

    @property
    def is_signed(self) -> bool:
        return self.slide is not None and self.slide.is_signed

    def require_unsigned(self) -> tuple[Slide, SlideScorer]:
        if self.slide is None or self.scorer is None:
            raise DubitoError("This case is signed, or is still being read.")
        return self.slide, self.scorer

    def select(self, slide_id: int | None) -> None:
        """It has no scores until it is loaded."""
        self.slide = None if slide_id is None else self._study.slides.get(slide_id)
        self.item = self._whole_frame(self.slide) if self.slide else None
        self.scorer, self.scored, self.results, self._previewing = None, None, [], None

    def reload(self) -> None:
        """After anything that the slide rests on may have changed."""
        self.take(self.prepare_loading()())

    def prepare_loading(self) -> Callable[[], LoadedSlide | None]:
        """The slow half of `reload`, which any thread may run. None if the slide is gone."""
        return partial(self._load, self.slide_id, self.scorer, self.scored, self.results)

    def take(self, loaded: LoadedSlide | None, keep_preview: bool = False) -> None:
        """The quick half. Corrections that were made in between stay."""
        if loaded is None:
            self.select(None)
            return
        self.slide, self.results, self.cut_offs = loaded.slide, loaded.results, loaded.cut_offs
        if self.item is None or self.item.image != loaded.item.image:
            self.item = loaded.item
        if not keep_preview:
            self._previewing = None
        mine, scorer = self.scorer, loaded.scorer
        if scorer is None:
            self.scorer, self.scored = None, loaded.scored
        elif mine and (mine.corrections, mine.placed) != (scorer.corrections, scorer.placed):
            self._show(SlideScorer(scorer.inputs, mine.corrections, mine.placed, scorer))
        else:
            self._show(scorer)

    def preview(self, thresholds: Thresholds, view: Rect) -> None:
        self._previewing = thresholds, view
        if self.scorer is not None:
            self._show(self.scorer)

    def set_corrections(self, corrections: tuple[Correction, ...]) -> None:
        """They are on disk. Their effect on other nuclei follows with the next loading."""
        if (scorer := self.scorer) is not None:
            self._show(SlideScorer(scorer.inputs, corrections, scorer.placed, scorer))

    def set_hotspot(self, centre: tuple[float, float] | None) -> None:
        if (scorer := self.scorer) is not None:
            self._show(SlideScorer(scorer.inputs, scorer.corrections, centre, scorer))

    def _show(self, scorer: SlideScorer) -> None:
        self.scorer = scorer
        if self._previewing and self._previewing[0] == scorer.inputs.grading.thresholds:
            self._previewing = None
        self.scored = (
            scorer.previewed(*self._previewing) if self._previewing else scorer.scored_slide
        )

    def _load(
        self,
        slide_id: int | None,
        earlier: SlideScorer | None,
        shown: ScoredSlide | None,
        known: list[Result],
    ) -> LoadedSlide | None:
        study = self._study
        if slide_id is None or (slide := study.slides.get(slide_id)) is None:
            return None
        results = study.results.of(slide_id)
        loaded = partial(LoadedSlide, slide=slide, item=self._whole_frame(slide), results=results)
        if slide.is_signed:
            is_shown = earlier is None and known == results
            scored = shown if shown and is_shown else study.results.scored_slide(results[-1])
            return loaded(scored=scored, cut_offs=results[-1].cut_offs)
        scorer = self.loader.scorer(slide, earlier, earlier.corrections if earlier else None)
        cut_offs, regraded = study.protocols.of(slide.marker).cut_offs, _regraded(earlier, scorer)
        return loaded(
            scored=scorer.scored_slide, cut_offs=cut_offs, scorer=scorer, regraded=regraded
        )

    def _whole_frame(self, slide: Slide) -> Item:
        item = self._study.items.first_of(slide.image.id, slide.frame)
        return replace(item, level0=slide.image.bounds, image=replace(slide.image, grid=None))


def _regraded(before: SlideScorer | None, after: SlideScorer) -> int:
    if before is None or before.corrections != after.corrections:
        return 0
    old, new = before.inputs.grading, after.inputs.grading
    if old == new or replace(old, on_positive=new.on_positive, on_counting=new.on_counting) != new:
        return 0
    pairs = zip(before.scored_slide.fields, after.scored_slide.fields, strict=False)
    return sum(
        int(((a.nuclei["grade"] != b.nuclei["grade"]) & b.nuclei["is_inside"]).sum())
        for a, b in pairs
        if len(a.nuclei) == len(b.nuclei)
    )
