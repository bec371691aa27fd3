"""Adding, importing and exporting from the window: in the background, with progress."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QProgressDialog, QWidget

from dubito.errors import DubitoError
from dubito.exchange.intake import add_images
from dubito.exchange.mask_export import export_masks
from dubito.exchange.mask_import import import_masks
from dubito.learning.queries import choose_queries
from dubito.study.catalogue import Progress
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito_app import wording
from dubito_app.viewer.pool import Pool
from dubito_app.window import dialogs
from dubito_app.window.preferences import Preferences

Result = tuple[str, Sequence[Problem]]


class Transfers(QObject):
    finished = Signal(str)
    """With a sentence on what was done."""
    _progressed = Signal(int, int)

    def __init__(self, parent: QWidget, study: Study, preferences: Preferences) -> None:
        super().__init__(parent)
        self._window = parent
        self._study = study
        self._preferences = preferences
        self._pool = Pool(self, threads=1)
        self._dialog: QProgressDialog | None = None
        self._cancelled = False
        self._progressed.connect(self._show_progress)

    @property
    def busy(self) -> bool:
        return self._dialog is not None

    def ask_for_folder(self) -> None:
        dialogs.choose_folder(self._window, "Add a folder of images", lambda path: self.add([path]))

    def ask_for_files(self) -> None:
        dialogs.choose(
            self._window, "Add image files", QFileDialog.FileMode.ExistingFiles, self.add
        )

    def ask_for_patients(self) -> None:
        title = "Choose a CSV table with “file” and “patient” columns"
        mode = QFileDialog.FileMode.ExistingFile
        dialogs.choose(self._window, title, mode, lambda paths: self.add([], paths[0]))

    def ask_for_masks(self) -> None:
        def ask_rater(folder: Path) -> None:
            dialogs.ask_name(
                self._window,
                "Who made these masks?",
                self._preferences.rater,
                lambda rater: self.import_masks(folder, rater),
            )

        dialogs.choose_folder(self._window, "Choose the folder of masks", ask_rater)

    def ask_where_to_export(self) -> None:
        dialogs.choose_folder(self._window, "Choose a folder to export into", self.export)

    def add(self, paths: list[Path], patient_table: Path | None = None) -> None:
        def work(progress: Progress) -> Result:
            report = add_images(self._study, paths, patient_table, progress=progress)
            choose_queries(self._study)
            return wording.added(report), report.problems

        self._start("Adding images", work)

    def import_masks(self, folder: Path, rater: str) -> None:
        def work(progress: Progress) -> Result:
            report = import_masks(self._study, [folder], rater, progress)
            return wording.imported(report), report.problems

        self._start("Importing masks", work)

    def export(self, folder: Path) -> None:
        def work(progress: Progress) -> Result:
            report = export_masks(self._study, folder, progress)
            return wording.exported(report, len(self._study.classes)), ()

        self._start("Exporting masks", work)

    def shut_down(self) -> None:
        self._cancel()
        self._pool.close()

    def _start(self, title: str, work: Callable[[Progress], Result]) -> None:
        if self.busy:
            return
        self._cancelled = False
        self._dialog = QProgressDialog(f"{title}…", "Stop", 0, 0, self._window)
        self._dialog.setWindowTitle(title)
        self._dialog.setMinimumWidth(380)
        self._dialog.canceled.connect(self._cancel)
        self._dialog.open()
        self._pool.run(lambda: work(self._report), lambda future: self._finish(title, future))

    def _cancel(self) -> None:
        self._cancelled = True

    def _report(self, done: int, total: int) -> bool:
        """Called on the worker's thread."""
        if not self._cancelled and done % max(1, total // 200) == 0:
            self._progressed.emit(done, total)
        return not self._cancelled

    def _show_progress(self, done: int, total: int) -> None:
        if self._dialog is not None and not self._cancelled:
            self._dialog.setLabelText(f"{self._dialog.windowTitle()}: {done:,} of {total:,}")
            self._dialog.setMaximum(total)
            self._dialog.setValue(done)

    def _finish(self, title: str, future: Future[Result]) -> None:
        if self._dialog is not None:
            self._dialog.hide()
            self._dialog.deleteLater()
            self._dialog = None
        try:
            words, problems = future.result()
        except DubitoError as error:
            words, problems = str(error), ()
        words = "Stopped. " * self._cancelled + words
        self.finished.emit(words)
        if problems or future.exception():
            dialogs.tell(self._window, title, words, problems)
