"""The thresholds that grade nuclei, and the stain vectors."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QPushButton, QWidget

from dubito.quantify.markers import standard_protocol
from dubito.quantify.protocol import MAX_DENSITY, Compartment, ScoringProtocol, Thresholds
from dubito.reports import case_text, overlays
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.protocol import (
    changed,
    lock_stains,
    set_marker_learning,
    set_marker_thresholds,
    set_slide_thresholds,
)
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.window.scoring.slide_controller import SlideController

_SHOWN_DENSITY = 1.2
_BINS = 60
_SAMPLED_FIELDS = 60
_STORE_AFTER_MILLISECONDS = 150
_GRADES, _OF_MEMBRANE = ("1+", "2+", "3+"), ("Faint", "Moderate", "Intense")
_RISE = (
    "Faint and moderate are how far it rises above the cytoplasm. Intense is all of its density."
)
_BY_MODEL = "The model tells positive from negative here, so the first threshold is not used."
_AUTOMATIC = "{} follows each slide’s counterstain and background, until you move it."
_AMENDING = "While you amend a result, thresholds change for this slide alone."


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

    def __init__(self, session: Session, controller: SlideController, protocols: QAction) -> None:
        super().__init__()
        self._session, self._controller, self._current = session, controller, controller.current
        self._histogram = _Histogram()
        self._storing = QTimer(self, singleShot=True, interval=_STORE_AFTER_MILLISECONDS)
        self._storing.timeout.connect(self.store_thresholds)
        self._moved: Slide | None = None
        """The slide whose thresholds have been moved, and are not stored yet."""
        self._is_automatic = False
        form = QFormLayout(verticalSpacing=4)
        self.sliders, self.boxes = [], []
        self._names = [theme.label(name) for name in _GRADES]
        for number, name in enumerate(_GRADES):
            slider = theme.slider(
                f"DAB density from which a cell is {name}", 1, int(100 * _SHOWN_DENSITY)
            )
            box = QDoubleSpinBox(minimum=0.01, maximum=MAX_DENSITY, singleStep=0.01)
            box.setAccessibleName(slider.accessibleName())
            slider.valueChanged.connect(lambda value, k=number: self._move(k, value / 100))
            box.valueChanged.connect(partial(self._move, number))
            form.addRow(self._names[number], theme.row(slider, box))
            self.sliders.append(slider)
            self.boxes.append(box)
        self.own, self.learns, self.locked = map(
            QCheckBox,
            (
                "For this slide only",
                "Learn from labels and corrections",
                "Use these for the whole marker",
            ),
        )
        self.learns.setToolTip("Without it, only the thresholds grade what you have not corrected.")
        self.own.clicked.connect(self._switch_own)
        self.learns.clicked.connect(self._switch_learning)
        self.locked.clicked.connect(self._switch_lock)
        self._by_model = theme.label(_BY_MODEL, "muted", wrap=True)
        self._notes = theme.label(role="muted", wrap=True)
        self.vectors = theme.label(role="muted", wrap=True)
        for box in self.boxes:
            box.setKeyboardTracking(False)
        for control in (*self.sliders, *self.boxes):
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            control.installEventFilter(self)
        self.defaults = QPushButton("Back to the defaults")
        self.defaults.clicked.connect(self._take_defaults)
        self._heading, self._scope = theme.label(role="heading"), theme.label("", "muted", True)
        self._protocols = theme.text_button(protocols)
        self.setLayout(
            theme.column(
                *(self._heading, self._histogram, form),
                *(self._notes, theme.row(self.defaults, None)),
                *(self._by_model, self.own, self.learns),
                *(theme.label("STAIN COLOURS", "heading"), self.vectors, self.locked),
                self._scope,
                theme.row(self._protocols, None),
                None,
                margin=12,
            )
        )
        self._protocols.setVisible(not session.is_remote)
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
        slide, self._moved = self._moved, None
        if slide is None:
            return
        if self.own.isChecked() or slide.amending is not None:
            self._store(set_slide_thresholds, slide.id, self._thresholds)
        else:
            weak, *others = self._thresholds
            chosen = None if self._is_automatic else weak, *others
            self._store(set_marker_thresholds, slide.marker, chosen)

    @property
    def _thresholds(self) -> Thresholds:
        return tuple(round(box.value(), 2) for box in self.boxes)

    def _follow(self) -> None:
        scored, slide = self._current.scored, self._current.slide
        self.setEnabled(self._current.is_editable)
        if scored is None or slide is None or not self.isVisible():
            return
        protocol, provenance = self._current.protocol, scored.score.basis
        if self._moved is None and (self._controller.is_settled or not self.underMouse()):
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
        is_membrane = protocol.compartment is Compartment.MEMBRANE
        for label, name in zip(self._names, _OF_MEMBRANE if is_membrane else _GRADES, strict=True):
            label.setText(name)
        for of_nuclei in (self._histogram, self.learns, self.locked):
            of_nuclei.setVisible(not is_membrane)
        with QSignalBlocker(self.sliders[-1]):
            self.sliders[-1].setMaximum(int(100 * (MAX_DENSITY if is_membrane else _SHOWN_DENSITY)))
        self._by_model.setVisible(scored.score.is_graded_by_model)
        notes = [_RISE] * is_membrane
        if self._is_automatic and not scored.score.is_graded_by_model:
            notes.append(_AUTOMATIC.format(self._names[0].text()))
        self._notes.setText(" ".join(notes))
        self._notes.setVisible(bool(notes))
        stains = case_text.stains(scored.score)
        self.vectors.setText(stains.partition(":")[0])
        self.vectors.setToolTip(theme.tooltip(stains))
        self.learns.setChecked(protocol.learns)
        self.locked.setChecked(protocol.locked_stains is not None)
        is_amending = slide.amending is not None
        self.locked.setEnabled(provenance.stains is not None and not is_amending)
        for shared in (self.own, self.learns):
            shared.setEnabled(not is_amending)
        self._heading.setText(f"DAB OPTICAL DENSITY OF A {protocol.compartment.upper()}")
        whose = f"{slide.marker} slide" if slide.marker else "slide that has no marker"
        self._scope.setText(_AMENDING if is_amending else f"These apply to every unsigned {whose}.")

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
        if (scored := self._current.scored) is not None:
            basis = scored.score.basis
            usual = changed(standard_protocol(basis.marker), compartment=basis.compartment)
            self._is_automatic = usual.thresholds[0] is None
            self._take(usual.thresholds_for(basis.stains))

    def _take(self, thresholds: Thresholds) -> None:
        self._show_thresholds(thresholds)
        self._moved = self._current.slide
        self._storing.start()
        self.previewed.emit(self._thresholds)

    def _switch_own(self, is_own: bool) -> None:
        if (slide := self._current.slide) is not None:
            own = self._thresholds if is_own else None
            self._store(set_slide_thresholds, slide.id, own)

    def _switch_lock(self, is_locked: bool) -> None:
        if (scored := self._current.scored) is not None:
            basis = scored.score.basis
            self._store(lock_stains, basis.marker, basis.stains if is_locked else None)

    def _switch_learning(self, learns: bool) -> None:
        if (slide := self._current.slide) is not None:
            self._store(set_marker_learning, slide.marker, learns)

    def _store(self, use_case: Callable[..., None], *arguments: object) -> None:
        self._controller.attempt(use_case, self._session, *arguments)
        self.stored.emit()
