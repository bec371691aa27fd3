"""A figure's plot or table on screen."""

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from dubito.reports.figures import FigureTable, Plot, Series
from dubito_app.theme import COLOURS

_TONES = {
    "good": "accent",
    "bad": "warning",
    "plain": "muted",
    "second": "second",
    "third": "third",
}
_CORNERS = {"top left": (12, 12), "top right": (-12, 12), "bottom right": (-12, -12)}


def _faint(tone: str, opacity: float) -> QColor:
    colour = QColor(COLOURS[_TONES[tone]])
    colour.setAlphaF(opacity)
    return colour


class PlotView(pg.PlotWidget):
    """Its labels are read as markup, so a plot holds no text of the user's."""

    item_chosen = Signal(int, object)
    """With the number of its check, if the mark stands for one."""
    described = Signal(str)

    def __init__(self, plot: Plot) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setAccessibleName(f"{plot.y_label} against {plot.x_label}")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(x=True, y=True, alpha=0.12)
        for side, words in {"bottom": plot.x_label, "left": plot.y_label}.items():
            self.setLabel(side, words)
            self.getAxis(side).enableAutoSIPrefix(False)
        for side, ticks in {"bottom": plot.x_ticks, "left": plot.y_ticks}.items():
            if ticks:
                self.getAxis(side).setTicks([[*ticks.items()]])
        if len(plot.series) > 1:
            self.addLegend(offset=_CORNERS[plot.legend], brush=COLOURS["panel"])
        self.marks: list[pg.ScatterPlotItem] = []
        for series in plot.series:
            self._draw(series)
        self.setRange(xRange=plot.x_range, yRange=plot.y_range, padding=0.03)
        self.cursor_line: pg.InfiniteLine | None = None
        if plot.cursor is not None:
            start, say = plot.cursor
            pens = pg.mkPen(COLOURS["text"], width=3), pg.mkPen(COLOURS["warning"], width=5)
            line = pg.InfiniteLine(
                start,
                90,
                pens[0],
                True,
                plot.x_range,
                pens[1],
                "◂ drag ▸",
                {"position": 0.3, "color": COLOURS["text"], "fill": COLOURS["raised"]},
            )
            line.setCursor(Qt.CursorShape.SizeHorCursor)
            line.sigPositionChanged.connect(lambda: self.described.emit(say(round(line.value()))))
            self.addItem(line)
            self.cursor_line = line

    def _draw(self, series: Series) -> None:
        x, y, colour = series.x, series.y, COLOURS[_TONES[series.tone]]
        if series.kind == "steps":
            self.plot(
                x,
                y,
                stepMode="center",
                fillLevel=0,
                brush=_faint(series.tone, 0.35),
                pen=colour,
                name=series.name,
            )
        elif series.kind in ("line", "dashes"):
            style = Qt.PenStyle.SolidLine if series.kind == "line" else Qt.PenStyle.DashLine
            self.plot(
                x, y, pen=pg.mkPen(colour, width=2, style=style), name=series.name, antialias=True
            )
            if series.interval:
                edges = (pg.PlotDataItem(x, edge) for edge in series.interval)
                self.addItem(pg.FillBetweenItem(*edges, brush=_faint(series.tone, 0.15)))
        else:
            if series.interval:
                low, high = series.interval
                self.addItem(pg.ErrorBarItem(x=x, y=y, top=high - y, bottom=y - low, pen=colour))
            is_dot = series.kind == "dots"
            marks = pg.ScatterPlotItem(
                x,
                y,
                symbol="o" if is_dot else "x",
                size=8 if is_dot else 12,
                brush=colour,
                pen=None,
                name=series.name,
                antialias=True,
            )
            if series.item_ids:
                marks.opts.update(hoverable=True, hoverSize=16, tip=lambda **_: "Click to open it")
                marks.sigClicked.connect(lambda _, spots: self._choose(series, spots[0].index()))
            self.addItem(marks)
            self.marks.append(marks)

    def _choose(self, series: Series, mark: int) -> None:
        number = series.check_numbers[mark] if series.check_numbers else None
        self.item_chosen.emit(series.item_ids[mark], number)


class TableView(QTableWidget):
    def __init__(self, table: FigureTable) -> None:
        super().__init__(len(table.rows), len(table.header))
        self.setObjectName("matrix")
        self.setAccessibleName("Results")
        self.setHorizontalHeaderLabels(table.header)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(34)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        for row, cells in enumerate(table.rows):
            for column, words in enumerate(cells):
                self.setItem(row, column, cell := QTableWidgetItem(words))
                if column:
                    cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                if column and table.shades is not None:
                    value = float(table.shades[row, column - 1])
                    cell.setBackground(
                        _faint("good" if value > 0 else "bad", 0.5 * abs(value) ** 0.5)
                    )
        header = self.horizontalHeader()
        header.setMinimumSectionSize(70)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
