"""What of a slide is scored, and how much of that is tissue."""

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import is_sparse
from dubito.images.tissue import tissue_outline
from dubito.images.trimmed import trim_of
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import ScoredRegions
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_CELL_MICROMETRES = 10
_CELL_PIXELS = 20
"""At the working scale, for an image that states none."""


def scored_regions_of(
    study: Study, slide: Slide, with_tissue: bool, kind: ScoreKind | None = None
) -> ScoredRegions:
    """An outlined place is counted even if no tissue was found there, and so gets its fields."""
    image, regions = slide.image, study.slides.regions(slide.id)
    is_outlined = any(region.includes for region in regions)
    scored = ScoredRegions(
        regions,
        image.bounds,
        _tissue(study, slide, kind) if with_tissue and not is_outlined else None,
        slide.outline,
    )
    if image.grid is not None and is_outlined and study.writable:
        boxes = (Rect.between(*map(int, r.geometry.bounds)).grown(1) for r in scored.included)
        near = {field for box in boxes for field in image.grid.fields(box)}
        study.tiler.ensure_items(image, [(slide.frame, f) for f in near if scored.parts_of(f)])
    return scored


def _tissue(study: Study, slide: Slide, kind: ScoreKind | None) -> np.ndarray | None:
    """A picture is all tissue, but for its margins. None if it has none."""
    if (mask := study.slides.tissue(slide.id)) is not None:
        return mask
    try:
        if not is_sparse(source := study.images.get(slide.image.file)):
            trim = trim_of(source, slide.frame)
            # A study of areas may be of fundus photographs, whose black surround is background.
            if trim is None or (trim.is_dark and kind is ScoreKind.AREAS):
                return None
            return ~trim.margins
        mpp = slide.image.mpp_x
        cell = _CELL_MICROMETRES / mpp if mpp else _CELL_PIXELS * slide.image.downsample
        mask = tissue_outline(source, slide.frame, cell)
    except UnreadableFileError:
        return None
    if study.writable:
        study.slides.keep_tissue(slide.id, mask)
    return mask
