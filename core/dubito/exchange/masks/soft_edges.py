"""Undoing what resizing, smoothing and JPEG do to a mask: values between its true ones."""

import cv2
import numpy as np
import skimage

from dubito.errors import UnreadableFileError

_MIN_CONTRAST = 16
"""Below it, a few values are more likely classes, however thin, than blur."""
_MIN_FAINT_VALUES = 6
_FLAT_WITHIN = 0.08
_LEVELS_APART = 0.2
"""Both are shares of the mask's contrast."""
_MIN_FLAT_SHARE = 0.25
_MIN_STRAY_SHARE = 0.7
_MAX_OFF_SHARE = 0.35
"""Of the marks' inner pixels, which may lie far from every true value."""
_MIN_LEVEL_PIXELS = 9
_MAX_LEVELS = 12
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
_BLURRED = (
    "Its values are blurred, as resizing or JPEG leaves them, and its classes or objects can no "
    "longer be told apart. If it is a mask, save it again as PNG, without smoothing."
)
_PHOTOGRAPH = "It looks like a picture and not like a mask, since it has no even areas."


def rgb_codes(rgb: np.ndarray) -> np.ndarray:
    """8-bit colours as int32 0xRRGGBB."""
    red, green, blue = (rgb[..., k].astype(np.int32) for k in range(3))
    return red << 16 | green << 8 | blue


def varies_like_a_photograph(values: np.ndarray) -> bool:
    """Of pixels in reading order."""
    is_even = np.count_nonzero(values[1:] == values[:-1]) > len(values) / 2
    return not is_even and len(np.unique(values)) > 32


def sharpened(codes: np.ndarray, is_colour: bool) -> np.ndarray:
    """Each pixel of a blurred mask takes the nearest true value. A sharp mask is returned itself.

    `codes` are int32 (frames, rows, columns).
    """
    plane = codes.reshape(-1, codes.shape[-1])
    present = np.unique(plane)
    shades = _shades(present, is_colour)
    contrast = float(np.ptp(shades, axis=0).max())
    is_faint = contrast < _MIN_CONTRAST
    if len(present) < (_MIN_FAINT_VALUES if is_faint else 4):
        return codes
    if not is_colour and len(present) == present[-1] + 1 > 256:
        return codes  # Only objects are numbered so far without a gap.
    numbered = np.searchsorted(present, plane).astype(np.int32)
    if _stray_share(numbered, len(present), is_faint) < _MIN_STRAY_SHARE:
        return codes
    is_flat = _local_range(shades[numbered]) <= _FLAT_WITHIN * contrast
    if is_flat.mean() < _MIN_FLAT_SHARE and len(present) > 32:
        raise UnreadableFileError(_PHOTOGRAPH)
    levels = _levels(shades, np.bincount(numbered[is_flat], minlength=len(present)), contrast)
    if len(levels) > (_MAX_LEVELS if is_colour else 2):
        raise UnreadableFileError(_BLURRED)
    distances = np.linalg.norm(shades[:, None] - shades[levels], axis=2)
    true = _tidied(shades[levels], contrast)
    true_codes = rgb_codes(true) if is_colour else true[:, 0].astype(np.int32)
    nearest = distances.argmin(axis=1)[numbered]
    is_inner = (_local_range(nearest.astype(np.float32)) == 0) & (nearest > 0)
    is_off = (distances.min(axis=1) > _LEVELS_APART * contrast)[numbered]
    if is_inner.any() and is_off[is_inner].mean() > _MAX_OFF_SHARE:
        raise UnreadableFileError(_PHOTOGRAPH)
    if len(levels) > 2:
        nearest = _without_halos(nearest, len(levels))
    return true_codes[nearest].reshape(codes.shape)


def _shades(codes: np.ndarray, is_colour: bool) -> np.ndarray:
    channels = [codes >> 16, codes >> 8 & 255, codes & 255] if is_colour else [codes]
    return np.stack(channels, axis=-1).astype(np.float32)


def _local_range(picture: np.ndarray) -> np.ndarray:
    spread = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _NEIGHBOURHOOD)
    return np.atleast_3d(spread).max(axis=2)


def _stray_share(numbered: np.ndarray, count: int, must_cling: bool) -> float:
    """Of the values but two: the share that fill no area, and are scattered or cling to others.

    An object, however small, is in one piece and mostly borders on the background.
    """
    is_solid = _local_range(numbered.astype(np.float32)) == 0
    sizes = np.bincount(numbered.ravel(), minlength=count)
    is_thin = np.bincount(numbered[is_solid], minlength=count) < 0.1 * sizes
    if is_thin.sum() < _MIN_STRAY_SHARE * (count - 2):
        return 0
    parts = skimage.measure.label(numbered + 1, connectivity=2)
    value_of_part = np.zeros(parts.max() + 1, np.int32)
    value_of_part[parts] = numbered
    pieces = np.bincount(value_of_part[1:], minlength=count)
    commonest = sizes.argmax()
    marked = np.where(numbered == commonest, np.nan, numbered).astype(np.float32)
    highest = cv2.dilate(np.nan_to_num(marked, nan=-1), _NEIGHBOURHOOD)
    lowest = cv2.erode(np.nan_to_num(marked, nan=count), _NEIGHBOURHOOD)
    clinging = np.bincount(numbered[highest > lowest], minlength=count)
    is_stray = is_thin & ((pieces > 2) & (not must_cling) | (clinging > 0.9 * sizes))
    is_stray[commonest] = False
    return is_stray.sum() / (count - 2)


def _levels(shades: np.ndarray, flat_pixels: np.ndarray, contrast: float) -> list[int]:
    """The places in `shades` of the true values: those of even areas, commonest first."""
    levels: list[int] = []
    left = flat_pixels.astype(float)
    while not levels or (left.sum() >= _MIN_LEVEL_PIXELS and len(levels) <= _MAX_LEVELS):
        best = int(left.argmax())
        is_near = np.abs(shades - shades[best]).max(axis=1) <= _LEVELS_APART * contrast
        if not levels or left[is_near].sum() >= _MIN_LEVEL_PIXELS:
            levels.append(best)
        left[is_near] = 0
    distances = np.abs(shades[:, None] - shades[levels]).max(axis=2).min(axis=1)
    if distances.max() > 0.75 * contrast:
        levels.append(int(distances.argmax()))  # Thin vessels have no even area.
    return levels


def _tidied(levels: np.ndarray, contrast: float) -> np.ndarray:
    """JPEG leaves black at 1 or 2, and white at 253."""
    near = _FLAT_WITHIN * contrast
    return np.where(levels <= near, 0, np.where(np.abs(levels - 255) <= near, 255, levels))


def _without_halos(levels: np.ndarray, count: int) -> np.ndarray:
    """A blend of two colours may be nearest to a third. Each pixel follows its neighbours."""
    votes = [cv2.boxFilter((levels == k).astype(np.float32), -1, (5, 5)) for k in range(count)]
    own = np.choose(levels, votes)
    return np.where(own < 0.3, np.argmax(votes, axis=0), levels)
