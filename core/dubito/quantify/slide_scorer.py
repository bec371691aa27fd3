"""Scoring a slide. A change is worked out again only for the fields that it touches."""

from collections import defaultdict
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import shapely

from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.quantify import hotspot, scores
from dubito.quantify.confidence import CountEvidence
from dubito.quantify.corrections import Correction, Place, corrected, fields_around, latest, locate
from dubito.quantify.fields import (
    Field,
    GradedField,
    score_areas,
    score_nuclei,
    unscored,
    with_confidence,
)
from dubito.quantify.grading import GRADED, GRADES, Grading
from dubito.quantify.nuclei import NUCLEUS, Verdict
from dubito.quantify.protocol import Score, ScoreKind, Thresholds
from dubito.quantify.rois import WHOLE, ScoredRegions
from dubito.quantify.scored_slide import (
    Circle,
    ScoredSlide,
    ScoreProvenance,
    SlideScore,
    boxes_of,
    joined,
    reach,
    touching,
)
from dubito.quantify.scores import RegionScore

PEERS = 24
_MAX_PREVIEWED = 40


@dataclass(frozen=True, eq=False)
class ScoringInputs:
    """All that decides a slide's scores, besides its corrections and the hotspot's place."""

    fields: tuple[Field, ...]
    rois: ScoredRegions
    grading: Grading
    basis: ScoreProvenance
    hotspot_nuclei: int


