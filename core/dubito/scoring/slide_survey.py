"""What an audit needs to know of a slide: its nuclei, its tissue, and the DAB between its nuclei.

The pixels are read at a half to an eighth of the working scale, and only in the audited fields.
"""

import hashlib
from math import ceil, sqrt

import cv2
import numpy as np

from dubito.errors import DubitoError
from dubito.images.scaled import ScaledImage
from dubito.quantify.audit.grid import DOT, PATCH, SlideSurvey
from dubito.quantify.fields import GradedField
from dubito.quantify.grading import Grading
from dubito.quantify.nuclei import centroids
from dubito.quantify.rois import WHOLE, ScoredRegions
from dubito.quantify.scored_slide import boxes_of, joined
from dubito.quantify.slide_scorer import SlideScorer
from dubito.quantify.stains import Stain, Stains, density
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_PIXELS_WANTED = 1_000_000
_REDUCTIONS = 2, 8
_PATCH_SIDE = 16
"""In working pixels."""
_TISSUE_FROM = 0.03
"""The density of both stains together."""
_RIM = 1.25
"""The DAB within so many usual radii of a counted nucleus is its own."""


def survey_of(study: Study, slide: Slide, scorer: SlideScorer) -> SlideSurvey:
    """The slide must be counted. This reads its image."""
    rois, grading, scored = scorer.inputs.rois, scorer.inputs.grading, scorer.scored_slide
    if grading.stains is None:
        raise DubitoError(f"“{slide.name}” is not a colour picture of DAB, so it has no index.")
    audited = _audited_regions(slide, rois)
    fields = [field for field in scored.fields if audited.parts_of(field.level0)]
    dots = joined([_dots(field, audited) for field in scored.fields], DOT)
    working = sqrt(sum(field.level0.area for field in fields)) / grading.downsample
    reduction = int(np.clip(ceil(working / sqrt(_PIXELS_WANTED)), *_REDUCTIONS))
    source = study.images.get(slide.image.file)
    image = ScaledImage(source, slide.frame, reduction * grading.downsample)
    radius = _RIM * float(np.median(dots["radius"])) if len(dots) else 0
    patches = [
        _patches(image, field, audited, rois, grading, grading.stains, radius) for field in fields
    ]
    boxes = boxes_of([field.level0 for field in fields])
    return SlideSurvey(
        audited.geometries[WHOLE], boxes, dots, joined(patches, PATCH), grading.downsample
    )


def seed_of(slide: Slide, *numbers: int) -> int:
    """It goes by the slide's pixels, so that nothing but other `numbers` gives another draw."""
    what = slide.image.file.fingerprint, slide.frame, slide.core_name, numbers
    return int.from_bytes(hashlib.sha256(repr(what).encode()).digest()[:7])


def _audited_regions(slide: Slide, scored: ScoredRegions) -> ScoredRegions:
    """All that no person has ruled out. A proposal bounds nothing, or its misses would not show."""
    proposed = next((region for region in scored.regions if region.is_proposed), None)
    if proposed is None:
        return scored
    drawn = [region for region in scored.regions if region.is_drawn]
    left_out = *drawn, *slide.strokes.left_out(proposed.id)
    return ScoredRegions(left_out, slide.image.bounds, within=scored.within)


def _dots(field: GradedField, audited: ScoredRegions) -> np.ndarray:
    nuclei = field.nuclei
    dots = np.zeros(len(nuclei), DOT)
    for name in ("x", "y", "grade"):
        dots[name] = nuclei[name]
    dots["is_inside"] = audited.holding(field.level0, centroids(nuclei))
    dots["is_unproposed"] = dots["is_inside"] & ~nuclei["is_inside"]
    dots["radius"] = np.sqrt(nuclei["area"] / np.pi)
    return dots


def _patches(
    image: ScaledImage,
    field: GradedField,
    audited: ScoredRegions,
    scored: ScoredRegions,
    grading: Grading,
    stains: Stains,
    radius: float,
) -> np.ndarray:
    level0, place = field.level0, field.level0.reduced(image.downsample).clipped(image.bounds)
    if not place.area:
        return np.zeros(0, PATCH)
    amounts = stains.amounts(density(image.read(place)))
    counted = field.nuclei[field.nuclei["grade"] >= 0]
    columns = (counted["x"] / image.downsample - place.x).astype(int).clip(0, place.width - 1)
    rows = (counted["y"] / image.downsample - place.y).astype(int).clip(0, place.height - 1)
    taken = np.zeros(place.shape, np.uint8)
    taken[rows, columns] = 1
    across = 2 * round(radius / image.downsample) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (across, across))
    is_stray = (amounts[..., Stain.DAB] >= grading.thresholds[0]) & (cv2.dilate(taken, disc) == 0)
    is_tissue = amounts.sum(2) >= _TISSUE_FROM

    down, along = (ceil(side / grading.downsample / _PATCH_SIDE) for side in level0.shape)
    patches = np.zeros((down, along), PATCH)
    patches["x"] = level0.x + (np.arange(along) + 0.5) * level0.width / along
    patches["y"] = level0.y + (np.arange(down)[:, None] + 0.5) * level0.height / down
    area = level0.area / grading.downsample**2 / patches.size
    for name, mask in (("tissue", is_tissue), ("dab", is_stray)):
        share = cv2.resize(mask.astype(np.float32), (along, down), interpolation=cv2.INTER_AREA)
        patches[name] = area * share
    flat = patches.ravel()
    flat["is_unproposed"] = ~scored.holding(level0, centroids(flat))
    return flat[audited.holding(level0, centroids(flat))]
