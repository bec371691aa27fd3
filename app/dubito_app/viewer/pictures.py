"""Parts of images as QImages, rendered in the background and cached."""

from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.images.files import OpenImages
from dubito_app.viewer.pool import Pool


@dataclass(frozen=True)
class PictureKey:
    path: Path
    frame: int
    level0: Rect
    shape: tuple[int, int]


class Pictures(QObject):
    arrived = Signal(PictureKey)
    """The picture is ready, or its file has turned out to be unreadable."""

    def __init__(self, parent: QObject, images: OpenImages, limit_bytes: int, threads: int) -> None:
        super().__init__(parent)
        self._images = images
        self._pool = Pool(self, threads)
        self._ready: ByteCache[PictureKey, QImage] = ByteCache(limit_bytes)
        self._pending: dict[PictureKey, Future[QImage]] = {}
        self.failures: dict[Path, str] = {}

    def cached(self, key: PictureKey) -> QImage | None:
        return self._ready.get(key)

    def get(self, key: PictureKey) -> QImage | None:
        """The picture if it is ready. If not, it is asked for."""
        picture = self._ready.get(key)
        if picture is None and key not in self._pending and key.path not in self.failures:
            self._pending[key] = self._pool.run(
                partial(self._render, key), partial(self._keep, key)
            )
        return picture

    def cancel_all_but(self, wanted: Collection[PictureKey]) -> None:
        for key in [key for key in self._pending if key not in wanted]:
            if self._pending[key].cancel():
                del self._pending[key]

    def close(self) -> None:
        self._pool.close()

    def _render(self, key: PictureKey) -> QImage:
        rgb = render(self._images.get(key.path), key.frame, key.level0, key.shape)
        height, width = key.shape
        picture = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        return picture.convertToFormat(QImage.Format.Format_RGB32)

    def _keep(self, key: PictureKey, future: Future[QImage]) -> None:
        del self._pending[key]
        try:
            picture = future.result()
            self._ready.put(key, picture, picture.sizeInBytes())
        except UnreadableFileError as error:
            self.failures[key.path] = str(error)
        self.arrived.emit(key)
