"""Two canvases that move together, with a mark in each where the pointer is in the other."""

from functools import partial

from PySide6.QtCore import QObject, QPointF
from PySide6.QtWidgets import QGraphicsItem

from dubito.images.alignment import Alignment
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.guides import Guide
from dubito_app.viewer.view_box import Pose

_MARK_SIZE = 22
"""In pixels of the widget."""


class ViewLink(QObject):
    def __init__(self, first: Canvas, second: Canvas) -> None:
        super().__init__(second)
        self._first, self._second = first, second
        self.alignment: Alignment | None = None
        """None while each moves by itself."""
        self._is_leading = False
        self.marks = {canvas: Guide(canvas.view) for canvas in (first, second)}
        for canvas, mark in self.marks.items():
            mark.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIgnoresTransformations)
            mark.show_cross(_MARK_SIZE)
            mark.hide()
            canvas.view_changed.connect(partial(self._moved, canvas))
            canvas.pointed.connect(partial(self._pointed, canvas))

    def link(self, alignment: Alignment | None) -> None:
        """The second goes to where the first is."""
        self.alignment = alignment
        for mark in self.marks.values():
            mark.hide()
        self._moved(self._first)

    def as_shown(self) -> Alignment:
        """That which takes the middle of one view for the middle of the other."""
        first, second = self._first.pose, self._second.pose
        return Alignment(
            here=(first.centre.x(), first.centre.y()),
            there=(second.centre.x(), second.centre.y()),
            degrees=second.angle - first.angle,
            pixel_ratio=second.zoom / first.zoom,
        )

    def _other(self, canvas: Canvas) -> Canvas:
        return self._second if canvas is self._first else self._first

    def _seen_from(self, canvas: Canvas) -> Alignment | None:
        if self.alignment is None or canvas is self._first:
            return self.alignment
        return self.alignment.reversed()

    def _carried(self, canvas: Canvas, alignment: Alignment, level0: QPointF) -> QPointF:
        aspects = canvas.aspect, self._other(canvas).aspect
        return QPointF(*alignment.carry((level0.x(), level0.y()), aspects))

    def _moved(self, canvas: Canvas) -> None:
        leader = self._first if self._second.is_resizing else canvas
        if self._is_leading or (alignment := self._seen_from(leader)) is None:
            return
        centre, zoom, angle = leader.pose
        centre = self._carried(leader, alignment, centre)
        self._is_leading = True
        try:
            self._other(leader).take_pose(
                Pose(centre, zoom * alignment.pixel_ratio, angle + alignment.degrees)
            )
        finally:
            self._is_leading = False

    def _pointed(self, canvas: Canvas, level0: QPointF | None) -> None:
        mark, alignment = self.marks[self._other(canvas)], self._seen_from(canvas)
        mark.setVisible(alignment is not None and level0 is not None)
        if alignment is not None and level0 is not None:
            mark.setPos(self._carried(canvas, alignment, level0))
