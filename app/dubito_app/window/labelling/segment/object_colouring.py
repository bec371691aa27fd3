"""Keeping a colour for each object of the item in hand, while that is asked for."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from dubito.editing.object_colours import ObjectColours
from dubito.service.labelling.mask_editor import MaskEditor
from dubito_app.viewer.colouring import OBJECT_COLOURS
from dubito_app.viewer.overlay import OverlayLayer
from dubito_app.workers import Pool


def _recoloured(colours: ObjectColours, objects: Callable[[], np.ndarray]) -> np.ndarray:
    colours.follow(objects())
    return colours.raster


class ObjectColouring:
    """The colours are worked out in the background. Until then, new paint has its class's."""

    def __init__(self, parent: QObject, editor: MaskEditor, overlay: OverlayLayer) -> None:
        self._editor, self._overlay = editor, overlay
        self._pool = Pool(parent, threads=1)
        self._is_on = self.is_busy = False
        self._colours = ObjectColours((0, 0), len(OBJECT_COLOURS))
        self._item_id = 0
        self._coloured: tuple[object, ...] = (None,) * 4
        editor.changed.connect(self._follow)
        editor.stroke_ended.connect(self._follow)

    def set_on(self, is_on: bool) -> None:
        self._is_on = is_on
        self._follow()

    def _follow(self) -> None:
        item, draft = self._editor.item, self._editor.draft
        if not self._is_on or item is None or draft is None:
            return
        if (item.id, draft.strokes.shape) != (self._item_id, self._colours.raster.shape):
            self._item_id = item.id
            self._colours = ObjectColours(draft.strokes.shape, len(OBJECT_COLOURS))
            self._overlay.colour_objects(self._colours.raster)
        last_gesture = draft.patches[draft.applied - 1] if draft.applied else None
        now = draft, last_gesture, draft.proposal, self._editor.proposals.objects
        is_same = all(a is b for a, b in zip(now, self._coloured, strict=True))
        if not (is_same or self.is_busy or draft.in_gesture):
            self._coloured, self.is_busy = now, True
            work = partial(_recoloured, self._colours, self._editor.objects_later(draft))
            self._pool.run(work, partial(self._show, self._colours))

    def _show(self, colours: ObjectColours, raster: Future[np.ndarray]) -> None:
        """Whatever has changed meanwhile is then coloured at one go."""
        self.is_busy = False
        if colours is self._colours:
            self._overlay.colour_objects(raster.result())
        self._follow()
