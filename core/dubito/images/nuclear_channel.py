"""Which channel of a fluorescence image holds the nuclear stain."""

import re
from dataclasses import dataclass
from enum import StrEnum
from weakref import WeakKeyDictionary

from dubito.images.channel_choice import AUTO
from dubito.images.fluorescence import (
    RGB,
    MissingChannelError,
    find_channel,
    fluorescence_channels,
)
from dubito.images.nuclear_pattern import nuclear_scores
from dubito.images.source import ImageSource
from dubito.text import folded

_NUCLEAR_NAMES = tuple(
    re.compile(rf"(?<![a-z])(?:{pattern})")
    for pattern in (
        r"dapi|ho?echst|h ?33(?:342|258)|nuc ?blue",
        r"draq|syto|(?:to|yo)-?pro|toto|propidium|7-?aad|red ?dot|nuc ?(?:red|green|spot|light)",
        r"h2b|dna(?![a-z]|[- ]?pk)|ir ?19[13]|19[13] ?ir|iridium|intercalator|h(?:a?e|ä)matoxylin",
        r"nucle(?:i|us|ar)(?![a-z])|(?:nuc|pi|hh3)(?![a-z0-9])|histone[ _-]?h3(?![a-z0-9])",
    )
)
"""The surest first."""
_MODIFIED = re.compile(r"phospho|^p[- ]?histone")
_BLUE = 0, 0, 255
_BLUE_ADVANTAGE = 3
"""Blue is the usual colour for nuclei, and gives way only to a far likelier channel."""
_FIRST_ADVANTAGE = 1.1


class ChannelSource(StrEnum):
    """How the nuclear channel came to be known, in words that follow its name."""

    CHOSEN = "as chosen"
    NAME = "by its name"
    COLOUR = "as the blue channel"
    PATTERN = "since it looks most like nuclei"


@dataclass(frozen=True)
class NuclearChannel:
    index: int
    name: str
    source: ChannelSource


_FOUND: WeakKeyDictionary[ImageSource, NuclearChannel] = WeakKeyDictionary()


def nuclear_channel(source: ImageSource, choice: str | None) -> NuclearChannel | None:
    """None if there is nothing to choose from, as in a grey or a brightfield image.

    Raises MissingChannelError if the image has channels, and the chosen one is not among them.
    """
    if choice is None:
        return None
    names = fluorescence_channels(source)
    if not names and source.info.channels == len(RGB) and choice.title() in RGB:
        # One colour of a brightfield section would give a score that means nothing.
        names = () if source.statistics(0).stained else RGB
    if not names:
        return None
    if choice != AUTO:
        index = find_channel(names, choice)
        return NuclearChannel(index, names[index], ChannelSource.CHOSEN)
    if source not in _FOUND:
        index, how = _detected(source, names)
        _FOUND[source] = NuclearChannel(index, names[index], how)
    return _FOUND[source]


def require_channel(source: ImageSource, choice: str | None) -> None:
    """For a choice that is made for this very image, and so must not be passed over."""
    if choice in (None, AUTO) or nuclear_channel(source, choice):
        return
    if source.info.channels > 1:
        raise MissingChannelError(
            f"It has no channel “{choice}”, because it is no fluorescence image with separate "
            "stains. To take one colour of a dark picture, give “Red”, “Green” or “Blue”."
        )
    find_channel(["Channel 1"], str(choice))


def _detected(source: ImageSource, names: tuple[str, ...]) -> tuple[int, ChannelSource]:
    keys = [folded(name) for name in names]
    for pattern in _NUCLEAR_NAMES:
        for index, key in enumerate(keys):
            if pattern.search(key) and not _MODIFIED.search(key):
                return index, ChannelSource.NAME
    scores = nuclear_scores(source)
    scores[0] *= _FIRST_ADVANTAGE
    colours = [stain.colour for stain in source.info.stains] or [None] * len(keys)
    for index, (key, colour) in enumerate(zip(keys, colours, strict=True)):
        if (key == "blue" or colour == _BLUE) and _BLUE_ADVANTAGE * scores[index] >= scores.max():
            return index, ChannelSource.COLOUR
    return int(scores.argmax()), ChannelSource.PATTERN
