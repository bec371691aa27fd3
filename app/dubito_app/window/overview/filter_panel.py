"""The overview's filters, and its counts by class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QTreeWidgetItem,
    QWidget,
)

from dubito.service.overview import words
from dubito.service.overview.answers import AnswerKind, Tag
from dubito.service.overview.browsing import ANY_DHC, Browsing, OverviewFilter
from dubito.service.overview.table import OverviewTable
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.labelling.queues.queue_list import DHC_MEANING, SETS_MEANING
from dubito_app.window.overview.count_table import CountTable

_AGREEMENTS = {True: "Differs from the label", False: "Agrees with the label"}


class _Choice(QComboBox):
    """Qt would turn the values that it is given into plain numbers and text."""

    def __init__(self, named: Mapping[Any, str]) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._values: list[Any] = []
        self.offer(named)

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def choose(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value))

    def offer(self, named: Mapping[Any, str]) -> None:
        if [None, *named] != self._values:
            value, self._values = self.value, [None, *named]
            with QSignalBlocker(self):
                self.clear()
                self.addItems(["Any", *named.values()])
                self.choose(value)


class FilterPanel(QWidget):
    def __init__(self, session: Session, browsing: Browsing) -> None:
        super().__init__()
        self._browsing, self._tags = browsing, words.tag_names(session)
        self._table: OverviewTable | None = None
        self._occurring: set[Tag] = set()
        """In the whole study, so that no filter changes the height of the counts."""
        self._is_clearing = False
        answers = {AnswerKind.GIVEN: "Has one", **self._tags}
        self.label, self.prediction = _Choice(answers), _Choice(answers)
        self.agreement, self.state = _Choice(_AGREEMENTS), _Choice(words.STATES)
        self.rater, self.origin = _Choice({}), _Choice(words.ORIGINS)
        self.split = _Choice(words.SPLITS)
        self.least, self.most = (
            self._limit(*each) for each in zip(("Least", "Most"), ANY_DHC, strict=True)
        )
        self.name = QLineEdit(placeholderText="File or folder", clearButtonEnabled=True)
        self.patient = QLineEdit(placeholderText="Real id, or alias", clearButtonEnabled=True)
        self.only_selected = QCheckBox("Only the selected")
        self.clear = QPushButton("Clear", autoDefault=False)
        self.clear.setAccessibleName("Clear the filters")
        self.counts = CountTable("Counts by class", "", "Label", "Model")
        self.counts.setToolTip(
            theme.tooltip("Of the listed items. Click a number to list only those.")
        )
        self.split.setToolTip(theme.tooltip(SETS_MEANING))
        dhc = QWidget()
        dhc.setLayout(limits := theme.row(self.least, theme.label("to", "muted"), self.most))
        for limit in (self.least, self.most):
            limits.setStretchFactor(limit, 1)
        dhc.setToolTip(theme.tooltip(DHC_MEANING))
        form = QFormLayout(verticalSpacing=5)
        for title, part in {
            "Label": self.label,
            "Prediction": self.prediction,
            "Model": self.agreement,
            "Confidence": dhc,
            "State": self.state,
            "Rater": self.rater,
            "Origin": self.origin,
            "Set": self.split,
            "Patient": self.patient,
            "Image": self.name,
        }.items():
            part.setAccessibleName(title)
            form.addRow(theme.label(title, "muted"), part)
        for part in (self.rater, self.patient, self.name):
            form.setRowVisible(part, not PRIVACY_MODE.is_on)
        heading = theme.label("FILTERS", "heading")
        last = theme.row(self.only_selected, None, self.clear)
        self.setLayout(theme.column(self.counts, heading, form, last, None))
        for choice in self.findChildren(_Choice):
            choice.currentIndexChanged.connect(self._narrow)
        for text in (self.name, self.patient):
            text.textChanged.connect(self._narrow)
        self.only_selected.toggled.connect(self._narrow)
        self.clear.clicked.connect(self._clear)
        self.counts.itemClicked.connect(self._list_counted)
        browsing.listed.connect(self._follow)
        browsing.picked.connect(self._enable)
        self._follow()

    def _limit(self, name: str, value: float) -> QDoubleSpinBox:
        box = QDoubleSpinBox(decimals=3, minimum=0, maximum=1, singleStep=0.05, value=value)
        box.setAccessibleName(f"{name} DHC")
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        box.valueChanged.connect(self._narrow)
        return box

    def _narrow(self) -> None:
        if self._is_clearing:
            return
        wanted = OverviewFilter(
            label=self.label.value,
            prediction=self.prediction.value,
            disagrees=self.agreement.value,
            dhc=(self.least.value(), self.most.value()),
            state=self.state.value,
            rater=self.rater.value,
            origin=self.origin.value,
            split=self.split.value,
            patient=self.patient.text(),
            name=self.name.text(),
        )
        if self.only_selected.isChecked():
            kept = self._browsing.filter.only_ids or frozenset(self._browsing.selected_ids.tolist())
            wanted = replace(wanted, only_ids=kept)
        self._browsing.narrow(wanted)

    def _clear(self) -> None:
        self._is_clearing = True
        for choice in self.findChildren(_Choice):
            choice.choose(None)
        for box, value in zip((self.least, self.most), ANY_DHC, strict=True):
            box.setValue(value)
        self.name.clear()
        self.patient.clear()
        self.only_selected.setChecked(False)
        self._is_clearing = False
        self._narrow()

    def _list_counted(self, entry: QTreeWidgetItem, column: int) -> None:
        choice = self.prediction if column == 2 else self.label
        tag = list(self._tags)[entry.data(0, Qt.ItemDataRole.UserRole)]
        choice.choose(None if choice.value == tag else tag)

    def _follow(self) -> None:
        if (table := self._browsing.table) is not None and table is not self._table:
            self._table = table
            answers = *table.label.counts(), *table.prediction.counts()
            self._occurring = {tag for answer, _ in answers for tag in answer.tags}
            raters = {name for name, _ in table.rater.counts()} | {self.rater.value}
            self.rater.offer({name: name for name in sorted(filter(None, raters))})
        counts, entries = self._browsing.counts(), []
        for place, (tag, name) in enumerate(self._tags.items()):
            if isinstance(tag, int) or tag in self._occurring:
                entries.append(entry := QTreeWidgetItem([name, *(f"{k[tag]:,}" for k in counts)]))
                entry.setData(0, Qt.ItemDataRole.UserRole, place)
                entry.setToolTip(0, theme.tooltip(name))
        self.counts.fill(entries)
        self._enable()

    def _enable(self) -> None:
        has_selection = bool(self._browsing.is_selected.any())
        self.only_selected.setEnabled(has_selection or self.only_selected.isChecked())
        self.clear.setEnabled(self._browsing.filter != OverviewFilter())
