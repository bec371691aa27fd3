"""A few of an import's labels over their images, just as they would be stored."""

import re
from dataclasses import dataclass, replace

import numpy as np
import shapely
import skimage

from dubito.editing.raster import resized
from dubito.errors import UnreadableFileError
from dubito.exchange.imports.found_masks import labels_from
from dubito.exchange.imports.found_outlines import Drawing
from dubito.exchange.imports.plan import ImportPlan, MaskGroup, OutlineGroup, term_keys
from dubito.geometry import Rect
from dubito.images.display import render
from dubito.quantify.objects import number_objects
from dubito.study.records import StoredImage
from dubito.study.study import Study

_NOT_LABELLED_COLOUR = "#c4c9d0"
_OPEN_COLOURS = "#ffd400", "#0072ff", "#ff5a1f", "#00e5ff", "#ffffff", "#8a2be2"
_FIRST_OPEN_ID = 30_000
"""Above every class id. What is still open is drawn as if it were a class from here on."""
_MAX_OPEN_COLOURS = 64
_OPACITY = 0.4


@dataclass(frozen=True)
class ImportPreview:
    image: StoredImage
    rgb: np.ndarray
    objects: int
    marked_share: float
    is_open: bool


def open_colour(plan: ImportPlan, key: str) -> str:
    """In which a value or name is striped until a person has said what it is."""
    if re.fullmatch("#[0-9a-f]{6}", key) and key != "#000000":
        return key
    return _OPEN_COLOURS[plan.open_keys.index(key) % len(_OPEN_COLOURS)]


def _open_id(plan: ImportPlan, key: str) -> int:
    return _FIRST_OPEN_ID + min(plan.open_keys.index(key), _MAX_OPEN_COLOURS - 1)


def samples(plan: ImportPlan, count: int) -> list[int]:
    """Places among the mask groups, and then the outline groups. Each kind of file gets one."""

    def kind(group: MaskGroup) -> tuple[object, ...]:
        mask, meaning = group[0]
        is_settled = None not in meaning.values() and mask.drawn_on is not None
        return is_settled, len(meaning) < 2, frozenset(meaning.values()), mask.summary.style

    kinds = [*map(kind, plan.mask_groups)]
    kinds += [(group[0][0].drawn_on is not None, False) for group in plan.outline_groups]
    firsts = {kind: place for place, kind in reversed(list(enumerate(kinds)))}
    unlike = sorted(firsts.values(), key=lambda place: (kinds[place][:2], place))
    spread = np.linspace(0, len(kinds) - 1, count, dtype=int).tolist()
    return list(dict.fromkeys([*unlike, *spread]))[:count]


def preview(study: Study, plan: ImportPlan, place: int, side: int) -> ImportPreview | None:
    """At most `side` pixels wide or high. None if it cannot be drawn, which the import reports."""
    try:
        if place < len(plan.mask_groups):
            return _of_masks(study, plan, plan.mask_groups[place], side)
        return _of_outlines(study, plan, plan.outline_groups[place - len(plan.mask_groups)], side)
    except UnreadableFileError:
        return None


def _of_masks(study: Study, plan: ImportPlan, group: MaskGroup, side: int) -> ImportPreview:
    masks = []
    for mask, meaning in group:
        keys = term_keys(mask.summary, meaning)
        targets = {c: _open_id(plan, keys[c]) if t is None else t for c, t in meaning.items()}
        masks.append((mask, targets))
    class_ids, objects = labels_from(masks, plan.choices)
    first, fullest = group[0][0], int((class_ids > 0).sum(axis=(1, 2)).argmax())
    own = None if objects is None else objects[fullest]
    return _drawn(
        study, plan, first.image, first.frames[fullest], first.area, class_ids[fullest], own, side
    )


def _of_outlines(study: Study, plan: ImportPlan, group: OutlineGroup, side: int) -> ImportPreview:
    targets = {name: _open_id(plan, name) for name in plan.unmapped_names()} | plan.targets
    image, drawing = group[0][0].image, Drawing(group, targets, plan.choices)
    marked, region = list(drawing.marked()), image.bounds
    frame = marked[0][0] if marked else min(drawing.frames)
    if marked and image.grid is not None:
        left, top, right, bottom = map(int, shapely.total_bounds([g for _, g in marked]))
        around = Rect.between(left, top, right, bottom)
        around = around.grown(max(side, *around.shape) // 4).clipped(region)
        region = around if around.area else region
    shape = region.reduced(max(1, max(region.shape) / (4 * side))).shape
    shown = _drawn(study, plan, image, frame, region, *drawing.rasters(frame, region, shape), side)
    return replace(shown, objects=drawing.object_count(frame))


def _drawn(
    study: Study,
    plan: ImportPlan,
    image: StoredImage,
    frame: int,
    level0: Rect,
    class_ids: np.ndarray,
    objects: np.ndarray | None,
    side: int,
) -> ImportPreview:
    downsample = max(1, max(level0.shape) / side)
    rgb = render(study.images.get(image.file), frame, level0.reduced(downsample), downsample)
    scale = side / max(rgb.shape[:2])
    shape = max(1, round(rgb.shape[0] * scale)), max(1, round(rgb.shape[1] * scale))
    picture = np.dstack([resized(rgb[..., k], shape) for k in range(3)]).astype(float)
    decided = np.where(class_ids >= _FIRST_OPEN_ID, 0, class_ids)
    ids = number_objects(decided, objects)
    small = resized(class_ids, shape)
    is_edge = skimage.segmentation.find_boundaries(resized(ids, shape), mode="inner")
    y, x = np.indices(shape)
    is_stripe = (x + y) % 8 < 2

    def tint(where: np.ndarray, colour: str, opacity: float) -> None:
        picture[where] += opacity * (list(bytes.fromhex(colour[1:])) - picture[where])

    for study_class in study.classes:
        tint(small == study_class.id, study_class.colour, _OPACITY)
        tint((small == study_class.id) & is_edge, study_class.colour, 1)
    tint((small < 0) & is_stripe, _NOT_LABELLED_COLOUR, 0.7)
    for open_id, key in enumerate(plan.open_keys[:_MAX_OPEN_COLOURS], _FIRST_OPEN_ID):
        colour = open_colour(plan, key)
        tint(small == open_id, colour, _OPACITY)
        tint((small == open_id) & is_stripe, colour, 1)
    count = len(np.unique(ids[ids > 0]))
    return ImportPreview(
        image,
        picture.round().astype(np.uint8),
        count,
        float((decided > 0).mean()),
        bool(class_ids.max() >= _FIRST_OPEN_ID),
    )
