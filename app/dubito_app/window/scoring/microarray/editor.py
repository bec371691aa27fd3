"""A layout of cores under the mouse, with every change ready to be undone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import dist

from PySide6.QtCore import QObject, QPointF, Signal

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import Core
from dubito.quantify.microarray.edits import with_core_at
from dubito.quantify.microarray.layout import ArrayLayout
from dubito_app.viewer.canvas import Canvas, Drag

_RIM, _SLIP, _SMALLEST, _FIRST_RADIUS = 5, 3, 4, 30
"""These are in pixels of the widget."""


class LayoutEditor(QObject):
    changed = Signal()
    dragged = Signal()
    refused = Signal(str)

    def __init__(self, canvas: Canvas, layout: ArrayLayout, signed: Sequence[Core]) -> None:
        super().__init__(canvas)
        self._canvas, self._signed = canvas, {core.circle for core in signed}
        self.history = [layout]
        self._chosen_at: tuple[float, float, float] | None = None
        self._dragged: Core | None = None
        self._from: QPointF | None = None
        self._is_resizing = False
        canvas.set_tool(Drag.TOOL)
        canvas.pressed.connect(self._press)
        canvas.dragged.connect(self._drag)
        canvas.released.connect(self._release)
        canvas.double_clicked.connect(self._add)

    @property
    def layout(self) -> ArrayLayout:
        return self.history[-1]

    @property
    def chosen(self) -> Core | None:
        return next((core for core in self.layout.cores if core.circle == self._chosen_at), None)

    @property
    def shown(self) -> list[Core]:
        """With the core that is being dragged where it is now."""
        chosen = self.chosen
        return [self._dragged or core if core is chosen else core for core in self.layout.cores]

    def choose(self, core: Core | None) -> None:
        self._chosen_at = core.circle if core else None
        self.changed.emit()

    def take(self, layout: ArrayLayout) -> None:
        self.history.append(layout)
        self.changed.emit()

    def change_cores(self, change: Callable[[list[Core]], list[Core]]) -> None:
        try:
            self.take(self.layout.with_cores(change(self.layout.cores)))
        except DubitoError as error:
            self.refused.emit(str(error))

    def undo(self) -> None:
        if len(self.history) > 1:
            self.history.pop()
            self.changed.emit()

    def switch_missing(self) -> None:
        """A core outside the grid has no place to be missing from, and is removed."""
        if (core := self.chosen) is not None:
            self._replace(core, core.place and replace(core, is_missing=not core.is_missing))

    def _replace(self, old: Core, new: Core | None) -> None:
        if old.circle in self._signed:
            self.refused.emit(f"Core {old.name} has a signed result, so it stays as it is.")
            return
        self._chosen_at, own = new.circle if new else None, [replace(new, doubt="")] if new else []
        self.change_cores(lambda cores: [core for core in cores if core is not old] + own)

    def _press(self, level0: QPointF) -> None:
        at, rim = (level0.x(), level0.y()), _RIM / self._canvas.zoom
        near = [c for c in self.layout.cores if dist(at, (c.x, c.y)) < c.radius + rim]
        core = min(near, key=lambda c: dist(at, (c.x, c.y)) / c.radius, default=None)
        self._is_resizing = bool(
            core and dist(at, (core.x, core.y)) > max(core.radius - rim, 0.75 * core.radius)
        )
        self._from = level0
        self.choose(core)

    def _drag(self, level0: QPointF) -> None:
        if self._from is None:
            return
        core, moved, zoom = self.chosen, level0 - self._from, self._canvas.zoom
        if core is None:
            self._canvas.pan_on_screen(
                self._canvas.to_widget(self._from) - self._canvas.to_widget(level0)
            )
        elif self._dragged or moved.manhattanLength() * zoom > _SLIP:
            radius = max(_SMALLEST / zoom, dist((level0.x(), level0.y()), (core.x, core.y)))
            self._dragged = (
                replace(core, radius=radius)
                if self._is_resizing
                else replace(core, x=core.x + moved.x(), y=core.y + moved.y())
            )
            self.dragged.emit()

    def _release(self) -> None:
        dragged, self._dragged, self._from = self._dragged, None, None
        if dragged is not None and (core := self.chosen) is not None:
            self._replace(core, dragged)
            self.dragged.emit()

    def _add(self) -> None:
        at, self._from, core = self._from, None, self.chosen
        if at is not None and (core is None or core.is_missing):
            radius = _FIRST_RADIUS / self._canvas.zoom
            cores = with_core_at(self.layout.cores, at.x(), at.y(), radius)
            self._chosen_at = cores[-1].circle
            self.take(self.layout.with_cores(cores))
