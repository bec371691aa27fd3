"""The rulers and arrows of the image on screen, as a list to jump to each from."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QListWidget, QListWidgetItem, QTabWidget, QWidget

from dubito.service.viewing.lines import LineAnnotation
from dubito.study.records import StoredImage
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import SPEC_OF
from dubito_app.window.viewing.line_tool import LineTool

_HEIGHT = 150


class LineList(QWidget):
    """It takes no room while there is nothing in it."""

    def __init__(self, tool: LineTool, actions: Actions) -> None:
        super().__init__()
        self._tool, self._actions = tool, actions
        self._listed: tuple[StoredImage | None, list[LineAnnotation]] = None, []
        self.rows = QListWidget()
        self.rows.setWordWrap(True)
        self.rows.setAccessibleName("Rulers and arrows")
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.rows.setFixedHeight(_HEIGHT)
        self.rows.pressed.connect(lambda index: tool.go_to(tool.lines[index.row()]))
        buttons = (theme.text_button(actions[name]) for name in ("edit_note", "delete_line"))
        heading = theme.label("RULERS AND ARROWS", "heading")
        self.setLayout(theme.column(heading, self.rows, theme.row(*buttons, None), spacing=8))
        actions.bind({"next_line": self._visit_next})
        tool.changed.connect(self._follow)
        self._follow()

    def _visit_next(self) -> None:
        self._tool.go_to(self._tool.lines[(self.rows.currentRow() + 1) % self.rows.count()])
        self._come_forward()

    def _come_forward(self) -> None:
        page: QWidget = self
        while (parent := page.parentWidget()) is not None and not isinstance(page, QDockWidget):
            if isinstance(tabs := parent.parentWidget(), QTabWidget):
                tabs.setCurrentWidget(page)
            page = parent

    def _follow(self) -> None:
        item, lines, selected = self._tool.editor.item, self._tool.lines, self._tool.selected
        if item is not None and self._listed != (item.image, lines):
            self._listed = item.image, lines
            self.rows.clear()
            for line in lines:
                self.rows.addItem(_row(line, item.image))
        self.rows.setCurrentRow(lines.index(selected) if selected in lines else -1)
        self.setVisible(bool(lines))
        self._actions.enable(next_line=bool(lines))


def _row(line: LineAnnotation, image: StoredImage) -> QListWidgetItem:
    words = line.words(image) or "No note"
    by = f"\n{line.author}, {line.created_at.astimezone():%d %b %Y}"
    icon = theme.icon(SPEC_OF[line.kind].icon)
    return QListWidgetItem(icon, words if PRIVACY_MODE.is_on else words + by)
