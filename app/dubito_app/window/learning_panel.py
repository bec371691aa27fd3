"""What the model is doing, and how good it has become."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStackedWidget, QWidget

from dubito.learning.events import Activity
from dubito.study.records import Version
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from dubito_app import look, wording
from dubito_app.window.actions import Actions
from dubito_app.window.learner import Learner
from dubito_app.wording import counted

_DOING = {
    Activity.STARTING: "Getting ready",
    Activity.WAITING: "Waiting for labels",
    Activity.READING: "Reading the labelled images",
    Activity.TRAINING: "Learning from the labels",
    Activity.CHECKING: "Checking the new version",
    Activity.SCORING: "Scoring the items",
    Activity.RESTING: "Up to date",
    Activity.PAUSED: "Paused",
}
_MEANINGS = {
    TaskKind.SEGMENT: "How well the model’s masks overlap the labels, from 0 to 1.",
    TaskKind.CLASSIFY: "The share of items to which the model gives the class of their label.",
    TaskKind.MULTILABEL: "How well the model’s findings match the labels, from 0 to 1.",
}
_STANDING = {
    Outcome.UNCHECKED: "not yet checked",
    Outcome.STARTER: "the starter model",
    Outcome.FROM_FILE: "from a model file",
}


class _Curve(pg.PlotWidget):
    """The held-out metric, with its standard error, against the number of labels."""

    def __init__(self) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setAccessibleName("Held-out accuracy against the number of labels")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(y=True, alpha=0.15)
        self.setLabel("bottom", "Labels")
        self.getAxis("left").setTicks([[(k / 4, f"{k / 4:g}") for k in range(5)]])
        self.setYRange(0, 1, padding=0.06)
        self._errors = pg.ErrorBarItem(x=np.empty(0), y=np.empty(0), pen=look.COLOURS["faint"])
        self.addItem(self._errors)
        accent = look.COLOURS["accent"]
        self.line = self.plot(
            pen=pg.mkPen(accent, width=2),
            symbolSize=6,
            symbolBrush=accent,
            symbolPen=None,
            antialias=True,
        )

    def draw(self, versions: list[Version]) -> None:
        latest = {version.figures.labels: version.figures for version in versions}
        points = [latest[labels] for labels in sorted(latest)]
        x = np.array([figures.labels for figures in points])
        y = np.array([figures.audit_mean for figures in points])
        self.line.setData(x, y)
        self._errors.setData(x=x, y=y, height=np.array([2 * (f.audit_error or 0) for f in points]))
        self.setXRange(0, max(10, 1.08 * x.max()), padding=0.03)


class LearningPanel(QWidget):
    def __init__(self, study: Study, learner: Learner, actions: Actions) -> None:
        super().__init__()
        self._study = study
        self._metric = "Accuracy" + f" ({study.settings.metric})" * (not study.settings.exclusive)
        self._learner = learner
        self.activity = look.label(role="strong")
        self._bar = QProgressBar(maximum=100, textVisible=False)
        self._bar.setAccessibleName("Progress of learning")
        self.device = look.label(role="muted")
        self.version = look.label(role="muted")
        self.preparation = look.label(role="muted", wrap=True)
        self.dice = look.label(wrap=True)
        self.dice.setToolTip(
            look.tooltip(
                f"{_MEANINGS[study.settings.task]} It is measured on audit items, which the model "
                "never learns from. The bars are standard errors.\n"
                "Labels made by accepting a prediction flatter it, and so do images of one "
                "patient that were added without a patient table."
            )
        )
        self.caveat = look.label(
            "Measured on accepted predictions, which flatters it.", "muted", wrap=True
        )
        self.caveat.hide()
        self.curve = _Curve()
        waiting = look.label(
            "Random checks are kept from the model, to measure it. Its accuracy appears here "
            "once you have answered one in full.",
            "muted",
            wrap=True,
        )
        waiting.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._lower = QStackedWidget()
        self._lower.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._lower.addWidget(waiting)
        self._lower.addWidget(self.curve)
        self._lower.setMinimumHeight(110)
        more = "network" if study.settings.whole_images else "train"
        buttons = [look.text_button(actions[name]) for name in ("pause", more, "versions")]
        layout = look.column(
            self.activity,
            self._bar,
            self.device,
            self.version,
            self.preparation,
            look.row(*buttons, None),
            self.dice,
            self.caveat,
            self._lower,
            spacing=5,
        )
        layout.setStretchFactor(self._lower, 1)
        self.setLayout(layout)
        self.setMaximumHeight(430)
        learner.progressed.connect(self._show_progress)
        learner.version_changed.connect(self._show_versions)
        self._show_progress()
        self._show_versions()

    def _show_progress(self) -> None:
        working = self._learner.working
        stopped = self._learner.failure and working.activity in (
            Activity.RESTING,
            Activity.STARTING,
        )
        self.activity.setText("Stopped by a problem" if stopped else _DOING[working.activity])
        self._bar.setValue(round(100 * (working.done or 0)))
        self.device.setText(self._learner.device_name)

    def _show_versions(self) -> None:
        versions = self._learner.versions
        active = self._learner.active
        self.preparation.setVisible(active is not None)
        self.dice.setText(f"{self._metric} on unseen items")
        if active is None:
            self.version.setText("No model yet")
            return
        self.version.setText(f"Version {active.id}, {_STANDING.get(active.outcome, 'checked')}")
        self.preparation.setText(wording.preparation_in_short(active, self._study))
        self.preparation.setToolTip(look.tooltip(wording.preparation(active, self._study)))
        figures = active.figures
        self.caveat.setVisible(figures.audit_accepted > 0)
        if figures.audit_mean is not None:
            count = counted(figures.audit_count, "unseen item")
            self.dice.setText(f"{self._metric} {figures.audit_mean:.2f} on {count}")
        if measured := [version for version in versions if version.figures.audit_mean is not None]:
            self.curve.draw(measured)
            self._lower.setCurrentWidget(self.curve)
