"""A view while presenting: the image, and one narrow column that holds all the rest."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, QEvent, QObject, Qt
from PySide6.QtWidgets import (
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from dubito.demo.catalogue import DEMOS
from dubito.demo.studies import demo_in
from dubito.service.session import Session
from dubito_app import messages, theme
from dubito_app.window.widgets.image_area import ImageArea

_SHARE_OF_WIDTH = 0.25
_WIDEST = 440
QUEUE, ANSWER, LEARNING, IMAGE = "Queue", "Answer", "Learning", "Image"
CASES, SCORE, STAIN = "Cases", "Score", "Stain"


class PresenterLayout(QObject):
    """It takes the place of a view's `Panels`."""

    def __init__(
        self, view: QMainWindow, session: Session, area: ImageArea, pages: Mapping[str, QWidget]
    ) -> None:
        """The first page is the queue."""
        super().__init__(view)
        self._view, self._pages = view, pages
        self.tabs = theme.fill_with_tabs(QTabWidget(), dict(pages))
        self.tabs.setObjectName("presenter")
        self.tabs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.tabs.setUsesScrollButtons(False)
        about, self._answering = area.give_up_controls()
        self._of_item = QWidget()
        self._of_item.setLayout(parts := theme.column(about, self.tabs, self._answering, spacing=0))
        parts.setStretchFactor(self.tabs, 1)
        self._of_item.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        credit = DEMOS[key].credit if (key := demo_in(session.folder)) else ""
        notice = theme.label(f"{credit} {messages.NOT_A_DEVICE}".strip(), "small", wrap=True)
        notice.setContentsMargins(10, 2, 10, 2)
        self.column = QWidget()
        self._parts = theme.column(self._of_item, None, notice, spacing=0)
        self._parts.setStretchFactor(self._of_item, 1000)
        self.column.setLayout(self._parts)
        self._middle = QStackedWidget()
        self._middle.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        view.takeCentralWidget()
        self._middle.addWidget(area)
        view.setCentralWidget(whole := QWidget())
        whole.setLayout(theme.row(self._middle, self.column, spacing=0))
        view.installEventFilter(self)
        self.resize()

    @property
    def exhibit(self) -> QWidget | None:
        """What shows in place of the image."""
        return self._middle.widget(1)

    def show_exhibit(self, exhibit: QWidget | None) -> None:
        """All that is said of the image goes with the image."""
        if (earlier := self.exhibit) is not None:
            self._middle.removeWidget(earlier)
            earlier.deleteLater()
        if exhibit is not None:
            self._middle.setCurrentIndex(self._middle.addWidget(exhibit))
        self._of_item.setVisible(exhibit is None)

    def put_on_top(self, part: QWidget) -> None:
        self._parts.insertWidget(0, part)

    def show_page(self, title: str) -> None:
        self.tabs.setCurrentWidget(self._pages[title])

    def offer_answering(self, is_offered: bool) -> None:
        """Without it, the pages that could change the study still show and scroll."""
        self._answering.setVisible(is_offered)
        for title in self._pages.keys() & {ANSWER, SCORE, STAIN}:
            if isinstance(page := self._pages[title], QScrollArea) and (inside := page.widget()):
                inside.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not is_offered)

    def show_queues(self) -> None:
        self.column.show()
        self.tabs.setCurrentIndex(0)

    def toggle_all(self) -> None:
        self.column.setVisible(self.column.isHidden())

    def reset(self) -> None:
        self.column.show()

    def resize(self) -> None:
        self.column.setFixedWidth(min(_WIDEST, int(_SHARE_OF_WIDTH * self._view.width())))

    def state(self) -> QByteArray:
        """There is nothing to remember."""
        return QByteArray()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize()
        return False
