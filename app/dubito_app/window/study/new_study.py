"""The dialog that makes a study."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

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
from dubito.exchange.tables import TABLE_SUFFIXES, read_any_table
from dubito.learning.model_io.model_files import SUFFIX, ModelFile, read_model
from dubito.learning.tasks.whole_image import backbones
from dubito.service.create import new_study, suggested_classes
from dubito.service.session import Session
from dubito.study.presets import presets
from dubito.study.settings import NUCLEI_PRESET, Settings, Strategy, TaskKind
from dubito_app import theme, user_folders
from dubito_app.messages import counted
from dubito_app.window.preferences import Preferences
from dubito_app.window.study.study_choices import (
    CLASS_HINTS,
    DETAILS,
    MODELS,
    NO_PRESET,
    STRATEGIES,
    TASKS,
)
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.drops import accept_paths


def _choice(titles: Iterable[str]) -> QComboBox:
    box = QComboBox()
    box.addItems(list(titles))
    return box


class NewStudyDialog(QDialog):
    made = Signal(Session, list, object)
    """The open study, the paths to add to it, and perhaps a table that goes with them."""

    def __init__(self, parent: QWidget, preferences: Preferences, images: list[Path]) -> None:
        super().__init__(parent)
        self.setWindowTitle("New study")
        self.setAcceptDrops(True)
        self.setMinimumWidth(580)
        self._preferences = preferences
        self._images: list[Path] = []
        self.name = QLineEdit(placeholderText="Ki-67 pilot")
        self.classes = QLineEdit()
        self._hint = theme.label(role="muted", wrap=True)
        self.table = QLineEdit(placeholderText="Optional: CSV or Excel", clearButtonEnabled=True)
        self.staining = QCheckBox("Ask for each finding’s intensity, quantity and location")
        self._presets = {preset.title: preset for preset in presets().values()}
        self.task, self.preset, self.model, self.detail, self.strategy = map(
            _choice, (TASKS, (), MODELS, DETAILS, ())
        )
        self._saved: ModelFile | None = None
        self._saved_name = self._suggested = ""
        self.start = QComboBox()
        self.start.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.preset.currentIndexChanged.connect(self._offer)
        self.preset.currentIndexChanged.connect(self._show_rows)
        self.start.currentIndexChanged.connect(self._suggest_classes)
        self.channel = QLineEdit(placeholderText="Automatic. Or a name, such as DAPI, or a number")
        self.channel.setToolTip("For fluorescence with several channels. It can be changed later.")
        self.rater = QLineEdit(preferences.rater)
        self.place = QLineEdit(str(user_folders.studies()))
        self.error = theme.label(role="error", wrap=True)
        self._images_words = theme.label("Drop a folder of images here", "muted", wrap=True)
        drop = QFrame()
        drop.setObjectName("drop")
        browse = dialogs.folder_button(
            self, "Choose the folder of images", lambda path: self._take([path])
        )
        drop.setLayout(theme.row(self._images_words, browse, margin=14))

        self._form = form = QFormLayout(verticalSpacing=10)
        form.addRow("Name", self.name)
        form.addRow("Task", self.task)
        form.addRow("What to find", self.preset)
        saved = QPushButton("Saved model…", autoDefault=False)
        saved.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        saved.clicked.connect(partial(self._ask_for_file, "Choose a saved model", self.take_model))
        form.addRow("Start from", theme.row(self.start, saved))
        form.addRow("Classes", theme.column(self.classes, self._hint, spacing=3))
        form.addRow("", self.staining)
        form.addRow("Nuclear channel", self.channel)
        form.addRow("Images", drop)
        tables = QPushButton("Choose…", autoDefault=False)
        tables.clicked.connect(partial(self._ask_for_file, "Choose a table", self._take_table))
        self._table_title = theme.label()
        form.addRow(self._table_title, theme.row(self.table, tables))
        form.addRow("Your name", self.rater)
        change = dialogs.folder_button(
            self, "Where to keep the study", lambda path: self.place.setText(str(path))
        )
        form.addRow("Keep it in", theme.row(self.place, change))
        self._more = QCheckBox("More choices")
        self._more.toggled.connect(self._show_rows)
        form.addRow("", self._more)
        rarer = {"Working scale": self.detail, "Model": self.model, "Label queue": self.strategy}
        for title, choice in rarer.items():
            form.addRow(title, choice)
        buttons = theme.dialog_buttons(self, "Create study")
        self.setLayout(theme.column(form, self.error, buttons, margin=20, spacing=10))
        self.task.currentIndexChanged.connect(self._follow_task)
        self._follow_task()
        self._take(images)
        (self.classes if images else self.name).setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._take(accept_paths(event))

    @property
    def _task(self) -> TaskKind:
        return TASKS[self.task.currentText()]

    def _ask_for_file(self, title: str, then: Callable[[Path], None]) -> None:
        dialogs.choose(self, title, QFileDialog.FileMode.ExistingFile, lambda paths: then(paths[0]))

    def _take_table(self, path: Path) -> None:
        self.table.setText(str(path))

    def _follow_task(self) -> None:
        is_segment = self._task is TaskKind.SEGMENT
        example, hint = CLASS_HINTS[self._task]
        self.classes.setPlaceholderText(example)
        self._hint.setText(hint)
        self._table_title.setText("Patients" if is_segment else "Patients, labels")
        self.strategy.clear()
        self.strategy.addItems(
            [k for k, s in STRATEGIES.items() if is_segment or s != Strategy.DISTANCE]
        )
        self.preset.clear()
        self.preset.addItems(
            [NO_PRESET, *(k for k, p in self._presets.items() if self._task in p.tasks)]
        )
        self._show_rows()

    def _show_rows(self) -> None:
        more = self._more.isChecked()
        for choice in (self.detail, self.strategy):
            self._form.setRowVisible(choice, more)
        self._form.setRowVisible(self.model, more and self._task is TaskKind.SEGMENT)
        preset = self._presets.get(self.preset.currentText())
        has_channel = more or (preset is not None and preset.name == NUCLEI_PRESET)
        self._form.setRowVisible(self.channel, has_channel and self._task is TaskKind.SEGMENT)
        self._form.setRowVisible(self.staining, self._task is TaskKind.MULTILABEL)

    def take_model(self, path: Path) -> None:
        try:
            self._saved, self._saved_name = read_model(path), path.name
        except DubitoError as error:
            self.error.setText(str(error))
            return
        self.error.setText("")
        self.task.setCurrentIndex(list(TASKS.values()).index(self._saved.task))
        self._offer()

    def _offer(self) -> None:
        """The models to start from, with the likeliest first."""
        preset = self._presets.get(self.preset.currentText())
        self.start.clear()
        if self._saved is not None and self._saved.task == self._task:
            self.start.addItem(self._saved_name, "file")
        if preset is not None and preset.starter:
            self.start.addItem("The starter model, which finds nuclei at once", "starter")
        self.start.addItem(
            "Nothing: learn from my labels alone"
            if self._task is TaskKind.SEGMENT
            else "A pretrained network, and my labels"
        )
        self.staining.setChecked(bool(preset and preset.staining))

    def _suggest_classes(self) -> None:
        preset = self._presets.get(self.preset.currentText())
        saved = self._saved if self.start.currentData() == "file" else None
        names = suggested_classes(self._task, preset, saved)
        if self.classes.text() in ("", self._suggested):
            self._suggested = ", ".join(names)
            self.classes.setText(self._suggested)

    def _take(self, paths: list[Path]) -> None:
        images = []
        for path in paths:
            if path.suffix == SUFFIX:
                self.take_model(path)
            elif path.suffix.lower() in TABLE_SUFFIXES:
                self._take_table(path)
            else:
                images.append(path)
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
        is_segment = self._task is TaskKind.SEGMENT
        size, ensemble = MODELS[self.model.currentText()] if is_segment else (None, None)
        table = Path(self.table.text().strip()).expanduser() if self.table.text().strip() else None
        settings = Settings(
            self._task,
            size,
            ensemble,
            STRATEGIES[self.strategy.currentText()],
            working_mpp=DETAILS[self.detail.currentText()],
            staining=self._task is TaskKind.MULTILABEL and self.staining.isChecked(),
        )
        place = Path(self.place.text().strip()).expanduser()
        try:
            if not name:
                raise DubitoError("Give the study a name.")
            if not place.is_absolute():
                raise DubitoError("Choose a folder to keep the study in.")
            if table is not None:
                if not self._images:
                    raise DubitoError("Choose the images that the table is for.")
                read_any_table(table)
            model = self._saved if self.start.currentData() == "file" else None
            session = new_study(
                place / name,
                self.classes.text().split(","),
                settings,
                preset=self._presets.get(self.preset.currentText()),
                model=model,
                with_starter=self.start.currentData() == "starter",
                channel=(self.channel.text().strip() or None) if is_segment else None,
                # The workspace gets it in the background, and asks before any download.
                backbone=backbones.NONE if settings.spec.has_backbone and not model else None,
            )
        except DubitoError as error:
            self.error.setText(str(error))
            return
        self._preferences.rater = self.rater.text()
        super().accept()
        self.made.emit(session, self._images, table)
