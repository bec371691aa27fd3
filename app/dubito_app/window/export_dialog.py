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
_OF_WHOLE_IMAGES = {
    ExportFormat.CSV: "Table: each image’s label, as CSV",
    ExportFormat.UNCERTAINTY: "Uncertainty: the model’s probabilities and heatmaps for every item",
}


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, folder: Path, has_model: bool, whole_images: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setMinimumWidth(560)
        titles = _OF_WHOLE_IMAGES if whole_images else _TITLES
        self.forms = {form: QRadioButton(title) for form, title in titles.items()}
        next(iter(self.forms.values())).setChecked(True)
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
