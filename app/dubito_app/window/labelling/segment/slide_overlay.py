"""Keeping the overlays of a large image up to date, and asking for what is in view."""

from collections.abc import Collection
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, QPointF, QRectF, QSizeF, QTimer

from dubito.service.labelling.surroundings import Mosaic, drop_outdated_grades, mosaic_around
from dubito.service.session import Session
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

_SETTLE_MILLISECONDS = 200


class SlideOverlayUpdater(QObject):
    def __init__(
        self, parent: QObject, session: Session, canvas: Canvas, loop_bridge: LoopBridge
    ) -> None:
        super().__init__(parent)
        self._session = session
        self._canvas = canvas
        self._loop_bridge = loop_bridge
        self._pool = Pool(self, threads=1)
        self._showing: object = None
        self._asked: list[int] = []
        self.mosaic: Mosaic | None = None
        self._settled = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._settled.timeout.connect(self._ask_for_view)
        canvas.view_changed.connect(self._follow_view)
        loop_bridge.scored.connect(self.refresh)
        loop_bridge.version_changed.connect(self._version_changed)

    def refresh(self, item_ids: Collection[int] | None = None) -> None:
        """After these items' labels or scores have changed, or any of them."""
        if self.mosaic is not None:
            self._pool.run(partial(self.mosaic.refresh, item_ids), self._refreshed)

    def describe(self, level0: QPointF) -> str:
        """What is at a point outside the item in hand."""
        if (
            self.mosaic is None
            or not self.mosaic.grid.cells(from_qt(QRectF(level0, QSizeF(1, 1)))).area
        ):
            return ""
        if self.mosaic.hides_model_at(int(level0.x()), int(level0.y())):
            return "This field is a blind check, so the model is hidden. Double-click to open it."
        if self.mosaic.item_at(int(level0.x()), int(level0.y())):
            return "Double-click to work on this field."
        return "No tissue was found here. Double-click to label it all the same."

    def _follow_view(self) -> None:
        item = self._canvas.item
        if item is not None and self._showing != (item.image, item.frame):
            self._showing = item.image, item.frame
            self.mosaic = mosaic_around(self._session, item)
            self._canvas.surroundings.show_mosaic(None, None)
            self._pool.run(
                partial(drop_outdated_grades, self._session, item.image.id, item.frame),
                Future.result,
            )
            self.refresh()
        self._settled.start()

    def _version_changed(self) -> None:
        self._canvas.surroundings.show_mosaic(self.mosaic, self._loop_bridge.active_id)
        self._ask_for_view()

    def _refreshed(self, future: Future[None]) -> None:
        future.result()
        self._canvas.surroundings.show_mosaic(self.mosaic, self._loop_bridge.active_id)

    def _ask_for_view(self) -> None:
        version_id = self._loop_bridge.active_id
        if self.mosaic is not None and version_id is not None:
            view, step = from_qt(self._canvas.view.viewRect()), 1 / self._canvas.zoom
            self._pool.run(
                partial(self.mosaic.wanting, view, step, version_id),
                lambda f: self._ask(f.result()),
            )
        else:
            self._ask([])

    def _ask(self, item_ids: list[int]) -> None:
        if item_ids or self._asked:
            self._asked = item_ids
            self._loop_bridge.loop.predict_visible_fields(item_ids)
