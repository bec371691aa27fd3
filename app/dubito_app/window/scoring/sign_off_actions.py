"""The ways to end a case, and to open a signed one again."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.reports import case_text
from dubito.scoring.field_detector import version_for_counting
from dubito.study.cases.signed_results import Result
from dubito.study.study import Study
from dubito_app.window.preferences import Preferences
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.window.scoring.sign_dialog import SignDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs


class SignOffActions(QObject):
    changed = Signal()
    done = Signal(str)
    """It is time for the next case."""
    refused = Signal(str)

    def __init__(
        self,
        window: QWidget,
        case_session: CaseSession,
        study: Study,
        jobs: Jobs,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._case_session, self._study = window, case_session, study
        self._jobs, self._preferences = jobs, preferences

    def ask_to_sign(self) -> None:
        self._case_session.when_settled(self._show_signing)

    def ask_to_refer(self) -> None:
        def refer(case_id: int, question: str) -> None:
            asked = f"{self._preferences.rater}: {question.strip() or 'Please have a look.'}"
            if self._attempt(partial(self._study.cases.refer, case_id, asked)):
                self.done.emit("The case is referred, and stays open.")

        if (case := self._case_session.case) is not None:
            words = "Your question, which shows with the case until it is signed:"
            dialogs.ask_text(
                self._window, "Refer to a colleague", words, "", partial(refer, case.id)
            )

    def ask_to_amend(self) -> None:
        def amend(case_id: int, reason: str) -> None:
            signed = self._case_session.results[-1].score.basis.thresholds
            self._attempt(partial(self._study.cases.amend, case_id, reason, signed))

        if (case := self._case_session.case) is not None:
            words = "Why? The signed result is kept, and stands until you sign again."
            dialogs.ask_text(
                self._window, "Amend a signed case", words, "", partial(amend, case.id)
            )

    def give_up_amending(self) -> None:
        def give_up(result: Result) -> None:
            regions = self._study.results.scored_case(result).regions
            self._attempt(partial(self._study.cases.give_up_amending, result.case_id, regions))

        words = "The signed result stays. What you have changed since you opened it is undone."
        agreed = partial(give_up, self._case_session.results[-1])
        dialogs.ask(
            self._window, "Give up the amendment?", words, "Give it up", agreed, lambda: None
        )

    def count_again(self) -> None:
        if (case := self._case_session.case) is not None:
            study = self._study
            self._attempt(
                lambda: study.detections.begin_afresh(case.id, version_for_counting(study).id)
            )

    def show_results(self) -> None:
        lines = [
            f"Result {result.id}: {case_text.signed(result)}\n{case_text.method(result.score)}\n"
            for result in reversed(self._case_session.results)
        ]
        dialogs.tell_lines(self._window, "Signed results", "The first one stands.", lines)

    def _show_signing(self) -> None:
        case, scorer = self._case_session.case, self._case_session.scorer
        if case is None or scorer is None or self._window.findChild(SignDialog):
            return
        cut_offs, earlier = self._study.cases.protocol().cut_offs, self._case_session.results
        said = case_text.caveats(scorer.sheet.score, cut_offs)
        said += [f"It replaces the signed result: {case_text.outcome(r)}." for r in earlier[-1:]]
        dialog = SignDialog(
            self._window, case.name, scorer.sheet.score, said, self._preferences.rater
        )

        def sign() -> None:
            signature = dialog.signature()
            self._jobs.start(
                "Signing",
                lambda _: self._study.results.sign(case.id, scorer.sheet, signature, cut_offs),
                lambda _: self.done.emit(f"Signed “{case.name}”."),
            )

        dialog.accepted.connect(sign)
        dialogs.present(dialog)

    def _attempt(self, change: Callable[[], None]) -> bool:
        try:
            change()
        except DubitoError as error:
            self.refused.emit(str(error))
            return False
        self.changed.emit()
        return True
