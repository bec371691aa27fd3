"""A prediction's nuclei as the scoring view grades them, while the model does not know how."""

import hashlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.quantify.corrections import Correction, latest
from dubito.quantify.grading import GRADED, Grading
from dubito.quantify.nuclei import NUCLEUS
from dubito.quantify.protocol import Compartment, ScoreKind
from dubito.quantify.scored_slide import ScoredSlide, joined, reach
from dubito.scoring.lessons import protocol_stains
from dubito.scoring.mask_regrader import MaskRegrader
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.stain_sampling import stains_in
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.graded_markers import knows_grades
from dubito.study.cases.slides import Slide
from dubito.study.catalogue.fields import FieldGrid, places_in
from dubito.study.records import Item, StoredImage
from dubito.study.study import Study


def classes_by_stain(study: Study) -> tuple[int, ...]:
    """The classes that the stain tells apart. Most studies have none."""
    if not study.settings.spec.has_cases:
        return ()
    roles = class_roles_of(study)
    is_graded = roles.kind is ScoreKind.STAINED and roles.positive_ids
    return (*roles.negative_ids, *roles.positive_ids) if is_graded else ()


def grading_stamp(study: Study, slides: list[Slide]) -> str:
    """It changes with whatever may change the grades on these slides."""
    markers = sorted({slide.marker for slide in slides})
    shared = [(study.protocols.of(m), study.corrections.stamp(m)) for m in markers]
    own = class_roles_of(study), [slide.change_count for slide in slides]
    return hashlib.sha256(repr((shared, own)).encode()).hexdigest()


@dataclass(frozen=True)
class _Scoring:
    """What the scoring view goes by on one slide."""

    grading: Grading
    corrections: tuple[Correction, ...]
    signed: ScoredSlide | None


class PredictionGrader:
    """For one thread. Measures of the model never go through it, since people's answers do."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._loader: SlideLoader | None = None
        self._known: tuple[object, dict[int, _Scoring]] = None, {}

    def of_item(
        self,
        item: Item,
        version_id: int | None,
        prediction: MaskPrediction,
        strokes: np.ndarray | None = None,
    ) -> MaskPrediction:
        """A nucleus with any of the `strokes` on it stays as it is."""
        if version_id is None or not classes_by_stain(self._study):
            return prediction
        image = self._study.image_of(item)
        return self._of_own(item.image, image, item.working, version_id, prediction, strokes)

    def of_frame(
        self,
        own: StoredImage | None,
        image: ScaledImage,
        grid: FieldGrid | None,
        version_id: int,
        fields: Iterable[tuple[Rect, MaskPrediction]],
    ) -> Iterator[tuple[Rect, MaskPrediction]]:
        """Of any image, whose fields are in level-0 pixels. `own` is the study's record of it."""
        grading = None if own else self._grading_of_other(image, grid, version_id)
        for level0, prediction in fields:
            region = level0.reduced(image.downsample)
            if own is not None:
                yield level0, self._of_own(own, image, region, version_id, prediction)
            elif grading is not None:
                grader = self._regrading(image, region, version_id, prediction, None)
                grader.measure_the_rest(grading)
                yield level0, grader.result()
            else:
                yield level0, prediction

    def _of_own(
        self,
        own: StoredImage,
        image: ScaledImage,
        region: Rect,
        version_id: int,
        prediction: MaskPrediction,
        strokes: np.ndarray | None = None,
    ) -> MaskPrediction:
        level0 = region.enlarged(image.downsample).grown(reach(image.downsample))
        touching = partial(self._study.slides.touching, own.id, image.frame)
        slides = touching(level0) or touching(own.bounds)[:1]
        if not slides or knows_grades(self._study, version_id, slides[0].marker):
            return prediction
        each = self._scorings(slides)
        if (grading := each[0].grading).stains is None:
            return prediction
        counted, said, made = zip(
            *(self._nuclei(*pair, level0) for pair in zip(slides, each, strict=True)), strict=True
        )
        grader = self._regrading(image, region, version_id, prediction, strokes)
        grader.follow(joined([*counted, *said], GRADED))
        grader.measure_the_rest(replace(grading, downsample=image.downsample))
        grader.add(joined(said, GRADED), np.concatenate(made))
        return grader.result()

    def _grading_of_other(
        self, image: ScaledImage, grid: FieldGrid | None, version_id: int
    ) -> Grading | None:
        """An image from outside is taken to have the study's marker, if that has only one."""
        markers = {slide.marker for slide in self._study.slides.all()}
        marker = markers.pop() if len(markers) == 1 else ""
        if knows_grades(self._study, version_id, marker):
            return None
        fields, protocol = (
            list(places_in(image.source, image.frame, grid)),
            self._study.protocols.of(marker),
        )
        random.Random(0).shuffle(fields)
        if (stains := protocol_stains(stains_in(image, fields), protocol)) is None:
            return None
        grading = Grading(stains, protocol.thresholds_for(stains), image.downsample)
        return self._loaded.lessons.of(marker).applied_to(grading)

    def _regrading(
        self,
        image: ScaledImage,
        region: Rect,
        version_id: int,
        prediction: MaskPrediction,
        strokes: np.ndarray | None,
    ) -> MaskRegrader:
        """The starter's one class is any nucleus. Strokes may have taught it others."""
        class_ids = self._study.versions.get(version_id).config["class_ids"]
        any_nucleus = class_ids[1:] if len(class_ids) == 2 else []
        return MaskRegrader(self._loaded.roles, any_nucleus, image, region, prediction, strokes)

    @property
    def _loaded(self) -> SlideLoader:
        if self._loader is None or self._loader.roles != class_roles_of(self._study):
            self._loader = SlideLoader(self._study)
        return self._loader

    def _scorings(self, slides: list[Slide]) -> list[_Scoring]:
        key = [(s.id, s.image) for s in slides], grading_stamp(self._study, slides)
        if self._known[0] != key:
            self._known = key, {slide.id: self._scoring(slide) for slide in slides}
        return [self._known[1][slide.id] for slide in slides]

    def _scoring(self, slide: Slide) -> _Scoring:
        study, grading = self._study, self._loaded.grading(slide)
        if study.protocols.of(slide.marker).compartment is not Compartment.NUCLEUS:
            return _Scoring(
                Grading(grading.stains, grading.thresholds, grading.downsample), (), None
            )
        signed = self._loaded.scored_slide(slide) if slide.is_signed else None
        return _Scoring(grading, study.corrections.of(slide.id), signed)

    def _nuclei(
        self, slide: Slide, scoring: _Scoring, level0: Rect
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """GRADED rows of the count and of the corrections, and which of the latter were redrawn.

        A count that was taken from a label is no prediction, and is left out.
        """
        if scoring.signed is not None and not scoring.signed.score.labelled:
            counted = scoring.signed.nuclei(level0)
        elif self._study.protocols.of(slide.marker).compartment is Compartment.NUCLEUS:
            found = self._study.detections.near(slide, level0)
            rows = joined([f.nuclei for f in found if not f.is_labelled], NUCLEUS)
            counted = scoring.grading.grade(rows)[0]
        else:
            counted = np.zeros(0, GRADED)
        standing = latest(scoring.corrections)
        said = joined([correction.nucleus for correction in standing], NUCLEUS)
        said["told"] = [correction.verdict for correction in standing]
        redrawn = {correction.xy for correction in scoring.corrections if correction.redraws}
        is_redrawn = np.array([correction.xy in redrawn for correction in standing], bool)
        return counted, scoring.grading.grade(said)[0], is_redrawn
