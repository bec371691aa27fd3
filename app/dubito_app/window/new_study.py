"""The dialog that makes a study."""

import re
from pathlib import Path

import platformdirs
from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QFrame,
    QLineEdit,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.study.settings import ModelSize, Settings, TaskKind
from dubito.study.study import Study
from dubito_app import look
from dubito_app.window import dialogs
from dubito_app.window.drops import accept_paths
from dubito_app.window.preferences import Preferences
from dubito_app.wording import counted

_TASKS = {"Segment: outline areas or cells": TaskKind.SEGMENT}
_DETAILS = {
    "Automatic: 20× for slides": None,
    "Nuclei at 40×: 0.25 µm per pixel": 0.25,
    "Glands at 5×: 2 µm per pixel": 2.0,
    "Regions at 1.25×: 8 µm per pixel": 8.0,
}
_MODELS = {
    "Compact: right for a laptop": (ModelSize.COMPACT, 1),
    "Compact, three networks: steadier, three times slower": (ModelSize.COMPACT, 3),
    "Large: needs a graphics card": (ModelSize.THESIS, 1),
    "Large, three networks: needs a graphics card": (ModelSize.THESIS, 3),
}


class NewStudyDialog(QDialog):
    made = Signal(Path, list)
    """The study's folder, and the paths to add to it."""

    def __init__(self, parent: QWidget, preferences: Preferences, images: list[Path]) -> None:
        super().__init__(parent)
        self.setWindowTitle("New study")
        self.setAcceptDrops(True)
        self.setMinimumWidth(580)
        self._preferences = preferences
        self._images: list[Path] = []
        self.name = QLineEdit(placeholderText="Ki-67 pilot")
        self.classes = QLineEdit(placeholderText="Tumour, Stroma")
        self.task, self.model = QComboBox(), QComboBox()
        self.task.addItems(list(_TASKS))
        self.model.addItems(list(_MODELS))
        self.detail = QComboBox()
        self.detail.addItems(list(_DETAILS))
        self.rater = QLineEdit(preferences.rater)
        self.place = QLineEdit(str(platformdirs.user_documents_path() / "Dubito"))
        self.error = look.label(role="error", wrap=True)
        self._images_words = look.label("Drop a folder of images here", "muted", wrap=True)
        drop = QFrame()
        drop.setObjectName("drop")
        browse = dialogs.folder_button(
            self, "Choose the folder of images", lambda path: self._take([path])
        )
        drop.setLayout(look.row(self._images_words, browse, margin=14))
        self._take(images)

        form = QFormLayout(verticalSpacing=10)
        form.addRow("Name", self.name)
        form.addRow("Task", self.task)
        hint = look.label("With commas between. Background is added for you.", "muted")
        form.addRow("Classes", look.column(self.classes, hint, spacing=3))
        form.addRow("Images", drop)
        form.addRow("Working scale", self.detail)
        form.addRow("Your name", self.rater)
        form.addRow("Model", self.model)
        change = dialogs.folder_button(
            self, "Where to keep the study", lambda path: self.place.setText(str(path))
        )
        form.addRow("Keep it in", look.row(self.place, change))
        buttons = look.dialog_buttons(self, "Create study")
        self.setLayout(look.column(form, self.error, buttons, margin=20, spacing=10))
        (self.classes if images else self.name).setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._take(accept_paths(event))

    def _take(self, images: list[Path]) -> None:
        if not images:
            return
        self._images = images
        self._images_words.setText(
            str(images[0]) if len(images) == 1 else counted(len(images), "file")
        )
        if not self.name.text():
            self.name.setText(images[0].name if images[0].is_dir() else images[0].parent.name)

    def accept(self) -> None:
        name = re.sub(r'[<>:"/\\|?*]', "-", self.name.text()).strip(" .")
        size, ensemble = _MODELS[self.model.currentText()]
        settings = Settings(
            _TASKS[self.task.currentText()],
            size,
            ensemble,
            working_mpp=_DETAILS[self.detail.currentText()],
        )
        place = Path(self.place.text().strip()).expanduser()
        try:
            if not name:
                raise DubitoError("Give the study a name.")
            if not place.is_absolute():
                raise DubitoError("Choose a folder to keep the study in.")
            Study.create(place / name, self.classes.text().split(","), settings).close()
        except DubitoError as error:
            self.error.setText(str(error))
            return
        self._preferences.rater = self.rater.text()
        super().accept()
        self.made.emit(place / name, self._images)
