"""An open study as a list of cases to score and sign."""

from functools import partial

from PySide6.QtCore import QPointF, QTimer
from PySide6.QtWidgets import QAbstractSpinBox, QLineEdit, QTabWidget, QWidget

from dubito.errors import OfflineError
from dubito.quantify.nuclei import Verdict
from dubito.quantify.protocol import ScoreKind, Thresholds
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.stains import Stain, Stains, StainView
from dubito.reports.overlays import HOTSPOT, PROPOSED
from dubito.service.cases.protocol import are_roles_stated
from dubito.service.cases.worklist import slide_near, unread_slides
from dubito.service.channels import measure_counted_cell
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.actions.actions import Actions
from dubito_app.window.files.case_actions import CaseFileActions
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.layout import CASES, IMAGE, SCORE, STAIN, PresenterLayout
from dubito_app.window.scoring import guidance
from dubito_app.window.scoring.audit.actions import AuditActions
from dubito_app.window.scoring.case_list import CaseList
from dubito_app.window.scoring.doubt_bar import DoubtBar
from dubito_app.window.scoring.image_area import SlideImageArea
from dubito_app.window.scoring.microarray.controller import MicroarrayController
from dubito_app.window.scoring.patient_actions import PatientActions
from dubito_app.window.scoring.protocol_dialog import ProtocolDialog
from dubito_app.window.scoring.referral_actions import ReferralActions
from dubito_app.window.scoring.score_panel import ScorePanel
from dubito_app.window.scoring.side_by_side import SideBySide
from dubito_app.window.scoring.sign_off_actions import SignOffActions
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.stain_panel import StainPanel
from dubito_app.window.scoring.stain_site_actions import StainSiteActions
from dubito_app.window.scoring.tissue_brush import TissueBrush
from dubito_app.window.scoring.tools import ADVICE, SlideTools
from dubito_app.window.scoring.uncertain_nuclei import UncertainNucleusReview
from dubito_app.window.scoring.worklist_actions import WorklistActions
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.study_view import StudyView, Viewpoint
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.channel_panel import Measuring
from dubito_app.window.widgets.guidance import NO_IMAGES, trouble
from dubito_app.window.widgets.panels import Panels

_VIEWS = {"view_dab": Stain.DAB, "view_haematoxylin": Stain.HAEMATOXYLIN}
_SPOT_CHECKS = Advice(
    "Spot checks wait in the grey squares, so the model’s nuclei are hidden there until those are "
    "answered. They still count in the score.",
    "labelling",
)
_VERDICTS = {"negative": Verdict.NEGATIVE, "positive": Verdict.POSITIVE, "ignored": Verdict.IGNORED}


