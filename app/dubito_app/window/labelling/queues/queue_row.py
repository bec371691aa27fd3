"""How one item is drawn in a queue: thumbnail, name, status and DHC."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QRect, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from dubito.service.query_text import why_chosen
from dubito.study.records import Item
from dubito.study.vocabulary import MessageKind, Origin, Status
from dubito_app.privacy_mode import PRIVACY_MODE, WITHHELD
from dubito_app.theme import COLOURS, fitted
from dubito_app.viewer.tile_cache import Pixels, Tile, TileCache
from dubito_app.window.labelling.queues.queue_model import Index, QueueModel

ROW_HEIGHT = 60
_THUMBNAIL = 48
_LINE_HEIGHT = 16
_MESSAGES = {
    MessageKind.QUESTION: "Question",
    MessageKind.ANSWER: "Answered",
    MessageKind.SENT_BACK: "Sent back",
    MessageKind.STALE: "Answered twice",
}


def status_words(item: Item) -> tuple[str, str]:
    """The words and their colour."""
    if item.is_unsent:
        return "Not sent yet", "muted"
    if item.message is not None:
        return _MESSAGES[item.message.kind], "warning"
    if item.status is Status.REFERRED:
        return "Question", "warning"
    if item.status is Status.UNUSABLE:
        return "Unusable", "muted"
    if item.has_draft:
        return "In progress", "warning"
    if item.review is not None:
        is_approved = item.review.is_approved
        return (
            (_with_label(item, "Approved"), "accent") if is_approved else ("Sent back", "warning")
        )
    if item.suspected is not None:
        return _with_label(item, "Disputed"), "warning"
    if item.origin is Origin.MODEL:
        return _with_label(item, "Model"), "muted"
    if item.is_disputed:
        return "Raters disagree", "warning"
    if item.status is Status.LABELLED:
        return item.label_words or ("Labelled" if item.is_second_opinion else "Checked"), "accent"
    if item.status is Status.SKIPPED:
        return "Skipped", "muted"
    if item.taken_by is not None:
        return "With a colleague", "muted"
    if item.is_second_opinion:
        return "Second opinion", "muted"
    if item.is_spot_check:
        return "Spot check", "muted"
    if item.accepted_ids and item.query is None:
        return "Partly answered", "muted"
    if item.proposal_id and not item.accepted_ids and not item.is_blind:
        return "Model’s, to check", "warning"
    if item.unfamiliar and not item.is_blind:
        return "Unfamiliar", "warning"
    return reason.brief if (reason := why_chosen(item)) else "To do", "muted"


def _with_label(item: Item, words: str) -> str:
    return f"{words}: {item.label_words}" if item.label_words else words


class QueueRow(QStyledItemDelegate):
    def __init__(
        self,
        parent: QObject,
        model: QueueModel,
        thumbnails: TileCache,
        active_id: Callable[[], int | None],
        as_shown: Callable[[Item], Item],
    ) -> None:
        super().__init__(parent)
        self._model = model
        self._as_shown = as_shown
        self._thumbnails = thumbnails
        self._active_id = active_id
        self._pixels = Pixels(model.session.images)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        item = self._model.item(index.row())
        if item is None:
            return
        item = self._as_shown(item)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(COLOURS["selected"]))
        box = QRect(option.rect.x() + 8, option.rect.y() + 6, _THUMBNAIL, _THUMBNAIL)
        painter.fillRect(box, QColor(COLOURS["canvas"]))
        if (
            picture := self._thumbnails.get(
                Tile.showing(item, item.level0, 2 * _THUMBNAIL), self._pixels
            )
        ) is not None:
            target = fitted(picture, item.image.pixel_aspect, box)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(target, picture)

        names = self._names(item)
        top = box.center().y() - _LINE_HEIGHT * (len(names) + 1) // 2
        lower = QRect(
            box.right() + 10, top + 1, option.rect.right() - box.right() - 18, _LINE_HEIGHT
        )
        for name, colour in zip(names, ("text", "muted"), strict=False):
            elided = option.fontMetrics.elidedText(
                name, Qt.TextElideMode.ElideMiddle, lower.width()
            )
            _write(painter, lower, elided, colour)
            lower.translate(0, _LINE_HEIGHT)
        unreadable = item.image.file in self._thumbnails.failures
        is_hidden = self._thumbnails.failures.get(item.image.file) == WITHHELD
        failure = ("Hidden", "muted") if is_hidden else ("Cannot be read", "warning")
        status, colour = failure if unreadable else status_words(item)
        room = lower.width()
        if item.dhc is not None and not unreadable:
            stale = item.scored_by != self._active_id()
            words = f"~{item.dhc:.3f}" if stale else f"{item.dhc:.3f}"
            _write(painter, lower, words, "muted" if stale else "text", Qt.AlignmentFlag.AlignRight)
            room -= option.fontMetrics.horizontalAdvance(f" {words}") if item.label_words else 0
        status = option.fontMetrics.elidedText(status, Qt.TextElideMode.ElideRight, room)
        _write(painter, lower, status, colour)

    def _names(self, item: Item) -> list[str]:
        """The file's and, if it has any to show, its folders': just those that tell it apart."""
        if PRIVACY_MODE.is_on:
            return [PRIVACY_MODE.name(item)]
        image = item.image
        depth = self._model.namesake_depths.get(image.id) or image.folder_depth
        folders, _, file = image.name_with(depth).rpartition("/")
        return [file + item.part, folders] if folders else [file + item.part]


def _write(
    painter: QPainter,
    box: QRect,
    text: str,
    colour: str,
    side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
) -> None:
    painter.setPen(QColor(COLOURS[colour]))
    painter.drawText(box, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)
