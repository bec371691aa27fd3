"""The classes or findings of the image in hand, with their staining and the reading of grades."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QSizePolicy, QWidget

from dubito.editing.findings import ABSENT, Intensity, Location, Quantity
from dubito.learning.tasks.whole_image.options import class_numbers
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.options import current_options
from dubito.service.session import Session
from dubito.study.options import Options
from dubito_app import theme
from dubito_app.window.actions.table import CLASS_KEYS
from dubito_app.window.labelling.whole_image.rows import ClassRowWidget, chip, percent


def class_keys(session: Session) -> Sequence[str]:
    """A class that is numbered has its own number as its key, so that 2 never gives grade 1."""
    numbers = class_numbers([study_class.name for study_class in session.classes])
    return list(map(str, numbers)) if numbers and numbers[-1] < 10 else CLASS_KEYS


class _Staining(QWidget):
    def __init__(self, editor: WholeImageEditor) -> None:
        super().__init__()
        self._editor = editor
        self.title = theme.eliding_label("muted")
        self.intensities = {k: chip(k.capitalize(), f"Intensity: {k}") for k in Intensity}
        self.quantities = {k: chip(k.replace("-", "–"), f"Quantity: {k}") for k in Quantity}
        self.locations = {k: chip(k.capitalize(), f"Location: {k}") for k in Location}
        grid = QGridLayout()
        grid.setSpacing(4)
        for column, (intensity, button) in enumerate(self.intensities.items()):
            button.setToolTip("I goes through the intensities.")
            button.clicked.connect(lambda on, k=intensity: editor.set_intensity(k if on else None))
            grid.addWidget(button, 0, column)
        for column, (quantity, button) in enumerate(self.quantities.items()):
            button.setToolTip("The share of the cells that are stained. Shift+Q goes through them.")
            button.clicked.connect(lambda on, k=quantity: editor.set_quantity(k if on else None))
            grid.addWidget(button, 1, column)
        for column, (location, button) in enumerate(self.locations.items()):
            button.setToolTip(f"Shift+{location[0].upper()}")
            button.clicked.connect(lambda _, k=location: editor.toggle_location(k))
            grid.addWidget(button, 2, column)
        for button in (self.intensities | self.quantities | self.locations).values():
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setLayout(theme.column(self.title, grid, spacing=4))

    def follow(self, name: str) -> None:
        finding = self._editor.answer.get(self._editor.picked_id, ABSENT)
        self.title.setText(f"Staining of {name}")
        for intensity, button in self.intensities.items():
            button.setChecked(intensity == finding.intensity)
        for quantity, button in self.quantities.items():
            button.setChecked(quantity == finding.quantity)
        for location, button in self.locations.items():
            button.setChecked(location in finding.locations)


class FindingsPanel(QWidget):
    chosen = Signal(int)
    """A click on a class, where an item has one."""
    onset_chosen = Signal(object)

    def __init__(self, session: Session, editor: WholeImageEditor) -> None:
        super().__init__()
        self._classes, self._editor = session.classes, editor
        exclusive = session.settings.exclusive
        self.rows = {c.id: ClassRowWidget(c, exclusive) for c in session.classes}
        for class_id, row in self.rows.items():
            row.clicked.connect(partial(self.chosen.emit if exclusive else editor.pick, class_id))
            row.marked.connect(partial(editor.mark, class_id))
        self.staining = _Staining(editor)
        self.possible = theme.label(role="muted", wrap=True)
        self.possible.setToolTip(
            theme.tooltip("For nine in ten items of each class, the true class is among these.")
        )
        self.onset = QComboBox()
        self.onset.setAccessibleName("How to read the grades")
        self.onset.setToolTip(
            theme.tooltip("The Review queue then goes by the DHC of this reading.")
        )
        self.onset.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.onset.addItem("Each grade by itself", None)
        for study_class in session.classes[1:] if exclusive else ():
            self.onset.addItem(f"{study_class.name} or worse", study_class.id)
        self.onset.activated.connect(lambda: self.onset_chosen.emit(self.onset.currentData()))
        self.onset.setEnabled(session.writable and not session.is_remote)
        self.reading = theme.label(role="strong")
        self._grades = QWidget()
        choice = theme.row(theme.label("Read as", "muted"), self.onset)
        choice.setStretchFactor(self.onset, 1)
        self._grades.setLayout(theme.column(choice, self.reading))
        self.setLayout(
            theme.column(
                theme.column(*self.rows.values(), spacing=2),
                self.possible,
                self.staining,
                self._grades,
            )
        )
        self.possible.setVisible(exclusive)
        self.staining.setVisible(session.settings.staining)
        editor.changed.connect(self._follow)
        self.show_options(current_options(session))

    def name_keys(self, keys: Sequence[str]) -> None:
        for row, key in zip(self.rows.values(), keys, strict=False):
            row.key.setText(key)

    def show_options(self, options: Options) -> None:
        self._grades.setVisible(options.ordered)
        self.onset.setCurrentIndex(max(0, self.onset.findData(options.onset_id)))
        self._follow()

    def _follow(self) -> None:
        editor, prediction = self._editor, self._editor.prediction
        answer, picked_id = editor.answer if editor.item else {}, editor.picked_id
        thresholds = None if prediction is None else prediction.thresholds
        for place, (class_id, row) in enumerate(self.rows.items()):
            row.show_answer(answer.get(class_id), editor.own is not None, class_id == picked_id)
            row.show_estimate(
                prediction.classes if prediction else None,
                place,
                None if thresholds is None else thresholds[place],
                prediction is not None and class_id in prediction.present,
            )
        possible = [c.name for c in self._classes if prediction and c.id in prediction.possible]
        is_telling = 0 < len(possible) < len(self._classes)
        self.possible.setText(f"Not ruled out: {', '.join(possible)}" if is_telling else "")
        self.staining.follow(next(c.name for c in self._classes if c.id == picked_id))
        or_worse, onset = prediction.or_worse if prediction else None, self.onset.currentIndex()
        self.reading.setText(
            f"This or worse: {percent(or_worse, onset)}" if or_worse and onset else ""
        )
