"""The small parts of an item on which a mask is checked."""

from math import ceil

from dubito.geometry import Rect
from dubito.images.info import ImageKind
from dubito.study.records import StoredImage
from dubito.study.settings import Settings
from dubito.study.splits.splits import seeded_draw

_SIDE = 112
"""At most, in working pixels. At 0.5 µm that holds about ten nuclei."""
_ACROSS = 4
"""Structures of unknown size get crops of a quarter of the item's side, if that is more."""


def check_crops(settings: Settings, image: StoredImage, level0: Rect, shuffle: float) -> list[Rect]:
    """An item's crops, at level 0 and in a fixed random order. Empty if it is checked whole.

    They tile the item, so that every pixel has the same chance and no two crops overlap. An item
    is checked whole if it is small, or shows anatomy, of which a crop tells little.
    """
    longest = max(level0.reduced(image.downsample).shape)
    is_scan = image.kind is ImageKind.DICOM and image.grid is None
    is_anatomy = settings.preparation.get("whole_side") or (is_scan and settings.preset is None)
    if not settings.spec.has_outlines or is_anatomy or longest <= 1.5 * _SIDE:
        return []
    side = _SIDE if settings.is_of_nuclei else max(_SIDE, longest / _ACROSS)
    crops = level0.split(ceil(side * image.downsample))
    return sorted(crops, key=lambda crop: seeded_draw(settings.seed, shuffle, crop.x, crop.y))
