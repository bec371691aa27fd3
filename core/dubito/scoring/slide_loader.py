"""From what a study holds to the scorer of a slide."""

from dataclasses import replace

from dubito.quantify.fields import Field
from dubito.quantify.grading import Grading
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import Region, ScoredRegions
from dubito.quantify.scored_slide import ScoredSlide, ScoreProvenance
from dubito.quantify.slide_scorer import ScoringInputs, SlideScorer
from dubito.quantify.stains import Stains
from dubito.scoring.lessons import MarkerLessons, grading_of
from dubito.scoring.slide_regions import regions_to_count, tissue_of
from dubito.scoring.slide_stains import refusal_of, stains_of
from dubito.scoring.tumour_proposals import TumourProposer
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.slides import Slide
from dubito.study.study import Study


class SlideLoader:
    """Threads may share it."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.roles = class_roles_of(study)
        self.lessons = MarkerLessons(study, self._stains_of)
        self.tumour = TumourProposer(study, self.roles.kind)

    def scored_slide(self, slide: Slide) -> ScoredSlide:
        """As it was signed, if it is. An amendment shows only once that is signed too."""
        signed = self._study.results.of(slide.id)
        return (
            self._study.results.scored_slide(signed[-1])
            if signed
            else self.scorer(slide).scored_slide
        )

    def scorer(self, slide: Slide, earlier: SlideScorer | None = None) -> SlideScorer:
        inputs = self.inputs(slide, earlier.inputs if earlier else None)
        corrections = self._study.corrections.of(slide.id, earlier.corrections if earlier else ())
        return SlideScorer(inputs, corrections, slide.hotspot, earlier)

    def inputs(self, slide: Slide, before: ScoringInputs | None = None) -> ScoringInputs:
        study, protocol, image = self._study, self._study.protocols.of(slide.marker), slide.image
        drawn = study.slides.regions(slide.id)
        if before is None or drawn != before.rois.drawn:
            regions_to_count(study, slide)
        fields = study.detections.fields(slide, before.fields if before else ())
        regions = self._scored_regions(slide, drawn, fields, before)
        grading = self.grading(slide)
        refusal = refusal_of(grading, fields, regions)
        if is_refused := refusal not in (None, slide.overruled):
            grading = replace(
                grading, stains=None, trusts_model=False, on_positive=None, on_counting=None
            )
        provenance = ScoreProvenance(
            kind=self.roles.kind,
            class_names=[study_class.name for study_class in study.classes],
            fingerprint=image.file.fingerprint,
            version_id=slide.version_id,
            downsample=image.downsample,
            mpp=image.scale.mpp,
            is_scale_doubtful=image.scale.is_doubtful,
            thresholds=grading.thresholds,
            stains=grading.stains,
            are_stains_locked=protocol.locked_stains is not None,
            least_nuclei=protocol.least_nuclei,
            lessons_from=self.lessons.of(slide.marker).corrections,
            tumour_from=sum(region.taught_by or 0 for region in regions.included),
            marker=slide.marker,
            compartment=protocol.compartment,
            scores=protocol.scores,
            refusal=refusal if is_refused else None,
            overruled=None if is_refused else refusal,
        )
        return ScoringInputs(fields, regions, grading, provenance, protocol.hotspot_nuclei)

    def grading(self, slide: Slide) -> Grading:
        """With its own stains and thresholds, and what its marker's corrections have taught."""
        protocol = self._study.protocols.of(slide.marker)
        grading = grading_of(replace(slide, stains=self._stains_of(slide)), protocol)
        return self.lessons.of(slide.marker).applied_to(grading)

    def _scored_regions(
        self,
        slide: Slide,
        drawn: tuple[Region, ...],
        fields: tuple[Field, ...],
        before: ScoringInputs | None,
    ) -> ScoredRegions:
        """The very same as `before` if nothing has changed, so that no field is graded again."""
        regions = *drawn, *self.tumour.regions(slide, drawn, fields)
        is_proposed = any(region.is_proposed for region in regions)
        unsearched = {f.level0 for f in fields if f.found is None} if is_proposed else set()
        tissue = tissue_of(self._study, slide, self.roles.kind, fields)
        if before and before.basis.fingerprint == slide.image.file.fingerprint:
            rois, now = before.rois, (regions, tissue, slide.outline, unsearched)
            if (rois.regions, rois.tissue, rois.within, rois.unsearched) == now:
                return rois
        return ScoredRegions(regions, slide.image.bounds, tissue, slide.outline, unsearched)

    def _stains_of(self, slide: Slide) -> Stains | None:
        return (
            stains_of(self._study, slide) if self.roles.kind is ScoreKind.STAINED else slide.stains
        )
