"""The parts of a picture that never saw the slide: borders, and what a scanner left unscanned."""

import zlib
from collections.abc import Sequence
from hashlib import sha256
from math import prod

import cv2
import numpy as np

from dubito.cache import ByteCache
from dubito.geometry import Rect
from dubito.images import planes
from dubito.images.borders import NEARLY, with_plain_borders
from dubito.images.boxes import find_boxes

_FLAT_SIDE = 15
"""A fill holds a square this large, which may stick out over the picture's edge."""
_SOLID_SIDE = 49
"""No single cell holds a square this large."""
_FRINGE_SIDE = 7
_MAX_SHARE_AS_BRIGHT = 0.01
_FOUND: ByteCache[tuple[object, bytes], bytes] = ByteCache(8_000_000, most_entries=10_000)
"""By a picture's pixels. Its count, its stains and its tissue each ask, and often far apart."""


def find_margins(patches: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A bool mask for each uint8 (H, W, 3) patch of one brightfield picture.

    A margin is a drawn box of any colour, or it reaches an edge and is black, white, or a flat
    grey that is brighter than the rest of the picture.
    """
    if len(patches) != 1:
        return _fills(patches)
    pixels = np.ascontiguousarray(patches[0])
    key, shape = (pixels.shape, sha256(pixels.data).digest()), pixels.shape[:2]
    if (packed := _FOUND.get(key)) is None:
        packed = zlib.compress(np.packbits(_of_picture(pixels)).data, 1)
        _FOUND.put(key, packed, len(packed))
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=prod(shape))
    return [bits.reshape(shape).view(bool)]


def _of_picture(rgb: np.ndarray) -> np.ndarray:
    plain = with_plain_borders(rgb)
    if (boxes := find_boxes(plain)).any():
        plain = np.where(boxes[..., None], np.uint8(0), plain)
    return np.asarray(boxes | _fills([plain])[0])


def _fills(patches: Sequence[np.ndarray]) -> list[np.ndarray]:
    darkest = [planes.darkest(patch) for patch in patches]
    brightest = [planes.brightest(patch) for patch in patches]
    black = filled([plane <= NEARLY for plane in brightest])
    white = [plane >= 255 - NEARLY for plane in darkest]
    margins = filled(white, black)
    if not _stand_out(margins, darkest, 255 - NEARLY):
        # The glass itself is white, so only whole rows and columns can be told from it.
        margins = [before | _strips(mask) for before, mask in zip(black, margins, strict=True)]
    top = max(int((d * ~m).max(initial=0)) for d, m in zip(darkest, margins, strict=True))
    grey = [(d >= top - 1) & (b - d <= NEARLY) for d, b in zip(darkest, brightest, strict=True)]
    wider = filled(grey, margins)
    is_same = all(map(np.array_equal, wider, margins))
    return wider if is_same or _stand_out(wider, darkest, top) else margins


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
    if all(map(np.array_equal, found, known)):
        return found
    left = sum(np.count_nonzero(~mask) for mask in found)
    solid = sum(np.count_nonzero(_opened(~mask, _SOLID_SIDE)) for mask in found)
    return found if 2 * solid > left else list(known)


def broad(mask: np.ndarray) -> np.ndarray:
    """Less its specks and threads."""
    if not mask.any():
        return np.zeros_like(mask)
    inner = slice(_FLAT_SIDE, -_FLAT_SIDE)
    return _opened(np.pad(mask, _FLAT_SIDE, mode="edge"), _FLAT_SIDE)[inner, inner]


def _opened(mask: np.ndarray, side: int) -> np.ndarray:
    square = np.ones((side, side), np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, square).astype(bool)


def _stand_out(margins: list[np.ndarray], darkest: list[np.ndarray], level: int) -> bool:
    """Whether hardly anything else is about as bright."""
    rest = [~with_fringe(mask) for mask in margins]
    bright = [r & (d >= level - NEARLY) for r, d in zip(rest, darkest, strict=True)]
    return bool(
        sum(map(np.count_nonzero, bright)) < _MAX_SHARE_AS_BRIGHT * sum(map(np.count_nonzero, rest))
    )


def _strips(mask: np.ndarray) -> np.ndarray:
    """The whole rows and columns of a mask that lie along the edges."""

    def outer(whole: np.ndarray) -> np.ndarray:
        return np.logical_and.accumulate(whole) | np.logical_and.accumulate(whole[::-1])[::-1]

    return outer(np.asarray(mask.all(axis=1)))[:, None] | outer(np.asarray(mask.all(axis=0)))


def _reaching_edge(mask: np.ndarray) -> np.ndarray:
    """The parts that do, unless they are mere spots."""
    parts = mask.astype(np.uint8)
    inner = Rect.of_shape(mask.shape).grown(-1)
    for outline in cv2.findContours(parts, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = Rect(*cv2.boundingRect(outline))
        if box.clipped(inner) != box and max(box.shape) >= _SOLID_SIDE:
            cv2.floodFill(parts, None, outline[0, 0].tolist(), [2], flags=8)
    return np.asarray(parts == 2)
