"""The step between choosing files and importing them: what their classes and blanks mean."""

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QLineEdit,
    QRadioButton,
    QTreeWidgetItem,
    QWidget,
)

from dubito.exchange import class_mapping
from dubito.exchange.import_rasters import mask_defaults
from dubito.exchange.import_survey import Survey
from dubito.exchange.options import Unmarked
from dubito.study.classes import Classes
from dubito.study.records import StudyClass
from dubito_app import look
from dubito_app.wording import counted

_MOST_ROWS = 300


class ImportDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        survey: Survey,
        values: list[int],
        class_list: Classes,
        rater: str,
    ) -> None:
        """`values` are those of the masks, if they need mapping."""
        super().__init__(parent)
        self.setWindowTitle("Import labels")
        self.setMinimumWidth(600)
        names, classes = survey.class_names(), class_list.current
        self._defaults = (
            class_mapping.lone_name(names, classes)
            | class_mapping.near_namesakes(names, classes)
            | class_mapping.namesakes(names, classes)
            | mask_defaults(values, class_list)
        )
        rows = {name: (name, counted(count, "outline")) for name, count in names.most_common()}
        rows |= {
            str(value): (f"Mask value {value}", "") for value in values if str(value) not in rows
        }
        self._names = list(rows)
        self._error = look.label(role="error")
        table = look.table("Classes in the files", "In the files", "", "In this study")
        table.setColumnWidth(0, 220)
        table.setColumnWidth(1, 110)
        table.setFixedHeight(40 + 34 * min(len(rows), 7))
        if not rows:
            table.hide()
        self.targets: dict[str, QComboBox] = {}
        for name, cells in list(rows.items())[:_MOST_ROWS]:
            box = self.targets[name] = QComboBox()
            box.setAccessibleName(f"What {cells[0]} becomes")
            for target in (*classes, StudyClass(0, "Background", look.BACKGROUND_COLOUR)):
                box.addItem(look.swatch(target.colour), target.name, target.id)
            box.addItem("Leave out", class_mapping.LEFT_OUT)
            box.setCurrentIndex(box.findData(self._defaults.get(name, class_mapping.LEFT_OUT)))
            table.setItemWidget(QTreeWidgetItem(table, list(cells)), 2, box)

        self.background = QRadioButton("Background: everything of these classes was marked")
        self.unlabelled = QRadioButton("Not labelled: only some things were marked")
        exhaustive = all(outlines.exhaustive for outlines in survey.outlines.values())
        (self.background if exhaustive else self.unlabelled).setChecked(True)
        self.rater = QLineEdit(rater)
        form = QFormLayout(verticalSpacing=12)
        form.addRow("Unmarked areas are", look.column(self.background, self.unlabelled))
        form.addRow("Labelled by", self.rater)
        images = len({mask.image.id for mask in survey.masks} | survey.outlines.keys())
        found = f"Found labels for {counted(images, 'image')}. They replace what is labelled there."
        if survey.problems:
            found += f" {counted(len(survey.problems), 'file')} cannot be used in full."
        buttons = look.dialog_buttons(self, "Import")
        self.setLayout(
            look.column(
                look.label(found, wrap=True),
                table,
                form,
                self._error,
                buttons,
                margin=20,
                spacing=14,
            )
        )

    def mapping(self) -> dict[str, int]:
        chosen = {name: box.currentData() for name, box in self.targets.items()}
        return {
            name: self._defaults.get(name, class_mapping.LEFT_OUT) for name in self._names
        } | chosen

    def accept(self) -> None:
        if set(self.mapping().values()) == {class_mapping.LEFT_OUT}:
            self._error.setText("Everything is left out. Choose a class for at least one row.")
        else:
            super().accept()

    def unmarked(self) -> Unmarked:
        return Unmarked.BACKGROUND if self.background.isChecked() else Unmarked.UNLABELLED
