"""The list of cases, with its search box above it and the counting below."""

from operator import is_

from PySide6.QtCore import QAbstractListModel, QEvent, QModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter
from PySide6.QtWidgets import (
    QLineEdit,
    QListView,
    QProgressBar,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from dubito.service.cases.worklist import UnreadSlide, WorklistEntry
from dubito_app import theme
from dubito_app.messages import DHC_IN_SHORT, counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.labelling.queues.queue_model import Index
from dubito_app.window.scoring.case_rows import CaseRow, RowKind, ShownCase, rows_of, shown_cases
from dubito_app.window.scoring.worklist_controller import WorklistController

_MARGIN, _INDENT = 10, 10
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight


class _Model(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[CaseRow] = []

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = self.rows[index.row()].text()
        words = "\n".join(filter(None, (text.name, text.score, text.status, text.dhc)))
        return theme.tooltip(words) if role == Qt.ItemDataRole.ToolTipRole else words

    def show(self, rows: list[CaseRow]) -> None:
        """The view lays its rows out again only if their heights have changed."""
        if list(map(_lines, rows)) == list(map(_lines, self.rows)):
            self.rows = rows
            return
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()


def _lines(row: CaseRow) -> int:
    has_score = row.kind is RowKind.POOL and row.entry.score is not None
    return 2 if has_score or row.unread else 1


class _Row(QStyledItemDelegate):
    def __init__(self, model: _Model) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        lines = _lines(self._model.rows[index.row()])
        return QSize(0, lines * (option.fontMetrics.height() + 2) + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._model.rows[index.row()]
        text, font = row.text(), QFont(option.font)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(theme.COLOURS["selected"]))
        elif row.kind is RowKind.CASE:
            painter.fillRect(option.rect, QColor(theme.COLOURS["raised"]))
        depth = {RowKind.CASE: 0, RowKind.SLIDE: 2}.get(row.kind, bool(row.case.patient))
        upper = QRectF(option.rect.adjusted(_MARGIN + depth * _INDENT, 6, -_MARGIN, 0))
        lower = upper.translated(0, option.fontMetrics.height() + 2)
        painter.setPen(QColor(theme.COLOURS[text.tone]))
        painter.drawText(upper, _RIGHT, text.status)
        painter.setPen(QColor(theme.COLOURS["muted"]))
        painter.drawText(lower, _LEFT, text.score)
        if option.fontMetrics.horizontalAdvance(f"{text.score}  {text.dhc}") < lower.width():
            painter.drawText(lower, _RIGHT, text.dhc)
        font.setBold(row.kind is RowKind.CASE)
        room = int(upper.width()) - option.fontMetrics.horizontalAdvance(text.status) - 8
        painter.setFont(font)
        painter.setPen(QColor(theme.COLOURS["text"]))
        name = QFontMetrics(font).elidedText(text.name, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(upper, _LEFT, name)
        painter.restore()


class _SearchBox(QLineEdit):
    """It keeps Enter, which elsewhere signs."""

    def event(self, event: QEvent) -> bool:
        is_enter = isinstance(event, QKeyEvent) and event.key() in (
            Qt.Key.Key_Return,
            Qt.Key.Key_Enter,
        )
        if is_enter and event.type() == QEvent.Type.ShortcutOverride:
            event.accept()
            return True
        return super().event(event)


class CaseList(QWidget):
    chosen = Signal(int)
    """The slide's id."""
    unread_chosen = Signal(UnreadSlide)

    def __init__(self, worklist: WorklistController, actions: Actions) -> None:
        super().__init__()
        self._worklist, self._model, self._current_id = worklist, _Model(), 0
        self.entries: list[WorklistEntry] = []
        """All of them, whatever is sought."""
        self.cases: list[ShownCase] = []
        """Those that show, in the order in which they do."""
        self._is_held = False
        self._unread_slides: list[UnreadSlide] = []
        self.search = _SearchBox(
            placeholderText="Find a patient or marker", clearButtonEnabled=True
        )
        self.search.setAccessibleName("Find a case")
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textChanged.connect(self._show_rows)
        self.view = QListView()
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setAccessibleName("Cases")
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.view.setModel(self._model)
        self.view.setItemDelegate(_Row(self._model))
        self.view.clicked.connect(self._choose)
        self._none_found = theme.label("No case matches.", "muted")
        self.counting = theme.label(role="muted", wrap=True)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress of counting")
        self._stop = theme.text_button(actions["stop_counting"])
        self._unread = theme.text_button(actions["unread"])
        dhc = theme.label(DHC_IN_SHORT, "note")
        dhc.setAlignment(_RIGHT)
        head = theme.column(self.search, dhc, self._none_found, margin=8)
        foot = theme.column(
            self._unread, self.counting, self._bar, theme.row(self._stop, None), margin=10
        )
        self.setLayout(theme.column(head, self.view, foot, spacing=0))
        self._none_found.hide()
        dhc.setHidden(PRIVACY_MODE.is_on)
        worklist.changed.connect(self._follow)

    @property
    def rows(self) -> list[CaseRow]:
        return self._model.rows

    def show_unread(self, unread: list[UnreadSlide]) -> None:
        self._unread_slides, count = unread, len(unread)
        self._show_rows()
        self._unread.defaultAction().setIconText(f"{counted(count, 'file')} could not be read…")
        self._unread.setVisible(count > 0)

    def mark_current(self, slide_id: int) -> None:
        self._current_id = slide_id
        self._lay_out_rows()
        if (place := self.view.currentIndex().row()) >= 0:
            case = self.rows[place].case
            first = next(k for k, row in enumerate(self.rows) if row.case is case)
            for shown in (first, place):
                self.view.scrollTo(self._model.index(shown))

    def hold_order(self, is_held: bool) -> None:
        """While a person steps through the list, so that no case is skipped or met twice."""
        self._is_held = is_held
        if not is_held:
            self._follow()

    def leaveEvent(self, event: QEvent) -> None:
        self._follow()

    def _choose(self, index: QModelIndex) -> None:
        self._is_held = False
        if (row := self.rows[index.row()]).unread:
            self.unread_chosen.emit(row.unread)
        else:
            self.chosen.emit(row.slide.id)
        self._select()

    def _follow(self) -> None:
        """Rows do not change places under the pointer."""
        worklist, listed = self._worklist, self._worklist.entries or []
        if self._is_held or self.view.underMouse():
            places = {entry.members[0].slide.id: k for k, entry in enumerate(self.entries)}
            listed = sorted(listed, key=lambda e: places.get(e.members[0].slide.id, len(places)))
        if len(listed) != len(self.entries) or not all(map(is_, listed, self.entries)):
            self.entries = listed
            self._show_rows()
        doing = "Counting is stopped" if worklist.is_stopped else "Counting"
        self.counting.setText(f"{doing}: {counted(worklist.left, 'field')} to go")
        self._bar.setRange(0, max(1, worklist.total))
        self._bar.setValue(worklist.total - worklist.left)
        self._stop.defaultAction().setIconText("Resume" if worklist.is_stopped else "Stop")
        for part in (self.counting, self._bar, self._stop):
            part.setVisible(worklist.left > 0 or worklist.is_stopped)

    def _show_rows(self) -> None:
        self.cases = shown_cases(self.entries, self.search.text(), self._unread_slides)
        self._none_found.setVisible(bool(self.entries) and not self.cases)
        self._lay_out_rows()

    def _lay_out_rows(self) -> None:
        self._model.show(rows_of(self.cases, self._current_id))
        self._select()
        self.view.viewport().update()

    def _select(self) -> None:
        """A slide's own row comes after that of its marker, and that after its patient's."""
        found = [
            k
            for k, row in enumerate(self.rows)
            if row.slide.id == self._current_id and not row.unread
        ]
        self.view.setAutoScroll(False)
        self.view.setCurrentIndex(self._model.index(found[-1] if found else -1))
