"""The opening screen."""

from pathlib import Path

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtWidgets import QLabel, QMenu, QTreeWidgetItem, QWidget

from dubito_app import theme, user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions

_FOLDER = Qt.ItemDataRole.UserRole


class Welcome(QWidget):
    study_chosen = Signal(Path)
    leaving_wanted = Signal(Path)
    """Of a study that has been joined."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        logo = QLabel(pixmap=theme.logo().pixmap(64))
        lead = "Label medical images with a model that learns from you and shows its doubts."
        cards = [theme.button(actions[name], "card") for name in ("new", "open", "join", "demo")]
        for card in cards:
            card.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            card.setIconSize(QSize(38, 38))
            card.setFixedSize(171, 124)
        self.recent = theme.table("Recent studies")
        self.recent.setColumnWidth(0, 220)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setFixedHeight(200)
        self.recent.itemClicked.connect(self._choose)
        self.recent.itemActivated.connect(self._choose)
        self.recent.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.recent.customContextMenuRequested.connect(self._offer_leaving)
        self._heading = theme.label(role="heading")
        middle = QWidget()
        middle.setFixedWidth(720)
        middle.setLayout(
            theme.column(
                theme.row(logo, theme.label("Dubito", "title"), None, spacing=14),
                theme.label(lead, "lead", wrap=True),
                theme.row(*cards, spacing=12),
                theme.label("Or drop a folder of images on this window.", "muted"),
                theme.column(self._heading, self.recent),
                spacing=20,
            )
        )
        self.setLayout(theme.column(None, theme.row(None, middle, None), None))

    def list_recent(self, folders: list[Path]) -> None:
        self.recent.clear()
        folders = [] if PRIVACY_MODE.is_on else folders
        self._heading.setText("RECENT STUDIES" if folders else "")
        for folder in folders:
            is_joined = folder.parent == user_folders.joined()
            if words := _of_joined(folder) if is_joined else [folder.name, str(folder)]:
                row = QTreeWidgetItem(self.recent, words)
                row.setData(0, _FOLDER, str(folder))
                icon = "account-multiple-outline" if is_joined else "folder-outline"
                row.setIcon(0, theme.icon(icon, "muted"))

    def _choose(self, row: QTreeWidgetItem) -> None:
        if self.isVisible():
            self.study_chosen.emit(Path(row.data(0, _FOLDER)))

    def _offer_leaving(self, place: QPoint) -> None:
        row = self.recent.itemAt(place)
        if row and (folder := Path(row.data(0, _FOLDER))).parent == user_folders.joined():
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Leave this team…", lambda: self.leaving_wanted.emit(folder))
            menu.popup(self.recent.viewport().mapToGlobal(place))


def _of_joined(folder: Path) -> list[str]:
    from dubito.team.joined import joined_study

    if (known := joined_study(folder)) is None:
        return []
    return [known.name, f"Joined as {known.member}, at {known.invitation.host}"]
