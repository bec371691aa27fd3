"""The slide in hand, as it is shown. A correction is worked out at once, the rest by loading."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

import numpy as np

from dubito.errors import DubitoError, OfflineError
from dubito.geometry import Rect
from dubito.quantify.corrections import Correction
from dubito.quantify.microarray.cores import Core
from dubito.quantify.protocol import ScoringProtocol, Thresholds
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.slide_scorer import SlideScorer
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.service.cases.fetching import fetch_slide, with_drawn
from dubito.service.cases.memory import class_roles
from dubito.service.cases.reading import StoredSlide, read_slide, slide_to_show
from dubito.service.session import Session
from dubito.service.viewing.lines import lines_on
from dubito.service.viewing.placements import angle_of
from dubito.study.cases.signed_results import Result
from dubito.study.cases.slides import Slide
from dubito.study.records import Item

__all__ = ["CurrentSlide", "LoadedSlide", "Slide", "SlidePart"]


class SlidePart(Enum):
    NUCLEI = auto()
    REGIONS = auto()
    HOTSPOT = auto()
    STROKES = auto()


@dataclass(frozen=True, kw_only=True)
class LoadedSlide:
    stored: StoredSlide
    scorer: SlideScorer | None = None
    regraded: int = 0
    """How many other nuclei the corrections have given another grade."""
    edits: int = 0
    """How many the person had made when the loading began."""


class CurrentSlide:
    """It holds the person's own changes at once, although a server may not have them yet."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.kind = class_roles(session).kind
        self._previewing: tuple[Thresholds, Rect] | None = None
        self._stored: StoredSlide | None = None
        self._edits = 0
        self._edited_at: dict[SlidePart | str, int] = {}
        """By part, or by a correction's key, the number of its last edit."""
        self.slide: Slide | None = None
        self.item: Item | None = None
        """All of the slide's frame, as the canvas takes it."""
        self.cores: list[Core] = []
        self.results: list[Result] = []
        self.protocol = ScoringProtocol()
        self.cut_offs: tuple[float, ...] = ()
        self.drawn: tuple[Region, ...] = ()
        self.strokes = TissueStrokes()
        self.hotspot: tuple[float, float] | None = None
        """These three are as they are stored, which may be ahead of what has been loaded."""
        self.scorer: SlideScorer | None = None
        """None for a signed slide."""
        self.scored: ScoredSlide | None = None

    @property
    def slide_id(self) -> int | None:
        return self.slide.id if self.slide else None

    @property
    def is_editable(self) -> bool:
        return self.scorer is not None and self.session.writable

    @property
    def is_signed(self) -> bool:
        return self.slide is not None and self.slide.is_signed

    @property
    def spot_checks(self) -> tuple[Rect, ...]:
        """The places that wait for a blind answer, where nothing of the model may show."""
        return self._stored.record.spot_checks if self._stored else ()

    def hides_model_at(self, x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        """For one level-0 point, or for each of many."""
        is_hidden = np.zeros(np.shape(x), bool)
        for place in self.spot_checks:
            is_hidden |= (place.x <= x) & (x < place.right) & (place.y <= y) & (y < place.bottom)
        return is_hidden

    def require_unsigned(self) -> tuple[Slide, SlideScorer]:
        if self.slide is None or self.scorer is None:
            raise DubitoError("This case is signed, or is still being read.")
        return self.slide, self.scorer

    def select(self, slide_id: int | None) -> None:
        """It has no scores until it is loaded. If this raises, the slide in hand stays."""
        found = None if slide_id is None else slide_to_show(self.session, slide_id)
        if found and self.session.is_remote:  # So that showing it needs no further answer.
            lines_on(self.session, found.item)
            angle_of(self.session, found.item.image)
        self.slide, self.item = (found.slide, found.item) if found else (None, None)
        self.cores = found.cores if found else []
        self.strokes = found.slide.strokes if found else TissueStrokes()
        self.scorer, self.scored, self.results, self._previewing = None, None, [], None
        self._stored, self._edited_at = None, {}

    def reload(self) -> None:
        """After anything that the slide rests on may have changed."""
        self.take(self.prepare_loading()())

    def prepare_loading(self) -> Callable[[], LoadedSlide | None]:
        """The slow half of `reload`, which any thread may run. None if the slide is gone.

        Without a connection, it gives what was last loaded with the person's changes since.
        """
        own = self._stored
        if own is not None and self.scorer is not None:
            slide = replace(own.record.slide, strokes=self.strokes, hotspot=self.hotspot)
            record = replace(own.record, slide=slide)
            own = replace(own, record=record, corrections=self.scorer.corrections)
        return partial(self._load, self.slide_id, own, self.drawn, self.scorer, self._edits)

    def take(self, loaded: LoadedSlide | None, keep_preview: bool = False) -> None:
        """The quick half. Changes that were made in between stay."""
        if loaded is None:
            self.select(None)
            return
        self._stored, record = loaded.stored, loaded.stored.record
        self.slide, self.results, self.protocol = record.slide, record.results, record.protocol
        self.cut_offs = (record.results[-1] if self.is_signed else record.protocol).cut_offs
        if self.item is None or self.item.image != record.item.image:
            self.item = record.item
        if not keep_preview:
            self._previewing = None
        self._edited_at = {k: at for k, at in self._edited_at.items() if at > loaded.edits}
        if SlidePart.STROKES not in self._edited_at:
            self.strokes = record.slide.strokes
        if loaded.scorer is None:
            self.scorer, self.scored = None, loaded.stored.signed
        else:
            self._show(self._with_own_changes(loaded.scorer, record.slide))

    def preview(self, thresholds: Thresholds, view: Rect) -> None:
        self._previewing = thresholds, view
        if self.scorer is not None:
            self._show(self.scorer)

    def change_corrections(self, added: Sequence[Correction], removed: Collection[str]) -> None:
        """They are on disk. Their effect on other nuclei follows with the next loading."""
        if (scorer := self.scorer) is not None:
            self._note_edit(*removed, *(correction.key for correction in added))
            kept = (c for c in scorer.corrections if c.key not in removed)
            self._show(SlideScorer(scorer.inputs, (*kept, *added), scorer.placed, scorer))

    def set_drawn(self, regions: tuple[Region, ...]) -> None:
        self.drawn = regions
        self._note_edit(SlidePart.REGIONS)

    def set_strokes(self, strokes: TissueStrokes) -> None:
        self.strokes = strokes
        self._note_edit(SlidePart.STROKES)

    def set_hotspot(self, centre: tuple[float, float] | None, is_stored: bool = False) -> None:
        """One that is being dragged is not stored."""
        if is_stored:
            self.hotspot = centre
            self._note_edit(SlidePart.HOTSPOT)
        if (scorer := self.scorer) is not None:
            self._show(SlideScorer(scorer.inputs, scorer.corrections, centre, scorer))

    def _note_edit(self, *edited: SlidePart | str) -> None:
        self._edits += 1
        self._edited_at |= dict.fromkeys(edited, self._edits)

    def _with_own_changes(self, loaded: SlideScorer, slide: Slide) -> SlideScorer:
        mine, edited, placed = self.scorer, self._edited_at, loaded.placed
        if SlidePart.REGIONS not in edited:
            self.drawn = loaded.inputs.rois.drawn
        if mine and (SlidePart.HOTSPOT in edited or slide.hotspot == self.hotspot):
            placed = mine.placed
        else:
            self.hotspot = slide.hotspot
        corrections = (
            *(c for c in loaded.corrections if c.key not in edited),
            *(c for c in (mine.corrections if mine else ()) if c.key in edited),
        )
        if (corrections, placed) == (loaded.corrections, loaded.placed):
            return loaded
        return SlideScorer(loaded.inputs, corrections, placed, loaded)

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
        own: StoredSlide | None,
        drawn: tuple[Region, ...],
        earlier: SlideScorer | None,
        edits: int,
    ) -> LoadedSlide | None:
        read = fetch_slide if self.session.is_remote else read_slide
        try:
            stored = None if slide_id is None else read(self.session, slide_id, own)
        except OfflineError:
            if own is None:
                raise
            stored = with_drawn(own, drawn)
        if stored is None:
            return None
        if stored.inputs is None:
            return LoadedSlide(stored=stored, edits=edits)
        scorer = SlideScorer(
            stored.inputs, stored.corrections, stored.record.slide.hotspot, earlier
        )
        regraded = _regraded(earlier, scorer)
        return LoadedSlide(stored=stored, scorer=scorer, regraded=regraded, edits=edits)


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
