"""The class activation map and its uncertainty, over the image."""

from dataclasses import replace

import cv2
import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy, QWidget

from dubito.geometry import Rect
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.study.records import StudyClass
from dubito_app import theme
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.colouring import OverlayStyles, Style
from dubito_app.viewer.heatmaps import ACTIVATION_MAPS
from dubito_app.window.widgets.heatmap_choice import heatmap_choice

_SMOOTH_SIDE = 448
_LONGEST_NAME = 40


class MapPanel(QWidget):
    def __init__(
        self, classes: list[StudyClass], editor: WholeImageEditor, canvas: Canvas, hide_all: QAction
    ) -> None:
        super().__init__()
        self._editor, self._canvas, self._hide_all = editor, canvas, hide_all
        self._drawn: tuple[Rect, np.ndarray | None] = Rect(0, 0, 0, 0), None
        self.visible = QCheckBox("Show")
        self.visible.setChecked(True)
        self.opacity = theme.slider("Heatmap opacity", 10, 100)
        self.opacity.setValue(45)
        self.heatmap = heatmap_choice(ACTIVATION_MAPS)
        self.subject = QComboBox()
        self.subject.setAccessibleName("The class that the heatmap is of")
        for study_class in classes:
            self.subject.addItem(study_class.name, study_class.id)
        self.subject.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.note = theme.label("Only the likeliest classes have a map.", "muted", wrap=True)
        choices = theme.row(self.heatmap, self.subject)
        choices.setStretchFactor(self.subject, 1)
        self.setLayout(theme.column(theme.row(self.visible, self.opacity), choices, self.note))
        self.visible.toggled.connect(self.announce)
        self.opacity.valueChanged.connect(self.announce)
        self.heatmap.currentIndexChanged.connect(self.announce)
        self.subject.activated.connect(lambda: editor.pick(self.subject.currentData()))
        editor.changed.connect(self._follow)
        self.announce()
        self._follow()

    def announce(self) -> None:
        heatmap = ACTIVATION_MAPS[self.heatmap.currentIndex()]
        heat = Style(self.visible.isChecked(), self.opacity.value() / 100)
        is_drawn = heat.visible and not self._hide_all.isChecked() and self._drawn[1] is not None
        title = f"{heatmap.title} “{self.subject.currentText()[:_LONGEST_NAME]}”"
        self._canvas.explain({}, replace(heatmap, title=title) if is_drawn else None)
        self._canvas.set_styles(
            OverlayStyles(heat=heat, heatmap=heatmap, hidden=self._hide_all.isChecked())
        )

    def next_heatmap(self) -> None:
        if self.visible.isChecked() and not self._hide_all.isChecked():
            self.heatmap.setCurrentIndex((self.heatmap.currentIndex() + 1) % len(ACTIVATION_MAPS))
        self._hide_all.setChecked(False)
        self.visible.setChecked(True)
        self.announce()

    def _follow(self) -> None:
        item, prediction, class_id = (
            self._editor.item,
            self._editor.prediction,
            self._editor.picked_id,
        )
        self.subject.setCurrentIndex(self.subject.findData(class_id))
        maps = prediction.maps.get(class_id) if prediction else None
        lacks_map = prediction is not None and maps is None
        self.note.setVisible(lacks_map)
        level0 = item.level0 if item else Rect(0, 0, 0, 0)
        if level0 != self._drawn[0] or maps is not self._drawn[1]:
            self._drawn = level0, maps
            pages = () if maps is None else zip(ACTIVATION_MAPS, maps, strict=True)
            self._canvas.overlay.show_draft(
                level0, None, {h.key: _smooth(page) for h, page in pages}
            )
            self.announce()


def _smooth(page: np.ndarray) -> np.ndarray:
    enlarged = cv2.resize(page, (_SMOOTH_SIDE, _SMOOTH_SIDE), interpolation=cv2.INTER_CUBIC)
    return enlarged.clip(0).astype(np.float16)
