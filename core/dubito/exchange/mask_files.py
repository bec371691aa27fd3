"""Masks as image files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dubito.editing.raster import UNPAINTED
from dubito.errors import UnreadableFileError, explained_failures
from dubito.images.files import PHOTO_STARTS, TIFF_STARTS, first_bytes
from dubito.images.photo import open_picture, upright
from dubito.images.tiff import read_planes
from dubito.study.records import StudyClass

_GAP_CHUNK = "Dubito not labelled"


def read_mask(path: Path, one_class: bool) -> np.ndarray:
    """A mask's numbers as int32 (frames, rows, columns), negative where it is not labelled.

    A palette mask gives its indices.
    """
    gap = None
    with explained_failures():
        start = first_bytes(path)
        if not start.startswith(TIFF_STARTS + PHOTO_STARTS):
            raise UnreadableFileError("It is not a PNG, TIFF or GIF mask, nor an annotation file.")
        if start.startswith(TIFF_STARTS):
            values = read_planes(path)
        else:
            with open_picture(path) as picture:
                if picture.format == "JPEG":
                    raise UnreadableFileError("JPEG blurs a mask's values. Save it as PNG or TIFF.")
                values = np.atleast_3d(upright(np.asarray(picture), picture))[None]
                gap = int(picture.info[_GAP_CHUNK]) if _GAP_CHUNK in picture.info else None
    if values.dtype.kind == "f" and (values != values.round()).any():
        raise UnreadableFileError("It holds fractions. A mask holds whole numbers.")
    if values.min() < 0:
        raise UnreadableFileError("It holds negative values. A mask's values start at 0.")
    values = values.astype(np.int32)
    if values.shape[3] in (2, 4):
        values = values[..., :-1] * (values[..., -1:] > 0)
    if (values == values[..., :1]).all():
        return np.where(values[..., 0] == gap, UNPAINTED, values[..., 0])
    if not one_class or values.shape[3] != 3:
        raise UnreadableFileError(
            "It is a colour picture. Save it in grey or with a palette, where value k is class k."
        )
    return values[..., 0] << 16 | values[..., 1] << 8 | values[..., 2]


def not_labelled_value(highest_id: int) -> int:
    """What a class mask holds where nobody has labelled."""
    return 255 if highest_id < 255 else 65535


def write_class_mask(path: Path, class_ids: np.ndarray, classes: Sequence[StudyClass]) -> None:
    """A grey PNG in which value k is the k-th class, counting those since merged.

    A mask with unlabelled pixels says so in a text chunk, since 255 commonly means "object".
    """
    gap = not_labelled_value(classes[-1].id)
    numbers = np.where(class_ids < 0, gap, class_ids.astype(np.int32))
    chunks = PngInfo()
    if class_ids.min() < 0:
        chunks.add_text(_GAP_CHUNK, str(gap))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(numbers.astype(np.min_scalar_type(gap))).save(path, pnginfo=chunks)


def write_plane(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, compression="zlib")
