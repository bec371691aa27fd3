"""The scale at which an image is worked on, and the fields that a large one is cut into."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log2

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.emptiness import is_empty
from dubito.images.info import ImageKind
from dubito.images.scaled import is_sparse
from dubito.images.source import ImageSource
from dubito.images.tissue import OVERVIEW_SIDE, find_tissue
from dubito.study.settings import COARSEST_MICROSCOPY_MPP, Settings

MAX_FIELDS = 500_000
SLIDE_MPP = 0.5
"""The finest working scale that a slide sets by itself: that of a 20× scan."""
LONGEST_DICOM_SIDE = 1024
_MIN_TISSUE = 0.01
_COARSEST_CAMERA_MPP = 5
_SURVEYED_SIDE = 1024


@dataclass(frozen=True)
class FieldGrid:
    """Fields of `side` level-0 pixels from the image's corner. Slivers join their neighbours."""

    bounds: Rect
    side: int

    @cached_property
    def xs(self) -> np.ndarray:
        return self._cuts(self.bounds.width)

    @cached_property
    def ys(self) -> np.ndarray:
        return self._cuts(self.bounds.height)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ys) - 1, len(self.xs) - 1

    def field(self, row: int, column: int) -> Rect:
        left, right = self.xs[column : column + 2].tolist()
        top, bottom = self.ys[row : row + 2].tolist()
        return Rect.between(left, top, right, bottom)

    def cells(self, level0: Rect) -> Rect:
        """The columns and rows of the fields that a rectangle touches."""
        inside = level0.clipped(self.bounds)
        if not inside.area:
            return Rect(0, 0, 0, 0)
        rows, columns = self.shape
        return Rect.between(
            min(inside.x // self.side, columns - 1),
            min(inside.y // self.side, rows - 1),
            min(ceil(inside.right / self.side), columns),
            min(ceil(inside.bottom / self.side), rows),
        )

    def fields(self, level0: Rect) -> list[Rect]:
        cells = self.cells(level0)
        rows, columns = range(cells.y, cells.bottom), range(cells.x, cells.right)
        return [self.field(row, column) for row in rows for column in columns]

    def number(self, field: Rect) -> int:
        return (
            field.y // self.side * _count(self.bounds.width, self.side) + field.x // self.side + 1
        )

    def _cuts(self, length: int) -> np.ndarray:
        return np.array([*range(0, _count(length, self.side) * self.side, self.side), length])


def _count(length: int, side: int) -> int:
    return max(1, ceil(length / side - 0.25))


def is_scan(source: ImageSource) -> bool:
    """A colour micrograph is treated alike in DICOM and in any other container."""
    info = source.info
    is_magnified = info.modality in ("GM", "SM") or 0 < (info.mpp or 0) <= _COARSEST_CAMERA_MPP
    return info.kind is ImageKind.DICOM and not (info.photograph and is_magnified)


def first_working_mpp(source: ImageSource, mpp: float | None) -> float | None:
    """The working scale that this image sets, if the study has none yet."""
    if mpp is None or mpp > COARSEST_MICROSCOPY_MPP or is_scan(source):
        return None
    return max(mpp, SLIDE_MPP) if is_sparse(source) else mpp


def downsample_for(source: ImageSource, mpp: float | None, working_mpp: float | None) -> float:
    """Level-0 pixels for each working pixel, in eighths so that fields start on whole pixels."""
    if is_scan(source):
        return ceil(max(source.info.bounds.shape) / LONGEST_DICOM_SIDE)
    if working_mpp is None or mpp is None or mpp > COARSEST_MICROSCOPY_MPP:
        return 1
    ratio = min(max(working_mpp / mpp, 0.25), 128)
    # Scanners differ by a few percent at one magnification, which is not worth a blur.
    halvings = 2.0 ** round(log2(ratio))
    return halvings if abs(ratio / halvings - 1) <= 0.1 else round(8 * ratio) / 8


def grid_for(source: ImageSource, downsample: float, settings: Settings) -> FieldGrid | None:
    """None for an image that is one item."""
    bounds = source.info.bounds
    largest_whole = settings.field_side if is_sparse(source) else settings.whole_up_to
    if (
        not settings.spec.cuts_into_fields
        or is_scan(source)
        or max(bounds.reduced(downsample).shape) <= largest_whole
    ):
        return None
    grid = FieldGrid(bounds, round(settings.field_side * downsample))
    if (count := grid.shape[0] * grid.shape[1] * source.info.frames) > MAX_FIELDS:
        raise UnreadableFileError(
            f"It would make {count:,} fields, and the limit is {MAX_FIELDS:,}. "
            "Use a study with a coarser working scale."
        )
    return grid


def all_places(source: ImageSource, grid: FieldGrid | None) -> dict[tuple[int, Rect], float]:
    """As `places_in`, by frame and rectangle, and measured where that keeps every place."""
    places: dict[tuple[int, Rect], float] = {}
    for frame in range(source.info.frames):
        shares = places_in(source, frame, grid)
        if not (is_sparse(source) or is_scan(source)):
            with suppress(UnreadableFileError):  # It is reported once somebody looks at it.
                shares = _measured(source, frame, list(shares))
        places |= {(frame, rect): share for rect, share in shares.items()}
    return places


def _measured(source: ImageSource, frame: int, places: list[Rect]) -> dict[Rect, float]:
    """The share of tissue is 0 where there is nothing, and otherwise 1 for a whole frame."""
    pixels, downsample = source.overview(frame, _SURVEYED_SIDE)
    tissue = find_tissue(source, frame) if len(places) > 1 else None
    shares = {place: tissue.share(place) if tissue else 1 for place in places}
    return {
        place: 0 if is_empty(pixels[place.reduced(downsample).slices]) else share
        for place, share in shares.items()
    }


def places_in(
    source: ImageSource, frame: int, grid: FieldGrid | None, side: int = OVERVIEW_SIDE
) -> dict[Rect, float]:
    """A frame's items, with their share of tissue. Glass is left out, but some field is kept.

    The tissue is sought in an overview of about `side` pixels.
    """
    if grid is None:
        return {source.info.bounds: 1}
    fields = grid.fields(grid.bounds)
    if not is_sparse(source):
        return dict.fromkeys(fields, 1)
    tissue = find_tissue(source, frame, side)
    shares = {field: share for field in fields if (share := tissue.share(field)) >= _MIN_TISSUE}
    return shares or {fields[len(fields) // 2]: 0}
