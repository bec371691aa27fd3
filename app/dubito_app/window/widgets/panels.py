"""The panels around the image, which dock, float and are remembered."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QLayout, QMainWindow, QTabWidget, QWidget

from dubito_app import theme

_QUEUES_WIDTH = 256
_HEIGHTS = [480, 220], [410, 340]
"""Of the upper and the lower panel, on the left and on the right."""
_AREAS = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea


class Panels:
    def __init__(
        self,
        window: QMainWindow,
        left: Mapping[str, QWidget],
        right: Mapping[str, QWidget],
        width: int,
    ) -> None:
        """Each side's panels by title, from the top. `width` is that of the right side."""
        self._window, self._width = window, width
        next(iter(left.values())).setMinimumWidth(_QUEUES_WIDTH)
        next(iter(right.values())).setMinimumWidth(width)
        self._sides = {
            area: [self._dock(title, content) for title, content in side.items()]
            for area, side in zip(_AREAS, (left, right), strict=True)
        }
        self._docks = [dock for docks in self._sides.values() for dock in docks]
        self._hidden: list[QDockWidget] = []
        self.reset()

    def reset(self) -> None:
        self._hidden = []
        for area, docks in self._sides.items():
            for dock in docks:
                dock.setFloating(False)
                self._window.addDockWidget(area, dock)
                dock.show()
        self.resize()

    def resize(self) -> None:
        """Qt scales the sizes if the window has yet to get its own."""
        tops = [docks[0] for docks in self._sides.values()]
        self._window.resizeDocks(tops, [_QUEUES_WIDTH, self._width], Qt.Orientation.Horizontal)
        for docks, heights in zip(self._sides.values(), _HEIGHTS, strict=True):
            self._window.resizeDocks(docks, heights[: len(docks)], Qt.Orientation.Vertical)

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
    layout = theme.column(margin=10)
    for title, part in work.items():
        layout.addWidget(theme.label(title, "heading"))
        layout.addWidget(part)
    layout.addStretch(1)
    pages: dict[str, QWidget] = {"Work": padded(layout), "Image": theme.scrolling(image)}
    return theme.fill_with_tabs(QTabWidget(), pages)


def padded(layout: QLayout) -> QWidget:
    page = QWidget()
    page.setLayout(layout)
    return theme.scrolling(page)
