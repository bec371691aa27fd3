"""Importing masks and annotations, in the window."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from dubito.exchange.import_survey import Survey, survey_files
from dubito.exchange.label_import import import_labels
from dubito.steps import Progress
from dubito_app import wording
from dubito_app.window import dialogs
from dubito_app.window.segment.import_dialog import ImportDialog
from dubito_app.window.transfers import Result, Transfers


class MaskTransfers(Transfers):
    def ask_for_label_folder(self) -> None:
        title = "Choose a folder of masks or annotation files"
        dialogs.choose_folder(self._window, title, lambda path: self.import_labels([path]))

    def ask_for_label_files(self) -> None:
        dialogs.choose(
            self._window,
            "Choose masks or annotation files",
            QFileDialog.FileMode.ExistingFiles,
            self.import_labels,
        )

    def import_labels(self, paths: list[Path], image: Path | None = None) -> None:
        def look_through(progress: Progress) -> tuple[Survey, list[int]]:
            survey = survey_files(self._study, paths, image, progress)
            return survey, survey.mask_values(progress) if len(self._study.classes) > 1 else []

        def ask(found: tuple[Survey, list[int]]) -> None:
            survey = found[0]
            if self.jobs.cancelled:
                return
            if survey.masks or survey.outlines:
                dialog = ImportDialog(
                    self._window, *found, self._study.class_list, self._preferences.rater
                )
                dialog.accepted.connect(partial(self._import, survey, dialog))
                dialogs.present(dialog)
                return
            self._offer_image_on_screen("Import labels", survey.problems, paths, image)

        self.jobs.start("Reading the files", look_through, ask)

    def _import(self, survey: Survey, dialog: ImportDialog) -> None:
        choices = (
            dialog.rater.text().strip() or self._preferences.rater,
            dialog.mapping(),
            dialog.unmarked(),
        )

        def work(progress: Progress) -> Result:
            report = import_labels(self._study, survey, *choices, progress)
            return wording.imported(report), report.problems

        self._run("Importing labels", work)
