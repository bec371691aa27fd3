"""The list of demos, and the picture that shows while one is made."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLabel,
    QProgressDialog,
    QPushButton,
    QWidget,
)

from dubito.demo.catalogue import DEMOS
from dubito.demo.making import picture_files
from dubito.demo.samples import Samples
from dubito.demo.sources import size_words
from dubito.demo.studies import lacking_samples
from dubito.images.display import render
from dubito.images.files import open_image
from dubito_app import theme, user_folders

_PICTURE_SIDE = 380


class DemoChooser(QDialog):
    chosen = Signal(str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Demos")
        rows = QGridLayout()
        rows.setSpacing(14)
        self.buttons: dict[str, QPushButton] = {}
        for number, (key, demo) in enumerate(DEMOS.items()):
            lacking = lacking_samples(user_folders.demos(), key)
            button = QPushButton(f"Get {size_words(lacking)}…" if lacking else "Open")
            button.setAccessibleDescription(demo.title)
            button.setAutoDefault(False)
            button.clicked.connect(partial(self._choose, key))
            words = theme.label(demo.title, "strong"), theme.label(demo.about, "muted")
            rows.addLayout(theme.column(*words, spacing=0), number, 0)
            rows.addWidget(button, number, 1)
            self.buttons[key] = button
        close = theme.button_box(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        self.setLayout(theme.column(rows, close, margin=18, spacing=14))

    def _choose(self, key: str) -> None:
        self.accept()
        self.chosen.emit(key)


def show_first_picture(dialog: QProgressDialog, key: str) -> None:
    """With its credit, above the line that says how much is done."""
    line = theme.label(dialog.labelText())
    line.setAlignment(Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter)
    parts = QLabel(pixmap=_first_picture(key)), theme.label(DEMOS[key].credit, "muted")
    for part in parts:
        part.setAlignment(Qt.AlignmentFlag.AlignCenter)
    line.setLayout(layout := theme.column(*parts, spacing=8))
    plain_height = dialog.sizeHint().height()
    dialog.setLabel(line)
    layout.setContentsMargins(12, 0, 12, 2 * line.fontMetrics().lineSpacing())
    dialog.setMinimumSize(layout.sizeHint() + QSize(24, plain_height))


def _first_picture(key: str) -> QPixmap:
    first, *_ = picture_files(key, Samples(user_folders.demos())).values()
    source = open_image(first)
    bounds = source.info.bounds
    downsample = max(1, max(bounds.shape) / _PICTURE_SIDE)
    rgb = render(source, 0, bounds.reduced(downsample), downsample)
    height, width = rgb.shape[:2]
    image = QImage(rgb.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888)
    return QPixmap.fromImage(image).scaledToHeight(
        _PICTURE_SIDE, Qt.TransformationMode.SmoothTransformation
    )
