"""Writing one raster as a PNG or TIFF file."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL.PngImagePlugin import putchunk

from dubito.exchange.exports.mosaic import zeros_on_demand
from dubito.exchange.masks.files import GAP_CHUNK, not_labelled_value
from dubito.exchange.provenance import NOTE, Record, note_text
from dubito.geometry import Rect
from dubito.study.records import StudyClass

_LEVEL = 1
"""Of compression. The next levels take several times as long, for files that are little smaller."""
_TILE = 256
_BAND_PIXELS = 1_000_000
_PNG_START = b"\x89PNG\r\n\x1a\n"


def write_class_mask(
    path: Path, class_ids: np.ndarray, classes: Sequence[StudyClass], records: Sequence[Record]
) -> None:
    """A grey PNG in which value k is the k-th class, counting those since merged.

    A mask with unlabelled pixels says so in a text chunk, since 255 commonly means "object".
    """
    gap, (height, width) = not_labelled_value(classes[-1].id), class_ids.shape
    dtype = np.min_scalar_type(gap).newbyteorder(">")
    texts = {NOTE: note_text(records, classes={c.id: c.name for c in classes})}
    # Pillow would try five filters on each row. This leaves their first byte at 0, for none.
    rows = zeros_on_demand((height, 1 + width * dtype.itemsize), np.uint8)
    numbers = rows[:, 1:].view(dtype)
    for band in Rect.of_shape(class_ids.shape).bands(_BAND_PIXELS):
        part = class_ids[band.slices]
        np.copyto(numbers[band.slices], part, "unsafe", where=part > 0)
    if class_ids.min() < 0:
        numbers[class_ids < 0], texts[GAP_CHUNK] = gap, str(gap)
    file = BytesIO()
    size = np.array([width, height], ">u4").tobytes()
    putchunk(file, b"IHDR", size, bytes([8 * dtype.itemsize, 0, 0, 0, 0]))
    for key, text in texts.items():
        putchunk(file, b"tEXt", f"{key}\0{text}".encode("ascii"))
    putchunk(file, b"IDAT", _deflated(rows))
    putchunk(file, b"IEND")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_PNG_START + file.getvalue())


def write_plane(
    path: Path, values: np.ndarray, records: Sequence[Record] = (), in_tiles: bool = False
) -> None:
    """Fractions are written as float32. Tiles are for a raster that is mostly 0."""
    dtype = np.dtype(np.float32) if values.dtype.kind == "f" else values.dtype
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(
        path,
        _tiles(values, dtype) if in_tiles else values.astype(dtype, copy=False),
        shape=values.shape,
        dtype=dtype,
        tile=(_TILE, _TILE) if in_tiles else None,
        compression="zlib",
        compressionargs={"level": _LEVEL},
        description=note_text(records) if records else None,
        metadata=None,
        maxworkers=1,
    )


def _deflated(values: np.ndarray) -> bytes:
    return bytes(imagecodecs.deflate_encode(values.data, _LEVEL))  # type: ignore[arg-type]


def _tiles(values: np.ndarray, dtype: np.dtype) -> Iterator[bytes]:
    def compressed(part: np.ndarray) -> bytes:
        tile = np.zeros((_TILE, _TILE), dtype)
        tile[: part.shape[0], : part.shape[1]] = part
        return _deflated(tile)

    empty, bits = compressed(values[:0, :0]), values.view(f"u{values.itemsize}")
    for top in range(0, values.shape[0], _TILE):
        for left in range(0, values.shape[1], _TILE):
            place = np.s_[top : top + _TILE, left : left + _TILE]
            yield compressed(values[place]) if bits[place].max() else empty
