"""The buttons that change the overview's selection of items, and the words on what they did."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from dubito.editing.findings import ABSENT, PRESENT, UNSURE, with_present
from dubito.service.overview.browsing import Browsing
from dubito.service.overview.editing import EditReport, can_undo, edit_selection, undo_edit
from dubito.service.overview.edits import Edit, Reclassify, Requeue, SetEmpty, SetFindings
from dubito.service.overview.words import reported
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.records import StudyClass
from dubito.text import counted
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets.jobs import Jobs


class EditBar(QWidget):
    changed = Signal(object)
    """The ids of the items."""

    def __init__(self, session: Session, browsing: Browsing, preferences: Preferences) -> None:
        super().__init__()
        self._session, self._browsing, self._preferences = session, browsing, preferences
        self.jobs = Jobs(self)
        self.all, self.relabel, self.requeue, self.undo = (
            QPushButton(title, autoDefault=False) for title in ("", "", "Re-queue", "Undo")
        )
        self.relabel.setProperty("role", "primary")
        self.undo.setIcon(theme.icon("undo"))
        self.undo.setToolTip(
            theme.tooltip("Take back the last change that was made here (Ctrl+Z).")
        )
        self.relabel.setMenu(menu := QMenu(self))
        self._offer_labels(menu)
        self.requeue.setMenu(menu := QMenu(self))
        self._offer(menu, "Ask for a second look, and keep the labels", Requeue.SECOND_LOOK)
        self._offer(menu, "Withdraw the labels, to label them afresh", Requeue.TO_DO)
        self.words = theme.label(
            "" if session.writable else "This study is open for viewing only.", wrap=True
        )
        layout = theme.row(self.all, self.relabel, self.requeue, self.undo, self.words, spacing=8)
        layout.setStretchFactor(self.words, 1)
        self.setLayout(layout)
        for button in (self.relabel, self.requeue, self.undo):
            button.setVisible(session.writable)
        self.all.clicked.connect(self._select_all_or_none)
        self.undo.clicked.connect(self._undo)
        browsing.listed.connect(self._follow)
        browsing.picked.connect(self._follow)
        self._follow()

    def _offer_labels(self, menu: QMenu) -> None:
        classes, settings = self._session.classes, self._session.settings
        class_ids = [c.id for c in classes]
        if settings.spec.has_outlines:
            self._offer(menu, "Empty: there is nothing to find", SetEmpty())
            for old in classes if len(classes) > 1 else ():
                others = menu.addMenu(_escaped(f"Change all “{old.name}” to"))
                others.aboutToShow.connect(partial(self._offer_classes, others, old))
        elif settings.exclusive:
            for c in classes:
                self._offer(menu, c.name, SetFindings({c.id: PRESENT}))
            menu.addSeparator()
            self._offer(menu, "Not sure", SetFindings(dict.fromkeys(class_ids, UNSURE)))
        else:
            for title, finding in {"Mark as present": PRESENT, "Mark as absent": ABSENT}.items():
                findings = menu.addMenu(title)
                for c in classes:
                    self._offer(findings, c.name, SetFindings({c.id: finding}, keeps_others=True))
            self._offer(menu, "No finding at all", SetFindings(with_present((), class_ids, False)))

    def _offer_classes(self, menu: QMenu, old: StudyClass) -> None:
        """Only when it is wanted, since a study may have very many pairs of classes."""
        for new in self._session.classes if menu.isEmpty() else ():
            if new != old:
                self._offer(menu, new.name, Reclassify(old.id, new.id))

    def _offer(self, menu: QMenu, title: str, edit: Edit) -> None:
        menu.addAction(_escaped(title)).triggered.connect(lambda: self._edit(edit))

    def _edit(self, edit: Edit) -> None:
        if (table := self._browsing.table) is not None:
            rows, rater = self._browsing.selected_rows.tolist(), self._preferences.rater
            work = partial(edit_selection, self._session, table, rows, edit, rater)
            self._run("Changing the items", work, edit)

    def _undo(self) -> None:
        self._run("Undoing", partial(undo_edit, self._session, self._preferences.rater), None)

    def _run(self, title: str, work: Callable[[Progress], EditReport], edit: Edit | None) -> None:
        def done(report: EditReport) -> None:
            self.words.setText(PRIVACY_MODE.masked(reported(report, edit)))
            self.changed.emit(report.changed_ids)
            self._follow()

        self.jobs.start(title, work, done)

    def _select_all_or_none(self) -> None:
        rows = self._browsing.rows
        self._browsing.pick(rows[:0] if len(self._browsing.selected_rows) == len(rows) else rows)

    def _follow(self) -> None:
        listed, selected = len(self._browsing.rows), len(self._browsing.selected_rows)
        self.all.setText("Select none" if 0 < selected == listed else f"Select all {listed:,}")
        self.relabel.setText(f"Relabel {counted(selected, 'item')}" if selected else "Relabel")
        self.all.setEnabled(listed > 0)
        self.relabel.setEnabled(selected > 0)
        self.requeue.setEnabled(selected > 0)
        self.undo.setEnabled(can_undo(self._session))


def _escaped(title: str) -> str:
    return title.replace("&", "&&")
