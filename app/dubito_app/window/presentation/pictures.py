"""A model's answer on a picture of its own, and a wall of answers that are right or wrong."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt

from PySide6.QtCore import QMargins, QPoint, QRect, QSize
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from dubito.editing.draft import Draft, Proposal
from dubito.editing.raster import blank
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.service.session import Session
from dubito.study.records import Item, Version
from dubito_app import theme
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.colouring import OverlayStyles
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache

_THUMBNAIL = 112
_WRONG = QColor("#ff9f40")


def draw_mask(
    canvas: Canvas, session: Session, version: Version, found: MaskPrediction, with_doubt: bool
) -> None:
    """Over the item that the canvas shows."""
    if (item := canvas.item) is None:
        return
    styles = OverlayStyles(heat=replace(OverlayStyles().heat, visible=with_doubt))
    canvas.set_styles(styles)
    draft = Draft(blank((found.mask.shape[0], found.mask.shape[1])), Proposal(None, found.mask))
    canvas.overlay.show_draft(item.level0, draft, found.maps)
    canvas.overlay.part_objects(found.objects)
    colours = {c.name: c.colour for c in session.classes if c.id in version.config["class_ids"]}
    if len(colours) == 1 < len(session.classes):
        colours = {"Any class": next(iter(colours.values()))}
    canvas.explain(colours, styles.heatmap if with_doubt else None)


def answer_in_words(session: Session, found: WholeImagePrediction) -> str:
    """Such as “viral” (62%)."""
    chances = zip(session.classes, found.classes.probability, strict=False)
    said = [f"“{c.name}” ({chance:.0%})" for c, chance in chances if c.id in found.present]
    return ", ".join(said[:3]) + " and more" * (len(said) > 3) or "no finding"


class AnswerWall(QWidget):
    """A thumbnail of each item, with a cross where the answer is wrong."""

    def __init__(
        self, session: Session, thumbnails: TileCache, answers: Sequence[tuple[Item, bool]]
    ) -> None:
        """Each item comes with whether the answer for it is right."""
        super().__init__()
        self.answers, self._thumbnails, self._pixels = answers, thumbnails, Pixels(session.images)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        wrong = sum(not is_right for _, is_right in answers)
        self.setAccessibleName(f"{len(answers)} images, of which {wrong} are crossed as wrong")
        thumbnails.arrived.connect(self._repaint)

    def paintEvent(self, event: QPaintEvent) -> None:
        count = len(self.answers)
        columns = ceil(sqrt(count * self.width() / max(1, self.height())))
        side = min(self.width() // columns, self.height() // ceil(count / columns))
        painter = QPainter(self)
        painter.setRenderHints(
            QPainter.RenderHint.SmoothPixmapTransform | QPainter.RenderHint.Antialiasing
        )
        for number, (item, is_right) in enumerate(self.answers):
            row, column = divmod(number, columns)
            box = QRect(QPoint(column, row) * side, QSize(side - 2, side - 2))
            painter.fillRect(box, QColor(theme.COLOURS["canvas"]))
            tile = Tile.showing(item, item.level0, _THUMBNAIL)
            if (picture := self._thumbnails.get(tile, self._pixels)) is not None:
                painter.setOpacity(1 if is_right else 0.45)
                painter.drawImage(theme.fitted(picture, item.image.pixel_aspect, box), picture)
                painter.setOpacity(1)
            if not is_right:
                cross = box - QMargins(*[side // 5] * 4)
                painter.setPen(QPen(_WRONG, max(2, side // 10)))
                painter.drawLine(cross.topLeft(), cross.bottomRight())
                painter.drawLine(cross.topRight(), cross.bottomLeft())

    def _repaint(self) -> None:
        self.update()
