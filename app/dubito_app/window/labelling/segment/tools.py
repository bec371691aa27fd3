"""The tools that paint. Points are in the label's pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import dist

import numpy as np
from PySide6.QtCore import QPointF, Qt

from dubito.editing import regions
from dubito.editing.brush import Point, swept
from dubito.editing.draft import Draft
from dubito.editing.loops import LoopFiller, Stroke
from dubito.editing.regions import Region
from dubito.service.labelling.mask_editor import MaskEditor
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.labelling.segment.brush_settings import BrushSettings

Modifier = Qt.KeyboardModifier
_CLICK_PIXELS = 6
"""Of the widget. Points nearer than this are one."""
_LIGHTEST = 0.2
"""The share of its size that a stylus paints at no pressure."""


@dataclass(frozen=True)
class ToolContext:
    """What every tool works with."""

    editor: MaskEditor
    pen: BrushSettings
    canvas: Canvas
    say: Callable[[str], None]
    may_part: bool
    """Whether the study's shapes may be objects of their own."""
    may_paint: Callable[[int], bool]
    """Asked, with the class, before a gesture with it begins."""


class Tool:
    has_size = False
    advice = ""

    def __init__(self, context: ToolContext) -> None:
        self._context, self._editor, self._pen = context, context.editor, context.pen
        self.path: list[Point] = []
        """Of the gesture under way."""
        self._modifiers = Modifier.NoModifier

    def press(self, draft: Draft, point: Point, modifiers: Modifier) -> None:
        self.path, self._modifiers = [point], modifiers

    def drag(self, draft: Draft, point: Point) -> None:
        self.path.append(point)

    def release(self, draft: Draft) -> None:
        self.finish(draft)

    def finish(self, draft: Draft) -> None:
        self.cancel()

    def hover(self, point: Point) -> None:
        """Also while it is dragged."""

    def step_back(self) -> None:
        self.cancel()

    def cancel(self) -> None:
        self.path = []
        self._show(self.path)

    def make_ready(self) -> None:
        """It has been chosen, or the item or its display has changed."""

    @property
    def _erases(self) -> bool:
        return bool(self._modifiers & Modifier.AltModifier)

    def _to_level0(self, point: Point) -> QPointF:
        return QPointF(*self._editor.to_level0(point))

    def _is_near(self, a: Point, b: Point) -> bool:
        ends = (self._context.canvas.to_widget(self._to_level0(p)).toTuple() for p in (a, b))
        return dist(next(ends), next(ends)) < _CLICK_PIXELS

    def _is_click(self, path: Sequence[Point]) -> bool:
        return all(self._is_near(path[0], point) for point in path)

    def _show(self, points: Sequence[Point]) -> None:
        self._context.canvas.guide.show_line([self._to_level0(point) for point in points])

    def _spared(self, draft: Draft, region: Region) -> Region:
        box, where = region
        if self._pen.spares_others:
            return box, where & ~draft.others(box, self._pen.value)
        return region

    def _apply(self, draft: Draft, region: Region) -> None:
        if self._pen.value > 0:
            region = self._spared(draft, region)
        if self._erases:
            draft.erase(*region)
        else:
            draft.paint(*region, self._pen.value)
        self._editor.pixels_changed.emit(region[0])

    def _apply_shape(self, draft: Draft, region: Region) -> None:
        if self._erases or self._modifiers & Modifier.ShiftModifier or self._pen.value <= 0:
            self._apply(draft, region)
        else:
            tools, region = self._editor.object_tools(draft), self._spared(draft, region)
            tools.add(region, self._pen.value, self._context.may_part)
        draft.mark_outlined(*region)
        self._editor.show_gesture()


class Brush(Tool):
    has_size = True
    _fills_loops = True
    _stroke: Stroke | None = None
    """The one under way, if it may close a loop."""
    _loops: LoopFiller | None = None

    def press(self, draft: Draft, point: Point, modifiers: Modifier) -> None:
        super().press(draft, point, modifiers)
        is_blank = draft.proposal is None and not draft.amends_whole_label
        may_close = self._fills_loops and is_blank and self._pen.value > 0 and not self._erases
        value, diameter = self._pen.value, self._pen.diameter
        self._stroke = Stroke([], value, diameter, draft.strokes.copy()) if may_close else None
        self.drag(draft, point)

    def finish(self, draft: Draft) -> None:
        """A loop is filled as a gesture of its own, so one undo leaves the ring of a vessel."""
        stroke, self._stroke = self._stroke, None
        self.cancel()
        if self._loops is None or self._loops.draft is not draft:
            is_check = bool(self._editor.item and self._editor.item.check)
            self._loops = LoopFiller(draft, parts_objects=is_check and self._context.may_part)
        if stroke is not None and self._loops.add(stroke, self._pen.spares_others):
            self._editor.show_gesture()

    def drag(self, draft: Draft, point: Point) -> None:
        self._apply(draft, self._covered(draft, self.path[-1], point))
        self.path = [point]
        if self._stroke is not None:
            self._stroke.points.append(point)

    def cancel(self) -> None:
        self.path = []
        self._editor.end_gesture()

    def _covered(self, draft: Draft, start: Point, end: Point) -> Region:
        share = _LIGHTEST + (1 - _LIGHTEST) * self._context.canvas.pressure
        return swept(start, end, max(1, round(share * self._pen.diameter)), draft.bounds)


class Eraser(Brush):
    _erases = True


class Wand(Brush):
    advice = "Click or drag inside a thing. The wand paints what looks alike within its circle."
    _fills_loops = False

    def __init__(self, context: ToolContext, pixels: Callable[[], np.ndarray | None]) -> None:
        """`pixels` gives the item as it shows, once that has been read."""
        super().__init__(context)
        self._pixels = pixels

    def make_ready(self) -> None:
        self._pixels()

    def _covered(self, draft: Draft, start: Point, end: Point) -> Region:
        if (rgb := self._pixels()) is None:
            self._context.say("The wand is still reading the image. Try again in a moment.")
            return regions.NOWHERE
        return regions.wand(rgb, end, self._pen.diameter)


class Fill(Tool):
    advice = "Click an enclosed area, or a hole, to give it the chosen class."

    def press(self, draft: Draft, point: Point, modifiers: Modifier) -> None:
        self._modifiers = modifiers
        self._apply(draft, region := regions.fill(draft.corrected(), point))
        draft.mark_outlined(*region)
        self._editor.end_gesture()


class Polygon(Tool):
    advice = (
        "Drag around a thing, or click its corners and end with a double click. "
        "With Shift it adds to what is there."
    )
    _is_first_press = True

    def press(self, draft: Draft, point: Point, modifiers: Modifier) -> None:
        self._is_first_press = not self.path
        if self._is_first_press:
            super().press(draft, point, modifiers)
        elif len(self.path) > 2 and self._is_near(point, self.path[0]):
            self.finish(draft)
        elif not self._is_near(point, self.path[-1]):
            self.path.append(point)

    def release(self, draft: Draft) -> None:
        if self._is_first_press and len(self.path) > 2 and not self._is_click(self.path):
            self.finish(draft)

    def hover(self, point: Point) -> None:
        if self.path:
            self._show([*self.path, point, self.path[0]])

    def step_back(self) -> None:
        self.path.pop()
        self._show(self.path)

    def finish(self, draft: Draft) -> None:
        path = self.path
        self.cancel()
        if len(path) > 2:
            self._apply_shape(draft, regions.polygon(path, draft.bounds))
