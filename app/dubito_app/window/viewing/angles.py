"""Keeping the angle that an image is turned to."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer

from dubito.errors import StorageError
from dubito.service.session import Session
from dubito.service.viewing.placements import keep_angle
from dubito.study.records import StoredImage
from dubito_app.viewer.canvas import Canvas

_REST_MILLISECONDS = 400


class AngleKeeper(QObject):
    """It waits for the turning to end, so that a smooth turn never waits for the disk."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._session, self._canvas = session, canvas
        self._unsaved: tuple[StoredImage, float] | None = None
        self._rested = QTimer(self, singleShot=True, interval=_REST_MILLISECONDS)
        self._rested.timeout.connect(self.save)
        canvas.turned.connect(self._turned)
        canvas.item_leaving.connect(self.save)

    def save(self) -> None:
        if (unsaved := self._unsaved) is not None:
            self._unsaved = None
            with suppress(StorageError):  # It is still remembered until the study is closed.
                keep_angle(self._session, *unsaved)

    def _turned(self) -> None:
        if self._canvas.item is not None:
            self._unsaved = self._canvas.item.image, self._canvas.angle
            self._rested.start()
