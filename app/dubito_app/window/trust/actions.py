"""What the Trust menu does. The work, and its slow imports, happen in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.evaluation.version_comparison import Comparison
from dubito.service import evaluation
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.records import Item
from dubito.study.vocabulary import View
from dubito_app import messages
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.comparison import ComparisonDialog
from dubito_app.window.trust.guarantee_dialog import TITLE, PlanDialog, StatementDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.reports.assessment import Assessment
    from dubito.service.guarantees import GuaranteeCandidates, Statement


class TrustActions(QObject):
    view_wanted = Signal(View)
    item_wanted = Signal(int)
    reported = Signal(str)

    def __init__(
        self, window: QWidget, session: Session, jobs: Jobs, preferences: Preferences
    ) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._jobs, self._preferences = jobs, preferences
        self._reports = evaluation.ModelReports(session)

    def show_view(self) -> None:
        def show(assessment: "Assessment") -> None:
            from dubito_app.window.trust.view import TrustView

            view = TrustView(self._window, assessment)
            for leaving in (view.item_chosen, view.report_wanted, view.guarantee_wanted):
                leaving.connect(view.accept)
            view.item_chosen.connect(self.item_wanted)
            view.guarantee_wanted.connect(self.show_guarantee)
            view.report_wanted.connect(self.ask_for_report)
            dialogs.present(view)

        self._jobs.start("Measuring the model", self._reports.assessment, show)

    def show_card(self) -> None:
        words = "What the model in use learned from, and how far it can be trusted."
        show = partial(dialogs.tell_by_heading, self._window, "The model’s card", words)
        self._jobs.start("Measuring the model", self._reports.model_card, show)

    def show_comparison(self, item: Item | None, earlier_id: int | None) -> None:
        def show(comparison: Comparison) -> None:
            dialogs.present(ComparisonDialog(self._window, self._session, comparison))

        self._jobs.start(
            "Comparing the versions",
            partial(evaluation.compare_versions, self._session, earlier_id, item),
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
        def work(progress: Progress) -> "Statement":
            from dubito.service import guarantees

            return guarantees.standing(self._session, progress)

        self._jobs.start(TITLE, work, self._show_statement)

    def _show_statement(self, standing: "Statement") -> None:
        from dubito.service import guarantees

        if standing.state is None and not standing.accepted and self._session.writable:
            self._plan()
            return
        dialog, session = StatementDialog(self._window, standing), self._session
        if not session.writable:
            pass
        elif standing.state is guarantees.AttemptState.CHECKING:
            dialog.offer(
                "Give them up", partial(self._run, lambda _: guarantees.give_up(session), View.ALL)
            )
            dialog.offer(
                "Go on checking", partial(self.view_wanted.emit, View.CHECKS), primary=True
            )
        else:
            dialog.offer("Try afresh…", self._plan)
            if standing.accepted:
                dialog.offer(
                    "Take the answers back", partial(self._run, self._take_back, View.LEFT)
                )
            if standing.state is guarantees.AttemptState.PASSED:
                dialog.offer("Show what is left", partial(self.view_wanted.emit, View.LEFT))
            if standing.acceptable:
                title = f"Accept {messages.counted(standing.acceptable, 'answer')}"
                dialog.offer(title, partial(self._run, self._accept, View.LEFT), primary=True)
        dialogs.present(dialog)

    def _plan(self) -> None:
        from dubito.service import guarantees

        def ask(offer: "GuaranteeCandidates") -> None:
            def begin(error: float, checks: int, dice: float) -> None:
                self._run(
                    lambda _: guarantees.begin(session, error, checks, dice, offer), View.CHECKS
                )

            dice = guarantees.MIN_DICE if session.settings.spec.guarantee_needs_dice else None
            dialog = PlanDialog(self._window, offer, guarantees.open_item_count(session), dice)
            dialog.planned.connect(begin)
            dialogs.present(dialog)

        session = self._session
        self._jobs.start(TITLE, partial(guarantees.candidates, session), ask)

    def _accept(self, progress: Progress) -> str:
        from dubito.service.guarantees import accept

        return messages.accepted(accept(self._session, progress))

    def _take_back(self, _: Progress) -> str:
        from dubito.service.guarantees import take_back

        return messages.taken_back(take_back(self._session, self._preferences.rater))

    def _run(self, work: Callable[[Progress], str | None], then_show: View) -> None:
        def done(words: str | None) -> None:
            self.view_wanted.emit(then_show)
            if words:
                self.reported.emit(words)

        self._jobs.start(TITLE, work, done)
