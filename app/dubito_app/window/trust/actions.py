"""What the Trust menu does. The work, and its slow imports, happen in the background."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QDialog, QWidget
from shiboken6 import isValid

from dubito.errors import DubitoError
from dubito.evaluation.version_comparison import Comparison
from dubito.service import evaluation
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.records import Item
from dubito.study.vocabulary import View
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.comparison import ComparisonDialog
from dubito_app.window.trust.check_dialog import CheckDialog
from dubito_app.window.trust.guarantee_actions import GuaranteeActions
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.evaluation.check_comparison import ComparedCheck
    from dubito.reports.assessment import Assessment


class TrustActions(QObject):
    view_wanted = Signal(View)
    item_wanted = Signal(int)
    prediction_shown = Signal(int)
    checks_wanted = Signal()
    reported = Signal(str)
    card_open = Signal(bool)
    """Learning waits meanwhile, so that the card stays that of the version in use."""

    def __init__(
        self,
        window: QWidget,
        session: Session,
        jobs: Jobs,
        preferences: Preferences,
        canvas: Canvas,
    ) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._jobs, self._canvas = jobs, canvas
        self._reports = evaluation.ModelReports(session)
        self.guarantee = GuaranteeActions(window, session, jobs, preferences)
        self.guarantee.view_wanted.connect(self.view_wanted)
        self.guarantee.check_chosen.connect(self._show_check)
        self.guarantee.reported.connect(self.reported)

    def show_view(self, *, at_review: bool = False) -> None:
        """`at_review` opens it on the curve of review against accuracy, if there is one."""

        def show(assessment: "Assessment") -> None:
            from dubito.reports.assessment import REVIEW
            from dubito_app.window.trust.view import TrustView

            view = TrustView(self._window, assessment, self._session.writable)
            wishes = view.report_wanted, view.guarantee_wanted, view.checks_wanted
            for leaving in (view.item_chosen, *wishes):
                leaving.connect(view.accept)
            view.item_chosen.connect(self.item_wanted)
            view.check_chosen.connect(partial(self._show_check, view))
            view.guarantee_wanted.connect(self.show_guarantee)
            view.checks_wanted.connect(self.checks_wanted)
            view.report_wanted.connect(self.ask_for_report)
            if at_review:
                view.choose(REVIEW)
            dialogs.present(view)

        self._jobs.start("Measuring the model", self._reports.assessment, show)

    def _show_check(
        self, source: QDialog, item_id: int, version_id: int, number: int | None = None
    ) -> None:
        """Over the chart in which it was chosen. With no outlines to compare, its item opens."""

        def open_item() -> None:
            source.accept()
            self.item_wanted.emit(item_id)

        def show(checks: "list[ComparedCheck]") -> None:
            if not isValid(source):
                return
            if not checks:
                open_item()
                return
            self.prediction_shown.emit(item_id)
            dialog = CheckDialog(
                source, session, checks, version_id, self._canvas.display_for, number
            )
            dialog.item_wanted.connect(open_item)
            dialogs.present(dialog)

        session = self._session
        if not session.settings.spec.has_outlines:
            open_item()
            return
        self._jobs.start(
            "Comparing the check with the model",
            lambda _: evaluation.compare_checks(session, item_id, version_id),
            show,
        )

    def show_card(self) -> None:
        title = "The model’s card"

        def show(card: evaluation.ModelCard) -> None:
            if card.version_id != self._session.runner.active_id():
                self.show_card()
                return
            words = "What the model in use learned from, and how far it can be trusted."
            message = dialogs.tell_by_heading(self._window, title, words, card.paragraphs)
            message.finished.connect(lambda: self.card_open.emit(False))

        def refused(error: DubitoError) -> None:
            self.card_open.emit(False)
            dialogs.tell(self._window, title, str(error))

        self.card_open.emit(self._jobs.dialog is None)
        self._jobs.start("Measuring the model", self._reports.model_card, show, refused=refused)

    def show_comparison(self, item: Item | None, earlier_id: int | None) -> None:
        def show(comparison: Comparison) -> None:
            dialogs.present(ComparisonDialog(self._window, self._session, comparison))

        self._jobs.start(
            "Comparing the versions",
            partial(evaluation.compare_versions, self._session, earlier_id, [item] if item else []),
            show,
        )

    def ask_for_report(self) -> None:
        def write(path: Path, progress: Progress) -> str:
            self._reports.write_report(path, progress)
            return f"Saved the report as “{path}”."

        dialogs.choose_new_file(
            self._window,
            "Save the report",
            self._session.folder.with_name(f"{self._session.name} report.html"),
            lambda path: self._jobs.start(
                "Writing the report", partial(write, path), self.reported.emit
            ),
            "*.html *.pdf",
        )

    def find_suspects(self) -> None:
        def show(count: int) -> None:
            if count:
                self.view_wanted.emit(View.SUSPECTS)
            self.reported.emit(f"Labels that the model disputes: {count or 'none'}.")

        self._jobs.start(
            "Checking the labels", partial(evaluation.find_label_errors, self._session), show
        )

    def show_guarantee(self) -> None:
        self.guarantee.show()
