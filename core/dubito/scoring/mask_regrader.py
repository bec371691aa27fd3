"""Giving the nuclei of a predicted mask the classes of their grades."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from dubito.editing.raster import BACKGROUND, resized
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.quantify import objects
from dubito.quantify.grading import IGNORED, Grading
from dubito.quantify.nuclei import PASSES, measure, outlines
from dubito.quantify.protocol import ClassRoles

_OPEN, _NEGATIVE, _POSITIVE, _LEFT_OUT, _AS_IT_IS = range(5)
"""The calls on an object."""
_SHIFT = 4
"""OpenCV takes coordinates in sixteenths."""


class MaskRegrader:
    """A nucleus that does not count becomes background, as it does when it trains the network."""

    def __init__(
        self,
        roles: ClassRoles,
        also_graded: Sequence[int],
        image: ScaledImage,
        region: Rect,
        prediction: MaskPrediction,
        strokes: np.ndarray | None,
    ) -> None:
        """Objects of other classes, and those that have any of the `strokes` on them, stay."""
        self._roles, self._image, self._region = roles, image, region
        self._prediction, mask, known = prediction, prediction.mask, prediction.objects
        self._ids = objects.number_objects(mask, known)
        self._numbers = objects.numbered_from_1(mask, self._ids)
        self._classes = np.array([BACKGROUND, *objects.main_classes(self._numbers, mask)[1]])
        graded = [*roles.negative_ids, *roles.positive_ids, *also_graded]
        self._calls = np.where(np.isin(self._classes, graded), _OPEN, _AS_IT_IS)
        if strokes is not None:
            self._calls[self._numbers[resized(strokes, mask.shape) > 0]] = _AS_IT_IS

    def follow(self, rows: np.ndarray) -> None:
        """Each object takes the grade of the GRADED rows that cover most of it. Later ones win."""
        calls = np.array([_OPEN, *_calls_of(rows)])[self._painted(rows)]
        theirs = np.array([_OPEN, *objects.main_classes(self._numbers, calls)[1]])
        self._calls = np.where(self._calls == _OPEN, theirs, self._calls)

    def measure_the_rest(self, grading: Grading) -> None:
        if not (is_open := self._calls == _OPEN).any():
            return
        numbers = (is_open.cumsum() * is_open)[self._numbers]
        # Of two classes, the aleatoric variance 2p(1 − p) gives back the belief in a nucleus.
        variance = self._prediction.maps["aleatoric"][numbers > 0].astype(np.float32)
        beliefs = np.zeros((PASSES, 3, len(variance)), np.float32)
        beliefs[:, 0] = 0.5 + np.sqrt((0.25 - variance / 2).clip(0))
        pixels = self._image.read(self._region)
        rows = measure(numbers, pixels, self._region, self._image.downsample, beliefs)
        rows["positive"] = np.nan
        self._calls[is_open] = _calls_of(grading.grade(rows)[0])

    def add(self, rows: np.ndarray, is_redrawn: np.ndarray) -> None:
        """Those of a person's GRADED rows that were split or merged, or that the mask lacks."""
        if not len(rows):
            return
        painted, count = self._painted(rows), len(self._calls)
        area, covered = (
            np.bincount(pixels, minlength=len(rows) + 1)[1:]
            for pixels in (painted.ravel(), painted[self._numbers > 0])
        )
        is_new = np.array([False, *(is_redrawn | (covered < area / 2))])[painted]
        replaced, is_most = objects.main_classes(self._numbers, is_new.astype(np.int16))
        self._calls[replaced[is_most > 0]] = _LEFT_OUT
        self._numbers = np.where(is_new, count - 1 + painted, self._numbers)
        self._ids = np.where(is_new, objects.fresh_id(self._ids) - 1 + painted, self._ids)
        self._calls = np.concatenate([self._calls, _calls_of(rows)])
        self._classes = np.concatenate([self._classes, np.full(len(rows), BACKGROUND)])

    def result(self) -> MaskPrediction:
        roles, classes, prediction = self._roles, self._classes.copy(), self._prediction
        for call, ids in ((_NEGATIVE, roles.negative_ids), (_POSITIVE, roles.positive_ids)):
            classes[(self._calls == call) & ~np.isin(classes, ids)] = ids[0]
        classes[self._calls == _LEFT_OUT] = BACKGROUND
        mask = classes.astype(np.int16)[self._numbers]
        ids = (self._ids * (mask > 0)).astype(np.uint32)
        mask.flags.writeable = ids.flags.writeable = False
        return replace(
            prediction,
            mask=mask,
            objects=None if prediction.objects is None else ids,
            by_stain=(*roles.negative_ids, *roles.positive_ids),
        )

    def _painted(self, rows: np.ndarray) -> np.ndarray:
        """Each row's number, from 1, within its outline."""
        region, painted = self._region, np.zeros(self._region.shape, np.int32)
        rings = outlines(rows) / self._image.downsample - (region.x, region.y) - 0.5
        is_seen = ((rings.max(1) >= 0) & (rings.min(1) < painted.shape[::-1])).all(1)
        for row in np.flatnonzero(is_seen).tolist():
            ring = (rings[row] * 2**_SHIFT).astype(np.int32)
            cv2.fillPoly(painted, [ring], [row + 1], cv2.LINE_8, _SHIFT)
        return painted


def _calls_of(rows: np.ndarray) -> np.ndarray:
    grades = rows["grade"]
    return np.select([grades == IGNORED, grades > 0], [_LEFT_OUT, _POSITIVE], _NEGATIVE)
