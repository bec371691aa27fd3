"""An image as the pictures that a backbone takes: an overview and, if it is large, tiles."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dubito.geometry import Rect
from dubito.images.bit_depth import eight_bit_step
from dubito.images.brightfield import BrightfieldImage, Encoding
from dubito.images.display import Display, render
from dubito.images.info import ImageKind
from dubito.images.scaled import ScaledImage, is_sparse
from dubito.images.tissue import find_tissue
from dubito.models.classification.tta import ENLARGED_SIDE, SIDE
from dubito.steps import Steps
from dubito.study.settings import COARSEST_MICROSCOPY_MPP

_MICROSCOPY_TILES = 36
_DICOM_TILES = 4
_OTHER_TILES = 16
_MAX_ACROSS = 48
_MIN_TISSUE = 0.1
_PIECE_SIDE, _MAX_PIECES = 1024, 64
_CAST_STEPS = 1, 1 / 255, 257
_UNADJUSTED = Display(colour_profile=False)

Cell = tuple[int, int]


@dataclass(frozen=True)
class BackboneInputs:
    rgb: list[np.ndarray]
    """uint8: the overview, then the tiles."""
    grid: Cell
    """Rows and columns."""
    cells: list[Cell]
    """Where each tile lies in the grid."""
    damaged: bool


def take_pictures(image: ScaledImage, most_tiles: int | None) -> Steps[BackboneInputs]:
    image = _in_8_bits(image)
    grid, tiles = _tiles(image, most_tiles or _usual_tiles(image))
    source, rgb, damaged = image.source, [], False
    for level0 in (source.info.bounds, *tiles.values()):
        downsample = max(1, level0.area**0.5 / ENLARGED_SIDE)
        rgb.append(render(source, image.frame, level0.reduced(downsample), downsample, _UNADJUSTED))
        damaged |= bool(source.damage(image.frame, level0, downsample))
        yield
    return BackboneInputs(rgb, grid, list(tiles), damaged)


def _in_8_bits(image: ScaledImage) -> ScaledImage:
    """8-bit values in a wider type as uint8, which is not stretched as deep values are."""
    info = image.source.info
    if info.photograph or info.stains or info.kind is ImageKind.DICOM:
        return image
    if (step := _eight_bit_step(image)) is None:
        return image
    encoding = Encoding(order=tuple(range(info.channels)), step=step)
    source = BrightfieldImage(image.source, encoding)
    source.info = replace(source.info, channels=info.channels)
    return replace(image, source=source)


def _eight_bit_step(image: ScaledImage) -> float | None:
    """From pixels in full detail, since a reduced level holds means."""
    pieces, levels = list(image.source.info.bounds.split(_PIECE_SIDE)), np.empty(0)
    for piece in pieces[:: 1 + len(pieces) // _MAX_PIECES]:
        levels = np.union1d(levels, np.unique(image.source.read_level(image.frame, 0, piece)))
        if len(levels) > 256:
            return None
    # A picture that skips levels, as after equalising, hides its step. So plain casts go first.
    for step in _CAST_STEPS:
        if np.allclose(levels / step, np.rint(levels / step).clip(0, 255), rtol=1e-3, atol=0):
            return step
    return eight_bit_step(levels)


def _usual_tiles(image: ScaledImage) -> int:
    info = image.source.info
    if info.kind is ImageKind.DICOM:
        return _DICOM_TILES
    is_calibrated = info.mpp is not None and info.mpp <= COARSEST_MICROSCOPY_MPP
    return _MICROSCOPY_TILES if is_calibrated or _has_glass(image) else _OTHER_TILES


def _has_glass(image: ScaledImage) -> bool:
    return is_sparse(image.source) or image.source.statistics(image.frame).stained


def _tiles(image: ScaledImage, most: int) -> tuple[Cell, dict[Cell, Rect]]:
    """At the working scale, or the finest coarser one that needs no more tiles, less glass."""
    bounds = image.source.info.bounds
    side = max(SIDE * image.downsample, max(bounds.shape) / _MAX_ACROSS)
    tissue = None
    while True:
        rows, columns = (max(1, round(length / side)) for length in bounds.shape)
        if rows * columns == 1 or most == 1:
            return (1, 1), {}
        height, width = bounds.height // rows, bounds.width // columns
        tiles = {
            (y, x): Rect(bounds.width * x // columns, bounds.height * y // rows, width, height)
            for y, x in product(range(rows), range(columns))
        }
        if _has_glass(image):
            tissue = tissue or find_tissue(image.source, image.frame, side=512)
            tiles = {k: t for k, t in tiles.items() if tissue.share(t) >= _MIN_TISSUE} or tiles
        if len(tiles) <= most:
            return (rows, columns), tiles
        side *= 1.1
