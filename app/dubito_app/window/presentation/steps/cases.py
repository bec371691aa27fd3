"""Steps that show a slide's score: the count, its doubt, and the check by a person."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from dubito.demo.catalogue import DEMOS
from dubito.geometry import Rect
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports import case_text
from dubito_app.messages import counted
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.presentation.layout import CASES, SCORE
from dubito_app.window.presentation.steps.step import Step, Waits, objects_in_words, sentences
from dubito_app.window.scoring.workspace import CaseWorkspace

_FEW_NUCLEI = 10
_MOST_FIELDS_SEARCHED = 200
_CLOSE_SIDE = 300
"""In pixels of the working scale."""
_FAINT = 0.15
"""Doubt lies along the nuclei's edges, where their outlines would cover it."""


class CaseStep(Step[CaseWorkspace]):
    @property
    def page(self) -> str | None:
        return SCORE

    def show_overlays(self, heat: bool) -> None:
        if self.actions["hide"].isChecked():
            self.actions["hide"].trigger()
        self.view.doubts.switch.setChecked(heat)

    def obstacle(self) -> str | None:
        """Why there is no count to be seen."""
        view, scored = self.view, self.view.current.scored
        if view.worklist.entries == []:
            return "This study has no slides yet."
        if view.current.slide is None or scored is None:
            return "Waiting for the slide…"
        if (trouble := self.image_trouble()) or scored.score.whole.area_px:
            return trouble
        if self.loop.active_id is None:
            return "There is no model yet, so nothing is counted."
        return "Waiting for the count…" if self._is_counting else "This slide has not been counted."

    def when_counted(self) -> Waits[ScoredSlide | None]:
        """In part, at least. None if that is not going to happen."""
        while (obstacle := self.obstacle() or "").endswith("…"):
            yield obstacle
        return None if obstacle else self.view.current.scored

    def go_to(self, place: Rect | None) -> Waits[None]:
        """None stands for the whole slide."""
        yield "Moving the view…"  # A second image may just have closed, and left more room.
        start, slide = (self.canvas.pose, self.canvas.item), self.view.current.slide
        if slide is not None:
            self.canvas.show_place(place or slide.bounds)
            self._keep_within(slide.bounds)
            yield from self.glide(*start)

    def count_in_words(self) -> str:
        if (scored := self.view.current.scored) is None:
            return ""
        score, whole = scored.score, scored.score.whole
        number, meaning = case_text.headline(score)
        if whole.index and number.endswith("%") and score.basis.has_index:
            nuclei = objects_in_words(whole.nuclei, are_nuclei=True)
            said = f"The count finds {whole.positive:,} of {nuclei} positive, which is {number}."
        else:
            said = f"This slide’s result: {number.strip('–')} {meaning.partition(chr(10))[0]}."
        if whole.uncounted:
            left = f"{max(0.01, whole.uncounted):.0%} of the slide is still to be counted"
            return f"{said} {left}{'…' if self._is_counting else '.'}"
        return said

    def _keep_within(self, bounds: Rect) -> None:
        """So that a place at the edge is not shown beside nothing."""
        view, whole = self.canvas.view.viewRect(), to_qt(bounds)
        room = whole.size() - view.size()
        if min(room.width(), room.height()) > 0:
            x = min(max(view.x(), whole.x()), whole.x() + room.width())
            y = min(max(view.y(), whole.y()), whole.y() + room.height())
            self.canvas.pan_by(QPointF(x, y) - view.topLeft())

    @property
    def _is_counting(self) -> bool:
        view, slide = self.view, self.view.current.slide
        is_held = view.worklist.obstacle or view.worklist.is_stopped or self.loop.runner.failure
        is_lost = slide and any(p.path == slide.image.path for p in self.loop.runner.unreadable)
        return view.current.is_editable and not (is_held or is_lost or (slide and slide.left_out))


def _count_within(nuclei: np.ndarray, place: Rect) -> int:
    across = (place.x <= nuclei["x"]) & (nuclei["x"] < place.right)
    return int((across & (place.y <= nuclei["y"]) & (nuclei["y"] < place.bottom)).sum())


def _full_places(scored: ScoredSlide) -> list[tuple[Rect, int]]:
    """The least sure places, each with its count of nuclei, less those that are near empty."""
    each = [
        (place, _count_within(scored.nuclei(place), place))
        for _, place in scored.least_confident()[:_MOST_FIELDS_SEARCHED]
    ]
    return [found for found in each if found[1] >= _FEW_NUCLEI] or each


class TheCount(CaseStep):
    title = "The count"

    def play(self) -> Waits[None]:
        self.show_overlays(heat=True)
        yield from self.when_counted()
        if slide := self.view.current.slide:
            self.canvas.show_place(slide.bounds)

    def words(self) -> str:
        about = DEMOS[self.notes.demo].about if self.notes.demo else None
        return sentences(about, self.obstacle() or self.count_in_words())


