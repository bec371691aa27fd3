"""The line at the foot of the window."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QStatusBar, QToolButton

from dubito_app import messages, theme
from dubito_app.privacy_mode import PRIVACY_MODE

_WIDEST_NAME = 160


class TeamStatus(NamedTuple):
    words: str
    icon: str
    colour: str
    tip: str


class StatusLine(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self.setContentsMargins(8, 0, 8, 0)
        self.pointer, self._progress = theme.eliding_label("muted"), theme.label(role="muted")
        self.team = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._team_status: TeamStatus | None = None
        self.rater = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.credit = theme.label(role="credit", wrap=True)
        self.credit.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.other_demos = QToolButton()
        self.other_demos.setText("Other demos…")
        self.tour = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.tour.setProperty("role", "primary")
        self.addWidget(self.credit, 3)
        self.addWidget(self.pointer, 1)
        for part in (
            self.tour,
            self.other_demos,
            self._progress,
            self.team,
            self.rater,
            theme.label(f"   {messages.NOT_A_DEVICE}", "muted"),
        ):
            self.addPermanentWidget(part)

    def show_work(self, progress: str, rater: str, role: str | None) -> None:
        """`role` is that of a team's member, whose name is fixed."""
        self._progress.setText(progress)
        name = self.fontMetrics().elidedText(rater, Qt.TextElideMode.ElideRight, _WIDEST_NAME)
        words = f"Working as {name} ({role})" if role else f"Working as {name}"
        self.rater.setText(words.replace("&", "&&"))
        changing = "In a team, it cannot be changed." if role else "Click to change it."
        self.rater.setToolTip(f"The name that is stored with your work. {changing}")
        self.rater.setVisible(not PRIVACY_MODE.is_on)

    def show_credit(self, credit: str) -> None:
        """Of a demo's images. It is empty for any other study."""
        self.credit.setText(credit)
        self.credit.setToolTip(theme.tooltip(credit))
        self.credit.setVisible(bool(credit))
        self.other_demos.setVisible(bool(credit))
        self.tour.setVisible(bool(credit))

    def show_team(self, status: TeamStatus | None) -> None:
        if status is not None and status != self._team_status:
            self.team.setText(status.words)
            self.team.setIcon(theme.icon(status.icon, status.colour))
            self.team.setToolTip(theme.tooltip(PRIVACY_MODE.masked(status.tip or status.words)))
        self._team_status = status
        self.team.setVisible(status is not None)
