"""Drawing, moving and deleting the rulers and arrows of the image on screen."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QLineF, QObject, QPointF, Signal

from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.service.viewing.lines import LineAnnotation, LineEditor, LineKind
from dubito.study.records import Item
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas, Drag
from dubito_app.viewer.line_layer import Grip
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice

_KINDS = {Drag.RULER: LineKind.RULER, Drag.ARROW: LineKind.ARROW}
_DRAG_FROM = 5
"""In pixels of the widget."""
_HOW = {
    LineKind.RULER: "Drag to measure. Drag a ruler’s end to move it, or click a ruler and press "
    "{delete_line} to remove it.",
    LineKind.ARROW: "Drag towards what you want to point at, and then type a note. Double-click "
    "an arrow to change its note.",
}
_NO_SCALE = Advice("This image has no scale, so the ruler gives pixels.", "scale", urgent=True)
_BLIND = Advice("Arrows stay hidden on an item that is answered blind.", urgent=True)


def presentable(lines: list[LineAnnotation]) -> list[LineAnnotation]:
    """A note may name a patient."""
    return [line for line in lines if line.kind is LineKind.RULER or not PRIVACY_MODE.is_on]


class LineTool(QObject):
    changed = Signal()
    """The lines have changed, or which of them is selected."""
    used = Signal()
    """What Undo or Esc would do may have changed."""
    advised = Signal(Advice)

    def __init__(
        self,
        session: Session,
        canvas: Canvas,
        actions: Actions,
        preferences: Preferences,
        undo_depth: Callable[[], int],
    ) -> None:
        super().__init__(canvas)
        self._canvas, self._actions, self._preferences = canvas, actions, preferences
        self._is_writable = session.writable
        self.editor = LineEditor(session, undo_depth)
        self._held: tuple[LineAnnotation, Grip, QPointF] | None = None
        """The line as it was, by which part, and where the button went down."""
        self._draft: LineAnnotation | None = None
        canvas.item_shown.connect(self._open)
        canvas.tool_changed.connect(self._tool_changed)
        canvas.line_pressed.connect(self._pressed)
        canvas.line_dragged.connect(self._dragged)
        canvas.line_released.connect(self._released)
        canvas.line_double_clicked.connect(self._double_clicked)
        actions["hide"].toggled.connect(self._draw)
        if session.writable:
            editor = self.editor
            actions.bind({"delete_line": self.delete, "edit_note": self.ask_for_note})
            for name, can, do in (
                ("undo", editor.can_undo, editor.undo),
                ("redo", editor.can_redo, editor.redo),
            ):
                actions.put_first(name, partial(self._has_turn, can), partial(self._attempt, do))
        actions.put_first("cancel", lambda: self._draft is not None, self._let_go)
        self._show()

    @property
    def lines(self) -> list[LineAnnotation]:
        return presentable(self.editor.lines)

    @property
    def selected(self) -> LineAnnotation | None:
        return self.editor.with_id(self._canvas.lines.selected_id)

    @property
    def advice(self) -> Advice | None:
        """While the ruler or the arrow is in hand."""
        return Advice(_HOW[self._kind]) if self._kind else None

    def select(self, line: LineAnnotation | None) -> None:
        self._canvas.lines.selected_id = line.id if line else None
        self._show()

    def go_to(self, line: LineAnnotation) -> None:
        """It fills about a third of the view, which is near the zoom that it was drawn at."""
        canvas, shaft = self._canvas, QLineF(QPointF(*line.start), QPointF(*line.end))
        self._reveal()
        canvas.zoom_by(min(canvas.width(), canvas.height()) / 3 / self._on_screen(shaft))
        canvas.centre_on(shaft.center())
        self.select(line)

    def delete(self) -> None:
        if line := self.selected:
            self._attempt(partial(self.editor.remove, line))

    def ask_for_note(self) -> None:
        def write(note: str) -> None:
            if (now := self.selected) and arrow and now.id == arrow.id:
                self._attempt(partial(self.editor.write_note, now, note, self._preferences.rater))

        if (arrow := self.selected) and arrow.kind is LineKind.ARROW:
            dialogs.ask_text(self._canvas, "Note", "What does it point at?", arrow.note, write)

    @property
    def _kind(self) -> LineKind | None:
        """Of the tool in hand."""
        return _KINDS.get(self._canvas.tool)

    def _has_turn(self, can: Callable[[bool], bool]) -> bool:
        return can(self._kind is not None)

    def _open(self) -> None:
        before, item = self.editor.item, self._canvas.item
        self.editor.open(item)
        if not (before and item and before.id == item.id):
            self._canvas.lines.selected_id = self._held = self._draft = None
        self._draw()
        self.changed.emit()

    def _tool_changed(self) -> None:
        self._canvas.lines.selected_id = self._held = self._draft = None
        self._show()

    def _pressed(self, level0: QPointF) -> None:
        item, kind = self._canvas.item, self._kind
        if item is None or kind is None:
            return
        if kind is LineKind.ARROW and not self.editor.shows_arrows:
            self.advised.emit(_BLIND)
            return
        self._draft, at = None, _inside(item, level0)
        self._reveal()
        found = self._canvas.lines.grip_at(level0, kind) if self._is_writable else None
        new = LineAnnotation(
            image_id=item.image.id,
            frame=item.frame,
            kind=kind,
            start=at,
            end=at,
            author=self._preferences.rater,
        )
        self._held = *(found or (new, Grip.END)), level0
        self.select(self._held[0])

    def _dragged(self, level0: QPointF) -> None:
        if self._held is None or (item := self._canvas.item) is None:
            return
        line, grip, pressed = self._held
        if self._draft is None and self._on_screen(QLineF(pressed, level0)) < _DRAG_FROM:
            return
        is_first, shift = self._draft is None, level0 - pressed
        for point in (line.start, line.end) if grip is Grip.WHOLE else ():
            # It stops at the image's edge, and keeps its length.
            shift = QPointF(*_inside(item, QPointF(*point) + shift)) - QPointF(*point)
        start, end = (_inside(item, QPointF(*point) + shift) for point in (line.start, line.end))
        if line.id is None:
            end = _inside(item, level0)
        self._draft = replace(
            line,
            start=line.start if grip is Grip.END else start,
            end=line.end if grip is Grip.START else end,
        )
        self._draw()
        if is_first:
            self.used.emit()

    def _released(self) -> None:
        line, item, self._held = self._draft, self._canvas.item, None
        if line is None or item is None or not self._is_writable:
            return  # In a study that is open for viewing, the last ruler stays on screen.
        self._draft = None
        if line.start == line.end or not self._attempt(partial(self.editor.put, line)):
            self._show()
        elif line.id is None:
            self.select(self.editor.lines[-1])
            self.ask_for_note()
            if line.kind is LineKind.RULER and line.length_um(item.image) is None:
                self.advised.emit(_NO_SCALE)

    def _double_clicked(self) -> None:
        if self.selected and self._is_writable:
            self._held = None
            self.ask_for_note()

    def _let_go(self) -> None:
        self._held = self._draft = None
        self._show()

    def _on_screen(self, level0: QLineF) -> float:
        return QLineF(*map(self._canvas.to_widget, (level0.p1(), level0.p2()))).length()

    def _reveal(self) -> None:
        if self._actions["hide"].isChecked():
            self._actions["hide"].trigger()

    def _attempt(self, change: Callable[[], object]) -> bool:
        try:
            change()
        except DubitoError as error:
            self.advised.emit(Advice(f"That was not saved. {error}", urgent=True))
            return False
        self._show()
        return True

    def _show(self) -> None:
        self._draw()
        self.changed.emit()
        self.used.emit()

    def _draw(self) -> None:
        item, draft, selected = self._canvas.item, self._draft, self.selected
        lines = [line for line in self.lines if not (draft and line.id == draft.id)]
        is_hidden = self._actions["hide"].isChecked()
        shown = [] if is_hidden else lines + ([draft] if draft else [])
        self._canvas.lines.show_lines(item.image if item else None, shown)
        self._actions.enable(
            arrow=self._is_writable,
            delete_line=selected is not None and not is_hidden,
            edit_note=selected is not None and selected.kind is LineKind.ARROW,
        )


def _inside(item: Item, level0: QPointF) -> tuple[float, float]:
    bounds = item.image.bounds
    return min(max(level0.x(), 0), bounds.width), min(max(level0.y(), 0), bounds.height)
