"""Fitting words into lines. Widths count Latin letters, and a Chinese character takes two."""

import textwrap
import unicodedata
from bisect import bisect_right
from itertools import accumulate

from dubito.reports.fonts import printable

_FILLER = "\0"


def width_of(words: str) -> int:
    return sum(map(_width, printable(words)))


def clipped(words: str, width: int) -> str:
    """Ending in an ellipsis if it is too wide."""
    words = printable(words)
    if width_of(words) <= width:
        return words
    return words[: bisect_right(list(accumulate(map(_width, words))), width - 1)].rstrip() + "…"


def wrapped(words: str, width: int, max_lines: int | None = None) -> list[str]:
    padded = "".join(letter.ljust(_width(letter), _FILLER) for letter in printable(words))
    lines = [line.replace(_FILLER, "") for line in textwrap.wrap(padded, width)]
    if max_lines is None or len(lines) <= max_lines:
        return lines
    return [*lines[: max_lines - 1], clipped(" ".join(lines[max_lines - 1 :]), width)]


def _width(letter: str) -> int:
    is_wide = unicodedata.east_asian_width(letter) in ("W", "F") or letter == "+"
    return 2 if is_wide else 1
