"""Tables of labels and patients, in the window."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QFileDialog

from dubito.exchange.imports.class_folders import table_in
from dubito.exchange.imports.label_tables import (
    BadRowsError,
    TableReport,
    UnknownPatientsError,
)
from dubito.exchange.options import ImportChoices, Unmarked
from dubito.exchange.tables import TABLE_SUFFIXES, Table
from dubito.service.exchange import imports
from dubito.service.images import AddReport
from dubito.steps import Progress
from dubito_app import messages
from dubito_app.window.files.file_actions import SAME_IMAGES, FileActions
from dubito_app.window.files.new_patients import ask_about_new_patients
from dubito_app.window.files.table_dialog import LabelTableDialog
from dubito_app.window.widgets import dialogs

_TITLE = "Import labels"


class TableFileActions(FileActions):
    def ask_for_label_files(self) -> None:
        title = "Choose a table of labels: CSV, TSV or Excel"
        dialogs.choose(self._window, title, QFileDialog.FileMode.ExistingFiles, self.import_labels)

    def take_dropped(self, paths: list[Path]) -> None:
        if len(tables := [p for p in paths if p.suffix.lower() in TABLE_SUFFIXES]) == 1:
            self.add_with_table([path for path in paths if path not in tables], tables[0])
        else:
            super().take_dropped(paths)

    def add_with_table(self, paths: list[Path], table: Path, new_patients: bool = False) -> None:
        def work(progress: Progress) -> tuple[AddReport | None, bool]:
            return imports.add_with_table(
                self._session, paths, table, new_patients=new_patients, progress=progress
            )

        def added(result: tuple[AddReport | None, bool]) -> None:
            report, has_labels = result
            if has_labels and not self.jobs.cancelled and not (report and report.maybe_packed):
                self.import_labels([table])
            if report is not None:
                again = partial(self.add_with_table, paths, table, new_patients=True)
                self._report_added(report, again)

        self.jobs.start("Adding images" if paths else "Reading the table", work, added)

    def import_labels(
        self, paths: list[Path], image: Path | None = None, by_name_alone: bool = False
    ) -> None:
        """Tables may differ in their columns, so each is asked about in turn."""
        path, *others = map(table_in, paths)

        def ask(table: Table) -> None:
            session, rater = self._session, self._preferences.rater
            dialog = LabelTableDialog(
                self._window, table, session.classes, session.settings.exclusive, rater
            )
            dialog.accepted.connect(
                lambda: self._import(
                    path, dialog.rater.text().strip() or rater, dialog.choices(), others
                )
            )
            dialogs.present(dialog)

        self.jobs.start(
            "Reading the labels", lambda _: imports.read_label_table(self._session, path), ask
        )

    def _import(self, path: Path, rater: str, choices: ImportChoices, others: list[Path]) -> None:
        def work(_: Progress) -> TableReport | BadRowsError | UnknownPatientsError:
            try:
                return imports.import_tables(self._session, [path], rater, choices)
            except (BadRowsError, UnknownPatientsError) as error:
                return error

        def again(**changes: Any) -> None:
            self._import(path, rater, replace(choices, **changes), others)

        def ended(result: TableReport | BadRowsError | UnknownPatientsError) -> None:
            if isinstance(result, UnknownPatientsError):
                ask_about_new_patients(
                    self._window, result.images, partial(again, new_patients=True)
                )
                return
            if isinstance(result, TableReport):
                words = messages.imported_rows(result)
                self.reported.emit(words)
                doubts = result.unanswered, result.moved_to_train, result.without_patient
                if result.blanks_as_absent or any(doubts):
                    message = dialogs.tell(self._window, _TITLE, words)
                    if result.blanks_as_absent and result.blank:
                        blank = partial(again, unmarked=Unmarked.BACKGROUND)
                        message.offer("Those rows have no finding", blank)
                if others:
                    self.import_labels(others)
                return
            message = dialogs.tell_lines(
                self._window, _TITLE, str(result), [row.reason for row in result.rows]
            )
            if result.usable:
                rest = f"Import the other {messages.counted(result.usable, 'row')}"
                message.offer(rest, partial(again, skip_unknown_files=True))
            elif result.contradicted:
                message.offer(SAME_IMAGES, partial(again, by_name_alone=True))

        self.jobs.start("Importing labels", work, ended)
