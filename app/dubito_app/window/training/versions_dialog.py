"""Every model version, and the way back to any of them."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTreeWidgetItem, QWidget

from dubito.study.settings import Settings
from dubito_app import theme
from dubito_app.window.training.accuracy_text import OUTCOMES, accuracy_in_words, has_figure
from dubito_app.window.training.loop_bridge import LoopBridge


class VersionsDialog(QDialog):
    def __init__(self, parent: QWidget, loop_bridge: LoopBridge, settings: Settings) -> None:
        super().__init__(parent)
        self.setWindowTitle("Model versions")
        self.resize(860, 400)
        self._loop_bridge = loop_bridge
        self._versions = loop_bridge.versions[::-1]
        self.table = theme.table(
            "Model versions", "Version", "Made", "Labels", "Against the last", "On test items"
        )
        for version in self._versions:
            figures = version.figures
            cells = [
                f"{version.id} (in use)"
                if version.id == loop_bridge.active_id
                else f"{version.id}",
                version.created_at.astimezone().strftime("%d %b %Y, %H:%M:%S"),
                f"{figures.labels:,}",
                OUTCOMES[version.outcome].capitalize(),
                accuracy_in_words(settings, figures) if has_figure(figures) else "Too few checks",
            ]
            QTreeWidgetItem(self.table, cells).setDisabled(
                not loop_bridge.runner.is_kept(version.id)
            )
        for number, width in enumerate((100, 170, 70, 165)):
            self.table.setColumnWidth(number, width)
        buttons = theme.button_box(QDialogButtonBox.StandardButton.Close)
        self.use = buttons.addButton("Use this version", QDialogButtonBox.ButtonRole.AcceptRole)
        self.use.setEnabled(False)
        self.table.itemSelectionChanged.connect(lambda: self.use.setEnabled(True))
        buttons.accepted.connect(self._roll_back)
        buttons.rejected.connect(self.reject)
        note = (
            "Going back changes no label. Learning goes on from that version at your next label. "
            "Greyed versions are old, and their files have been deleted."
        )
        self.setLayout(
            theme.column(
                self.table, theme.label(note, "muted", wrap=True), buttons, margin=16, spacing=10
            )
        )

    def _roll_back(self) -> None:
        self._loop_bridge.loop.roll_back(self._versions[self.table.currentIndex().row()].id)
        self.accept()
