"""What the pointer does to a slide."""

from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QObject, QPointF, Qt, Signal
from shapely import Geometry, LineString

from dubito.exchange.annotations.shapes import polygon
from dubito.quantify.nuclei import Verdict
from dubito.service.cases.reading import SPOT_CHECK_WAITS
from dubito_app import theme
from dubito_app.viewer.canvas import Canvas, Drag
from dubito_app.viewer.guides import tool_cursor
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import CASE_TOOLS, REDRAWING_TOOLS, SPEC_OF, TISSUE_BRUSHES
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets.image_area import DRAGS

_DRAG_FROM = 5
_SLACK = 3
_CLOSING = 10
"""These three are in pixels of the widget."""
_MIN_ZOOM = 0.4
"""Of the working scale. Farther off, nobody can tell which nucleus a click is on."""
_OUTLINING = "ignore", "include", "exclude", *REDRAWING_TOOLS
_SHAPE = "Drag around it, or click its corners and press Enter. With Alt, this cuts a hole."
ADVICE = {
    "ignore": "Click a nucleus that does not count, such as stroma or a lymphocyte, or lasso many.",
    "include": f"Outline the tumour. {_SHAPE}",
    "exclude": f"Outline necrosis or a fold. {_SHAPE}",
    "split": "Draw a line across two nuclei that were taken for one. Each is graded by its stain.",
    "merge": "Draw a line through the parts of a nucleus that was taken for several.",
    "hotspot": "Drag the hotspot. It grows or shrinks to hold the same number of nuclei.",
}


