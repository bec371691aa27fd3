"""What a program has drawn around a picture: a frame, and strips with a scale bar or words."""

import numpy as np

from dubito.images.planes import brightest, tint

NEARLY = 5
"""Of 255 levels."""
_MAX_FRAME = 15
_MAX_TINT = 24
"""Between the channels of a pixel that is grey, even after JPEG."""
_MIN_PAPER, _MIN_INK = 225, 100
_RINGING = 8
"""JPEG disturbs this many lines beside an edge."""
_GLANCE = 16
"""One pixel in so many shows of most lines that they are not blank."""


def with_plain_borders(rgb: np.ndarray) -> np.ndarray:
    """uint8 (H, W, 3), with its frame made white, and the marks in its strips wiped out."""
    if min(rgb.shape[:2]) <= 4 * _MAX_FRAME:
        return rgb
    frame = _frame_width(rgb)
    plain = np.full_like(rgb, 255)
    inside = np.s_[frame : len(rgb) - frame, frame : rgb.shape[1] - frame]
    plain[inside] = rgb[inside]
    for turns in range(4):
        _wipe_top_strip(np.rot90(plain, turns), frame)
    return plain


def _frame_width(rgb: np.ndarray) -> int:
    """Of a thin line of one colour that runs all round. 0 if there is none."""
    colour = rgb[0, 0].astype(np.int16)
    for width in range(_MAX_FRAME + 1):
        rest = rgb[width : len(rgb) - width, width : rgb.shape[1] - width]
        sides = rest[0], rest[-1], rest[:, 0], rest[:, -1]
        shares = [is_near(side, colour).mean() for side in sides]
        if min(shares) < 1:
            # A flat background goes on between the cells.
            return width if min(shares) < 0.5 else 0
    return 0


def _wipe_top_strip(rgb: np.ndarray, frame: int) -> None:
    """A strip is white or black, and ends with a blank line.

    Cells on white glass are no marks: marks are grey, unless the picture begins abruptly.
    """
    lines = rgb[frame:, _MAX_FRAME:-_MAX_FRAME]  # Reducing a picture blurs its frame.
    paper = np.median(lines[:_MAX_FRAME], axis=(0, 1)).astype(np.int16)
    if paper.min() < _MIN_PAPER and paper.max() > NEARLY:
        return
    if not _are_even(lines[:, ::_GLANCE]).any():
        return
    shares, greys, depth = [], [], 0
    for line in lines:
        shares.append(is_near(line, paper).mean())
        greys.append(tint(line).max() <= _MAX_TINT)
        if shares[-1] < 0.2 and not greys[-1] and len(shares) > 2:
            break
    blank = np.flatnonzero(np.array(shares) == 1)
    blank = blank[_are_even(lines[blank])]
    if blank.size and is_near(lines[blank[-1] :][_RINGING:][:1], paper).sum() < len(lines[0]) / 20:
        depth = blank[-1] + 1 if blank[-1] + _RINGING < len(lines) else 0
    if not depth and not all(greys[2:]):
        depth = blank[blank < greys.index(False, 2)].max(initial=-1) + 1
    # A dark line along the whole edge of bare glass is no mark.
    marked = lines[:depth][np.array(shares[:depth]) > 0]
    has_ink = depth >= _RINGING and (abs(marked - paper) > _MIN_INK).any()
    if has_ink and np.mean(shares[:depth]) > 0.6:
        rgb[: frame + depth] = paper


def _are_even(lines: np.ndarray) -> np.ndarray:
    """Bare glass is never as even as what a program has drawn."""
    return np.asarray((np.ptp(lines, axis=1) <= 1).all(axis=1))


def is_near(pixels: np.ndarray, colour: np.ndarray, tolerance: int = NEARLY) -> np.ndarray:
    return brightest(abs(pixels - colour)) <= tolerance
