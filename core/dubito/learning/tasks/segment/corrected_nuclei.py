"""Nuclei that were corrected in scoring, as one training example. Only their own pixels train."""

from contextlib import suppress
from math import ceil, sqrt

import numpy as np
import shapely

from dubito.editing.raster import BACKGROUND, blank
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.config import SegmenterConfig, level_of
from dubito.learning.tasks.segment.model import shrunk
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.preprocessing import STAIN_LEVEL
from dubito.outlines import fill, repaired
from dubito.quantify.corrections import Correction, teaching
from dubito.quantify.nuclei import Verdict, outlines
from dubito.quantify.protocol import Compartment
from dubito.steps import Steps
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.graded_markers import markers_that_may_be_graded
from dubito.study.study import Study

_MAX_CORRECTIONS = 256
_SIDE = 80


def corrected_nuclei(study: Study, config: SegmenterConfig) -> Steps[Example | None]:
    """Their patches lie side by side. A nucleus that does not count trains as background.

    All markers share the network, so a marker's corrections train it only if it grades no other.
    """
    class_roles, shrink, patches = class_roles_of(study), config.preparation.shrink, []
    if not class_roles.are_stated:
        return None
    outputs = {
        Verdict.IGNORED: BACKGROUND,
        Verdict.NEGATIVE: next(iter(class_roles.negative_ids), BACKGROUND),
        Verdict.POSITIVE: next(
            iter(class_roles.positive_ids or class_roles.negative_ids), BACKGROUND
        ),
    }
    graded = markers_that_may_be_graded(study)
    for slide_id, made in study.corrections.recent(_MAX_CORRECTIONS, to_train=True).items():
        if (slide := study.slides.get(slide_id)) is None or graded - {slide.marker}:
            continue
        if study.protocols.of(slide.marker).compartment is not Compartment.NUCLEUS:
            continue
        with suppress(UnreadableFileError):
            image = ScaledImage(
                study.images.get(slide.image.file), slide.frame, slide.image.downsample
            )
            image = config.view(image)
            if (
                image.source.info.channels == 3
                and level_of(image, config.preparation) == STAIN_LEVEL
            ):
                for correction in teaching(made):
                    output = config.class_ids.index(outputs[correction.verdict])
                    patches.append(_patch(image, shrink, correction, output))
                    yield
    if not patches:
        return None
    across = ceil(sqrt(len(patches)))
    rows = [
        [patches[(y * across + x) % len(patches)] for x in range(across)] for y in range(across)
    ]
    pixels, target = (np.vstack([np.hstack([p[k] for p in row]) for row in rows]) for k in (0, 1))
    return Example(pixels, STAIN_LEVEL, target, None, shrink) if (target >= 0).any() else None


def _patch(
    image: ScaledImage, shrink: int, correction: Correction, output: int
) -> tuple[np.ndarray, np.ndarray]:
    seen = shrunk(image, shrink)
    x, y = (int(along / seen.downsample) for along in correction.xy)
    place = Rect(x, y, 0, 0).grown(_SIDE // 2).clipped(seen.bounds)
    lacking = [(0, _SIDE - side) for side in place.shape]
    target = blank((_SIDE * shrink, _SIDE * shrink))
    corners = outlines(correction.nucleus)[0] / image.downsample - (
        place.x * shrink,
        place.y * shrink,
    )
    target[fill(repaired(shapely.Polygon(corners)), (_SIDE * shrink, _SIDE * shrink))] = output
    return np.pad(seen.read(place), [*lacking, (0, 0)], mode="edge"), target
