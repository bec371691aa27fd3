"""Sheets of A4, written from the top down. Places are shares of the sheet."""

from contextlib import AbstractContextManager

import matplotlib
from matplotlib.figure import Figure

from dubito import NOT_A_DEVICE
from dubito.reports.lines import wrapped

LINE = 0.016
LEFT, WIDTH = 0.08, 0.84
_A4 = 8.27, 11.69


def as_plain_text() -> AbstractContextManager[None]:
    """Users' text is never read as mathematics."""
    return matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


def new_page() -> Figure:
    page = Figure(_A4)
    page.text(0.5, 0.02, NOT_A_DEVICE, ha="center", color="#555555")
    return page


def write(
    page: Figure,
    top: float,
    words: str,
    bold: bool = False,
    colour: str = "black",
    max_lines: int | None = None,
) -> float:
    """Returns where the next line begins."""
    style = {"weight": "bold" if bold else "normal", "size": 9 + 2 * bold, "color": colour}
    for row in wrapped(words, 75 if bold else 105, max_lines):
        page.text(LEFT, top, row, style, va="top")
        top -= LINE * (1 + 0.3 * bold)
    return top