class SlideTools(QObject):
    changed = Signal()

    def __init__(self, controller: SlideController, canvas: Canvas, actions: Actions) -> None:
        super().__init__(controller)
        self._controller, self._canvas, self._actions = controller, canvas, actions
        self._editor, self._current = controller.editor, controller.current
        self.name = "pan"
        self.path: list[QPointF] = []
        self._press: tuple[QPointF, QPointF] | None = None
        """In level-0 pixels, and in the widget's."""
        self._has_dragged = self._with_alt = False
        self._pointer: QPointF | None = None
        canvas.pressed.connect(self._pressed)
        canvas.dragged.connect(self._dragged)
        canvas.released.connect(self._released)
        canvas.double_clicked.connect(self._double_clicked)
        canvas.pointed.connect(self._pointed)
        controller.opened.connect(self.cancel)
        actions.bind(
            {name: partial(self.take, name) for name in (*CASE_TOOLS, *REDRAWING_TOOLS, *DRAGS)}
        )
        actions.bind({"cancel": self.cancel})

    def take(self, name: str) -> None:
        self.name = name
        self._actions[name].setChecked(True)
        cursor = tool_cursor(SPEC_OF[name].icon, self._canvas.devicePixelRatioF())
        self._canvas.set_tool(DRAGS.get(name, Drag.TOOL), cursor)
        self._canvas.set_ring(0, theme.COLOURS["on_canvas"])
        self.cancel()

    def cancel(self) -> None:
        self.path, self._press = [], None
        self._canvas.guide.show_line([])
        self.changed.emit()

    def step_back(self) -> None:
        del self.path[-1:]
        self._canvas.guide.show_line(self.path)
        self.changed.emit()

    def finish(self) -> None:
        path = self.path
        points = np.array([(point.x(), point.y()) for point in path])
        self.cancel()
        if not self._current.is_editable:
            return
        if self.name in REDRAWING_TOOLS:
            if len(path) > 1 and self._shows_nuclei(path[0]):
                self._controller.redraw(LineString(points), splits=self.name == "split")
        elif (shape := polygon(points)).area > 0:
            self._use(shape)

    def answer(self, verdict: Verdict) -> None:
        """For the nucleus under the pointer. Where there is none, one is added with that grade."""
        if (point := self._pointer) is None or not self._shows_nuclei(point):
            return
        if (nucleus := self._nucleus_at(point)) is not None:
            self._controller.attempt(self._editor.correct, nucleus, verdict)
        elif verdict is not Verdict.IGNORED:
            self._controller.add_nucleus(point.x(), point.y(), verdict)

    def _use(self, shape: Geometry) -> None:
        if self.name == "ignore":
            self._controller.attempt(self._editor.ignore_within, shape)
        else:
            change = self._editor.cut_hole if self._with_alt else self._editor.add_region
            self._controller.attempt(change, shape, self.name == "include")

    @property
    def _acts(self) -> bool:
        """Whether a drag is the tool's. Any other moves the image."""
        return self._current.is_editable and self.name != "correct"

    def _pressed(self, level0: QPointF, modifiers: Qt.KeyboardModifier) -> None:
        if self.name in TISSUE_BRUSHES and self._current.is_editable:
            return
        self._press, self._has_dragged = (level0, self._canvas.to_widget(level0)), False
        held = Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.ShiftModifier
        self._with_alt = bool(modifiers & held) or (self._with_alt and bool(self.path))

    def _dragged(self, level0: QPointF) -> None:
        if self._press is None:
            return
        start, on_widget = self._press
        if not self._has_dragged:
            if QLineF(on_widget, self._canvas.to_widget(level0)).length() < _DRAG_FROM:
                return
            self._has_dragged = True
            if self._acts and self.name in _OUTLINING:
                self.path.append(start)
        if not self._acts:
            self._canvas.pan_by(start - level0)
        elif self.name == "hotspot":
            self._current.set_hotspot((level0.x(), level0.y()))
            self._controller.changed.emit()
        else:
            self.path.append(level0)
            self._canvas.guide.show_line(self.path)

    def _released(self) -> None:
        press, self._press = self._press, None
        if press is None or not self._current.is_editable:
            return
        point, scorer = press[0], self._current.scorer
        if self.name == "hotspot":
            centre = scorer.placed if scorer and self._has_dragged else (point.x(), point.y())
            self._controller.attempt(self._editor.place_hotspot, centre)
        elif self._has_dragged:
            self.finish()
        elif self.name in ("correct", "ignore"):
            self._click(point)
        elif self.name in REDRAWING_TOOLS:
            self.path.append(point)
            self.changed.emit()
            if len(self.path) > 1:
                self.finish()
        elif (
            len(self.path) > 2
            and QLineF(point, self.path[0]).length() * self._canvas.zoom < _CLOSING
        ):
            self.finish()
        else:
            self.path.append(point)
            self.changed.emit()

    def _double_clicked(self) -> None:
        """Its first click has done the work."""
        self._press = None
        if self.path:
            self.finish()

    def _shows_nuclei(self, point: QPointF) -> bool:
        """If they are too small to tell apart, it zooms in on the point."""
        scored, zoom = self._current.scored, self._canvas.zoom
        if scored is None:
            return False
        if zoom * scored.score.basis.downsample < _MIN_ZOOM:
            self._canvas.zoom_by(1 / (zoom * scored.score.basis.downsample), point)
            return False
        if self._current.hides_model_at(point.x(), point.y()):
            self._controller.refused.emit(SPOT_CHECK_WAITS)
            return False
        if self._actions["hide"].isChecked():
            self._controller.refused.emit(
                "The outlines are hidden. Show them to correct a nucleus."
            )
            return False
        return True

    def _nucleus_at(self, point: QPointF) -> np.ndarray | None:
        scored, slack = self._current.scored, _SLACK / self._canvas.zoom
        nucleus = scored.nucleus_at(point.x(), point.y(), slack) if scored else None
        return nucleus if nucleus is not None and nucleus["is_inside"][0] else None

    def _click(self, point: QPointF) -> None:
        if not self._shows_nuclei(point):
            return
        nucleus, removes = self._nucleus_at(point), self.name == "ignore" or self._with_alt
        if nucleus is None:
            if not removes:
                self._controller.add_nucleus(point.x(), point.y())
        elif removes and nucleus["grade"][0] >= 0:
            self._controller.attempt(self._editor.correct, nucleus, Verdict.IGNORED)
        else:
            self._controller.attempt(self._editor.flip, nucleus)

    def _pointed(self, level0: QPointF | None) -> None:
        self._pointer = level0
        if self.path and level0 is not None:
            self._canvas.guide.show_line([*self.path, level0])
