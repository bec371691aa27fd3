"""The dialogs that sign a pool, and that open a signed one again."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.reports import case_text
from dubito.service.cases import signing
from dubito.service.cases.counting import restart_counting
from dubito.service.session import Session
from dubito_app.window.scoring.sign_dialog import SignDialog, Typed
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool


class SignOffActions(QObject):
    changed = Signal()
    done = Signal(str)
    """It is time for the next slide."""

    def __init__(
        self, window: QWidget, session: Session, controller: SlideController, jobs: Jobs
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._jobs = window, session, jobs
        self._controller, self._current = controller, controller.current
        self._pool = Pool(self, threads=1)
        self._typed: dict[object, Typed] = {}
        """By pool, of a signature that was refused."""

    def ask_to_sign(self) -> None:
        self._controller.when_settled(self._show_signing)

    def ask_to_amend(self) -> None:
        words = "Why? The signed result is kept, and stands until you sign again."
        amend = partial(self._change, signing.amend, self._current.slide_id)
        dialogs.ask_text(self._window, "Amend a signed case", words, "", amend)

    def give_up_amending(self) -> None:
        words = "The signed result stays. What you have changed since you opened it is undone."
        agreed = partial(self._change, signing.give_up_amending, self._current.slide_id)
        dialogs.ask(
            self._window, "Give up the amendment?", words, "Give it up", agreed, lambda: None
        )

    def count_again(self) -> None:
        self._change(restart_counting, self._current.slide_id)

    def show_results(self) -> None:
        lines = [
            f"Result {result.signing_id}: {case_text.signed(result)}\n"
            f"{case_text.method(result.pool_score)}\n"
            for result in reversed(self._current.results)
        ]
        dialogs.tell_lines(self._window, "Signed results", "The first one stands.", lines)

    def _show_signing(self) -> None:
        """The pool's other slides are scored first, in the background."""

        def scored(future: Future[signing.UnsignedResult]) -> None:
            if self._current.slide_id == slide_id and not self._window.findChild(SignDialog):
                self._controller.attempt(lambda: self._ask_for_signature(future.result()))

        slide_id = self._current.slide_id
        if self._current.scorer is not None:
            self._pool.run(partial(signing.result_to_sign, self._current), scored)

    def _ask_for_signature(self, unsigned: signing.UnsignedResult) -> None:
        is_shared, pool = self._session.member is not None, unsigned.slide.pool_key
        dialog = SignDialog(self._window, unsigned, self._controller.editor.rater, is_shared)
        if pool in self._typed:
            dialog.type_in(self._typed[pool])

        def signed(_: None) -> None:
            self._typed.pop(pool, None)
            self.done.emit(f"Signed “{case_text.title(unsigned.slide)}”.")

        def refused(error: DubitoError) -> None:
            kept = "What you typed is kept, and will be there when you sign this case again."
            words = f"{error}\n\n{kept}" if any(self._typed[pool]) else str(error)
            dialogs.tell(self._window, "Signing", words)

        def sign() -> None:
            signature, vouches = dialog.signature(), dialog.vouches.isChecked()
            self._typed[pool] = dialog.typed
            self._jobs.start(
                "Signing",
                lambda _: signing.sign(self._session, unsigned, signature, vouches),
                signed,
                refused=refused,
            )

        dialog.accepted.connect(sign)
        dialogs.present(dialog)

    def _change(self, use_case: Callable[..., None], slide_id: int | None, *words: str) -> bool:
        if not (slide_id and self._controller.attempt(use_case, self._session, slide_id, *words)):
            return False
        self.changed.emit()
        return True