class SlideScorer:
    """Immutable. `earlier` is one of the same slide, whose work is used where it still holds."""

    def __init__(
        self,
        inputs: ScoringInputs,
        corrections: tuple[Correction, ...],
        placed: tuple[float, float] | None,
        earlier: "SlideScorer | None" = None,
    ) -> None:
        """The hotspot is `placed`, or else stays where it was found in the same `inputs`."""
        self.inputs, self.corrections, self.placed = inputs, corrections, placed
        same = earlier if earlier and earlier.inputs is inputs else None
        self._boxes: np.ndarray = (
            same._boxes if same else boxes_of([f.level0 for f in inputs.fields])
        )
        self._zones: dict[int, dict[int, float]] = same._zones if same else self._zone_areas()
        self._places: dict[Correction, list[Place]] = dict(same._places) if same else {}
        self._redrawn = {correction.xy for correction in corrections if correction.redraws}
        self._said = self._said_by_field()
        if same is None:
            self._fields: list[GradedField] = self._scored_afresh(earlier)
            changed = set(self._zones)
        else:
            self._fields, changed = list(same._fields), set()
            for number in self._said.keys() | same._said.keys():
                if self._said.get(number) != same._said.get(number):
                    self._fields[number] = self._scored(number)
                    changed |= self._fields[number].tallies.keys()
        self._scores: dict[int, RegionScore] = dict(same._scores) if same else {}
        self._scores |= {roi: self._zone_score(roi) for roi in changed}
        self._hottest: tuple[float, float] | None = same._hottest if same else self._search()
        self.scored_slide: ScoredSlide = ScoredSlide(
            self._fields, self._boxes, inputs.rois.regions, self._score()
        )

    def previewed(self, thresholds: Thresholds, level0: Rect) -> ScoredSlide:
        """With the few fields in a view graded by other thresholds, ahead of all the rest."""
        fields, numbers = list(self._fields), touching(self._boxes, level0).tolist()
        for number in numbers if len(numbers) <= _MAX_PREVIEWED else ():
            fields[number] = self._scored(
                number, replace(self.inputs.grading, thresholds=thresholds)
            )
        return replace(self.scored_slide, fields=fields)

    def correction(self, nucleus: np.ndarray, verdict: Verdict) -> Correction:
        """Of a graded row that is shown, or of a measured one that is to be added."""
        x, y = xy = float(nucleus["x"][0]), float(nucleus["y"][0])
        if nucleus.dtype != NUCLEUS:
            number, row = self._locate(xy) or (0, None)
            found = self.inputs.fields[number].found
            if found is not None and row is not None and xy not in self._redrawn:
                nucleus = found.nuclei[row : row + 1].copy()
            else:
                nucleus = next(c.nucleus for c in reversed(self.corrections) if c.xy == xy)
        return Correction(verdict, nucleus, self._peers(np.random.default_rng([int(x), int(y)])))

    def _peers(self, rng: np.random.Generator) -> np.ndarray:
        each = [f.found.nuclei for k in self._zones[WHOLE] if (f := self.inputs.fields[k]).found]
        ends = np.cumsum([0, *map(len, each)])
        drawn = rng.integers(ends[-1], size=PEERS) if ends[-1] else np.zeros(0, int)
        owners = np.searchsorted(ends, drawn, "right") - 1
        rows = [each[k][row : row + 1] for k, row in zip(owners, drawn - ends[owners], strict=True)]
        return joined(rows, NUCLEUS)

    def _locate(self, xy: tuple[float, float]) -> Place | None:
        return locate(xy, self.inputs.fields, self._boxes, reach(self.inputs.basis.downsample))

    def _zone_areas(self) -> dict[int, dict[int, float]]:
        """By ROI and field."""
        rois = self.inputs.rois
        areas: dict[int, dict[int, float]] = {roi: {} for roi in rois.geometries}
        for number, field in enumerate(self.inputs.fields):
            FOREGROUND.give_way()
            for part in rois.parts_of(field.level0):
                areas[part.roi][number] = part.assessed
        return areas

    def _said_by_field(self) -> dict[int, list[tuple[Correction, int | None]]]:
        said = defaultdict(list)
        for correction in self.corrections:
            if correction not in self._places:
                self._places[correction] = self._places_of(correction)
            for number, row in self._places[correction]:
                said[number].append((correction, row))
        return dict(said)

    def _places_of(self, correction: Correction) -> list[Place]:
        if correction.xy in self._redrawn:
            return fields_around(correction.xy, self._boxes, reach(self.inputs.basis.downsample))
        return [place] if (place := self._locate(correction.xy)) else []

    def _scored_afresh(self, earlier: "SlideScorer | None") -> list[GradedField]:
        inputs, kept = self.inputs, {}
        if earlier and (earlier.inputs.rois, earlier.inputs.grading) == (
            inputs.rois,
            inputs.grading,
        ):
            pairs = enumerate(zip(earlier.inputs.fields, earlier._fields, strict=True))
            kept = {field: (earlier._said.get(k), scored) for k, (field, scored) in pairs}
        return [
            kept[field][1]
            if field in kept and kept[field][0] == self._said.get(k)
            else self._scored(k)
            for k, field in enumerate(inputs.fields)
        ]

    def _scored(self, number: int, grading: Grading | None = None) -> GradedField:
        FOREGROUND.give_way()
        field = self.inputs.fields[number]
        parts = self.inputs.rois.parts_of(field.level0)
        if field.found is None:
            return unscored(field.level0, is_waiting=bool(parts))
        if field.found.areas is not None:
            graded = score_areas(
                field.level0, field.found.areas, parts, 1 + len(self.inputs.basis.class_names)
            )
        else:
            nuclei = corrected(field.found.nuclei, self._said.get(number, ()))
            graded = score_nuclei(field.level0, nuclei, parts, grading or self.inputs.grading)
        return with_confidence(graded, field.found, parts)

    def _zone_score(self, roi: int) -> RegionScore:
        basis, areas = self.inputs.basis, self._zones[roi]
        counted = [k for k in areas if roi in self._fields[k].tallies]
        categories = 1 + len(basis.class_names) if basis.kind is ScoreKind.AREAS else len(GRADES)
        tallies = np.array([self._fields[k].tallies[roi] for k in counted], float)
        whole = "All regions" if self.inputs.rois.included else "Whole slide"
        name = next((r.name for r in self.inputs.rois.included if r.id == roi), whole)
        score = self._score_of(
            name, tallies.reshape(-1, categories), np.array([areas[k] for k in counted])
        )
        if len(counted) == len(areas):
            return score
        return replace(score, uncounted=max(1e-6, 1 - score.area_px / max(1, sum(areas.values()))))

    def _score_of(self, name: str, tallies: np.ndarray, areas_px: np.ndarray) -> RegionScore:
        basis, area_px = self.inputs.basis, float(areas_px.sum())
        amounts = tallies.sum(0).clip(0)
        if basis.kind is ScoreKind.AREAS:
            estimates = scores.of_areas(amounts)
        else:
            area_mm2 = basis.mpp and area_px * basis.mpp**2 / 1e6
            estimates = scores.of_nuclei(amounts, area_mm2, basis.has_index)
        return RegionScore(name, amounts.tolist(), area_px, 0, estimates)

    def _search(self) -> tuple[float, float] | None:
        if self.inputs.basis.stains is None or Score.HOTSPOT not in self.inputs.basis.scores:
            return None
        return hotspot.hottest(self._fields, self.inputs.hotspot_nuclei)

    def _hotspot(self) -> tuple[RegionScore | None, Circle | None]:
        centre, size = self._hottest and (self.placed or self._hottest), self.inputs.hotspot_nuclei
        if not centre or not (found := hotspot.about(self._fields, self._boxes, centre, size)):
            return None, None
        circle, tally = found
        square = Rect(int(circle.x), int(circle.y), 1, 1).grown(ceil(circle.radius))
        counted = [
            f.level0 for k in touching(self._boxes, square) if (f := self.inputs.fields[k]).found
        ]
        area = self.inputs.rois.area_in(shapely.Point(centre).buffer(circle.radius, 64), counted)
        return self._score_of("Hotspot", tally[None], np.array([area])), circle

    def _confirmed(self) -> list[int]:
        found = (field.found for field in self.inputs.fields)
        told = {k for k, own in enumerate(found) if own and own.is_labelled} | self._said.keys()
        rows = joined([self._fields[k].nuclei for k in told], GRADED)
        grades = rows["grade"][rows["is_inside"] & (rows["told"] == Verdict.POSITIVE)]
        return [int((grades == grade).sum()) for grade in (1, 2, 3)]

    def _score(self) -> SlideScore:
        found = [f for k in self._zones[WHOLE] if (f := self.inputs.fields[k].found)]
        sample = next((f.nuclei for f in found if len(f.nuclei)), None)
        knows = sample is not None and not np.isnan(sample["positive"][0, 0])
        evidence = [field.evidence for field in self._fields if field.evidence]
        return SlideScore(
            self.inputs.basis,
            self._scores[WHOLE],
            [self._scores[region.id] for region in self.inputs.rois.included],
            *self._hotspot(),
            confirmed=self._confirmed(),
            is_hotspot_placed=self.placed is not None,
            corrections=len(latest(self.corrections)),
            is_graded_by_model=knows
            and self.inputs.basis.has_index
            and self.inputs.grading.trusts_model,
            damaged=sum(f.is_damaged for f in found) / max(1, len(found)),
            labelled=sum(f.is_labelled for f in found) / max(1, len(found)),
            unfamiliar=sum(f.is_unfamiliar for f in found) / max(1, len(found)),
            dhc=CountEvidence.total(evidence).dhc if evidence else None,
        )
