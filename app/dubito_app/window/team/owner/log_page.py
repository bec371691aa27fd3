"""The log of who did what, a page at a time."""

from functools import partial

from PySide6.QtWidgets import QPushButton, QWidget

from dubito.service.session import Session
from dubito.service.team.progress import LogEntry, team_log
from dubito_app import theme
from dubito_app.window.team.owner.requests import Requests
from dubito_app.window.team.owner.tables import live_table, refill

PAGE = 100


class LogPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._entries = session, list[LogEntry]()
        self._starts: list[int | None] = [None]
        """For each page up to the one that shows, the id below which it begins."""
        self.requests = Requests(self)
        self.table = live_table("Log", ("When", "Who", "What", "Item or slide"), (), wide=3)
        self.newer, self.older = (QPushButton(it, autoDefault=False) for it in ("Newer", "Older"))
        self.newer.clicked.connect(lambda: self._turn_to(self._starts[:-1]))
        self.older.clicked.connect(lambda: self._turn_to([*self._starts, self._entries[-1].id]))
        self._place = theme.label(role="muted")
        pages = theme.row(self.newer, self.older, self._place, None, spacing=10)
        self.setLayout(theme.column(self.table, pages, margin=14, spacing=10))
        self._show(self._starts, [])

    def refresh(self) -> None:
        """Only the first page changes. It holds still while somebody reads down it."""
        is_at_top = len(self._starts) == 1 and not self.table.verticalScrollBar().value()
        if is_at_top and not self.requests.is_busy:
            self._turn_to(self._starts)

    def _turn_to(self, starts: list[int | None]) -> None:
        reading = partial(team_log, self._session, PAGE + 1, starts[-1])
        self.requests.make(reading, partial(self._show, starts))

    def _show(self, starts: list[int | None], entries: list[LogEntry]) -> None:
        if starts != self._starts:
            self.table.scrollToTop()
        self._starts, self._entries = starts, entries[:PAGE]
        cells = [
            (f"{it.time.astimezone():%d %b %Y, %H:%M:%S}", it.name, it.deed, it.subject)
            for it in self._entries
        ]
        refill(self.table, cells)
        self.newer.setEnabled(len(starts) > 1)
        self.older.setEnabled(len(entries) > PAGE)
        self._place.setText(f"Page {len(starts):,}, newest first")
