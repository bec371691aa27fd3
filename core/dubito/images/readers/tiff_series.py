"""Which of the pictures in a TIFF is the specimen."""

import re

from tifffile import TiffFile, TiffPageSeries

from dubito.errors import UnreadableFileError
from dubito.images.info import LABEL_PICTURE
from dubito.images.readers.tiff_metadata import COARSEST_PLAIN_MPP, pixel_size

_ALIKE_SERIES_BYTES = 500_000_000
_PREVIEW_FACTOR = 4
"""A picture with so many times fewer pixels than another is taken for its preview."""
_SIDE_PICTURE = re.compile(
    r"(?P<prefix>.*[-_#:/] *|.*\.\w+ +)?(slide[ _]?)?"
    r"((?P<label>label|macro|barcode)|overview|thumbnail|preview)"
    r"([ _]?(image|picture))?[ _#]*(\d*|\d+x\d+.*)",
    re.IGNORECASE,
)


def specimen_series(file: TiffFile) -> list[TiffPageSeries]:
    """The first picture of the specimen, and those like it, such as other stage positions."""
    likely = candidates = _candidates(file)
    if len(candidates) > 1:
        likely = [s for s in candidates if _is_micrograph(file, s)] or candidates
    largest = max(map(_area, likely))
    first = next(s for s in likely if _PREVIEW_FACTOR * _area(s) > largest)
    return alike_series(first, candidates)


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
        and not (read[1:] or count_unread(file, read))
        and not any(other.keyframe.is_tiled and _side_picture(other) for other in others)
    )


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
