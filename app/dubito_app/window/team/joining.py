"""Joining a team's study from the window, coming back to it, and leaving it for good."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from dubito.errors import DubitoError
from dubito.service.news import LinkState
from dubito.service.session import Session
from dubito.steps import Progress
from dubito_app import doctor, theme, user_folders
from dubito_app.window.actions.actions import Actions
from dubito_app.window.team.confirming import confirm
from dubito_app.window.team.notices import unsent_words
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.team.invitation import Invitation

_HOW = (
    "Paste the invitation that the study’s owner has sent you. You need no copy of the images, and "
    "none is saved on this computer. Your answers, and the time that they take, go to the study."
)
_LEAVING = (
    "Its invitation is deleted from this computer, and you need one to join again. All that you "
    "have sent stays in the study."
)


class JoinDialog(QDialog):
    def __init__(self, parent: QWidget, text: str, refusal: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Join a team")
        self.setMinimumWidth(580)
        self.invitation = QLineEdit(text, placeholderText="dubito://…")
        self.invitation.setAccessibleName("Invitation")
        self.invitation.selectAll()
        self.refusal = theme.label(refusal, "error", wrap=True)
        self.refusal.setVisible(bool(refusal))
        parts = theme.label(_HOW, wrap=True), self.invitation, self.refusal
        buttons = theme.dialog_buttons(self, "Join")
        self.setLayout(theme.column(*parts, buttons, margin=18, spacing=12))


class JoiningActions(QObject):
    joined = Signal(Session)
    left = Signal()

    def __init__(
        self,
        window: QWidget,
        actions: Actions,
        jobs: Jobs,
        leave_study: Callable[[Callable[[], object]], object],
    ) -> None:
        super().__init__(window)
        self._window, self._actions, self._jobs = window, actions, jobs
        self._leave_study = leave_study

    def bind(self, session: Session | None) -> None:
        self._actions.bind({"join": partial(self._begin, session)})
        if session is not None and session.is_remote:
            self._actions.bind({"leave_team": partial(self._ask_to_leave_open, session)})

    def rejoin(self, folder: Path) -> None:
        from dubito.team.joined import joined_study

        def refused(error: DubitoError) -> None:
            words = f"{error} Any work that you have not sent is kept on this computer."
            message = dialogs.tell(self._window, "The study cannot be opened", words)
            message.offer("Paste a new invitation…", self._ask)
            message.offer("Leave this team…", partial(self.ask_to_leave, folder))

        if (known := joined_study(folder)) is None:
            self._ask()
        else:
            self._join(known.invitation, refused)

    def ask_to_leave(self, folder: Path, agreed_loss: LinkState | None = None) -> None:
        """Of a study that is not open. With `agreed_loss`, it asks only if more would be lost."""
        from dubito.team.joined import forget_joining, joined_study, unsent_in

        def forget() -> None:
            forget_joining(folder)
            self.left.emit()

        try:
            unsent = unsent_in(folder)
        except DubitoError as error:
            dialogs.tell(self._window, "Leave this team", str(error))
            return
        if agreed_loss and unsent_words(unsent) in ("", unsent_words(agreed_loss)):
            forget()
        elif (known := joined_study(folder)) is not None:
            self._confirm_leaving(known.name, unsent, forget)

    def _begin(self, session: Session | None) -> None:
        """A new invitation may be for the study that is open, whose journal must first be free."""
        if session is not None and session.link_state and not session.link_state.is_online:
            self._leave_study(self._ask)
        else:
            self._ask()

    def _ask(self, text: str = "", refusal: str = "") -> None:
        def join() -> None:
            from dubito.team.invitation import Invitation

            pasted = dialog.invitation.text()
            try:
                invitation = Invitation.read(pasted)
            except DubitoError as error:
                self._ask(pasted, str(error))
            else:
                self._join(invitation, lambda error: self._ask(pasted, str(error)))

        # It loads while the invitation is being pasted. Any failure is told of on joining.
        TORCH_THREAD.submit(import_module, "dubito.team.remote_session")
        dialog = JoinDialog(self._window, text, refusal)
        dialog.accepted.connect(join)
        dialogs.present(dialog)

    def _join(self, invitation: "Invitation", refused: Callable[[DubitoError], object]) -> None:
        def join(_: Progress) -> Session:
            doctor.require_team()
            from dubito.team.remote_session import RemoteSession

            return RemoteSession.join(invitation, user_folders.joined(), patience=math.inf)

        self._jobs.start("Joining", join, self.joined.emit, can_stop=False, refused=refused)

    def _ask_to_leave_open(self, session: Session) -> None:
        if (state := session.link_state) is not None:
            then = partial(self.ask_to_leave, session.folder, state)
            self._confirm_leaving(session.name, state, partial(self._leave_study, then))

    def _confirm_leaving(self, name: str, state: LinkState, agreed: Callable[[], object]) -> None:
        words, yes = _LEAVING, "Leave"
        if unsent := unsent_words(state):
            words = f"You will lose {unsent} that the study has not received. {_LEAVING}"
            yes = "Leave, and lose that work"
        confirm(self._window, f"Leave “{name}” for good?", words, yes, agreed)
