"""One slide's patient and marker, by hand."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QCompleter, QDialog, QFormLayout, QLineEdit, QWidget

from dubito.service.cases.assigning import MAX_PATIENT_LETTERS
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
        form = QFormLayout(verticalSpacing=8)
        form.addRow("Patient or accession", self.patient)
        form.addRow("", self.for_all)
        form.addRow("Marker", self.marker)
        form.setRowVisible(self.for_all, bool(self.fellows))
        form.setRowVisible(self.marker, has_markers)
        name = theme.label(slide.name, "strong", wrap=True)
        buttons = theme.dialog_buttons(self, "Save")
        self.setLayout(theme.column(name, form, buttons, margin=20, spacing=12))
