"""Rulers and arrows over the image. Their words and widths are the same at any zoom and angle."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from math import copysign

import shapely
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF
from PySide6.QtWidgets import QApplication, QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.service.viewing.lines import LineAnnotation, LineKind
from dubito.study.records import StoredImage
from dubito_app.theme import COLOURS

LINE_COLOURS = {LineKind.RULER: "#ffffff", LineKind.ARROW: "#fff23d"}
_REACH, _HANDLE, _TICK, _HEAD, _PAD = 8, 4, 6, 14, 4
_NOTE_WIDTH, _NEAR, _EVERYWHERE = 220, 250, 2**14
"""These are all in pixels of the widget."""
_NOTE_LETTERS = 120
"""The list has the whole of a longer note."""
_WRAPPED = Qt.TextFlag.TextWordWrap


class Grip(Enum):
    START = auto()
    END = auto()
    WHOLE = auto()


class LineLayer(QGraphicsItem):
    """It lies in the widget's pixels. With nothing to show it is hidden, and costs nothing."""

    def __init__(self, to_widget: Callable[[QPointF], QPointF]) -> None:
        super().__init__()
        self._to_widget = to_widget
        self._image: StoredImage | None = None
        self.lines: Sequence[LineAnnotation] = ()
        self.selected_id: int | None = None
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemUsesExtendedStyleOption)
        self.hide()

    def show_lines(self, image: StoredImage | None, lines: Sequence[LineAnnotation]) -> None:
        self._image, self.lines = image, lines
        self.setVisible(bool(lines))
        self.update()

    def grip_at(self, level0: QPointF, kind: LineKind) -> tuple[LineAnnotation, Grip] | None:
        """An end comes before a line or its words, and a newer line before an older."""
        at = self._to_widget(level0)
        drawn = [(line, self._on_widget(line)) for line in self.lines[::-1] if line.kind is kind]
        for line, shaft in drawn:
            gaps = {Grip.END: QLineF(at, shaft.p2()), Grip.START: QLineF(at, shaft.p1())}
            if gaps[nearer := min(gaps, key=lambda end: gaps[end].length())].length() <= _REACH:
                return line, nearer
        for line, shaft in drawn:
            along = shapely.LineString([(p.x(), p.y()) for p in (shaft.p1(), shaft.p2())])
            is_near = along.distance(shapely.Point(at.x(), at.y())) <= _REACH / 2
            if is_near or self.caption(line)[1].contains(at):
                return line, Grip.WHOLE
        return None

    def caption(self, line: LineAnnotation) -> tuple[str, QRectF]:
        """Its words, and their box: above the middle of a ruler, or behind an arrow's tail."""
        words = line.words(self._image) if self._image else ""
        if not words:
            return "", QRectF()
        words = words if len(words) <= _NOTE_LETTERS else words[: _NOTE_LETTERS - 1] + "…"
        room, shaft = QRectF(0, 0, _NOTE_WIDTH, 0), self._on_widget(line)
        box = QFontMetricsF(QApplication.font()).boundingRect(room, _WRAPPED, words)
        box.setWidth(min(box.width(), _NOTE_WIDTH))
        box.adjust(-_PAD, -_PAD / 2, _PAD, _PAD / 2)
        along = _direction(shaft)
        if line.kind is LineKind.ARROW:
            anchor, away = shaft.p1(), -along
        else:
            anchor, away = shaft.center(), QPointF(along.y(), -along.x()) * copysign(1, along.x())
        to_edge = min(
            side / 2 / max(abs(step), 1e-9)
            for side, step in ((box.width(), away.x()), (box.height(), away.y()))
        )
        clear = (abs(away.x()) * box.width() + abs(away.y()) * box.height()) / 2
        box.moveCenter(anchor + away * (_TICK + (to_edge if line.note else clear)))
        if (view := self.scene().views()[0].rect().toRectF()).contains(anchor):
            box.moveLeft(max(0, min(box.left(), view.right() - box.width())))
            box.moveTop(max(0, min(box.top(), view.bottom() - box.height())))
        return words, box

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, _EVERYWHERE, _EVERYWHERE)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, _: QWidget | None = None
    ) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(QApplication.font())
        near = option.exposedRect.adjusted(-_NEAR, -_NEAR, _NEAR, _NEAR)
        for line in self.lines:
            shaft, colour = self._on_widget(line), QColor(LINE_COLOURS[line.kind])
            if not near.intersects(
                QRectF(shaft.p1(), shaft.p2()).normalized().adjusted(0, 0, 1, 1)
            ):
                continue
            path = _path(shaft, line.kind)
            for ink, width in ((QColor(0, 0, 0, 190), 4.5), (colour, 2)):
                pen = QPen(ink, width, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
                painter.strokePath(path, pen)
            painter.fillPath(path, colour)
            words, box = self.caption(line)
            painter.fillRect(box, QColor(16, 19, 23, 215))
            painter.setPen(colour)
            painter.drawText(box.adjusted(_PAD, _PAD / 2, 1 - _PAD, 0), _WRAPPED, words)
            if line.id is not None and line.id == self.selected_id:
                painter.setPen(QPen(QColor(COLOURS["canvas"]), 1.5))
                painter.setBrush(colour)
                for end in (shaft.p1(), shaft.p2()):
                    painter.drawRect(
                        QRectF(end, end).adjusted(-_HANDLE, -_HANDLE, _HANDLE, _HANDLE)
                    )

    def _on_widget(self, line: LineAnnotation) -> QLineF:
        return QLineF(self._to_widget(QPointF(*line.start)), self._to_widget(QPointF(*line.end)))


def _direction(shaft: QLineF) -> QPointF:
    return (shaft.p2() - shaft.p1()) / shaft.length() if shaft.length() else QPointF(1, 0)


def _path(shaft: QLineF, kind: LineKind) -> QPainterPath:
    path, along = QPainterPath(shaft.p1()), _direction(shaft)
    across = QPointF(-along.y(), along.x())
    path.lineTo(shaft.p2())
    if kind is LineKind.ARROW:
        base = shaft.p2() - along * _HEAD
        path.addPolygon(QPolygonF([shaft.p2(), base + across * _HANDLE, base - across * _HANDLE]))
        path.closeSubpath()
    else:
        for end in (shaft.p1(), shaft.p2()):
            path.moveTo(end + across * _TICK)
            path.lineTo(end - across * _TICK)
    return path
