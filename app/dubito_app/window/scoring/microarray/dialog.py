"""The grid with its names over the slide, to be checked before anything is stored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QListWidget,
    QMenu,
    QPushButton,
    QWidget,
)

from dubito.errors import DubitoError
from dubito.quantify.markers import STANDARD_PROTOCOLS
from dubito.quantify.microarray import edits
from dubito.quantify.microarray.edits import Edge
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.reports.array_text import summary
from dubito.service.cases import microarrays
from dubito.service.cases.assigning import has_markers
from dubito.service.cases.current_slide import Slide
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app import messages, theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.scoring.microarray import layer
from dubito_app.window.scoring.microarray.editor import LayoutEditor
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import close_pools

_HOW = (
    "Drag a circle to move it, or its rim to resize it. Double-click tissue that has no circle to "
    "add one."
)
_KEY = {"Core": layer.FOUND, "To check": layer.DOUBTFUL, "Missing": layer.MISSING}
_LINES = {
    Edge.TOP: ("row above", "top row"),
    Edge.BOTTOM: ("row below", "bottom row"),
    Edge.LEFT: ("column on the left", "left column"),
    Edge.RIGHT: ("column on the right", "right column"),
}


class CoresDialog(QDialog):
    def __init__(
        self, parent: QWidget, session: Session, whole: Slide, item: Item, layout: ArrayLayout
    ) -> None:
        super().__init__(parent)
        self._session, self._whole = session, whole
        self.setWindowTitle(f"Cores of {PRIVACY_MODE.name(whole)}")
        self.canvas, self.jobs = canvas_for(session), Jobs(self)
        self._layer = layer.CoresLayer(self.canvas)
        self.editor = LayoutEditor(self.canvas, layout, microarrays.signed_cores(session, whole))
        self.summary, self.chosen = theme.label(role="strong", wrap=True), theme.label(wrap=True)
        self.problem = theme.label(role="warning", wrap=True)
        self._doubts_title, self.doubts = theme.label(role="strong"), QListWidget()
        self.doubts.setWordWrap(True)
        self.doubts.setAccessibleName("Cores to check")
        self.doubts.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.missing = _button("", self.editor.switch_missing)
        self._undo = _button("Undo", self.editor.undo)
        self._buttons = theme.dialog_buttons(self, "Score each core")
        self._lay_out(is_stored=microarrays.stored_layout(session, whole) is not None)
        self.editor.changed.connect(self._show)
        self.editor.dragged.connect(self._draw)
        self.editor.refused.connect(self._refuse)
        self.doubts.currentRowChanged.connect(self._visit)
        self.finished.connect(lambda: close_pools(self))
        QShortcut(QKeySequence.StandardKey.Undo, self, self.editor.undo)
        for key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            QShortcut(QKeySequence(key), self, self.editor.switch_missing)
        self.resize(parent.window().size() * 0.92)
        self.canvas.show_item(item)
        self.canvas.overview.hide()
        self._show()

    def accept(self) -> None:
        self._store(replace(self.editor.layout, marker=self.marker.currentText().strip()))

    def read_file(self, path: Path) -> None:
        work = partial(microarrays.with_file, self._session, self._whole, self.editor.layout, path)
        self.jobs.start("Reading the file", lambda _: work(), self.editor.take)

    def _lay_out(self, is_stored: bool) -> None:
        self.naming = _menu_button("Move the names", self._naming_menu())
        more = QMenu(self)
        more.addAction("Find the cores again", self._find_again)
        more.addAction("Take the grid from QuPath…", partial(self._ask_for_file, "QuPath’s grid"))
        if is_stored:
            more.addAction("Score the array as one again", partial(self._store, ArrayLayout([])))
        side = QWidget()
        side.setFixedWidth(300)
        side.setLayout(
            theme.column(
                self.summary,
                theme.label("Compare the names with the array’s plan. " + _HOW, "muted", wrap=True),
                _button("Patients from a table…", partial(self._ask_for_file, "List or map")),
                self.naming,
                self._marker_row(),
                theme.key_of_colours(_KEY),
                self.problem,
                self._doubts_title,
                self.doubts,
                None,
                self.chosen,
                self.missing,
                spacing=8,
            )
        )
        below = theme.row(_menu_button("More", more), self._undo, None, self._buttons)
        self.setLayout(theme.column(theme.row(self.canvas, side, spacing=12), below, margin=12))

    def _marker_row(self) -> QWidget:
        """A patient's cores give one score only if they have a marker."""
        self.marker = QComboBox(editable=True)
        self.marker.setAccessibleName("Marker")
        self.marker.addItems(list(STANDARD_PROTOCOLS))
        markers = {d.marker or self._whole.marker for d in self.editor.layout.donors.values()}
        first = next(iter(markers)) if len(markers) == 1 else ""
        self.marker.setCurrentIndex(-1)
        self.marker.setCurrentText(first)
        row = QWidget()
        row.setLayout(parts := theme.row(theme.label("Marker"), self.marker))
        parts.setStretchFactor(self.marker, 1)
        if not has_markers(self._session):
            row.hide()
        return row

    def _naming_menu(self) -> QMenu:
        menu, change = QMenu(self), self.editor.change_cores
        menu.addAction("Flip left and right", partial(self._switch, "from_right"))
        menu.addAction("Flip top and bottom", partial(self._switch, "from_bottom"))
        menu.addAction("Turn clockwise", self._turn)
        menu.addAction("Swap letters and numbers", partial(self._switch, "numbers_rows"))
        menu.addSeparator()
        adding, taking = (
            menu.addMenu("Add a lost line"),
            menu.addMenu("Take a line out of the grid"),
        )
        for edge, (new, old) in _LINES.items():
            for part, words, edit in (
                (adding, f"A {new}", edits.with_empty_line),
                (taking, f"The {old}", edits.without_line),
            ):
                part.addAction(words, partial(change, partial(edit, edge=edge)))
        self._close_up = menu.addAction("Close up empty lines", partial(change, edits.closed_up))
        return menu

    def _switch(self, name: str) -> None:
        layout = self.editor.layout
        naming = replace(layout.naming, **{name: not getattr(layout.naming, name)})
        self.editor.take(replace(layout, naming=naming))

    def _turn(self) -> None:
        self.editor.take(replace(self.editor.layout, naming=self.editor.layout.naming.turned()))

    def _ask_for_file(self, title: str) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        dialogs.choose(self, title, mode, lambda paths: self.read_file(paths[0]))

    def _find_again(self) -> None:
        def found(layout: ArrayLayout) -> None:
            self.editor.take(layout.with_plan(plan) if plan else layout)

        plan = self.editor.layout.plan
        work = partial(microarrays.found_layout, self._session, self._whole)
        self.jobs.start("Finding the cores", lambda _: work(), found)

    def _store(self, layout: ArrayLayout) -> None:
        try:
            microarrays.store_layout(self._session, self._whole, layout)
        except DubitoError as error:
            self._refuse(str(error))
        else:
            super().accept()

    def _refuse(self, words: str) -> None:
        self.problem.setText(PRIVACY_MODE.masked(words))
        self.problem.setVisible(bool(words))

    def _visit(self, row: int) -> None:
        if row >= 0:
            core = [core for core in self.editor.layout.cores if core.doubt][row]
            self.editor.choose(core)
            if not self.canvas.rect().contains(
                self.canvas.to_widget(at := QPointF(core.x, core.y)).toPoint()
            ):
                self.canvas.centre_on(at)

    def _draw(self) -> None:
        donors, core = {} if PRIVACY_MODE.is_on else self.editor.layout.donors, self.editor.chosen
        patients = {name: donor.patient for name, donor in donors.items() if donor.patient}
        self._layer.show_cores(self.editor.shown, core.name if core else "", patients)

    def _show(self) -> None:
        layout, core = self.editor.layout, self.editor.chosen
        self._draw()
        self.summary.setText(summary(layout) if layout.cores else "No cores were found.")
        self._refuse(layout.misfit or _warning(layout))
        lines = [f"{core.name}: {core.doubt}" for core in layout.cores if core.doubt]
        if lines != [self.doubts.item(k).text() for k in range(self.doubts.count())]:
            self.doubts.setCurrentRow(-1)
            self.doubts.clear()
            self.doubts.addItems(lines)
        self._doubts_title.setText(f"Check {messages.counted(len(lines), 'core')}")
        for part in (self._doubts_title, self.doubts):
            part.setVisible(bool(lines))
        for other in (self.chosen, self.missing):
            other.setVisible(core is not None)
        if core is not None:
            patient = layout.donors[core.name].patient
            whose = PRIVACY_MODE.masked(f", of “{patient}”") if patient else ""
            self.chosen.setText(f"Core {core.name}{whose}")
            switch = "It is there" if core.is_missing else "Mark it as missing"
            self.missing.setText(switch if core.place else "Remove it")
        self._undo.setEnabled(len(self.editor.history) > 1)
        self._close_up.setEnabled(layout.has_empty_lines)
        self.naming.setEnabled(any(core.place for core in layout.cores))
        for button in self._buttons.buttons():
            if self._buttons.buttonRole(button) == QDialogButtonBox.ButtonRole.AcceptRole:
                button.setEnabled(bool(layout.cores) and not layout.misfit)


def _warning(layout: ArrayLayout) -> str:
    if layout.seems_turned:
        return "The table’s blanks fit the array better another way round. Flip or turn the names."
    if layout.plan is None and layout.has_empty_lines:
        return (
            "A whole row or column is empty, and has been given names. If it only parts two "
            "sectors, close it up under Move the names."
        )
    return ""


def _button(title: str, then: Callable[[], object]) -> QPushButton:
    button = QPushButton(title, autoDefault=False)
    button.clicked.connect(lambda: then())
    return button


def _menu_button(title: str, menu: QMenu) -> QPushButton:
    button = QPushButton(title, autoDefault=False)
    button.setMenu(menu)
    return button
