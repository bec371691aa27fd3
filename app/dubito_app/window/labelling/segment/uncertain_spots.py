"""Going from one doubtful spot of the item to the next."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from math import dist

from PySide6.QtCore import QPointF

from dubito.editing.brush import Point
from dubito.editing.draft import Draft
from dubito.editing.raster import UNPAINTED, resized
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.uncertainty.spots import doubtful_spots
from dubito_app.viewer.canvas import Canvas
from dubito_app.workers import Pool

_LABEL_PIXELS_IN_VIEW = 200
_SAME_SPOT = 14


class UncertainSpotReview:
    def __init__(self, editor: MaskEditor, canvas: Canvas, say: Callable[[str], None]) -> None:
        self._editor, self._canvas, self._say = editor, canvas, say
        self._visited: list[Point] = []
        self._pool = Pool(canvas, threads=1)
        editor.item_opened.connect(self._visited.clear)

    def visit_next(self) -> None:
        """What has been painted since is no longer in doubt."""
        draft, maps = self._editor.draft, self._editor.proposals.maps
        if draft is None or not maps:
            return
        entropy = resized(maps["entropy"], draft.strokes.shape)
        is_open = draft.amends_whole_label | (draft.strokes == UNPAINTED)
        self._pool.run(lambda: doubtful_spots(entropy * is_open), partial(self._visit, draft))

    def _visit(self, draft: Draft, future: Future[list[tuple[int, int]]]) -> None:
        """The view stays where it is if a stroke has begun meanwhile."""
        item, spots = self._editor.item, future.result()
        if item is None or draft is not self._editor.draft or draft.in_gesture:
            return
        new = [spot for spot in spots if all(dist(spot, k) > _SAME_SPOT for k in self._visited)]
        if not new:
            self._say(
                "That was the last." if self._visited else "The model has no doubtful spot here."
            )
            self._visited.clear()
            self._canvas.mark_spot(None)
            self._canvas.fit()
            return
        if not self._visited:
            span = _LABEL_PIXELS_IN_VIEW * item.level0.width / draft.bounds.width
            self._canvas.zoom_by(max(1, self._canvas.height() / span / self._canvas.zoom))
        self._visited.append(new[0])
        self._canvas.mark_spot(QPointF(*self._editor.to_level0((new[0][0] + 0.5, new[0][1] + 0.5))))
        count = len(self._visited)
        self._say(f"Doubtful spot {count} of {count + len(new) - 1}.")
