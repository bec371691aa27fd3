"""Which tool is in hand, and passing the pointer on to it."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import QObject, QPointF, Signal

from dubito.editing.brush import Point
from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.viewer.canvas import Drag
from dubito_app.viewer.guides import tool_cursor
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import SPEC_OF
from dubito_app.window.labelling.segment.class_panel import paints
from dubito_app.window.labelling.segment.tools import Modifier, Tool, ToolContext
from dubito_app.window.widgets.image_area import DRAGS

_CLASSLESS = "eraser", "delete", "split", "merge"


class Toolbox(QObject):
    changed = Signal()
    """Another tool is in hand, or a shape has been begun or ended."""

    def __init__(
        self, session: Session, context: ToolContext, actions: Actions, tools: Mapping[str, Tool]
    ) -> None:
        super().__init__(context.canvas)
        self._actions, self._tools = actions, tools
        self._editor, self._pen, self._canvas = context.editor, context.pen, context.canvas
        self._may_paint = context.may_paint
        self._colours = {paint.id: paint.colour for paint in paints(session.classes)}
        self.name = "pan"
        self._canvas.pressed.connect(self._pressed)
        self._canvas.dragged.connect(self._dragged)
        self._canvas.released.connect(self._released)
        self._canvas.double_clicked.connect(self._double_clicked)
        self._canvas.pointed.connect(self._pointed)
        self._editor.item_opened.connect(self._drop_path)
        self._editor.item_opened.connect(self._show_ring)
        self._pen.changed.connect(self._show_ring)
        values = {"class_0": BACKGROUND, "not_sure": NOT_SURE} | actions.name_classes(
            session.classes
        )
        actions.bind({name: partial(self.take, name) for name in DRAGS})
        if session.writable:
            actions.bind(
                {
                    **{name: partial(self.take, name) for name in tools},
                    **{name: partial(self.take_class, value) for name, value in values.items()},
                    "smaller": self._pen.shrink,
                    "larger": self._pen.grow,
                    "spare": self._switch_sparing,
                    "cancel": self.cancel,
                }
            )
        self.take("brush" if session.writable else "pan")

    @property
    def tool(self) -> Tool | None:
        return self._tools.get(self.name)

    @property
    def is_drawing(self) -> bool:
        return bool(self.tool and self.tool.path)

    def take(self, name: str) -> None:
        self.cancel()
        self.name, self._pen.is_wand = name, name == "wand"
        self._actions[name].setChecked(True)
        cursor = tool_cursor(SPEC_OF[name].icon, self._canvas.devicePixelRatioF())
        self._canvas.set_tool(DRAGS.get(name, Drag.TOOL), cursor)
        self._pen.changed.emit()
        self.make_ready()
        self.changed.emit()

    def take_class(self, value: int) -> None:
        if self.name in (*_CLASSLESS, *DRAGS):
            self.take("brush")
        self._pen.choose(value)

    def show_state(self) -> None:
        """Which tool is in hand, and that it does nothing while a label is being saved."""
        self._actions[self.name].setChecked(True)
        self._canvas.set_busy(self._editor.is_submitting)
        self._show_ring()

    def make_ready(self) -> None:
        if self.tool is not None:
            self.tool.make_ready()

    def finish(self) -> bool:
        """Close the shape that is being drawn. False if there is none."""
        tool, draft = self.tool, self._editor.draft
        if tool is None or draft is None or not tool.path or tool.has_size:
            return False
        tool.finish(draft)
        self.changed.emit()
        return True

    def step_back(self) -> bool:
        """Take back its last corner. False if nothing is being drawn."""
        if self.tool is None or not self.tool.path:
            return False
        self.tool.step_back()
        self.changed.emit()
        return True

    def cancel(self) -> None:
        if self.tool is not None and self.tool.path:
            self.tool.cancel()
            self.changed.emit()

    def _drop_path(self) -> None:
        self.cancel()
        self._canvas.mark_spot(None)

    def _switch_sparing(self) -> None:
        self._pen.spares_others = self._actions["spare"].isChecked()

    def _pressed(self, level0: QPointF, modifiers: Modifier) -> None:
        item, draft = self._editor.item, self._editor.draft
        if (
            self.tool is not None
            and item
            and draft
            and not (item.is_held or self._editor.is_locked)
        ):
            self._editor.stroke_began.emit()
            if self.name not in _CLASSLESS and not self._may_paint(self._pen.value):
                return
            self.tool.press(draft, self._to_label(level0), modifiers)
            self.changed.emit()

    def _dragged(self, level0: QPointF) -> None:
        if self.tool is not None and self.tool.path and (draft := self._editor.draft) is not None:
            self.tool.drag(draft, self._to_label(level0))

    def _released(self) -> None:
        if self.tool is not None and self.tool.path and (draft := self._editor.draft) is not None:
            self.tool.release(draft)
            self.changed.emit()

    def _double_clicked(self) -> None:
        """Its first click has done the work, and must not be done again on the result."""
        if self.name == "polygon":
            self.finish()
        elif self.tool is not None and not self.tool.has_size:
            self.cancel()

    def _pointed(self, level0: QPointF | None) -> None:
        if self.tool is not None and level0 is not None:
            self.tool.hover(self._to_label(level0))

    def _to_label(self, level0: QPointF) -> Point:
        return self._editor.to_label((level0.x(), level0.y()))

    def _show_ring(self) -> None:
        item, draft = self._editor.item, self._editor.draft
        scale = item.level0.width / draft.bounds.width if item and draft else 1
        has_size, colour = bool(self.tool and self.tool.has_size), self._colours[self._pen.value]
        has_size &= not self._editor.is_submitting
        colour = theme.COLOURS["on_canvas"] if self.name in _CLASSLESS else colour
        self._canvas.set_ring(self._pen.diameter * scale * has_size, colour)
