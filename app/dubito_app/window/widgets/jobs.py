"""Long work started from the window: in the background, with progress, and mostly stoppable."""

from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic
from typing import TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QProgressDialog, QWidget

from dubito.errors import DubitoError
from dubito.foreground import FOREGROUND
from dubito.steps import Progress
from dubito_app import theme
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool

T = TypeVar("T")
_REPORT_EVERY_SECONDS = 0.1


class _UnstoppableDialog(QProgressDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("", "", 0, 0, parent)
        self.setCancelButton(None)

    def reject(self) -> None:
        """Esc does nothing."""

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()


class Jobs(QObject):
    ended = Signal()
    """However it ended, the study may have changed."""
    _progressed = Signal(int, int)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._window = parent
        self._pool = Pool(self, threads=1)
        self.dialog: QProgressDialog | None = None
        self.cancelled = False
        self._reported_at = 0.0
        self._progressed.connect(self._show_progress)

    @property
    def must_finish(self) -> bool:
        return isinstance(self.dialog, _UnstoppableDialog)

    def start(
        self,
        title: str,
        work: Callable[[Progress], T],
        then: Callable[[T], object],
        can_stop: bool = True,
        refused: Callable[[DubitoError], object] | None = None,
        dress: Callable[[QProgressDialog], object] = lambda dialog: None,
    ) -> None:
        """If the work raises, the user is told why, unless `refused` takes the error.

        `dress` may add to the dialog before it opens.
        """
        if self.dialog is not None:
            dialogs.tell(self._window, title, "Wait until the work that is under way has ended.")
            return
        FOREGROUND.begin_work()
        self.cancelled = False
        if can_stop:
            self.dialog = QProgressDialog("", "Stop", 0, 0, self._window)
        else:
            self.dialog = _UnstoppableDialog(self._window)
        self.dialog.setLabel(theme.label(f"{title}…"))
        self.dialog.setWindowTitle(title)
        self.dialog.setMinimumWidth(380)
        self.dialog.canceled.connect(self.cancel)
        dress(self.dialog)
        self.dialog.open()
        refused = refused or (lambda error: dialogs.tell(self._window, title, str(error)))
        self._pool.run(lambda: work(self._report), lambda ended: self._finish(ended, then, refused))

    def cancel(self) -> None:
        self.cancelled = True

    def _report(self, done: int, total: int) -> bool:
        """Called on the worker's thread."""
        if not self.cancelled and monotonic() - self._reported_at > _REPORT_EVERY_SECONDS:
            self._reported_at = monotonic()
            self._progressed.emit(done, total)
        return not self.cancelled

    def _show_progress(self, done: int, total: int) -> None:
        if (dialog := self.dialog) is not None and not self.cancelled and total > 1:
            dialog.setLabelText(f"{dialog.windowTitle()}: {done:,} of {total:,}")
            dialog.setMaximum(total)
            dialog.setValue(min(done, total - 1))

    def _finish(
        self,
        future: Future[T],
        then: Callable[[T], object],
        refused: Callable[[DubitoError], object],
    ) -> None:
        if self.dialog is not None:
            self.dialog.hide()
            self.dialog.deleteLater()
            self.dialog = None
        self.ended.emit()
        try:
            result = future.result()
        except DubitoError as error:
            refused(error)
        else:
            then(result)
