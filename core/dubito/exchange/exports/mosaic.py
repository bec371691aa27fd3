"""The rasters of a whole frame, put together from its tiles."""

import ctypes
import mmap
import platform
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from tempfile import SpooledTemporaryFile

import numpy as np

from dubito.editing.raster import resized
from dubito.exchange.exports.tiles import ExportTile
from dubito.geometry import Rect
from dubito.quantify.objects import fresh_id, number_objects, renumbered

_IN_MEMORY_BYTES = 8_000_000
_CLASSES, _OBJECTS = "classes", "objects"


class FrameMosaic:
    """The tiles wait on disk, and a raster takes memory only where they lie."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._parts = defaultdict[str, list[tuple[Rect, int, np.dtype, tuple[int, ...]]]](list)

    def add(self, tile: ExportTile) -> ExportTile:
        """Returns it without its rasters."""
        for key, values in {_CLASSES: tile.class_ids, _OBJECTS: tile.objects, **tile.maps}.items():
            if values is not None:
                self._parts[key].append(
                    (tile.level0, self._file.tell(), values.dtype, values.shape)
                )
                self._file.write(np.ascontiguousarray(values).data)
        return tile.written_as("")

    @property
    def map_names(self) -> list[str]:
        return [key for key in self._parts if key not in (_CLASSES, _OBJECTS)]

    def map(self, key: str, elsewhere: float) -> np.ndarray:
        return self._pasted(key, np.float16, elsewhere)

    def class_ids(self, elsewhere: int) -> np.ndarray:
        return self._pasted(_CLASSES, np.int16, elsewhere)

    def objects(self, class_ids: np.ndarray) -> np.ndarray:
        """What `renumbered(number_objects(...))` makes of the whole rasters."""
        ids = self._pasted(_OBJECTS, np.uint32, 0)
        places = [place for place, *_ in self._parts[_CLASSES]]
        known, loose = [np.zeros(1, np.uint32)], []
        for place in places:
            part, inside = ids[place.slices], class_ids[place.slices] > 0
            part *= inside
            known.append(_distinct(part))
            if np.count_nonzero(part) < np.count_nonzero(inside):
                loose.append(place)
        present = np.unique(np.concatenate(known))
        if loose:
            box = reduce(Rect.joined, loose).slices
            added = number_objects(np.where(ids[box] > 0, 0, class_ids[box]))
            np.add(added, fresh_id(present) - 1, out=ids[box], where=added > 0)
            present = np.union1d(present, fresh_id(present) + np.arange(added.max(), dtype="u4"))
        if (numbers := renumbered(present)) is not present:
            for place in places:
                inside = (part := ids[place.slices]) > 0
                part[inside] = numbers[np.searchsorted(present, part[inside])]
        return ids

    def close(self) -> None:
        self._file.close()

    def _pasted(self, key: str, dtype: type, elsewhere: float) -> np.ndarray:
        whole = zeros_on_demand(self._shape, dtype)
        if elsewhere != 0:
            whole.fill(elsewhere)
        for place, values in self._read(key):
            whole[place.slices] = resized(values, place.shape)
        return whole

    def _read(self, key: str) -> Iterator[tuple[Rect, np.ndarray]]:
        for place, start, dtype, shape in self._parts.get(key, ()):
            self._file.seek(start)
            self._file.readinto((values := np.empty(shape, dtype)).data)
            yield place, values


def zeros_on_demand(shape: tuple[int, int], dtype: type) -> np.ndarray:
    """NumPy's own come in pages of megabytes, which a few scattered fields would all touch."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)


def release_freed_memory() -> None:
    """glibc holds on to what a network has freed, and a large raster would come on top of that."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _distinct(ids: np.ndarray) -> np.ndarray:
    """Only the first pixel of each run is sorted."""
    return np.union1d(ids[:, 0], ids[:, 1:][ids[:, 1:] != ids[:, :-1]])
