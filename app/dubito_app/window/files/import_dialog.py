"""The step between choosing files and importing them: what they mean, shown over their images."""

from concurrent.futures import Future
from functools import partial
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QRadioButton,
    QWidget,
)

from dubito.exchange.imports import class_mapping
from dubito.exchange.imports.plan import ImportPlan, Term
from dubito.exchange.imports.preview import ImportPreview, open_colour, samples
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import ImportChoices, Unmarked
from dubito.service.exchange import imports
from dubito.service.session import Session
from dubito.study.vocabulary import Origin
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.files.class_table import MAX_ROWS, ClassTable, ClassTableRow
from dubito_app.window.files.drawn_on_choice import DrawnOnChoice
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool

_PREVIEWS, _PREVIEW_SIDE = 4, 170


class _PreviewTile(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.picture.setFixedSize(_PREVIEW_SIDE, _PREVIEW_SIDE)
        self.picture.setStyleSheet(f"background: {theme.COLOURS['canvas']}")
        self.name, self.found = theme.eliding_label(), theme.eliding_label("muted")
        self.name.setElideMode(Qt.TextElideMode.ElideLeft)
        self.setFixedWidth(_PREVIEW_SIDE)
        self.setLayout(theme.column(self.picture, self.name, self.found, spacing=2))

    def show_preview(self, shown: ImportPreview | None) -> None:
        if shown is None:
            self.picture.clear()
            self.found.setText("It cannot be imported")
            return
        image = pg.functions.ndarray_to_qimage(shown.rgb, pg.QtGui.QImage.Format.Format_RGB888)
        self.picture.setPixmap(QPixmap.fromImage(image))
        self.name.setText(shown.image.name)
        found = f"{counted(shown.objects, 'object')}, {shown.marked_share:.0%} of it"
        self.found.setText("Waits for your choice" if shown.is_open else found)


class ImportDialog(QDialog):
    def __init__(
        self, parent: QWidget, session: Session, survey: ImportSurvey, plan: ImportPlan, rater: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import labels")
        self.setMinimumWidth(760)
        self._session, self._plan, self._terms = session, plan, plan.terms()
        self._pool, self._drawing = Pool(self, threads=1), list[Future[Any]]()
        self.finished.connect(self._pool.close)
        # While presenting, no image shows that has not been looked at.
        self._samples = [] if PRIVACY_MODE.is_on else samples(plan, _PREVIEWS)
        self.previews = [_PreviewTile() for _ in self._samples]
        near = class_mapping.near_namesakes(plan.unmapped_names(), session.classes)
        self.table = ClassTable(session.classes, has_background=True)
        self.background = QRadioButton("Background: everything of these classes was marked")
        self.unlabelled = QRadioButton("Not labelled: only some things were marked")
        self.drawn_on, self.rater = DrawnOnChoice(), QLineEdit(rater)
        self.cell_outlines = QCheckBox("Take whole cells, and not only their nuclei")
        self._error = theme.label(role="error", wrap=True)
        self._error.hide()
        self.buttons = theme.dialog_buttons(self, "Import")
        self.setLayout(
            theme.column(
                self._summary(survey),
                theme.row(*self.previews, None, spacing=12),
                self.table,
                self._form(survey),
                self._error,
                self.buttons,
                margin=20,
                spacing=12,
            )
        )
        self.table.show_rows([_row(term, plan, near) for term in self._terms])
        for changed in (
            self.table.changed,
            self.background.toggled,
            self.drawn_on.currentIndexChanged,
            self.cell_outlines.toggled,
        ):
            changed.connect(self._redraw)
        self._redraw()

    def choices(self) -> ImportChoices:
        chosen = self.table.targets()
        corrections = {}
        for place, term in enumerate(self._terms):
            unlisted = class_mapping.LEFT_OUT if term.target is None else term.target
            target = chosen[term] if place < MAX_ROWS else unlisted
            if target is not None and target != term.target:
                corrections[term.key, term.target] = target
        unmarked = Unmarked.BACKGROUND if self.background.isChecked() else Unmarked.UNLABELLED
        return ImportChoices(
            corrections=corrections,
            unmarked=unmarked if self._asks_about_blanks else None,
            drawn_on=self.drawn_on.drawn_on(),
            cell_outlines=self.cell_outlines.isChecked(),
        )

    def accept(self) -> None:
        targets = set(self.table.targets().values())
        if None in targets:
            self._refuse("Choose what each row becomes. The stripes show where it lies.")
        elif self._plan.needs_orientation() and self.drawn_on.drawn_on() is None:
            self._refuse("Choose the picture under which the labels lie on their targets.")
        elif targets == {class_mapping.LEFT_OUT} and not self.background.isChecked():
            self._refuse("Nothing would be labelled. Choose a class for at least one row.")
        else:
            super().accept()

    def _refuse(self, words: str) -> None:
        self._error.setText(words)
        self._error.show()

    def _summary(self, survey: ImportSurvey) -> QWidget:
        said = [record.provenance for found in survey.outlines for record in found.records]
        said += [source.provenance for mask in survey.masks for _, source in mask.sources]
        words = f"Found labels for {counted(survey.image_count, 'image')}."
        if any(term.target is None for term in self._terms):
            words += " The files do not make clear what everything in them means."
        else:
            words += " Check that they lie as they should."
        if any(source.origin in (Origin.PREDICTED, Origin.MODEL) for source in said):
            words += " Some are a model’s own answers, and stay marked as such."
        left_out = QPushButton(f"{counted(len(survey.problems), 'file')} left out…")
        left_out.setAutoDefault(False)
        left_out.clicked.connect(
            partial(
                dialogs.tell, self, "Left out", "These cannot be used in full.", survey.problems
            )
        )
        summary, text = QWidget(), theme.label(words, wrap=True)
        layout = theme.row(text, *([left_out] if survey.problems else []))
        layout.setStretchFactor(text, 1)
        summary.setLayout(layout)
        return summary

    def _form(self, survey: ImportSurvey) -> QFormLayout:
        form = QFormLayout(verticalSpacing=10)
        is_export = [bool(mask.sources) for mask in survey.masks]
        is_export += [any(r.provenance.image for r in found.records) for found in survey.outlines]
        # An export says itself where it is labelled.
        self._asks_about_blanks = not all(is_export)
        exhaustive = all(found.exhaustive for found in survey.outlines)
        (self.background if exhaustive else self.unlabelled).setChecked(True)
        if self._asks_about_blanks:
            form.addRow("Unmarked areas are", theme.column(self.background, self.unlabelled))
        if self._plan.needs_orientation():
            form.addRow("Drawn on", self.drawn_on)
        if any(shape.nucleus for found in survey.outlines for shape in found.shapes):
            form.addRow("QuPath’s cells", self.cell_outlines)
        form.addRow("Corrections are by" if all(is_export) else "Labelled by", self.rater)
        return form

    def _redraw(self) -> None:
        def draw(choices: ImportChoices) -> list[ImportPreview | None]:
            plan = self._plan.revised(choices)
            return imports.previews(self._session, plan, self._samples, _PREVIEW_SIDE)

        def show(future: Future[list[ImportPreview | None]]) -> None:
            for tile, shown in zip(self.previews, future.result(), strict=True):
                tile.show_preview(shown)

        self._error.hide()
        for future in self._drawing:
            future.cancel()
        self._drawing = [self._pool.run(partial(draw, self.choices()), show)]


def _row(term: Term, plan: ImportPlan, suggestions: dict[str, int]) -> ClassTableRow:
    title, colour = term.key, None
    if term.masks and term.key == class_mapping.ANY:
        title = "Other values: one for each object"
    elif term.masks and term.key.isdecimal():
        title = f"Value {term.key}"
    elif term.masks and term.key.startswith("#"):
        title, colour = f"Colour {term.key}", term.key
    amount = counted(term.outlines, "outline")
    if term.masks:
        share = f"{term.share:.0%}" if term.share >= 0.005 else "under 1%"
        is_alone = term.masks == 1 and not PRIVACY_MODE.is_on
        amount = f"{share} of {term.first_file if is_alone else counted(term.masks, 'mask')}"
    if term.target is None:
        colour = open_colour(plan, term.key)
    target = suggestions.get(term.key) if term.target is None else term.target
    return ClassTableRow(term, title, amount, target, colour)
