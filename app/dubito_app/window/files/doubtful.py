"""Adding the least sure images of a table of predictions, in the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from dubito.exchange.options import DEFAULT_DOUBTFUL, MAX_DOUBTFUL
from dubito.service.doubtful import DoubtfulReport, add_doubtful
from dubito.service.session import Session
from dubito_app.window.files.file_actions import FileActions
from dubito_app.window.widgets import dialogs

_TITLE = "Adding the least sure images"


def ask_for_doubtful(
    window: QWidget, session: Session, files: FileActions, show_review: Callable[[int | None], None]
) -> None:
    """It asks for the table, then for the folder of its images, and then how many to add."""

    def ask_for_folder(tables: list[Path]) -> None:
        title = "Choose the folder that holds the table’s images"
        dialogs.choose_folder(window, title, partial(ask_how_many, tables[0]))

    def ask_how_many(table: Path, folder: Path) -> None:
        dialog = QInputDialog(window)
        dialog.setWindowTitle(_TITLE)
        dialog.setLabelText("How many of the least sure images do you want to review?")
        dialog.setIntRange(1, MAX_DOUBTFUL)
        dialog.setIntValue(DEFAULT_DOUBTFUL)
        dialog.intValueSelected.connect(
            lambda count: files.jobs.start(
                _TITLE, partial(add_doubtful, session, table, [folder], count), added
            )
        )
        dialogs.present(dialog)

    def added(report: DoubtfulReport) -> None:
        files.reported.emit(report.sentence())
        show_review(report.least_sure_id)
        if report.problems:
            dialogs.tell(window, _TITLE, report.sentence(), report.problems)

    title = "Choose a table of predictions: CSV or Parquet"
    dialogs.choose(window, title, QFileDialog.FileMode.ExistingFile, ask_for_folder)
