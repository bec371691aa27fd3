"""What the Trust menu does. The work, and its slow imports, happen in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.evaluation.version_comparison import Comparison, compare
from dubito.steps import Progress
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.records import Item
from dubito.study.study import Study
from dubito.study.vocabulary import View
from dubito_app import messages
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.comparison import ComparisonDialog
from dubito_app.window.trust.guarantee_dialog import TITLE, PlanDialog, StatementDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.evaluation.guarantee_text import Statement
    from dubito.evaluation.guarantees import GuaranteeCandidates
    from dubito.reports.assessment import Assessment


class TrustActions(QObject):
    view_wanted = Signal(View)
    item_wanted = Signal(int)
    reported = Signal(str)

    def __init__(self, window: QWidget, study: Study, jobs: Jobs, preferences: Preferences) -> None:
        super().__init__(window)
        self._window, self._study, self._jobs, self._preferences = window, study, jobs, preferences
        self._assessed: tuple[object, Assessment] | None = None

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

        self._jobs.start("Measuring the model", self._assess, show)

    def show_card(self) -> None:
        def work(progress: Progress) -> dict[str, str]:
            from dubito.reports.model_card import model_card

            try:
                assessment: Assessment | str = self._assess(progress)
            except DubitoError as error:
                assessment = str(error)
            version = self._study.versions.active() or self._study.versions.first()
            return model_card(
                self._study,
                version,
                messages.preparation_in_short(version, self._study) + ".",
                assessment,
            )

        words = "What the model in use learned from, and how far it can be trusted."
        show = partial(dialogs.tell_by_heading, self._window, "The model’s card", words)
        self._jobs.start("Measuring the model", work, show)

    def show_comparison(self, item: Item | None, earlier_id: int | None) -> None:
        def show(comparison: Comparison) -> None:
            dialogs.present(ComparisonDialog(self._window, self._study, comparison))

        self._jobs.start(
            "Comparing the versions", partial(compare, self._study, earlier_id, item), show
        )

    def ask_for_report(self) -> None:
        def write(path: Path, progress: Progress) -> str:
            from dubito.reports.documents import write_report

            assessment = self._assess(progress)
            description = messages.preparation(assessment.version, self._study)
            write_report(self._study, assessment, description, path)
            return f"Saved the report as “{path}”."

        dialogs.choose_new_file(
            self._window,
            "Save the report",
            self._study.folder.with_name(f"{self._study.name} report.html"),
            lambda path: self._jobs.start(
                "Writing the report", partial(write, path), self.reported.emit
            ),
            "*.html *.pdf",
        )

    def find_suspects(self) -> None:
        def work(progress: Progress) -> int:
            from dubito.evaluation.label_errors import find_suspects

            return find_suspects(self._study, progress)

        def show(count: int) -> None:
            if count:
                self.view_wanted.emit(View.SUSPECTS)
            self.reported.emit(f"Labels that a confident model contradicts: {count or 'none'}.")

        self._jobs.start("Checking the labels", work, show)

    def show_guarantee(self) -> None:
        def work(progress: Progress) -> "Statement":
            from dubito.evaluation import guarantees
            from dubito.evaluation.guarantee_text import statement

            guarantees.conclude_if_due(self._study, progress)
            return statement(self._study)

        self._jobs.start(TITLE, work, self._show_statement)

    def _assess(self, progress: Progress) -> "Assessment":
        from dubito.reports.assessment import assess

        study = self._study
        key = study.versions.standing().active_id, study.labels.newest_id(), study.options.get()
        if self._assessed is None or self._assessed[0] != key:
            self._assessed = key, assess(study, progress)
        return self._assessed[1]

    def _show_statement(self, standing: "Statement") -> None:
        from dubito.evaluation import guarantees

        if standing.state is None and not standing.accepted and self._study.writable:
            self._plan()
            return
        dialog, study = StatementDialog(self._window, standing), self._study
        if not study.writable:
            pass
        elif standing.state is AttemptState.CHECKING:
            dialog.offer(
                "Give them up", partial(self._run, lambda _: guarantees.give_up(study), View.ALL)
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
            if standing.state is AttemptState.PASSED:
                dialog.offer("Show what is left", partial(self.view_wanted.emit, View.LEFT))
            if standing.acceptable:
                title = f"Accept {messages.counted(standing.acceptable, 'answer')}"
                dialog.offer(title, partial(self._run, self._accept, View.LEFT), primary=True)
        dialogs.present(dialog)

    def _plan(self) -> None:
        from dubito.evaluation import guarantees

        def work(progress: Progress) -> "GuaranteeCandidates":
            from dubito.evaluation.audit_results import informed_offer

            return informed_offer(study, progress)

        def ask(offer: "GuaranteeCandidates") -> None:
            def begin(error: float, checks: int, dice: float) -> None:
                self._run(
                    lambda _: guarantees.begin(study, offer, error, checks, dice), View.CHECKS
                )

            counts = study.items.counts()
            dice = None if study.settings.whole_images else guarantees.MIN_DICE
            dialog = PlanDialog(
                self._window, offer, counts.items - counts.labelled - counts.skipped, dice
            )
            dialog.planned.connect(begin)
            dialogs.present(dialog)

        study = self._study
        self._jobs.start(TITLE, work, ask)

    def _accept(self, progress: Progress) -> str:
        from dubito.evaluation.guarantees import accept

        return messages.accepted(accept(self._study, progress))

    def _take_back(self, _: Progress) -> str:
        from dubito.evaluation.guarantees import take_back

        return messages.taken_back(take_back(self._study, self._preferences.rater))

    def _run(self, work: Callable[[Progress], str | None], then_show: View) -> None:
        def done(words: str | None) -> None:
            self.view_wanted.emit(then_show)
            if words:
                self.reported.emit(words)

        self._jobs.start(TITLE, work, done)
