"""Which of the pictures in a TIFF is the specimen."""

import re
from math import ceil, sqrt

import cv2
import numpy as np
from tifffile import TiffFile, TiffPageSeries

from dubito.errors import UnreadableFileError
from dubito.images.info import LABEL_PICTURE
from dubito.images.readers.tiff_metadata import COARSEST_PLAIN_MPP, pixel_size

_ALIKE_SERIES_BYTES = 500_000_000
_PREVIEW_FACTOR = 4
"""A picture with so many times fewer pixels than another is taken for its preview."""
_SIDE_PICTURE = re.compile(
    r"(?P<prefix>.*[-_#:/] *|.*\.\w+ +)?(slide[ _]?)?"
    r"((?P<label>label|ma[ck]ro|bar ?code|etikett?e?|[eé]tiquet(te|a)|etichetta)"
    r"|overview|übersicht|thumbnail|preview|vorschau)"
    r"([ _-]?(image|img|picture|photo|area|scan|bild))?[ _#]*(\d*|\d+x\d+.*)",
    re.IGNORECASE,
)
_MAX_LABEL_PIXELS = 16_000_000
_MAX_LABEL_PAGES = 4
_MIN_PAPER, _MIN_PAPER_SHARE, _MIN_INK_SHARE = 0.6, 0.6, 0.0005
_MARK_CONTRAST, _INK_CONTRAST = 0.12, 0.4
_MAX_INK_SPREAD = 1.2
_MIN_STROKE = 12
"""Of a mark's area to the square of its half-width. A disc has π."""
_MAX_PEN = 0.03
"""A stroke's half-width, as a share of the page."""
_WRITING_PIXELS = 1_000_000


def specimen_series(file: TiffFile) -> list[TiffPageSeries]:
    """The first picture of the specimen, and those like it, such as other stage positions."""
    likely = _likely(file)
    if len(likely) == 1:
        return likely
    unwritten = [series for series in likely if not _shows_writing(series)] or likely
    largest = max(map(_area, unwritten))
    first = next(s for s in unwritten if _PREVIEW_FACTOR * _area(s) > largest)
    return alike_series(first, likely)


def may_show_label(file: TiffFile, read: list[TiffPageSeries]) -> bool:
    """Whether taking what is read for the specimen, and not for the slide's label, is a guess."""
    first, likely = read[0], _likely(file)
    if not _could_be_label(first) or (len(likely) == 1 and len(first) == 1):
        return False
    if any(map(_shows_writing, read)):
        return True
    are_unrelated = len(read) > 1 or first.axes[0] == "I"  # Pages that only follow one another.
    if are_unrelated and "S" in first.axes and not _is_micrograph(file, first):
        return True
    return any(
        _area(other) > _area(first)
        or (_PREVIEW_FACTOR * _area(other) > _area(first) and not _shows_writing(other))
        for other in likely
        if other not in read
    )


def alike_series(first: TiffPageSeries, among: list[TiffPageSeries]) -> list[TiffPageSeries]:
    alike = [
        s for s in among if (s.shape, s.axes, s.dtype) == (first.shape, first.axes, first.dtype)
    ]
    fits = len(alike) * first.nbytes <= _ALIKE_SERIES_BYTES and len(first.levels) == 1
    return alike if fits else [first]


def count_unread(file: TiffFile, read: list[TiffPageSeries]) -> int:
    """Other pictures of the specimen: those that are not much smaller, or are at its scale."""
    scale = pixel_size(file, read[0])
    return sum(
        _PREVIEW_FACTOR * _area(other) > _area(read[0])
        or (other.kind == "ome" and all(scale) and pixel_size(file, other) == scale)
        for other in _candidates(file)
    ) - len(read)


def is_one_pyramid(file: TiffFile) -> bool:
    """Whether the specimen comes first, and every other tiled picture is it at a smaller size."""
    first, *others = file.series
    read = specimen_series(file)
    return (
        read[0] is first
        and not (read[1:] or count_unread(file, read) or may_show_label(file, read))
        and not any(other.keyframe.is_tiled and _side_picture(other) for other in others)
    )


def _likely(file: TiffFile) -> list[TiffPageSeries]:
    """By their names and scales."""
    candidates = _candidates(file)
    if len(candidates) == 1:
        return candidates
    return [series for series in candidates if _is_micrograph(file, series)] or candidates


def _could_be_label(series: TiffPageSeries) -> bool:
    return _area(series) <= _MAX_LABEL_PIXELS and len(series) <= _MAX_LABEL_PAGES


def _shows_writing(series: TiffPageSeries) -> bool:
    """Whether a page is even, pale paper with strokes of ink, in any colour and at any depth."""
    if not _could_be_label(series) or not all(series):
        return False
    axes = [series.axes.index(axis) for axis in "YXS" if axis in series.axes]
    pages = np.moveaxis(series.asarray(), axes, range(-len(axes), 0))
    pages = pages.reshape(
        -1, series.sizes["height"], series.sizes["width"], series.sizes.get("sample", 1)
    )
    step = ceil(sqrt(_area(series) / _WRITING_PIXELS))
    return any(_is_writing(page[::step, ::step, :3].astype(np.float32)) for page in pages)


def _is_writing(page: np.ndarray) -> bool:
    paper = np.median(page[::3, ::3], axis=(0, 1))
    if not paper.max() > _MIN_PAPER * page.max() > 0:
        return False
    contrast = abs(page - paper).max(axis=2) / paper.max()
    marks, ink = contrast > _MARK_CONTRAST, contrast > _INK_CONTRAST
    if marks.mean() > 1 - _MIN_PAPER_SHARE or ink.mean() <= max(_MIN_INK_SHARE, marks.mean() / 3):
        return False
    # Stained tissue may be as dark, but its shades vary, and it is round or broad.
    if np.percentile(contrast[ink], 95) > _MAX_INK_SPREAD * np.percentile(contrast[ink], 70):
        return False
    depths = cv2.distanceTransform(marks.astype(np.uint8), cv2.DIST_L2, 3)
    count, parts = cv2.connectedComponents(marks.astype(np.uint8))
    radii, areas = np.zeros(count), np.bincount(parts[marks], minlength=count)
    np.maximum.at(radii, parts[marks], depths[marks])
    is_stroke = (areas > _MIN_STROKE * radii**2) & (radii < _MAX_PEN * max(marks.shape))
    return bool(is_stroke[parts[ink]].mean() > 0.5)


def _candidates(file: TiffFile) -> list[TiffPageSeries]:
    """An overview counts where there is nothing else. So does a name such as "cd3_label"."""
    named = [(series, _side_picture(series)) for series in file.series]
    found = [series for series, match in named if not match] or [
        series for series, match in named if match and (match["prefix"] or not match["label"])
    ]
    if not found:
        raise UnreadableFileError(LABEL_PICTURE)
    return found


def _side_picture(series: TiffPageSeries) -> re.Match[str] | None:
    names = [series.name]
    if series.kind != "ome":
        names += series.keyframe.description.splitlines()[:2]
    return next(filter(None, (_SIDE_PICTURE.fullmatch(n.strip()[:200]) for n in names)), None)


def _is_micrograph(file: TiffFile, series: TiffPageSeries) -> bool:
    return 0 < (pixel_size(file, series)[0] or 0) <= COARSEST_PLAIN_MPP


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength
