"""What of a case is scored, and how much of that is tissue."""

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import is_sparse
from dubito.images.tissue import tissue_outline
from dubito.images.trimmed import trim_of
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import ScoredRegions
from dubito.study.cases.cases import Case
from dubito.study.study import Study

_CELL_MICROMETRES = 10
_CELL_PIXELS = 20
"""At the working scale, for an image that states none."""


def scored_regions_of(
    study: Study, case: Case, with_tissue: bool, kind: ScoreKind | None = None
) -> ScoredRegions:
    """An outlined place is counted even if no tissue was found there, and so gets its fields."""
    image, regions = case.image, study.cases.regions(case.id)
    is_outlined = any(region.includes for region in regions)
    scored = ScoredRegions(
        regions,
        image.bounds,
        _tissue(study, case, kind) if with_tissue and not is_outlined else None,
    )
    if image.grid is not None and is_outlined and study.writable:
        boxes = (Rect.between(*map(int, r.geometry.bounds)).grown(1) for r in scored.included)
        near = {field for box in boxes for field in image.grid.fields(box)}
        study.tiler.ensure_items(image, [(case.frame, f) for f in near if scored.parts_of(f)])
    return scored


def _tissue(study: Study, case: Case, kind: ScoreKind | None) -> np.ndarray | None:
    """A picture is all tissue, but for its margins. None if it has none."""
    if (mask := study.cases.tissue(case.id)) is not None:
        return mask
    try:
        if not is_sparse(source := study.images.get(case.image.file)):
            trim = trim_of(source, case.frame)
            # A study of areas may be of fundus photographs, whose black surround is background.
            if trim is None or (trim.is_dark and kind is ScoreKind.AREAS):
                return None
            return ~trim.margins
        mpp = case.image.mpp_x
        cell = _CELL_MICROMETRES / mpp if mpp else _CELL_PIXELS * case.image.downsample
        mask = tissue_outline(source, case.frame, cell)
    except UnreadableFileError:
        return None
    if study.writable:
        study.cases.keep_tissue(case.id, mask)
    return mask
