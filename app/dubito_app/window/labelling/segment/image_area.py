"""The image area with the tools for masks, and what the mask says under the pointer."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker, Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from dubito.editing.draft import Proposal
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.viewer.heatmaps import HEATMAPS
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import OBJECT_TOOLS, PAINTING_TOOLS, VIEWING_TOOLS
from dubito_app.window.labelling.segment.brush_settings import MAX_BRUSH, BrushSettings
from dubito_app.window.labelling.segment.class_panel import paints
from dubito_app.window.widgets.image_area import ImageArea, place

_TOOLS = *PAINTING_TOOLS, None, *OBJECT_TOOLS, None, *VIEWING_TOOLS
_TOOLBAR = (
    *("undo", "redo", None, "rest_background", "spare", "quick_fit", None),
    *("doubt", "hide", "fit", None, "blind", "history", "trust"),
)


class MaskImageArea(ImageArea):
    def __init__(
        self, session: Session, editor: MaskEditor, pen: BrushSettings, actions: Actions
    ) -> None:
        super().__init__(session, actions, _TOOLBAR, "strokes")
        self._editor, self._pen, self._tool = editor, pen, "brush"
        self._paints = {paint.id: paint for paint in paints(session.classes)}
        self._drawn: tuple[object, Proposal | None, Predicted | None] = None, None, None
        self._add_tools(_TOOLS)

        self._slider = theme.slider("Size of the brush or wand", 1, MAX_BRUSH)
        self._slider.setFixedWidth(76)
        self._slider.valueChanged.connect(pen.resize)
        self._size_words = theme.label(role="note")
        self._size_words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        size = QWidget()
        size.setLayout(theme.column(self._slider, self._size_words, margin=3, spacing=2))
        size.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._size = self.toolbar.addWidget(size)
        self.describe = self._describe
        self.describe_outside: Callable[[QPointF], str] = lambda point: ""
        editor.pixels_changed.connect(self.canvas.overlay.repaint_pixels)
        editor.changed.connect(self._show_draft)
        pen.changed.connect(self._show_size)

    def show_tool(self, name: str, has_size: bool) -> bool:
        """False if it was showing already."""
        is_other, self._tool = name != self._tool, name
        self._size.setVisible(has_size)
        return is_other

    def _show_size(self) -> None:
        with QSignalBlocker(self._slider):
            self._slider.setValue(self._pen.diameter)
        self._size_words.setText(f"Size {self._pen.diameter} px")

    def _show_draft(self) -> None:
        item, draft, shown = self._editor.item, self._editor.draft, self._editor.shown
        now = draft, draft.proposal if draft else None, shown
        if all(a is b for a, b in zip(now, self._drawn, strict=True)):
            return
        self._drawn = now
        proposals, level0 = self._editor.proposals, item.level0 if item else Rect(0, 0, 0, 0)
        self.canvas.overlay.show_draft(level0, draft, proposals.maps)
        self.canvas.overlay.part_objects(proposals.objects)
        is_open = item is not None and not item.hides_model
        self.show_caption(item, shown.prediction.score if shown and is_open else None)
        self.canvas.point_again()

    def _describe(self, level0: QPointF) -> list[str]:
        draft, maps = self._editor.draft, self._editor.proposals.maps
        x, y = self._editor.to_label((level0.x(), level0.y()))
        if draft is None or not (0 <= x < draft.bounds.width and 0 <= y < draft.bounds.height):
            return [self.describe_outside(level0)]

        def under(raster: np.ndarray) -> Any:
            rows, columns = raster.shape
            return raster[
                int(y * rows / draft.bounds.height), int(x * columns / draft.bounds.width)
            ]

        parts = [place(level0)]
        if painted := self._paints.get(under(draft.strokes)):
            parts.append(f"Label: {painted.name}")
        if draft.proposal and (predicted := self._paints.get(under(draft.proposal.mask))):
            parts.append(f"Prediction: {predicted.name}")
        if maps:
            parts += [f"{h.title} {under(maps[h.key]):.2f}" for h in HEATMAPS]
        return parts
