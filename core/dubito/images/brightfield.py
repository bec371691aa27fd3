"""Brightfield colour as 8-bit RGB, whatever depth and layout it was stored in.

Files seldom say how they were lit: converters write fluorescence as RGB and colour as three
channels. So the names of the channels and the pixels themselves decide.
"""

import re
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dubito.geometry import Rect
from dubito.images.info import Channel
from dubito.images.margins import filled
from dubito.images.source import ImageSource

_DYES = re.compile(
    r"dapi|hoechst|draq|fitc|tritc|\bcy ?\d|alexa|\baf ?\d{3}|atto|opal|[gryc]fp|cherry|texas"
    r"|rhodamin|phalloidin|fluor",
    re.IGNORECASE,
)
_PRIMARIES = "red", "green", "blue"
_WHITES = 255, 1023, 4095, 16383, 65535
_FLOAT_OVERSHOOT = 1.25
"""Flat-field correction leaves floats a little above white."""
_PATCH_SIDE, _PATCHES_ACROSS = 128, 6
_BLANK_CONTRAST = 0.1


@dataclass(frozen=True)
class _Limits:
    """What a brightfield picture keeps to. Fluorescence is dark, with a long bright tail."""

    min_median: float
    """As a share of the brightest values."""
    min_position: float
    """Of the median, between the darkest values and the brightest."""
    max_tail: float
    """The share of that range which the brightest tenth of the pixels takes."""
    min_correlation: float
    """Of any two channels. A stain darkens all three, where each dye has its own places."""


_SAID_TO_BE_RGB = _Limits(min_median=0.3, min_position=0.25, max_tail=0.45, min_correlation=0.1)
_UNDECLARED = _Limits(min_median=0.45, min_position=0.35, max_tail=0.33, min_correlation=0.5)


@dataclass(frozen=True)
class Encoding:
    order: tuple[int, ...]
    """The stored channels that are red, green and blue."""
    white: int
    opaque: float = 0
    """The value of a fourth channel, which is alpha, that hides nothing. 0 if there is none."""

    def to_rgb(self, stored: np.ndarray) -> np.ndarray:
        values = stored[..., self.order].astype(np.float32)
        # Dropping the low bits gives 8-bit values back, whether they were shifted or stretched.
        values = values * 255 + 0.5 if self.white == 1 else values * (256 / (self.white + 1))
        if self.white == 255:
            values += 0.5
        values = values.clip(0, 255)
        if self.opaque:
            values += (255 - values) * (1 - (stored[..., 3:] / np.float32(self.opaque)).clip(0, 1))
        return np.ascontiguousarray(values, np.uint8)


class BrightfieldImage(ImageSource):
    def __init__(self, stored: ImageSource, encoding: Encoding) -> None:
        info = replace(stored.info, channels=3, photograph=True, stains=())
        super().__init__(info, stored.levels)
        self._stored, self._encoding = stored, encoding
        pixel = stored.read_level(0, 0, Rect(0, 0, 1, 1))
        self.was_8_bit_rgb = pixel.dtype == np.uint8 and stored.info.channels == 3
        self.nbytes, self.colour_profile = stored.nbytes, stored.colour_profile

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        return self._encoding.to_rgb(self._stored.read_level(frame, level, rect))

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        return self._stored.damage(frame, level0, downsample)


def in_colour_if_brightfield(source: ImageSource) -> ImageSource:
    info = source.info
    if info.photograph or info.channels not in (3, 4):
        return source
    if any(_DYES.search(stain.name) for stain in info.stains):
        return source
    patches = _patches(source)
    opaque = _opaque(patches) if info.channels == 4 else 0
    if opaque is None:
        return source
    unscanned = filled([np.count_nonzero(patch, axis=2) == 0 for patch in patches])
    sample = np.concatenate([patch[~mask] for patch, mask in zip(patches, unscanned, strict=True)])
    sample = (sample[sample[:, 3] > opaque / 2] if opaque else sample)[:, :3]
    white = _white(sample)
    named = _named_order(info.stains)
    if white is None or not _is_lit_from_behind(sample, white, bool(named or not info.stains)):
        return source
    order = named or _coloured_order(info.stains) or (0, 1, 2)
    return BrightfieldImage(source, Encoding(order, white, opaque))


