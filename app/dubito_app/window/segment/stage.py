"""The stage with a brush, and what the mask says under the pointer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QWidget

from dubito.editing.draft import Proposal
from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.study.study import Study
from dubito_app import look
from dubito_app.viewer.canvas import Drag
from dubito_app.viewer.heatmaps import HEATMAPS
from dubito_app.window.actions import TOOLS, Actions
from dubito_app.window.segment.class_panel import paints
from dubito_app.window.segment.editor import LARGEST_BRUSH, MaskEditor
from dubito_app.window.stage import Stage, place

_TOOLBAR = (
    *TOOLS,
    None,
    "undo",
    "redo",
    None,
    "rest_background",
    "quick_fit",
    None,
    "hide",
    "fit",
    "whole",
)


class BrushStage(Stage):
    def __init__(self, study: Study, editor: MaskEditor, actions: Actions) -> None:
        super().__init__(study, actions, _TOOLBAR, "strokes")
        self._editor = editor
        self._paints = {paint.id: paint for paint in paints(study.classes)}
        self._drawn: tuple[object, Proposal | None, Predicted | None] = None, None, None
        self._size = look.slider("Brush size ([ and ])", 1, LARGEST_BRUSH)
        self._size.setFixedWidth(90)
        self._size.valueChanged.connect(lambda value: editor.set_brush(diameter=value))
        self._size_words = look.label(role="muted")
        size = QWidget()
        size.setLayout(look.row(look.label("Size", "muted"), self._size, self._size_words, None))
        self.toolbar.addWidget(size)
        self.toolbar.addAction(actions["trust"])
        self.describe = self._describe
        self.describe_outside: Callable[[QPointF], str] = lambda point: ""
        self.canvas.stroke_began.connect(editor.begin_stroke)
        self.canvas.stroke_moved.connect(editor.extend_stroke)
        self.canvas.stroke_ended.connect(editor.end_stroke)
        editor.pixels_changed.connect(self.canvas.overlay.repaint_pixels)
        editor.changed.connect(self._show_draft)
        editor.brush_changed.connect(self._show_brush)
        self._bind(study)
        self._show_brush()

    def _bind(self, study: Study) -> None:
        editor = self._editor
        values = {"class_0": BACKGROUND, "not_sure": NOT_SURE}
        values |= self._actions.name_classes(study.classes)
        self._actions.bind(
            {
                **{name: partial(self._take_brush, value) for name, value in values.items()},
                **dict.fromkeys(TOOLS, self._take_tool),
                "smaller": lambda: editor.set_brush(
                    diameter=editor.diameter - 2 - editor.diameter // 12 * 2
                ),
                "larger": lambda: editor.set_brush(
                    diameter=editor.diameter + 2 + editor.diameter // 10 * 2
                ),
            }
        )
        self._actions["brush" if study.writable else "pan"].setChecked(True)

    def _take_brush(self, value: int) -> None:
        self._actions["brush"].setChecked(True)
        self._editor.set_brush(value=value, erasing=False)

    def _take_tool(self) -> None:
        self._editor.set_brush(erasing=self._actions["eraser"].isChecked())

    def _show_brush(self) -> None:
        editor, item, draft = self._editor, self._editor.item, self._editor.draft
        drag = self.drag
        if drag is Drag.PAINT:
            self._actions["eraser" if editor.erasing else "brush"].setChecked(True)
        self._size.setValue(editor.diameter)
        self._size_words.setText(f"{editor.diameter} px")
        colour = look.COLOURS["text"] if editor.erasing else self._paints[editor.value].colour
        scale = item.level0.width / draft.bounds.width if item and draft else 1
        self.canvas.set_tool(drag, editor.diameter * scale, colour)

    def _show_draft(self) -> None:
        item, draft, shown = self._editor.item, self._editor.draft, self._editor.shown
        now = draft, draft.proposal if draft else None, shown
        if all(a is b for a, b in zip(now, self._drawn, strict=True)):
            return
        self._drawn = now
        proposals, level0 = self._editor.proposals, item.level0 if item else Rect(0, 0, 0, 0)
        self.canvas.overlay.show_draft(level0, draft, proposals.maps)
        self.canvas.overlay.part_objects(proposals.objects, self._editor.label_objects)
        self.show_caption(item.name if item else "", shown.prediction.score.dhc if shown else None)
        self._show_brush()
        self.canvas.point_again()

    def _describe(self, level0: QPointF) -> list[str]:
        draft, maps = self._editor.draft, self._editor.proposals.maps
        x, y = self._editor.to_label(level0)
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
        if draft.proposal is not None:
            parts.append(f"Prediction: {self._paints[under(draft.proposal.mask)].name}")
        if maps:
            parts += [f"{h.title} {under(maps[h.key]):.2f}" for h in HEATMAPS]
        return parts
