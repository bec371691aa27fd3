"""Images that are decoded tile by tile, of which some tiles may be damaged."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from threading import Lock

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.info import ImageInfo
from dubito.images.source import ImageSource, Level


class TiledImage(ImageSource):
    """A tile that fails is remembered and left blank, and the rest still read."""

    def __init__(
        self, info: ImageInfo, levels: Sequence[Level], tile: int, blank: np.ndarray
    ) -> None:
        """`blank` is one pixel, as (channels,)."""
        super().__init__(info, levels)
        self._tile = tile
        self._blank = blank
        self._damaged: dict[tuple[int, int], frozenset[Rect]] = defaultdict(frozenset)
        self._salvaging = Lock()

    @abstractmethod
    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        """Like `read_level`, but may raise anything."""

    @abstractmethod
    def reopen(self) -> None:
        """Recover from a failure. Raises if the file itself can no longer be opened."""

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        if not any(tile.clipped(rect).area for tile in self._damaged[frame, level]):
            try:
                return self.decode(frame, level, rect)
            except MemoryError:
                raise
            except Exception:  # Decoders raise every kind of error on damaged input.
                pass
        with self._salvaging:
            return self._salvage(frame, level, rect)

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        level = self.level_for(downsample)
        scale = self.levels[level].downsample
        tiles = (tile.enlarged(scale).clipped(level0) for tile in self._damaged[frame, level])
        return [tile for tile in tiles if tile.area]

    def _salvage(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        pixels = np.tile(self._blank, (*rect.shape, 1))
        for tile in rect.aligned(self._tile).split(self._tile):
            part = tile.clipped(rect)
            # The first failure may be another thread's, which spoilt the shared handle.
            for attempt in () if tile in self._damaged[frame, level] else (1, 2):
                try:
                    pixels[part.within(rect).slices] = self.decode(frame, level, part)
                    break
                except MemoryError:
                    raise
                except Exception:  # As above.
                    self._reopen_or_explain()
                    if attempt == 2:
                        self._damaged[frame, level] |= {tile}
        return pixels

    def _reopen_or_explain(self) -> None:
        try:
            self.reopen()
        except Exception as error:  # As above.
            raise UnreadableFileError("The file can no longer be read. Was it moved?") from error
