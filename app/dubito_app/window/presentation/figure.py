"""Saving what is in view as a picture, with its legend and scale bar."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QWidget

from dubito_app import user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.widgets import dialogs

_FINENESS = 2
_GAP = 8


def figure_of(canvas: Canvas) -> QImage:
    """It holds no name, and nothing of the tools."""
    picture = QImage(canvas.size() * _FINENESS, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(_FINENESS)
    had_overview = canvas.overview.isVisible()
    selected_id, canvas.lines.selected_id = canvas.lines.selected_id, None
    canvas.scale_bar.shows_power = False  # It would be wrong at any other size.
    canvas.overview.hide()
    canvas.show_legend(in_full=True)
    # A graphics view has another `render`, which leaves out what floats over it.
    QWidget.render(canvas, picture)
    canvas.scale_bar.shows_power, canvas.lines.selected_id = True, selected_id
    canvas.overview.setVisible(had_overview)
    canvas.show_legend()
    return picture


def _in_a_row(pictures: Sequence[QImage]) -> QImage:
    width = sum(picture.width() + _GAP for picture in pictures) - _GAP
    row, left = QImage(width, pictures[0].height(), QImage.Format.Format_RGB32), 0
    row.fill(Qt.GlobalColor.white)
    with QPainter(row) as painter:
        for picture in pictures:
            painter.drawImage(picture.rect().translated(left, 0), picture)
            left += picture.width() + _GAP
    return row


def ask_to_save_figure(canvases: Sequence[Canvas], notify: Callable[[str], None]) -> None:
    """A dialog would show the audience the presenter's folders, so then it has a usual place."""
    for canvas in canvases:
        canvas.forget_pointer()
    picture, folder = _in_a_row(list(map(figure_of, canvases))), user_folders.studies() / "Figures"
    usual = next(path for k in count(1) if not (path := folder / f"Figure {k}.png").exists())

    def save(path: Path) -> None:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        where = f"{path.stem}, in Documents, Dubito, Figures" if PRIVACY_MODE.is_on else f"“{path}”"
        is_saved = picture.save(str(path))
        notify(f"Saved as {where}." if is_saved else f"The figure could not be saved as {where}.")

    if PRIVACY_MODE.is_on:
        save(usual)
    else:
        dialogs.choose_new_file(canvases[0], "Save the view as a figure", usual, save)
