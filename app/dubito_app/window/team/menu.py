"""What the Team menu does, and what the status line says of a team."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QWidget

from dubito.service.news import LinkState
from dubito.service.team.people import connected_count, sharing_of
from dubito.study.vocabulary import TeamRole
from dubito_app.window.actions.actions import Actions
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.status import StatusLine, TeamStatus
from dubito_app.window.study_view import StudyView
from dubito_app.window.team.confirming import confirm
from dubito_app.window.team.joining import JoiningActions
from dubito_app.window.team.notices import unsent_words
from dubito_app.window.team.sharing import SharingActions, who_is_cut_off

if TYPE_CHECKING:
    from dubito_app.window.team.owner.team_window import TeamWindow

_STATUS_MILLISECONDS = 500
_NOT_SHARED = TeamStatus("Not shared", "lock-outline", "muted", "Nobody can join this study.")


class TeamMenu(QObject):
    def __init__(
        self,
        window: QWidget,
        actions: Actions,
        status: StatusLine,
        sharing: SharingActions,
        joining: JoiningActions,
    ) -> None:
        super().__init__(window)
        self._window, self._actions, self._status = window, actions, status
        self.sharing, self.joining = sharing, joining
        self._view: StudyView | None = None
        self._team_window: TeamWindow | None = None
        # The link's state changes twice with every gesture, so following it would flicker.
        self._timer = QTimer(self, interval=_STATUS_MILLISECONDS)
        self._timer.timeout.connect(self._show_status)
        status.team.clicked.connect(self._status_clicked)

    def bind(self, view: StudyView | None) -> None:
        self._view = view
        if self._team_window is not None:
            self._team_window.close()
        self._timer.stop()
        self._show_status()
        self.joining.bind(view.session if view else None)
        if view is None:
            return
        session = view.session
        self.sharing.bind(session)
        if session.member is not None:
            self._timer.start()
        is_owner = session.writable and session.may(TeamRole.OWNER)
        if is_owner and (session.member or sharing_of(session).port):
            self._actions.bind({"team": self.show_window})
            if isinstance(view, Workspace):
                self._actions.bind({"assign": partial(self._assign, view, self._window)})

    def show_window(self) -> None:
        from dubito_app.window.team.owner.team_window import TeamWindow

        if (view := self._view) is None:
            return
        if self._team_window is None:
            assign = partial(self._assign, view) if isinstance(view, Workspace) else None
            self._team_window = TeamWindow(self._window, view.session, assign)
            self._team_window.finished.connect(lambda: setattr(self, "_team_window", None))
        self._team_window.show()
        self._team_window.raise_()
        self._team_window.activateWindow()

    def asks_before_closing(
        self, agreed: Callable[[], object], declined: Callable[[], object] = lambda: None
    ) -> bool:
        """It does if members would be cut off, or work would stay unsent."""
        if self._view is None:
            return False
        session = self._view.session
        if not (words := who_is_cut_off(session) or _what_stays_unsent(session.link_state)):
            return False
        confirm(self._window, "Close the study?", words, "Close", agreed).rejected.connect(declined)
        return True

    def _assign(self, view: Workspace, parent: QWidget, name: str = "") -> None:
        from dubito_app.window.team.owner.assigning import ask_to_assign

        ask_to_assign(parent, view, name)

    def _status_clicked(self) -> None:
        usable = (self._actions[name] for name in ("team", "share"))
        if action := next((it for it in usable if it.isEnabled() and it.isVisible()), None):
            action.trigger()

    def _show_status(self) -> None:
        session, host = self._view.session if self._view else None, self.sharing.host
        if session is None or not session.writable:
            self._status.show_team(None)
        elif (state := session.link_state) is not None:
            self._status.show_team(_link_status(state))
        elif session.member is None:
            self._status.show_team(_NOT_SHARED)
        else:
            where = f"Members reach it at “{host.sharing.address}”." if host else ""
            words = f"Shared, {connected_count(session) or 'nobody else'} connected"
            self._status.show_team(TeamStatus(words, "account-multiple", "accent", where))


def _link_status(state: LinkState) -> TeamStatus:
    waiting = f", {unsent} waiting" if (unsent := unsent_words(state)) else ""
    if state.is_online:
        colour = "warning" if state.hold_up else "accent"
        return TeamStatus(f"Connected{waiting}", "lan-connect", colour, state.hold_up)
    why = state.ending or "Dubito keeps trying to reach the study’s computer."
    return TeamStatus(f"Not connected{waiting}", "lan-disconnect", "warning", why)


def _what_stays_unsent(state: LinkState | None) -> str:
    """While all is well, closing sends the last of it."""
    if state is None or (state.is_online and not state.hold_up) or not unsent_words(state):
        return ""
    return (
        f"The study has not yet received {unsent_words(state)} of yours. That work is kept on this "
        "computer, and is sent when you next open the study."
    )
