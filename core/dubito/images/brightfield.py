"""Brightfield colour as 8-bit RGB, whatever depth and layout it was stored in.

Files seldom say how they were lit: converters write fluorescence as RGB and colour as three
channels. So where a file is silent, the names of the channels and the pixels themselves decide.
"""

import re
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dubito.geometry import Rect
from dubito.images.bit_depth import eight_bit_step
from dubito.images.boxes import flat
from dubito.images.info import Channel
from dubito.images.margins import filled, with_fringe
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource

_DYES = re.compile(
    r"dapi|hoechst|draq|fitc|tritc|\bcy ?\d|alexa|\baf ?\d{3}|atto|opal|[gryc]fp|cherry|texas"
    r"|rhodamin|phalloidin|fluor",
    re.IGNORECASE,
)
_NUMBERED_MARKER = re.compile(r"(cd|ck) ?\d+\w?|[3-8]\d\d( ?nm)?", re.IGNORECASE)
_PRIMARIES = (
    {"r", "red", "rot", "rouge", "rojo", "rosso"},
    {"g", "green", "grün", "vert", "verde"},
    {"b", "blue", "blau", "bleu", "azul", "blu"},
)
_WHITES = 255, 1023, 4095, 16383, 65535
_FLOAT_OVERSHOOT = 1.25
"""Flat-field correction leaves floats a little above white."""
_DIM_BELOW, _USUAL_WHITE, _DARK_BELOW = 190, 210, 64
"""Of 255, for the brightest values of a picture. Cameras leave some room above the glass."""
_PATCH_SIDE, _PATCHES_ACROSS = 128, 6
_BLANK_CONTRAST = 0.1
_MAX_GLASS = 4
"""As a multiple of the picture's median."""
_PAPER_SIDE, _LETTERING_SIDE = 7, 31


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
_UNDECLARED = (
    _Limits(min_median=0.45, min_position=0.35, max_tail=0.35, min_correlation=0.7),
    _Limits(min_median=0.5, min_position=0.38, max_tail=0.33, min_correlation=0.5),
    _Limits(min_median=0.6, min_position=0.41, max_tail=0.4, min_correlation=0.2),
)
"""The less alike the channels are, as where eosin fills the field, the brighter it must be."""
_DARK = _Limits(min_median=0.65, min_position=0.5, max_tail=0.25, min_correlation=0.5)


@dataclass(frozen=True, kw_only=True)
class Encoding:
    order: tuple[int, ...] = 0, 1, 2
    """The stored channels that are red, green and blue."""
    step: float
    """In stored values, of one 8-bit level."""
    rounding: float = 0.5
    opaque: float = 0
    """The value of a fourth channel, which is alpha, that hides nothing. 0 if there is none."""

    def to_rgb(self, stored: np.ndarray) -> np.ndarray:
        values = (stored[..., self.order] / np.float32(self.step) + self.rounding).clip(0, 255)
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
        self.is_lossy = stored.is_lossy

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        return self._encoding.to_rgb(self._stored.read_level(frame, level, rect))

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        return self._stored.damage(frame, level0, downsample)


def in_colour_if_brightfield(source: ImageSource) -> ImageSource:
    info = source.info
    if info.photograph or info.channels not in (3, 4):
        return source
    if _is_said_to_glow(info.stains):
        return source
    patches = _patches(source)
    opaque = _opaque(patches) if info.channels == 4 else 0
    if opaque is None:
        return source
    sample = _own_pixels(patches)
    sample = (sample[sample[:, 3] > opaque / 2] if opaque else sample)[:, :3]
    # A margin or a hot pixel may be at the top of 16 bits, in a picture that has fewer.
    below_top = sample[(sample < _WHITES[-1]).all(axis=1)]
    values = below_top if below_top.size else sample
    if (white := _white(values)) is None:
        return source
    encoding, named = _encoding(values, white), _named_order(info.stains)
    is_said_rgb = bool(named) or all(stain.is_fluorescent is False for stain in info.stains)
    is_dark = _brightest(values) < _DARK_BELOW * encoding.step
    if not _is_lit_from_behind(sample, white, is_said_rgb, is_dark):
        return source
    order = named or _coloured_order(info.stains) or encoding.order
    return BrightfieldImage(source, replace(encoding, order=order, opaque=opaque))


def brightened(image: ScaledImage) -> ScaledImage | None:
    """8-bit brightfield colour at the usual exposure. None if it is not dim, or is not that."""
    statistics = image.statistics()
    brightest = statistics.usual.high
    is_brightfield = image.source.info.photograph and statistics.coloured
    if not is_brightfield or not 0 < brightest < min(_DIM_BELOW, 2 * statistics.median):
        return None
    encoding = Encoding(step=brightest / _USUAL_WHITE)
    source = BrightfieldImage(image.source, encoding)
    # Measuring a slide again for each of its fields would be slow.
    source.model_statistics[image.frame] = statistics.times(1 / encoding.step)
    return replace(image, source=source)