def _patches(source: ImageSource) -> list[np.ndarray]:
    """Of the coarsest level: all of it, or squares from all over it."""
    frame, level = source.info.frames // 2, len(source.levels) - 1
    bounds = source.levels[level].bounds
    if bounds.area <= (_PATCH_SIDE * _PATCHES_ACROSS) ** 2:
        return [source.read_level(frame, level, bounds)]
    ys, xs = (
        np.linspace(0, max(0, side - _PATCH_SIDE), _PATCHES_ACROSS, dtype=int).tolist()
        for side in bounds.shape
    )
    squares = (Rect(x, y, _PATCH_SIDE, _PATCH_SIDE) for y, x in product(ys, xs))
    return [source.read_level(frame, level, square.clipped(bounds)) for square in squares]


def _opaque(patches: list[np.ndarray]) -> float | None:
    """None if the fourth channel holds a picture of its own."""
    fourth = np.concatenate([patch[..., 3].ravel() for patch in patches])
    return float(fourth.max()) if np.isin(fourth, (0, fourth.max())).mean() > 0.9 else None


def _white(sample: np.ndarray) -> int | None:
    """The least usual full scale that holds the values. Cameras put 12 bits into 16 unmarked."""
    if not sample.size:
        return None
    is_float = sample.dtype.kind == "f"
    # A margin or a hot pixel may be at the top of 16 bits, in a picture that has fewer.
    values = sample[(sample < _WHITES[-1]).all(axis=1)]
    high = np.percentile(values if values.size else sample, 99.9)
    if is_float:
        return next((w for w in (1, *_WHITES) if high <= w * _FLOAT_OVERSHOOT), None)
    return next(white for white in _WHITES if high <= white)


def _is_lit_from_behind(sample: np.ndarray, white: int, is_said_rgb: bool) -> bool:
    shares = (sample / np.float32(white)).clip(0, 1)
    limits = _SAID_TO_BE_RGB if is_said_rgb else _UNDECLARED
    # A camera's dark level can be as near to a white of 10 bits as bare glass is.
    may_be_glass = is_said_rgb or white in (1, _WHITES[-1]) or sample.dtype == np.uint8
    unclipped = shares[(shares < 1).any(axis=1)]
    return _fits(shares, limits, may_be_glass) or (
        len(unclipped) > len(shares) / 4 and _fits(unclipped, limits, may_be_glass)
    )


def _fits(shares: np.ndarray, limits: _Limits, may_be_glass: bool) -> bool:
    low, median, upper, high = np.percentile(shares.mean(axis=1), [0.5, 50, 90, 99.5])
    span = high - low
    if median - low < limits.min_position * span or high - upper > limits.max_tail * span:
        return False
    if may_be_glass and span < _BLANK_CONTRAST * high and median > 0.5:
        return True
    is_grey = (shares == shares[:, :1]).all()
    if is_grey or median < limits.min_median * high or not np.ptp(shares, axis=0).all():
        return False
    return bool(np.corrcoef(shares.T).min() > limits.min_correlation)


def _named_order(stains: tuple[Channel, ...]) -> tuple[int, ...] | None:
    words = [set(re.findall("[a-z]+", stain.name.lower())) for stain in stains[:3]]
    return _order([[name in w or name[0] in w for w in words] for name in _PRIMARIES])


def _coloured_order(stains: tuple[Channel, ...]) -> tuple[int, ...] | None:
    primaries = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    return _order([[stain.colour == colour for stain in stains[:3]] for colour in primaries])


def _order(matches: list[list[bool]]) -> tuple[int, ...] | None:
    """`matches` says of red, green and blue which channels are that."""
    order = tuple(row.index(True) for row in matches if row.count(True) == 1)
    return order if len(set(order)) == 3 else None
