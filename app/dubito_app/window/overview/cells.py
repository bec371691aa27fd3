"""What each view of the overview says of one item, and its thumbnail."""

import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from math import isnan

import numpy as np
from PySide6.QtCore import QObject, QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from dubito.editing.raster import resized
from dubito.service.overview import words
from dubito.service.overview.answers import BriefAnswer
from dubito.service.overview.reading import label_mask
from dubito.service.overview.table import OverviewColumn, OverviewTable
from dubito.service.session import Session
from dubito.study.records import Item
from dubito.study.vocabulary import ItemState
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE, WITHHELD
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache

TITLES = {
    OverviewColumn.NAME: "Image",
    OverviewColumn.LABEL: "Label",
    OverviewColumn.PREDICTION: "Prediction",
    OverviewColumn.DHC: "Confidence",
    OverviewColumn.STATE: "State",
    OverviewColumn.RATER: "Rater",
    OverviewColumn.ORIGIN: "Origin",
    OverviewColumn.PATIENT: "Patient",
    OverviewColumn.SPLIT: "Set",
}
DIFFERS = "▲"
"""Marks a prediction that differs from the label."""
_NAMING = OverviewColumn.RATER, OverviewColumn.PATIENT
_CALLING = ItemState.BEGUN, ItemState.QUESTION, ItemState.DISPUTED, ItemState.SENT_BACK
_PICTURE_SIDE, _PICTURE_BYTES = 192, 48_000_000
_TINT_ALPHA = 110
Cell = tuple[str, str]
"""Words, and the name of their colour."""


def shown_columns() -> list[OverviewColumn]:
    return [column for column in TITLES if not (PRIVACY_MODE.is_on and column in _NAMING)]


def has_long_answers(session: Session) -> bool:
    """Whether a label may name several classes."""
    return not session.settings.exclusive and len(session.classes) > 1


class ItemCells:
    def __init__(
        self, parent: QObject, session: Session, seen: Callable[[list[int]], None]
    ) -> None:
        """`seen` is told of each item whose prediction shows."""
        self._session, self._seen = session, seen
        self.pictures = TileCache(parent, _PICTURE_BYTES, threads=2)

    def of(self, table: OverviewTable, row: int, item: Item) -> dict[OverviewColumn, Cell]:
        prediction, dhc, state = table.prediction[row], table.dhc[row], table.state[row]
        if prediction.is_given:
            self._seen([item.id])
        score = ("~", "muted") if table.is_stale[row] else ("", "text")
        origin = table.origin[row]
        cells = {
            OverviewColumn.NAME: (PRIVACY_MODE.name(item), "text"),
            OverviewColumn.LABEL: _answer(table.label[row]),
            OverviewColumn.PREDICTION: (f"{DIFFERS} {prediction.words}", "warning")
            if table.disagrees[row]
            else _answer(prediction),
            OverviewColumn.DHC: ("" if isnan(dhc) else f"{score[0]}{dhc:.3f}", score[1]),
            OverviewColumn.STATE: (
                words.STATES[state],
                "warning" if state in _CALLING else "muted",
            ),
            OverviewColumn.RATER: (table.rater[row], "muted"),
            OverviewColumn.ORIGIN: (words.ORIGINS[origin] if origin else "", "muted"),
            OverviewColumn.PATIENT: (table.patient[row], "muted"),
            OverviewColumn.SPLIT: (words.SPLITS[table.split[row]], "muted"),
        }
        return {column: cells[column] for column in shown_columns()}

    def described(self, table: OverviewTable, row: int, item: Item) -> str:
        cells = self.of(table, row, item).items()
        return "\n".join(f"{TITLES[column]}: {text}" for column, (text, _) in cells if text)

    def paint_picture(self, painter: QPainter, box: QRect, item: Item, revision_id: int) -> None:
        """With the outlines of that label, in a study that has them."""
        pixels, has_mask = Pixels(self._session.images), self._session.settings.spec.has_outlines
        renderer = (
            _Tinted(pixels, self._session, revision_id) if has_mask and revision_id else pixels
        )
        picture = self.pictures.get(Tile.showing(item, item.level0, _PICTURE_SIDE), renderer)
        if picture is not None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(theme.fitted(picture, item.image.pixel_aspect, box), picture)
            return
        painter.fillRect(box, QColor(theme.COLOURS["canvas"]))
        if failure := self.pictures.failures.get(item.image.file):
            painter.setPen(QColor(theme.COLOURS["on_canvas"]))
            text = "Hidden" if failure == WITHHELD else "Cannot be read"
            fits = painter.fontMetrics().horizontalAdvance(text) < box.width()
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text if fits else "?")


def _answer(answer: BriefAnswer) -> Cell:
    return answer.words, "text" if answer.is_given else "faint"


def write(
    painter: QPainter, box: QRect, cell: Cell, is_right: bool = False, is_name: bool = False
) -> None:
    """It takes two lines if there is room. A name that is still too long loses its middle."""
    mode = Qt.TextElideMode.ElideMiddle if is_name else Qt.TextElideMode.ElideRight
    side = Qt.AlignmentFlag.AlignRight if is_right else Qt.AlignmentFlag.AlignLeft
    metrics, (text, colour) = painter.fontMetrics(), cell
    lines = [text]
    if box.height() >= 2 * metrics.height():
        in_two = _name_in_two if is_name else _in_two
        lines = in_two(text, lambda part: metrics.elidedText(part, mode, box.width()) == part)
    if is_name and len(lines) > 1:
        mode = Qt.TextElideMode.ElideLeft
    text = "\n".join(metrics.elidedText(line, mode, box.width()) for line in lines)
    painter.setPen(QColor(theme.COLOURS[colour]))
    painter.drawText(box, side | Qt.AlignmentFlag.AlignVCenter, text)


def _name_in_two(name: str, fits: Callable[[str], bool]) -> list[str]:
    """Parted after as many letters as fit, but never within its suffix."""
    if fits(name):
        return [name]
    letters = name.rpartition(".")[0] or name
    end = bisect(range(len(letters)), False, key=lambda last: not fits(name[: last + 1]))
    return [part for part in (name[:end], name[end:]) if part]


def _in_two(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Parted after as many classes as fit, or else after as many words."""
    if fits(text):
        return [text]
    for gap in (", ", " "):
        ends = [found.end() for found in re.finditer(gap, text)]
        if ends and (gap == ", " or fits(text[: ends[0]])):
            end = max((k for k in ends if fits(text[:k])), default=ends[0])
            return [text[:end].strip(), text[end:]]
    return [text]


@dataclass(frozen=True)
class _Tinted:
    """The image, with a label's classes in their colours."""

    pixels: Pixels
    session: Session
    revision_id: int

    def draw(self, tile: Tile) -> QImage:
        picture = self.pixels.draw(tile)
        mask = resized(label_mask(self.session, self.revision_id), tile.region.shape)
        tint = np.zeros(mask.shape, np.uint32)
        for study_class in self.session.classes:
            tint[mask == study_class.id] = _TINT_ALPHA << 24 | int(study_class.colour[1:], 16)
        height, width = mask.shape
        with QPainter(picture) as painter:
            painter.drawImage(0, 0, QImage(tint.data, width, height, QImage.Format.Format_ARGB32))
        return picture
