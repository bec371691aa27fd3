"""The step before a table is read: which column is which, and what its names become."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QTreeWidgetItem,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.exchange.finding_cells import (
    OWN_COLUMNS,
    class_id_of,
    class_ids_by_name,
    column_name,
    label_names,
    marks_presence,
)
from dubito.exchange.imports.class_mapping import LEFT_OUT
from dubito.exchange.options import ImportChoices
from dubito.exchange.tables import Table
from dubito.study.records import StudyClass
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.files.class_table import ClassTable, ClassTableRow

_ROWS_SHOWN = 3
_ROLES = {
    "file": "Images are named in",
    "label": "Labels are in",
    "patient": "Patients are in",
    "marker": "Markers are in",
    "site": "Sites are in",
}
_WITHOUT = {"label": "A column for each class"} | dict.fromkeys(
    ("patient", "marker", "site"), "No column"
)


class ColumnsDialog(QDialog):
    """For a table of patients."""

    def __init__(self, parent: QWidget, table: Table, roles: Sequence[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import patients")
        self.setMinimumWidth(720)
        self._table = table
        self._form = QFormLayout(verticalSpacing=8)
        self.boxes = {
            role: self._column_box(role, "label" in roles or role in ("marker", "site"))
            for role in roles
        }
        for role, box in self.boxes.items():
            self._form.addRow(_ROLES[role], box)
        self._error = theme.label(role="error", wrap=True)
        self._error.hide()
        rows = counted(len(table.rows), "image" if table.path.is_dir() else "row")
        words = theme.label(PRIVACY_MODE.masked(f"“{table.path.name}” has {rows}."), wrap=True)
        self._layout = theme.column(
            words,
            self._form,
            self._error,
            theme.dialog_buttons(self, "Import"),
            margin=20,
            spacing=12,
        )
        if not table.path.is_dir() and not PRIVACY_MODE.is_on:
            self._layout.insertWidget(1, self._first_rows())
        self.setLayout(self._layout)

    def columns(self) -> dict[str, str]:
        return {role: box.currentData() or "" for role, box in self.boxes.items()}

    def accept(self) -> None:
        if problem := self._problem():
            self._error.setText(problem)
            self._error.show()
        else:
            super().accept()

    def _problem(self) -> str | None:
        if any(box.currentIndex() < 0 for box in self.boxes.values()):
            return "Choose each of the columns."
        chosen = [heading for heading in self.columns().values() if heading]
        return "One column is chosen twice." if len(set(chosen)) < len(chosen) else None

    def _column_box(self, role: str, may_be_none: bool) -> QComboBox:
        box = QComboBox(placeholderText="Choose a column…")
        box.setAccessibleName(_ROLES[role])
        if may_be_none and role in _WITHOUT:
            box.addItem(_WITHOUT[role], "")
        for heading in filter(None, self._table.header):
            box.addItem(heading, heading)
        try:
            usual = self._table.column(role)
        except DubitoError:
            return box  # It has two of that name.
        box.setCurrentIndex(box.findData("" if usual is None else self._table.header[usual]))
        return box

    def _first_rows(self) -> QWidget:
        view = theme.table("The first rows", *self._table.header)
        for _, cells in self._table.rows[:_ROWS_SHOWN]:
            QTreeWidgetItem(view, cells)
        view.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        view.setFixedHeight(56 + 26 * _ROWS_SHOWN)
        return view


class LabelTableDialog(ColumnsDialog):
    """For a table of labels, or a folder that has a subfolder for each class."""

    def __init__(
        self,
        parent: QWidget,
        table: Table,
        classes: Sequence[StudyClass],
        exclusive: bool,
        rater: str,
    ) -> None:
        super().__init__(parent, table, ("file", "label", "patient", "site"))
        self.setWindowTitle("Import labels")
        self._classes, self._exclusive = classes, exclusive
        self._ids = class_ids_by_name(classes)
        self._column_ids = class_ids_by_name([replace(c, name=column_name(c)) for c in classes])
        has_columns = any(class_id_of(h, self._column_ids) for h in table.header)
        if has_columns and not exclusive:
            self.boxes["label"].setCurrentIndex(0)
        self.rater = QLineEdit(rater)
        names_raters = table.column("rater") is not None
        self._form.addRow(
            "Rows with no rater are by" if names_raters else "Labelled by", self.rater
        )
        for box in self.boxes.values():
            self._form.setRowVisible(box, not table.path.is_dir())
            box.currentIndexChanged.connect(self._list_names)
        self.table = ClassTable(classes, has_background=False)
        self._layout.insertWidget(self._layout.count() - 2, self.table)
        self._list_names()

    def choices(self) -> ImportChoices:
        targets = self.table.targets().items()
        mapping = {str(name): target for name, target in targets if target is not None}
        return ImportChoices(columns=self.columns(), mapping=mapping)

    def _problem(self) -> str | None:
        targets = set(self.table.targets().values())
        if None in targets:
            return "Choose what each name becomes."
        is_empty = targets <= {LEFT_OUT} and (targets or not self.columns()["label"])
        return super()._problem() or ("Choose where the labels are." if is_empty else None)

    def _list_names(self) -> None:
        chosen = self.columns()
        table = replace(self._table, chosen=chosen)
        if chosen["label"]:
            noun = "image" if table.path.is_dir() else "row"
            rows = [
                ClassTableRow(name, name, counted(count, noun), class_id_of(name, self._ids))
                for name, count in label_names(table, self._classes, self._exclusive).most_common()
            ]
        else:
            taken = {"", *chosen.values(), *OWN_COLUMNS}
            targets = {h: class_id_of(h, self._column_ids) for h in table.header if h not in taken}
            rows = [
                ClassTableRow(heading, heading, "a column", target or LEFT_OUT)
                for heading, target in targets.items()
                if target or marks_presence(table, heading)
            ]
        self._error.hide()
        self.table.show_rows(
            sorted(rows, key=lambda row: (row.target is not None, row.target == LEFT_OUT))
        )
