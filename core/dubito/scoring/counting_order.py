"""The order in which fields are counted, so that any part of a count is a fair sample."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain

import shapely

from dubito.geometry import Rect
from dubito.quantify.scored_slide import boxes_of
from dubito.scoring.slide_regions import regions_to_count
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_FIRST_SAMPLE = 30
"""So many fields of every slide are counted before the rest of any, to put the slides in order."""
BLOCK_SIDE = 3
"""In fields. Neighbours share their surroundings, and so take half as long as scattered ones."""


@dataclass(frozen=True)
class _WaitingField:
    item_id: int
    level0: Rect
    is_painted: bool


def waiting_fields(study: Study, slide: Slide) -> list[int]:
    """The items that its scores still lack."""
    return [field.item_id for field in _waiting(study, slide)]


def counting_order(study: Study, first_id: int | None = None) -> list[int]:
    """A first sample of every slide, and then the rest, block by block.

    The first slide leads. Then come the painted ones, which teach it, and then its pool.
    """
    first, done = study.slides.get(first_id or 0), study.detections.stamps()
    pool = {slide.id for slide in study.slides.pool_of(first)} if first else set()
    slides = [slide for slide in study.slides.all() if slide.image.grid or slide.id not in done]
    slides.sort(key=lambda s: (s.id != first_id, not s.strokes.is_painted, s.id not in pool))
    early, late = list[int](), list[int]()
    for slide in slides:
        fields = _waiting(study, slide)
        lacking = max(0, _FIRST_SAMPLE - done.get(slide.id, (0, 0))[0])
        if len(fields) <= lacking:
            early.extend(chain(*_in_blocks(slide, fields)))
            continue
        early.extend(field.item_id for field in fields[:lacking])
        is_urgent = slide.id == first_id and study.slides.regions(slide.id)
        (early if is_urgent else late).extend(chain(*_in_blocks(slide, fields[lacking:])))
    return list(dict.fromkeys(early + late))


def counting_blocks(study: Study) -> list[list[int]]:
    """All the waiting items, for a count that nobody looks at until it is whole."""
    done = study.detections.stamps()
    blocks = defaultdict[tuple[int, ...], dict[int, _WaitingField]](dict)
    for slide in study.slides.all():
        if slide.image.grid or slide.id not in done:
            for field in _waiting(study, slide):
                # The cores of an array share fields.
                blocks[_block_of(slide, field)][field.item_id] = field
    return [_row_by_row(list(fields.values())) for fields in blocks.values()]


def _waiting(study: Study, slide: Slide) -> list[_WaitingField]:
    """In random order, but those under strokes come first.

    The tissue model waits for their nuclei. It needs those of a slide that is left out too.
    """
    if slide.is_signed or (slide.left_out is not None and not slide.strokes.is_painted):
        return []
    regions, uncounted = regions_to_count(study, slide), study.detections.uncounted(slide)
    places = {k: level0 for k, level0 in uncounted.items() if regions.parts_of(level0)}
    painted = [False] * len(places)
    if slide.strokes.is_painted:
        boxes = shapely.box(*boxes_of(list(places.values())).T)
        painted = shapely.intersects(slide.strokes.painted, boxes).tolist()
    fields = map(_WaitingField, places, places.values(), painted)
    return sorted(fields, key=lambda field: not field.is_painted)


def _in_blocks(slide: Slide, fields: list[_WaitingField]) -> list[list[int]]:
    """The blocks are in the random order of their first fields, whatever their size."""
    blocks = defaultdict(list)
    for field in fields:
        blocks[_block_of(slide, field)].append(field)
    turns = {field.item_id: turn for turn, field in enumerate(fields)}

    def rank(own: list[_WaitingField]) -> tuple[bool, int]:
        return not any(field.is_painted for field in own), turns[_row_by_row(own)[0]]

    return [_row_by_row(own) for own in sorted(blocks.values(), key=rank)]


def _block_of(slide: Slide, field: _WaitingField) -> tuple[int, ...]:
    side = BLOCK_SIDE * slide.image.grid.side if slide.image.grid else 1
    return slide.image.id, slide.frame, field.level0.y // side, field.level0.x // side


def _row_by_row(fields: list[_WaitingField]) -> list[int]:
    return [f.item_id for f in sorted(fields, key=lambda f: (f.level0.y, f.level0.x))]