class CaseWorkspace(StudyView):
    image_area: SlideImageArea
    file_actions: CaseFileActions

    def __init__(self, session: Session, actions: Actions, preferences: Preferences) -> None:
        super().__init__(
            session, actions, preferences, SlideImageArea(session, actions), CaseFileActions
        )
        self.controller = controller = SlideController(self, session, preferences.rater)
        self.current = controller.current
        self._kind = self.current.kind
        self.worklist = WorklistController(session, controller, self.loop_bridge)
        self.tools = SlideTools(controller, self.canvas, actions)
        self.brush = TissueBrush(controller, self.tools, self.canvas, actions)
        self.review = UncertainNucleusReview(controller, self.canvas)
        self.side_by_side = SideBySide(
            session,
            controller,
            self.worklist,
            self.image_area,
            actions,
            self._stain_view,
            lambda: self.doubts.heatmap,
        )
        self.doubts = DoubtBar(
            controller, self.review, self.canvas, self.image_area.heat, actions, preferences
        )
        self.image_area.below.addWidget(self.doubts)
        self.sign_off = SignOffActions(self, session, controller, self.file_actions.jobs)
        self.referrals = ReferralActions(self, session, controller, self.worklist, actions)
        self.cores = MicroarrayController(
            self, session, controller, self.canvas, actions, self.file_actions.jobs
        )
        self.list = CaseList(self.worklist, actions)
        self.list_actions = WorklistActions(
            session, controller, self.worklist, self.list, actions, self.file_actions.jobs
        )
        self.patient_actions = PatientActions(self, session, controller, self.file_actions, actions)
        self.stain_site = StainSiteActions(self, session, controller, actions)
        self.audit = AuditActions(
            self, session, controller, self.worklist, self.file_actions.jobs, actions
        )
        self.scores = ScorePanel(controller, actions["audit"])
        self.stains = StainPanel(session, controller, actions["protocols"])
        pages = {SCORE: self.scores, STAIN: self.stains, IMAGE: self.image_panel}
        self._lay_out({title: theme.scrolling(page) for title, page in pages.items()})
        self._view_settled = QTimer(self, singleShot=True, interval=250)
        self._connect()
        self._bind()
        self.list.show_unread(unread_slides(session))
        self.tools.take("pan" if self._kind is ScoreKind.AREAS else "correct")
        controller.open(preferences.slide_in(session.folder))
        self.worklist.reload()

    @property
    def is_ready(self) -> bool:
        if self.current.slide is None:
            return self.worklist.entries == []
        scored = self.current.scored
        is_held = (
            self.worklist.obstacle or self.loop_bridge.runner.failure or self.current.slide.left_out
        )
        is_shown = scored is not None and bool(
            scored.score.whole.area_px
            or not scored.score.whole.uncounted
            or is_held
            or not self.current.is_editable
        )
        return bool(self._unreadable) or (is_shown and self.canvas.is_sharp)

    @property
    def progress(self) -> str:
        listed = [entry for entry in self.list.entries if not entry.is_not_scored]
        return f"{sum(e.is_signed for e in listed):,} of {len(listed):,} signed"

    def look_at(self, viewpoint: Viewpoint) -> None:
        image_id, frame, pose, is_check = viewpoint
        try:
            slide = slide_near(self.session, image_id, frame, (pose.centre.x(), pose.centre.y()))
        except OfflineError:
            return
        if is_check:
            self.notify("You were answering a blind check, so the view did not stay on it.")
        elif slide is not None:
            self._open_slide(slide.id)
            self.canvas.hold_pose(pose)

    def require_saved(self) -> None:
        self.stains.store_thresholds()

    def rater_changed(self) -> None:
        self.controller.editor.rater = self._preferences.rater

    def _show_image(self, image_id: int) -> None:
        if slide := slide_near(self.session, image_id, 0, (0, 0)):
            self.controller.open(slide.id)

    def _undo_depth(self) -> int:
        return self.controller.editor.undo_depth + len(self.tools.path)

    def _cell_at(self, level0: QPointF) -> Measuring | None:
        item, scored = self.current.item, self.current.scored
        if item is None or scored is None or self.current.hides_model_at(level0.x(), level0.y()):
            return None
        if (nucleus := scored.nucleus_at(level0.x(), level0.y())) is None:
            return None
        return partial(measure_counted_cell, self.session, item, scored, nucleus)

    def _lay_out(self, pages: dict[str, QWidget]) -> None:
        self.overlay_controls = self.doubts
        if PRIVACY_MODE.is_on:
            layout = PresenterLayout(
                self, self.session, self.image_area, {CASES: self.list} | pages
            )
            layout.show_page(SCORE)
            self.doubts.hide()  # The legend is on the image, and the View menu has the rest.
            tabs = layout.tabs
            self._take_panels(layout)
        else:
            tabs = theme.fill_with_tabs(QTabWidget(), pages)
            self._take_panels(Panels(self, {"Cases": self.list}, {"This case": tabs}, 310))
        tabs.setTabVisible(tabs.indexOf(pages[STAIN]), self._kind is ScoreKind.STAINED)

    def _connect(self) -> None:
        controller, worklist = self.controller, self.worklist
        controller.opened.connect(self._opened)
        controller.opened.connect(self.side_by_side.follow)
        controller.changed.connect(self._show_scored)
        self.side_by_side.wanted.connect(self._open_slide)
        self.side_by_side.refused.connect(partial(self.notify, urgent=True))
        self.loop_bridge.rolled_back.connect(controller.reload)
        self.loop_bridge.rolled_back.connect(worklist.reload)
        controller.regraded.connect(self._regraded)
        worklist.changed.connect(self._listed)
        controller.edited.connect(self._clear_notice)
        controller.edited.connect(worklist.reload_soon)
        controller.regions_changed.connect(worklist.order_counting)
        self.cores.changed.connect(self._refresh)
        self.cores.stored.connect(self._study_changed)
        self.tools.changed.connect(self._refresh)
        self.brush.changed.connect(self._show_scored)
        self.brush.proposing_changed.connect(self._study_changed)
        self.review.changed.connect(self._clear_notice)
        self.review.ended.connect(self.notify)
        self.doubts.said.connect(self.notify)
        self.doubts.changed.connect(self._show_scored)
        controller.said.connect(self.notify)
        self.sign_off.changed.connect(self._study_changed)
        for outside in (self.sign_off.changed, self.file_actions.regions_imported):
            outside.connect(controller.clear_history)
        self.audit.began.connect(self.side_by_side.close)
        self.stain_site.changed.connect(self._study_changed)
        self.audit.changed.connect(self._study_changed)
        self.audit.sign_wanted.connect(self.sign_off.ask_to_sign)
        self.sign_off.done.connect(self.list_actions.move_on)
        self.referrals.changed.connect(self._study_changed)
        self.referrals.done.connect(self.list_actions.move_on)
        self.referrals.advised.connect(self._advise_briefly)
        self.patient_actions.changed.connect(self._study_changed)
        self.list.unread_chosen.connect(self.file_actions.show_unread_file)
        self.list_actions.wanted.connect(self._open_slide)
        self.list_actions.said.connect(self.notify)
        self.list.search.returnPressed.connect(self.list_actions.open_found)
        self.scores.place_wanted.connect(self.canvas.show_place)
        self.stains.previewed.connect(self._preview)
        self.stains.stored.connect(controller.reload)
        self.stains.stored.connect(worklist.reload_soon)
        controller.refused.connect(partial(self.notify, urgent=True))
        for canvas in (self.canvas, self.side_by_side.canvas):
            canvas.view_changed.connect(self._view_settled.start)
        self._view_settled.timeout.connect(
            lambda: worklist.count_first(self.side_by_side.in_view())
        )

    def _bind(self) -> None:
        tools, file_actions, sign_off = self.tools, self.file_actions, self.sign_off
        attempt, editor = self.controller.attempt, self.controller.editor
        self._actions.bind(
            {
                **dict.fromkeys(("hide", "by_grade"), self._show_scored),
                **{name: partial(self._switch_view, name) for name in _VIEWS},
                "doubt": self.review.visit_next,
                "unread": file_actions.show_unread,
                "results": sign_off.show_results,
                "export": file_actions.ask_to_export_cases,
                "case_report": lambda: (
                    file_actions.ask_for_report(self.current.slide) if self.current.slide else None
                ),
            }
        )
        if self.session.writable:
            self._actions.bind(
                {
                    **{name: partial(self._answer, v) for name, v in _VERDICTS.items()},
                    "undo": lambda: tools.step_back() if tools.path else attempt(editor.undo),
                    "redo": lambda: attempt(editor.redo),
                    "sign": lambda: tools.finish() if tools.path else self._sign(),
                    "protocols": self._ask_for_protocols,
                    "amend": sign_off.ask_to_amend,
                    "unamend": sign_off.give_up_amending,
                    "recount": sign_off.count_again,
                    "import_regions": file_actions.ask_for_label_files,
                }
            )

    def _ask_for_protocols(self) -> None:
        self.require_saved()
        slide = self.current.slide
        dialog = ProtocolDialog(self, self.session, slide.marker if slide else "")
        dialog.accepted.connect(self._study_changed)
        dialogs.present(dialog)

    def _preview(self, thresholds: Thresholds) -> None:
        self.current.preview(thresholds, from_qt(self.canvas.view.viewRect()))
        self.controller.changed.emit()

    def _answer(self, verdict: Verdict) -> None:
        (self.tools.answer if self.review.at is None else self.review.answer)(verdict)

    def _sign(self) -> None:
        """Enter also ends the typing of a number."""
        if self.list.search.hasFocus():
            self.canvas.setFocus()
        if not self._finish_typing():
            self.require_saved()
            self.sign_off.ask_to_sign()

    def _finish_typing(self) -> bool:
        is_typing = isinstance(self.focusWidget(), QLineEdit | QAbstractSpinBox)
        self.canvas.setFocus()
        return is_typing

    def _open_slide(self, slide_id: int) -> None:
        self.require_saved()
        if slide_id != self.current.slide_id:
            if self.session.member is not None:
                self._notice = None  # It would cover a colleague's words on this case.
            self.controller.open(slide_id)
            self.worklist.reload()
        self.canvas.setFocus()

    def _opened(self) -> None:
        item, slide, shown = self.current.item, self.current.slide, self.canvas.item
        is_same = bool(
            item and shown and (item.image.id, item.frame) == (shown.image.id, shown.frame)
        )
        self.canvas.show_item(item, keep_view=is_same)
        if slide is not None and slide.core is not None:
            self.canvas.show_place(slide.bounds)
        self.canvas.prepare([])
        self.displays.follow(item)
        self.image_panel.show_scale(item.image if item else None)
        self.image_area.show_caption(slide)
        self.list.mark_current(slide.id if slide else 0)
        if slide is not None:
            self._preferences.remember_slide(self.session.folder, slide.id)

    def _listed(self) -> None:
        if self.current.slide is None and self.worklist.entries:
            self._open_slide(self.worklist.entries[0].slide.id)
        self.scores.show_pool(self.worklist.current_entry)
        self.counted.emit()
        self._refresh()

    def _show_scored(self) -> None:
        scored = self.current.scored
        self.image_area.hide_model_in(self.current.spot_checks)
        self.image_area.show_scored(self.brush.shown(scored))
        self.doubts.follow()
        classes = {study_class.name: study_class.colour for study_class in self.session.classes}
        of_nuclei = self.image_area.marking.legend(scored.score if scored else None)
        legend = classes if self._kind is ScoreKind.AREAS else of_nuclei
        self.scores.show_legend(legend)
        spot = {"Hotspot": HOTSPOT} if scored and scored.score.circle else {}
        spot |= {"Proposed tumour": PROPOSED} if scored and scored.score.basis.tumour_from else {}
        self.canvas.explain(
            {} if self._actions["hide"].isChecked() else legend | spot, self.doubts.heatmap
        )
        self.canvas.recolour(self._stain_view(scored))
        self.side_by_side.redraw()
        self._refresh()

    def _stains(self, scored: ScoredSlide | None) -> Stains | None:
        """A slide that is refused shows its stains too, so that a person can judge them."""
        slide = self.current.slide
        if scored and slide and scored is self.current.scored and scored.score.basis.refusal:
            return slide.stains
        return scored.score.basis.stains if scored else None

    def _stain_view(self, scored: ScoredSlide | None) -> StainView | None:
        stains = self._stains(scored)
        chosen = [stain for name, stain in _VIEWS.items() if self._actions[name].isChecked()]
        return StainView(stains, chosen[0]) if stains and chosen else None

    def _switch_view(self, chosen: str) -> None:
        for name in _VIEWS.keys() - {chosen}:
            self._actions[name].setChecked(False)
        self._show_scored()

    def _regraded(self, count: int) -> None:
        if self.review.at is None:
            whose = "the team’s" if self.session.member else "your"
            self.notify(
                f"The model has learned from {whose} corrections, and changed {count:,} more "
                "nuclei."
            )

    def _study_changed(self) -> None:
        self.list.show_unread(unread_slides(self.session))
        self.loop_bridge.runner.failure = None
        self.loop_bridge.loop.items_changed()
        self.controller.reload()
        self.worklist.reload()
        self.worklist.order_counting()

    def _advice(self) -> Advice:
        current, entries = self.current, self.list.entries
        if current.slide is None:
            return NO_IMAGES if self.worklist.entries == [] else Advice("Reading the cases…")
        if current.scored is None:
            return Advice("Reading the case…")
        if (
            advice := self.referrals.answer
            or self.cores.advice
            or guidance.on_pool(current.slide, self.worklist.current_entry)
        ):
            return advice
        if current.scorer is None:
            return guidance.on_signed(current.slide, current.results[-1], entries)
        if self.worklist.obstacle:
            return Advice(
                self.worklist.obstacle,
                "labelling" if are_roles_stated(self.session) else "protocols",
            )
        if advice := guidance.on_wrong_scale(current.slide) or self.stain_site.advice:
            return advice
        if self.review.at is not None:
            return guidance.on_doubt(self.review.left)
        if self.tools.name in ADVICE:
            return Advice(ADVICE[self.tools.name])
        usual = (
            self.referrals.question
            or (_SPOT_CHECKS if current.spot_checks else None)
            or self.audit.pressing_advice
            or guidance.on_open(
                current.slide,
                current.scored,
                self.loop_bridge.active_id,
                current.cut_offs,
                self.audit.advice,
                can_set_up=not self.session.is_remote,
            )
        )
        return self.brush.advice(usual)

    def _refresh(self) -> None:
        current, scored, slide = self.current, self.current.scored, self.current.slide
        wrong = trouble(self.session, self.loop_bridge, self._unreadable, self.file_actions.broken)
        wrong = self._link_trouble or wrong
        self.image_area.banner.advise(self._notice or wrong or self.lines.advice or self._advice())
        editable, has_nuclei = current.is_editable, self._kind is not ScoreKind.AREAS
        entry = self.worklist.current_entry
        is_signed = current.is_signed or bool(entry and entry.needs_amending)
        self.image_area.amend.setVisible(is_signed)
        self.image_area.sign.setVisible(not is_signed)
        self._enable_shared(editable)
        self.brush.refresh()
        self.list_actions.enable_actions(self.loop_bridge.active_id)
        self.patient_actions.enable_actions()
        self.audit.enable_actions()
        self.referrals.enable_actions()
        self.stain_site.enable_actions()
        of_cells = bool(scored and scored.score.basis.has_patterns)
        self._actions.enable(
            **dict.fromkeys(("negative", "positive"), editable and has_nuclei and not of_cells),
            **dict.fromkeys(("correct", "ignore"), has_nuclei),
            **dict.fromkeys(("split", "merge"), has_nuclei and not of_cells),
            **dict.fromkeys(("sign", "refer"), editable and not (entry and entry.is_not_scored)),
            **dict.fromkeys(_VIEWS, self._stains(scored) is not None),
            by_grade=bool(scored and scored.score.basis.has_index),
            ignored=editable and has_nuclei,
            undo=self.controller.editor.can_undo or bool(self.tools.path),
            redo=self.controller.editor.can_redo,
            cancel=bool(self.tools.path),
            doubt=has_nuclei and scored is not None and not of_cells,
            hotspot=bool(scored and scored.score.circle),
            protocols=self._kind is ScoreKind.STAINED and self.session.writable,
            cores=slide is not None and self.session.writable,
            amend=is_signed,
            unamend=bool(slide and slide.amending) or bool(entry and entry.is_amending),
            results=bool(current.results),
            case_report=scored is not None,
        )
