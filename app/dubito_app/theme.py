"""Colours, icons and the small widgets that every view is built from."""

import re
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import cast

import pyqtgraph as pg
import qtawesome
from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QFont,
    QIcon,
    QImage,
    QPainter,
    QPalette,
    QPen,
    QPixmap,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QBoxLayout,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTabWidget,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

_IN_BOTH = {"canvas": "#101317", "on_canvas": "#e8ecf1"}
"""An image is judged on a dark ground, whatever the theme."""
# fmt: off
_DARK_AND_LIGHT = {
    "panel":     ("#1a1f26", "#f4f6f8"),
    "field":     ("#101317", "#ffffff"),
    "raised":    ("#252c35", "#e6eaef"),
    "hover":     ("#343d49", "#d3dae2"),
    "line":      ("#323a45", "#c9d0d9"),
    "selected":  ("#1f4a47", "#c6ebe2"),
    "text":      ("#e8ecf1", "#1a1f26"),
    "muted":     ("#a3adba", "#4d5866"),
    "faint":     ("#76818f", "#7a8593"),
    "accent":    ("#2fd3b0", "#006e5b"),
    "on_accent": ("#101317", "#ffffff"),
    "warning":   ("#ffb86b", "#9c4700"),
    "urgent":    ("#3d2c1c", "#ffe7cc"),
    "second":    ("#56b4ff", "#0066b3"),
    "third":     ("#ff7ac8", "#b0307f"),
}
# fmt: on
COLOURS = _IN_BOTH | {name: dark for name, (dark, _) in _DARK_AND_LIGHT.items()}
"""Of the theme in use."""
_LARGE = 1.3
BACKGROUND_COLOUR = "#7f8cff"
NOT_SURE_COLOUR = "#c4c9d0"


def apply_theme(window: QWidget, is_light: bool = False, is_large: bool = False) -> None:
    """Widgets that hold colours of their own must be made again.

    The style sheet is the window's, so a widget has its true size only once it is in the window.
    The application's would be applied again at each new parent, which doubles a view's cost.
    """
    COLOURS.update({name: both[is_light] for name, both in _DARK_AND_LIGHT.items()})
    app = cast(QApplication, QApplication.instance())
    if app.property("usualFont") is None:
        app.setProperty("usualFont", app.font())
        app.setStyle("Fusion")
    palette = QPalette(QColor(COLOURS["raised"]), QColor(COLOURS["panel"]))
    role = QPalette.ColorRole
    for part, name in {
        role.Base: "field",
        role.Text: "text",
        role.WindowText: "text",
        role.ButtonText: "text",
        role.PlaceholderText: "muted",
        role.Highlight: "selected",
        role.HighlightedText: "text",
    }.items():
        palette.setColor(part, QColor(COLOURS[name]))
    app.setPalette(palette)
    sheet = (files("dubito_resources") / "theme.qss").read_text(encoding="utf-8")
    scale = _LARGE if is_large else 1
    font = QFont(app.property("usualFont"))
    font.setPointSizeF(scale * font.pointSizeF())
    app.setFont(font)
    sheet = re.sub(r"([\d.]+)pt", lambda size: f"{scale * float(size[1]):g}pt", sheet)
    if is_large:
        sheet += f"QWidget {{ font-size: {font.pointSizeF()}pt; }}"
    pictures = {"arrow": "arrow.svg", "tick": "tick-light.svg" if is_light else "tick-dark.svg"}
    paths = {name: Path(str(files("dubito_resources") / file)) for name, file in pictures.items()}
    window.setStyleSheet(
        Template(sheet).substitute(COLOURS, **{k: path.as_posix() for k, path in paths.items()})
    )
    app.setWindowIcon(logo())
    pg.setConfigOptions(imageAxisOrder="row-major", foreground=COLOURS["muted"])


def logo() -> QIcon:
    return QIcon(str(files("dubito_resources") / "icon.svg"))


