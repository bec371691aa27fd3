"""TIFF files at full bit depth, with channels and planes told apart by the metadata."""

import logging
from math import prod
from pathlib import Path

import cv2
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPageSeries

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.info import ImageInfo, ImageKind, Planes, refuse_if_too_large
from dubito.images.readers.photo import over_white
from dubito.images.readers.tiff_metadata import file_set, pixel_size, stains
from dubito.images.readers.tiff_series import (
    alike_series,
    count_unread,
    is_one_pyramid,
    may_show_label,
    specimen_series,
)
from dubito.images.readers.tiled import TiledImage
from dubito.images.resampling import NOT_A_NUMBER, computable
from dubito.images.source import DecodedImage, ImageSource, Level

DECODE_WHOLE_BYTES = 64_000_000
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_LOSSY = (*_JPEG, COMPRESSION.JPEG2000, COMPRESSION.JPEGXL, COMPRESSION.JPEGXR, COMPRESSION.WEBP)

# Its warnings name files, and would be printed beside Dubito's own account of the fault.
logging.getLogger("tifffile").disabled = True


def suits_openslide(path: Path) -> bool:
    """OpenSlide would cut deep pixels to 8 bits, and miss channels, planes and OME pyramids."""
    with TiffFile(path) as file:
        series = file.series[0]
        plain_rgb = series.axes == "YXS" and series.dtype == np.uint8
        return (
            plain_rgb
            and series.kind not in ("ome", "imagej", "qpi")
            and not series.keyframe.subifds
            and is_one_pyramid(file)
        )


def open_tiff(path: Path) -> ImageSource:
    with TiffFile(path) as file:
        _refuse_if_cut_short(file)
        alike = specimen_series(file)
        series, info = alike[0], _describe(file, alike)
        if len(alike) > 1 or (series.nbytes <= DECODE_WHOLE_BYTES and info.levels == 1):
            source: ImageSource = DecodedImage(info, _interpreted(_decoded(alike), series))
        else:
            source = _LargeTiff(path, info, file.series.index(series))
        source.colour_profile = series.keyframe.iccprofile
        source.is_lossy = series.keyframe.compression in _LOSSY
        if "GDAL_NODATA" in series.keyframe.tags:
            source.padding += ((float(series.keyframe.nodata),) * 2,)
    return source


def read_planes(path: Path) -> np.ndarray:
    """The stored values, as (frames, rows, columns, channels)."""
    with TiffFile(path) as file:
        _refuse_if_cut_short(file)
        series = file.series[0]
        refuse_if_too_large(series.sizes["width"], series.sizes["height"], series.nbytes)
        return _decoded(alike_series(series, file.series))


def _refuse_if_cut_short(file: TiffFile) -> None:
    """The library would carry on with the pages before the cut, as if they were all."""
    if (pointer := file.pages.next_page_offset) is not None:
        file.filehandle.seek(pointer)
        following = file.filehandle.read(file.tiff.offsetsize)
        if (
            int.from_bytes(following, "little" if file.byteorder == "<" else "big")
            >= file.filehandle.size
        ):
            raise EOFError


def _decoded(alike: list[TiffPageSeries]) -> np.ndarray:
    parts = [_arranged(series.asarray(), series.axes) for series in alike]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class _LargeTiff(TiledImage):
    def __init__(self, path: Path, info: ImageInfo, number: int) -> None:
        self._path, self._number = path, number
        self.reopen()
        series = self._file.series[number]
        self._axes, self._series = series.axes, series
        sizes = [(level.sizes["width"], level.sizes["height"]) for level in series.levels]
        levels = [Level(w, h, (info.width / w + info.height / h) / 2) for w, h in sizes]
        piece = dict(zip(self._axes, self._arrays[0].chunks, strict=True))
        refuse_if_too_large(piece["X"], piece["Y"], prod(piece.values()) * series.dtype.itemsize)
        last = next(page for page in series[::-1] if page is not None)
        if (
            last.parent is self._file
            and last.dataoffsets[-1] + last.databytecounts[-1] > path.stat().st_size
        ):
            raise EOFError
        self._frame_shape = [
            n for axis, n in zip(self._axes, series.shape, strict=True) if axis not in "YXCS"
        ]
        stored_channels = prod(
            n for axis, n in zip(self._axes, series.shape, strict=True) if axis in "CS"
        )
        pixel = _interpreted(np.zeros((1, 1, 1, stored_channels), series.dtype), series)
        blank = np.full(info.channels, 255 * info.photograph, computable(pixel).dtype)
        super().__init__(info, levels, min(max(series.keyframe.tilewidth, 256), 1024), blank)
        if series.dtype.kind == "f":
            self.padding = NOT_A_NUMBER

    def reopen(self) -> None:
        import zarr

        file = TiffFile(self._path)
        file.filehandle.set_lock(True)
        series = file.series[self._number]
        self._arrays = [
            zarr.open_array(series.aszarr(level=k), mode="r") for k in range(len(series.levels))
        ]
        self._file = file

    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        place = iter(np.unravel_index(frame, self._frame_shape) if self._frame_shape else ())
        whole = {"Y": rect.slices[0], "X": rect.slices[1], "C": slice(None), "S": slice(None)}
        index = tuple(whole[axis] if axis in whole else int(next(place)) for axis in self._axes)
        kept = "".join(axis for axis in self._axes if axis in whole)
        stored = _arranged(np.asarray(self._arrays[level][index]), kept)
        return computable(_interpreted(stored, self._series)[0])


