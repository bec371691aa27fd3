"""The model's accuracy as people's work goes on."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize

from dubito.study.records import Version
from dubito_app import theme


class LearningCurve(pg.PlotWidget):
    """The held-out metric, with its standard error, against labels or minutes."""

    def __init__(self) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setAccessibleName("Accuracy on test items as labelling goes on")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(y=True, alpha=0.15)
        self.getAxis("left").setTicks([[(k / 2, f"{k / 2:g}") for k in range(3)]])
        self.getAxis("bottom").setStyle(maxTickLevel=0)
        self.setYRange(0, 1, padding=0.12)
        self._errors = pg.ErrorBarItem(x=np.empty(0), y=np.empty(0), pen=theme.COLOURS["faint"])
        self.addItem(self._errors)
        accent = theme.COLOURS["accent"]
        self.line = self.plot(
            pen=pg.mkPen(accent, width=2),
            symbolSize=6,
            symbolBrush=accent,
            symbolPen=None,
            antialias=True,
        )

    def sizeHint(self) -> QSize:
        """Small, since the panel stretches it wherever there is room."""
        return QSize(0, 90)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def draw(self, versions: list[Version], by_minutes: bool) -> None:
        latest = {version.figures.labels: version.figures for version in versions}
        points = [latest[labels] for labels in sorted(latest)]
        x = np.array([figures.minutes if by_minutes else figures.labels for figures in points])
        y = np.array([figures.audit_mean for figures in points])
        self.line.setData(x, y)
        self._errors.setData(x=x, y=y, height=np.array([2 * (f.audit_error or 0) for f in points]))
        # Labels that were there before any learning would squeeze the curve into a corner.
        left = x.min() if x.min() > x.max() / 2 else 0
        self.setXRange(
            left, left + max(2 if by_minutes else 5, 1.08 * (x.max() - left)), padding=0.05
        )
