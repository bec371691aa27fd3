"""Tables of labels and patients, in the window."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from dubito.exchange.intake import add_images
from dubito.exchange.options import Unmarked
from dubito.exchange.table_import import BadRowsError, TableReport, import_tables, table_holds
from dubito.exchange.tables import TABLE_SUFFIXES
from dubito.learning.queries import choose_queries
from dubito.steps import Progress
from dubito.study.catalogue import AddReport
from dubito_app import wording
from dubito_app.window import dialogs
from dubito_app.window.transfers import Transfers

_TITLE = "Import labels"


class TableTransfers(Transfers):
    def ask_for_label_files(self) -> None:
        title = "Choose a table of labels: CSV, TSV or Excel"
        dialogs.choose(self._window, title, QFileDialog.FileMode.ExistingFiles, self.import_labels)

    def take_dropped(self, paths: list[Path]) -> None:
        if len(tables := [p for p in paths if p.suffix.lower() in TABLE_SUFFIXES]) == 1:
            self.add_with_table([path for path in paths if path not in tables], tables[0])
        else:
            super().take_dropped(paths)

    def add_with_table(self, paths: list[Path], table: Path) -> None:
        """Its patients go in with the images, so that the splits are drawn by patient."""

        def work(progress: Progress) -> tuple[AddReport | None, bool]:
            has_patients, has_labels = table_holds(self._study, table)
            if has_labels and not paths:
                return None, True
            report = add_images(
                self._study, paths, table if has_patients else None, progress=progress
            )
            choose_queries(self._study)
            return report, has_labels

        def added(result: tuple[AddReport | None, bool]) -> None:
            report, has_labels = result
            if has_labels and not self.jobs.cancelled:
                self.import_labels([table])
            if report is not None:
                others = [p for p in report.problems if not (has_labels and p.path == table)]
                self._report("Adding images", (wording.added(report), others))

        self.jobs.start("Adding images" if paths else "Reading the table", work, added)

    def import_labels(self, paths: list[Path], image: Path | None = None) -> None:
        question = "Importing the table’s labels. Who made them?"
        dialogs.ask_text(
            self._window, "Rater", question, self._preferences.rater, partial(self._import, paths)
        )

    def _import(
        self,
        paths: list[Path],
        rater: str,
        skip_unknown_files: bool = False,
        unmarked: Unmarked | None = None,
    ) -> None:
        def work(_: Progress) -> TableReport | BadRowsError:
            try:
                name = rater.strip() or self._preferences.rater
                return import_tables(self._study, paths, name, None, skip_unknown_files, unmarked)
            except BadRowsError as error:
                return error

        def ended(result: TableReport | BadRowsError) -> None:
            if isinstance(result, TableReport):
                words = wording.imported_rows(result)
                self.reported.emit(words)
                doubts = result.unanswered, result.moved_to_train, result.without_patient
                if result.blanks_as_absent or any(doubts):
                    message = dialogs.tell(self._window, _TITLE, words)
                    if result.blanks_as_absent and result.blank:
                        again = paths, rater, skip_unknown_files, Unmarked.BACKGROUND
                        message.offer("Those rows have no finding", partial(self._import, *again))
                return
            message = dialogs.tell_lines(
                self._window, _TITLE, str(result), [row.reason for row in result.rows]
            )
            if result.usable:
                others = f"Import the other {wording.counted(result.usable, 'row')}"
                message.offer(others, partial(self._import, paths, rater, True))

        self.jobs.start("Importing labels", work, ended)
