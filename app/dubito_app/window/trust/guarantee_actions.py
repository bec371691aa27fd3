"""Leading a person through a guarantee. The work, and its slow imports, are in the background."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QDialog, QWidget

from dubito.errors import DubitoError
from dubito.service import evaluation
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.vocabulary import View
from dubito_app import messages
from dubito_app.window.preferences import Preferences
from dubito_app.window.trust.guarantee_dialog import TITLE, PlanDialog, StatementDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool

if TYPE_CHECKING:
    from dubito.service.guarantees import GuaranteeCandidates, GuaranteeResult, GuaranteeTerms

_TAKE_BACK = "Take the answers back"


class GuaranteeActions(QObject):
    view_wanted = Signal(View)
    check_chosen = Signal(QDialog, int, int)
    """Where, the item, and the version that was tested."""
    reported = Signal(str)

    def __init__(
        self, window: QWidget, session: Session, jobs: Jobs, preferences: Preferences
    ) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._jobs, self._preferences = jobs, preferences
        self._pool, self._watching = Pool(self, threads=1), Future["GuaranteeResult"]()
        self._has_warned = self._has_doubted = False

    def show(self) -> None:
        self._jobs.start(TITLE, self._result, self._show_result)

    def watch(self) -> None:
        """After labels that may contradict it. Warns once of doubt, once of an end."""
        is_quiet = self._has_warned or self._session.is_remote
        if not is_quiet and evaluation.has_accepted_answers(self._session):
            self._watching.cancel()
            self._watching = self._pool.run(self._result, self._warn)

    def _warn(self, done: "Future[GuaranteeResult]") -> None:
        is_quiet = self._has_warned or self._jobs.dialog or done is not self._watching
        if is_quiet or isinstance(done.exception(), DubitoError):
            return
        standing = done.result().statement
        if standing.uncovered or (standing.warning and not self._has_doubted):
            self._show_result(done.result())

    def _result(self, progress: Progress = unwatched) -> "GuaranteeResult":
        from dubito.service import guarantees

        return guarantees.result(self._session, progress)

    def _show_result(self, result: "GuaranteeResult") -> None:
        from dubito.service.guarantees import AttemptState

        standing, is_writable = result.statement, self._session.writable
        if standing.state is None and not standing.accepted and is_writable:
            self._plan()
            return
        self._has_warned, self._has_doubted = bool(standing.uncovered), bool(standing.warning)
        dialog = StatementDialog(self._window, result)
        dialog.item_chosen.connect(lambda k: self.check_chosen.emit(dialog, k, result.version_id))
        take_back = partial(self._run, self._take_back, View.LEFT)
        if is_writable and standing.state is AttemptState.CHECKING:
            if standing.uncovered:
                dialog.offer(_TAKE_BACK, take_back)
            dialog.offer("Give them up", partial(self._run, self._give_up, View.ALL))
            go_on = partial(self.view_wanted.emit, View.CHECKS)
            dialog.offer("Go on checking", go_on, primary=True)
        elif is_writable:
            dialog.offer("Try afresh…", self._plan)
            if standing.accepted:
                dialog.offer(_TAKE_BACK, take_back, primary=bool(standing.warning))
            if standing.cut_offs and standing.state is AttemptState.PASSED:
                dialog.offer("Show what is left", partial(self.view_wanted.emit, View.LEFT))
            if standing.acceptable:
                title = f"Accept {messages.counted(standing.acceptable, 'answer')}"
                dialog.offer(
                    title, partial(self._run, self._accept, View.LEFT), primary=not standing.warning
                )
        dialogs.present(dialog)

    def _plan(self) -> None:
        from dubito.service import guarantees

        def ask(offer: "GuaranteeCandidates") -> None:
            def begin(terms: "GuaranteeTerms", checks: int) -> None:
                self._run(lambda _: guarantees.begin(session, offer, terms, checks), View.CHECKS)

            of_masks = session.settings.spec.guarantee_needs_dice
            dialog = PlanDialog(self._window, offer, guarantees.open_item_count(session), of_masks)
            dialog.planned.connect(begin)
            dialogs.present(dialog)

        session = self._session
        self._jobs.start(TITLE, partial(guarantees.candidates, session), ask)

    def _give_up(self, _: Progress) -> str:
        from dubito.service.guarantees import give_up

        return messages.given_up(give_up(self._session))

    def _accept(self, progress: Progress) -> str:
        from dubito.service.guarantees import accept

        return messages.accepted(accept(self._session, progress))

    def _take_back(self, _: Progress) -> str:
        from dubito.service.guarantees import take_back

        return messages.taken_back(take_back(self._session, self._preferences.rater))

    def _run(self, work: Callable[[Progress], str | None], then_show: View) -> None:
        def done(words: str | None) -> None:
            self._has_warned = False
            self.view_wanted.emit(then_show)
            if words:
                self.reported.emit(words)

        self._jobs.start(TITLE, work, done)
