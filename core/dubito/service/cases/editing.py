"""Correcting a slide. Each change is stored before it shows, and can be undone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import shapely
from shapely import Geometry, LineString

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.images.channel_views import nuclear_view
from dubito.images.scaled import ScaledImage
from dubito.quantify import her2, redrawing
from dubito.quantify.corrections import Correction
from dubito.quantify.grading import IGNORED
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.rois import Region
from dubito.quantify.slide_scorer import SlideScorer
from dubito.quantify.tumour.strokes import TissueStrokes, with_stroke_on_outlines
from dubito.scoring.manual_nucleus import cell_at, nucleus_at, outlined
from dubito.service.cases import gestures
from dubito.service.cases.current_slide import CurrentSlide, SlidePart
from dubito.service.cases.gestures import MAX_AT_ONCE
from dubito.service.cases.merging import ConflictError, merged_regions, merged_strokes
from dubito.service.cases.reading import SPOT_CHECK_WAITS
from dubito.service.channels import chosen_channel
from dubito.service.session import Session
from dubito.study.cases.slides import require_few, with_regions
from dubito.study.records import Item

__all__ = ["SlideEditor", "SlidePart"]

T = TypeVar("T")


class _Step(NamedTuple):
    part: SlidePart
    do: Callable[[], None]
    undo: Callable[[], None]


@dataclass
class _History:
    done: list[_Step] = field(default_factory=list)
    undone: list[_Step] = field(default_factory=list)


class SlideEditor:
    """A change that is refused, or cannot be stored, raises `DubitoError` and leaves no trace."""

    def __init__(
        self, session: Session, rater: str, on_change: Callable[[SlidePart], None] | None = None
    ) -> None:
        """`current` is loaded again after each change, unless `on_change` sees to that."""
        self._session, self.rater, self.current = session, rater, CurrentSlide(session)
        self._on_change = on_change or (lambda _: self.current.reload())
        self._histories: dict[tuple[int | None, int], _History] = defaultdict(_History)

    @property
    def can_undo(self) -> bool:
        return self.current.is_editable and bool(self._history.done)

    @property
    def undo_depth(self) -> int:
        return len(self._history.done)

    @property
    def can_redo(self) -> bool:
        return self.current.is_editable and bool(self._history.undone)

    def undo(self) -> None:
        """The person's own last step. What others have done since stays."""
        if self.can_undo:
            history = self._history
            self._retrace(history.done[-1].undo, history.done, history.undone)

    def redo(self) -> None:
        if self.can_redo:
            history = self._history
            self._retrace(history.undone[-1].do, history.undone, history.done)

    def clear_history(self) -> None:
        """After something else may have changed what the steps would put back."""
        self._histories.clear()

    def flip(self, nucleus: np.ndarray) -> None:
        """One that does not count comes back, with the grade of its stain.

        A cell with a membrane goes on to the next pattern.
        """
        _, scorer = self.current.require_unsigned()
        if scorer.inputs.basis.has_patterns:
            self._give_pattern(
                nucleus, None if (now := nucleus["grade"][0]) == IGNORED else now + 1
            )
            return
        if nucleus["grade"][0] == IGNORED:
            is_positive = nucleus["stains"][0, 1] >= scorer.inputs.grading.thresholds[0]
        else:
            is_positive = nucleus["grade"][0] == 0
        self.correct(nucleus, Verdict.POSITIVE if is_positive else Verdict.NEGATIVE)

    def correct(self, nuclei: np.ndarray, verdict: Verdict) -> None:
        _, scorer = self.current.require_unsigned()
        if scorer.inputs.basis.refusal and verdict is not Verdict.IGNORED:
            raise DubitoError("This slide is not graded, so its cells cannot be corrected.")
        if scorer.inputs.grading.stains is None and verdict is Verdict.POSITIVE:
            verdict = Verdict.NEGATIVE
        made = [scorer.correction(nuclei[k : k + 1], verdict) for k in range(len(nuclei))]
        self._say(made)

    def ignore_within(self, shape: Geometry) -> None:
        _, scorer = self.current.require_unsigned()
        rows = _scored_near(scorer, shape)
        rows = rows[(rows["grade"] != IGNORED) & ~self.current.hides_model_at(rows["x"], rows["y"])]
        rows = rows[shapely.intersects_xy(shape, centroids(rows))]
        if len(rows) > MAX_AT_ONCE:
            raise DubitoError(
                f"That is {len(rows):,} nuclei. Exclude so large an area as a region."
            )
        if len(rows):
            self.correct(rows, Verdict.IGNORED)

    def outline_nucleus(self, x: float, y: float) -> np.ndarray:
        """One that the model missed, to add. This reads the image, and any thread may call it."""
        (_, scorer), item = self.current.require_unsigned(), self.current.item
        number = scorer.scored_slide.field_at(x, y)
        if item is None or number is None or scorer.inputs.fields[number].found is None:
            raise DubitoError("This place has not been counted, so no nucleus can be added here.")
        if not scorer.inputs.rois.holds(scorer.inputs.fields[number].level0, x, y):
            raise DubitoError("This place is outside the regions that are scored.")
        if (basis := scorer.inputs.basis).has_patterns and basis.stains:
            return cell_at(self._session.image_of(item), x, y, basis.stains)
        near = scorer.scored_slide.nuclei(Rect(int(x), int(y), 1, 1))
        return nucleus_at(self._nuclear_view(item), x, y, near)

    def add_nucleus(self, nucleus: np.ndarray, verdict: Verdict | None = None) -> Verdict | None:
        """With no verdict, it is graded like any other. None if its place has since been taken."""
        _, scorer = self.current.require_unsigned()
        if scorer.scored_slide.nucleus_at(*centroids(nucleus)[0]) is not None:
            return None
        if scorer.inputs.basis.has_patterns:
            return self._give_pattern(nucleus, None)
        if verdict is None:
            rows, _ = replace(scorer.inputs.grading, on_counting=None).grade(nucleus)
            verdict = Verdict.POSITIVE if rows["grade"][0] > 0 else Verdict.NEGATIVE
        self.correct(nucleus, verdict)
        return verdict

    def outline_redrawn(self, stroke: LineString, splits: bool) -> list[np.ndarray]:
        """What a stroke splits or merges. This reads the image, and any thread may call it."""
        (_, scorer), item = self.current.require_unsigned(), self.current.item
        if item is None:
            return []
        if scorer.inputs.basis.has_patterns:
            raise DubitoError(
                "A cell’s outline follows its membrane, and cannot be split or merged."
            )
        if self.current.hides_model_at(*shapely.get_coordinates(stroke).T).any():
            raise DubitoError(SPOT_CHECK_WAITS)
        outlines = (redrawing.split if splits else redrawing.merged)(
            _scored_near(scorer, stroke), stroke
        )
        return outlined(self._nuclear_view(item), outlines)

    def redraw(self, nuclei: list[np.ndarray]) -> None:
        """They take the place of the nuclei that they cover, in one step."""
        if nuclei:
            self._say([Correction.redrawing(nucleus) for nucleus in nuclei])

    def add_region(self, shape: Geometry, includes: bool) -> None:
        name = "Region" if includes else "Excluded"
        self._set_regions(with_regions(self._regions, [Region(0, name, includes, shape)]))

    def paint(self, stroke: Geometry, is_tumour: bool) -> None:
        """It teaches the tissue model. Where tumour has been outlined, it mends the outlines."""
        regions = self._regions
        if any(region.includes for region in regions):
            self._set_regions(with_stroke_on_outlines(regions, stroke, is_tumour))
        else:
            self._set_strokes(self.strokes.with_stroke(stroke, is_tumour))

    @property
    def strokes(self) -> TissueStrokes:
        return self.current.strokes

    def clear_strokes(self, declines_proposal: bool = False) -> None:
        self._set_strokes(TissueStrokes(declines_proposal=declines_proposal))

    def cut_hole(self, shape: Geometry, includes: bool) -> None:
        """In every region of that kind. One that is wholly covered goes."""
        if includes and any(r.is_proposed for r in self._shown_regions):
            self.paint(shape, is_tumour=False)
            return
        cut = [
            replace(r, geometry=r.geometry.difference(shape))
            if r.includes == includes and r.geometry.intersects(shape)
            else r
            for r in self._regions
        ]
        self._set_regions([region for region in cut if region.geometry.area])

    def remove_region(self, region_id: int) -> None:
        """A proposed one takes the slide's strokes with it, and is not proposed again."""
        if chosen := [r for r in self._shown_regions if r.id == region_id and not r.is_drawn]:
            self.clear_strokes(declines_proposal=chosen[0].is_proposed)
        else:
            self._set_regions([region for region in self._regions if region.id != region_id])

    def rename_region(self, region_id: int, name: str) -> None:
        name = " ".join(name.split())[:100]
        self._set_regions(
            [replace(r, name=name) if name and r.id == region_id else r for r in self._regions]
        )

    def place_hotspot(self, centre: tuple[float, float] | None) -> None:
        self._change(SlidePart.HOTSPOT, self._move_hotspot, self.current.hotspot, centre)

    def _give_pattern(self, cell: np.ndarray, pattern: int | None) -> Verdict:
        """None stands for the one that was measured. After the last comes the first."""
        if pattern is None:
            pattern = her2.patterns(
                cell, self.current.require_unsigned()[1].inputs.basis.thresholds
            )[0]
        verdict = Verdict(Verdict.NO_MEMBRANE + int(pattern) % len(her2.Pattern))
        self.correct(cell, verdict)
        return verdict

    @property
    def _history(self) -> _History:
        """Of the slide in hand. A signature, whoever gives it, begins a new one."""
        return self._histories[self.current.slide_id, len(self.current.results)]

    @property
    def _slide_id(self) -> int:
        return self.current.require_unsigned()[0].id

    @property
    def _regions(self) -> tuple[Region, ...]:
        return self.current.drawn

    @property
    def _shown_regions(self) -> tuple[Region, ...]:
        return self.current.require_unsigned()[1].scored_slide.regions

    def _nuclear_view(self, item: Item) -> ScaledImage:
        return nuclear_view(self._session.image_of(item), chosen_channel(self._session))

    def _set_strokes(self, wanted: TissueStrokes) -> None:
        if wanted != self.strokes:
            self._change(SlidePart.STROKES, self._change_strokes, self.strokes, wanted)

    def _set_regions(self, wanted: Sequence[Region]) -> None:
        before, after = ({r.id: r for r in regions} for regions in (self._regions, wanted))
        old = [region for region in self._regions if after.get(region.id) != region]
        new = [region for region in wanted if before.get(region.id) != region]
        if old or new:
            self._change(SlidePart.REGIONS, self._change_regions, old, new)

    def _say(self, made: list[Correction]) -> None:
        add, take_back = (partial(act, made, self.rater) for act in (self._add, self._take_back))
        self._make(_Step(SlidePart.NUCLEI, add, take_back))

    def _change_strokes(self, old: TissueStrokes, new: TissueStrokes) -> None:
        gestures.change_strokes(self._session, self._slide_id, old, new)
        self.current.set_strokes(merged_strokes(self.strokes, old, new))

    def _change_regions(self, old: list[Region], new: list[Region]) -> None:
        regions = merged_regions(self._regions, old, new)
        require_few(regions)
        gestures.change_regions(self._session, self._slide_id, old, new)
        self.current.set_drawn(regions)

    def _move_hotspot(self, old: gestures.Centre, new: gestures.Centre) -> None:
        gestures.move_hotspot(self._session, self._slide_id, old, new)
        self.current.set_hotspot(new, is_stored=True)

    def _add(self, made: list[Correction], rater: str) -> None:
        gestures.add_corrections(self._session, self._slide_id, made, rater)
        self.current.change_corrections(made, ())

    def _take_back(self, made: list[Correction], rater: str) -> None:
        keys = [correction.key for correction in made]
        gestures.take_back_corrections(self._session, self._slide_id, keys, rater)
        self.current.change_corrections((), set(keys))

    def _change(self, part: SlidePart, change: Callable[[T, T], None], old: T, new: T) -> None:
        self.current.require_unsigned()
        self._make(_Step(part, partial(change, old, new), partial(change, new, old)))

    def _make(self, step: _Step) -> None:
        _store(step.do)
        self._history.done.append(step)
        self._history.undone.clear()
        self._on_change(step.part)

    def _retrace(self, change: Callable[[], None], source: list[_Step], sink: list[_Step]) -> None:
        """A step that another person has overtaken is dropped, or it would bar all before it."""
        try:
            _store(change)
        except ConflictError:
            source.pop()
            raise
        sink.append(step := source.pop())
        self._on_change(step.part)


def _scored_near(scorer: SlideScorer, shape: Geometry) -> np.ndarray:
    left, top, right, bottom = map(int, shape.bounds)
    rows = scorer.scored_slide.nuclei(Rect.between(left, top, right + 1, bottom + 1))
    is_near = shapely.dwithin(shape, shapely.points(centroids(rows)), 1.5 * rows["reach"])
    return rows[rows["is_inside"] & is_near]


def _store(change: Callable[[], None]) -> None:
    try:
        change()
    except DubitoError as error:
        kind = ConflictError if isinstance(error, ConflictError) else DubitoError
        raise kind(f"That was not saved. {error}") from error
