"""TIFF files at full bit depth, with channels and planes told apart by the metadata."""

import logging
from math import prod
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from dubito.errors import UnreadableFileError
from dubito.images.photo import over_white
from dubito.images.source import DecodedImage, refuse_if_too_large

# Its warnings name files, and would be printed beside Dubito's own account of the fault.
logging.getLogger("tifffile").disabled = True


def open_tiff(path: Path) -> DecodedImage:
    pixels, page = read_planes(path)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        pixels = palette.astype(np.uint8)[pixels[..., 0]]
    elif page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
        pixels = 2**page.bitspersample - 1 - pixels
    elif page.photometric == PHOTOMETRIC.SEPARATED and pixels.shape[3] == 4:
        ink = pixels / np.float32(np.iinfo(pixels.dtype).max)
        pixels = (255 * (1 - ink[..., :3]) * (1 - ink[..., 3:])).round().astype(np.uint8)
    elif page.photometric == PHOTOMETRIC.RGB and pixels.shape[3] == 4:
        pixels = over_white(pixels)
    return DecodedImage(pixels * np.uint8(255) if page.bitspersample == 1 else pixels)


def read_planes(path: Path) -> tuple[np.ndarray, tifffile.TiffPage]:
    """The first series' stored values as (frames, rows, columns, channels), and its tags."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        sizes = dict(zip(series.axes, series.shape, strict=True))
        if series.dtype.kind not in "biuf":
            raise UnreadableFileError("Its pixels are not real numbers.")
        channels = prod(sizes.get(axis, 1) for axis in "CS")
        refuse_if_too_large(sizes["X"], sizes["Y"], channels, series.nbytes)
        order = sorted(range(series.ndim), key=lambda k: "YXCS".find(series.axes[k]))
        pixels = series.asarray().transpose(order).reshape(-1, sizes["Y"], sizes["X"], channels)
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels, series.keyframe
