"""Asking before a demo's public images are downloaded, or taken from a folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from dubito.demo.catalogue import DEMOS, Demo
from dubito.demo.samples import Samples
from dubito.demo.sources import SampleFile, files_of, terms
from dubito.demo.studies import lacking_samples, take_samples
from dubito.errors import DubitoError
from dubito.steps import Progress
from dubito_app import theme, user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs


class DownloadQuestion(QDialog):
    def __init__(
        self, parent: QWidget, demo: Demo, lacking: list[SampleFile], trouble: str
    ) -> None:
        """`trouble` is why the last try failed."""
        super().__init__(parent)
        self.setWindowTitle("Download the demo’s images?")
        self.setMinimumWidth(600)
        self.trouble = theme.label(PRIVACY_MODE.masked(trouble), "error", wrap=True)
        said = (
            f"{demo.about} It needs public images that are not on this computer:",
            *terms(lacking),
            "They are downloaded once, and the demo then works with no network. The server sees "
            "this computer’s address. None of your images, labels or names is sent.",
        )
        self.words = theme.label("\n\n".join(said), wrap=True)
        self.buttons = theme.dialog_buttons(self, "Download")
        self.buttons.button(QDialogButtonBox.StandardButton.Cancel).setText("Not now")
        self.from_folder = self.buttons.addButton(
            "From a folder…", QDialogButtonBox.ButtonRole.ActionRole
        )
        self.from_folder.setAutoDefault(False)
        title, credit = theme.label(demo.title, "strong"), theme.label(demo.credit, "muted", True)
        parts = title, self.trouble, self.words, credit, self.buttons
        self.setLayout(theme.column(*parts, margin=18, spacing=12))
        self.trouble.setVisible(bool(trouble))


class SampleGetter:
    def __init__(
        self, window: QWidget, jobs: Jobs, key: str, afresh: bool, then: Callable[[], object]
    ) -> None:
        """`then` follows once the demo has all that it needs."""
        self._window, self._jobs, self._then = window, jobs, then
        self._key, self._afresh, self._home = key, afresh, user_folders.demos()

    def get(self, trouble: str = "") -> None:
        if not (lacking := lacking_samples(self._home, self._key, self._afresh)):
            self._then()
            return
        question = DownloadQuestion(self._window, DEMOS[self._key], lacking, trouble)

        def take(folder: Path) -> None:
            question.reject()
            self._start("Finding the images", partial(take_samples, self._home, self._key, folder))

        question.accepted.connect(partial(self._start, "Downloading (kB)", self._download))
        question.from_folder.clicked.connect(
            lambda: dialogs.choose_folder(question, "Choose a folder that has the images", take)
        )
        dialogs.present(question)

    def _download(self, progress: Progress) -> None:
        from dubito.demo.downloading import download

        download(Samples(self._home), files_of(DEMOS[self._key].sample_sets), progress)

    def _start(self, title: str, work: Callable[[Progress], None]) -> None:
        def ended(error: DubitoError | None) -> None:
            if not self._jobs.cancelled:
                self.get(str(error or ""))

        self._jobs.start(title, work, ended, refused=ended)
