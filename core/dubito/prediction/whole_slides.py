"""One mask for a whole slide, from its fields of tissue. The glass between them is background."""

from collections.abc import Iterable, Sequence

import numpy as np

from dubito.editing.raster import resized
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage, is_sparse
from dubito.images.source import ImageSource
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.study.catalogue.fields import FieldGrid, grid_for, places_in
from dubito.study.records import ItemScore
from dubito.study.settings import Settings

_OVERVIEW_SIDE = 1024
"""It shows a slide of this size in more detail than the usual overview shows a large one."""


def tissue_grid(source: ImageSource, downsample: float, settings: Settings) -> FieldGrid | None:
    """None for an image that the model takes in one piece."""
    return grid_for(source, downsample, settings) if is_sparse(source) else None


def tissue_places(image: ScaledImage, grid: FieldGrid | None) -> list[Rect]:
    """With no grid, the whole frame."""
    return list(places_in(image.source, image.frame, grid, _OVERVIEW_SIDE))


def weighed(found: MaskPrediction) -> tuple[ItemScore, int]:
    """A field counts by its objects, or else by its outlined pixels."""
    shown = found.score.object_count
    return found.score, 1 + (int(np.count_nonzero(found.mask)) if shown is None else shown)


def whole_score(fields: Sequence[tuple[ItemScore, int]]) -> ItemScore:
    """The weighted mean, but 0 if a field is damaged. It is unfamiliar if most fields are."""
    scores, weights = zip(*fields, strict=True)
    figures = np.array([(score.dhc, score.expected_quality or 0) for score in scores])
    dhc, quality = (np.average(figures, 0, weights) * figures[:, 0].all()).tolist()
    strangeness = float(np.median([score.strangeness or 0 for score in scores]))
    return ItemScore(dhc, 0, [], strangeness=strangeness, expected_quality=quality)


def stitched(fields: Iterable[tuple[Rect, MaskPrediction]], bounds: Rect) -> MaskPrediction:
    """In level-0 pixels."""
    planes: dict[str, np.ndarray] = {}
    scores = []
    for level0, found in fields:
        scores.append(weighed(found))
        for name, values in {"mask": found.mask, "objects": found.objects, **found.maps}.items():
            if values is not None:
                if name not in planes:
                    planes[name] = np.zeros(bounds.shape, values.dtype)
                planes[name][level0.slices] = resized(values, level0.shape)
    mask, objects = planes.pop("mask"), planes.pop("objects", None)
    return MaskPrediction(whole_score(scores), mask, planes, objects)
