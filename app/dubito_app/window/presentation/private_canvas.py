"""A canvas that, while presenting, covers an image which may have a name in its pixels."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from dubito.images.identity import OpenImages
from dubito.study.records import Item
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.colouring import Colours

_WORDS = "This image is hidden while you present."


class PrivateCanvas(Canvas):
    """The cover lies over the model's outlines and maps too, which could trace the letters."""

    cover: QLabel | None = None

    def __init__(self, images: OpenImages, colours: Colours) -> None:
        super().__init__(images, colours)
        self.cover = theme.label(_WORDS, "muted", wrap=True)
        self.cover.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.cover.setStyleSheet(f"background: {theme.COLOURS['canvas']}")
        self.cover.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.cover.setCursor(Qt.CursorShape.ArrowCursor)
        self.setLayout(theme.column(self.cover))
        self.cover.hide()

    def show_item(self, item: Item | None, keep_view: bool = False) -> None:
        if self.cover is not None:
            self.cover.setVisible(item is not None and PRIVACY_MODE.withholds(item.image.file))
            self.cover.raise_()
        super().show_item(item, keep_view)
