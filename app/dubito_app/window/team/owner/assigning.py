"""Giving a member some of the items that the open queue lists."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QDialog, QRadioButton, QSpinBox, QWidget

from dubito.service.session import Session
from dubito.service.team.people import team_members
from dubito.service.team.progress import unassigned
from dubito.service.team.work import MAX_ASSIGNED, assign_items
from dubito.study.records import Item, Member
from dubito.text import counted
from dubito_app import team_text, theme
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.team.owner.requests import Requests
from dubito_app.window.widgets import dialogs
from dubito_app.workers import close_pools

_USUAL_COUNT = 20
_HOW = (
    "They stay with that member until they are answered. An item that has a label is read again, "
    "blind. To choose other items, first filter the Review queue."
)


class AssignDialog(QDialog):
    """It stays open until the items have been assigned."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        listed: Sequence[int],
        item: Item | None,
        name: str,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Assign items")
        self.setMinimumWidth(500)
        self._session, self._listed, self._item = session, listed, item
        self.outcome = ""
        self.member = QComboBox()
        self.member.setAccessibleName("Member")
        self.count = QSpinBox(minimum=1, maximum=max(1, min(len(listed), MAX_ASSIGNED)))
        self.count.setValue(_USUAL_COUNT)
        self.count.setAccessibleName("How many")
        self.next, self.in_hand = QRadioButton("The next"), QRadioButton("The item on screen")
        self.all = QRadioButton(f"All that the queue lists ({counted(len(listed), 'item')})")
        self.refusal = theme.label(role="error", wrap=True)
        self.setLayout(
            theme.column(
                theme.label("To", "strong"),
                self.member,
                theme.row(self.next, self.count, theme.label("that nobody has in hand"), None),
                self.all,
                self.in_hand,
                theme.label(_HOW, "muted", wrap=True),
                self.refusal,
                theme.dialog_buttons(self, "Assign"),
                margin=18,
                spacing=10,
            )
        )
        for button, has_items in ((self.in_hand, item), (self.all, listed), (self.next, listed)):
            button.setEnabled(bool(has_items))
            button.setChecked(bool(has_items))
        self._requests = Requests(self)
        self._requests.refused.connect(self.refusal.setText)
        self._requests.make(lambda: team_members(session), lambda found: self._list(found, name))
        self.finished.connect(lambda: close_pools(self))

    def accept(self) -> None:
        if self._requests.is_busy:
            return
        if not (self._listed or self._item):
            self.refusal.setText("The queue lists no item.")
            return
        session, name = self._session, self.member.currentText()
        count = self.count.value() if self.next.isChecked() else None
        ids = [self._item.id] if self._item and self.in_hand.isChecked() else self._listed

        def assign() -> str:
            chosen = unassigned(session, ids)[:count] if count else ids
            return team_text.assigned(assign_items(session, name, chosen), len(chosen), name)

        self._requests.make(assign, self._assigned)

    def _list(self, members: list[Member], name: str) -> None:
        """Oneself comes last."""
        others_first = sorted(members, key=lambda member: member == self._session.member)
        self.member.addItems([member.name for member in others_first])
        self.member.setCurrentText(name)

    def _assigned(self, outcome: str) -> None:
        self.outcome = outcome
        super().accept()


def ask_to_assign(parent: QWidget, view: Workspace, name: str) -> None:
    listed = list(view.queues.current.model.ids)
    dialog = AssignDialog(parent, view.session, listed, view.editor.item, name)
    dialog.accepted.connect(lambda: view.notify(dialog.outcome))
    dialogs.present(dialog)
