"""Knowing a picture again by its pixels, however it was saved."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from dubito.images.bit_depth import eight_bit_step
from dubito.images.info import ImageKind
from dubito.images.source import ImageSource

THUMBNAIL_SIDE = 8
_MAX_WHOLE_PIXELS = 16_000_000
_REDUCED_SIDE = 512
_JPEG_BLOCK = 8
_MAX_BLOCK_ERROR, _MAX_USUAL_BLOCK_ERROR = 6, 1.5
"""In grey levels. JPEG keeps the mean of each block within these, down to a quality of about 30."""
_MAX_ERROR_TO_CONTRAST = 0.5


@dataclass(frozen=True)
class PerceptualHash:
    digest: str | None
    """Equal for equal pixels. None if the picture is too large to read whole, or is blank."""
    thumbnail: bytes | None
    """Of float32 grey levels. None if it is blank, which says nothing about whose it is."""
    is_lossy: bool


def signature_of(source: ImageSource) -> PerceptualHash:
    """A stack is known by its first, middle and last frames."""
    info = source.info
    frames = [_pixels(source, k) for k in sorted({0, info.frames // 2, info.frames - 1})]
    is_whole = info.bounds.area <= _MAX_WHOLE_PIXELS
    # A pack holds slides and large pictures as JPEG, whatever they were.
    is_lossy = source.is_lossy or not is_whole or info.kind is ImageKind.SLIDE
    if all(_is_blank(pixels) for pixels in frames):
        return PerceptualHash(None, None, is_lossy)
    digest = hashlib.sha256()
    for pixels in frames:
        digest.update(np.ascontiguousarray(pixels).data)
    small = _shrunk(_grey(frames[len(frames) // 2]), (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    return PerceptualHash(digest.hexdigest()[:32] if is_whole else None, small.tobytes(), is_lossy)


def allowed_error(grey: np.ndarray) -> float:
    """The root mean square by which compression may change a reduced picture."""
    return min(_MAX_USUAL_BLOCK_ERROR, _MAX_ERROR_TO_CONTRAST * float(grey.std()))


def differ_only_by_compression(one: ImageSource, other: ImageSource) -> bool:
    """Of two images of one size. A mark in a single block tells them apart."""
    first, second = (_grey(_pixels(source, source.info.frames // 2)) for source in (one, other))
    height, width = (max(1, side // _JPEG_BLOCK) for side in first.shape)
    blocks = np.s_[: height * _JPEG_BLOCK, : width * _JPEG_BLOCK]
    first, second = (_shrunk(grey[blocks], (width, height)) for grey in (first, second))
    error = np.abs(first - second)
    return bool(
        error.max() <= _MAX_BLOCK_ERROR and np.sqrt(np.mean(error**2)) <= allowed_error(first)
    )


def _pixels(source: ImageSource, frame: int) -> np.ndarray:
    """A frame in its plainest form: grey if it has no colour, and in 8 bits if it needs no more."""
    bounds = source.info.bounds
    downsample = 1 if bounds.area <= _MAX_WHOLE_PIXELS else max(bounds.shape) / _REDUCED_SIDE
    pixels = source.read(frame, bounds.reduced(downsample), downsample)
    # The middle row rules nearly every coloured picture out, at no cost.
    if pixels.shape[2] == 3 and _is_grey(pixels[len(pixels) // 2]) and _is_grey(pixels):
        pixels = pixels[..., :1]
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    step = eight_bit_step(values)
    return np.rint(values / step).astype(np.uint8) if step else values


def _is_grey(pixels: np.ndarray) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., k]) for k in (1, 2))


def _is_blank(pixels: np.ndarray) -> bool:
    return all((part == pixels[0, 0]).all() for part in (pixels[len(pixels) // 2], pixels))


def _grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 3:
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels.mean(axis=2)


def _shrunk(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(grey.astype(np.float32), size, interpolation=cv2.INTER_AREA)
