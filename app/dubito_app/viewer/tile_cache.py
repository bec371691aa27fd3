"""Tiles as QImages, drawn in the background and cached."""

from collections.abc import Collection
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

from PySide6.QtCore import QObject, QRectF, Signal
from PySide6.QtGui import QImage

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.display import Display, render
from dubito.images.identity import ImageFile, OpenImages
from dubito.study.records import Item
from dubito_app.privacy_mode import PRIVACY_MODE, WITHHELD
from dubito_app.workers import Pool


@dataclass(frozen=True)
class Tile:
    file: ImageFile
    frame: int
    region: Rect
    """In pixels that each span `downsample` level-0 pixels."""
    downsample: float

    @classmethod
    def showing(cls, item: Item, level0: Rect, side: int) -> "Tile":
        """All of a rectangle of the item's frame, in at most about `side` pixels."""
        downsample = max(1, max(level0.shape) / side)
        return cls(item.image.file, item.frame, level0.reduced(downsample), downsample)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.file, self.frame, self.region, self.downsample))

    @cached_property
    def level0(self) -> QRectF:
        return QRectF(*(self.downsample * side for side in vars(self.region).values()))


class TileRenderer(Protocol):
    """How to draw a tile. Equal renderers draw equal pictures."""

    def draw(self, tile: Tile) -> QImage: ...


@dataclass(frozen=True)
class Pixels:
    """The image itself."""

    images: OpenImages
    display: Display | None = None

    def draw(self, tile: Tile) -> QImage:
        if PRIVACY_MODE.withholds(tile.file):
            raise UnreadableFileError(WITHHELD)
        rgb = render(
            self.images.get(tile.file), tile.frame, tile.region, tile.downsample, self.display
        )
        height, width = tile.region.shape
        picture = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        return picture.convertToFormat(QImage.Format.Format_RGB32)


class TileCache(QObject):
    arrived = Signal(Tile)
    """The picture is ready, or its file has turned out to be unreadable."""

    def __init__(self, parent: QObject, limit_bytes: int, threads: int = 1) -> None:
        super().__init__(parent)
        self._pool = Pool(self, threads)
        self._ready: ByteCache[Tile, tuple[TileRenderer, QImage]] = ByteCache(limit_bytes)
        self._pending: dict[Tile, Future[QImage]] = {}
        self.failures: dict[ImageFile, str] = {}

    @property
    def is_drawing(self) -> bool:
        return bool(self._pending)

    def cached(self, tile: Tile) -> QImage | None:
        found = self._ready.get(tile)
        return found[1] if found else None

    def get(self, tile: Tile, renderer: TileRenderer) -> QImage | None:
        """What there is now, even by another renderer, while the right picture is being drawn."""
        drawn_by, picture = self._ready.get(tile) or (None, None)
        if drawn_by != renderer and tile not in self._pending and tile.file not in self.failures:
            self._pending[tile] = self._pool.run(
                partial(renderer.draw, tile), partial(self._keep, tile, renderer)
            )
        return picture

    def cancel_all_but(self, wanted: Collection[Tile]) -> None:
        for tile in [tile for tile in self._pending if tile not in wanted]:
            if self._pending[tile].cancel():
                del self._pending[tile]

    def keep_only(self, files: Collection[ImageFile]) -> None:
        self._ready.keep_only(lambda tile: tile.file in files)

    def _keep(self, tile: Tile, renderer: TileRenderer, future: Future[QImage]) -> None:
        del self._pending[tile]
        try:
            picture = future.result()
            self._ready.put(tile, (renderer, picture), picture.sizeInBytes())
        except CancelledError:
            pass  # Its renderer is out of date, and the repaint asks for the next.
        except UnreadableFileError as error:
            self.failures[tile.file] = str(error)
        except Exception:
            self.failures[tile.file] = "Something went wrong while it was being drawn."
            raise
        finally:
            self.arrived.emit(tile)
