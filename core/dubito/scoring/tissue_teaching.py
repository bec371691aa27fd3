"""Teaching the tissue model from a study's strokes and outlines. A proposal never teaches it."""

from collections.abc import Sequence
from functools import cache
from threading import Lock

import numpy as np
import shapely
from shapely import Geometry

from dubito.cache import ByteCache
from dubito.quantify.fields import Field
from dubito.quantify.grading import GRADED
from dubito.quantify.protocol import Compartment
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, boxes_of, joined
from dubito.quantify.tumour.model import TissueExamples, TissueModel, learn
from dubito.quantify.tumour.neighbourhoods import BlockCache, Neighbourhoods, spread
from dubito.study.cases.slides import Slide
from dubito.study.db.memo import Memo
from dubito.study.study import Study

PEERS = 1000
_MAX_TEACHERS = 24
_MAX_BLOCKS = 12
_MAX_EXAMPLES = 1000
"""These two are for one slide, and the last for each class."""
_STROKE_REACH = 6
"""In working pixels. A stroke that covers part of a nucleus speaks for it."""
_SIGNED_BLOCK_BYTES = 30_000_000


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
        self._taught = Memo[list[TissueExamples]](study.database)

    def model(self) -> TissueModel | None:
        with self._fitting:
            if (taught := self.taught()) != self._fitted[0]:
                self._fitted = taught, learn(taught)
            return self._fitted[1]

    def taught(self) -> list[TissueExamples]:
        """By the marked slides that are counted or signed. Of many, painted ones come first."""
        return self._taught.get(self._of_teachers)

    def _of_teachers(self) -> list[TissueExamples]:
        protocol_of = cache(self._study.protocols.of)
        outlined, painted = self._study.tumour.marked_ids(
            lambda marker: protocol_of(marker).compartment is self._compartment
        )
        if not (outlined or painted):
            return []
        counted = self._study.detections.stamps()
        able = counted.keys() | self._study.slides.signed_ids()
        ids = spread(sorted(painted & able), _MAX_TEACHERS * 3 // 4)
        ids += spread(sorted(outlined & able), _MAX_TEACHERS - len(ids))
        each = (self.examples(s, counted.get(s.id)) for s in self._study.slides.several(ids))
        return list(filter(None, each))

    def examples(self, slide: Slide, count_stamp: object) -> TissueExamples | None:
        """None if none of its marks lies on a counted nucleus."""
        key = slide.change_count, count_stamp, slide.image.downsample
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
        marked = shapely.GeometryCollection(outlines) if outlines else slide.strokes.painted
        nuclei = self._nuclei_under(marked, slide)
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

    def _nuclei_under(self, marked: Geometry, slide: Slide) -> Neighbourhoods:
        """A signed slide is never counted again, so its result stands in for a count that is gone.

        A new scale, a change of classes and a new label all take counts away.
        """
        fields = self._study.detections.unread_fields(slide)
        lacking = shapely.box(*boxes_of([f.level0 for f in fields if not f.count_id]).T)
        if slide.is_signed and shapely.intersects(marked, lacking).any():
            result = self._study.results.of(slide.id)[-1]
            if result.score.basis.compartment is self._compartment:
                return _as_signed(self._study.results.scored_slide(result), slide.image.downsample)
        return self.neighbourhoods(slide, fields)


def _as_signed(signed: ScoredSlide, downsample: float) -> Neighbourhoods:
    """At today's working scale, which is that of the slides that it teaches."""

    def read(some: Sequence[Field]) -> np.ndarray:
        return joined([signed.fields[field.item_id].nuclei for field in some], GRADED)

    fields = [Field(k, k, f.level0, None) for k, f in enumerate(signed.fields) if len(f.nuclei)]
    return Neighbourhoods(fields, downsample, ByteCache(_SIGNED_BLOCK_BYTES), read)


def _within(drawn: Sequence[Region], includes: bool, xy: np.ndarray) -> np.ndarray:
    shapes = [region.geometry for region in drawn if region.includes == includes]
    return np.asarray(shapely.intersects_xy(shapely.union_all(shapes), xy))


def _under(stroke: Geometry, reach: float, xy: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.intersects_xy(stroke.buffer(reach, 2), xy))
