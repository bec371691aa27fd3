"""Looking after studies and the computer, in the window: backups, packs, and checks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QDialog, QFileDialog, QListWidget, QWidget

from dubito.exchange.inspection import inspect_file
from dubito.exchange.options import PACK_SUFFIX
from dubito.exchange.packing import PackReport, pack_study, unpack_study
from dubito.service.session import Session
from dubito.study.db import backups
from dubito.study.records import StoredImage
from dubito.study.study import Study
from dubito_app import doctor, messages, theme, user_folders
from dubito_app.window.presentation.burned_in_dialog import BurnedInDialog
from dubito_app.window.study.device_dialog import ask_for_device
from dubito_app.window.widgets import dialogs

if TYPE_CHECKING:
    from dubito_app.window.main_window import MainWindow

_PACKED = (
    "One file will hold the images, labels, results and models. Names of files, patients and "
    "raters, typed comments, slide labels and all other metadata are left out. If an image may "
    "have a name burned into its pixels, you will be asked to look at it first."
)
_STATES = {"ok": "✓", "note": "–", "missing": "✗"}


class RestoreDialog(QDialog):
    def __init__(self, parent: QWidget, found: list[backups.Backup], why: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Restore a backup")
        self.setMinimumWidth(520)
        self.list = QListWidget()
        self.list.setAccessibleName("Backups")
        self.list.addItems(list(map(messages.backup, found)))
        self.list.setCurrentRow(0)
        self.words = theme.label(f"{why} {messages.UNDO_RESTORE}".strip(), wrap=True)
        buttons = theme.dialog_buttons(self, "Restore")
        self.setLayout(theme.column(self.words, self.list, buttons, margin=18, spacing=12))


class MaintenanceActions(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._jobs = window, window.jobs

    def bind(self, study: Study | None) -> None:
        actions = self._window.commands
        actions.bind(
            {
                "inspect": partial(
                    self._ask_for_file, "Inspect an image or annotation file", self._inspect
                ),
                "unpack": partial(self._ask_for_file, "Choose a packed study", self.unpack),
                "device": partial(ask_for_device, self._window),
                "doctor": self._examine,
            }
        )
        if study is not None:
            actions.bind({"pack": partial(self._ask_to_pack, study)})
            actions.bind({"captions": partial(self._check_captions, study, self._tell_if_none)})
        if study is not None and study.writable:
            actions.bind({"restore": partial(self.offer_backups, study.folder)})

    def unpack(self, path: Path) -> None:
        work = partial(unpack_study, path, user_folders.studies() / path.stem)
        self._jobs.start("Unpacking the study", work, self._window.open_study)

    def offer_backups(self, folder: Path, why: str = "") -> None:
        def restore() -> None:
            chosen = found[dialog.list.currentRow()]
            if self._window.close_study():
                work = lambda _: backups.restore(folder, chosen)  # noqa: E731
                self._jobs.start("Restoring", work, lambda _: self._window.open_study(folder))

        if not (found := backups.backups_in(folder)):
            dialogs.tell(self._window, "Restore a backup", f"{why} It has no backup.".strip())
            return
        dialog = RestoreDialog(self._window, found, why)
        dialog.accepted.connect(restore)
        dialogs.present(dialog)

    def _ask_for_file(self, title: str, then: Callable[[Path], None]) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        dialogs.choose(self._window, title, mode, lambda paths: then(paths[0]))

    def _inspect(self, path: Path) -> None:
        def show(found: dict[str, object]) -> None:
            dialogs.tell(
                self._window, "What the file holds", f"{path.name}\n\n{messages.facts(found)}"
            )

        self._jobs.start("Reading the file", lambda _: inspect_file(path), show)

    def _ask_to_pack(self, study: Study) -> None:
        def show(report: PackReport) -> None:
            dialogs.tell(
                self._window, "The study is packed", messages.packed(report), report.problems
            )

        def pack(path: Path) -> None:
            self._jobs.start("Packing the study", partial(pack_study, study, path), show)

        usual = study.folder.with_name(f"Packed study{PACK_SUFFIX}")
        choose = partial(dialogs.choose_new_file, self._window, "Pack the study as", usual, pack)
        go_on = partial(self._check_captions, study, lambda _: choose())
        dialogs.ask(self._window, "Pack the study", _PACKED, "Continue…", go_on, lambda: None)

    def _check_captions(self, study: Study, then: Callable[[int], object]) -> None:
        """`then` is told how many images were in doubt."""

        def show(suspected: list[StoredImage]) -> None:
            if not suspected:
                then(0)
                return
            dialog = BurnedInDialog(self._window, Session(study), suspected)
            dialog.accepted.connect(lambda: then(len(suspected)))
            dialogs.present(dialog)

        self._jobs.start(
            "Checking the images", lambda _: study.catalogue.captions.suspected(), show
        )

    def _tell_if_none(self, in_doubt: int) -> None:
        if not in_doubt:
            words = (
                "No image is waiting to be checked. Dubito goes by what each file says of itself, "
                "and does not read the text in a picture."
            )
            dialogs.tell(self._window, "Check images for names", words)

    def _examine(self) -> None:
        def show(found: list[doctor.CheckResult]) -> None:
            is_whole = all(finding.state != "missing" for finding in found)
            words = "Dubito has all that it needs." if is_whole else "Something is missing."
            said = {f"{_STATES[f.state]} {f.name}": f.detail for f in found}
            dialogs.tell_by_heading(self._window, "This computer", words, said)

        self._jobs.start("Checking this computer", lambda _: doctor.examine(), show)
