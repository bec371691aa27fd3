"""A table in which a person says what each name, value or column of some files becomes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QHeaderView, QTreeWidgetItem, QWidget

from dubito.editing.raster import BACKGROUND
from dubito.exchange.imports.class_mapping import LEFT_OUT
from dubito.study.records import StudyClass
from dubito_app import theme

MAX_ROWS = 300
_ROWS_IN_SIGHT = 6


@dataclass(frozen=True)
class ClassTableRow:
    key: Hashable
    title: str
    amount: str
    target: int | None
    """None if the person must choose."""
    colour: str | None = None


class ClassTable(QWidget):
    changed = Signal()

    def __init__(self, classes: Sequence[StudyClass], has_background: bool) -> None:
        super().__init__()
        background = [StudyClass(BACKGROUND, "Background", theme.BACKGROUND_COLOUR)]
        self._targets = [*classes, *(background if has_background else [])]
        self._table = theme.table("Classes in the files", "In the files", "", "Becomes")
        self._table.setColumnWidth(0, 250)
        self._table.setColumnWidth(1, 210)
        self._table.header().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        self._table.setSelectionMode(self._table.SelectionMode.NoSelection)
        self.boxes: dict[Hashable, QComboBox] = {}
        self.setLayout(theme.column(self._table))

    def show_rows(self, rows: Sequence[ClassTableRow]) -> None:
        self._table.clear()
        self.boxes = {row.key: self._add(row) for row in rows[:MAX_ROWS]}
        self._table.ensurePolished()
        in_sight = min(len(rows), _ROWS_IN_SIGHT) * (self._table.sizeHintForRow(0) + 2)
        self._table.setFixedHeight(self._table.header().sizeHint().height() + in_sight + 8)
        self.setVisible(bool(rows))

    def targets(self) -> dict[Hashable, int | None]:
        return {key: box.currentData() for key, box in self.boxes.items()}

    def _add(self, row: ClassTableRow) -> QComboBox:
        box = QComboBox(placeholderText="Choose…")
        box.setAccessibleName(f"What {row.title} becomes")
        for target in self._targets:
            box.addItem(theme.swatch(target.colour), target.name, target.id)
        box.addItem(theme.swatch(theme.NOT_SURE_COLOUR), "Not labelled", LEFT_OUT)
        box.setCurrentIndex(-1 if row.target is None else box.findData(row.target))
        box.currentIndexChanged.connect(self.changed)
        box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        item = QTreeWidgetItem(self._table, [row.title, row.amount])
        item.setToolTip(0, theme.tooltip(row.title))
        if row.colour:
            item.setIcon(0, theme.swatch(row.colour))
        self._table.setItemWidget(item, 2, box)
        return box