def _is_said_to_glow(stains: tuple[Channel, ...]) -> bool:
    """By the instrument, by a dye's name, or since each channel is named for its own marker."""
    if any(stain.is_fluorescent or _DYES.search(stain.name) for stain in stains):
        return True
    if not stains or _named_order(stains) or stains[0].is_fluorescent is False:
        return False
    names = [stain.name.lower() for stain in stains[:3] if not stain.name.startswith("Channel ")]
    wordings = {tuple(re.findall("[a-z]{2,}", name)) for name in names}
    return len(wordings) > 1 or any(map(_NUMBERED_MARKER.fullmatch, names))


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


def _own_pixels(patches: list[np.ndarray]) -> np.ndarray:
    """Less black margins, and the paper or letters of a box that are far brighter than glass."""
    blacks = [np.count_nonzero(patch, axis=2) == 0 for patch in patches]
    lit = np.concatenate([p[~black][:, :3] for p, black in zip(patches, blacks, strict=True)])
    ceiling = _MAX_GLASS * np.median(lit) if lit.size else 0
    own = []
    for patch, black, margin in zip(patches, blacks, filled(blacks), strict=True):
        colours = patch[..., :3].astype(np.float32)
        glaring = (colours > ceiling).any(axis=2)
        paper = flat(colours, _PAPER_SIDE) & (glaring | black)
        drawn = glaring & with_fringe(paper, _LETTERING_SIDE)
        own.append(patch[~margin & ~with_fringe(drawn)])
    return np.concatenate(own)


def _opaque(patches: list[np.ndarray]) -> float | None:
    """None if the fourth channel holds a picture of its own."""
    fourth = np.concatenate([patch[..., 3].ravel() for patch in patches])
    return float(fourth.max()) if np.isin(fourth, (0, fourth.max())).mean() > 0.9 else None


def _white(sample: np.ndarray) -> int | None:
    """The least usual full scale that holds the values. Cameras put 12 bits into 16 unmarked."""
    if not sample.size:
        return None
    high = _brightest(sample)
    if sample.dtype.kind == "f":
        return next((w for w in (1, *_WHITES) if high <= w * _FLOAT_OVERSHOOT), None)
    return next(white for white in _WHITES if high <= white)


def _brightest(sample: np.ndarray) -> float:
    return float(np.percentile(sample, 99.9))


def _encoding(sample: np.ndarray, white: int) -> Encoding:
    """A picture that was 8-bit gets its values back. Any other must be neither dim nor clipped."""
    if sample.dtype == np.uint8:
        return Encoding(step=1)
    if step := eight_bit_step(sample):
        return Encoding(step=step)
    high = _brightest(sample)
    if high > 0 and not _DIM_BELOW / 255 <= high / white <= 1:
        return Encoding(step=high / _USUAL_WHITE)
    # Dropping the low bits gives 8-bit values back, whether they were shifted or stretched.
    if white > 255:
        return Encoding(step=(white + 1) / 256, rounding=0)
    return Encoding(step=white / 255)


def _is_lit_from_behind(sample: np.ndarray, white: int, is_said_rgb: bool, is_dark: bool) -> bool:
    shares = (sample / np.float32(white)).clip(0, 1)
    kinds = [_SAID_TO_BE_RGB] if is_said_rgb else _UNDECLARED
    # A camera's dark level can be as near to a white of 10 bits as bare glass is.
    may_be_glass = is_said_rgb or white in (1, _WHITES[-1]) or sample.dtype == np.uint8
    unclipped = shares[(shares < 1).any(axis=1)]
    parts = [shares, unclipped] if len(unclipped) > len(shares) / 4 else [shares]
    return any(
        _fits(part, limits, may_be_glass)
        for part, limits in product(parts, [_DARK] if is_dark else kinds)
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
    words = [set(re.findall("[a-zü]+", stain.name.lower())) for stain in stains[:3]]
    return _order([[bool(names & w) for w in words] for names in _PRIMARIES])


def _coloured_order(stains: tuple[Channel, ...]) -> tuple[int, ...] | None:
    primaries = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    return _order([[stain.colour == colour for stain in stains[:3]] for colour in primaries])


def _order(matches: list[list[bool]]) -> tuple[int, ...] | None:
    """`matches` says of red, green and blue which channels are that."""
    order = tuple(row.index(True) for row in matches if row.count(True) == 1)
    return order if len(set(order)) == 3 else None
