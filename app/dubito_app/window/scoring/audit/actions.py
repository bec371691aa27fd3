"""Joining the audit to the view of cases: its action, its advice, and opening its window."""

from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from dubito.quantify.scored_slide import SlideScore
from dubito.service.cases.auditing import OpenAudit, open_audit
from dubito.service.cases.worklist import WorklistEntry
from dubito.service.session import Session
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.audit import words
from dubito_app.window.scoring.audit.dialog import AuditDialog
from dubito_app.window.scoring.case_rows import pool_title
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.worklist_controller import WorklistController
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.jobs import Jobs


class AuditActions(QObject):
    began = Signal()
    changed = Signal()
    sign_wanted = Signal()

    def __init__(
        self,
        workspace: QWidget,
        session: Session,
        controller: SlideController,
        worklist: WorklistController,
        jobs: Jobs,
        actions: Actions,
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._session, self._jobs, self._actions = (
            workspace,
            session,
            jobs,
            actions,
        )
        self._controller, self._worklist = controller, worklist
        if session.writable:
            actions.bind({"audit": self._begin})

    @property
    def advice(self) -> Advice | None:
        """None while the pool cannot be audited."""
        pool = self._pool
        return words.advice(pool.audit, pool.count, pool.cut_offs) if pool and pool.count else None

    @property
    def pressing_advice(self) -> Advice | None:
        """An audit that is begun comes first, unless its slide is referred or being amended."""
        pool = self._pool
        is_pressing = pool and pool.audit.is_begun and pool.question is None
        return self.advice if pool and is_pressing and not pool.is_amending else None

    def enable_actions(self) -> None:
        self._actions.enable(audit=self._pool is not None)
        if self._pool is not None:
            self._actions["audit"].setIconText(words.action_title(self._pool.audit))

    @property
    def _pool(self) -> WorklistEntry | None:
        """That of the slide in hand, if frames can be checked in it now."""
        pool = self._worklist.current_entry
        if not (pool and pool.can_be_audited and self._controller.current.is_editable):
            return None
        count = None if pool.needs_amending else pool.count
        if count is None or not count.basis.has_index:
            return None
        return pool if pool.audit.answered or not count.whole.uncounted else None

    def _begin(self) -> None:
        slide_id, pool = self._controller.current.slide_id, self._pool
        if slide_id is not None and pool and pool.count:
            self._jobs.start(
                "Drawing the frames",
                lambda progress: open_audit(self._session, slide_id, progress),
                partial(self._show, pool.count, pool_title(pool)),
            )

    def _show(self, count: SlideScore, title: str, audit: OpenAudit) -> None:
        """It covers the window, whose grades and scores are put away meanwhile."""
        dialog = AuditDialog(self._workspace, audit, count, title, self._controller.editor.rater)
        dialog.setGeometry(self._workspace.window().geometry())
        if self._workspace.window().isFullScreen():  # A title bar would push its foot off screen.
            dialog.setWindowState(Qt.WindowState.WindowFullScreen)
        dialog.finished.connect(self._workspace.show)
        dialog.finished.connect(self.changed)
        dialog.sign_wanted.connect(self.sign_wanted)
        self.began.emit()
        self._workspace.hide()
        dialogs.present(dialog)
