"""Typing in a scale that a file does not state, or states wrongly."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QLineEdit, QWidget

from dubito.service.images import MPP_RANGE, scale_text
from dubito.study.records import StoredImage
from dubito_app import theme

_UNITS = {"µm per pixel": 1, "mm per pixel": 1000}


class ScaleDialog(QDialog):
    def __init__(self, parent: QWidget, image: StoredImage) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set the scale")
        self.setMinimumWidth(460)
        in_mm = image.kind == "dicom"
        unit = 1000 if in_mm else 1
        self.size_box = QLineEdit(f"{image.mpp_x / unit:.6g}" if image.mpp_x else "")
        self.size_box.setAccessibleName("Size of one pixel")
        self.unit = QComboBox()
        self.unit.setAccessibleName("Unit")
        self.unit.addItems(list(_UNITS))
        self.unit.setCurrentIndex(int(in_mm))
        self.others = QCheckBox("Also for all other images that have no scale")
        self.alike = QCheckBox("Also for all other images that were given the same scale")
        self._error = theme.label(role="error")
        hint = "A slide scanned at 40× has about 0.25 µm per pixel, and one at 20× about 0.5."
        found = f"{scale_text.doubt(image.scale)} {scale_text.estimate(image.scale)}".strip()
        self.setLayout(
            theme.column(
                theme.label(image.path.name, "strong", wrap=True),
                *([theme.label(found, wrap=True)] if found else []),
                theme.row(self.size_box, self.unit),
                theme.label("" if in_mm else hint, "muted", wrap=True),
                self.others,
                *([self.alike] if image.mpp_x else []),
                self._error,
                theme.dialog_buttons(self, "Set the scale"),
                margin=20,
                spacing=10,
            )
        )

    def mpp(self) -> float:
        try:
            return float(self.size_box.text().replace(",", ".")) * _UNITS[self.unit.currentText()]
        except ValueError:
            return 0

    def accept(self) -> None:
        if MPP_RANGE[0] <= self.mpp() <= MPP_RANGE[1]:
            super().accept()
        else:
            self._error.setText("Type the size of one pixel, such as 0.25.")
