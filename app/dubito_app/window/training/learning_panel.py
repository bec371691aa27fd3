"""What the model is doing, and how good it has become."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QComboBox, QProgressBar, QWidget

from dubito.evaluation.plateau import labels_without_gain
from dubito.learning.events import Activity
from dubito.service.model_text import describe_model
from dubito.service.session import Session
from dubito.study.records import RoundMetrics
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import Outcome
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Preferences
from dubito_app.window.training.accuracy_text import OUTCOMES, accuracy_in_words, has_figure
from dubito_app.window.training.effort import Effort
from dubito_app.window.training.learning_curve import LearningCurve
from dubito_app.window.training.loop_bridge import LoopBridge

_DOING = {
    Activity.STARTING: "Getting ready",
    Activity.WAITING: "Waiting for labels",
    Activity.READING: "Reading the labelled images",
    Activity.TRAINING: "Learning from the labels",
    Activity.CHECKING: "Checking the new version",
    Activity.RECALIBRATING: "Correcting its forecast",
    Activity.SCORING: "Ranking the items",
    Activity.COUNTING: "Counting",
    Activity.RESTING: "Up to date",
    Activity.PAUSED: "Paused",
}
_MEANINGS = {
    TaskKind.SEGMENT: "How well the model’s outlines overlap the labels, from 0 to 1.",
    TaskKind.CLASSIFY: "The share of items to which the model gives the class of their label.",
    TaskKind.MULTILABEL: "How well the model’s findings match the labels, from 0 to 1.",
}


def _caveat(figures: RoundMetrics) -> str:
    if figures.audit_accepted:
        return "Measured on accepted predictions, which flatters it."
    if figures.audit_before_objects:
        return (
            "Measured by an earlier release, before each object was given one class. The Trust "
            "view measures the finished outlines."
        )
    remarks = []
    if has_figure(figures) and figures.audit_error is None:
        remarks.append("Too few patients for a margin of error.")
    if figures.audit_unusable:
        remarks.append(f"Left out: {counted(figures.audit_unusable, 'unusable check')}.")
    return " ".join(remarks)


class LearningPanel(QWidget):
    def __init__(
        self, session: Session, loop_bridge: LoopBridge, actions: Actions, preferences: Preferences
    ) -> None:
        super().__init__()
        self._session = session
        settings = session.settings
        self._loop_bridge = loop_bridge
        self.activity = theme.label(role="strong")
        self._bar = QProgressBar(maximum=100, textVisible=False)
        self._bar.setAccessibleName("Progress of learning")
        self.device = theme.label(role="note", wrap=True)
        self.version = theme.label(role="note")
        self.description = theme.label(role="note", wrap=True)
        self.description.hide()
        self.dice = theme.label(wrap=True)
        self.dice.setToolTip(
            theme.tooltip(
                f"{_MEANINGS[settings.task]} It is measured on test items, which the model "
                "never learns from, by imported labels and blind checks. The bars are standard "
                "errors, and take checks of ten patients. The Trust view also counts the checks "
                "that were answered since this version was made.\n"
                "Images of one patient flatter it if they were added without a patient table."
            )
        )
        self.caveat = theme.label(role="muted", wrap=True)
        self.caveat.hide()
        self.curve: LearningCurve | None = None
        """It is made when there is something to draw, since that takes a moment."""
        self.axis = QComboBox()
        self.axis.setAccessibleName("What the accuracy is drawn against")
        self.axis.addItems(["By number of labels", "By minutes spent"])
        self.axis.setCurrentIndex(preferences.by_minutes)
        self.axis.currentIndexChanged.connect(partial(setattr, preferences, "by_minutes"))
        self.axis.currentIndexChanged.connect(self._show_versions)
        self._chart = QWidget()
        self._chart_layout = theme.column(theme.row(None, self.axis, None), spacing=0)
        self._chart.setLayout(self._chart_layout)
        self._chart.hide()
        self.effort = Effort(session)
        self.hint = theme.label(role="error", wrap=True)
        self.hint.hide()
        more = "network" if settings.spec.has_backbone else "train"
        shown = ("pause", "compare") if PRIVACY_MODE.is_on else ("pause", more, "versions")
        buttons = [
            theme.text_button(actions[name], "small") for name in shown if actions[name].isVisible()
        ]
        layout = theme.column(
            self.activity,
            self._bar,
            self.effort,
            self.dice,
            self.hint,
            self._chart,
            self.caveat,
            None,
            theme.row(*buttons, None, spacing=4),
            theme.column(self.version, self.description, self.device, spacing=0),
            spacing=5,
        )
        layout.setStretchFactor(self._chart, 100)
        self.setLayout(layout)
        loop_bridge.progressed.connect(self._show_progress)
        loop_bridge.version_changed.connect(self._show_versions)
        self._show_progress()
        QTimer.singleShot(0, self, self._show_versions)

    def _show_progress(self) -> None:
        working = self._loop_bridge.runner.working
        stopped = self._loop_bridge.runner.failure and working.activity in (
            Activity.RESTING,
            Activity.STARTING,
        )
        self.activity.setText("Stopped by a problem" if stopped else _DOING[working.activity])
        active = self._loop_bridge.active
        is_spent = active is not None and active.figures.steps_due == 0
        if working.activity is Activity.RESTING and is_spent and not stopped:
            self.activity.setText("Nothing more to learn for now")
        self._bar.setValue(round(100 * (working.done or 0)))
        self.device.setText(self._loop_bridge.runner.device_name)

    def _show_versions(self) -> None:
        versions = self._loop_bridge.versions
        active = self._loop_bridge.active
        self.dice.setText(
            accuracy_in_words(self._session.settings, active.figures if active else None)
        )
        if active is None:
            self.version.setText("No model yet")
            return
        standing = "" if active.outcome is Outcome.UNCHECKED else f", {OUTCOMES[active.outcome]}"
        self.version.setText(f"Version {active.id}{standing}")
        description = describe_model(self._session, active)
        self.description.setText(description.short)
        self.description.setVisible(bool(description.short) and not PRIVACY_MODE.is_on)
        self.version.setToolTip(theme.tooltip(description.full))
        flat = labels_without_gain([version.figures for version in versions])
        self.hint.setVisible(flat is not None)
        self.hint.setText(f"The last {flat or 0:,} labels have not raised it. More may not help.")
        figures = active.figures
        self.caveat.setText(_caveat(figures))
        self.caveat.setVisible(bool(self.caveat.text()))
        measured = [version for version in versions if has_figure(version.figures)]
        # Figures that were measured otherwise would make a false fall or rise.
        drawn = [
            version
            for version in measured
            if not version.figures.audit_accepted
            and (figures.audit_before_objects or not version.figures.audit_before_objects)
        ] or measured
        has_course = len({version.figures.labels for version in drawn}) > 1
        self._chart.setVisible(has_course)
        if has_course:
            if self.curve is None:
                self.curve = LearningCurve()
                self._chart_layout.insertWidget(0, self.curve)
            self.curve.draw(drawn, bool(self.axis.currentIndex()))
