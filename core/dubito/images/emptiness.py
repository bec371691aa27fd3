"""Telling an empty picture, such as bare glass or an unstained dark field, from any other."""

import cv2
import numpy as np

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
_DARKEST_GLASS = 100
_MIN_CONTRAST_TO_NOISE = 1.5
_DUST = 0.004
"""The share of bright glass that specks may cover."""


def is_empty(pixels: np.ndarray) -> bool:
    """Whether nothing in (rows, columns, channels) stands out from its noise and shading.

    It errs towards "no": one dim nucleus on a dark ground is something.
    """
    if min(pixels.shape[:2]) < _MIN_SIDE:
        return False
    if pixels.dtype == np.uint8 and np.ptp(pixels[::8, ::8].mean((0, 1))) > _MAX_TINT:
        return False
    return all(_is_plain(plane) for plane in np.moveaxis(pixels, 2, 0))


def _is_plain(stored: np.ndarray) -> bool:
    plane = np.nan_to_num(stored.astype(np.float32), copy=False, posinf=0, neginf=0)
    smooth = cv2.medianBlur(cv2.pyrDown(plane), 3)
    blocks = cv2.resize(smooth, (_BLOCKS_ACROSS,) * 2, interpolation=cv2.INTER_AREA)
    noise = float(np.median(abs(np.diff(plane[::8], axis=1))))
    least, dust = 1e-3 * abs(blocks).max(), 0.0
    if stored.dtype == np.uint8:
        is_bright, noise = blocks.mean() > _DARKEST_GLASS, min(noise, _MAX_8_BIT_NOISE)
        least, dust = (_MIN_CONTRAST_ON_GLASS, _DUST) if is_bright else (_MIN_8_BIT_CONTRAST, 0)
    contrast = max(least, _MIN_CONTRAST_TO_NOISE * noise)
    if np.ptp(blocks) > contrast + _MAX_SHADING * abs(blocks).max():
        return False
    return bool((abs(smooth - _shading(blocks, smooth.shape)) > contrast).mean() <= dust)


def _shading(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Mirrored about its outer blocks, a slope of light runs on to the very edge."""
    rows, columns = (np.linspace(0.5, _BLOCKS_ACROSS + 0.5, n, dtype="f4") for n in shape)
    extended = np.pad(blocks, 1, "reflect", reflect_type="odd")
    return cv2.remap(extended, *np.meshgrid(columns, rows), cv2.INTER_LINEAR)
