"""The list of cases, with the clinical cut-offs above it and the counting below."""

from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QLineEdit,
    QListView,
    QProgressBar,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from dubito.reports import case_text
from dubito.service.cases.worklist import ReviewPriority, WorklistEntry
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.labelling.queues.queue_model import Index
from dubito_app.window.scoring.worklist_controller import WorklistController

_TONES = {
    ReviewPriority.SIGNED: "accent",
    ReviewPriority.CLEAR: "muted",
    ReviewPriority.UNCHECKED: "muted",
    ReviewPriority.UNCOUNTED: "muted",
}


class _Model(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[WorklistEntry] = []

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.entries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        entry = self.entries[index.row()]
        score, priority = case_text.in_short(entry), case_text.priority_in_words(entry)
        words = f"{PRIVACY_MODE.name(entry.slide)}\n{score}\n{priority}"
        roles = {
            Qt.ItemDataRole.DisplayRole: words,
            Qt.ItemDataRole.ToolTipRole: theme.tooltip(words),
        }
        return roles.get(Qt.ItemDataRole(role))


class _Row(QStyledItemDelegate):
    def __init__(self, model: _Model) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, 2 * option.fontMetrics.height() + 28)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        entry, metrics = self._model.entries[index.row()], option.fontMetrics
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(theme.COLOURS["selected"]))
        upper = QRectF(option.rect.adjusted(10, 6, -10, 0))
        lower = upper.translated(0, metrics.height() + 2)
        tone = _TONES.get(entry.priority, "warning")
        priority = case_text.priority_in_words(entry)
        room = int(upper.width()) - metrics.horizontalAdvance(priority) - 8
        name = metrics.elidedText(
            PRIVACY_MODE.name(entry.slide), Qt.TextElideMode.ElideMiddle, room
        )
        for box, words, colour, side in (
            (upper, name, "text", Qt.AlignmentFlag.AlignLeft),
            (upper, priority, tone, Qt.AlignmentFlag.AlignRight),
            (lower, case_text.in_short(entry), "muted", Qt.AlignmentFlag.AlignLeft),
        ):
            painter.setPen(QColor(theme.COLOURS[colour]))
            painter.drawText(box, side, words)
        if not entry.slide.is_signed and (index_ := entry.score and entry.score.index):
            bar = QRectF(lower.x(), lower.y() + metrics.height() + 5, lower.width(), 4)

            def span(low: float, high: float) -> QRectF:
                left, right = (bar.x() + bar.width() * end / 100 for end in (low, high))
                return QRectF(left - 1, bar.y(), right - left + 2, bar.height())

            painter.fillRect(bar, QColor(theme.COLOURS["line"]))
            ends = index_.interval or (index_.value, index_.value)
            painter.fillRect(span(*ends), QColor(theme.COLOURS[tone]))
            for cut_off in entry.cut_offs:
                painter.fillRect(
                    span(cut_off, cut_off).adjusted(0, -2, 0, 2), QColor(theme.COLOURS["text"])
                )


class CaseList(QWidget):
    chosen = Signal(WorklistEntry)
    cut_offs_typed = Signal(str)

    def __init__(self, worklist: WorklistController, actions: Actions, is_graded: bool) -> None:
        super().__init__()
        self._worklist, self._model, self._current_id = worklist, _Model(), 0
        self.cut_offs = QLineEdit(placeholderText="20, or 5; 30")
        self.cut_offs.setAccessibleName("Clinical cut-offs, in percent")
        self.cut_offs.setToolTip("Cases near one come first.")
        self.cut_offs.editingFinished.connect(
            lambda: self.cut_offs_typed.emit(self.cut_offs.text())
        )
        self.view = QListView(uniformItemSizes=True)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setAccessibleName("Cases")
        self.view.setModel(self._model)
        self.view.setItemDelegate(_Row(self._model))
        self.view.pressed.connect(lambda index: self.chosen.emit(self.entries[index.row()]))
        self.counting = theme.label(role="muted", wrap=True)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress of counting")
        self._stop = theme.text_button(actions["stop_counting"])
        self._unread = theme.text_button(actions["unread"])
        head = QWidget()
        head.setLayout(
            theme.row(theme.label("Cut-off"), self.cut_offs, theme.label("%"), margin=10)
        )
        foot = theme.column(
            self._unread, self.counting, self._bar, theme.row(self._stop, None), margin=10
        )
        self.setLayout(theme.column(head, self.view, foot, spacing=0))
        head.setVisible(is_graded)
        worklist.changed.connect(self._follow)

    @property
    def entries(self) -> list[WorklistEntry]:
        return self._model.entries

    def show_cut_offs(self, cut_offs: tuple[float, ...]) -> None:
        self.cut_offs.setText("; ".join(f"{cut_off:g}" for cut_off in cut_offs))

    def show_unread(self, count: int) -> None:
        self._unread.defaultAction().setIconText(f"{counted(count, 'file')} could not be read…")
        self._unread.setVisible(count > 0)

    def mark_current(self, slide_id: int) -> None:
        self._current_id = slide_id
        self._select()
        self.view.scrollTo(self.view.currentIndex())

    def leaveEvent(self, event: QEvent) -> None:
        self._follow()

    def _follow(self) -> None:
        """Rows do not change places under the pointer."""
        worklist, listed = self._worklist, self._worklist.entries or []
        if self.view.underMouse():
            places = {entry.slide.id: k for k, entry in enumerate(self.entries)}
            listed = sorted(listed, key=lambda entry: places.get(entry.slide.id, len(places)))
        if len(listed) != len(self.entries):
            self._model.beginResetModel()
            self._model.entries = listed
            self._model.endResetModel()
        self._model.entries = listed
        self._select()
        self.view.viewport().update()
        doing = "Counting is stopped" if worklist.is_stopped else "Counting"
        self.counting.setText(f"{doing}: {counted(worklist.left, 'field')} to go")
        self._bar.setRange(0, max(1, worklist.total))
        self._bar.setValue(worklist.total - worklist.left)
        self._stop.defaultAction().setIconText("Resume" if worklist.is_stopped else "Stop")
        for part in (self.counting, self._bar, self._stop):
            part.setVisible(worklist.left > 0 or worklist.is_stopped)

    def _select(self) -> None:
        row = next((k for k, e in enumerate(self.entries) if e.slide.id == self._current_id), -1)
        self.view.setAutoScroll(False)
        self.view.setCurrentIndex(self._model.index(row))
