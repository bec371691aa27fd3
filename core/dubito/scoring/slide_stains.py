"""A slide's stains: their colours, and whether its protocol can grade them."""

from collections.abc import Sequence
from itertools import islice

from dubito.errors import UnreadableFileError
from dubito.images.scaled import ScaledImage
from dubito.quantify import stain_site
from dubito.quantify.fields import Field
from dubito.quantify.grading import Grading
from dubito.quantify.nuclei import NUCLEUS, centroids
from dubito.quantify.rois import ScoredRegions
from dubito.quantify.scored_slide import joined
from dubito.quantify.stains import Stains
from dubito.scoring.stain_sampling import stains_in
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_MAX_FIELDS = 60
_MIN_PROPOSED = 100


def stains_of(study: Study, slide: Slide) -> Stains | None:
    """None for an image that is no brightfield colour picture, or cannot be read just now.

    They are estimated once. A core has its own, as it would if it were a picture by itself.
    """
    if slide.stains is not None:
        return slide.stains
    stains = _estimated(study, slide)
    if stains and study.writable:
        study.slides.keep_stains(slide.id, stains)
    return stains


def refusal_of(
    grading: Grading, fields: Sequence[Field], regions: ScoredRegions
) -> stain_site.Refusal | None:
    """By the scored nuclei of the first fields, which are in random order."""
    if grading.stains is None:
        return None
    each = (
        field.found.nuclei[parts[0].holds(centroids(field.found.nuclei))]
        for field in fields
        if field.found and (parts := regions.parts_of(field.level0))
    )
    sample = joined(list(islice(filter(len, each), _MAX_FIELDS)), NUCLEUS)
    if len(sample) < _MIN_PROPOSED and any(region.is_proposed for region in regions.regions):
        # A stain in the wrong place may be the very reason why so little tumour was proposed.
        found = (field.found.nuclei for field in fields if field.found)
        sample = joined(list(islice(filter(len, found), _MAX_FIELDS)), NUCLEUS)
    return stain_site.refusal(sample, grading.stains, grading.compartment)


def _estimated(study: Study, slide: Slide) -> Stains | None:
    try:
        source = study.images.get(slide.image.file)
        image = ScaledImage(source, slide.frame, slide.image.downsample)
        return stains_in(image, study.detections.places(slide), slide.core)
    except UnreadableFileError:
        return None
