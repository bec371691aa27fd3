"""Which channels of fluorescence a model reads besides the nuclear stain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.images.channel_views import Marker, go_by_name, markers_in
from dubito.images.info import MAX_CHANNELS
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.steps import Steps
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.text import folded

_MAX_SURVEYED = 12


def needs_markers(class_ids: Sequence[int]) -> bool:
    """One class is found by the nuclear stain alone, so that its model suits any panel."""
    return len(class_ids) > 2


def markers_for(
    study: Study, labels: Sequence[CurrentLabel], config: SegmenterConfig
) -> Steps[tuple[Marker, ...]]:
    """Those that the model has, which keep their inputs, and then any new ones of these labels."""
    if config.nuclear_channel is None or not needs_markers(config.class_ids):
        return config.markers
    markers = list(config.markers)
    seen: list[list[Marker]] = [[] for _ in markers]
    for number in np.linspace(0, len(labels) - 1, min(len(labels), _MAX_SURVEYED), dtype=int):
        with suppress(UnreadableFileError):
            image = study.image_of(study.items.get(labels[number].item_id))
            theirs = markers_in(image, config.nuclear_channel)
            by_name, names = go_by_name(markers, theirs), [folded(m.name) for m in markers]
            for place, marker in enumerate(theirs):
                if by_name:
                    key = folded(marker.name)
                    place = names.index(key) if key in names else len(markers)
                if place == len(markers):
                    markers.append(marker)
                    seen.append([])
                seen[place].append(marker)
        yield
    known = len(config.markers)
    return (*config.markers, *map(_usual, seen[known:MAX_CHANNELS]))


def _usual(alike: list[Marker]) -> Marker:
    first = alike[0]
    return replace(first, min_spread=median(m.min_spread for m in alike if m.dtype == first.dtype))
