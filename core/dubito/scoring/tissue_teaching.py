"""Teaching the tissue model from a study's strokes and outlines. A proposal never teaches it."""

from collections.abc import Sequence
from functools import cache
from threading import Lock

import numpy as np
import shapely
from shapely import Geometry

from dubito.quantify.fields import Field
from dubito.quantify.protocol import Compartment
from dubito.quantify.rois import Region
from dubito.quantify.tumour.model import TissueExamples, TissueModel, learn
from dubito.quantify.tumour.neighbourhoods import BlockCache, Neighbourhoods, spread
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

PEERS = 1000
_MAX_TEACHERS = 24
_MAX_BLOCKS = 12
_MAX_EXAMPLES = 1000
"""These two are for one slide, and the last for each class."""
_STROKE_REACH = 6
"""In working pixels. A stroke that covers part of a nucleus speaks for it."""


class TissueTeaching:
    """It keeps the model, and each slide's examples, until they change. Threads may share it.

    Each compartment has its own. A membrane's count holds whole cells, whose sizes and shapes say
    nothing about those of nuclei.
    """

    def __init__(self, study: Study, compartment: Compartment, blocks: BlockCache) -> None:
        self._study, self._compartment, self._blocks = study, compartment, blocks
        self._examples: dict[int, tuple[object, TissueExamples | None]] = {}
        self._fitted: tuple[list[TissueExamples], TissueModel | None] = [], None
        self._fitting = Lock()

    def model(self) -> TissueModel | None:
        with self._fitting:
            if (taught := self.taught()) != self._fitted[0]:
                self._fitted = taught, learn(taught)
            return self._fitted[1]

    def taught(self) -> list[TissueExamples]:
        """By the counted slides that people have marked. Of many, those with strokes come first."""
        protocol_of = cache(self._study.protocols.of)
        outlined, painted = self._study.tumour.marked_ids(
            lambda marker: protocol_of(marker).compartment is self._compartment
        )
        counted = self._study.detections.stamps() if outlined or painted else {}
        ids = spread(sorted(painted & counted.keys()), _MAX_TEACHERS * 3 // 4)
        ids += spread(sorted(outlined & counted.keys()), _MAX_TEACHERS - len(ids))
        slides = self._study.slides.several(ids) if ids else []
        return [found for slide in slides if (found := self.examples(slide, counted[slide.id]))]

    def examples(self, slide: Slide, count_stamp: object) -> TissueExamples | None:
        """None if none of its marks lies on a counted nucleus."""
        key = slide.change_count, count_stamp
        if (known := self._examples.get(slide.id)) is None or known[0] != key:
            known = self._examples[slide.id] = key, self._gathered(slide)
        return known[1]

    def neighbourhoods(self, slide: Slide, fields: Sequence[Field]) -> Neighbourhoods:
        read = self._study.detections.nuclei_of
        return Neighbourhoods(fields, slide.image.downsample, self._blocks, read)

    def _gathered(self, slide: Slide) -> TissueExamples | None:
        """An outline takes the place of the slide's strokes."""
        drawn = self._study.slides.regions(slide.id)
        outlines = [region.geometry for region in drawn if region.includes]
        nuclei = self.neighbourhoods(slide, self._study.detections.unread_fields(slide))
        marked = shapely.GeometryCollection(outlines) if outlines else slide.strokes.painted
        if not (places := spread(nuclei.places_under(marked), _MAX_BLOCKS)):
            return None
        xy, features = nuclei.own(places)
        if outlines:
            is_tumour = _within(drawn, True, xy)
            # What is left out of an outline may be necrosis, but also folded tumour.
            is_known = ~(is_tumour & _within(drawn, False, xy))
        else:
            reach = _STROKE_REACH * slide.image.downsample
            is_tumour = _under(slide.strokes.tumour, reach, xy)
            is_known = is_tumour ^ _under(slide.strokes.other, reach, xy)
        if not is_known.any() or not len(peers := nuclei.sample(PEERS)):
            return None
        chosen = [
            row
            for side in (is_tumour, ~is_tumour)
            for row in spread(np.flatnonzero(is_known & side).tolist(), _MAX_EXAMPLES)
        ]
        share = float(is_tumour[is_known].mean()) if outlines else None
        return TissueExamples(features[chosen], is_tumour[chosen], peers, share)


def _within(drawn: Sequence[Region], includes: bool, xy: np.ndarray) -> np.ndarray:
    shapes = [region.geometry for region in drawn if region.includes == includes]
    return np.asarray(shapely.intersects_xy(shapely.union_all(shapes), xy))


def _under(stroke: Geometry, reach: float, xy: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.intersects_xy(stroke.buffer(reach, 2), xy))
