"""One image of the gallery."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QAbstractButton,
    QSizePolicy,
)

from dubito.study.records import Item
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE


class Card(QAbstractButton):
    """Checked while its item is to be confirmed."""

    opened = Signal(int)

    def __init__(self) -> None:
        super().__init__(checkable=True)
        self.item: Item | None = None
        self.picture: QImage | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(110, 120)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_item(self, item: Item | None) -> None:
        self.item, self.picture = item, None
        self.setEnabled(item is not None)
        self.setChecked(item is not None)
        self.setAccessibleName(PRIVACY_MODE.name(item) if item else "")
        self.setToolTip(
            theme.tooltip(f"{PRIVACY_MODE.name(item)}\nDouble-click to open it.") if item else ""
        )
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.item is not None:
            self.opened.emit(self.item.id)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.item is None:
            return
        painter, colours = QPainter(self), {k: QColor(v) for k, v in theme.COLOURS.items()}
        line = self.fontMetrics().height() + 6
        box, caption = self.rect().adjusted(2, 2, -2, -line), self.rect().adjusted(4, 0, -4, -3)
        painter.fillRect(self.rect(), colours["canvas"])
        if self.picture is not None:
            target = theme.fitted(self.picture, self.item.image.pixel_aspect, box)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setOpacity(1 if self.isChecked() else 0.3)
            painter.drawImage(target, self.picture)
            painter.setOpacity(1)
        mark = "accent" if self.isChecked() else "warning"
        words = (
            "✓ Confirm"
            if self.isChecked()
            else "Left for review"
            if self.isEnabled()
            else "Cannot be shown"
        )
        painter.setPen(colours[mark])
        painter.drawText(caption, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft, words)
        if self.isChecked() and self.item.dhc is not None:
            painter.setPen(colours["muted"])
            corner = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight
            painter.drawText(caption, corner, f"{self.item.dhc:.3f}")
        edge = "text" if self.hasFocus() else "line" if self.isChecked() else mark
        painter.setPen(QPen(colours[edge], 2))
        painter.drawRect(self.rect().adjusted(1, 1, -1, -1))
