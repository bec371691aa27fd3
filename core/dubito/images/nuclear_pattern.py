"""How much each channel of an image looks like a nuclear stain, whatever its brightness."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from dubito.images.source import ImageSource

_PATCH_SIDE = 384
_MAX_PATCHES = 3
_WORKING_MPP = 0.5
_OVERVIEW_SIDE = 256
_DIAMETERS = 8 * 2 ** (np.arange(10) / 3)
_USUAL_DIAMETER = 14
"""Specks count for less than this size, and so do whole cells."""
_DISC_DIAMETER = 8
_DISC = (0.5 + _DISC_DIAMETER / 2 - np.hypot(*np.mgrid[-6:7, -6:7])).clip(0, 1).astype(np.float32)
_MIN_MATCH, _GOOD_MATCH = 0.6, 0.75
_FULL_CONTRAST = 0.25
"""As a share of the channel's range. A fainter spot may be another dye that shows through."""
_MIN_RIVAL = 0.05
_MIN_NUCLEUS_IN_CELL = 0.35
"""Of their diameters. What is smaller is a nucleolus or a speck."""


@dataclass(frozen=True)
class _Spots:
    """The bright, filled, round places of one channel."""

    xy: np.ndarray
    diameters: np.ndarray
    weights: np.ndarray

    def share_around(self, others: "_Spots") -> float:
        """The share of these that hold one of the others, as a cell holds its nucleus."""
        away = np.linalg.norm(self.xy[:, None] - others.xy, axis=2) / self.diameters[:, None]
        ratio = others.diameters / self.diameters[:, None]
        holds = ((away < 0.3) & (ratio > _MIN_NUCLEUS_IN_CELL) & (ratio <= 1)).any(axis=1)
        return float(self.weights[holds].sum() / (self.weights.sum() or 1))


def nuclear_scores(source: ImageSource) -> np.ndarray:
    """A number from 0 for each channel, which is highest for the likeliest.

    A nuclear stain shows a round spot in every cell. A marker shows fewer spots, larger ones around
    the nuclei, or rings, sheets and specks.
    """
    return np.sum([_scores_in(patch) for patch in _patches(source)], axis=0)


def _patches(source: ImageSource) -> list[np.ndarray]:
    """Where the channels, each by its own range, hold the most."""
    frame = source.info.frames // 2
    downsample = max(1, round(_WORKING_MPP / (source.info.mpp or _WORKING_MPP)))
    bounds = source.info.bounds.reduced(downsample)
    if bounds.area <= _MAX_PATCHES * _PATCH_SIDE**2:
        return [source.read(frame, bounds, downsample)]
    overview, step = source.overview(frame, _OVERVIEW_SIDE)
    low, high = np.percentile(overview, [5, 99], axis=(0, 1))
    signal = ((overview - low) / np.where(high > low, high - low, np.inf)).clip(0, 1).sum(axis=2)
    places = list(bounds.split(_PATCH_SIDE))
    places.sort(key=lambda place: -signal[place.enlarged(downsample).reduced(step).slices].sum())
    return [source.read(frame, place, downsample) for place in places[:_MAX_PATCHES]]


def _scores_in(patch: np.ndarray) -> np.ndarray:
    spots = [_spots_in(patch[..., k].astype(np.float32)) for k in range(patch.shape[2])]
    scores = np.array([found.weights.sum() for found in spots])
    best, top = spots[scores.argmax()], scores.max()
    for index in np.flatnonzero(scores > _MIN_RIVAL * top):
        within = best.share_around(spots[index])
        if within > max(0.5, spots[index].share_around(best)):
            scores[index] += top
    return scores


def _spots_in(plane: np.ndarray) -> _Spots:
    """Each spot is taken once, at the size at which it best matches a disc."""
    low, high = np.percentile(cv2.blur(plane, (3, 3)), [1, 99.9])
    plane = ((plane - low) / ((high - low) or np.inf)).clip(0, 1).astype(np.float32)
    taken, kept = np.zeros(plane.shape, np.uint8), []
    candidates = [spot for diameter in _DIAMETERS for spot in _matches(plane, diameter)]
    for spot in sorted(candidates, reverse=True):
        *_, diameter, x, y = spot
        if not taken[y, x]:
            cv2.circle(taken, (x, y), round(0.6 * diameter), 1, -1)
            kept.append(spot)
    table = np.reshape(kept, (-1, 5))
    match, contrast, diameters = table[:, :3].T
    quality = ((match - _GOOD_MATCH) / (1 - _GOOD_MATCH)).clip(0)
    size = np.minimum((diameters / _USUAL_DIAMETER) ** 2, (_USUAL_DIAMETER / diameters) ** 0.3)
    # Any texture has a few round spots, but they make up little of its variance.
    explained = np.pi / 4 * (quality * (contrast * diameters) ** 2).sum()
    purity = min(1, explained / (plane.var() * plane.size or 1)) ** 0.5
    weights = purity * quality * size * np.minimum(1, contrast / _FULL_CONTRAST)
    return _Spots(table[:, 3:], diameters, weights)


def _matches(plane: np.ndarray, diameter: float) -> list[tuple[float, float, float, int, int]]:
    """The correlation with a disc, the contrast, the diameter, x and y of each spot."""
    step = diameter / _DISC_DIAMETER
    if min(plane.shape) < step * len(_DISC):
        return []
    small = cv2.resize(plane, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    match = cv2.matchTemplate(small, _DISC, cv2.TM_CCOEFF_NORMED)
    contrast = cv2.matchTemplate(small, _DISC, cv2.TM_CCOEFF) / (_DISC.var() * _DISC.size)
    is_peak = (match == scipy.ndimage.maximum_filter(match, 3)) & (match > _MIN_MATCH)
    middle = len(_DISC) / 2
    return [
        (match[y, x], contrast[y, x], diameter, int((x + middle) * step), int((y + middle) * step))
        for y, x in np.argwhere(is_peak & (contrast > _FULL_CONTRAST / 10))
    ]
