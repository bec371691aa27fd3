"""A slide's heatmap, for any part of it at any reduction. It is 0 wherever nothing is scored."""

from math import ceil
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.outlines import fill, repaired
from dubito.quantify.doubt_maps import CELL, decoded, grade_doubt
from dubito.quantify.fields import GradedField
from dubito.quantify.nuclei import Verdict, outlines
from dubito.quantify.scored_slide import ScoredSlide

_PATCH = 16
"""In working pixels: about a nucleus. From far off, the most doubtful of four stands for all."""
_FAINT = 0.02
_SHIFT = 4
"""OpenCV takes coordinates in sixteenths."""
_PATCHES: WeakKeyDictionary[GradedField, dict[str, np.ndarray]] = WeakKeyDictionary()


def heat_of(
    scored: ScoredSlide, region: Rect, downsample: float, name: str, within: Geometry | None = None
) -> np.ndarray:
    """float16 for a region, whose pixels each span `downsample` level-0 pixels.

    `name` is one of `MAP_NAMES`, and `within` is the outline of a core.
    """
    heat, level0 = np.zeros(region.shape, np.float32), region.enlarged(downsample).grown(1)
    working = scored.score.basis.downsample
    fields = [scored.fields[k] for k in scored.near(level0)]
    is_near = downsample / working < CELL
    for field in fields:
        if len(field.nuclei) or field.doubt.maps:
            FOREGROUND.give_way()
            if is_near:
                values = decoded(field.doubt.maps, name)
            else:
                values = _far(field, name, working, downsample)
            _lay(heat, region, downsample, values, field.level0)
    for field in fields if is_near else ():
        _mark_nuclei(heat, np.array((region.x, region.y)) * downsample, downsample, field, name)
    return (heat * _is_scored(scored, region, downsample, within)).astype(np.float16)


def _far(field: GradedField, name: str, working: float, downsample: float) -> np.ndarray:
    if downsample / working < _PATCH:
        values = _with_nuclei(field, name, working)
    else:
        known = _PATCHES.setdefault(field, {})
        if name not in known:
            patches = _averaged(_with_nuclei(field, name, working), field, _PATCH * working)
            known[name] = cv2.dilate(patches, np.ones((2, 2), np.uint8))
        values = known[name]
    return _averaged(values, field, downsample)


def _averaged(values: np.ndarray, field: GradedField, step: float) -> np.ndarray:
    size = [ceil(side / step) for side in field.level0.shape[::-1]]
    return cv2.resize(values, size, interpolation=cv2.INTER_AREA)


def _with_nuclei(field: GradedField, name: str, working: float) -> np.ndarray:
    place, step = field.level0, CELL * working
    size = [ceil(side / step) for side in place.shape[::-1]]
    cells = cv2.resize(decoded(field.doubt.maps, name), size)
    _mark_nuclei(cells, np.array((place.x, place.y)), step, field, name)
    return cells


def _lay(heat: np.ndarray, region: Rect, step: float, values: np.ndarray, level0: Rect) -> None:
    """`values` span `level0`."""
    if (part := level0.reduced(step).clipped(region)).area:
        down, across = step * np.divide(values.shape, level0.shape)
        left = (part.x + 0.5 - level0.x / step) * across - 0.5
        top = (part.y + 0.5 - level0.y / step) * down - 0.5
        heat[part.within(region).slices] = cv2.warpAffine(
            values,
            np.array([[across, 0, left], [0, down, top]]),
            (part.width, part.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


def _mark_nuclei(
    heat: np.ndarray, corner: np.ndarray, step: float, field: GradedField, name: str
) -> None:
    """Each glows by the doubt about its grade, and one that a person has answered goes dark."""
    rows = field.nuclei
    values, is_told = grade_doubt(rows, field.grades, name), rows["told"] != Verdict.NONE
    chosen = is_told | (values > _FAINT)
    rings = (outlines(rows[chosen]) - corner) / step - 0.5
    is_seen = ((rings.max(1) >= 0) & (rings.min(1) < heat.shape[::-1])).all(1)
    rings, values, is_told = rings[is_seen], values[chosen][is_seen], is_told[chosen][is_seen]
    middles = rings.mean(1, keepdims=True)
    rings[is_told] = (middles + 1.3 * (rings - middles))[is_told]
    grades = np.zeros_like(heat)
    for ring, value, told in zip(
        (rings * 2**_SHIFT).astype(np.int32), values, is_told, strict=True
    ):
        cv2.fillPoly(heat if told else grades, [ring], [float(value)], cv2.LINE_8, _SHIFT)
    np.maximum(heat, grades, out=heat)


def _is_scored(
    scored: ScoredSlide, region: Rect, step: float, within: Geometry | None
) -> np.ndarray:
    level0 = region.grown(2).enlarged(step).grown(1)

    def inside(shape: Geometry) -> np.ndarray:
        part = shapely.clip_by_rect(shape, level0.x, level0.y, level0.right, level0.bottom)
        if part.is_empty:
            return np.zeros((1, 1), bool)
        placement = [1 / step, 0, 0, 1 / step, -region.x, -region.y]
        return fill(repaired(affinity.affine_transform(part, placement)), region.shape)

    is_scored = np.full(region.shape, not any(drawn.includes for drawn in scored.regions))
    for drawn in sorted(scored.regions, key=lambda drawn: not drawn.includes):
        np.copyto(is_scored, drawn.includes, where=inside(drawn.geometry))
    return is_scored if within is None else is_scored & inside(within)
