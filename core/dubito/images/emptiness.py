"""Telling an empty picture, such as bare glass or an unstained dark field, from any other."""

from typing import NamedTuple

import cv2
import numpy as np

from dubito.images.margins import find_margins, with_fringe
from dubito.images.quantiles import median

_MIN_SIDE = 16
_BLOCKS_ACROSS = 8
"""Shading that is this gradual comes from the lamp and the lens."""
_MIN_8_BIT_CONTRAST = 3
_MIN_CONTRAST_ON_GLASS = 8
_MAX_8_BIT_NOISE = 10
_MAX_SHADING = 0.4
"""From the darkest part to the brightest, as a share of the brightest."""
_MAX_TINT = 55
"""Between the channels of an 8-bit picture. Any more is stain, however even it is."""
_LAMP_YELLOW = 30
"""The blue that glass may lack besides."""
_DARKEST_GLASS = 100
_MIN_CONTRAST_TO_NOISE = 1.5
_MIN_STAIN = 0.04
"""Between the shares of each channel's light that an object lets through."""
_MIN_STAINED_AREA, _MIN_GREY_NUCLEUS_AREA, _MAX_SPECK_AREA = 12, 50, 200
"""In pixels."""
_MAX_BLEMISHES = 2
"""Colourless marks larger than a speck, such as a smudge, a scale bar or a coverslip's edge."""
_MAX_DIRT = 0.03
"""The share of glass that colourless marks may cover."""
_MAX_EDGES = 0.15
"""The share of a picture that dirt and the edges of margins may disturb."""


def is_empty(pixels: np.ndarray) -> bool:
    """Whether (rows, columns, channels) shows only noise, shading, and dirt on glass.

    It errs towards "no": one stained nucleus, or one dim nucleus on a dark ground, is something.
    """
    if min(pixels.shape[:2]) < _MIN_SIDE:
        return False
    if pixels.dtype == np.uint8:
        usual = np.array([median(plane) for plane in np.moveaxis(pixels[::8, ::8], 2, 0)])
        if usual.min() > _DARKEST_GLASS and len(usual) in (1, 3):
            red, green, blue = np.broadcast_to(usual, 3)
            tint = np.ptp([red, green, np.clip(green, blue, blue + _LAMP_YELLOW)])
            return bool(tint <= _MAX_TINT) and _is_glass(pixels.repeat(3 // len(usual), axis=2))
        if np.ptp(usual) > _MAX_TINT:
            return False
    return all(_is_plain(plane) for plane in np.moveaxis(pixels, 2, 0))


def _is_glass(rgb: np.ndarray) -> bool:
    noise = min(_noise(rgb), _MAX_8_BIT_NOISE)
    contrast = max(_MIN_CONTRAST_ON_GLASS, _MIN_CONTRAST_TO_NOISE * noise)
    smooth = cv2.GaussianBlur(rgb, (5, 5), 0)
    if (abs(np.diff(smooth[::8, ::8].astype(np.float32), axis=1)) > contrast).mean() > _MAX_EDGES:
        return False
    # Margins are slow to find. Cells in the middle, or clean glass, settle it without them.
    middle = smooth[tuple(slice(side // 4, -side // 4) for side in rgb.shape[:2])]
    is_grey = bool((rgb[..., 0] == rgb[..., 2]).all())
    if _marks_on(middle, contrast, is_grey).has_cell:
        return False
    if _marks_on(smooth, contrast, is_grey).are_only_dirt:
        return True
    margins = with_fringe(find_margins([rgb])[0])
    return 0 < margins.mean() < 1 and _marks_on(smooth, contrast, is_grey, margins).are_only_dirt


class _Marks(NamedTuple):
    has_cell: bool
    are_only_dirt: bool


def _marks_on(
    rgb: np.ndarray, contrast: float, is_grey: bool, margins: np.ndarray | None = None
) -> _Marks:
    margins = np.zeros(rgb.shape[:2], bool) if margins is None else margins
    light = _light(rgb, margins)
    marks = (np.maximum.reduce(cv2.split(cv2.absdiff(rgb, light))) > contrast) & ~margins
    areas = _areas(marks)
    if is_grey:  # With no colour to go by, a speck may be a nucleus.
        has_cell = (areas >= _MIN_GREY_NUCLEUS_AREA).any()
    else:
        stained = np.zeros_like(marks)
        stained[marks] = np.ptp(rgb[marks] / light[marks].clip(1), axis=1) > _MIN_STAIN
        has_cell = (_areas(stained) >= _MIN_STAINED_AREA).any()
    is_clean = (
        np.ptp(light[..., 1]) <= _MAX_SHADING * light[..., 1].max()
        and marks[~margins].mean() <= _MAX_DIRT
        and np.count_nonzero(areas > _MAX_SPECK_AREA) <= _MAX_BLEMISHES
    )
    return _Marks(bool(has_cell), bool(is_clean and not has_cell))


def _light(rgb: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The glass as it would look with nothing on it, and no margins."""
    size = (4 * _BLOCKS_ACROSS,) * 2
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    hidden = cv2.resize(margins.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
    small = cv2.inpaint(small, hidden.astype(np.uint8), 2, cv2.INPAINT_NS)
    return cv2.resize(cv2.medianBlur(small, 9), margins.shape[::-1])


def _areas(mask: np.ndarray) -> np.ndarray:
    return cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]


def _noise(pixels: np.ndarray) -> float:
    return median(cv2.absdiff(pixels[::8, 1:], pixels[::8, :-1]))


def _is_plain(stored: np.ndarray) -> bool:
    plane = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
    smooth = cv2.medianBlur(cv2.pyrDown(plane), 3)
    blocks = cv2.resize(smooth, (_BLOCKS_ACROSS,) * 2, interpolation=cv2.INTER_AREA)
    least, noise = 1e-3 * abs(blocks).max(), _noise(plane)
    if stored.dtype == np.uint8:
        is_bright, noise = blocks.mean() > _DARKEST_GLASS, min(noise, _MAX_8_BIT_NOISE)
        least = _MIN_CONTRAST_ON_GLASS if is_bright else _MIN_8_BIT_CONTRAST
    contrast = max(least, _MIN_CONTRAST_TO_NOISE * noise)
    if np.ptp(blocks) > contrast + _MAX_SHADING * abs(blocks).max():
        return False
    return not (abs(smooth - _shading(blocks, smooth.shape)) > contrast).any()


def _shading(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mirrored about its outer blocks, a slope of light runs on to the very edge."""
    rows, columns = (np.linspace(0.5, _BLOCKS_ACROSS + 0.5, n, dtype="f4") for n in shape)
    extended = np.pad(blocks, 1, "reflect", reflect_type="odd")
    return cv2.remap(extended, *np.meshgrid(columns, rows), cv2.INTER_LINEAR)
