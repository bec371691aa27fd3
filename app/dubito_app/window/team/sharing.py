"""Sharing the open study from the window, and stopping."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.service.team.people import connected_count, forget_sharing, sharing_of
from dubito.steps import Progress
from dubito.text import counted
from dubito_app import doctor
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Preferences
from dubito_app.window.team.confirming import confirm
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.team.hosting import Host
    from dubito_app.window.team.share_dialog import ShareDialog

_AGAIN = (
    "It was still shared when it was last closed. Its members can go on only once you share it "
    "again, and their invitations still hold."
)


def who_is_cut_off(session: Session) -> str:
    """Empty if nobody is connected."""
    if session.member is None or session.is_remote or not (count := connected_count(session)):
        return ""
    return (
        f"{counted(count, 'member')} {'is' if count == 1 else 'are'} connected. Their work is "
        "kept, but they get no new items until you share the study again."
    )


class SharingActions(QObject):
    changed = Signal()
    """The study has begun or ceased to be shared, so its view must be built again."""
    begun = Signal()
    """From the dialog, after `changed`."""

    def __init__(
        self,
        window: QWidget,
        actions: Actions,
        jobs: Jobs,
        preferences: Preferences,
        is_saved: Callable[[], bool],
    ) -> None:
        super().__init__(window)
        self._window, self._actions, self._jobs = window, actions, jobs
        self._preferences, self._is_saved = preferences, is_saved
        self.host: Host | None = None
        self._resuming: Path | None = None

    def bind(self, session: Session) -> None:
        if session.is_remote or not session.writable:
            return
        if session.member is None:
            self._actions.bind({"share": partial(self._ask, session)})
        else:
            self._actions.bind({"stop_sharing": partial(self._ask_to_stop, session)})

    def keep_on(self, session: Session | None) -> None:
        """It is about to be closed and opened again. If it is shared, that is then resumed."""
        self._resuming = session.folder if session and self.host else None

    def opened(self, session: Session) -> None:
        resumes, self._resuming = self._resuming == session.folder, None
        if session.member or not session.writable or not sharing_of(session).is_on:
            return
        share = partial(self._share, session, self._preferences.rater)
        if resumes:
            share()
        else:
            declined = partial(forget_sharing, session)
            dialogs.ask(self._window, "Share this study again?", _AGAIN, "Share", share, declined)

    def _ask(self, session: Session) -> "ShareDialog":
        from dubito_app.window.team.share_dialog import ShareDialog

        def share() -> None:
            where = dialog.host.currentData(), dialog.port.value() or None
            self._share(session, dialog.owner.text(), *where, then=self.begun.emit)

        dialog = ShareDialog(self._window, sharing_of(session), self._preferences.rater)
        dialog.accepted.connect(share)
        dialogs.present(dialog)
        return dialog

    def _share(
        self,
        session: Session,
        owner: str,
        host: str | None = None,
        port: int | None = None,
        then: Callable[[], object] = lambda: None,
    ) -> None:
        def start(_: Progress) -> "Host":
            doctor.require_team()
            from dubito.team.hosting import Host

            return Host(session, owner, host, port)

        def started(hosting: "Host") -> None:
            self.host, self._preferences.rater = hosting, owner
            self.changed.emit()
            then()

        def refused(error: DubitoError) -> None:
            if self._actions["share"].isVisible():
                self._ask(session).show_refusal(str(error), owner, host, port)
            else:  # While presenting, when no address may show.
                dialogs.tell(self._window, "The study is not shared", str(error))

        if self._is_saved():
            self._jobs.start("Sharing the study", start, started, can_stop=False, refused=refused)

    def _ask_to_stop(self, session: Session) -> None:
        if consequence := who_is_cut_off(session):
            confirm(self._window, "Stop sharing?", consequence, "Stop sharing", self._stop)
        else:
            self._stop()

    def _stop(self) -> None:
        def stopped(error: DubitoError | None) -> None:
            self.host = None
            self.changed.emit()
            if error is not None:
                dialogs.tell(self._window, "Stop sharing", str(error))

        if (host := self.host) is not None and self._is_saved():
            self._jobs.start("Stopping", lambda _: host.stop(), stopped, False, refused=stopped)
