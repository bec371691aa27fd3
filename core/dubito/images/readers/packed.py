"""An image as a packed study holds it: its values and how to show them, and nothing else.

It is a tiled TIFF with a page for each level of each frame. The first one's description is JSON.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffWriter

from dubito.geometry import Rect
from dubito.images.info import Channel, ImageInfo, ImageKind, Planes, refuse_if_too_large
from dubito.images.readers.tiled import TiledImage
from dubito.images.scaled import is_sparse
from dubito.images.source import ImageSource, Level
from dubito.images.windows import Window

_MARK = "Dubito packed image "
_TILE = 512
_KINDS = np.uint8, np.uint16, np.int16, np.float32
_JPEG_QUALITY = 92
_KEPT = (
    *("kind", "width", "height", "channels", "frames", "levels", "mpp_x", "mpp_y"),
    *("photograph", "stains", "origin", "modality", "inverted", "slice_number", "planes"),
    *("burned_in", "pixel_aspect"),
)
"""Of `ImageInfo`. What is not named here stays behind."""


def tile_count(source: ImageSource) -> int:
    each = (ceil(level.width / _TILE) * ceil(level.height / _TILE) for level in source.levels)
    return source.info.frames * sum(each)


def write_packed(source: ImageSource, path: Path, after_tile: Callable[[], None]) -> None:
    """Values stay exact, but for a colour slide's, which are saved as JPEG."""
    info, facts = source.info, asdict(source.info)
    windows = [source.window(frame) for frame in range(info.frames)]
    about = {
        "info": {name: facts[name] for name in _KEPT},
        "levels": [asdict(level) for level in source.levels],
        "window": windows[0] and asdict(windows[0]),
        "frame_windows": {k: w and asdict(w) for k, w in enumerate(windows) if w != windows[0]},
        "padding": source.padding,
    }
    form: dict[str, Any] = {"compression": "zstd", "photometric": "minisblack"}
    if info.photograph and info.channels == 3 and is_sparse(source):
        form = {"compression": "jpeg", "photometric": "rgb", "subsampling": (1, 1)}
        form["compressionargs"] = {"level": _JPEG_QUALITY}
    kind = source.read_level(0, 0, Rect(0, 0, 1, 1)).dtype

    def tiles(frame: int, number: int, bounds: Rect) -> Iterator[np.ndarray]:
        for square in bounds.aligned(_TILE).split(_TILE):
            pixels = source.read_level(frame, number, square.clipped(bounds)).astype(kind)
            lacking = [(0, _TILE - side) for side in pixels.shape[:2]]
            yield np.pad(pixels, [*lacking, (0, 0)], mode="edge")
            after_tile()

    with TiffWriter(path, bigtiff=True) as file:
        for frame, number in np.ndindex(info.frames, len(source.levels)):
            bounds = source.levels[number].bounds
            file.write(
                tiles(frame, number, bounds),
                shape=(*bounds.shape, info.channels)[: 2 + (info.channels > 1)],
                dtype=kind,
                tile=(_TILE, _TILE),
                planarconfig="contig" if info.channels > 1 else None,
                description=None if frame or number else _MARK + json.dumps(about, default=float),
                metadata=None,
                **form,
            )


def is_packed(path: Path) -> bool:
    with TiffFile(path) as file:
        return file.pages.first.description.startswith(_MARK)


def _window_from(stored: dict[str, Any] | None) -> Window | None:
    return replace(Window(**stored), table=tuple(stored["table"])) if stored else None


class PackedImage(TiledImage):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.reopen()
        first = self._file.pages.first
        about = json.loads(first.description.removeprefix(_MARK))
        info = ImageInfo(**about["info"])
        info = replace(
            info,
            kind=ImageKind(info.kind),
            stains=tuple(
                Channel(s["name"], s["colour"] and tuple(s["colour"]), s.get("is_fluorescent"))
                for s in about["info"]["stains"]
            ),
            origin=(info.origin[0], info.origin[1]),
            planes=Planes(**about["info"]["planes"]),
        )
        self._window = _window_from(about["window"])
        self._frame_windows = {
            int(frame): _window_from(w) for frame, w in about.get("frame_windows", {}).items()
        }
        self.padding = tuple((float(low), float(high)) for low, high in about.get("padding", ()))
        levels = [Level(**level) for level in about["levels"]]
        refuse_if_too_large(first.tilewidth, first.tilelength, 0)
        if (
            len(self._file.pages) != info.frames * len(levels)
            or first.shape[:2] != info.bounds.shape
        ):
            raise EOFError
        if first.dtype not in _KINDS or first.samplesperpixel != info.channels:
            raise EOFError
        super().__init__(
            info, levels, _TILE, np.full(info.channels, 255 * info.photograph, first.dtype)
        )

    def window(self, frame: int) -> Window | None:
        return self._frame_windows.get(frame, self._window)

    def reopen(self) -> None:
        file = TiffFile(self._path)
        file.filehandle.set_lock(True)
        self._file = file

    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        import zarr

        with self._file.filehandle.lock:
            page = self._file.pages[frame * len(self.levels) + level]
        return np.atleast_3d(np.asarray(zarr.open_array(page.aszarr(), mode="r")[rect.slices]))
