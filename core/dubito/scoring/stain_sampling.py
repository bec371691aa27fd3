"""The pixels that a slide's white and its stains are estimated from."""

from collections.abc import Sequence
from random import Random

import numpy as np

from dubito.geometry import Rect
from dubito.images.fluorescence import is_fluorescence
from dubito.images.margins import find_margins, with_fringe
from dubito.images.planes import chosen
from dubito.images.scaled import SPARSE_ABOVE_PIXELS, ScaledImage, is_sparse
from dubito.images.trimmed import TrimmedImage, trim_of
from dubito.quantify.microarray.cores import Core
from dubito.quantify.stain_estimation import estimate
from dubito.quantify.stains import Stains
from dubito.scoring.ink import ink_in

_PATCHES, _PATCH_SIDE = 24, 256
_INNER = 0.85
"""Of a core's radius."""


def stains_in(
    image: ScaledImage, fields: Sequence[Rect], core: Core | None = None
) -> Stains | None:
    """None for an image that is no brightfield colour picture. The rest is as below."""
    info = image.source.info
    if info.channels != 3 or not info.photograph or is_fluorescence(image.source):
        return None
    return estimate(stain_sample(image, fields, core)) if image.statistics().coloured else None


def stain_sample(image: ScaledImage, fields: Sequence[Rect], core: Core | None) -> np.ndarray:
    """uint8 (n, 3), with no margin or ink in it. `fields` are at level 0, and in random order.

    Of a core it holds only what lies well inside the circle, and so none of the glass around it.
    """
    if core is not None and (places := _places_in(image, core)):
        patches, kept = [image.read(place) for place in places], list(places.values())
    else:
        patches = _of_slide(image, fields) if is_sparse(image.source) else [_of_picture(image)]
        kept = [~with_fringe(margins) for margins in find_margins(patches)]
    clean = [
        k & ~ink_in(image, p, may_have_eosin=False) for p, k in zip(patches, kept, strict=True)
    ]
    kept = clean if any(mask[::2, ::2].any() for mask in clean) else kept
    return np.concatenate(
        [chosen(p[::2, ::2], k[::2, ::2]) for p, k in zip(patches, kept, strict=True)]
    )


def _places_in(image: ScaledImage, core: Core) -> dict[Rect, np.ndarray]:
    """Patches from all over it, each with the bools of what lies inside."""
    x, y, radius = np.divide(core.circle, image.downsample)
    places = list(core.bounds.reduced(image.downsample).clipped(image.bounds).split(_PATCH_SIDE))
    found = {}
    for place in Random(0).sample(places, min(len(places), _PATCHES)):
        rows, columns = np.ogrid[place.slices]
        if (is_inside := np.hypot(columns - x, rows - y) < _INNER * radius)[::2, ::2].any():
            found[place] = is_inside
    return found


def _of_slide(image: ScaledImage, fields: Sequence[Rect]) -> list[np.ndarray]:
    places = [field.reduced(image.downsample) for field in fields[:_PATCHES]]
    if len(fields) >= _PATCHES:
        places = [Rect(p.x, p.y, _PATCH_SIDE, _PATCH_SIDE).clipped(p) for p in places]
    return [image.read(place) for place in places]


def _of_picture(image: ScaledImage) -> np.ndarray:
    trim = trim_of(image.source, image.frame)
    source = image.source if trim is None else TrimmedImage(image.source, trim, fills=False)
    downsample = max(1, image.downsample, (source.info.bounds.area / SPARSE_ABOVE_PIXELS) ** 0.5)
    return source.read(image.frame, source.info.bounds.reduced(downsample), downsample)
