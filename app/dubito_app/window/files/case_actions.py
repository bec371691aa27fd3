"""Importing regions and exporting cases, in the window."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QWidget,
)

from dubito.exchange.imports.regions import RegionUse, region_names, usual_use
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import DrawnOn
from dubito.service import images
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.worklist import unread_slides
from dubito.service.exchange import exports, imports
from dubito.steps import Progress
from dubito.study.records import Problem
from dubito.text import counted
from dubito_app import messages, theme
from dubito_app.window.files.drawn_on_choice import DrawnOnChoice
from dubito_app.window.files.export_dialog import CaseExportDialog
from dubito_app.window.files.file_actions import FileActions, Result
from dubito_app.window.widgets import dialogs

_USES = {
    RegionUse.INCLUDE: "Score it",
    RegionUse.EXCLUDE: "Leave it out of the score",
    RegionUse.SKIP: "Do not import",
}
_MAX_NAMES = 12


class RegionDialog(QDialog):
    def __init__(self, parent: QWidget, survey: ImportSurvey) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import regions")
        self.setMinimumWidth(460)
        self._names = region_names(survey)
        self.boxes: dict[str, QComboBox] = {}
        form = QFormLayout(verticalSpacing=8)
        for name, count in self._names.most_common(_MAX_NAMES):
            box = self.boxes[name] = QComboBox()
            box.addItems(list(_USES.values()))
            box.setCurrentText(_USES[usual_use(name) or RegionUse.SKIP])
            form.addRow(theme.label(f"{name[:40]} ({count:,})"), box)
        self.drawn_on = DrawnOnChoice()
        self._asks_which_way_up = any(found.drawn_on is None for found in survey.outlines)
        if self._asks_which_way_up:
            form.addRow("Drawn on", self.drawn_on)
        found = f"Found regions for {messages.counted(survey.image_count, 'image')}."
        if len(self._names) > _MAX_NAMES:
            found += " Rarer classes are not imported."
        buttons = theme.dialog_buttons(self, "Import")
        self.setLayout(theme.column(theme.label(found), form, buttons, margin=20, spacing=14))

    def accept(self) -> None:
        if self._asks_which_way_up and self.drawn_on.drawn_on() is None:
            self.drawn_on.showPopup()
        else:
            super().accept()

    def uses(self) -> dict[str, RegionUse]:
        chosen = {name: list(_USES)[box.currentIndex()] for name, box in self.boxes.items()}
        return dict.fromkeys(self._names, RegionUse.SKIP) | chosen


class CaseFileActions(FileActions):
    regions_imported = Signal()

    def ask_for_label_files(self) -> None:
        title = "Choose QuPath, ASAP or ImageScope files, or masks"
        dialogs.choose(self._window, title, QFileDialog.FileMode.ExistingFiles, self.import_labels)

    def import_labels(
        self, paths: list[Path], image: Path | None = None, by_name_alone: bool = False
    ) -> None:
        """Here, annotation files hold regions."""

        def bring_in(
            survey: ImportSurvey, uses: dict[str, RegionUse], drawn_on: DrawnOn | None, _: Progress
        ) -> Result:
            self.regions_imported.emit()
            report = imports.import_regions(self._session, survey, uses, drawn_on)
            return messages.imported_regions(report), report.problems

        def ask(survey: ImportSurvey) -> None:
            if self.jobs.cancelled:
                return
            if not region_names(survey):
                self._offer_other_matches("Import regions", survey, paths, image)
                return
            dialog = RegionDialog(self._window, survey)
            dialog.accepted.connect(
                lambda: self._run(
                    "Importing regions",
                    partial(bring_in, survey, dialog.uses(), dialog.drawn_on.drawn_on()),
                )
            )
            dialogs.present(dialog)

        def look_through(progress: Progress) -> ImportSurvey:
            return imports.survey(
                self._session, paths, image=image, by_name_alone=by_name_alone, progress=progress
            )

        self.jobs.start("Reading the files", look_through, ask)

    def show_unread(self) -> None:
        listed = unread_slides if self._session.is_remote else images.unreadable_files
        self._list_unread(list(listed(self._session)), "Clear this list")

    def show_unread_file(self, problem: Problem) -> None:
        self._list_unread([problem], "Forget this file")

    def _list_unread(self, problems: list[Problem], forgetting: str) -> None:
        def forget(_: Progress) -> Result:
            images.forget_unreadable_files(self._session, problems)
            return f"Took {counted(len(problems), 'file')} off the list.", []

        words = (
            "Add each again once it is whole. While it is listed, its patient’s report says that "
            "it is missing."
        )
        message = dialogs.tell(self._window, "Files that could not be read", words, problems)
        if self._session.writable and not self._session.is_remote:
            message.offer(forgetting, partial(self._run, "Clearing the list", forget))

    def ask_to_export_cases(self) -> None:
        folder = self._session.folder.with_name(f"{self._session.name} results")
        offered = exports.case_formats(self._session)
        self._export_as_asked(CaseExportDialog(self._window, folder, offered))

    def ask_for_report(self, slide: Slide) -> None:
        def work(path: Path, _: Progress) -> Result:
            saved = exports.save_case_report(self._session, slide, path)
            return f"Saved the report as “{saved}”.", []

        usual = self._session.folder.with_name(exports.case_report_name(slide))
        dialogs.choose_new_file(
            self._window,
            "Save this case’s report",
            usual,
            lambda path: self._run("Writing the report", partial(work, path)),
        )
