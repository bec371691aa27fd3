"""What each kind of mistake costs, and what that does to the model's decisions."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QPushButton, QWidget

from dubito.decisions.costs import expected_cost
from dubito.learning.tasks.whole_image.decider import Decider, answer_ids, cost_matrices
from dubito.learning.tasks.whole_image.options import with_costs
from dubito.service.model_text import TRAININGS
from dubito.service.options import AuditAnswers, current_options
from dubito.service.session import Session
from dubito.study.options import Options, Training
from dubito_app import messages, theme
from dubito_app.window.labelling.whole_image.matrix import Matrix


class CostDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, audit: AuditAnswers | None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Costs of mistakes")
        self._exclusive, self._class_ids = (
            session.settings.exclusive,
            [c.id for c in session.classes],
        )
        self._names = (
            [c.name for c in session.classes] if self._exclusive else ["Absent", "Present"]
        )
        self.resize(
            min(parent.width() - 40, max(760, 360 + 170 * len(self._names))),
            min(660, 330 + 38 * len(self._names)),
        )
        self._options, self._audit = current_options(session), audit
        self.finding = QComboBox()
        self.finding.setAccessibleName("Finding")
        self.finding.addItems([] if self._exclusive else [c.name for c in session.classes])
        self.costs = Matrix("What each mistake costs", editable=True)
        count = messages.counted(len(audit.table) if audit else 0, "test item")
        self.confusion = Matrix(f"What the model would then say of {count}", editable=False)
        self.outcome = theme.label(role="strong", wrap=True)
        self.note = theme.label(role="muted", wrap=True)
        self.training = QComboBox()
        self.training.setAccessibleName("How the model learns")
        for training, meaning in TRAININGS.items():
            self.training.addItem(meaning.capitalize(), training)
        self.training.setCurrentIndex(list(TRAININGS).index(self._options.training))
        self.ordered = QCheckBox("The classes are grades, mildest first")
        self.ordered.setChecked(self._options.ordered)
        reset = QPushButton("Make all equal", autoDefault=False)
        lead = "Raise the cost of the worst mistakes. The model takes the cheapest decision."
        tables = theme.row(self.costs, self.confusion, spacing=24)
        layout = theme.column(
            theme.row(theme.label(lead, wrap=True), self.finding),
            tables,
            self.outcome,
            self.note,
            theme.row(theme.label("Learning"), self.training, None, self.ordered),
            theme.row(reset, None, theme.dialog_buttons(self, "Use these costs")),
            margin=20,
            spacing=10,
        )
        layout.setStretchFactor(tables, 1)
        self.setLayout(layout)
        self.finding.setVisible(not self._exclusive)
        self.ordered.setVisible(self._exclusive)
        self.finding.currentIndexChanged.connect(self._show_costs)
        self.costs.cells.edited.connect(self._edited)
        reset.clicked.connect(self._reset)
        self._show_costs()

    def options(self) -> Options:
        ordered = self.ordered.isChecked()
        return replace(
            self._options,
            training=Training(self.training.currentData()),
            ordered=ordered,
            onset_id=self._options.onset_id if ordered else None,
        )

    @property
    def _group(self) -> int:
        return max(0, self.finding.currentIndex())

    def _matrix(self) -> np.ndarray:
        return cost_matrices(self._options.costs, self._class_ids, self._exclusive)[self._group]

    def _edited(self, truth: int, said: int, cost: float) -> None:
        ids = answer_ids(self._class_ids, self._exclusive)[self._group]
        self._options = with_costs(self._options, [(ids[truth], ids[said], cost)])
        self._show_outcome()

    def _reset(self) -> None:
        self._options = replace(self._options, costs=())
        self._show_costs()

    def _show_costs(self) -> None:
        self.costs.show_values(self._names, self._matrix())
        self._show_outcome()

    def _show_outcome(self) -> None:
        audit, group = self._audit, self._group
        counts = audit.confusions(self._options)[group] if audit and len(audit.table) else None
        self.confusion.setVisible(counts is not None)
        if audit is None or counts is None or not counts.any():
            self.outcome.setText("")
            self.note.setText(
                "The effect shows here once a test item has both a label and a prediction."
            )
            return
        plain = audit.confusions(replace(self._options, costs=()))[group]
        self.confusion.show_values(self._names, counts, plain)
        ours, theirs = (expected_cost(c, self._matrix()) for c in (counts, plain))
        outcome = (
            f"Expected cost {ours:.3f} per item, with {counts.trace() / counts.sum():.0%} right."
        )
        if (counts != plain).any():
            right = plain.trace() / plain.sum()
            outcome += f" Ignoring the costs: {theirs:.3f}, with {right:.0%} right."
        self.outcome.setText(outcome)
        decider = Decider(audit.config, self._options)
        note = "In brackets: the change from ignoring the costs." if (counts != plain).any() else ""
        if decider.carries_costs:
            note = "This version has its costs built in. New ones show once it has learned again."
        elif not self._exclusive:
            note += (
                f" It says yes above {decider.thresholds[group]:.0%}. With equal costs, that"
                " threshold is the one that agrees best with the labels."
            )
        self.note.setText(note.strip())
