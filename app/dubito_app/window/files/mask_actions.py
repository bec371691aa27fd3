"""Importing masks and annotations, in the window."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from dubito.exchange.imports.plan import ImportPlan
from dubito.exchange.imports.survey import ImportSurvey
from dubito.service.exchange import imports
from dubito.steps import Progress
from dubito_app import messages
from dubito_app.window.files.file_actions import FileActions, Result
from dubito_app.window.files.import_dialog import ImportDialog
from dubito_app.window.widgets import dialogs


class MaskFileActions(FileActions):
    def ask_for_label_files(self) -> None:
        dialogs.choose(
            self._window,
            "Choose masks or annotation files",
            QFileDialog.FileMode.ExistingFiles,
            self.import_labels,
        )

    def import_labels(
        self, paths: list[Path], image: Path | None = None, by_name_alone: bool = False
    ) -> None:
        def look_through(progress: Progress) -> tuple[ImportSurvey, ImportPlan]:
            survey = imports.survey(
                self._session, paths, image=image, by_name_alone=by_name_alone, progress=progress
            )
            return survey, imports.default_plan(self._session, survey)

        def ask(found: tuple[ImportSurvey, ImportPlan]) -> None:
            survey, plan = found
            if self.jobs.cancelled:
                return
            if not survey.image_count:
                self._offer_other_matches("Import labels", survey, paths, image)
                return
            dialog = ImportDialog(
                self._window, self._session, survey, plan, self._preferences.rater
            )
            dialog.accepted.connect(partial(self._import, survey, dialog))
            dialogs.present(dialog)

        self.jobs.start("Reading the files", look_through, ask)

    def _import(self, survey: ImportSurvey, dialog: ImportDialog) -> None:
        rater, choices = dialog.rater.text().strip() or self._preferences.rater, dialog.choices()

        def work(progress: Progress) -> Result:
            report = imports.import_surveyed(self._session, survey, rater, choices, progress)
            return messages.imported(report), report.problems

        self._run("Importing labels", work)
