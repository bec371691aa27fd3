"""From the tissue model's answers for single nuclei to the outline of the tumour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import cv2
import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect
from dubito.outlines import polygons_of, repaired
from dubito.quantify.fields import restamped
from dubito.quantify.nuclei import centroids
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, touching
from dubito.quantify.tumour.model import TissueModel
from dubito.quantify.tumour.neighbourhoods import RIM, Neighbourhoods, blurred, summed

_SIGMA = 1.75
_MAX_VOTE = 3.0
_MIN_VOTES = 0.4
"""A place is tumour where the margins of the nuclei around it add up to this."""
_MIN_ISLAND, _MIN_HOLE = 6, 30
"""Areas, in cells."""
_TOLERANCE = 0.12
_MAX_PREVIEWED_FIELDS = 40


@dataclass(frozen=True, eq=False)
class TumourPreview:
    """The proposal for a part of a slide. It is only for showing, and changes no score."""

    region: Region
    level0: Rect

    def laid_over(self, scored: ScoredSlide, view: Rect) -> ScoredSlide:
        drawn = [region for region in scored.regions if region.is_drawn]
        fields, seen = list(scored.fields), touching(scored.boxes, view.clipped(self.level0))
        left_out = shapely.GeometryCollection([region.geometry for region in drawn])
        for number in seen if len(seen) <= _MAX_PREVIEWED_FIELDS else ():
            rows = fields[number].nuclei.copy()
            rows["is_inside"] = shapely.intersects_xy(self.region.geometry, centroids(rows))
            rows["is_inside"] &= ~shapely.intersects_xy(left_out, centroids(rows))
            fields[number] = restamped(fields[number], rows)
        everywhere = Rect.between(0, 0, *scored.boxes[:, 2:].max(0).tolist())
        rest = [
            shapely.clip_by_rect(region.geometry, side.x, side.y, side.right, side.bottom)
            for region in scored.regions
            if region.is_proposed
            for side in everywhere.without(self.level0.clipped(everywhere))
        ]
        islands = [part for shape in (self.region.geometry, *rest) for part in polygons_of(shape)]
        shown = replace(self.region, geometry=shapely.MultiPolygon(islands))
        return replace(scored, fields=fields, regions=(*drawn, shown))


def tumour_outline(slide: Neighbourhoods, model: TissueModel, places: Sequence[Rect]) -> Geometry:
    """All the islands within these blocks, as one geometry in level-0 pixels."""
    if not places:
        return shapely.MultiPolygon()
    span = reduce(Rect.joined, places)
    mask = np.zeros(span.shape, np.uint8)
    for place in places:
        mask[place.within(span).slices] = _tumour_cells(slide, model, place)
    corner = np.array([span.x, span.y]) + 0.5
    return shapely.transform(_smooth_outline(mask), lambda xy: (xy + corner) * slide.cell_side)


def _tumour_cells(slide: Neighbourhoods, model: TissueModel, place: Rect) -> np.ndarray:
    block, grid = slide.block(place), place.grown(RIM)
    cells = (block.xy // slide.cell_side).astype(int) - (grid.x, grid.y)
    votes = summed(cells, model.margins(block.features).clip(-_MAX_VOTE, _MAX_VOTE), grid.shape)
    return blurred(votes, _SIGMA)[place.within(grid).slices] > _MIN_VOTES


def _smooth_outline(mask: np.ndarray) -> Geometry:
    """Through the centres of the edge's cells, less specks and pinholes."""
    contours, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    shells: dict[int, np.ndarray] = {}
    holes: dict[int, list[np.ndarray]] = {}
    for number, contour in enumerate(contours):
        parent = int(links[0, number, 3])
        if cv2.contourArea(contour) >= (_MIN_ISLAND if parent < 0 else _MIN_HOLE):
            ring = contour[:, 0].astype(float)
            for _ in range(2):
                ring = (np.roll(ring, 1, axis=0) + 2 * ring + np.roll(ring, -1, axis=0)) / 4
            if parent < 0:
                shells[number] = ring
            else:
                holes.setdefault(parent, []).append(ring)
    islands = [shapely.Polygon(shell, holes.get(k)) for k, shell in shells.items()]
    return repaired(shapely.MultiPolygon(islands).simplify(_TOLERANCE, preserve_topology=False))
