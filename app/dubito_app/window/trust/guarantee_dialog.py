"""Asking for a guarantee, and what can be done at each stage of one."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QPushButton,
    QSpinBox,
    QTabWidget,
    QWidget,
)

from dubito.reports.figures import Figure, FigureTable, Plot
from dubito_app import theme
from dubito_app.window.trust.charts import PlotView, TableView
from dubito_app.workers import Pool

if TYPE_CHECKING:
    from dubito.service.guarantees import (
        GuaranteeCandidates,
        GuaranteeResult,
        GuaranteeTerms,
        Outlook,
    )

TITLE = "Leave the rest to the model"
_ERRORS = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2
_MISSED = {
    "At most 1 missed for every 10 found": 0.1,
    "At most 1 missed for every 4 found": 0.25,
    "At most 1 missed for every 2 found": 0.5,
    "At most as many missed as found": 1.0,
    "No limit": None,
}


class PlanDialog(QDialog):
    planned = Signal(object, int)
    """The terms, and the number of checks."""

    def __init__(
        self, parent: QWidget, offer: "GuaranteeCandidates", open_items: int, of_masks: bool
    ) -> None:
        from dubito.service.guarantees import GuaranteeTerms

        super().__init__(parent)
        self.setWindowTitle(TITLE)
        self.setFixedWidth(620)
        self._offer, count, usual = offer, len(offer.item_ids), GuaranteeTerms()
        self._pool, self._asked = Pool(self, threads=1), Future["Outlook"]()
        self.error, self.missed = QComboBox(), QComboBox()
        for error in _ERRORS:
            self.error.addItem(f"At most {error:.0%} wrong", error)
        for words, share in _MISSED.items():
            self.missed.addItem(words, share)
        self.error.setCurrentIndex(self.error.findData(usual.error))
        self.missed.setCurrentIndex(self.missed.findData(usual.missed))
        self.missed.setToolTip(
            theme.tooltip(
                "Where a class is rare, a model that never finds it is seldom wrong. “Missed” "
                "counts among the answers that you accept, and “found” among all unreviewed items."
            )
        )
        self.checks = QSpinBox(minimum=1, maximum=max(1, count - 1), singleStep=10)
        self.dice = QDoubleSpinBox(
            minimum=0.05, maximum=0.99, singleStep=0.05, value=usual.least_dice
        )
        form = QFormLayout(verticalSpacing=10)
        form.addRow("I can accept", self.error)
        form.addRow("Of each class", self.missed)
        form.addRow("A mask is wrong below Dice", self.dice)
        form.addRow("Spot checks", self.checks)
        form.setRowVisible(self.dice, of_masks)
        lead = (
            f"You answer a random sample of the {count:,} unreviewed items, without seeing the "
            "model’s opinion. Dubito then says which of the others need no review, with "
            f"{round(100 - 100 * offer.spent, 1):g}% confidence. The number of checks cannot "
            "change once you begin."
        )
        if count < open_items:
            lead += (
                f" Another {open_items - count:,} items stay with you: they are unfamiliar, begun, "
                f"in the Label queue, or not yet scored by model version {offer.version.id}."
            )
        self.forecast = theme.label(role="strong", wrap=True)
        self.outlook = theme.label(role="muted", wrap=True)
        self.outlook.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.outlook.setMinimumHeight(6 * self.fontMetrics().lineSpacing())
        buttons = theme.dialog_buttons(self, "Begin the spot checks")
        self.begin = theme.accepting_button(buttons)
        parts = theme.label(lead, wrap=True), form, theme.column(self.forecast, self.outlook)
        self.setLayout(theme.column(*parts, buttons, margin=20, spacing=14))
        for changed in (
            self.error.currentIndexChanged,
            self.missed.currentIndexChanged,
            self.dice.valueChanged,
        ):
            changed.connect(lambda: self._foretell(None))
        self.checks.valueChanged.connect(self._foretell)
        self.accepted.connect(lambda: self.planned.emit(self._terms(), self.checks.value()))
        self.finished.connect(self._pool.close)
        self._foretell(None)

    def _terms(self) -> "GuaranteeTerms":
        from dubito.service.guarantees import GuaranteeTerms

        return GuaranteeTerms(
            self.error.currentData(), self.missed.currentData(), self.dice.value()
        )

    def _foretell(self, checks: int | None) -> None:
        """With no number of checks, one is proposed."""
        from dubito.service.guarantees import outlook

        self.begin.setEnabled(False)
        self.checks.setEnabled(checks is not None)
        self.forecast.setText("Working out what this is likely to spare…")
        self.outlook.clear()
        self._asked.cancel()
        self._asked = self._pool.run(
            partial(outlook, self._offer, self._terms(), checks), self._show_outlook
        )

    def _show_outlook(self, done: "Future[Outlook]") -> None:
        if done is not self._asked:
            return
        found = done.result()
        if not self.checks.isEnabled():
            self.checks.blockSignals(True)
            self.checks.setValue(found.checks)
            self.checks.blockSignals(False)
            self.checks.setEnabled(True)
        self.forecast.setText(found.headline)
        self.outlook.setText(" ".join(found.details))
        self.begin.setEnabled(found.can_pass)


class StatementDialog(QDialog):
    item_chosen = Signal(int)

    def __init__(self, parent: QWidget, result: "GuaranteeResult") -> None:
        super().__init__(parent)
        self.setWindowTitle(TITLE)
        self.headline = theme.label(result.statement.headline, "question", wrap=True)
        self.details = theme.label("\n\n".join(result.statement.details), wrap=True)
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.buttons: dict[str, QPushButton] = {}
        self.tabs = QTabWidget(self)
        self._row = theme.row(None)
        body: QWidget = self.details
        if result.figures or len(result.statement.details) > 5:
            body = theme.fill_with_tabs(self.tabs, self._pages(result.figures))
            self.resize(860, 620)
        else:
            self.tabs.hide()
            self.setFixedWidth(680)
        layout = theme.column(self.headline, body, self._row, margin=20, spacing=16)
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
        self.offer("Close", lambda: None)

    def offer(self, title: str, then: Callable[[], object], primary: bool = False) -> None:
        button = self.buttons[title] = QPushButton(title, autoDefault=False)
        button.setProperty("role", "primary" if primary else "")
        button.clicked.connect(self.accept)
        button.clicked.connect(lambda: then())
        self._row.addWidget(button)

    def _pages(self, figures: list[Figure]) -> dict[str, QWidget]:
        summary, parts = QWidget(), list[QWidget]([self.details])
        for figure in figures:
            if isinstance(figure.body, FigureTable):
                table = TableView(figure.body)
                table.verticalHeader().setDefaultSectionSize(28)
                table.setFixedHeight(28 * (table.rowCount() + 1) + 6)
                parts += table, theme.label(figure.words, "muted", wrap=True)
        summary.setLayout(theme.column(*parts, None, margin=10, spacing=10))
        pages: dict[str, QWidget] = {"What it says": theme.scrolling(summary)}
        if maps := [figure for figure in figures if isinstance(figure.body, Plot)]:
            pages["Confidence map"] = page = _Maps(maps)
            page.item_chosen.connect(self.item_chosen)
        return pages


class _Maps(QWidget):
    item_chosen = Signal(int)

    def __init__(self, maps: list[Figure]) -> None:
        super().__init__()
        self._maps, self._plot = maps, QWidget()
        choice = QComboBox()
        choice.setAccessibleName("Which finding")
        choice.addItems([figure.name for figure in maps])
        self._words = theme.label(role="muted", wrap=True)
        self._page = theme.column(theme.row(choice, None), self._plot, self._words, margin=10)
        self.setLayout(self._page)
        choice.setVisible(len(maps) > 1)
        choice.currentIndexChanged.connect(self._show)
        self._show(0)

    def _show(self, index: int) -> None:
        figure = self._maps[index]
        if isinstance(figure.body, Plot):
            plot = PlotView(figure.body)
            plot.item_chosen.connect(self.item_chosen)
            self._page.replaceWidget(self._plot, plot)
            self._page.setStretchFactor(plot, 1)
            self._plot.hide()
            self._plot.deleteLater()
            self._plot = plot
            self._words.setText(figure.words)
