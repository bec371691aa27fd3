"""A simulated annotator, who works the window with mouse and key events only."""

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from scipy import ndimage

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier


class Annotator:
    def __init__(self, window):
        self.window = window

    @property
    def editor(self):
        return self.window.workspace.editor

    def key(self, key, modifier=PLAIN):
        QTest.keyClick(QApplication.focusWidget() or self.window, key, modifier)
        self.window.turns.finish()

    def enter(self):
        """Submit a mask. A check with nothing in it takes a key of its own."""
        item, draft = self.editor.item, self.editor.draft
        box = (item.crop or item.level0).within(item.level0).reduced(item.image.downsample)
        if item.check and not (draft.strokes[box.slices] > 0).any():
            self.key(Qt.Key.Key_E, Qt.KeyboardModifier.ShiftModifier)
        else:
            self.key(Qt.Key.Key_Return)

    def mouse(self, kind, position, button, held, modifier=PLAIN):
        viewport = self.window.workspace.canvas.viewport()
        event = QMouseEvent(kind, position, viewport.mapToGlobal(position), button, held, modifier)
        QApplication.sendEvent(viewport, event)

    def over(self, x, y):
        """Where the centre of the item's pixel is on the canvas."""
        rect, bounds = self.editor.item.level0, self.editor.draft.bounds
        scale = rect.width / bounds.width
        level0 = QPointF(rect.x + (x + 0.5) * scale, rect.y + (y + 0.5) * scale)
        return self.window.workspace.canvas.to_widget(level0)

    def colour_of(self, x, y):
        workspace = self.window.workspace
        return colour_at(workspace, workspace.canvas.to_level0(self.over(x, y)))

    def hover(self, x, y):
        self.mouse(QEvent.Type.MouseMove, self.over(x, y), NONE, NONE)

    def stroke(self, *points, modifier=PLAIN, release=True):
        self.mouse(QEvent.Type.MouseButtonPress, self.over(*points[0]), LEFT, LEFT, modifier)
        for point in points[1:]:
            self.mouse(QEvent.Type.MouseMove, self.over(*point), NONE, LEFT, modifier)
        if release:
            self.release()

    def release(self):
        self.mouse(QEvent.Type.MouseButtonRelease, QPointF(), LEFT, NONE)

    def correct(self, truth, after_stroke=lambda: None):
        """Paint until the item shows `truth`, a 0/1 mask: rub out, then redraw what is wrong."""
        if self.window.commands["quick_fit"].isChecked():
            self.key(Qt.Key.Key_F, Qt.KeyboardModifier.ShiftModifier)
        while self.window.workspace.pen.diameter > 1:
            self.key(Qt.Key.Key_BracketLeft)
        if self.editor.draft.proposal is None:
            self.key(Qt.Key.Key_G)
        self.key(Qt.Key.Key_0)
        surplus = (self.editor.draft.corrected() > 0) & (truth == 0)
        self._fill(ndimage.binary_dilation(surplus, iterations=2), after_stroke)
        self.key(Qt.Key.Key_1)
        parts, _ = ndimage.label(truth)
        lacking = np.unique(parts[self.editor.draft.corrected() != 1])
        self._fill(np.isin(parts, lacking[lacking > 0]), after_stroke)

    def _fill(self, region, after_stroke):
        for points in zigzags(region):
            self.stroke(*points)
            after_stroke()


def colour_at(workspace, level0):
    picture = workspace.canvas.viewport().grab().toImage()
    return np.array(picture.pixelColor(workspace.canvas.to_widget(level0).toPoint()).getRgb()[:3])


def drop(widget, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(
            widget, kind(QPointF(5, 5), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        )


def zigzags(region):
    """Paths of a one-pixel brush that cover `region` exactly, going down row by row."""
    runs = []
    for row in np.diff(np.pad(region, ((0, 1), (1, 1))).astype(int)):
        runs.append(list(zip(np.flatnonzero(row > 0), np.flatnonzero(row < 0) - 1, strict=True)))
    for top in range(len(region)):
        while runs[top]:
            y, (left, right) = top, runs[top].pop()
            points = [(left, y), (right, y)]
            while below := [run for run in runs[y + 1] if run[0] <= right and run[1] >= left]:
                runs[y + 1].remove(below[0])
                down = min(max(points[-1][0], left, below[0][0]), right, below[0][1])
                left, right = below[0]
                ends = (left, right) if down - left < right - down else (right, left)
                points += [(down, y), (down, y + 1), (ends[0], y + 1), (ends[1], y + 1)]
                y += 1
            yield [p for k, p in enumerate(points) if k == 0 or p != points[k - 1]]


def shown(window, kind, title=None):
    found = (d for d in window.findChildren(kind) if d.isVisible())
    return next((d for d in found if title in (None, d.windowTitle())), None)
