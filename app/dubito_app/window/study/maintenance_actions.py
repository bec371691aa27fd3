"""Looking after studies and the computer, in the window: backups, packs, and checks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QDialog, QFileDialog, QListWidget, QWidget

from dubito.exchange.inspection import inspect_file
from dubito.exchange.options import PACK_SUFFIX
from dubito.exchange.packing import PackReport
from dubito.service import folders, images
from dubito.service.exchange import exports
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.records import StoredImage
from dubito_app import doctor, messages, theme, user_folders
from dubito_app.window.actions.actions import Actions
from dubito_app.window.presentation.burned_in_dialog import BurnedInDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

_PACKED = (
    "One file will hold the images, labels, results and models. Names of files, patients and "
    "raters, typed comments, slide labels and all other metadata are left out. If an image may "
    "have a name burned into its pixels, you will be asked to look at it first."
)
_STATES = {"ok": "✓", "note": "–", "missing": "✗"}


class RestoreDialog(QDialog):
    def __init__(self, parent: QWidget, found: list[folders.Backup], why: str) -> None:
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
    def __init__(
        self,
        window: QWidget,
        actions: Actions,
        jobs: Jobs,
        open_study: Callable[[Path], None],
        leave_study: Callable[[Callable[[], object]], object],
    ) -> None:
        super().__init__(window)
        self._window, self._actions, self._jobs = window, actions, jobs
        self._open_study, self._leave_study = open_study, leave_study

    def bind(self, session: Session | None) -> None:
        actions = self._actions
        actions.bind(
            {
                "inspect": partial(
                    self._ask_for_file, "Inspect an image or annotation file", self._inspect
                ),
                "unpack": partial(self._ask_for_file, "Choose a packed study", self.unpack),
                "doctor": self._examine,
            }
        )
        if session is not None:
            actions.bind({"pack": partial(self._ask_to_pack, session)})
            actions.bind({"captions": partial(self._check_burned_in, session, self._tell_if_none)})
        if session is not None and session.writable:
            actions.bind({"restore": partial(self.offer_backups, session.folder)})

    def unpack(self, path: Path) -> None:
        work = partial(folders.unpack_study, path, user_folders.studies() / path.stem)
        self._jobs.start("Unpacking the study", work, self._open_study)

    def offer_backups(self, folder: Path, why: str = "") -> None:
        def restore() -> None:
            chosen = found[dialog.list.currentRow()]
            work = lambda _: folders.restore(folder, chosen)  # noqa: E731
            show = lambda _: self._open_study(folder)  # noqa: E731
            self._leave_study(partial(self._jobs.start, "Restoring", work, show, can_stop=False))

        if not (found := folders.backups_in(folder)):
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

    def _ask_to_pack(self, session: Session) -> None:
        def show(report: PackReport) -> None:
            dialogs.tell(
                self._window, "The study is packed", messages.packed(report), report.problems
            )

        def pack(path: Path) -> None:
            def work(progress: Progress) -> PackReport:
                return exports.pack(session, path, progress=progress)

            self._jobs.start("Packing the study", work, show)

        usual = session.folder.with_name(f"Packed study{PACK_SUFFIX}")
        choose = partial(dialogs.choose_new_file, self._window, "Pack the study as", usual, pack)
        go_on = partial(self._check_burned_in, session, lambda _: choose())
        dialogs.ask(self._window, "Pack the study", _PACKED, "Continue…", go_on, lambda: None)

    def _check_burned_in(self, session: Session, then: Callable[[int], object]) -> None:
        """`then` is told how many images were in doubt."""

        def show(suspected: list[StoredImage]) -> None:
            if not suspected:
                then(0)
                return
            dialog = BurnedInDialog(self._window, session, suspected)
            dialog.accepted.connect(lambda: then(len(suspected)))
            dialogs.present(dialog)

        self._jobs.start("Checking the images", lambda _: images.with_burned_in_text(session), show)

    def _tell_if_none(self, in_doubt: int) -> None:
        if not in_doubt:
            words = (
                "No image is waiting to be checked. Dubito goes by what each file says of itself, "
                "and does not read the text in a picture."
            )
            dialogs.tell(self._window, "Check images for names", words)

    def _examine(self) -> None:
        def show(found: list[doctor.CheckResult]) -> None:
            is_whole = all(check.state != "missing" for check in found)
            words = "Dubito has all that it needs." if is_whole else "Something is missing."
            said = {f"{_STATES[f.state]} {f.name}": f.detail for f in found}
            dialogs.tell_by_heading(self._window, "This computer", words, said)

        self._jobs.start("Checking this computer", lambda _: doctor.examine(), show)
