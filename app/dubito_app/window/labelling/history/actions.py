"""Opening an item's history, restoring a label, and comparing raters."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.steps import Progress
from dubito.study.records import Revision
from dubito.study.study import Study
from dubito.study.vocabulary import View
from dubito_app import messages
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.editor import Editor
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
        self, window: QWidget, study: Study, editor: Editor, jobs: Jobs, preferences: Preferences
    ) -> None:
        super().__init__(window)
        self._window, self._study, self._editor = window, study, editor
        self._jobs, self._preferences = jobs, preferences

    def show_item(self, canvas: Canvas) -> None:
        def restore(revision: Revision) -> None:
            self._study.labels.restore(item, revision, self._preferences.rater)
            (self.settled if item.is_disputed else self.restored).emit()

        if self._editor.item is not None:
            self._editor.require_saved()
            item = self._study.items.get(self._editor.item.id)
            is_blind = item.is_blind or self._editor.is_blind
            dialog = HistoryDialog(self._window, self._study, item, canvas.display_for, is_blind)
            self._editor.has_compared = True
            dialog.restored.connect(restore)
            dialogs.present(dialog)

    def show_agreement(self) -> None:
        def work(progress: Progress) -> "list[RaterPair]":
            from dubito.evaluation.rater_agreement import rater_pairs

            return rater_pairs(self._study, progress)

        def show(pairs: "list[RaterPair]") -> None:
            words = "\n\n".join(map(messages.agreement, pairs)) or messages.NO_PAIRS
            message = dialogs.tell(self._window, _TITLE, words)
            message.offer("Give second opinions", lambda: self.view_wanted.emit(View.SECOND))
            if pairs:
                message.offer("Settle disagreements", lambda: self.view_wanted.emit(View.DISPUTES))

        self._jobs.start(_TITLE, work, show)
