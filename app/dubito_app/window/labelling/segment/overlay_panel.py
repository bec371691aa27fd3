"""The controls of the overlays."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QWidget

from dubito_app import theme
from dubito_app.viewer.colouring import OverlayStyles, Style
from dubito_app.viewer.heatmaps import HEATMAPS
from dubito_app.window.widgets.heatmap_choice import heatmap_choice


class _Controls:
    def __init__(self, name: str, style: Style) -> None:
        self.visible = QCheckBox(name)
        self.visible.setChecked(style.visible)
        self.opacity = theme.slider(f"{name} opacity", 10, 100)
        self.opacity.setValue(round(100 * style.opacity))
        self.form = QComboBox()
        self.form.addItems(["Outline", "Fill"])
        self.form.setCurrentIndex(int(style.filled))
        self.form.setAccessibleName(f"{name} style")

    def style(self) -> Style:
        return Style(
            self.visible.isChecked(), self.opacity.value() / 100, bool(self.form.currentIndex())
        )


class OverlayPanel(QWidget):
    changed = Signal(OverlayStyles)

    def __init__(self, hide_all: QAction, by_object: QAction) -> None:
        super().__init__()
        self._hide_all = hide_all
        self.by_object = QCheckBox(by_object.text())
        self.by_object.setToolTip(by_object.toolTip())
        self.by_object.setChecked(by_object.isChecked())
        self.by_object.clicked.connect(by_object.trigger)
        by_object.toggled.connect(self.by_object.setChecked)
        defaults = OverlayStyles()
        self.prediction = _Controls("Prediction", defaults.prediction)
        self.label = _Controls("Label", defaults.label)
        self.heat = _Controls("Heatmap", defaults.heat)
        self.heatmap = heatmap_choice(HEATMAPS)
        self.heatmap.currentIndexChanged.connect(self.announce)
        grid = QGridLayout()
        for number, controls in enumerate((self.prediction, self.label, self.heat)):
            grid.addWidget(controls.visible, number, 0)
            grid.addWidget(controls.opacity, number, 1, 1, 2 if controls is self.heat else 1)
            if controls is not self.heat:
                grid.addWidget(controls.form, number, 2)
            controls.visible.toggled.connect(self.announce)
            controls.opacity.valueChanged.connect(self.announce)
            controls.form.currentIndexChanged.connect(self.announce)
        self.marks = theme.label(
            "Striped: not computed yet. Dotted: from an earlier model version.", "muted", wrap=True
        )
        self.setLayout(theme.column(grid, self.heatmap, self.by_object, self.marks))
        self.announce()

    def styles(self) -> OverlayStyles:
        return OverlayStyles(
            self.prediction.style(),
            self.label.style(),
            self.heat.style(),
            HEATMAPS[self.heatmap.currentIndex()],
            self._hide_all.isChecked(),
            by_object=self.by_object.isChecked(),
        )

    def announce(self) -> None:
        self.changed.emit(self.styles())

    def next_heatmap(self) -> None:
        if self.heat.visible.isChecked():
            self.heatmap.setCurrentIndex((self.heatmap.currentIndex() + 1) % len(HEATMAPS))
        self.reveal(self.heat)

    def reveal(self, controls: _Controls) -> bool:
        """Show an overlay. False if it was showing already."""
        if controls.visible.isChecked() and not self._hide_all.isChecked():
            return False
        self._hide_all.setChecked(False)
        controls.visible.setChecked(True)
        self.announce()
        return True
