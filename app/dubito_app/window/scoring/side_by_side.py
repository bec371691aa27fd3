"""A second slide beside the one that is being scored, to look at and to move with it."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError, OfflineError
from dubito.geometry import Rect
from dubito.images.alignment import Alignment, TissueFit
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.stains import StainView
from dubito.reports.worklist_text import in_short, priority_in_words
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.cases.worklist import WorklistEntry, entry_of
from dubito.service.session import Session
from dubito.service.viewing import placements
from dubito.service.viewing.lines import lines_on
from dubito_app.viewer.heatmaps import Heatmap
from dubito_app.viewer.linking import ViewLink
from dubito_app.viewer.marks import MarksLayer
from dubito_app.viewer.pyramid import from_qt, to_qt
from dubito_app.viewer.slide_heat import SlideHeatLayer
from dubito_app.viewer.view_box import Pose
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.companion_bar import CompanionBar
from dubito_app.window.scoring.image_area import SlideImageArea
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.viewing.line_tool import presentable
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import Pool

_BY_HAND, _BY_TISSUE = "Aligned by hand.", "Roughly aligned by the tissue."
_WORKING, _NOT_ALIGNED = "Aligning…", "Not aligned. Unlink, move one, and link."
_UNLINKED = "Move or turn either, then link again."
_OFF_THE_IMAGE = "Outside this image"
_NONE = "No other slide is known to be this patient’s."


class SideBySide(QObject):
    wanted = Signal(int)
    """The id of a slide that is to be scored."""
    refused = Signal(str)

    def __init__(
        self,
        session: Session,
        main: SlideController,
        worklist: WorklistController,
        area: SlideImageArea,
        actions: Actions,
        stain_view: Callable[[ScoredSlide | None], StainView | None],
        heatmap: Callable[[], Heatmap | None],
    ) -> None:
        super().__init__(main)
        self._session, self._main, self._worklist = session, main.current, worklist
        self._area, self._actions, self._stain_view = area, actions, stain_view
        self._heatmap = heatmap
        self.canvas, self.bar = canvas_for(session), CompanionBar(actions)
        self.canvas.setAccessibleName("The slide on the right")
        self.canvas.display_for = lambda file: area.canvas.display_for(file)
        self.heat, self.marks = SlideHeatLayer(self.canvas), MarksLayer(self.canvas)
        self.canvas.add_layer(self.heat)
        self.canvas.add_layer(self.marks)
        area.add_beside(self.canvas, self.bar)
        self.link = ViewLink(area.canvas, self.canvas)
        self.other = SlideController(self, session, "")
        self.is_on = False
        self._pair: tuple[Slide, Slide] | None = None
        """The last that was on screen."""
        self._left: tuple[Pose, Pose, bool] | None = None
        """Both views as the open slide was left, and whether they were linked."""
        self._matches: dict[tuple[int, int], TissueFit] = {}
        self._pool = Pool(self, threads=1)
        self._matching: Future[TissueFit] | None = None
        self._listed: WorklistEntry | None = None
        self._captions: tuple[list[str], list[str]] | None = None
        for canvas in (area.canvas, self.canvas):
            canvas.view_changed.connect(self._entitle)
        self.bar.chosen.connect(self._chosen)
        self.other.refused.connect(self.refused)
        self.other.changed.connect(self.redraw)
        self.other.opened.connect(self._show_other)
        area.canvas.item_leaving.connect(self._leave)
        worklist.changed.connect(self._follow_list)
        actions.bind(
            {
                "side_by_side": lambda: self.close() if self.is_on else self.open(),
                "link": self._switch_link,
                "swap": self._swap,
                "align": self._forget_alignment,
            }
        )
        self._arrange()

    @property
    def companion(self) -> Slide | None:
        return self.other.current.slide

    def in_view(self) -> list[tuple[CurrentSlide, Rect]]:
        """The slide that is being scored, and any that is beside it."""
        shown = zip((self._main, self.other.current), self._area.canvases, strict=False)
        return [(slide, from_qt(canvas.view.viewRect())) for slide, canvas in shown]

    def open(self) -> None:
        self.is_on = True
        if self._pair and self._main.slide_id not in [slide.id for slide in self._pair]:
            self._pair = None
        self.follow()

    def close(self) -> None:
        self.is_on = False
        self._show(None)

    def follow(self) -> None:
        """Call it once a slide has been opened and shown."""
        slide, earlier, left, self._left = self._main.slide, self._pair, self._left, None
        if not self.is_on or slide is None:
            self._show(None)
            return
        self._show(placements.next_companion(slide, self._slides, earlier))
        if earlier and left and slide.id in (earlier[0].id, earlier[1].id) and self.companion:
            mine, theirs = left[:2] if slide.id == earlier[0].id else left[1::-1]
            if not left[2]:
                self._unlink()
                self.canvas.take_pose(theirs)
            self._area.canvas.take_pose(mine)

    def redraw(self) -> None:
        """With the overlays and the view of stains that the open slide has."""
        scored, is_hidden = self.other.current.scored, self._actions["hide"].isChecked()
        self.marks.show_slide(scored, self._area.marking, is_hidden)
        self.heat.show_slide(scored, self._heatmap(), self.companion and self.companion.outline)
        for layer in (self.marks, self.heat):
            layer.leave_out(self.other.current.spot_checks)
        self.canvas.recolour(self._stain_view(scored))
        self.canvas.lines.setVisible(bool(self.canvas.lines.lines) and not is_hidden)

    @property
    def _slides(self) -> list[Slide]:
        listed = (member.slide for e in self._worklist.entries or () for member in e.members)
        return sorted(listed, key=lambda slide: slide.id)

    def _leave(self) -> None:
        if self.companion is not None:
            self._left = self._area.canvas.pose, self.canvas.pose, self.link.alignment is not None
            self.link.link(None)

    def _swap(self) -> None:
        if self.companion is not None:
            self.wanted.emit(self.companion.id)

    def _chosen(self, slide_id: int) -> None:
        self._show(next(slide for slide in self._slides if slide.id == slide_id))
        self._area.canvas.setFocus()

    def _show(self, companion: Slide | None) -> None:
        self.link.link(None)
        if (wanted_id := companion.id if companion else None) != self.other.current.slide_id:
            self.other.open(wanted_id)
            if self.other.current.slide_id != wanted_id:  # There is no connection.
                self.close()
                return
        if self._main.slide and self.companion:
            self._pair = self._main.slide, self.companion
        self._arrange()
        self._align()

    def _show_other(self) -> None:
        """Also when its image has been given another scale."""
        item, was_linked = self.other.current.item, self.link.alignment is not None
        self.link.link(None)
        self.canvas.show_item(item)
        self.canvas.prepare([])
        lines = presentable(lines_on(self._session, item)) if item else []
        self.canvas.lines.show_lines(item.image if item else None, lines)
        if was_linked:
            self._align()

    def _align(self) -> None:
        if self._matching is not None:
            self._matching.cancel()
        self._matching, slide, other = None, self._main.slide, self.companion
        if slide is None or other is None:
            self.bar.say(_NONE)
            return
        key, kept = (slide.id, other.id), None
        with suppress(OfflineError):
            kept = placements.kept_alignment(self._session, slide, other)
        if kept:
            self._use(kept, _BY_HAND)
        elif fit := self._matches.get(key):
            words = _BY_TISSUE if fit.is_matched else _NOT_ALIGNED
            self._use(placements.at_true_scale(fit.alignment, slide, other), words)
        else:
            self._use(placements.centred(slide, other), _WORKING)
            work = partial(placements.align_by_tissue, self._session, slide, other)
            self._matching = self._pool.run(work, partial(self._matched, key))

    def _matched(self, key: tuple[int, int], future: Future[TissueFit]) -> None:
        if self.other.is_unanswered(future):
            self.bar.say(_NOT_ALIGNED)
            return
        fit = self._matches[key] = future.result()
        self._matches[key[::-1]] = fit._replace(alignment=fit.alignment.reversed())
        if future is self._matching and self.link.alignment is not None:
            self._align()

    def _use(self, alignment: Alignment, words: str) -> None:
        self.link.link(alignment)
        self._actions["link"].setChecked(True)
        self.bar.say(words)

    def _unlink(self) -> None:
        self.link.link(None)
        self._actions["link"].setChecked(False)
        self.bar.say(_UNLINKED)

    def _switch_link(self) -> None:
        if self.link.alignment is None:
            self._keep(self.link.as_shown())
        else:
            self._unlink()

    def _forget_alignment(self) -> None:
        self._keep(None)

    def _keep(self, alignment: Alignment | None) -> None:
        if (slide := self._main.slide) and (other := self.companion):
            try:
                placements.keep_alignment(self._session, slide, other, alignment)
            except DubitoError as error:
                self.refused.emit(f"The alignment was not saved. {error}")
            self._align()

    def _follow_list(self) -> None:
        listed = entry_of(self._worklist.entries or [], self.other.current.slide_id)
        if self.is_on and (listed != self._listed or self.other.current.scored is None):
            self._listed = listed
            self.other.reload_soon()
        self._arrange()

    def _arrange(self) -> None:
        slide, other, entries = self._main.slide, self.companion, self._worklist.entries or []
        has_others = len(entries) > 1 or any(len(entry.members) > 1 for entry in entries)
        self._actions["side_by_side"].setChecked(self.is_on)
        self._actions.enable(
            side_by_side=self.is_on or (slide is not None and has_others),
            **dict.fromkeys(("link", "swap", "align"), other is not None),
        )
        self.bar.setVisible(self.is_on)
        self.canvas.setVisible(other is not None)
        if self.is_on and slide is not None:
            self.bar.offer(slide, self._slides, other)
        if slide is None or other is None:
            self._captions = None
            self._area.canvas.entitle([])
            return
        is_stranger = bool(slide.patient and other.patient) and slide.patient != other.patient
        notes = ["Another patient"] * is_stranger
        notes += ["No scale: sizes may differ"] * (not (slide.image.mpp_x and other.image.mpp_x))
        self._captions = _caption(slide, entries), _caption(other, entries) + notes
        self._entitle()

    def _entitle(self) -> None:
        """Linked slides may differ in size, so that one can show nothing at all."""
        for canvas, lines in zip(self._area.canvases, self._captions or (), strict=False):
            item, seen = canvas.item, canvas.view.viewRect()
            is_off = item is not None and not seen.intersects(to_qt(item.image.bounds))
            canvas.entitle([*lines, _OFF_THE_IMAGE] if is_off else lines)


def _caption(slide: Slide, entries: list[WorklistEntry]) -> list[str]:
    """Its marker, and its pool's score as the list of cases gives it. A figure shows no name."""
    said = [slide.marker]
    if entry := entry_of(entries, slide.id):
        pooled = f"{len(entry.members)} slides together" * (len(entry.members) > 1)
        said += [in_short(entry), pooled, priority_in_words(entry)]
    return list(filter(None, said))
