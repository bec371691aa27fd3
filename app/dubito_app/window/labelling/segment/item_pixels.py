"""An item as it shows on screen, in its label's pixels, for the tools that look at it."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import numpy as np
from PySide6.QtCore import QObject

from dubito.editing.raster import resized
from dubito.images.display import Display, render
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app.viewer.canvas import Canvas
from dubito_app.workers import Pool


class ItemPixels(QObject):
    def __init__(self, session: Session, editor: MaskEditor, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._images, self._editor, self._canvas = session.images, editor, canvas
        self._pool = Pool(self, threads=1)
        self._latest: tuple[object, Future[np.ndarray]] | None = None

    def key(self, item: Item) -> tuple[int, Display | None]:
        return item.id, self._canvas.display_for(item.image.file)

    def reader(self, item: Item) -> Callable[[], np.ndarray]:
        """For another thread."""
        how = item.frame, item.working, item.image.downsample, self.key(item)[1]
        return lambda: render(self._images.get(item.image.file), *how)

    def in_hand(self) -> np.ndarray | None:
        """None while it is being read, or if it cannot be."""
        item, draft = self._editor.item, self._editor.draft
        if item is None or draft is None:
            return None
        if self._latest is None or self._latest[0] != self.key(item):
            if self._latest is not None:
                self._latest[1].cancel()
            work = partial(_at_size, self.reader(item), draft.strokes.shape)
            self._latest = self.key(item), self._pool.run(work, lambda _: None)
        reading = self._latest[1]
        return reading.result() if reading.done() and not reading.exception() else None


def _at_size(read: Callable[[], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    rgb = read()
    return np.dstack([resized(rgb[..., k], shape) for k in range(3)])
