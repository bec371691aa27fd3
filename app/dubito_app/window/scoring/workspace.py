"""An open study as a list of cases to score and sign."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractSpinBox, QLineEdit, QTabWidget, QWidget

from dubito.quantify.nuclei import Verdict
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.stains import Stain, StainView
from dubito.reports.overlays import HOTSPOT
from dubito.scoring.case_loader import CaseLoader
from dubito.scoring.worklist import WorklistEntry
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.actions.actions import Actions
from dubito_app.window.files.case_actions import CaseFileActions
from dubito_app.window.preferences import Preferences
from dubito_app.window.scoring import guidance
from dubito_app.window.scoring.case_editor import CaseEditor
from dubito_app.window.scoring.case_list import CaseList
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.window.scoring.image_area import CaseImageArea
from dubito_app.window.scoring.score_panel import ScorePanel
from dubito_app.window.scoring.sign_off_actions import SignOffActions
from dubito_app.window.scoring.stain_panel import StainPanel
from dubito_app.window.scoring.tools import ADVICE, CaseTools
from dubito_app.window.scoring.uncertain_nuclei import UncertainNucleusReview
from dubito_app.window.scoring.worklist_actions import WorklistActions
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.study_view import StudyView
from dubito_app.window.widgets.guidance import NO_IMAGES, Advice, trouble
from dubito_app.window.widgets.panels import Panels

_VIEWS = {"view_dab": Stain.DAB, "view_haematoxylin": Stain.HAEMATOXYLIN}
_VERDICTS = {"negative": Verdict.NEGATIVE, "positive": Verdict.POSITIVE, "ignored": Verdict.IGNORED}


class CaseWorkspace(StudyView):
    image_area: CaseImageArea
    file_actions: CaseFileActions

    def __init__(self, session: Session, actions: Actions, preferences: Preferences) -> None:
        study = session.study
        super().__init__(
            session, actions, preferences, CaseImageArea(session, actions), CaseFileActions
        )
        case_loader = CaseLoader(study)
        self._kind = case_loader.roles.kind
        self.case_session = case_session = CaseSession(self, study, case_loader)
        self.edits = CaseEditor(case_session, study, preferences)
        self.worklist_controller = WorklistController(
            case_session, study, case_loader, self.loop_bridge
        )
        self.tools = CaseTools(case_session, self.edits, self.canvas, actions)
        self.doubts = UncertainNucleusReview(case_session, self.edits, self.canvas)
        self.closing = SignOffActions(
            self, case_session, study, self.file_actions.jobs, preferences
        )
        self.list = CaseList(self.worklist_controller, actions, self._kind is ScoreKind.STAINED)
        self.batch = WorklistActions(
            case_session, study, self.worklist_controller, self.list, actions
        )
        self.scores, self.stains = (
            ScorePanel(case_session, self.edits),
            StainPanel(case_session, study),
        )
        pages: dict[str, QWidget] = {
            "Score": self.scores,
            "Stain": self.stains,
            "Image": self.image_panel,
        }
        tabs = theme.fill_with_tabs(QTabWidget(), {k: theme.scrolling(p) for k, p in pages.items()})
        tabs.setTabVisible(1, self._kind is ScoreKind.STAINED)
        self._take_panels(
            Panels(
                self, {"Cases": self.list}, {"This case": tabs}, 390 if PRIVACY_MODE.is_on else 310
            )
        )
        if PRIVACY_MODE.is_on and len(study.cases.all()) == 1:
            self.panels.put_away("Cases")
        self._view_settled = QTimer(self, singleShot=True, interval=250)
        self._connect()
        self._bind()
        self.list.show_unread(len(study.failed_files.all()))
        self.tools.take("pan" if self._kind is ScoreKind.AREAS else "correct")
        case_session.open(study.cases.get(preferences.case_in(study.folder)))
        self.worklist_controller.reload()

    @property
    def is_ready(self) -> bool:
        if self.case_session.case is None:
            return self.worklist_controller.entries == []
        sheet, is_held = (
            self.case_session.sheet,
            self.worklist_controller.obstacle or self.loop_bridge.runner.failure,
        )
        is_shown = sheet is not None and bool(
            sheet.score.whole.area_px or is_held or not self.case_session.is_editable
        )
        return bool(self._unreadable) or (is_shown and self.canvas.is_sharp)

    @property
    def progress(self) -> str:
        listed = self.list.entries
        return f"{sum(e.case.is_signed for e in listed):,} of {len(listed):,} signed"

    def require_saved(self) -> None:
        self.stains.store_thresholds()

    def _show_image(self, image_id: int) -> None:
        self.case_session.open(
            next(case for case in self.study.cases.all() if case.image.id == image_id)
        )

    def _connect(self) -> None:
        case_session, worklist_controller = self.case_session, self.worklist_controller
        case_session.opened.connect(self._opened)
        case_session.changed.connect(self._show_sheet)
        case_session.regraded.connect(self._regraded)
        worklist_controller.changed.connect(self._listed)
        self.edits.made.connect(self._clear_notice)
        self.edits.made.connect(worklist_controller.reload_soon)
        self.edits.regions_changed.connect(worklist_controller.order_counting)
        self.tools.changed.connect(self._refresh)
        self.doubts.changed.connect(self._clear_notice)
        self.doubts.ended.connect(self.notify)
        self.closing.changed.connect(self._study_changed)
        for outside in (self.closing.changed, self.file_actions.regions_imported):
            outside.connect(self.edits.forget)
        self.closing.done.connect(self.batch.move_on)
        self.batch.wanted.connect(self._open)
        self.batch.changed.connect(self._study_changed)
        self.batch.changed.connect(self.canvas.setFocus)
        self.batch.said.connect(self.notify)
        self.scores.place_wanted.connect(self.canvas.show_place)
        self.stains.previewed.connect(
            lambda t: case_session.preview(t, from_qt(self.canvas.view.viewRect()))
        )
        self.stains.stored.connect(case_session.reload)
        self.stains.stored.connect(worklist_controller.reload_soon)
        for refused in (self.edits.refused, self.closing.refused, self.stains.refused):
            refused.connect(partial(self.notify, urgent=True))
        self.canvas.view_changed.connect(self._view_settled.start)
        self._view_settled.timeout.connect(
            lambda: worklist_controller.count_first(from_qt(self.canvas.view.viewRect()))
        )

    def _bind(self) -> None:
        tools, file_actions, closing = self.tools, self.file_actions, self.closing
        self._actions.bind(
            {
                **dict.fromkeys(("hide", "by_grade"), self._show_sheet),
                **{name: partial(self._switch_view, name) for name in _VIEWS},
                "doubt": self.doubts.visit_next,
                "unread": file_actions.show_unread,
                "results": closing.show_results,
                "export": file_actions.ask_to_export_cases,
                "case_report": lambda: (
                    file_actions.ask_for_report(self.case_session.case)
                    if self.case_session.case
                    else None
                ),
            }
        )
        if self.study.writable:
            self._actions.bind(
                {
                    **{name: partial(self.doubts.answer, v) for name, v in _VERDICTS.items()},
                    "undo": lambda: tools.step_back() if tools.path else self.edits.undo(),
                    "redo": self.edits.redo,
                    "sign": lambda: tools.finish() if tools.path else self._sign(),
                    "refer": closing.ask_to_refer,
                    "amend": closing.ask_to_amend,
                    "unamend": closing.give_up_amending,
                    "recount": closing.count_again,
                    "import_regions": file_actions.ask_for_label_files,
                }
            )

    def _sign(self) -> None:
        """Enter also ends the typing of a number."""
        if not self._finish_typing():
            self.require_saved()
            self.closing.ask_to_sign()

    def _finish_typing(self) -> bool:
        is_typing = isinstance(self.focusWidget(), QLineEdit | QAbstractSpinBox)
        self.canvas.setFocus()
        return is_typing

    def _open(self, entry: WorklistEntry) -> None:
        self.require_saved()
        if self.case_session.case is None or entry.case.id != self.case_session.case.id:
            self.case_session.open(entry.case)
            self.worklist_controller.reload()
        self.canvas.setFocus()

    def _opened(self) -> None:
        item, case, shown = self.case_session.item, self.case_session.case, self.canvas.item
        is_same = bool(
            item and shown and (item.image.id, item.frame) == (shown.image.id, shown.frame)
        )
        self.canvas.show_item(item, keep_view=is_same)
        self.canvas.prepare([])
        self.displays.follow(item)
        self.image_panel.show_scale(item.image if item else None)
        self.image_area.show_caption(case, None)
        self.list.mark_current(case.id if case else 0)
        if case is not None:
            self._preferences.remember_case(self.study.folder, case.id)

    def _listed(self) -> None:
        if self.case_session.case is None and self.worklist_controller.entries:
            self._open(self.worklist_controller.entries[0])
        self.counted.emit()
        self._refresh()

    def _show_sheet(self) -> None:
        sheet = self.case_session.sheet
        self.image_area.show_sheet(sheet)
        classes = {study_class.name: study_class.colour for study_class in self.study.classes}
        legend = classes if self._kind is ScoreKind.AREAS else self.image_area.marking.legend
        self.scores.show_legend(legend)
        spot = {"Hotspot": HOTSPOT} if sheet and sheet.score.circle else {}
        self.canvas.explain({} if self._actions["hide"].isChecked() else legend | spot, None)
        stains = sheet.score.basis.stains if sheet else None
        chosen = [stain for name, stain in _VIEWS.items() if self._actions[name].isChecked()]
        self.canvas.recolour(StainView(stains, chosen[0]) if stains and chosen else None)
        self._refresh()

    def _switch_view(self, chosen: str) -> None:
        for name in _VIEWS.keys() - {chosen}:
            self._actions[name].setChecked(False)
        self._show_sheet()

    def _regraded(self, count: int) -> None:
        if self.doubts.at is None:
            self.notify(
                f"The model has learned from your corrections, and changed {count:,} more nuclei."
            )

    def _study_changed(self) -> None:
        self.list.show_unread(len(self.study.failed_files.all()))
        self.loop_bridge.runner.failure = None
        self.loop_bridge.loop.items_changed()
        self.case_session.reload()
        self.worklist_controller.reload()
        self.worklist_controller.order_counting()

    def _advice(self) -> Advice:
        case_session, entries = self.case_session, self.list.entries
        if case_session.case is None:
            return (
                NO_IMAGES
                if self.worklist_controller.entries == []
                else Advice("Reading the cases…")
            )
        if case_session.sheet is None:
            return Advice("Reading the case…")
        if case_session.scorer is None:
            return guidance.on_signed(case_session.case, case_session.results[-1], entries)
        if self.worklist_controller.obstacle:
            return Advice(self.worklist_controller.obstacle, "labelling")
        if self.doubts.at is not None:
            return guidance.on_doubt(self.doubts.left)
        if self.tools.name in ADVICE:
            return Advice(ADVICE[self.tools.name])
        return guidance.on_open(
            case_session.case, case_session.sheet, self.loop_bridge.active_id, case_session.cut_offs
        )

    def _refresh(self) -> None:
        case_session, sheet, case = (
            self.case_session,
            self.case_session.sheet,
            self.case_session.case,
        )
        wrong = trouble(self.session, self.loop_bridge, self._unreadable, self.file_actions.broken)
        self.image_area.banner.advise(self._notice or wrong or self._advice())
        editable, has_nuclei = case_session.is_editable, self._kind is not ScoreKind.AREAS
        is_signed = bool(case and case.is_signed)
        self.image_area.amend.setVisible(is_signed)
        self.image_area.sign.setVisible(not is_signed)
        self._enable_shared(editable)
        self.batch.enable_actions(self.loop_bridge.active_id)
        self._actions.enable(
            **dict.fromkeys(("sign", "refer"), editable),
            **dict.fromkeys(_VERDICTS, editable and self.doubts.at is not None),
            **dict.fromkeys(("correct", "ignore"), has_nuclei),
            **dict.fromkeys((*_VIEWS, "by_grade"), bool(sheet and sheet.score.basis.stains)),
            undo=self.edits.can_undo or bool(self.tools.path),
            redo=self.edits.can_redo,
            cancel=bool(self.tools.path),
            doubt=has_nuclei and sheet is not None,
            hotspot=bool(sheet and sheet.score.circle),
            amend=is_signed,
            unamend=bool(case and case.amending),
            results=bool(case_session.results),
            case_report=sheet is not None,
        )
