"""A document that flows down sheets of A4. Places are in points from the top left corner."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from dubito.reports.fonts import advance, choose_fonts, printable

INK, GREY, RULE = "#1a1f26", "#59626e", "#c5cbd3"
MARGIN, BODY = 50, 495
_SHEET = 595, 842
_TOP, _BOTTOM = 46, 786
_LEADING = 1.38


@dataclass(frozen=True)
class Words:
    text: str
    size: float = 8.5
    colour: str = INK
    is_bold: bool = False
    max_lines: int = 24

    @property
    def weight(self) -> str:
        return "bold" if self.is_bold else "normal"

    def width(self, text: str | None = None) -> float:
        letters = printable(self.text, self.weight) if text is None else text
        return self.size * sum(advance(letter, self.weight) for letter in letters)

    def lines(self, width: float) -> list[str]:
        """Broken at spaces where there are any. What does not fit gives way to an ellipsis."""
        lines: list[str] = []
        rest = " ".join(printable(self.text, self.weight).split())
        while rest:
            end = self._fitting(rest, width)
            if end < len(rest) and len(lines) + 1 == self.max_lines:
                return [*lines, rest[: self._fitting(rest, width - self.size)].rstrip() + "…"]
            if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > end / 2:
                end = space
            lines.append(rest[:end])
            rest = rest[end:].lstrip()
        return lines

    def _fitting(self, text: str, width: float) -> int:
        for count, letter in enumerate(text):
            if (width := width - self.width(letter)) < 0:
                return max(1, count)
        return len(text)


class Column(NamedTuple):
    left: float
    """From the margin."""
    width: float
    words: Sequence[Words]

    @property
    def height(self) -> float:
        return sum(len(w.lines(self.width)) * w.size * _LEADING for w in self.words)


class Sheets:
    def __init__(self) -> None:
        self.pages: list[Figure] = []
        self.new_page()

    def new_page(self) -> None:
        page = Figure((_SHEET[0] / 72, _SHEET[1] / 72))
        self.pages.append(page)
        self.top: float = _TOP

    def make_room(self, height: float) -> bool:
        """Returns whether that took a new page."""
        if is_full := self.top + height > _BOTTOM and self.top > _TOP:
            self.new_page()
        return is_full

    def write(self, *words: Words, after: float = 3) -> None:
        self.row([Column(0, BODY, words)], after)

    def row(self, columns: Sequence[Column], after: float = 0) -> None:
        """Side by side, and all on one page."""
        height = max(column.height for column in columns)
        self.make_room(height)
        for column in columns:
            self.put(column, self.top)
        self.top += height + after

    def put(self, column: Column, top: float, align: str = "left", page: int = -1) -> None:
        """Outside the flow."""
        figure, x = self.pages[page], column.left + column.width * (align == "right")
        for words in column.words:
            style = {"size": words.size, "color": words.colour, "weight": words.weight}
            for line in words.lines(column.width):
                place = (MARGIN + x) / _SHEET[0], 1 - (top + words.size) / _SHEET[1]
                figure.text(*place, line, style, ha=align)
                top += words.size * _LEADING

    def rule(self, colour: str = RULE, width: float = 0.6, after: float = 6) -> None:
        line = Line2D((0, BODY), (self.top,) * 2, color=colour, lw=width, solid_capstyle="butt")
        line.set_transform(self._from_points() + self.pages[-1].transFigure)
        self.pages[-1].add_artist(line)
        self.top += after

    def fill(self, left: float, top: float, width: float, height: float, colour: str) -> None:
        box = Rectangle((left, top), width, height, facecolor=colour, lw=0, zorder=-1)
        box.set_transform(self._from_points() + self.pages[-1].transFigure)
        self.pages[-1].add_artist(box)

    def band(self, words: Words, ground: str) -> None:
        column = Column(8, BODY - 16, [words])
        self.make_room(column.height + 9)
        self.fill(0, self.top, BODY, column.height + 9, ground)
        self.put(column, self.top + 5)
        self.top += column.height + 15

    def axes(self, left: float, width: float, height: float) -> Axes:
        x, y = self._from_points().transform((left, self.top + height))
        axes = self.pages[-1].add_axes((x, y, width / _SHEET[0], height / _SHEET[1]))
        axes.axis("off")
        axes.set(xticks=[], yticks=[])  # Ticks that are never drawn are still slow to make.
        return axes

    def as_pdf(self, running_title: Words, footer: Words) -> bytes:
        """A sheet that is parted from the rest still says whose it is. No metadata names anyone."""
        with PdfPages(content := io.BytesIO(), metadata={"Creator": "Dubito"}) as pdf:
            for number, page in enumerate(self.pages):
                if number:
                    self.put(Column(0, BODY, [running_title]), 22, page=number)
                count = Words(f"Page {number + 1} of {len(self.pages)}", footer.size, GREY)
                self.put(Column(0, BODY - 70, [footer]), 816, page=number)
                self.put(Column(0, BODY, [count]), 816, "right", number)
                choose_fonts(page)
                pdf.savefig(page)
        return content.getvalue()

    @staticmethod
    def _from_points() -> Affine2D:
        """To shares of the sheet."""
        return Affine2D().translate(MARGIN, -_SHEET[1]).scale(1 / _SHEET[0], -1 / _SHEET[1])
