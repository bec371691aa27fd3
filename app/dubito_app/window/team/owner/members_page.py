"""The members with their progress, and all that an owner can do about one."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QPushButton, QSpinBox, QWidget

from dubito.evaluation.team_agreement import TeamAgreement
from dubito.service.session import Session
from dubito.service.team import people, work
from dubito.service.team.progress import MemberProgress, TeamProgress
from dubito.study.records import Member
from dubito.study.vocabulary import TeamRole
from dubito.team.hosting import invite
from dubito_app import team_text, theme
from dubito_app.window.team.confirming import confirm
from dubito_app.window.team.owner.inviting import InvitationDialog, InviteDialog, RoleDialog
from dubito_app.window.team.owner.requests import Requests
from dubito_app.window.team.owner.tables import live_table, refill
from dubito_app.window.widgets import dialogs

T = TypeVar("T")
_WORDS = "Name", "Role", "Now"
_REVOKING = (
    "Their invitation stops working at once, and work that they have not sent yet is not taken. "
    "Their labels stay in the study, and their items go to the others."
)
_RENEWING = "Their earlier invitation stops working at once. Their work stays as it is."


class MembersPage(QWidget):
    changed = Signal()

    def __init__(self, session: Session, assign: Callable[[QWidget, str], None] | None) -> None:
        super().__init__()
        self._session = session
        self._members: list[MemberProgress] = []
        self._agreement: TeamAgreement | None = None
        self.requests = Requests(self)
        self.requests.refused.connect(lambda words: dialogs.tell(self, "Nothing changed", words))
        self.table = live_table("Members", _WORDS, list(team_text.FIGURES), wide=0)
        for column, meaning in enumerate(team_text.FIGURES.values(), len(_WORDS)):
            self.table.headerItem().setToolTip(column, theme.tooltip(meaning))
        self.table.itemSelectionChanged.connect(self._enable)
        self.invite = QPushButton("Invite a member…", autoDefault=False)
        self.invite.setProperty("role", "primary")
        self.invite.clicked.connect(self._ask_to_invite)
        self.assign = self._button("Assign items…", lambda it: assign and assign(self, it.name))
        self.assign.setHidden(assign is None)
        self.take_back = self._button("Take items back", self._take_back)
        self.role = self._button("Change role…", self._ask_for_role)
        self.renew = self._button("New invitation…", self._ask_to_renew)
        self.revoke = self._button("Take access away…", self._ask_to_revoke)
        self.twice = QSpinBox(maximum=100, suffix="%")
        self.twice.setKeyboardTracking(False)
        self.twice.setEnabled(False)
        self.twice.setAccessibleName("The share that is read twice")
        self.twice.valueChanged.connect(self._set_twice)
        twice = theme.label("Have"), self.twice, theme.label("of new labels read twice, blind.")
        of_one = self.assign, self.take_back, self.role, self.renew, self.revoke
        self.setLayout(
            theme.column(
                theme.row(self.invite, None, *twice),
                self.table,
                theme.row(*of_one, None),
                margin=14,
                spacing=10,
            )
        )
        self._enable()

    @property
    def _chosen(self) -> MemberProgress | None:
        rows = self.table.selectedIndexes()
        return self._members[rows[0].row()] if rows else None

    def show_progress(self, progress: TeamProgress) -> None:
        chosen, self._members = self._chosen, progress.members
        self._fill()
        for number, it in enumerate(self._members):
            row = self.table.topLevelItem(number)
            if row and chosen and it.member.id == chosen.member.id and not row.isSelected():
                self.table.setCurrentItem(row)
        self._enable()
        if not (self.twice.hasFocus() or self.requests.is_busy):
            self.twice.blockSignals(True)
            self.twice.setValue(round(100 * progress.twice_share))
            self.twice.blockSignals(False)
            self.twice.setEnabled(True)

    def show_agreement(self, agreement: TeamAgreement) -> None:
        self._agreement = agreement
        self.table.headerItem().setText(self.table.columnCount() - 1, team_text.measure(agreement))
        self._fill()

    def _fill(self) -> None:
        with_others = self._agreement.with_others if self._agreement else {}
        cells = [
            [
                *(it.member.name, it.member.role.capitalize(), team_text.presence(it)),
                *team_text.figures(it, with_others.get(it.member.name)),
            ]
            for it in self._members
        ]
        for row, it in zip(refill(self.table, cells), self._members, strict=True):
            colour = theme.COLOURS["faint" if it.member.is_revoked else "text"]
            for column in range(row.columnCount()):
                is_lit = column == _WORDS.index("Now") and it.is_connected
                row.setForeground(column, QColor(theme.COLOURS["accent"] if is_lit else colour))
            row.setToolTip(0, theme.tooltip(it.member.name))

    def _button(self, title: str, act: Callable[[Member], object]) -> QPushButton:
        button = QPushButton(title, autoDefault=False)
        button.clicked.connect(lambda: self._chosen and act(self._chosen.member))
        return button

    def _enable(self) -> None:
        chosen = self._chosen
        has_access = chosen is not None and not chosen.member.is_revoked
        is_other = chosen is not None and chosen.member != self._session.member
        self.assign.setEnabled(has_access)
        self.take_back.setEnabled(bool(chosen and chosen.in_hand))
        self.renew.setEnabled(chosen is not None)
        for button in (self.role, self.revoke):
            button.setEnabled(has_access and is_other)

    def _change(self, change: Callable[[], T], then: Callable[[T], object] | None = None) -> None:
        def done(result: T) -> None:
            self.changed.emit()
            if then is not None:
                then(result)

        self.requests.make(change, done)

    def _ask_to_invite(self) -> None:
        taken = [it.member.name for it in self._members if not it.member.is_revoked]
        dialog = InviteDialog(self, taken)
        dialog.accepted.connect(lambda: self._invite(dialog.name.text(), dialog.choice.role))
        dialogs.present(dialog)

    def _invite(self, name: str, role: TeamRole) -> None:
        self._change(
            partial(invite, self._session, name, role),
            lambda invitation: dialogs.present(InvitationDialog(self, name.strip(), invitation)),
        )

    def _ask_to_renew(self, member: Member) -> None:
        words = f"They get access again, as {member.role}." if member.is_revoked else _RENEWING
        question = f"Make a new invitation for “{member.name}”?"
        confirm(self, question, words, "Make it", partial(self._invite, member.name, member.role))

    def _ask_for_role(self, member: Member) -> None:
        change = partial(people.change_role, self._session, member.name)
        dialog = RoleDialog(self, member.name, member.role)
        dialog.accepted.connect(lambda: self._change(partial(change, dialog.choice.role)))
        dialogs.present(dialog)

    def _ask_to_revoke(self, member: Member) -> None:
        revoke = partial(self._change, partial(people.revoke, self._session, member.name))
        confirm(self, f"Take away the access of “{member.name}”?", _REVOKING, "Take away", revoke)

    def _take_back(self, member: Member) -> None:
        self._change(partial(work.take_back_items, self._session, member.name))

    def _set_twice(self, percent: int) -> None:
        self._change(partial(work.set_twice_share, self._session, percent / 100))
