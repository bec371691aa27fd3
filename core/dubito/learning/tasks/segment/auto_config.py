"""Choosing scale, normalisation and augmentation from the images and their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage, special

from dubito.editing.raster import classes_in, resized
from dubito.geometry import Rect
from dubito.images.info import ImageKind
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.quantify.objects import touching
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study

MAX_SURVEYED = 24
"""The choice rests on the first labels, so that it settles."""
WHOLE_SIDE = 128
_SURVEY_SIDE = 512
_BRIGHT = 100
_SHRINK_FROM_RADIUS = {4: 96, 2: 32}
_LONG = 400
_SHRINK_LONG_FROM_RADIUS = 7
"""A tree of vessels is followed better from farther off, if its trunk is this thick."""
_ANATOMY_SHARE = 0.04
"""A structure whose inner radius is this share of the image needs all of the image in sight."""
_SMALL_RADIUS = 3
_SMALLEST_OF_SMALL_OBJECTS = 3
_OFF_CENTRE = 0.08
_MIN_FOR_PLACES = 3
_BY_CHANCE = 0.0005
_MIN_FOR_NO_PLACES = 8


@dataclass(frozen=True)
class Traits:
    """Of one labelled item."""

    coloured: bool
    bright: bool
    is_field: bool
    is_scan: bool
    side: int
    radius: float | None
    """Of the largest disc within the usual part of its thinnest class. Strokes do not show it."""
    length: float
    """Of the usual part of its most compact class."""
    centres: dict[int, tuple[float, float]]
    """Of each class, from the item's centre, as shares of its sides."""
    objects_touch: bool


def traits_of(study: Study, label: CurrentLabel) -> Traits:
    item = study.items.get(label.item_id)
    statistics, side = study.image_of(item).statistics(), max(item.working.shape)
    pixel = max(1, side / _SURVEY_SIDE)
    small = Rect.of_shape(item.working.shape).reduced(pixel)
    raster = resized(study.labels.raster(label.revision_id), small.shape)
    masks = {k: raster == k for k in classes_in(raster) if k}
    is_whole = bool(masks) and (raster >= 0).mean() > 0.8
    objects = study.labels.objects(label.revision_id)
    sizes = [_usual_size(mask) for mask in masks.values()] if is_whole else [(0, 0)]
    radius, length = pixel * np.min(sizes, axis=0)
    return Traits(
        coloured=statistics.coloured,
        bright=statistics.median > _BRIGHT,
        is_field=item.image.grid is not None,
        is_scan=item.image.kind is ImageKind.DICOM,
        side=side,
        radius=radius if is_whole else None,
        length=length,
        centres={
            k: tuple(np.argwhere(mask).mean(0) / mask.shape - 0.5) for k, mask in masks.items()
        },
        objects_touch=objects is not None and bool(touching(objects).any()),
    )


def choose_preparation(
    traits: Sequence[Traits], fixed: Mapping[str, Any], earlier: Preprocessing | None = None
) -> Preprocessing:
    """`fixed` is what a preset has settled. Objects go on being parted as they were `earlier`."""
    earlier = earlier or Preprocessing()
    colour = [t.bright for t in traits if t.coloured]
    stained = 2 * sum(colour) >= len(colour)
    has_places = _has_places(traits)
    chosen: dict[str, Any] = {
        "keep_colours": stained,
        "vary_stains": stained and bool(colour),
        "mirror": not (has_places or _may_be_anatomy(traits)),
        "core_below": earlier.core_below,
        "discounts_doubt": earlier.discounts_doubt,
        **fixed,
        "separate": fixed.get("separate", earlier.separate or any(t.objects_touch for t in traits)),
    }
    sized = [(t.radius, t.radius / t.side, t.length) for t in traits if t.radius is not None]
    is_free = not {"shrink", "whole_side"} & fixed.keys()
    if is_free and not sized and has_places and not chosen["mirror"]:
        chosen["whole_side"] = WHOLE_SIDE
    elif is_free and sized:
        radius, share, length = np.median(sized, axis=0)
        if not chosen["mirror"] and share >= _ANATOMY_SHARE:
            chosen["whole_side"] = WHOLE_SIDE
        else:
            fitting = (shrink for shrink, least in _SHRINK_FROM_RADIUS.items() if radius >= least)
            is_tree = length >= _LONG and radius >= _SHRINK_LONG_FROM_RADIUS
            chosen["shrink"] = next(fitting, 2 if is_tree else 1)
    if sized and min(radius for radius, *_ in sized) < _SMALL_RADIUS:
        chosen["smallest_object"] = _SMALLEST_OF_SMALL_OBJECTS
    return Preprocessing(**chosen)


def _may_be_anatomy(traits: Sequence[Traits]) -> bool:
    """A scan, or grey images of several classes that are too few to show where those lie."""
    whole = [t for t in traits if not t.is_field]
    several = len({k for t in whole for k in t.centres}) > 1
    is_open = len(whole) < _MIN_FOR_NO_PLACES and not any(t.coloured for t in whole)
    return (several and is_open) or any(t.is_scan for t in traits)


def _has_places(traits: Sequence[Traits]) -> bool:
    """Whether a class keeps to its own side of the image, as a lung does, by a t-test."""
    whole = [t for t in traits if not t.is_field]
    for class_id in {k for t in whole for k in t.centres}:
        centres = np.array([t.centres[class_id] for t in whole if class_id in t.centres])
        if (count := len(centres)) >= _MIN_FOR_PLACES:
            deviations = max(1.5, special.stdtrit(count - 1, 1 - _BY_CHANCE) / count**0.5)
            least = np.maximum(_OFF_CENTRE, deviations * centres.std(0, ddof=1))
            if (abs(centres.mean(0)) > least).any():
                return True
    return False


def _usual_size(mask: np.ndarray) -> tuple[float, float]:
    """Medians, over its pixels, of the inner radius and length of the part that each lies in."""
    padded = np.pad(mask, 1)
    parts, count = ndimage.label(padded, np.ones((3, 3)))
    radii, owners = np.zeros(count + 1), parts[padded]
    np.maximum.at(radii, parts, ndimage.distance_transform_edt(padded))
    lengths = np.array([0, *(max(parts[box].shape) for box in ndimage.find_objects(parts))])
    return float(np.median(radii[owners])), float(np.median(lengths[owners]))