def icon(name: str, colour: str = "text") -> QIcon:
    return qtawesome.icon(f"mdi6.{name}", color=COLOURS[colour], color_disabled=COLOURS["faint"])


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(28, 28)
    pixmap.fill(QColor(colour))
    with QPainter(pixmap) as painter:  # White would vanish on the light theme.
        painter.setPen(QPen(QColor(0, 0, 0, 90), 4))
        painter.drawRect(pixmap.rect())
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def fitted(picture: QImage, pixel_aspect: float, box: QRect) -> QRect:
    """Where to draw a picture so that it fills the middle of a box, in its true proportions."""
    size = QSize(picture.width(), max(1, round(picture.height() * pixel_aspect)))
    target = QRect(box.topLeft(), size.scaled(box.size(), Qt.AspectRatioMode.KeepAspectRatio))
    target.moveCenter(box.center())
    return target


def key_of_colours(named: dict[str, str]) -> QWidget:
    """A legend, in two columns."""
    widget, grid = QWidget(), QGridLayout()
    for number, (name, colour) in enumerate(named.items()):
        words = eliding_label("muted")
        words.setText(name)
        entry = row(QLabel(pixmap=swatch(colour).pixmap(11)), words)
        entry.setStretchFactor(words, 1)
        grid.addLayout(entry, *divmod(number, 2))
    grid.setContentsMargins(0, 4, 0, 4)
    grid.setVerticalSpacing(2)
    widget.setLayout(grid)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that never reads its text as markup."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setProperty("role", role)
    widget.setWordWrap(wrap)
    return widget


def eliding_label(role: str = "") -> QElidingLabel:
    """A plain-text label that takes whatever width it is given."""
    label = QElidingLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so it is given markup that shows `text` as it is."""
    return f"<qt>{escape(text).replace(chr(10), '<br>')}</qt>"


def button(action: QAction, role: str = "button") -> QToolButton:
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setProperty("role", role)
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return widget


def text_button(action: QAction, role: str = "button") -> QToolButton:
    widget = button(action, role)
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    return widget


def table(name: str, *headings: str, columns: int = 2) -> QTreeWidget:
    """Rows of plain text, under a header if there are headings."""
    widget = QTreeWidget(columnCount=len(headings) or columns)
    widget.setAccessibleName(name)
    widget.setRootIsDecorated(False)
    widget.setHeaderLabels(headings)
    widget.setHeaderHidden(not headings)
    return widget


def slider(name: str, least: int, most: int) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setRange(least, most)
    widget.setAccessibleName(name)
    widget.setToolTip(name)
    return widget


def button_box(standard: QDialogButtonBox.StandardButton) -> QDialogButtonBox:
    """With one of Qt's own buttons, but not its icon."""
    buttons = QDialogButtonBox(standard)
    buttons.button(standard).setIcon(QIcon())
    return buttons


def dialog_buttons(dialog: QDialog, title: str) -> QDialogButtonBox:
    """Cancel, and the button that accepts the dialog."""
    buttons = button_box(QDialogButtonBox.StandardButton.Cancel)
    main = buttons.addButton(title, QDialogButtonBox.ButtonRole.AcceptRole)
    main.setProperty("role", "primary")
    main.setDefault(True)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return buttons


def accepting_button(buttons: QDialogButtonBox) -> QAbstractButton:
    return next(button for button in buttons.buttons() if button.property("role") == "primary")


def fill_with_tabs(tabs: QTabWidget, pages: dict[str, QWidget]) -> QTabWidget:
    tabs.setDocumentMode(True)
    for title, page in pages.items():
        tabs.addTab(page, title)
    tabs.tabBar().setExpanding(True)
    tabs.tabBar().setDrawBase(False)
    return tabs


class _Scroller(QScrollArea):
    def showEvent(self, event: QShowEvent) -> None:
        if not self.minimumWidth() and (page := self.widget()):
            self.setMinimumWidth(page.minimumSizeHint().width() + 10)
        super().showEvent(event)


def scrolling(page: QWidget) -> QScrollArea:
    """It is never narrower than the page is at first."""
    scroller = _Scroller(widgetResizable=True)
    scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    scroller.setWidget(page)
    return scroller


def row(*parts: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """A layout of the parts, in which None stretches."""
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


def _filled(
    layout: QBoxLayout, parts: tuple[QWidget | QLayout | None, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
