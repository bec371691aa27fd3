"""The dialog that makes a study."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import platformdirs
from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QFrame,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.learning.founding import found_study
from dubito.learning.model_files import SUFFIX, ModelFile, read_model
from dubito.learning.presets import presets
from dubito.study.settings import ModelSize, Settings, Strategy, TaskKind
from dubito_app import look
from dubito_app.window import dialogs
from dubito_app.window.drops import accept_paths
from dubito_app.window.preferences import Preferences
from dubito_app.wording import counted

_TASKS = {"Segment: outline areas or cells": TaskKind.SEGMENT}
_DETAILS = {
    "Automatic": None,
    "Nuclei at 40×: 0.25 µm per pixel": 0.25,
    "Glands at 5×: 2 µm per pixel": 2.0,
    "Regions at 1.25×: 8 µm per pixel": 8.0,
}
_MODELS: dict[str, tuple[ModelSize | None, int | None]] = {
    "Automatic: to suit this computer": (None, None),
    "Compact: right for a laptop": (ModelSize.COMPACT, 1),
    "Compact, three networks: steadier, three times slower": (ModelSize.COMPACT, 3),
    "Large: needs a graphics card": (ModelSize.THESIS, 1),
    "Large, three networks: needs a graphics card": (ModelSize.THESIS, 3),
}
_STRATEGIES = {
    "Typical of what the model lacks": Strategy.COVERAGE,
    "Lowest DHC first": Strategy.DHC,
    "Most doubt away from outlines first": Strategy.DISTANCE,
    "Most disagreement between passes first (BALD)": Strategy.BALD,
    "Highest entropy first": Strategy.ENTROPY,
    "At random": Strategy.RANDOM,
}
_NO_PRESET = "Something else: work it out from my labels"


def _choice(titles: Iterable[str]) -> QComboBox:
    box = QComboBox()
    box.addItems(list(titles))
    return box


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
        self._presets = {preset.title: preset for preset in presets().values()}
        self.task, self.preset, self.model, self.detail, self.strategy = map(
            _choice, (_TASKS, [_NO_PRESET, *self._presets], _MODELS, _DETAILS, _STRATEGIES)
        )
        self._saved: ModelFile | None = None
        self._saved_name = self._suggested = ""
        self.start = QComboBox()
        self.start.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.preset.currentIndexChanged.connect(self._offer)
        self.start.currentIndexChanged.connect(self._suggest_classes)
        self._offer()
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
        form.addRow("What to find", self.preset)
        saved = QPushButton("Saved model…", autoDefault=False)
        saved.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        saved.clicked.connect(self._ask_for_model)
        form.addRow("Start from", look.row(self.start, saved))
        hint = look.label("With commas between. Background is added for you.", "muted")
        form.addRow("Classes", look.column(self.classes, hint, spacing=3))
        form.addRow("Images", drop)
        form.addRow("Your name", self.rater)
        change = dialogs.folder_button(
            self, "Where to keep the study", lambda path: self.place.setText(str(path))
        )
        form.addRow("Keep it in", look.row(self.place, change))
        more = QCheckBox("More choices")
        form.addRow("", more)
        rarer = {"Working scale": self.detail, "Model": self.model, "Label queue": self.strategy}
        for title, choice in rarer.items():
            form.addRow(title, choice)
            form.setRowVisible(choice, False)
            more.toggled.connect(partial(form.setRowVisible, choice))
        buttons = look.dialog_buttons(self, "Create study")
        self.setLayout(look.column(form, self.error, buttons, margin=20, spacing=10))
        (self.classes if images else self.name).setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._take(accept_paths(event))

    def _ask_for_model(self) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        dialogs.choose(self, "Choose a saved model", mode, lambda paths: self.take_model(paths[0]))

    def take_model(self, path: Path) -> None:
        try:
            self._saved, self._saved_name = read_model(path), path.name
        except DubitoError as error:
            self.error.setText(str(error))
            return
        self.error.setText("")
        self._offer()

    def _offer(self) -> None:
        """The models to start from, with the likeliest first."""
        preset = self._presets.get(self.preset.currentText())
        self.start.clear()
        if self._saved is not None:
            self.start.addItem(self._saved_name, "file")
        if preset is not None and preset.starter:
            self.start.addItem("The starter model, which finds nuclei at once", "starter")
        self.start.addItem("Nothing: learn from my labels alone")

    def _suggest_classes(self) -> None:
        preset = self._presets.get(self.preset.currentText())
        if self._saved is not None and self.start.currentData() == "file":
            names = self._saved.class_names
        else:
            names = preset.classes if preset else []
        if self.classes.text() in ("", self._suggested):
            self._suggested = ", ".join(names)
            self.classes.setText(self._suggested)

    def _take(self, paths: list[Path]) -> None:
        for path in paths:
            if path.suffix == SUFFIX:
                self.take_model(path)
        if not (images := [path for path in paths if path.suffix != SUFFIX]):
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
            _STRATEGIES[self.strategy.currentText()],
            working_mpp=_DETAILS[self.detail.currentText()],
        )
        place = Path(self.place.text().strip()).expanduser()
        try:
            if not name:
                raise DubitoError("Give the study a name.")
            if not place.is_absolute():
                raise DubitoError("Choose a folder to keep the study in.")
            found_study(
                place / name,
                self.classes.text().split(","),
                settings,
                self._presets.get(self.preset.currentText()),
                self._saved if self.start.currentData() == "file" else None,
                with_starter=self.start.currentData() == "starter",
            ).close()
        except DubitoError as error:
            self.error.setText(str(error))
            return
        self._preferences.rater = self.rater.text()
        super().accept()
        self.made.emit(place / name, self._images)
