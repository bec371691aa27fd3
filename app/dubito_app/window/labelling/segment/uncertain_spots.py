"""Going from one doubtful spot of the item to the next."""

from collections.abc import Callable
from math import dist

from PySide6.QtCore import QPointF

from dubito.editing.brush import Point
from dubito.editing.raster import UNPAINTED, resized
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.uncertainty.spots import doubtful_spots
from dubito_app.viewer.canvas import Canvas

_LABEL_PIXELS_IN_VIEW = 200
_SAME_SPOT = 14


class UncertainSpotReview:
    def __init__(self, editor: MaskEditor, canvas: Canvas, say: Callable[[str], None]) -> None:
        self._editor, self._canvas, self._say = editor, canvas, say
        self._visited: list[Point] = []
        editor.item_opened.connect(self._visited.clear)

    def visit_next(self) -> None:
        """What has been painted since is no longer in doubt."""
        item, draft, maps = self._editor.item, self._editor.draft, self._editor.proposals.maps
        if item is None or draft is None or not maps:
            return
        entropy = resized(maps["entropy"], draft.strokes.shape)
        spots = doubtful_spots(entropy * (draft.amends_whole_label | (draft.strokes == UNPAINTED)))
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
