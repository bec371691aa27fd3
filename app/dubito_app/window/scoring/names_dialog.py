"""Saying once how the names of files give patients and markers, with a preview of every slide."""

from collections import Counter
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QTreeWidgetItem,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.exchange.imports.slide_names.patterns import checked_patterns, parsed
from dubito.quantify.markers import MAX_MARKER_LETTERS, STANDARD_PROTOCOLS, marker_named
from dubito.service.cases import assigning
from dubito.service.cases.assigning import Assignment
from dubito.service.cases.current_slide import Slide
from dubito.text import counted, folded
from dubito_app import theme
from dubito_app.window.scoring.name_words import NameWords

_INTRODUCTION = (
    "A patient’s slides of one marker and part get one score, so check that no two patients are "
    "read as one. To correct a name, select it and click its words. Names that are made alike "
    "follow, and so do files that you add later."
)
_TYPING_MILLISECONDS = 300


def marker_box(markers: Sequence[str] = ()) -> QComboBox:
    box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.addItems(list(dict.fromkeys(["", *STANDARD_PROTOCOLS, *markers])))
    if line := box.lineEdit():
        line.setMaxLength(MAX_MARKER_LETTERS)
        line.setPlaceholderText("Not known")
    return box


class NamesDialog(QDialog):
    table_wanted = Signal()

    def __init__(
        self, parent: QWidget, first: dict[Slide, Assignment], kept: list[str], proposed: list[str]
    ) -> None:
        """`first` is what all those patterns read of each slide."""
        super().__init__(parent)
        self.setWindowTitle("Patients and markers")
        self.resize(820, 620)
        self._kept, self._made = kept, ""
        self._slides = sorted(
            first, key=lambda s: (_is_read(first[s]), bool(s.marker), folded(s.name))
        )
        self.preview = theme.table("The slides", "Slide", "Patient", "Marker", "Part", "")
        self.preview.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.preview.setUniformRowHeights(True)
        self._rows = [QTreeWidgetItem(self.preview, [slide.name]) for slide in self._slides]
        self.preview.header().setStretchLastSection(False)
        self.preview.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column, width in {1: 170, 2: 90, 3: 50, 4: 170}.items():
            self.preview.setColumnWidth(column, width)
        self.summary = theme.label(role="strong", wrap=True)
        self.words, self.other_marker = NameWords(), marker_box()
        self.other_marker.setFixedWidth(150)
        self.patterns = QLineEdit("; ".join([*kept, *proposed]))
        self.patterns.setCursorPosition(0)
        self.patterns.setPlaceholderText("{patient}_{marker}")
        self.patterns.setToolTip(
            "{patient}, {marker}, {block}, {field}, * for any text and / for a folder"
        )
        self.error = theme.label(role="error", wrap=True)
        form = QFormLayout(verticalSpacing=8)
        form.addRow("The patient is", self.words.patient_row)
        form.addRow("The marker is", self.words.marker_row)
        form.addRow("Slides with no marker are", self.other_marker)
        form.addRow(theme.label("Patterns", "muted"), self.patterns)
        buttons = theme.dialog_buttons(self, "Apply")
        buttons.button(QDialogButtonBox.StandardButton.Cancel).setText("Not now")
        table = buttons.addButton("Use a table instead…", QDialogButtonBox.ButtonRole.ResetRole)
        table.clicked.connect(self.reject)
        table.clicked.connect(self.table_wanted)
        parts = theme.label(_INTRODUCTION, wrap=True), self.preview, self.summary, form, self.error
        self.setLayout(theme.column(*parts, buttons, margin=20, spacing=10))
        self._typed = QTimer(self, singleShot=True, interval=_TYPING_MILLISECONDS)
        self._typed.timeout.connect(self._follow_typing)
        self.patterns.textEdited.connect(lambda: self._typed.start())
        self.other_marker.editTextChanged.connect(lambda: self._typed.start())
        self.words.pointed.connect(self._take_pattern)
        self.preview.currentItemChanged.connect(self._show_words)
        self._read = first
        self._fill()
        if self._rows:
            self.preview.setCurrentItem(self._rows[0])

    def chosen_patterns(self) -> list[str]:
        return checked_patterns(self.patterns.text().split(";"))

    def accept(self) -> None:
        """What was typed a moment ago is shown before it can be applied."""
        if self._typed.isActive():
            self._follow_typing()
        elif not self.error.text():
            super().accept()

    def _follow_typing(self) -> None:
        self._typed.stop()
        self._show_reading()
        self._show_words()

    def _take_pattern(self, pattern: str) -> None:
        """It goes first, in place of the last one that was made from this name."""
        others = [p.strip() for p in self.patterns.text().split(";") if p.strip() != self._made]
        self._made = pattern
        self.patterns.setText("; ".join(dict.fromkeys(filter(None, [pattern, *others]))))
        self.patterns.setCursorPosition(0)
        self._show_reading()

    def _show_words(self) -> None:
        self._made = ""
        if (row := self.preview.currentIndex().row()) >= 0:
            slide = self._slides[row]
            patterns = [] if self.error.text() else self.chosen_patterns()
            path, depth = slide.image.path, slide.image.folder_depth
            fitting = (p.levels for p in map(parsed, patterns) if p.read(path, depth))
            self.words.show_name(path, max(depth + 1, next(fitting, 1)), self._read[slide])

    def _show_reading(self) -> None:
        try:
            marker = marker_named(self.other_marker.currentText())
            self._read = assigning.reading(self._slides, self.chosen_patterns(), self._kept, marker)
            self.error.clear()
        except DubitoError as error:
            self.error.setText(str(error))
        self._fill()

    def _fill(self) -> None:
        self.error.setVisible(bool(self.error.text()))
        shown, (muted, warning) = (
            [],
            (QBrush(QColor(theme.COLOURS[k])) for k in ("muted", "warning")),
        )
        with QSignalBlocker(self.preview.model()):  # The view would follow each cell by itself.
            for row, (slide, given) in zip(self._rows, self._in_order(), strict=True):
                note = "Signed, so not changed" if given != self._read[slide] else _note(given)
                for column, words in enumerate((given.patient, given.marker, given.part, note), 1):
                    row.setText(column, words)
                row.setForeground(4, muted if given.left_out else warning)
                shown.append(given)
        self.preview.viewport().update()
        self.summary.setText(_summary(shown))

    def _in_order(self) -> list[tuple[Slide, Assignment]]:
        read = ((slide, self._read[slide]) for slide in self._slides)
        return [(s, given if s.may_become(given) else s.assignment) for s, given in read]


def _is_read(given: Assignment) -> bool:
    return bool(given.left_out or (given.patient and given.marker))


def _note(given: Assignment) -> str:
    return given.left_out or ("" if _is_read(given) else "Scored by itself")


def _summary(each: Sequence[Assignment]) -> str:
    patients = {folded(given.patient) for given in each if given.patient}
    markers = Counter(given.marker for given in each if given.marker and not given.left_out)
    said = [f"{counted(len(each), 'slide')} of {counted(len(patients), 'patient')}"]
    said += [f"{count:,} {marker}" for marker, count in markers.most_common(6)]
    if left_out := sum(given.left_out is not None for given in each):
        said.append(f"{left_out:,} not scored")
    if unread := sum(not _is_read(given) for given in each):
        said.append(f"{unread:,} without a patient or a marker")
    return " · ".join(said)
