"""Masks as image files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags

from dubito.editing.raster import UNPAINTED
from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.masks.soft_edges import rgb_codes, sharpened, varies_like_a_photograph
from dubito.exchange.options import DrawnOn
from dubito.exchange.provenance import NOTE, Record
from dubito.images.file_types import PHOTO_STARTS, TIFF_STARTS, first_bytes
from dubito.images.readers.photo import open_picture, upright
from dubito.images.readers.tiff import read_planes

TRANSPARENT = -3
"""The code of clear pixels, in a mask that has black ones too."""
GAP_CHUNK = "Dubito not labelled"


@dataclass(frozen=True)
class MaskPicture:
    codes: np.ndarray
    """int32 (frames, rows, columns): numbers, or colours as 0xRRGGBB. Negative if not labelled."""
    is_colour: bool = False
    palette: Mapping[int, int] = field(default_factory=dict)
    """The colour of each number, if the file gives one, for a legend that goes by colours."""
    names: Mapping[int, str] = field(default_factory=dict)
    """What the file itself calls its numbers."""
    records: Sequence[Record] = ()
    drawn_on: DrawnOn | None = None
    """Known if it asks to be turned, as its image then does."""


def read_mask(path: Path, frames: int = 1) -> MaskPicture:
    """With soft edges made sharp again. `frames` is how many its image has."""
    with explained_failures():
        start = first_bytes(path)
        if start.startswith(TIFF_STARTS):
            return _read_tiff(path, frames)
        if start.startswith(PHOTO_STARTS):
            return _read_photo(path)
    raise UnreadableFileError("It is not a PNG, TIFF or GIF mask, nor an annotation file.")


def read_note(path: Path) -> dict[str, Any]:
    """What Dubito wrote into a mask, read without decoding it. Empty for any other file."""
    with explained_failures():
        start, text = first_bytes(path), ""
        if start.startswith(TIFF_STARTS):
            with tifffile.TiffFile(path) as file:
                text = file.pages.first.description
        elif start.startswith(PHOTO_STARTS):
            with open_picture(path) as picture:
                text = str(picture.info.get(NOTE, ""))
        return json.loads(text)[NOTE] if text.startswith(f'{{"{NOTE}":') else {}


def _read_tiff(path: Path, frames: int) -> MaskPicture:
    values = read_planes(path)
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        is_interleaved = page.axes.endswith("S")
        drawn_on = DrawnOn.STORED if page.tags.valueof("Orientation", 1) != 1 else None
    if not is_interleaved and (len(values), values.shape[3]) == (1, frames):
        # Writers take a stack of three or four planes for colour.
        values = values.transpose(3, 1, 2, 0)
    return replace(_from_channels(values, read_note(path)), drawn_on=drawn_on)


def _read_photo(path: Path) -> MaskPicture:
    note = read_note(path)
    with open_picture(path) as picture:
        values = np.atleast_3d(upright(np.asarray(picture), picture))[None]
        if picture.format == "JPEG" and (picture.mode == "CMYK" or 0 < values.max() < 64):
            raise UnreadableFileError("JPEG blurs a mask's values. Save it as PNG or TIFF.")
        if picture.mode == "P":
            colours = np.atleast_3d(upright(np.asarray(picture.convert("RGBA")), picture))[None]
            mask = _from_palette(values[..., 0], colours)
        else:
            mask = _from_channels(values, note)
        if GAP_CHUNK in picture.info:
            gap = int(picture.info[GAP_CHUNK])
            mask = replace(mask, codes=np.where(values[..., 0] == gap, UNPAINTED, mask.codes))
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    return replace(mask, drawn_on=DrawnOn.TURNED if orientation != 1 else None)


def _from_palette(indices: np.ndarray, rgba: np.ndarray) -> MaskPicture:
    """The indices are the numbers, unless a program chose their order by itself."""
    used, first = np.unique(indices, return_index=True)
    entries = rgba.reshape(-1, 4)[first]
    palette = dict(zip(used.tolist(), rgb_codes(entries).tolist(), strict=True))
    is_clear_later = len(used) == 2 and entries[1, 3] == 0
    is_black_later = palette.get(0, 0) != 0 and 0 in palette.values()
    if is_clear_later or is_black_later:
        return _from_channels(rgba, {})
    colours = rgb_codes(rgba)
    if len(used) > 3 and (sharp := sharpened(colours, is_colour=True)) is not colours:
        return MaskPicture(sharp, is_colour=True)
    return MaskPicture(indices.astype(np.int32), palette=palette)


def _from_channels(values: np.ndarray, note: Mapping[str, Any]) -> MaskPicture:
    if values.dtype.kind == "f" and (values != values.round()).any():
        raise UnreadableFileError("It holds fractions. A mask holds whole numbers.")
    if values.min() < 0:
        raise UnreadableFileError("It holds negative values. A mask's values start at 0.")
    if values.shape[3] > 4:
        raise UnreadableFileError(f"It has {values.shape[3]} channels. A mask has one, or colours.")
    alpha = values[..., -1].astype(np.int32) if values.shape[3] in (2, 4) else None
    shades = values if alpha is None else values[..., :-1]
    is_colour = bool((shades != shades[..., :1]).any())
    if is_colour:
        codes = rgb_codes(shades.astype(np.int32) >> (8 if shades.max() > 255 else 0))
    else:
        codes = shades[..., 0].astype(np.int32)
    if note:
        names = {int(number): name for number, name in note.get("classes", {}).items()}
        return MaskPicture(codes, names=names, records=[*map(Record.parsed, note["records"])])
    if alpha is not None and alpha.min() < alpha.max():
        codes, is_colour = _with_alpha(codes, is_colour, alpha)
    is_clear = codes == TRANSPARENT
    if is_clear.any():
        return MaskPicture(codes, is_colour)
    return MaskPicture(sharpened(codes, is_colour), is_colour)


def _with_alpha(codes: np.ndarray, is_colour: bool, alpha: np.ndarray) -> tuple[np.ndarray, bool]:
    """What is clear is 0, unless the alpha channel is all that there is to the mask."""
    levels, counts = np.unique(alpha[alpha > alpha.min()], return_counts=True)
    # A half-clear brush is more opaque where its strokes overlap.
    faintest = min(levels[counts >= counts.sum() / 5], default=levels[-1])
    opaque = 2 * alpha > int(alpha.min()) + int(faintest)
    shown = codes[opaque]
    if not shown.any() or varies_like_a_photograph(shown):
        return np.where(opaque, 255, 0).astype(np.int32), False
    if (shown == shown[0]).all() or shown.all():
        if alpha.min() > 0 and (codes != shown[0]).any():
            return codes, is_colour  # Nothing is clear, so the colours say it all.
        return np.where(opaque, codes, 0), is_colour
    if alpha.min() > 0:
        return codes, is_colour
    return np.where(opaque, codes, TRANSPARENT), is_colour


def not_labelled_value(highest_id: int) -> int:
    """What a class mask holds where nobody has labelled."""
    return 255 if highest_id < 255 else 65535