class Closer(CaseStep):
    title = "Closer, to the cells"

    def play(self) -> Waits[None]:
        self.show_overlays(heat=False)
        if (scored := (yield from self.when_counted())) is None:
            return
        places = yield from self.computed("Choosing a field", lambda _: _full_places(scored))
        if places:
            place = max(places, key=lambda found: found[1])[0]
            side = round(_CLOSE_SIDE * scored.score.basis.downsample)
            rows = scored.nuclei(place)
            yield from self.go_to(max(place.split(side), key=partial(_count_within, rows)))

    def words(self) -> str:
        scored = self.view.current.scored
        if (obstacle := self.obstacle()) or scored is None:
            return obstacle or ""
        if not self.canvas.legend.lines:
            return "The outlines are hidden. Press {hide} to bring them back."
        what = "area" if scored.score.basis.kind is ScoreKind.AREAS else "cell"
        return (
            f"Each {what} that is counted is marked, in the colours of the legend, so that you can "
            "check the count. Press {hide} to see the tissue alone."
        )


class Doubt(CaseStep):
    title = "Where it is unsure"

    def play(self) -> Waits[None]:
        self.show_overlays(heat=True)
        self.view.image_area.marks.setOpacity(_FAINT)
        if (scored := (yield from self.when_counted())) is not None:
            places = yield from self.computed("Choosing a field", lambda _: _full_places(scored))
            yield from self.go_to(places[0][0] if places else None)

    def words(self) -> str:
        return self.obstacle() or sentences(
            self.heat_in_words(), "Press {doubtful_field} for the fields, the least sure first."
        )

    def end(self) -> None:
        self.view.image_area.marks.setOpacity(1)
        super().end()


class TheCases(CaseStep):
    title = "The list of cases"

    @property
    def page(self) -> str | None:
        return CASES

    def play(self) -> Waits[None]:
        self.show_overlays(heat=False)
        yield from self.when_counted()
        yield from self.go_to(None)

    def words(self) -> str:
        if (entries := self.view.worklist.entries) is None:
            return "Waiting for the list of cases…"
        signed = sum(entry.is_signed for entry in entries)
        return (
            f"The list has {counted(len(entries), 'score')}, with {signed:,} signed. Click one to "
            "open it."
        )


class TwoScans(CaseStep):
    title = "The same tissue on two scanners"

    def play(self) -> Waits[None]:
        self.show_overlays(heat=False)
        yield from self.when_counted()
        while (entries := self.view.worklist.entries) is None:
            yield "Waiting for the list of cases…"
        beside, slide_id = self.view.side_by_side, self.view.current.slide_id
        beside.open()
        for other in [s.id for entry in entries for s in entry.slides if s.id != slide_id][:1]:
            beside.bar.chosen.emit(other)
        yield "Waiting for the second image…"  # The first is then given its new size.
        yield from self.go_to(None)

    def words(self) -> str:
        beside = self.view.side_by_side
        if (obstacle := self.obstacle()) or beside.companion is None:
            return obstacle or "Only one slide is showing. Press {side_by_side} for both."
        both = [k.scored.score for k in (self.view.current, beside.other.current) if k.scored]
        if len(both) < 2 or any(score.whole.uncounted for score in both):
            return "Waiting for both counts…" if self._is_counting else "Both are not counted."
        left, right = (case_text.headline(score)[0] for score in both)
        return (
            f"The count gives {left} on the left and {right} on the right. A scanner’s colours can "
            "move a score, which is why a person checks it."
        )

    def end(self) -> None:
        self.view.side_by_side.close()
        super().end()


class Flipping(CaseStep):
    title = "Correct it"
    takes_answers = True

    def play(self) -> Waits[None]:
        self.show_overlays(heat=False)
        self.view.tools.take("correct")
        if (yield from self.when_counted()) is not None:
            self.view.review.visit_next()

    def words(self) -> str:
        scored = self.view.current.scored
        if (obstacle := self.obstacle()) or scored is None:
            return obstacle or ""
        how = "Click a nucleus to flip it."
        if self.view.review.at is not None:
            how = (
                "The model doubts the ringed nucleus. Press {negative} for negative, {positive} "
                "for positive, or {ignored} if it does not count."
            )
        return sentences(
            how, f"Corrections so far: {scored.score.corrections:,}.", self.count_in_words()
        )

    def end(self) -> None:
        self.view.review.leave()
        super().end()


class TheCheck(CaseStep):
    title = "How sure is the score?"

    def play(self) -> Waits[None]:
        self.show_overlays(heat=False)
        yield from self.when_counted()
        yield from self.go_to(None)

    def words(self) -> str:
        pool = self.view.worklist.current_entry
        if (obstacle := self.obstacle()) or pool is None:
            return obstacle or "Waiting for the list of cases…"
        if (index := pool.audit.index) is not None:
            number, detail = case_text.audited_headline(index)
            return f"The check of random frames gives: {number}. {detail.replace(chr(10), '. ')}."
        if pool.audit.answered:
            state = f"A person has counted {counted(pool.audit.answered, 'frame')} so far."
        else:
            state = "Nobody has checked this score yet."
        can_check = self.takes_answers and self.actions["audit"].isEnabled()
        return sentences(
            "A person’s count of a few small random frames gives the score an interval that "
            "covers the model’s mistakes.",
            state,
            "Press {audit} to check it." * can_check,
        )


class CheckingTogether(TheCheck):
    takes_answers = True