def _describe(file: TiffFile, alike: list[TiffPageSeries]) -> ImageInfo:
    series = alike[0]
    if series.keyframe.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB):
        raise UnreadableFileError("Its colours are in the Lab space. Save it as RGB.")
    if series.dtype.kind not in "biuf":
        raise UnreadableFileError("Its pixels are not real numbers.")
    if series.kind == "ome" and not all(series):
        raise UnreadableFileError(
            "Some of its planes are missing. Keep the files of one OME-TIFF together."
        )
    sizes = dict(zip(series.axes, series.shape, strict=True))
    stored = prod(sizes.get(axis, 1) for axis in "CS")
    pixel = _interpreted(np.zeros((1, 1, 1, stored), series.dtype), series)
    channels = pixel.shape[3]
    stained = sizes.get("C", 1) > 1 or channels not in (1, 3)
    mpp_x, mpp_y = pixel_size(file, series)
    return ImageInfo(
        ImageKind.TIFF,
        sizes["X"],
        sizes["Y"],
        channels,
        frames=len(alike) * series.size // (sizes["X"] * sizes["Y"] * stored),
        levels=len(series.levels),
        mpp_x=mpp_x,
        mpp_y=mpp_y,
        photograph=pixel.dtype == np.uint8 and not stained,
        stains=stains(file, series, channels) if stained else (),
        series=file_set(file),
        planes=Planes(sizes.get("T", 1), series.axes.find("Z") not in range(series.axes.find("T")))
        if len(alike) == 1
        else Planes(),
        unread_series=count_unread(file, alike),
        burned_in=may_show_label(file, alike),
    )


def _arranged(stored: np.ndarray, axes: str) -> np.ndarray:
    """As (frames, rows, columns, channels): every axis but rows, columns and colours is frames."""
    sizes = dict(zip(axes, stored.shape, strict=True))
    order = sorted(range(len(axes)), key=lambda k: "YXCS".find(axes[k]))
    channels = prod(sizes.get(axis, 1) for axis in "CS")
    return stored.transpose(order).reshape(-1, sizes["Y"], sizes["X"], channels)


def _interpreted(pixels: np.ndarray, series: TiffPageSeries) -> np.ndarray:
    """Palettes and inks as RGB, with no alpha, and with high values bright."""
    page = series.keyframe
    # In microscopy a palette is only a way to show the measured values.
    indexed = page.photometric == PHOTOMETRIC.PALETTE and series.kind not in ("ome", "imagej")
    if indexed and page.colormap is not None and pixels.shape[3] == 1:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return palette.astype(np.uint8)[pixels[..., 0].astype(np.intp)]
    if pixels.dtype == bool:
        return (pixels ^ (page.photometric == PHOTOMETRIC.MINISWHITE)) * np.uint8(255)
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        return 2**page.bitspersample - 1 - pixels
    if page.photometric == PHOTOMETRIC.SEPARATED and pixels.shape[3] == 4:
        ink = pixels / np.float32(np.iinfo(pixels.dtype).max)
        return (255 * (1 - ink[..., :3]) * (1 - ink[..., 3:])).round().astype(np.uint8)
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
        return np.stack(
            [cv2.cvtColor(frame[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB) for frame in pixels]
        )
    # Writers mark a fourth stain as alpha too, but in deep pixels or in planes of its own.
    pictorial = pixels.dtype == np.uint8 and series.axes.endswith("S")
    has_alpha = pictorial and any(page.extrasamples) and pixels.shape[3] in (2, 4)
    return over_white(pixels) if has_alpha else pixels
