"""The line under a slide: its heatmap, its DHC, and its least confident fields."""

from PySide6.QtCore import QPointF, QSignalBlocker, Signal
from PySide6.QtGui import QPolygonF
from PySide6.QtWidgets import QCheckBox, QWidget

from dubito.geometry import Rect
from dubito_app import theme
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.guides import Guide
from dubito_app.viewer.heatmaps import HEATMAPS, Heatmap
from dubito_app.viewer.pyramid import to_qt
from dubito_app.viewer.slide_heat import SlideHeatLayer
from dubito_app.window.actions.actions import Actions
from dubito_app.window.preferences import Preferences
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.uncertain_nuclei import UncertainNucleusReview
from dubito_app.window.widgets.heatmap_choice import heatmap_choice

_DHC_MEANING = (
    "The DeepHistoClass (DHC) score says how confident the model is in this slide’s nuclei and "
    "their grades, from 0 to 1. It orders slides and fields. It is not a probability, and says "
    "nothing of how near the score is."
)


class DoubtBar(QWidget):
    changed = Signal()
    """Which heatmap shows."""
    said = Signal(str)

    def __init__(
        self,
        controller: SlideController,
        review: UncertainNucleusReview,
        canvas: Canvas,
        layer: SlideHeatLayer,
        actions: Actions,
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self._current, self._canvas, self._layer = controller.current, canvas, layer
        self._review, self._actions, self._preferences = review, actions, preferences
        self.switch, self.choice = QCheckBox("Heatmap"), heatmap_choice(HEATMAPS)
        self.switch.setChecked(preferences.score_heatmap)
        self.dhc = theme.label(role="muted")
        self.dhc.setToolTip(theme.tooltip(_DHC_MEANING))
        walk = theme.text_button(actions["doubtful_field"])
        row = theme.row(self.switch, self.choice, None, self.dhc, walk, spacing=10)
        row.setContentsMargins(10, 6, 8, 0)
        self.setLayout(row)
        self._frame = Guide(canvas.view)
        self._seen: set[Rect] = set()
        self.switch.toggled.connect(self._chosen)
        self.choice.currentIndexChanged.connect(self._chosen)
        self.choice.activated.connect(lambda: canvas.setFocus())
        self.switch.clicked.connect(lambda: canvas.setFocus())
        review.changed.connect(self.changed)
        controller.opened.connect(self._begin_again)
        actions.bind({"heatmap": self.next_heatmap, "doubtful_field": self.visit_next})

    @property
    def heatmap(self) -> Heatmap | None:
        """The one that shows. Its hatching would hide the colour of a nucleus that is asked for."""
        is_hidden = self._actions["hide"].isChecked() or self._review.at is not None
        is_shown = self.switch.isChecked() and not is_hidden
        return HEATMAPS[self.choice.currentIndex()] if is_shown else None

    def follow(self) -> None:
        scored, slide = self._current.scored, self._current.slide
        with QSignalBlocker(self.switch):
            self.switch.setChecked(getattr(self._preferences, self._preference))
        self._layer.show_slide(scored, self.heatmap, slide.outline if slide else None)
        self._frame.setVisible(not self._actions["hide"].isChecked())
        dhc = scored.score.dhc if scored else None
        self.dhc.setText("" if dhc is None else f"Confidence (DHC) {dhc:.2f}")
        self._actions.enable(doubtful_field=dhc is not None and not self._current.is_signed)

    def next_heatmap(self) -> None:
        if self.switch.isChecked():
            self.choice.setCurrentIndex((self.choice.currentIndex() + 1) % len(HEATMAPS))
        self._actions["hide"].setChecked(False)
        self._review.leave()
        self.switch.setChecked(True)
        self.changed.emit()

    def visit_next(self) -> None:
        """The least confident field that has not been seen yet."""
        fields = self._current.scored.least_confident() if self._current.scored else []
        unseen = [(dhc, place) for dhc, place in fields if place not in self._seen]
        if not unseen:
            self._begin_again()
            self.said.emit("You have seen every field that is scored.")
            return
        dhc, place = unseen[0]
        self._seen.add(place)
        self._canvas.show_place(place)
        corners: list[QPointF] = QPolygonF(to_qt(place)).toList()
        self._frame.show_line(corners)
        self.said.emit(
            f"Field {len(fields) - len(unseen) + 1:,} of {len(fields):,}, least confident first. "
            f"Its DHC is {dhc:.2f}. Press {{doubtful_field}} for the next."
        )

    @property
    def _preference(self) -> str:
        """Hatching hides thin membranes, so their slides have a switch of their own."""
        scored = self._current.scored
        return "membrane_heatmap" if scored and scored.score.basis.has_patterns else "score_heatmap"

    def _begin_again(self) -> None:
        self._seen.clear()
        self._frame.show_line([])

    def _chosen(self) -> None:
        setattr(self._preferences, self._preference, self.switch.isChecked())
        self.changed.emit()
