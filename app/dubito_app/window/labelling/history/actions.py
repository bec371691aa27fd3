"""Opening an item's history, restoring a label, and comparing raters."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.service.evaluation import rater_agreement
from dubito.service.labelling.editor import Editor
from dubito.service.labelling.history import ItemHistory
from dubito.service.session import Session
from dubito.study.records import Revision
from dubito.study.vocabulary import View
from dubito_app import messages
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.history.dialog import HistoryDialog
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

if TYPE_CHECKING:
    from dubito.evaluation.rater_agreement import RaterPair

_TITLE = "Agreement between raters"


class HistoryActions(QObject):
    restored = Signal()
    settled = Signal()
    view_wanted = Signal(View)

    def __init__(
        self,
        window: QWidget,
        session: Session,
        editor: Editor,
        jobs: Jobs,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._editor = window, session, editor
        self._jobs, self._preferences = jobs, preferences

    def show_item(self, canvas: Canvas) -> None:
        def restore(history: ItemHistory, revision: Revision) -> None:
            history.restore(revision, self._preferences.rater)
            (self.settled if history.item.is_disputed else self.restored).emit()

        if (history := self._editor.history()) is not None:
            dialog = HistoryDialog(self._window, self._session, history, canvas.display_for)
            dialog.restored.connect(partial(restore, history))
            dialogs.present(dialog)

    def show_agreement(self) -> None:
        def show(pairs: "list[RaterPair]") -> None:
            words = "\n\n".join(map(messages.agreement, pairs)) or messages.NO_PAIRS
            message = dialogs.tell(self._window, _TITLE, words)
            message.offer("Give second opinions", lambda: self.view_wanted.emit(View.SECOND))
            if pairs:
                message.offer("Settle disagreements", lambda: self.view_wanted.emit(View.DISPUTES))

        self._jobs.start(_TITLE, partial(rater_agreement, self._session), show)
