"""Finds what a person could not read or reach on a small laptop's screen."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QComboBox,
    QLabel,
    QStyle,
    QStyleOptionComboBox,
    QWidget,
)
from superqt import QElidingLabel

SCREEN = QSize(1280, 720)
_TITLE_BAR = QSize(0, 30)


def faults_of(window):
    """Of a window or a dialog that is showing."""
    faults = []
    least = window.minimumSizeHint().expandedTo(window.minimumSize()) + _TITLE_BAR
    if (needed := window.size().expandedTo(least)).boundedTo(SCREEN) != needed:
        faults.append(f"“{window.windowTitle()}” needs {needed.toTuple()}")
    for part in window.findChildren(QWidget):
        if part.window() is window and part.isVisible() and (fault := _fault_of(part)):
            faults.append(f"{fault}: {_name(part)}")
    return faults


def _fault_of(part):
    if part.objectName() == "qt_toolbar_ext_button":
        return "A toolbar overflows"
    if not isinstance(part, QLabel | QAbstractButton | QComboBox) or not _text(part):
        return None
    if not _fits(part):
        return "Its text is clipped"
    return "It sticks out" if _sticks_out(part) else None


def _fits(part):
    if isinstance(part, QElidingLabel):
        return True
    if isinstance(part, QComboBox):
        part.initStyleOption(option := QStyleOptionComboBox())
        field = part.style().subControlRect(
            QStyle.ComplexControl.CC_ComboBox, option, QStyle.SubControl.SC_ComboBoxEditField, part
        )
        return part.fontMetrics().horizontalAdvance(part.currentText()) <= field.width()
    if isinstance(part, QLabel) and part.wordWrap():
        return part.heightForWidth(part.width()) <= part.height()
    return part.sizeHint().width() <= part.width() and part.fontMetrics().height() <= part.height()


def _sticks_out(part):
    """A page may be taller than its scroller."""
    box, outer = part.geometry(), part.parentWidget()
    while not outer.isWindow():
        if isinstance(outer.parentWidget(), QAbstractScrollArea):
            return box.right() >= outer.width()
        if not outer.rect().contains(box):
            return True
        box, outer = box.translated(outer.pos()), outer.parentWidget()
    return not outer.rect().contains(box)


def _text(part):
    return part.currentText() if isinstance(part, QComboBox) else part.text()


def _name(part):
    return f"{type(part).__name__} “{_text(part)[:60]}”"
