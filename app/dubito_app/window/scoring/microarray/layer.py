"""The circles of an array's cores over the image, with their names."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QApplication, QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from dubito.quantify.microarray.cores import Core
from dubito_app.theme import COLOURS
from dubito_app.viewer.scene import Scene

FOUND, DOUBTFUL, MISSING, CHOSEN = "#00a383", "#f07800", "#7d8794", "#1f7ae0"
_EVERYWHERE = 2**14


class CoresLayer(QGraphicsItem):
    """It lies in the widget's pixels, so that names stay upright and legible."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self._scene = scene
        self._cores: Sequence[Core] = ()
        self._patients: Mapping[str, str] = {}
        self._chosen = ""
        scene.addItem(self)
        scene.view_changed.connect(lambda: self.update())
        self.hide()

    def show_cores(
        self, cores: Sequence[Core], chosen: str, patients: Mapping[str, str] | None = None
    ) -> None:
        """`chosen` is a core's name, as are the keys of `patients`."""
        self._cores, self._chosen, self._patients = cores, chosen, patients or {}
        self.setVisible(bool(cores))
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, _EVERYWHERE, _EVERYWHERE)

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        zoom, view = self._scene.zoom, QRectF(self._scene.rect())
        font = QApplication.font()
        least = min((core.radius for core in self._cores), default=0) * zoom
        font.setPixelSize(round(min(14, max(9, (0.33 if self._patients else 0.5) * least))))
        painter.setFont(font)
        for core in self._cores:
            centre, radius = self._scene.to_widget(QPointF(core.x, core.y)), core.radius * zoom
            box = QRectF(centre, centre).adjusted(-radius, -radius, radius, radius)
            if box.intersects(view):
                colour = MISSING if core.is_missing else DOUBTFUL if core.doubt else FOUND
                is_chosen = core.name == self._chosen
                pen = QPen(QColor(CHOSEN if is_chosen else colour), 3 if is_chosen else 1.6)
                pen.setStyle(Qt.PenStyle.DashLine if core.is_missing else Qt.PenStyle.SolidLine)
                painter.setPen(pen)
                painter.drawEllipse(box)
                if radius >= 7:
                    self._write(painter, core, box)

    def _write(self, painter: QPainter, core: Core, box: QRectF) -> None:
        """The name lies at the top of a large circle, where it hides little."""
        metrics, lines = QFontMetricsF(painter.font()), [core.name]
        if (patient := self._patients.get(core.name)) and box.height() > 3 * metrics.height():
            lines.append(metrics.elidedText(patient, Qt.TextElideMode.ElideLeft, box.width()))
        words = "\n".join(lines)
        plate = metrics.boundingRect(box, Qt.AlignmentFlag.AlignCenter, words).adjusted(-2, 0, 2, 0)
        if box.height() > 8 * metrics.height():
            plate.moveTop(box.top() + 4)
        ground = QColor(MISSING if core.is_missing else COLOURS["canvas"])
        ground.setAlpha(190)
        painter.fillRect(plate, ground)
        painter.setPen(QColor(COLOURS["on_canvas"]))
        painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, words)
