"""Choosing the pretrained network, and asking before it is downloaded."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QFormLayout, QWidget

from dubito.errors import DubitoError
from dubito.learning.model_io.downloads import NotDownloadedError
from dubito.learning.tasks.whole_image import backbones
from dubito.learning.tasks.whole_image.backbones import published
from dubito.service.model_text import HAND_CRAFTED
from dubito.service.options import backbone_title, current_options, with_backbone
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.options import Options
from dubito_app import theme
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs

_SUITS = {
    "resnet-18": "right for a laptop",
    "resnet-50": "larger and slower",
    "dinov2": "larger and slower",
}
_TUNINGS = {"Only on a graphics card": None, "Always: slow on a processor": True, "Never": False}


class NetworkDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Pretrained network")
        self.setMinimumWidth(620)
        options = current_options(session)
        self.network, self.tuning = QComboBox(), QComboBox()
        if title := backbone_title(session):
            self.network.addItem(f"As now: {title}", None)
        for name, known in backbones.PUBLISHED.items():
            self.network.addItem(f"{known.title}: {_SUITS[name]} ({known.megabytes} MB)", name)
        self.network.addItem("None: colours and textures only", backbones.NONE)
        folder = dialogs.folder_button(self, "Choose the folder of a network", self.take_folder)
        folder.setText("From a folder…")
        self.tuning.addItems(list(_TUNINGS))
        self.tuning.setCurrentIndex(list(_TUNINGS.values()).index(options.fine_tune))
        self.augment = QCheckBox("Also look at each image enlarged: steadier, and slower at first")
        self.augment.setChecked(options.augment)
        form = QFormLayout(verticalSpacing=10)
        form.addRow("Network", theme.row(self.network, folder))
        form.addRow("Adapt it to my images", self.tuning)
        form.addRow("", self.augment)
        lead = (
            "A network that has learned from everyday photographs lets the model learn from few "
            "labels, and show where it looks. After a change, it reads every image again."
        )
        buttons = theme.dialog_buttons(self, "Use it")
        self.setLayout(
            theme.column(theme.label(lead, wrap=True), form, buttons, margin=20, spacing=14)
        )

    def take_folder(self, folder: Path) -> None:
        self.network.insertItem(0, f"The folder “{folder.name}”", str(folder))
        self.network.setCurrentIndex(0)

    def applied_to(self, options: Options) -> Options:
        return replace(
            options, fine_tune=_TUNINGS[self.tuning.currentText()], augment=self.augment.isChecked()
        )


class NetworkGetter:
    def __init__(
        self, window: QWidget, session: Session, jobs: Jobs, apply: Callable[[Options], None]
    ) -> None:
        self._window, self._session, self._jobs, self._apply = window, session, jobs, apply

    def ask(self) -> None:
        dialog = NetworkDialog(self._window, self._session)

        def take() -> None:
            options, choice = (
                dialog.applied_to(current_options(self._session)),
                dialog.network.currentData(),
            )
            self._apply(options)
            if choice is not None:
                self.get(choice)

        dialog.accepted.connect(take)
        dialogs.present(dialog)

    def get(
        self, choice: str, then: Callable[[], None] = lambda: None, agreed: bool = False
    ) -> None:
        """`then` follows however it ends."""

        def work(progress: Progress) -> Options | DubitoError:
            try:
                options = current_options(self._session)
                return with_backbone(self._session, options, choice, agreed, progress)
            except DubitoError as error:
                return error

        def ended(result: Options | DubitoError) -> None:
            if isinstance(result, Options):
                self._apply(result)
                then()
            elif isinstance(result, NotDownloadedError) and not agreed:
                self._ask_to_download(choice, then)
            else:
                without = "" if backbone_title(self._session) else f" {HAND_CRAFTED}"
                dialogs.tell(
                    self._window, "Pretrained network", f"{result}{without}"
                ).finished.connect(lambda: then())

        self._jobs.start("Downloading (MB)" if agreed else "Getting the network", work, ended)

    def _ask_to_download(self, choice: str, then: Callable[[], None]) -> None:
        known = published(choice) or backbones.PUBLISHED[backbones.DEFAULT_BACKBONE]
        dialogs.ask(
            self._window,
            "Download a pretrained network?",
            f"The model learns much better with {known.title}, a network of {known.megabytes} MB "
            "that is downloaded once from Hugging Face. No image, label or name is sent.\n\n"
            "You can also get it later, under Learning > Pretrained network.",
            "Download",
            partial(self.get, choice, then, agreed=True),
            then,
        )
