"""Click to outline: an object from a point or a box, which further clicks refine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from dubito.editing import regions
from dubito.editing.brush import Point
from dubito.editing.draft import Draft, Patch
from dubito.study.records import Item
from dubito_app.window.labelling.segment.click_worker import ClickWorker
from dubito_app.window.labelling.segment.tools import Modifier, Tool, ToolContext

_REFINING = Modifier.ShiftModifier | Modifier.AltModifier


@dataclass
class _Outline:
    draft: Draft
    value: int
    box: Sequence[float] = ()
    points: list[tuple[float, float, bool]] = field(default_factory=list)
    patch: Patch | None = None
    """The gesture that shows it now."""


def _box_around_oval(corners: Sequence[Point]) -> np.ndarray:
    """The network takes only boxes along the image's axes. This one holds the oval in `corners`."""
    first, second, opposite, fourth = np.array(corners)
    middle, reach = (first + opposite) / 2, np.hypot(second - first, fourth - first) / 2
    return np.array([middle - reach, middle + reach])


class ClickTool(Tool):
    advice = (
        "Click a thing, or drag a box around it. Then Shift+click adds a part to it, and "
        "Alt+click takes one away."
    )

    def __init__(
        self, context: ToolContext, worker: ClickWorker, ahead: Callable[[], Sequence[Item]]
    ) -> None:
        super().__init__(context)
        self._worker, self._ahead = worker, ahead
        self._last: _Outline | None = None

    def make_ready(self) -> None:
        if self._editor.item is not None:
            self._worker.prepare([self._editor.item, *self._ahead()])

    def hover(self, point: Point) -> None:
        if self.path:
            corners = self._corners(self.path[0], point)
            self._show([*corners, corners[0]])

    def finish(self, draft: Draft) -> None:
        path, item, last = self.path, self._editor.item, self._last
        self.cancel()
        if item is None:
            return
        if not self._is_click(path):
            box = _box_around_oval(self._corners(path[0], path[-1]))
            box = box.clip(0, draft.bounds.shape[::-1])
            last = _Outline(draft, self._pen.value, box.ravel().tolist())
        elif regions.pixel_under(path[0], draft.bounds) is None:
            return
        elif self._modifiers & _REFINING and last is not None and last.draft is draft:
            last.points.append((*path[0], not self._erases))
        elif self._erases:
            return
        else:
            last = _Outline(draft, self._pen.value, points=[(*path[0], True)])
        self._last = last
        if not self._worker.is_ready_for(item):
            self._context.say("The image is still being read. The outline follows in some seconds.")
        prompt = last.points[:], last.box
        self._worker.segment(item, draft.bounds.shape, prompt, partial(self._take, last))

    def _corners(self, start: Point, end: Point) -> list[Point]:
        """Of the box that is upright on the screen, however the image is turned."""
        canvas = self._context.canvas
        a, b = (canvas.to_widget(self._to_level0(point)) for point in (start, end))
        others = map(canvas.to_level0, (QPointF(b.x(), a.y()), QPointF(a.x(), b.y())))
        second, fourth = (self._editor.to_label((p.x(), p.y())) for p in others)
        return [start, second, end, fourth]

    def _take(self, outline: _Outline, mask: np.ndarray) -> None:
        if (draft := outline.draft) is not self._editor.draft or draft.in_gesture:
            return
        if not mask.any():
            self._context.say("Nothing was found there. Try a box around it.")
            return
        if draft.applied and draft.patches[draft.applied - 1] is outline.patch:
            self._editor.undo()
        before, region = draft.applied, self._spared(draft, regions.tight(mask))
        self._editor.object_tools(draft).add(region, outline.value, self._context.may_part)
        draft.mark_outlined(*region)
        self._editor.show_gesture()
        outline.patch = draft.patches[-1] if draft.applied > before else None
