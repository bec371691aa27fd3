"""Asking for a guarantee, and what can be done at each stage of one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QPushButton,
    QSpinBox,
    QWidget,
)

from dubito_app import theme

if TYPE_CHECKING:
    from dubito.service.guarantees import GuaranteeCandidates, Statement

TITLE = "Leave the rest to the model"
_ERRORS = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2
_DEFAULT_ERROR = 0.05


def _foretold(chance: float) -> str:
    if chance < 0.1:
        return "By the audit items, it will most likely fail. Teach the model more first."
    return f"By the audit items, its chance of success is about {min(9, round(10 * chance))} in 10."


class PlanDialog(QDialog):
    planned = Signal(float, int, float)
    """The error, the number of checks, and the least Dice."""

    def __init__(
        self,
        parent: QWidget,
        offer: "GuaranteeCandidates",
        open_items: int,
        min_dice: float | None,
    ) -> None:
        """`min_dice` is None for whole images."""
        super().__init__(parent)
        self.setWindowTitle(TITLE)
        self.setFixedWidth(600)
        self._offer, count = offer, len(offer.item_ids)
        self.error = QComboBox()
        for error in _ERRORS:
            self.error.addItem(f"At most {error:.0%} wrong", error)
        self.checks = QSpinBox(minimum=1, maximum=max(1, count - 1), singleStep=10)
        self.dice = QDoubleSpinBox(
            minimum=0.05, maximum=0.99, singleStep=0.05, value=min_dice or 0.5
        )
        form = QFormLayout(verticalSpacing=10)
        form.addRow("I can accept", self.error)
        form.addRow("A mask is wrong below Dice", self.dice)
        form.addRow("Spot checks", self.checks)
        form.setRowVisible(self.dice, min_dice is not None)
        lead = (
            f"You answer some of the {count:,} unreviewed items, drawn at random. Dubito then "
            "says how many of the others need no review, with "
            f"{round(100 - 100 * offer.spent, 1):g}% confidence."
        )
        if count < open_items:
            lead += (
                f" Another {open_items - count:,} stay with you: they are unfamiliar, begun, in "
                f"the Label queue, or not yet scored by model version {offer.version.id}."
            )
        self.outlook = theme.label(role="muted", wrap=True)
        self.outlook.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        buttons = theme.dialog_buttons(self, "Begin the spot checks")
        self.begin = next(b for b in buttons.buttons() if b.property("role") == "primary")
        self.setLayout(
            theme.column(
                theme.label(lead, wrap=True), form, self.outlook, buttons, margin=20, spacing=14
            )
        )
        self.error.currentIndexChanged.connect(self._propose)
        self.checks.valueChanged.connect(self._show_outlook)
        self.accepted.connect(
            lambda: self.planned.emit(
                self.error.currentData(), self.checks.value(), self.dice.value()
            )
        )
        self.error.setCurrentIndex(_ERRORS.index(_DEFAULT_ERROR))

    def _propose(self) -> None:
        from dubito.service.guarantees import default_checks

        self.checks.setValue(default_checks(self._offer, self.error.currentData()))
        self._show_outlook()

    def _show_outlook(self) -> None:
        hurdle = self._offer.first_hurdle(self.checks.value(), self.error.currentData())
        self.begin.setEnabled(hurdle is not None)
        if hurdle is None:
            self.outlook.setText(
                "So few checks can prove nothing, however good the model is. Accept more error, "
                "check more items, or review them all."
            )
            return
        share, checks, allowed = hurdle
        chance = self._offer.chance(self.checks.value(), self.error.currentData())
        foretold = "" if chance is None else f"\n\n{_foretold(chance)}"
        most = f"at most {allowed:,}" if allowed else "none"
        among = f"about {checks:,} checks on its surest {share:.0%} of the items"
        self.outlook.setText(
            f"This succeeds if the model is wrong in {most} "
            f"of {among if share < 1 else 'the checks'}. More checks make success likelier. Their "
            f"number cannot change once you begin.{foretold}"
        )


class StatementDialog(QDialog):
    def __init__(self, parent: QWidget, statement: "Statement") -> None:
        super().__init__(parent)
        self.setWindowTitle(TITLE)
        self.setFixedWidth(680)
        self.headline = theme.label(statement.headline, "question", wrap=True)
        self.details = theme.label("\n\n".join(statement.details), wrap=True)
        self.buttons: dict[str, QPushButton] = {}
        self._row = theme.row(None)
        self.setLayout(theme.column(self.headline, self.details, self._row, margin=20, spacing=16))
        self.offer("Close", lambda: None)

    def offer(self, title: str, then: Callable[[], object], primary: bool = False) -> None:
        button = self.buttons[title] = QPushButton(title, autoDefault=False)
        button.setProperty("role", "primary" if primary else "")
        button.clicked.connect(self.accept)
        button.clicked.connect(lambda: then())
        self._row.addWidget(button)
