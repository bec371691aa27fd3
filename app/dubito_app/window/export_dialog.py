"""The choice of what to export, and where."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QRadioButton, QWidget

from dubito.exchange.options import ExportFormat
from dubito_app import look
from dubito_app.window import dialogs

_TITLES = {
    ExportFormat.MASKS: "Masks: a picture of classes and one of objects for each image",
    ExportFormat.GEOJSON: "QuPath: outlines as GeoJSON",
    ExportFormat.COCO: "COCO: outlines for training other models",
    ExportFormat.DICOM_SEG: "DICOM SEG: for DICOM images, without the patient’s name",
    ExportFormat.CSV: "Table: objects and areas for each item, as CSV",
    ExportFormat.UNCERTAINTY: "Uncertainty: the model’s heatmaps and masks for every item",
}


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, folder: Path, has_model: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setMinimumWidth(560)
        self.forms = {form: QRadioButton(title) for form, title in _TITLES.items()}
        self.forms[ExportFormat.MASKS].setChecked(True)
        self.forms[ExportFormat.UNCERTAINTY].setEnabled(has_model)
        self.predictions = QCheckBox("Add the model’s predictions for items with no label")
        self.predictions.setEnabled(has_model)
        self.folder = QLineEdit(str(folder))
        self.folder.setAccessibleName("Folder")
        choose = dialogs.folder_button(self, "Export into", lambda p: self.folder.setText(str(p)))
        note = "Each export says who made each label, how, and with which model version."
        self.setLayout(
            look.column(
                look.column(*self.forms.values(), spacing=8),
                self.predictions,
                look.row(look.label("Into"), self.folder, choose),
                look.label(note, "muted", wrap=True),
                look.dialog_buttons(self, "Export"),
                margin=20,
                spacing=14,
            )
        )

    def form(self) -> ExportFormat:
        return next(form for form, button in self.forms.items() if button.isChecked())
