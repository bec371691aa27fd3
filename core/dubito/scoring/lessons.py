"""What the corrections of one marker's slides teach about that marker's other nuclei.

Nothing passes between markers. Even which cells count is learned from their DAB, among other
things, and brown cells that do not count under one marker may be the tumour under another.
"""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from threading import Lock

import numpy as np

from dubito.quantify import correction_model
from dubito.quantify.correction_model import CorrectionExamples, LogitCorrection
from dubito.quantify.corrections import Correction, teaching
from dubito.quantify.grading import Grading
from dubito.quantify.nuclei import NUCLEUS, Verdict
from dubito.quantify.protocol import ScoringProtocol
from dubito.quantify.scored_slide import joined
from dubito.quantify.stains import Stains
from dubito.study.cases.slides import Slide
from dubito.study.db.memo import Memo
from dubito.study.study import Study

_MAX_CORRECTIONS = 1000
"""The latest corrections, of all the marker's slides."""
_MAX_PEERS = 3000


@dataclass(frozen=True)
class CorrectionModels:
    on_positive: LogitCorrection | None = None
    on_counting: LogitCorrection | None = None
    corrections: int = 0

    def applied_to(self, grading: Grading) -> Grading:
        return replace(grading, on_positive=self.on_positive, on_counting=self.on_counting)

    @property
    def fingerprint(self) -> str:
        known = filter(None, (self.on_positive, self.on_counting))
        return hashlib.sha256(b"".join(model.weights.tobytes() for model in known)).hexdigest()


class MarkerLessons:
    """It keeps the models fitted to corrections until those change. Threads may share it."""

    def __init__(self, study: Study, stains_of: Callable[[Slide], Stains | None]) -> None:
        self._study, self._stains_of = study, stains_of
        self._fitting = Lock()
        self._fitted: dict[str, tuple[object, CorrectionModels]] = {}
        self._latest = Memo[CorrectionModels](study.database)

    def of(self, marker: str) -> CorrectionModels:
        return self._latest.get(lambda: self._as_stored(marker), marker)

    def _as_stored(self, marker: str) -> CorrectionModels:
        study = self._study
        stamp, protocol = study.corrections.stamp(marker), study.protocols.of(marker)
        if stamp[0] < correction_model.MIN_CORRECTIONS or not protocol.learns:
            return CorrectionModels()
        slides = {
            slide.id: replace(slide, stains=self._stains_of(slide))
            for slide in study.slides.corrected()
            if slide.marker == marker
        }
        key = stamp, protocol, {k: grading_of(slide, protocol) for k, slide in slides.items()}
        with self._fitting:
            if marker not in self._fitted or self._fitted[marker][0] != key:
                self._fitted[marker] = key, self._learned(slides, protocol, marker)
            return self._fitted[marker][1]

    def _learned(
        self, slides: dict[int, Slide], protocol: ScoringProtocol, marker: str
    ) -> CorrectionModels:
        alike: dict[Grading, list[Correction]] = {}
        for slide_id, made in self._study.corrections.recent(_MAX_CORRECTIONS, marker).items():
            for correction in teaching(made) if slide_id in slides else ():
                grading = _as_corrected(correction, slides[slide_id], protocol)
                alike.setdefault(grading, []).append(correction)
        return _learn(list(alike.items())) if alike else CorrectionModels()


def grading_of(slide: Slide, protocol: ScoringProtocol) -> Grading:
    """Before any lesson."""
    stains = protocol_stains(slide.stains, protocol)
    thresholds = slide.thresholds or protocol.thresholds_for(stains)
    return Grading(
        stains,
        thresholds,
        slide.image.downsample,
        protocol.learns,
        compartment=protocol.compartment,
    )


def protocol_stains(own: Stains | None, protocol: ScoringProtocol) -> Stains | None:
    if own is None or protocol.locked_stains is None:
        return own
    return Stains.from_stored(asdict(own) | protocol.locked_stains)


def _as_corrected(correction: Correction, slide: Slide, protocol: ScoringProtocol) -> Grading:
    """A nucleus is seen with the stains and the working scale that it was measured with."""
    grading = grading_of(replace(slide, stains=correction.stains or slide.stains), protocol)
    return replace(grading, downsample=correction.downsample or grading.downsample)


def _learn(by_slide: list[tuple[Grading, list[Correction]]]) -> CorrectionModels:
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
