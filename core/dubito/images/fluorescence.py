"""Telling fluorescence from brightfield, and the names of its channels."""

import re
from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.images import planes
from dubito.images.info import ImageKind
from dubito.images.source import ImageSource
from dubito.text import folded

RGB = "Red", "Green", "Blue"
_SAMPLE_SIDE = 256
_BLACK = 10
_DARK_BELOW = 50
_MIN_TAIL = 3
_UNRELATED_BELOW, _ALIKE_FROM = 0.1, 0.5
"""The least correlation of two channels."""
_MIN_BALANCE = 0.3
_MAX_GLASS = 5
"""As a multiple of the median brightness."""
_MIN_COLOURED = 0.01

_KNOWN: WeakKeyDictionary[ImageSource, tuple[bool, bool]] = WeakKeyDictionary()


class MissingChannelError(UnreadableFileError):
    """The image lacks the channel that was asked for."""


def is_fluorescence(source: ImageSource) -> bool:
    """Whether it has separate stains, or is RGB (perhaps grey) with lights on a dark ground."""
    return bool(source.info.stains) or _judged(source)[0]


def fluorescence_channels(source: ImageSource) -> tuple[str, ...]:
    """A name of its own for each channel. Empty for a grey or a brightfield image."""
    if not source.info.stains:
        return RGB if all(_judged(source)) else ()
    names, seen = [], Counter[str]()
    for stain in source.info.stains:
        seen[key := folded(stain.name)] += 1
        names.append(stain.name if seen[key] == 1 else f"{stain.name} ({seen[key]})")
    return tuple(names)


def are_named(names: Sequence[str]) -> bool:
    """Whether they say more than each channel's place."""
    return tuple(names) != RGB and not all(re.fullmatch(r"Channel \d+", name) for name in names)


def find_channel(names: Sequence[str], wanted: str) -> int:
    """The index of a channel, given by its name, its number from 1, or a word of its name."""
    key, keys = folded(wanted), [folded(name) for name in names]
    if key in keys:
        return keys.index(key)
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    word = re.compile(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])")
    matches = [index for index, name in enumerate(keys) if word.search(name)]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(f"{number} “{name}”" for number, name in enumerate(names, 1))
    fault = "several channels called" if matches else "no channel"
    raise MissingChannelError(f"It has {fault} “{wanted}”. Its channels are {listed}.")


def _judged(source: ImageSource) -> tuple[bool, bool]:
    """Of a picture in RGB: whether it glows, and whether its planes differ."""
    info = source.info
    if info.channels != len(RGB) or info.kind is ImageKind.DICOM:
        return False, False
    if source not in _KNOWN:
        sample = source.overview(info.frames // 2, _SAMPLE_SIDE)[0].reshape(-1, 3).astype(float)
        # Deep colour that is brightfield has been made a photograph when it was opened.
        glows = not info.photograph or _glows(sample)
        differs = planes.tint(sample) > (1 if info.photograph else 0)
        lit = np.count_nonzero(planes.brightest(sample) > np.median(sample))
        _KNOWN[source] = glows, bool(differs.sum() > _MIN_COLOURED * lit)
    return _KNOWN[source]


def _glows(rgb: np.ndarray) -> bool:
    """It errs towards brightfield, which may be dim, framed in black or heavily stained.

    Fluorescence is dark, with a long tail of bright pixels. Each dye lights its own places, where
    a stain on glass darkens all three channels and leaves the brightest pixels nearly white.
    """
    is_dark = bool(np.median(rgb) <= _DARK_BELOW)
    lit = planes.chosen(rgb, planes.brightest(rgb) > _BLACK)
    if (planes.tint(lit) > 1).sum() <= _MIN_COLOURED * len(lit):
        return is_dark
    correlation = np.corrcoef(lit.T).min() if lit.std(axis=0).all() else 0
    low, median, high = np.percentile(lit, [0.5, 50, 99.5], axis=0)
    least = _BLACK if correlation < _UNRELATED_BELOW else median / 2
    has_tail = (high - median > _MIN_TAIL * np.maximum(median - low, least)).any()
    if has_tail and correlation < _ALIKE_FROM:
        return True
    has_unlit_channel = high.min() < _MIN_BALANCE * high.max()
    has_lights = high.max() > _MAX_GLASS * median.max()
    return is_dark and bool(correlation < _UNRELATED_BELOW or has_unlit_channel or has_lights)
