"""The middle of the workspace: tools, advice, the image, and the answer buttons."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QToolBar, QWidget

from dubito.editing.draft import Proposal
from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.study.study import Study
from dubito_app import look
from dubito_app.viewer.canvas import Canvas, Drag
from dubito_app.viewer.heatmaps import HEATMAPS
from dubito_app.window.actions import POWERS, TOOLBAR, TOOLS, Actions
from dubito_app.window.class_panel import paints
from dubito_app.window.editor import LARGEST_BRUSH, Editor
from dubito_app.window.guidance import Banner
from dubito_app.window.queue_list import DHC_MEANING


class Stage(QWidget):
    pointer_described = Signal(str)

    def __init__(self, study: Study, editor: Editor, actions: Actions) -> None:
        super().__init__()
        self._editor = editor
        self._actions = actions
        self._paints = {paint.id: paint for paint in paints(study.classes)}
        self._drawn: tuple[object, Proposal | None, Predicted | None] = None, None, None
        self.canvas = Canvas(study.images, study.classes)
        self.banner = Banner(actions)
        self.title = look.eliding_label("strong")
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.title.setElideMode(Qt.TextElideMode.ElideMiddle)
        self._dhc = look.label(role="muted")
        self._dhc.setToolTip(look.tooltip(DHC_MEANING))
        self._size = look.slider("Brush size ([ and ])", 1, LARGEST_BRUSH)
        self._size.setFixedWidth(90)
        self._size.valueChanged.connect(lambda value: editor.set_brush(diameter=value))
        self._size_words = look.label(role="muted")
        self.frames = look.slider("Frame (, and .)", 0, 0)
        self._frame_words = look.label(role="muted")
        self._frame_row = QWidget()
        self._frame_row.setLayout(look.row(self.frames, self._frame_words, margin=8))
        self._frame_row.hide()
        self._described: list[str] = []
        self._value = ""
        self.describe_outside: Callable[[QPointF], str] = lambda point: ""
        accept = look.button(actions["accept"], "primary")
        accept.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        back, skip, strokes = (look.button(actions[name]) for name in ("back", "skip", "strokes"))
        answers = look.row(back, skip, self.title, self._dhc, strokes, accept, margin=8)
        answers.setStretchFactor(self.title, 1)
        self.setLayout(
            look.column(
                self._toolbar(), self.banner, self.canvas, self._frame_row, answers, spacing=0
            )
        )

        self.canvas.stroke_began.connect(editor.begin_stroke)
        self.canvas.stroke_moved.connect(editor.extend_stroke)
        self.canvas.stroke_ended.connect(editor.end_stroke)
        self.canvas.pointed.connect(self._pointed)
        editor.pixels_changed.connect(self.canvas.overlay.repaint_pixels)
        editor.changed.connect(self._show_draft)
        editor.brush_changed.connect(self._show_brush)
        self._bind(study)
        self._show_brush()

    def _bind(self, study: Study) -> None:
        editor = self._editor
        values = {"class_0": BACKGROUND, "not_sure": NOT_SURE}
        for number in range(1, 10):
            action = self._actions[f"class_{number}"]
            action.setVisible(number <= len(study.classes))
            if action.isVisible():
                action.setText(study.classes[number - 1].name.replace("&", "&&"))
                values[f"class_{number}"] = study.classes[number - 1].id
        self._actions.bind(
            {
                **{name: partial(self._take_brush, value) for name, value in values.items()},
                **dict.fromkeys(TOOLS, self._take_tool),
                **{f"power_{power}": partial(self.canvas.magnify, power) for power in POWERS},
                "previous_frame": lambda: self.frames.setValue(self.frames.value() - 1),
                "next_frame": lambda: self.frames.setValue(self.frames.value() + 1),
                "whole": self.canvas.show_whole_image,
                "smaller": lambda: editor.set_brush(
                    diameter=editor.diameter - 2 - editor.diameter // 12 * 2
                ),
                "larger": lambda: editor.set_brush(
                    diameter=editor.diameter + 2 + editor.diameter // 10 * 2
                ),
                "fit": self.canvas.fit,
                "zoom_in": partial(self.canvas.zoom_by, 1.4),
                "zoom_out": partial(self.canvas.zoom_by, 1 / 1.4),
            }
        )
        self._actions["brush" if study.writable else "pan"].setChecked(True)

    def _toolbar(self) -> QToolBar:
        bar = QToolBar(iconSize=QSize(20, 20))
        for name in TOOLBAR:
            if name is None:
                bar.addSeparator()
            else:
                bar.addAction(self._actions[name])
        bar.addSeparator()
        size = QWidget()
        size.setLayout(look.row(look.label("Size", "muted"), self._size, self._size_words, None))
        bar.addWidget(size)
        return bar

    def _take_brush(self, value: int) -> None:
        self._actions["brush"].setChecked(True)
        self._editor.set_brush(value=value, erasing=False)

    def _take_tool(self) -> None:
        self._editor.set_brush(erasing=self._actions["eraser"].isChecked())

    def _show_brush(self) -> None:
        editor, item, draft = self._editor, self._editor.item, self._editor.draft
        drags = {"pan": Drag.PAN, "window": Drag.WINDOW}
        drag = next((drags[name] for name in drags if self._actions[name].isChecked()), Drag.PAINT)
        if drag is Drag.PAINT:
            self._actions["eraser" if editor.erasing else "brush"].setChecked(True)
        self._size.setValue(editor.diameter)
        self._size_words.setText(f"{editor.diameter} px")
        colour = look.COLOURS["text"] if editor.erasing else self._paints[editor.value].colour
        scale = item.level0.width / draft.bounds.width if item and draft else 1
        self.canvas.set_tool(drag, editor.diameter * scale, colour)

    def show_frames(self, frame: int, frames: int) -> None:
        self._frame_row.setVisible(frames > 1)
        self._frame_words.setText(f"Frame {frame + 1} of {frames}")
        with QSignalBlocker(self.frames):
            self.frames.setRange(0, frames - 1)
            self.frames.setValue(frame)

    def show_value(self, words: str) -> None:
        """The image's own value under the pointer, which comes a moment after the rest."""
        self._value = words
        self._announce()

    def _show_draft(self) -> None:
        item, draft, shown = self._editor.item, self._editor.draft, self._editor.shown
        now = draft, draft.proposal if draft else None, shown
        if all(a is b for a, b in zip(now, self._drawn, strict=True)):
            return
        self._drawn = now
        proposals, level0 = self._editor.proposals, item.level0 if item else Rect(0, 0, 0, 0)
        self.canvas.overlay.show_draft(level0, draft, proposals.maps)
        self.canvas.overlay.part_objects(proposals.objects, self._editor.label_objects)
        self._dhc.setText(f"DHC {shown.prediction.score.dhc:.3f}" if shown else "")
        self.title.setText(item.name if item else "")
        self._show_brush()
        self.canvas.point_again()

    def _pointed(self, level0: QPointF | None) -> None:
        self._described = [] if level0 is None else self._describe(level0)
        self._announce()

    def _announce(self) -> None:
        value = [self._value] if self._described else []
        parts = [*self._described[:1], *value, *self._described[1:]]
        self.pointer_described.emit("   ·   ".join(filter(None, parts)))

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

        parts = [f"x {int(level0.x())}, y {int(level0.y())}"]
        if painted := self._paints.get(under(draft.strokes)):
            parts.append(f"Label: {painted.name}")
        if draft.proposal is not None:
            parts.append(f"Prediction: {self._paints[under(draft.proposal.mask)].name}")
        if maps:
            parts += [f"{h.title} {under(maps[h.key]):.2f}" for h in HEATMAPS]
        return parts
