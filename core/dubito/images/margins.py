"""The parts of a picture that never saw the slide: borders, and what a scanner left unscanned."""

from collections.abc import Sequence

import cv2
import numpy as np

from dubito.images.borders import NEARLY, with_plain_borders
from dubito.images.boxes import find_boxes

_FLAT_SIDE = 15
"""A fill holds a square this large, which may stick out over the picture's edge."""
_SOLID_SIDE = 49
"""No single cell holds a square this large."""
_FRINGE_SIDE = 7
_MAX_SHARE_AS_BRIGHT = 0.01


def find_margins(patches: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A bool mask for each uint8 (H, W, 3) patch of one brightfield picture.

    A margin is a drawn box of any colour, or it reaches an edge and is black, white, or a flat
    grey that is brighter than the rest of the picture.
    """
    if len(patches) != 1:
        return _fills(patches)
    plain = with_plain_borders(patches[0])
    boxes = find_boxes(plain)
    return [boxes | _fills([np.where(boxes[..., None], np.uint8(0), plain)])[0]]


def _fills(patches: Sequence[np.ndarray]) -> list[np.ndarray]:
    darkest = [_darkest(patch) for patch in patches]
    brightest = [~_darkest(~patch) for patch in patches]
    black = filled([plane <= NEARLY for plane in brightest])
    white = [plane >= 255 - NEARLY for plane in darkest]
    margins = filled(white, black)
    if not _stand_out(margins, darkest, 255 - NEARLY):
        # The glass itself is white, so only whole rows and columns can be told from it.
        margins = [before | _strips(mask) for before, mask in zip(black, margins, strict=True)]
    top = max(int(d.max(initial=0, where=~m)) for d, m in zip(darkest, margins, strict=True))
    grey = [(d >= top - 1) & (b - d <= NEARLY) for d, b in zip(darkest, brightest, strict=True)]
    wider = filled(grey, margins)
    return wider if _stand_out(wider, darkest, top) else margins


def with_fringe(margins: np.ndarray, side: int = _FRINGE_SIDE) -> np.ndarray:
    """Resampling and JPEG blur a margin's edge."""
    square = np.ones((side, side), np.uint8)
    return cv2.dilate(margins.astype(np.uint8), square).astype(bool)


def filled(
    candidates: Sequence[np.ndarray], known: Sequence[np.ndarray] | None = None
) -> list[np.ndarray]:
    """The `known` margins, and the broad parts of the bool `candidates` that reach an edge.

    If those would leave only scattered cells, they are the picture's own background and no margin.
    """
    known = known or [np.zeros_like(mask) for mask in candidates]
    found = [
        _reaching_edge(broad(mask | before)) for mask, before in zip(candidates, known, strict=True)
    ]
    left = sum(np.count_nonzero(~mask) for mask in found)
    solid = sum(np.count_nonzero(_opened(~mask, _SOLID_SIDE)) for mask in found)
    return found if 2 * solid > left else list(known)


def _darkest(rgb: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def broad(mask: np.ndarray) -> np.ndarray:
    """Less its specks and threads."""
    inner = slice(_FLAT_SIDE, -_FLAT_SIDE)
    return _opened(np.pad(mask, _FLAT_SIDE, mode="edge"), _FLAT_SIDE)[inner, inner]


def _opened(mask: np.ndarray, side: int) -> np.ndarray:
    square = np.ones((side, side), np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, square).astype(bool)


def _stand_out(margins: list[np.ndarray], darkest: list[np.ndarray], level: int) -> bool:
    """Whether hardly anything else is about as bright."""
    rest = np.concatenate([d[~with_fringe(m)] for d, m in zip(darkest, margins, strict=True)])
    return bool(np.mean(rest >= level - NEARLY) < _MAX_SHARE_AS_BRIGHT)


def _strips(mask: np.ndarray) -> np.ndarray:
    """The whole rows and columns of a mask that lie along the edges."""

    def outer(whole: np.ndarray) -> np.ndarray:
        return np.logical_and.accumulate(whole) | np.logical_and.accumulate(whole[::-1])[::-1]

    return outer(np.asarray(mask.all(axis=1)))[:, None] | outer(np.asarray(mask.all(axis=0)))


def _reaching_edge(mask: np.ndarray) -> np.ndarray:
    """The parts that do, unless they are mere spots."""
    count, parts, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    reaches = np.zeros(count, bool)
    reaches[np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])] = True
    lengths = np.maximum(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return (reaches & (lengths >= _SOLID_SIDE))[parts.astype(np.intp)] & mask
