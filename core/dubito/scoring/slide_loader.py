"""From what a study holds to the scorer of a slide."""

import hashlib
from dataclasses import asdict, dataclass, replace
from threading import Lock

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.images.fluorescence import is_fluorescence
from dubito.images.scaled import ScaledImage
from dubito.quantify import correction_model
from dubito.quantify.correction_model import CorrectionExamples, LogitCorrection
from dubito.quantify.corrections import Correction, latest
from dubito.quantify.fields import Field
from dubito.quantify.grading import Grading
from dubito.quantify.nuclei import NUCLEUS, Verdict
from dubito.quantify.protocol import ScoreKind, ScoringProtocol
from dubito.quantify.scored_slide import ScoredSlide, ScoreProvenance, joined
from dubito.quantify.slide_scorer import ScoringInputs, SlideScorer
from dubito.quantify.stain_estimation import estimate
from dubito.quantify.stains import Stains
from dubito.scoring.slide_regions import scored_regions_of
from dubito.scoring.stain_sampling import stain_sample
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_MAX_CORRECTIONS = 1000
"""The latest corrections, of all slides."""
_MAX_PEERS = 3000


@dataclass(frozen=True)
class CorrectionModels:
    on_positive: LogitCorrection | None = None
    on_counting: LogitCorrection | None = None
    corrections: int = 0

    @property
    def fingerprint(self) -> str:
        known = filter(None, (self.on_positive, self.on_counting))
        return hashlib.sha256(b"".join(model.weights.tobytes() for model in known)).hexdigest()


class SlideLoader:
    """It keeps the models fitted to corrections until those change. Threads may share it."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.roles = class_roles_of(study)
        self._fitting = Lock()
        self._fitted: tuple[object, CorrectionModels] = None, CorrectionModels()

    def scored_slide(self, slide: Slide) -> ScoredSlide:
        """As it was signed, if it is. An amendment shows only once that is signed too."""
        signed = self._study.results.of(slide.id)
        return (
            self._study.results.scored_slide(signed[-1])
            if signed
            else self.scorer(slide).scored_slide
        )

    def scorer(
        self,
        slide: Slide,
        earlier: SlideScorer | None = None,
        corrections: tuple[Correction, ...] | None = None,
    ) -> SlideScorer:
        study, protocol, image = self._study, self._study.protocols.of(slide.marker), slide.image
        is_same = (
            earlier is not None
            and earlier.inputs.rois.regions == study.slides.regions(slide.id)
            and earlier.inputs.rois.within == slide.outline
            and earlier.inputs.basis.fingerprint == image.file.fingerprint
        )
        regions = (
            earlier.inputs.rois
            if earlier and is_same
            else scored_regions_of(study, slide, with_tissue=True, kind=self.roles.kind)
        )
        fields = study.detections.fields(slide, earlier.inputs.fields if earlier else ())
        if slide.stains is None and self.roles.kind is ScoreKind.STAINED:
            slide = replace(slide, stains=self._estimated_stains(slide, fields))
        models = self.correction_models() if protocol.learns else CorrectionModels()
        grading = replace(
            _grading(slide, protocol),
            on_positive=models.on_positive,
            on_counting=models.on_counting,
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
            lessons_from=models.corrections,
            marker=slide.marker,
            compartment=protocol.compartment,
            scores=protocol.scores,
        )
        corrections = study.corrections.of(slide.id) if corrections is None else corrections
        inputs = ScoringInputs(fields, regions, grading, provenance, protocol.hotspot_nuclei)
        return SlideScorer(inputs, corrections, slide.hotspot, earlier)

    def correction_models(self) -> CorrectionModels:
        if (stamp := self._study.corrections.stamp())[0] < correction_model.MIN_CORRECTIONS:
            return CorrectionModels()
        protocols = self._study.protocols.all()
        gradings = {
            slide.id: _grading(slide, protocols[slide.marker])
            for slide in self._study.slides.corrected()
            if protocols[slide.marker].learns
        }
        with self._fitting:
            if self._fitted[0] != (key := (stamp, gradings)):
                recent = self._study.corrections.recent(_MAX_CORRECTIONS).items()
                by_slide = [(gradings[k], latest(made)) for k, made in recent if k in gradings]
                self._fitted = key, _learn(by_slide) if by_slide else CorrectionModels()
            return self._fitted[1]

    def _estimated_stains(self, slide: Slide, fields: tuple[Field, ...]) -> Stains | None:
        """None for an image that is no brightfield colour picture, or cannot be read just now.

        The cores of an array were stained together, and so share one estimate.
        """
        if slide.core is not None:
            whole = self._study.slides.whole_of(slide)
            stains = whole.stains or self._estimated_stains(
                whole, self._study.detections.fields(whole)
            )
            if stains and self._study.writable:
                self._study.slides.keep_stains(slide.id, stains)
            return stains
        try:
            source = self._study.images.get(slide.image.file)
            if source.info.channels != 3 or not source.info.photograph or is_fluorescence(source):
                return None
            image = ScaledImage(source, slide.frame, slide.image.downsample)
            if not image.statistics().coloured:
                return None
            sample = stain_sample(image, [field.level0 for field in fields])
        except UnreadableFileError:
            return None
        stains = estimate(sample)
        if self._study.writable:
            self._study.slides.keep_stains(slide.id, stains)
        return stains


def _grading(slide: Slide, protocol: ScoringProtocol) -> Grading:
    stains = slide.stains
    if stains is not None and protocol.locked_stains is not None:
        stains = Stains.from_stored(asdict(stains) | protocol.locked_stains)
    thresholds = slide.thresholds or protocol.thresholds_for(stains)
    return Grading(stains, thresholds, slide.image.downsample, protocol.learns)


def _learn(by_slide: list[tuple[Grading, list[Correction]]]) -> CorrectionModels:
    """Each nucleus is seen with the stains and thresholds of its own slide."""
    verdicts = np.array([c.verdict for _, made in by_slide for c in made])
    own = [(g, joined([c.nucleus for c in made], NUCLEUS)) for g, made in by_slide]
    each = max(1, _MAX_PEERS // len(verdicts))
    peers = [(g, joined([c.peers[:each] for c in made], NUCLEUS)) for g, made in by_slide]
    counts = verdicts != Verdict.IGNORED
    stained, all_cells = _examples(own)
    stained = CorrectionExamples(stained.features[counts], stained.logits[counts])
    stained_peers, cell_peers = _examples(peers)
    found = (
        correction_model.learn(stained, verdicts[counts] == Verdict.POSITIVE, stained_peers),
        correction_model.learn(all_cells, counts, cell_peers),
    )
    return CorrectionModels(*found, len(verdicts) if any(found) else 0)


def _examples(
    by_slide: list[tuple[Grading, np.ndarray]],
) -> tuple[CorrectionExamples, CorrectionExamples]:
    """Of being positive, and of counting."""
    columns = [
        (g.stain_features(rows), g.cell_features(rows), *(a[:, 0] for a in g.uncorrected(rows)))
        for g, rows in by_slide
    ]
    stain, cell, positive, counts = map(np.concatenate, zip(*columns, strict=True))
    return CorrectionExamples(stain, positive), CorrectionExamples(cell, counts)
