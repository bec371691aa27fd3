"""An earlier model and the one in use, side by side on the same item."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QCheckBox, QDialog, QPushButton, QWidget

from dubito.editing.draft import Draft, Proposal
from dubito.editing.raster import blank
from dubito.evaluation.version_comparison import Comparison, VersionPair
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.colouring import OverlayStyles
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import close_pools


class ComparisonDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, comparison: Comparison) -> None:
        super().__init__(parent)
        self.setWindowTitle("Before and after")
        self.resize(parent.size() * 0.94)
        self._session, self._comparison, self._place = session, comparison, 0
        self._metric = session.settings.metric[0].upper() + session.settings.metric[1:]
        self.canvases: list[Canvas] = [canvas_for(session) for _ in comparison.versions]
        self.captions = [theme.label(wrap=True) for _ in comparison.versions]
        sides = [
            theme.column(theme.label(f"{when}: version {version.id}", "question"), caption, canvas)
            for when, version, caption, canvas in zip(
                ("Before", "After"), comparison.versions, self.captions, self.canvases, strict=True
            )
        ]
        self.summary = theme.label(self._summary(), "answer", wrap=True)
        self._which = theme.eliding_label("muted")
        self.doubt = QCheckBox("Show its doubt")
        self.doubt.setChecked(True)
        self.doubt.setVisible(session.settings.spec.has_outlines)
        self.doubt.toggled.connect(self._show_pair)
        following, close = QPushButton("Next item", autoDefault=False), QPushButton("Close")
        following.setEnabled(len(comparison.pairs) > 1)
        following.clicked.connect(self._next)
        close.clicked.connect(self.reject)
        pair, bottom = (
            theme.row(*sides, spacing=12),
            theme.row(self._which, self.doubt, following, close),
        )
        bottom.setStretchFactor(self._which, 1)
        self.setLayout(layout := theme.column(self.summary, pair, bottom, margin=14, spacing=10))
        layout.setStretchFactor(pair, 1)
        for canvas, other in zip(self.canvases, self.canvases[::-1], strict=True):
            canvas.view_changed.connect(partial(other.follow, canvas))
        self.finished.connect(lambda: close_pools(self))
        self._show_pair()

    def _summary(self) -> str:
        if (means := self._comparison.means) is None:
            return "No held-out item has a label yet, so neither version can be measured."
        items = counted(self._comparison.measured, "held-out item")
        return (
            f"{self._metric} went from {means[0]:.2f} to {means[1]:.2f} on {items}, which neither "
            "version learned from. A perfect model would reach 1."
        )

    def _next(self) -> None:
        self._place = (self._place + 1) % len(self._comparison.pairs)
        self._show_pair()

    def _show_pair(self) -> None:
        pair, count = self._comparison.pairs[self._place], len(self._comparison.pairs)
        order = f", {self._place + 1} of the {count} that changed most" if count > 1 else ""
        self._which.setText(PRIVACY_MODE.name(pair.item) + order)
        styles = OverlayStyles(heat=replace(OverlayStyles().heat, visible=self.doubt.isChecked()))
        for side, (canvas, caption) in enumerate(zip(self.canvases, self.captions, strict=True)):
            canvas.show_item(pair.item, keep_view=canvas.item == pair.item)
            canvas.set_styles(styles)
            caption.setText(self._caption(pair, side))
            if isinstance(said := pair.predictions[side], MaskPrediction):
                draft = Draft(
                    blank((said.mask.shape[0], said.mask.shape[1])), Proposal(None, said.mask)
                )
                canvas.overlay.show_draft(pair.item.level0, draft, said.maps)
                canvas.overlay.part_objects(said.objects)

    def _caption(self, pair: VersionPair, side: int) -> str:
        score = pair.predictions[side].score
        said = [f"{self._metric} {pair.quality[side]:.2f} on this item."] if pair.quality else []
        if not self._session.settings.spec.has_outlines:
            names = {study_class.id: study_class.name for study_class in self._session.classes}
            class_ids, chances = (
                self._comparison.versions[side].config["class_ids"],
                score.class_probabilities,
            )
            said += [
                f"{names[class_ids[k]]} {chances[k]:.0%}." for k in np.argsort(chances)[::-1][:3]
            ]
        return " ".join(said)
