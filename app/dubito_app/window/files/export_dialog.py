"""The choice of what to export, under which names, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import (
    QAbstractButton,
    QButtonGroup,
    QCheckBox,
    QDialog,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from dubito.exchange.options import ExportChoices, ExportFormat
from dubito.study.task_spec import LabelKind
from dubito_app import theme
from dubito_app.window.widgets import dialogs

_OF_MASKS = {
    ExportFormat.MASKS: "Masks: a picture of classes and one of objects for each image",
    ExportFormat.GEOJSON: "QuPath: outlines as GeoJSON",
    ExportFormat.COCO: "COCO: outlines for training other models",
    ExportFormat.DICOM_SEG: "DICOM SEG: for DICOM images",
    ExportFormat.CSV: "Table: objects and areas for each item, as CSV",
    ExportFormat.UNCERTAINTY: "Uncertainty: the model’s heatmaps and masks for every item",
}
_OF_WHOLE_IMAGES = {
    ExportFormat.CSV: "Table: each image’s label, as CSV",
    ExportFormat.UNCERTAINTY: "Uncertainty: the model’s probabilities and heatmaps for every item",
}
_OF_LABELS = {LabelKind.MASK: _OF_MASKS, LabelKind.FINDINGS: _OF_WHOLE_IMAGES}
_OF_CASES = {
    ExportFormat.SCORES: "Tables: each patient’s markers, slides and regions, as CSV",
    ExportFormat.REPORTS: "Reports: one for each patient, as PDF",
    ExportFormat.NUCLEI: "QuPath: regions, and nuclei with their measurements, as GeoJSON",
}


class BaseExportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        folder: Path,
        forms: Mapping[ExportFormat, QAbstractButton],
        note: str,
        *options: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setMinimumWidth(600)
        self.forms, self._usual_folder = forms, folder
        self.pseudonyms = QRadioButton("Pseudonyms, whose key stays in the study’s folder")
        self.file_names = QRadioButton("Their file names, by which other programs find them")
        self.for_archive = QRadioButton("Their patients, for this hospital’s archive")
        self._naming = QButtonGroup(self)
        for button in (self.pseudonyms, self.file_names, self.for_archive):
            self._naming.addButton(button)
        self.folder = QLineEdit(str(folder))
        self.folder.setAccessibleName("Folder")
        choose = dialogs.folder_button(self, "Export into", lambda p: self.folder.setText(str(p)))
        self._error = theme.label(role="error", wrap=True)
        self._question = theme.label(
            "File names may identify patients. Name the images by", "strong"
        )
        self.setLayout(
            theme.column(
                theme.column(*forms.values(), spacing=8),
                *options,
                theme.column(self._question, *self._naming.buttons(), spacing=8),
                theme.row(theme.label("Into"), self.folder, choose),
                theme.label(note, "muted", wrap=True),
                self._error,
                theme.dialog_buttons(self, "Export"),
                margin=20,
                spacing=16,
            )
        )
        self._error.hide()
        self.for_archive.hide()
        self._naming.buttonClicked.connect(self._error.hide)

    def chosen_forms(self) -> list[ExportFormat]:
        return [form for form, button in self.forms.items() if button.isChecked()]

    def chosen_folder(self) -> Path:
        return self._usual_folder.parent / Path(self.folder.text().strip()).expanduser()

    def choices(self) -> ExportChoices:
        return ExportChoices(
            pseudonyms=self.pseudonyms.isChecked(), for_archive=self.for_archive.isChecked()
        )

    def accept(self) -> None:
        naming = self._naming.checkedButton()
        if self.chosen_forms() and naming is not None and not naming.isHidden():
            super().accept()
            return
        wanted = "how to name the images" if self.chosen_forms() else "what to export"
        self._error.setText(f"Choose {wanted}.")
        self._error.show()


class ExportDialog(BaseExportDialog):
    def __init__(self, parent: QWidget, folder: Path, has_model: bool, kind: LabelKind) -> None:
        forms = {form: QRadioButton(title) for form, title in _OF_LABELS[kind].items()}
        predictions = QCheckBox("Add the model’s predictions for items with no label")
        note = "Each export says who made each label, how, and with which model version."
        super().__init__(parent, folder, forms, note, predictions)
        self.predictions = predictions
        next(iter(forms.values())).setChecked(True)
        forms[ExportFormat.UNCERTAINTY].setEnabled(has_model)
        predictions.setEnabled(has_model)
        if ExportFormat.DICOM_SEG in forms:
            forms[ExportFormat.DICOM_SEG].toggled.connect(self.for_archive.setVisible)

    def choices(self) -> ExportChoices:
        return replace(super().choices(), with_predictions=self.predictions.isChecked())


class CaseExportDialog(BaseExportDialog):
    def __init__(self, parent: QWidget, folder: Path, offered: Sequence[ExportFormat]) -> None:
        forms = {form: QCheckBox(_OF_CASES[form]) for form in offered}
        for form in (ExportFormat.SCORES, ExportFormat.REPORTS):
            forms[form].setChecked(True)
        note = "A signed result is given as it was signed. Any other is marked as not signed."
        super().__init__(parent, folder, forms, note)
        self.setWindowTitle("Export the cases")
        self._question.setText("Name the patients and their slides by")
        self.pseudonyms.setText(
            "Pseudonyms, with no typed notes, for files that leave the department"
        )
        self.file_names.setText("Their own names")
