"""The panels around the image, which dock, float and are remembered."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QLayout, QMainWindow, QTabWidget, QWidget

from dubito_app import look

_QUEUES_WIDTH = 245
_HEIGHTS = [430, 330]


class Panels:
    def __init__(
        self,
        window: QMainWindow,
        queues: QWidget,
        tools: QWidget,
        learning: QWidget,
        width: int,
        is_tall: bool,
    ) -> None:
        """Where the tools are tall, the learning panel goes under the queues."""
        self._window, self._width, self._is_tall = window, width, is_tall
        tools.setMinimumWidth(width)
        self._docks = [
            self._dock("Queues", queues),
            self._dock("Controls", tools),
            self._dock("Learning", _padded(look.column(learning, margin=10))),
        ]
        self._hidden: list[QDockWidget] = []
        self.reset()

    def reset(self) -> None:
        areas, self._hidden = Qt.DockWidgetArea, []
        left, right = areas.LeftDockWidgetArea, areas.RightDockWidgetArea
        sides = left, right, left if self._is_tall else right
        for dock, side in zip(self._docks, sides, strict=True):
            dock.setFloating(False)
            self._window.addDockWidget(side, dock)
            dock.show()
        widths = [_QUEUES_WIDTH, self._width]
        self._window.resizeDocks(self._docks[:2], widths, Qt.Orientation.Horizontal)
        above = self._docks[0 if self._is_tall else 1]
        self._window.resizeDocks([above, self._docks[2]], _HEIGHTS, Qt.Orientation.Vertical)

    def toggle_all(self) -> None:
        shown = [dock for dock in self._docks if dock.isVisible()]
        for dock in shown or self._hidden or self._docks:
            dock.setVisible(not shown)
        self._hidden = shown

    def show_queues(self) -> None:
        self._docks[0].show()
        self._docks[0].raise_()

    def state(self) -> QByteArray:
        """Panels that were all put away for a moment come back."""
        for dock in self._hidden:
            dock.show()
        return self._window.saveState()

    def _dock(self, title: str, content: QWidget) -> QDockWidget:
        dock = QDockWidget(title, self._window)
        dock.setObjectName(title)
        dock.setWidget(content)
        return dock


def controls(work: Mapping[str, QWidget], image: QWidget) -> QTabWidget:
    layout = look.column(margin=10)
    for title, part in work.items():
        layout.addWidget(look.label(title, "heading"))
        layout.addWidget(part)
    layout.addStretch(1)
    pages: dict[str, QWidget] = {"Work": _padded(layout), "Image": look.scrolling(image)}
    return look.fill_with_tabs(QTabWidget(), pages)


def _padded(layout: QLayout) -> QWidget:
    page = QWidget()
    page.setLayout(layout)
    return look.scrolling(page)
