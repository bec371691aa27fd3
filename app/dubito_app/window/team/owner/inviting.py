"""Asking for a member's name and role, and showing their invitation."""

from collections.abc import Collection

from PySide6.QtGui import QFontDatabase, QGuiApplication, QTextOption
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QLineEdit,
    QPlainTextEdit,
    QRadioButton,
    QWidget,
)

from dubito.service.team.people import MAX_NAME_LENGTH, Sharing
from dubito.study.vocabulary import TeamRole
from dubito.team.invitation import Invitation
from dubito.text import folded
from dubito_app import team_text, theme

_MAY = {
    TeamRole.ANNOTATOR: "Labels the items that they are given, and asks questions.",
    TeamRole.REVIEWER: "Also answers questions, approves or corrects labels, and signs cases.",
    TeamRole.OWNER: "Also invites people, assigns work, and sees everyone’s progress.",
}


class _RoleChoice(QWidget):
    def __init__(self, chosen: TeamRole) -> None:
        super().__init__()
        self.buttons = {role: QRadioButton(role.capitalize()) for role in TeamRole}
        self.setLayout(column := theme.column(spacing=2))
        for role, button in self.buttons.items():
            meaning = theme.label(_MAY[role], "muted")
            meaning.setContentsMargins(20, 0, 0, 6)
            column.addWidget(button)
            column.addWidget(meaning)
        self.buttons[chosen].setChecked(True)

    @property
    def role(self) -> TeamRole:
        return next(role for role, button in self.buttons.items() if button.isChecked())


class RoleDialog(QDialog):
    def __init__(self, parent: QWidget, name: str, role: TeamRole) -> None:
        super().__init__(parent)
        self.setWindowTitle("Change a role")
        self.choice = _RoleChoice(role)
        heading = theme.label(f"The role of “{name}”", "strong", wrap=True)
        buttons = theme.dialog_buttons(self, "Change")
        self.setLayout(theme.column(heading, self.choice, buttons, margin=18, spacing=12))


class InviteDialog(QDialog):
    def __init__(self, parent: QWidget, taken: Collection[str]) -> None:
        """`taken` are the names of those who have access."""
        super().__init__(parent)
        self.setWindowTitle("Invite a member")
        self._taken = set(map(folded, taken))
        self.name, self.choice = (
            QLineEdit(maxLength=MAX_NAME_LENGTH),
            _RoleChoice(TeamRole.ANNOTATOR),
        )
        self.name.setAccessibleName("Name")
        self.refusal = theme.label(role="error", wrap=True)
        heading = theme.label("Their name, which is stored with all their work", "strong")
        buttons = theme.dialog_buttons(self, "Make the invitation")
        parts = heading, self.name, self.choice, self.refusal, buttons
        self.setLayout(theme.column(*parts, margin=18, spacing=10))

    def accept(self) -> None:
        if not (name := folded(self.name.text())):
            self.refusal.setText("Type their name.")
        elif name in self._taken:
            self.refusal.setText("A member has that name already. Each person needs their own.")
        else:
            super().accept()


class InvitationDialog(QDialog):
    def __init__(self, parent: QWidget, name: str, invitation: Invitation) -> None:
        super().__init__(parent)
        self.setWindowTitle("The invitation")
        self.setMinimumWidth(600)
        self.text = QPlainTextEdit(invitation.text, readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName("Invitation")
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.text.setWordWrapMode(QTextOption.WrapMode.WrapAnywhere)
        self.text.setFixedHeight(4 * self.text.fontMetrics().lineSpacing() + 8)
        how = f"Send this to “{name}”, who pastes it into “Join a team” on Dubito’s first screen."
        caution = f"Whoever has it can see the study’s images. {team_text.PRIVATE}"
        if Sharing(host=invitation.host).is_loopback:
            caution += " It works only on the computer that shares the study."
        buttons = theme.button_box(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        self.copy = buttons.addButton("Copy", QDialogButtonBox.ButtonRole.ActionRole)
        self.copy.setProperty("role", "primary")
        self.copy.clicked.connect(self._copy)
        words = theme.label(how, wrap=True), self.text, theme.label(caution, "muted", wrap=True)
        self.setLayout(theme.column(*words, buttons, margin=18, spacing=12))
        self.copy.setDefault(True)
        self.copy.setFocus()

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.text.toPlainText())
        self.copy.setText("Copied")
