"""One frame, large, with its surroundings and a dot for each cell."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QIcon,
    QImage,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
    QTransform,
)
from PySide6.QtWidgets import QSizePolicy, QWidget
from shapely import Geometry, get_coordinates, get_parts, get_rings

from dubito.geometry import Rect
from dubito.quantify.audit.draft import FrameDraft
from dubito.quantify.nuclei import Verdict
from dubito.reports.overlays import POSITIVE
from dubito_app import theme

_DOT = 6.5
_REACH = 13
"""These two are radii on the screen. A click within the second means the dot."""
_GREY, _RIM, _INK = "#8a8f98", "#ffffff", "#101317"
_OUTSIDE = "Only a cell whose middle lies inside the frame counts here."


class FrameView(QWidget):
    said = Signal(str)
    """Why a click did nothing. It is empty after one that did something."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The frame")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(320, 320)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.draft: FrameDraft | None = None
        self.shows_dots = True
        self._picture, self._place = QImage(), Rect(0, 0, 1, 1)
        self._painting: Verdict | None = None
        """What the button that is down makes of each dot that it passes."""
        self._to_add: QPointF | None = None

    def show_frame(self, draft: FrameDraft, picture: QImage, place: Rect) -> None:
        self.draft, self._picture, self._place = draft, picture, place
        self.shows_dots, self._painting, self._to_add = True, None, None
        self.update()

    def clear(self) -> None:
        self.draft = None
        self.update()

    def to_widget(self, x: float, y: float) -> QPointF:
        return self._placement().map(QPointF(x, y))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.COLOURS["canvas"]))
            if self.draft is None:
                return
            hint, placement = QPainter.RenderHint, self._placement()
            painter.setRenderHints(hint.Antialiasing | hint.SmoothPixmapTransform)
            place = self._place
            shown = placement.mapRect(QRectF(place.x, place.y, place.width, place.height))
            painter.drawImage(shown, self._picture)
            frame, everything = placement.map(_path_of(self.draft.frame.scored)), QPainterPath()
            everything.addRect(shown)
            painter.fillPath(everything.subtracted(frame), QColor(16, 19, 23, 80))
            painter.strokePath(frame, QPen(QColor(_INK), 4))
            painter.strokePath(frame, QPen(QColor(_RIM), 2))
            if self.shows_dots:
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(255, 255, 255, 150))
                for cell in self.draft.frame.neighbours:
                    painter.drawEllipse(self.to_widget(cell.x, cell.y), 2.5, 2.5)
                for cell in self.draft.cells:
                    _draw_dot(painter, self.to_widget(cell.x, cell.y), cell.verdict, cell.is_added)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (draft := self.draft) is None:
            return
        keys, at = event.modifiers(), self._level0(event)
        is_against = event.button() == Qt.MouseButton.RightButton or bool(
            keys & Qt.KeyboardModifier.AltModifier
        )
        wanted = Verdict.IGNORED if is_against else Verdict.POSITIVE
        is_forced = bool(keys & Qt.KeyboardModifier.ShiftModifier) and not is_against
        cell = None if is_forced else draft.cell_at(at.x(), at.y(), self._slack)
        is_own = cell in draft.cells if cell else draft.frame.holds(at.x(), at.y())
        self.said.emit("" if is_own or is_against else _OUTSIDE)
        draft.begin()
        self.shows_dots = True
        self._to_add = at if cell is None and is_own and not is_against else None
        self._painting = Verdict.NEGATIVE if cell and cell.verdict is wanted else wanted
        if is_forced:
            self._painting = None
        elif cell is not None:
            draft.mark([cell], self._painting)
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.draft is None or self._painting is None:
            return
        at = self._level0(event)
        if self._to_add and (at - self._to_add).manhattanLength() < self._slack:
            return
        self._to_add = None
        if cell := self.draft.cell_at(at.x(), at.y(), self._slack):
            self.draft.mark([cell], self._painting)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.draft is not None and self._to_add is not None:
            self.draft.add(self._to_add.x(), self._to_add.y())
        self._painting = self._to_add = None
        self.update()

    @property
    def _slack(self) -> float:
        return _REACH / self._placement().m11()

    def _level0(self, event: QMouseEvent) -> QPointF:
        return self._placement().inverted()[0].map(event.position())

    def _placement(self) -> QTransform:
        """From level-0 pixels. The frame stays in the middle, even at the image's edge."""
        view = self.draft.frame.view if self.draft else self._place
        scale = min(self.width(), self.height()) / view.width
        placement = QTransform().translate(self.width() / 2, self.height() / 2).scale(scale, scale)
        return placement.translate(-view.x - view.width / 2, -view.y - view.height / 2)


class ContextView(QWidget):
    """The frame's place in the tissue around it."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The tissue around the frame")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._shown: tuple[QImage, Rect, Rect] | None = None

    def show_frame(self, picture: QImage, place: Rect, square: Rect) -> None:
        self._shown = picture, place, square
        self.update()

    def clear(self) -> None:
        self._shown = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._shown is None:
            return
        picture, place, square = self._shown
        target = theme.fitted(picture, 1, self.rect())
        box = square.clipped(place).in_raster(place, (target.height(), target.width()))
        smooth = Qt.TransformationMode.SmoothTransformation
        with QPainter(self) as painter:
            painter.drawImage(target, picture.scaled(target.size() * 2, mode=smooth))
            for colour, width in ((_RIM, 4), (_INK, 2)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawRect(target.x() + box.x, target.y() + box.y, box.width, box.height)


def dot_icon(verdict: Verdict, is_added: bool = False) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(2, 2)
        _draw_dot(painter, QPointF(12, 12), verdict, is_added)
    return QIcon(pixmap)


def _draw_dot(painter: QPainter, at: QPointF, verdict: Verdict, is_added: bool) -> None:
    """Each verdict has a shape as well as a colour. An added cell is square."""

    def cross(arms: tuple[QPointF, QPointF], colour: str, width: float) -> None:
        painter.setPen(QPen(QColor(colour), width, c=Qt.PenCapStyle.RoundCap))
        for arm in arms:
            painter.drawLine(at - arm, at + arm)

    if verdict is Verdict.IGNORED:
        for colour, width in ((_RIM, 5), (_INK, 2.5)):
            cross((QPointF(_DOT, _DOT), QPointF(_DOT, -_DOT)), colour, width)
        return
    is_positive = verdict is Verdict.POSITIVE
    radius = _DOT + 2.5 * is_positive
    painter.setPen(QPen(QColor(_RIM), 1.5))
    painter.setBrush(QColor(POSITIVE if is_positive else _GREY))
    corner = 1.5 if is_added else radius
    box = QRectF(at.x() - radius, at.y() - radius, 2 * radius, 2 * radius)
    painter.drawRoundedRect(box, corner, corner)
    if is_positive:
        cross((QPointF(4.5, 0), QPointF(0, 4.5)), _RIM, 2)


def _path_of(shape: Geometry) -> QPainterPath:
    path = QPainterPath()
    for ring in get_rings(get_parts(shape)):
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in get_coordinates(ring).tolist()]))
    return path
