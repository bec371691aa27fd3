"""What of a slide is scored, and how much of that is tissue."""

from collections.abc import Sequence

import cv2
import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import is_sparse
from dubito.images.source import ImageSource
from dubito.images.tissue import tissue_outline
from dubito.images.trimmed import trim_of
from dubito.quantify.fields import Field
from dubito.quantify.nuclei import centroids
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import ScoredRegions
from dubito.quantify.tissue_area import TissueArea
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_CELL_MICROMETRES = 10
_CELL_PIXELS = 20
"""At the working scale, for an image that states none."""
_SLIVER_CELLS = 4
_MIN_PALE_NUCLEI = 10


def regions_to_count(study: Study, slide: Slide) -> ScoredRegions:
    """An outlined place is counted even if no tissue was found there, and so gets its fields.

    A proposal narrows nothing here, since it is made from the count.
    """
    image = slide.image
    scored = ScoredRegions(study.slides.regions(slide.id), image.bounds, within=slide.outline)
    if image.grid is not None and scored.included and study.writable:
        boxes = (Rect.between(*map(int, r.geometry.bounds)).grown(1) for r in scored.included)
        near = {field for box in boxes for field in image.grid.fields(box)}
        study.tiler.ensure_items(image, [(slide.frame, f) for f in near if scored.parts_of(f)])
    return scored


def tissue_of(study: Study, slide: Slide, kind: ScoreKind, fields: Sequence[Field]) -> TissueArea:
    """The counted fields tell where there is pen, and tissue too pale to tell from glass."""
    found = [field.found for field in fields if field.found]
    if (mask := _mask(study, slide, kind)) is not None:
        mask = _with_pale_tissue(mask, slide, [each.nuclei for each in found])
    return TissueArea(slide.image.bounds, mask, [each.ink for each in found if each.ink])


def _mask(study: Study, slide: Slide, kind: ScoreKind) -> np.ndarray | None:
    """It spans the frame. None if all of that is tissue."""
    if (mask := study.slides.tissue(slide.id)) is not None:
        return mask
    try:
        source = study.images.get(slide.image.file)
        if not is_sparse(source) and not _is_brightfield(source, slide.frame):
            trim = trim_of(source, slide.frame)
            # A study of areas may be of fundus photographs, whose black surround is background.
            if trim is None or (trim.is_dark and kind is ScoreKind.AREAS):
                return None
            return ~trim.margins
        mask = tissue_outline(source, slide.frame, _cell_pixels(slide))
        if not is_sparse(source):
            mask = _in_picture(mask, source, slide)
    except UnreadableFileError:
        return None
    if study.writable:
        study.slides.keep_tissue(slide.id, mask)
    return mask


def _is_brightfield(source: ImageSource, frame: int) -> bool:
    return source.info.photograph and source.statistics(frame).stained


def _in_picture(tissue: np.ndarray, source: ImageSource, slide: Slide) -> np.ndarray:
    """One in which no tissue shows is taken whole. Its margins are never tissue.

    Its edges cut through the gaps between cells, and such slivers are no glass.
    """
    trim, cell = trim_of(source, slide.frame), _cell_pixels(slide)
    sliver = (_SLIVER_CELLS * cell) ** 2 * tissue.size / slide.image.bounds.area
    _, gaps, sizes, _ = cv2.connectedComponentsWithStats((~tissue).astype(np.uint8))
    is_sliver = (sizes[:, cv2.CC_STAT_AREA] < sliver)[gaps.astype(np.intp)]
    tissue = tissue | is_sliver if tissue.any() else ~tissue
    return tissue if trim is None else tissue & ~trim.margins


def _cell_pixels(slide: Slide) -> float:
    mpp = slide.image.mpp_x
    return _CELL_MICROMETRES / mpp if mpp else _CELL_PIXELS * slide.image.downsample


def _with_pale_tissue(mask: np.ndarray, slide: Slide, by_field: list[np.ndarray]) -> np.ndarray:
    """It lies about the nuclei of each field that has most of them on what seems glass."""
    scale = np.divide(mask.shape, slide.image.bounds.shape)[::-1]
    pale = []
    for nuclei in by_field:
        x, y = np.minimum(centroids(nuclei) * scale, np.subtract(mask.shape[::-1], 1)).astype(int).T
        if len(nuclei) >= _MIN_PALE_NUCLEI and mask[y, x].mean() < 0.5:
            pale += np.column_stack([x, y]).tolist()
    if not pale:
        return mask
    wider, radius = mask.astype(np.uint8), round(2 * _cell_pixels(slide) * scale[0])
    for centre in pale:
        cv2.circle(wider, centre, radius, [1], cv2.FILLED)
    return wider.astype(bool)
