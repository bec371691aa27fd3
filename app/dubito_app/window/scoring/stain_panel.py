"""The thresholds that grade nuclei, the stain vectors, and how many nuclei are enough."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QPushButton, QSpinBox, QWidget

from dubito.quantify.protocol import MAX_DENSITY, MAX_NUCLEI, ScoringProtocol, Thresholds
from dubito.reports import case_text, overlays
from dubito.service.cases.protocol import (
    change_protocol,
    lock_stains,
    protocol_of,
    set_slide_thresholds,
)
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.window.scoring.slide_controller import SlideController

_SHOWN_DENSITY = 1.2
_BINS = 60
_SAMPLED_FIELDS = 60
_STORE_AFTER_MILLISECONDS = 150
_BY_MODEL = "The model tells positive from negative here, so the first threshold is not used."
_AUTOMATIC = "1+ follows each slide’s counterstain and background, until you move it."


class _Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(64)
        self.setAccessibleName("How much DAB the nuclei hold")
        self.heights, self.thresholds = np.zeros(_BINS), ScoringProtocol().thresholds_for(None)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, step = QPainter(self), self.width() / _BINS
        painter.fillRect(self.rect(), QColor(theme.COLOURS["field"]))
        for number, share in enumerate(np.sqrt(self.heights / max(1, self.heights.max()))):
            grade = np.searchsorted(self.thresholds, (number + 0.5) * _SHOWN_DENSITY / _BINS)
            bar = QRectF(number * step, self.height(), step - 1, -share * (self.height() - 4))
            painter.fillRect(bar.normalized(), QColor(overlays.BY_GRADE[grade]))


class StainPanel(QWidget):
    previewed = Signal(object)
    stored = Signal()

    def __init__(self, session: Session, controller: SlideController) -> None:
        super().__init__()
        self._session, self._controller, self._current = session, controller, controller.current
        self._histogram = _Histogram()
        self._storing = QTimer(self, singleShot=True, interval=_STORE_AFTER_MILLISECONDS)
        self._storing.timeout.connect(self.store_thresholds)
        self._moved_slide_id: int | None = None
        self._is_automatic = False
        form = QFormLayout(verticalSpacing=4)
        self.sliders, self.boxes = [], []
        for number, name in enumerate(("1+", "2+", "3+")):
            slider = theme.slider(
                f"DAB density from which a nucleus is {name}", 1, int(100 * _SHOWN_DENSITY)
            )
            box = QDoubleSpinBox(minimum=0.01, maximum=MAX_DENSITY, singleStep=0.01)
            box.setAccessibleName(slider.accessibleName())
            slider.valueChanged.connect(lambda value, k=number: self._move(k, value / 100))
            box.valueChanged.connect(partial(self._move, number))
            form.addRow(name, theme.row(slider, box))
            self.sliders.append(slider)
            self.boxes.append(box)
        self.own, self.learns, self.locked = map(
            QCheckBox,
            ("For this case only", "Learn from labels and corrections", "Use these for all cases"),
        )
        self.learns.setToolTip("Without it, only the thresholds grade what you have not corrected.")
        self.own.clicked.connect(self._switch_own)
        self.learns.clicked.connect(lambda is_on: self._change(learns=is_on))
        self.locked.clicked.connect(self._switch_lock)
        self._by_model = theme.label(_BY_MODEL, "muted", wrap=True)
        self._automatic = theme.label(_AUTOMATIC, "muted", wrap=True)
        self.vectors = theme.label(role="muted", wrap=True)
        numbers = QFormLayout(verticalSpacing=4)
        self.enough, self.hotspot = (
            QSpinBox(minimum=1, maximum=MAX_NUCLEI, singleStep=100) for _ in range(2)
        )
        self.enough.valueChanged.connect(lambda value: self._change(least_nuclei=value))
        self.hotspot.valueChanged.connect(lambda value: self._change(hotspot_nuclei=value))
        for typed in (*self.boxes, self.enough, self.hotspot):
            typed.setKeyboardTracking(False)
        for control in (*self.sliders, *self.boxes, self.enough, self.hotspot):
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            control.installEventFilter(self)
        self.defaults = QPushButton("Back to the defaults")
        self.defaults.clicked.connect(self._take_defaults)
        numbers.addRow("Enough for a score", self.enough)
        numbers.addRow("In a hotspot", self.hotspot)
        self.setLayout(
            theme.column(
                *(
                    theme.label("DAB OPTICAL DENSITY OF A NUCLEUS", "heading"),
                    self._histogram,
                    form,
                ),
                *(self._automatic, theme.row(self.defaults, None)),
                *(self._by_model, self.own, self.learns),
                *(theme.label("STAIN COLOURS", "heading"), self.vectors, self.locked),
                *(theme.label("NUCLEI", "heading"), numbers),
                theme.label(
                    "These apply to every unsigned case. A signed one keeps its own.",
                    "muted",
                    wrap=True,
                ),
                None,
                margin=12,
            )
        )
        controller.changed.connect(self._follow)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The wheel scrolls the panel. It must not change every slide's score in passing."""
        if event.type() != QEvent.Type.Wheel:
            return False
        event.ignore()
        return True

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()

    def store_thresholds(self) -> None:
        """Those that have been moved, if any, for the slide that they were moved in."""
        slide_id, self._moved_slide_id = self._moved_slide_id, None
        if slide_id is not None and self.own.isChecked():
            self._store(set_slide_thresholds, slide_id, self._thresholds)
        elif slide_id is not None:
            weak, *others = self._thresholds
            self._change(thresholds=(None if self._is_automatic else weak, *others))

    @property
    def _thresholds(self) -> Thresholds:
        return tuple(round(box.value(), 2) for box in self.boxes)

    def _follow(self) -> None:
        scored, slide = self._current.scored, self._current.slide
        self.setEnabled(self._current.is_editable)
        if scored is None or slide is None or not self.isVisible():
            return
        protocol, provenance = protocol_of(self._session), scored.score.basis
        if self._moved_slide_id is None and (self._controller.is_settled or not self.underMouse()):
            self._show_thresholds(provenance.thresholds)
            self.own.setChecked(slide.thresholds is not None)
            self._is_automatic = (slide.thresholds or protocol.thresholds)[0] is None
        rows = [f.nuclei for f in scored.fields if len(f.nuclei)][:_SAMPLED_FIELDS]
        dab = np.concatenate(
            [[], *(r["stains"][r["is_inside"] & (r["grade"] >= 0), 1] for r in rows)]
        )
        self._histogram.heights = np.histogram(
            dab.clip(0, _SHOWN_DENSITY), _BINS, (0, _SHOWN_DENSITY)
        )[0]
        self._histogram.update()
        self._by_model.setVisible(scored.score.is_graded_by_model)
        self._automatic.setVisible(self._is_automatic and not scored.score.is_graded_by_model)
        self.vectors.setText(case_text.stains(scored.score))
        self.learns.setChecked(protocol.learns)
        self.locked.setChecked(protocol.locked_stains is not None)
        self.locked.setEnabled(provenance.stains is not None)
        for box, value in (
            (self.enough, protocol.least_nuclei),
            (self.hotspot, protocol.hotspot_nuclei),
        ):
            if not box.hasFocus():
                with QSignalBlocker(box):
                    box.setValue(value)

    def _show_thresholds(self, thresholds: Thresholds) -> None:
        self._histogram.thresholds = thresholds
        for slider, box, value in zip(self.sliders, self.boxes, thresholds, strict=True):
            with QSignalBlocker(slider), QSignalBlocker(box):
                slider.setValue(round(100 * value))
                if box.value() != value:
                    box.setValue(value)

    def _move(self, moved: int, value: float) -> None:
        """It pushes the others along."""
        self._is_automatic &= moved > 0
        self._take(
            tuple(
                value if k == moved else (min if k < moved else max)(other, value)
                for k, other in enumerate(self._thresholds)
            )
        )

    def _take_defaults(self) -> None:
        scored, self._is_automatic = self._current.scored, True
        self._take(ScoringProtocol().thresholds_for(scored.score.basis.stains if scored else None))

    def _take(self, thresholds: Thresholds) -> None:
        self._show_thresholds(thresholds)
        self._moved_slide_id = self._current.slide_id
        self._storing.start()
        self.previewed.emit(self._thresholds)

    def _switch_own(self, is_own: bool) -> None:
        if (slide := self._current.slide) is not None:
            own = self._thresholds if is_own else None
            self._store(set_slide_thresholds, slide.id, own)

    def _switch_lock(self, is_locked: bool) -> None:
        scored = self._current.scored
        self._store(lock_stains, "", scored.score.basis.stains if scored and is_locked else None)

    def _change(self, **changes: Any) -> None:
        self._store(partial(change_protocol, **changes))

    def _store(self, use_case: Callable[..., None], *arguments: object) -> None:
        self._controller.attempt(use_case, self._session, *arguments)
        self.stored.emit()
