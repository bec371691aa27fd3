"""The window in which an owner follows a team's work."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from dubito.evaluation.team_agreement import TeamAgreement
from dubito.service.session import Session
from dubito.service.team.progress import TeamProgress, start_of_today, team_agreement, team_progress
from dubito_app import team_text, theme
from dubito_app.window.team.owner.log_page import LogPage
from dubito_app.window.team.owner.members_page import MembersPage
from dubito_app.window.team.owner.requests import Requests
from dubito_app.window.team.owner.tables import live_table, refill
from dubito_app.workers import close_pools

_SIZE = QSize(1080, 460)
_PAIRS_WIDTH = 680
_PROGRESS_MILLISECONDS, _AGREEMENT_MILLISECONDS = 2000, 10_000
_NOT_SHARED = "The study is not shared just now, so nobody can join it."
_OUT_OF_REACH = "The study’s computer cannot be reached, so these figures may be out of date."
_NO_PAIRS = (
    "No item has been labelled by two people yet. Under Members, have a share of the labels read "
    "twice."
)
_PAIRS = (
    "Over the items that both labelled on their own. 1 is full agreement. A figure from few items "
    "is unsure, and seeing the same prediction makes people agree."
)


class TeamWindow(QDialog):
    def __init__(
        self, parent: QWidget, session: Session, assign: Callable[[QWidget, str], None] | None
    ) -> None:
        """`assign` asks which items to give to a member, in a view that has queues."""
        super().__init__(parent)
        self.setWindowTitle(f"Team – {session.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(_SIZE.boundedTo(parent.size()))
        self._session, self._refusal = session, ""
        self.members, self.log = MembersPage(session, assign), LogPage(session)
        figures = "Items", "Agreement", "Disagreements"
        self.pairs = live_table("Pairs", ("Raters",), figures, wide=0)
        self._about_pairs, pairs = theme.label(role="muted", wrap=True), QWidget()
        self.pairs.setMaximumWidth(_PAIRS_WIDTH)
        pairs.setLayout(theme.column(self._about_pairs, self.pairs, margin=14, spacing=10))
        pages = {"Members": self.members, "Agreement by pair": pairs, "Log": self.log}
        self.tabs = theme.fill_with_tabs(QTabWidget(), pages)
        self.trouble = theme.label(role="error", wrap=True)
        self.trouble.setContentsMargins(14, 0, 14, 10)
        self.setLayout(theme.column(self.tabs, self.trouble, spacing=0))

        self._progress, self._agreement = Requests(self), Requests(self)
        for requests in (self._progress, self._agreement, self.log.requests):
            requests.refused.connect(self._show_trouble)
        self.members.changed.connect(self._ask_for_progress)
        self.tabs.currentChanged.connect(self._refresh)
        for milliseconds, ask in (
            (_PROGRESS_MILLISECONDS, self._refresh),
            (_AGREEMENT_MILLISECONDS, self._ask_for_agreement),
        ):
            timer = QTimer(self, interval=milliseconds)
            timer.timeout.connect(ask)
            self.finished.connect(timer.stop)
            timer.start()
            ask()
        self.finished.connect(lambda: close_pools(self))

    def _refresh(self) -> None:
        self._show_trouble(self._refusal)
        if not self._progress.is_busy:
            self._ask_for_progress()
        if self.tabs.currentWidget() is self.log:
            self.log.refresh()

    def _ask_for_progress(self) -> None:
        reading = partial(team_progress, self._session, start_of_today())
        self._progress.make(reading, self._show_progress)

    def _show_progress(self, progress: TeamProgress) -> None:
        self.members.show_progress(progress)
        self._show_trouble("")

    def _ask_for_agreement(self) -> None:
        if not self._agreement.is_busy:
            self._agreement.make(partial(team_agreement, self._session), self._show_agreement)

    def _show_agreement(self, agreement: TeamAgreement) -> None:
        self.members.show_agreement(agreement)
        cells = [
            (" and ".join(it.raters), f"{it.n:,}", team_text.agreement(it), f"{it.disagreements:,}")
            for it in agreement.pairs
        ]
        refill(self.pairs, cells)
        self.pairs.headerItem().setText(2, team_text.measure(agreement))
        self._about_pairs.setText(_PAIRS if cells else _NO_PAIRS)
        if agreement.uncompared:
            self._about_pairs.setText(f"Still to compare: {agreement.uncompared:,}.")
            self._ask_for_agreement()

    def _show_trouble(self, refusal: str) -> None:
        self._refusal, state = refusal, self._session.link_state
        if state is not None and not state.is_online:
            refusal = state.ending or _OUT_OF_REACH
        self.trouble.setText(refusal or ("" if self._session.member else _NOT_SHARED))
        self.trouble.setVisible(bool(self.trouble.text()))
