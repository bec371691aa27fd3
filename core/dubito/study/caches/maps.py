"""Predicted maps of fields: in full as a disposable cache, and in small for the whole slide."""

import contextlib
from collections import OrderedDict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from dubito.editing.raster import pack, resized, unpack
from dubito.quantify.doubt_maps import MAP_NAMES
from dubito.saving import replacing

CACHE_BYTES = 1_000_000_000
THUMBNAIL_SHAPE = 16, 16
_KEPT_BITS = np.uint16(0xFFE0)
"""Of a float16. The rest, under 3% of a value, cannot be seen and does not compress."""


def stacked(mask: np.ndarray, maps: dict[str, np.ndarray]) -> np.ndarray:
    """int16 (4, rows, columns): the class ids, then the bits of each float16 map."""
    heat = (maps[name].view(np.uint16) for name in MAP_NAMES)
    faint = np.float16(0.001).view(np.uint16)
    return np.stack([mask, *((bits & _KEPT_BITS).view(np.int16) * (bits > faint) for bits in heat)])


def thumbnail(mask: np.ndarray, maps: dict[str, np.ndarray]) -> bytes:
    """Each cell keeps its most doubtful patch, since a mean would hide where to look."""
    rows, columns = THUMBNAIL_SHAPE
    small = {}
    for name, values in maps.items():
        patches = cv2.resize(
            values.astype(np.float32), (4 * columns, 4 * rows), interpolation=cv2.INTER_AREA
        )
        small[name] = patches.reshape(rows, 4, columns, 4).max((1, 3)).astype(np.float16)
    return pack(stacked(resized(mask, THUMBNAIL_SHAPE), small))


class MapCache:
    """One thread writes, and any may read. What cannot be written or read is computed again."""

    def __init__(self, folder: Path, limit_bytes: int = CACHE_BYTES) -> None:
        self._folder = folder
        self._limit_bytes = limit_bytes
        self._sizes: OrderedDict[Path, int] | None = None
        self._used_bytes = 0

    def has(self, item_id: int, version_id: int) -> bool:
        return self._path(item_id, version_id).exists()

    def get(self, item_id: int, version_id: int) -> np.ndarray | None:
        path = self._path(item_id, version_id)
        try:
            return unpack(path.read_bytes())
        except OSError:
            return None
        except (RuntimeError, ValueError, EOFError):
            with contextlib.suppress(OSError):
                path.unlink()
            return None

    def put(self, item_id: int, version_id: int, planes: np.ndarray) -> None:
        """The oldest files make room."""
        path, content = self._path(item_id, version_id), pack(planes)
        with contextlib.suppress(OSError):
            sizes = self._listing()
            with replacing(path) as unfinished:
                unfinished.write_bytes(content)
            self._used_bytes += len(content) - sizes.pop(path, 0)
            sizes[path] = len(content)
            while self._used_bytes > self._limit_bytes:
                oldest, size = sizes.popitem(last=False)
                self._used_bytes -= size
                oldest.unlink(missing_ok=True)

    def keep_only_if(self, stamp: str, name: str, item_ids: Iterable[int]) -> None:
        """Drop these items' maps, unless the stamp under this name is what it was the last time."""
        path, ids = self._folder / f"{name}.stamp", set(map(str, item_ids))
        with contextlib.suppress(OSError):
            if not path.exists() or path.read_bytes() != stamp.encode():
                self._folder.mkdir(exist_ok=True)
                for maps in self._folder.glob("*.maps"):
                    if maps.name.partition("-")[0] in ids:
                        maps.unlink(missing_ok=True)
                path.write_bytes(stamp.encode())

    def _listing(self) -> OrderedDict[Path, int]:
        self._folder.mkdir(exist_ok=True)
        if self._sizes is None:
            found = sorted((path.stat().st_mtime, path) for path in self._folder.glob("*.maps"))
            self._sizes = OrderedDict((path, path.stat().st_size) for _, path in found)
            self._used_bytes = sum(self._sizes.values())
        return self._sizes

    def _path(self, item_id: int, version_id: int) -> Path:
        return self._folder / f"{item_id}-{version_id}.maps"
