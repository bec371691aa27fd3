"""A fluorescence image as a model of nuclei sees it: its nuclear stain as grey, then markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from dubito.geometry import Rect
from dubito.images.fluorescence import RGB, are_named, fluorescence_channels
from dubito.images.nuclear_channel import nuclear_channel
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.images.statistics import Statistics
from dubito.text import folded

GREY_PLANES = 3
"""A network takes grey as red, green and blue. Markers come after those."""

_STATISTICS: WeakKeyDictionary[ImageSource, dict[int, dict[int, Statistics]]] = WeakKeyDictionary()
_LEVELS: WeakKeyDictionary[ImageSource, dict[int, "_Levels"]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Marker:
    """A channel that a model reads besides the nuclear stain."""

    name: str
    """Empty if it is known only by its place among the other channels."""
    min_spread: float
    """So that the noise of an image with no positive cell is not raised to look like signal."""
    dtype: str
    """Of the images that `min_spread` holds for."""


@dataclass(frozen=True)
class _Levels:
    medians: np.ndarray
    spreads: np.ndarray
    dtype: str


class _View(ImageSource):
    def __init__(self, whole: ImageSource, channels: int) -> None:
        super().__init__(replace(whole.info, channels=channels, stains=()), whole.levels)
        self._whole, self.padding = whole, whole.padding

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        return self._whole.damage(frame, level0, downsample)


class _OneChannel(_View):
    """As if the channel were a grey file of its own."""

    def __init__(self, whole: ImageSource, index: int) -> None:
        super().__init__(whole, channels=1)
        self._index = index
        self.model_statistics = _STATISTICS.setdefault(whole, {}).setdefault(index, {})

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        return self._whole.read_level(frame, level, rect)[..., [self._index]]


class _WithMarkers(_View):
    """Of one frame. Each marker is brought to the nuclear stain's level, which then serves all."""

    def __init__(
        self, image: ScaledImage, nuclear: int, markers: Sequence[Marker], grey_planes: int
    ) -> None:
        super().__init__(image.source, grey_planes + len(markers))
        self.info = replace(self.info, photograph=False)
        grey = replace(image, source=_OneChannel(image.source, nuclear)).statistics()
        self.model_statistics[image.frame], levels = grey, _levels_of(image)
        self._indices = [nuclear] * self.info.channels
        self._gains = np.ones(self.info.channels, np.float32)
        self._offsets = np.zeros(self.info.channels, np.float32)
        indices = _marker_indices(image.source, nuclear, markers)
        for plane, (marker, index) in enumerate(zip(markers, indices, strict=True), grey_planes):
            self._gains[plane], self._offsets[plane] = 0, grey.median
            if index is not None:
                floor = marker.min_spread if marker.dtype == levels.dtype else 0
                gain = grey.spread / (max(levels.spreads[index], floor) or np.inf)
                self._indices[plane], self._gains[plane] = index, gain
                self._offsets[plane] -= gain * levels.medians[index]

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        stored = self._whole.read_level(frame, level, rect)
        return stored.take(self._indices, axis=2) * self._gains + self._offsets


def nuclear_view(
    image: ScaledImage,
    choice: str | None,
    markers: Sequence[Marker] = (),
    grey_planes: int = GREY_PLANES,
) -> ScaledImage:
    """One grey channel or, with `markers`, that in `grey_planes` and then each marker.

    An image with no nuclear channel to choose, and one that is such a view, stay as they are.
    """
    found = None if isinstance(image.source, _View) else nuclear_channel(image.source, choice)
    if found is None:
        return image
    if not markers:
        return replace(image, source=_OneChannel(image.source, found.index))
    return replace(image, source=_WithMarkers(image, found.index, markers, grey_planes))


def markers_in(image: ScaledImage, choice: str | None) -> list[Marker]:
    """Its other channels, each of which keeps at least half of the spread that it has here."""
    if (found := nuclear_channel(image.source, choice)) is None:
        return []
    names, levels = _names(image.source), _levels_of(image)
    return [
        Marker(name if are_named(names) else "", float(levels.spreads[index]) / 2, levels.dtype)
        for index, name in enumerate(names)
        if index != found.index
    ]


def go_by_name(markers: Sequence[Marker], others: Sequence[Marker]) -> bool:
    """Whether two lists of markers are matched by their names, and not by their order."""
    return all(any(marker.name for marker in each) for each in (markers, others))


def lacks_markers(source: ImageSource, choice: str | None, markers: Sequence[Marker]) -> bool:
    """Whether it has channels, but not one of the markers."""
    found = nuclear_channel(source, choice) if markers else None
    return found is not None and set(_marker_indices(source, found.index, markers)) == {None}


def _marker_indices(
    source: ImageSource, nuclear: int, markers: Sequence[Marker]
) -> list[int | None]:
    names = _names(source)
    if are_named(names) and any(marker.name for marker in markers):
        by_name = {folded(name): index for index, name in enumerate(names)}
        return [by_name.get(folded(marker.name)) for marker in markers]
    others = (index for index in range(len(names)) if index != nuclear)
    return [next(others, None) for _ in markers]


def _names(source: ImageSource) -> tuple[str, ...]:
    return fluorescence_channels(source) or RGB


def _levels_of(image: ScaledImage) -> _Levels:
    """Of every channel from one sample, since a slide is slow to read."""
    known = _LEVELS.setdefault(image.source, {})
    if image.frame not in known:
        sample = image.sample()
        spreads = sample.std(axis=0, dtype=np.float64)
        known[image.frame] = _Levels(np.median(sample, axis=0), spreads, sample.dtype.name)
    return known[image.frame]
