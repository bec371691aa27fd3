"""The opening screen."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QLabel, QTreeWidgetItem, QWidget

from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions


class Welcome(QWidget):
    study_chosen = Signal(Path)

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        logo = QLabel(pixmap=theme.logo().pixmap(64))
        lead = "Label medical images with a model that learns from you and shows its doubts."
        cards = [theme.button(actions[name], "card") for name in ("new", "open", "demo")]
        for card in cards:
            card.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            card.setIconSize(QSize(38, 38))
            card.setFixedSize(212, 124)
        self.recent = theme.table("Recent studies")
        self.recent.setColumnWidth(0, 220)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent.setFixedHeight(200)
        self.recent.itemClicked.connect(self._choose)
        self.recent.itemActivated.connect(self._choose)
        self._heading = theme.label(role="heading")
        middle = QWidget()
        middle.setFixedWidth(660)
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
            row = QTreeWidgetItem(self.recent, [folder.name, str(folder)])
            row.setIcon(0, theme.icon("folder-outline", "muted"))

    def _choose(self, row: QTreeWidgetItem) -> None:
        if self.isVisible():
            self.study_chosen.emit(Path(row.text(1)))
