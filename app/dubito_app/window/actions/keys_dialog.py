"""The list of keys, where each can be changed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QKeySequenceEdit,
    QLineEdit,
    QPushButton,
    QTreeWidgetItem,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.text import folded
from dubito_app import theme
from dubito_app.window.actions.actions import Actions, key_name
from dubito_app.window.actions.table import SPECS

_FIXED = (
    "The wheel zooms, and Space or the right button drags the image. With no mouse: the arrows "
    "move the tool (with Shift, further), and holding Z presses it."
)


class KeysDialog(QDialog):
    def __init__(self, parent: QWidget, actions: Actions) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self.resize(900, 600)
        self._actions = actions
        self.has_changed = False
        self.search = QLineEdit(placeholderText="Find a command", clearButtonEnabled=True)
        self.search.setAccessibleName("Find a command")
        self.table = theme.table("Keys", "Key", "Does", "")
        self.table.setUniformRowHeights(True)
        self._rows = {
            spec.id: QTreeWidgetItem(self.table, ["", _title(actions, spec.id), spec.help])
            for spec in sorted(SPECS, key=lambda spec: (not spec.keys, spec.menu == "Study"))
            if actions[spec.id].isVisible()
        }
        self.new_key = QKeySequenceEdit(maximumSequenceLength=1)
        self.new_key.setAccessibleName("New key for the chosen command")
        self.said = theme.eliding_label("muted")
        none, usual, close = (
            QPushButton(title, autoDefault=False) for title in ("No key", "Reset all", "Close")
        )
        change = theme.row(theme.label("New key"), self.new_key, none, self.said, usual, close)
        change.setStretchFactor(self.said, 1)
        words = theme.label(_FIXED, "muted", wrap=True)
        self.setLayout(theme.column(self.search, self.table, words, change, margin=16, spacing=10))
        self.search.textChanged.connect(self._filter)
        self.table.itemActivated.connect(lambda: self.new_key.setFocus())
        self.new_key.keySequenceChanged.connect(self._typed)
        none.clicked.connect(lambda: self._assign(QKeySequence()))
        usual.clicked.connect(self._reset)
        close.clicked.connect(self.accept)
        self._list_keys()
        self.table.setCurrentItem(next(iter(self._rows.values())))
        self.table.resizeColumnToContents(1)

    def choose(self, name: str) -> None:
        self.table.setCurrentItem(self._rows[name])

    def _filter(self, words: str) -> None:
        for row in self._rows.values():
            row.setHidden(folded(words) not in folded(f"{row.text(1)} {row.text(2)}"))

    def _typed(self, key: QKeySequence) -> None:
        if not key.isEmpty():
            self._assign(key)
            self.table.setFocus(Qt.FocusReason.OtherFocusReason)
            self.new_key.clear()

    def _assign(self, key: QKeySequence) -> None:
        name = next(name for name, row in self._rows.items() if row is self.table.currentItem())
        try:
            losers = [_title(self._actions, loser) for loser in self._actions.remap(name, key)]
            self.said.setText(f"“{losers[0]}” has lost that key." if losers else "")
        except DubitoError as error:
            self.said.setText(str(error))
        self.has_changed = True
        self._list_keys()

    def _reset(self) -> None:
        self._actions.reset_keys()
        self.has_changed = True
        self._list_keys()

    def _list_keys(self) -> None:
        for name, row in self._rows.items():
            row.setText(0, key_name(self._actions[name]))


def _title(actions: Actions, name: str) -> str:
    return actions[name].text().replace("&&", "&").rstrip("…")
