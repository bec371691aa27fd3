"""One slide's patient, marker and part of the specimen, by hand."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QCompleter, QDialog, QFormLayout, QLineEdit, QWidget

from dubito.errors import DubitoError
from dubito.service.cases.assigning import MAX_PATIENT_LETTERS, part_named
from dubito.service.cases.current_slide import Slide
from dubito_app import theme
from dubito_app.window.scoring.names_dialog import marker_box


class PatientDialog(QDialog):
    def __init__(
        self, parent: QWidget, slide: Slide, slides: Sequence[Slide], has_markers: bool
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Patient and marker")
        self.setMinimumWidth(460)
        self.fellows = [s for s in slides if s.patient == slide.patient != "" and s.id != slide.id]
        """The patient's other slides."""
        self.patient = QLineEdit(slide.patient, maxLength=MAX_PATIENT_LETTERS)
        known = QCompleter(sorted({other.patient for other in slides} - {""}), self)
        known.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.patient.setCompleter(known)
        self.marker = marker_box(["H&E", *sorted({other.marker for other in slides})])
        self.marker.setCurrentText(slide.marker)
        self.for_all = QCheckBox(f"Give this name to all {len(self.fellows) + 1:,} of their slides")
        self.part = QLineEdit(slide.part, placeholderText="Such as A, 2 or left")
        self.alike = [other for other in self.fellows if other.marker == slide.marker != ""]
        """Those of them that have its marker."""
        self.as_one = QCheckBox("Give all parts of this marker one score")
        self.as_one.toggled.connect(lambda is_on: self.part.setText("" if is_on else slide.part))
        self.as_one.toggled.connect(self.part.setDisabled)
        if any(other.is_signed for other in (slide, *self.alike)):
            self.as_one.setText("To give all parts one score, first amend the signed one")
            self.as_one.setEnabled(False)
        self.error = theme.label(role="error", wrap=True)
        form = QFormLayout(verticalSpacing=8)
        form.addRow("Patient or accession", self.patient)
        form.addRow("", self.for_all)
        form.addRow("Marker", self.marker)
        form.addRow("Part of the specimen", self.part)
        form.addRow("", self.as_one)
        form.setRowVisible(self.part, has_markers)
        form.setRowVisible(self.as_one, any(other.part != slide.part for other in self.alike))
        form.setRowVisible(self.for_all, bool(self.fellows))
        form.setRowVisible(self.marker, has_markers)
        name = theme.label(slide.name, "strong", wrap=True)
        buttons = theme.dialog_buttons(self, "Save")
        self.setLayout(theme.column(name, form, self.error, buttons, margin=20, spacing=12))
        self.error.hide()

    def accept(self) -> None:
        try:
            part_named(self.part.text())
        except DubitoError as error:
            self.error.setText(str(error))
            self.error.show()
        else:
            super().accept()
