"""Importing regions and exporting cases, in the window."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from dubito.errors import StorageError
from dubito.exchange.exports.cases import export_cases
from dubito.exchange.import_survey import Survey, survey_files
from dubito.exchange.options import ExportFormat
from dubito.exchange.region_import import Use, import_regions, region_names, usual_use
from dubito.learning.cases.assessor import Assessor, scheme_of
from dubito.quantify.rules import Kind
from dubito.steps import Progress
from dubito.study.cases import Case
from dubito_app import look, wording
from dubito_app.window import dialogs
from dubito_app.window.transfers import Result, Transfers

_USES = {
    Use.INCLUDE: "Score it",
    Use.EXCLUDE: "Leave it out of the score",
    Use.SKIP: "Do not import",
}
_MOST_NAMES = 12
_FORMS = {
    ExportFormat.SCORES: "Table: a row for each case, and one for each region, as CSV",
    ExportFormat.REPORTS: "Reports: a page for each case, as PDF",
    ExportFormat.NUCLEI: "QuPath: regions, and nuclei with their measurements, as GeoJSON",
}


class RegionDialog(QDialog):
    def __init__(self, parent: QWidget, survey: Survey) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import regions")
        self.setMinimumWidth(460)
        self._names = region_names(survey)
        self.boxes: dict[str, QComboBox] = {}
        form = QFormLayout(verticalSpacing=8)
        for name, count in self._names.most_common(_MOST_NAMES):
            box = self.boxes[name] = QComboBox()
            box.addItems(list(_USES.values()))
            box.setCurrentText(_USES[usual_use(name) or Use.SKIP])
            form.addRow(look.label(f"{name[:40]} ({count:,})"), box)
        found = f"Found regions for {wording.counted(len(survey.outlines), 'image')}."
        found += " Rarer classes are not imported." * (len(self._names) > _MOST_NAMES)
        buttons = look.dialog_buttons(self, "Import")
        self.setLayout(look.column(look.label(found), form, buttons, margin=20, spacing=14))

    def uses(self) -> dict[str, Use]:
        chosen = {name: list(_USES)[box.currentIndex()] for name, box in self.boxes.items()}
        return dict.fromkeys(self._names, Use.SKIP) | chosen


class CaseExportDialog(QDialog):
    def __init__(self, parent: QWidget, folder: Path, has_nuclei: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export the cases")
        self.setMinimumWidth(560)
        forms = list(_FORMS)[: 2 + has_nuclei]
        self.forms = {form: QCheckBox(_FORMS[form]) for form in forms}
        for form in forms[:2]:
            self.forms[form].setChecked(True)
        self.folder = QLineEdit(str(folder))
        self.folder.setAccessibleName("Folder")
        choose = dialogs.folder_button(self, "Export into", lambda p: self.folder.setText(str(p)))
        note = "A signed case is given as it was signed. Any other says that it is not."
        self.setLayout(
            look.column(
                look.column(*self.forms.values(), spacing=8),
                look.row(look.label("Into"), self.folder, choose),
                look.label(note, "muted", wrap=True),
                look.dialog_buttons(self, "Export"),
                margin=20,
                spacing=14,
            )
        )


class CaseTransfers(Transfers):
    regions_imported = Signal()

    def ask_for_label_files(self) -> None:
        title = "Choose QuPath, ASAP or ImageScope files"
        dialogs.choose(self._window, title, QFileDialog.FileMode.ExistingFiles, self.import_labels)

    def import_labels(self, paths: list[Path], image: Path | None = None) -> None:
        """Here, annotation files hold regions."""

        def bring_in(survey: Survey, uses: dict[str, Use], _: Progress) -> Result:
            self.regions_imported.emit()
            report = import_regions(self._study, survey, uses)
            return wording.imported_regions(report), report.problems

        def ask(survey: Survey) -> None:
            if self.jobs.cancelled:
                return
            if not region_names(survey):
                self._offer_image_on_screen("Import regions", survey.problems, paths, image)
                return
            dialog = RegionDialog(self._window, survey)
            dialog.accepted.connect(
                lambda: self._run("Importing regions", partial(bring_in, survey, dialog.uses()))
            )
            dialogs.present(dialog)

        self.jobs.start("Reading the files", partial(survey_files, self._study, paths, image), ask)

    def show_unread(self) -> None:
        def forget(_: Progress) -> Result:
            self._study.unread.note([problem.path for problem in problems], [])
            return "The list is cleared.", []

        problems, words = self._study.unread.all(), "Add them again once they are whole."
        message = dialogs.tell(self._window, "Files that could not be read", words, problems)
        if self._study.writable:
            message.offer("Clear this list", partial(self._run, "Clearing the list", forget))

    def ask_to_export_cases(self) -> None:
        folder = self._study.folder.with_name(f"{self._study.name} results")
        dialog = CaseExportDialog(
            self._window, folder, scheme_of(self._study).kind is not Kind.AREAS
        )

        def work(forms: list[ExportFormat], into: Path, progress: Progress) -> Result:
            reports = [export_cases(self._study, form, into, progress) for form in forms]
            return (
                f"{wording.exported(reports[0])} See “{into}”."
                if reports
                else "Nothing was chosen.",
                [],
            )

        def export() -> None:
            into = folder.parent / Path(dialog.folder.text().strip()).expanduser()
            forms = [form for form, box in dialog.forms.items() if box.isChecked()]
            self._run("Exporting", partial(work, forms, into))

        dialog.accepted.connect(export)
        dialogs.present(dialog)

    def ask_for_report(self, case: Case) -> None:
        def work(path: Path, _: Progress) -> Result:
            from dubito.reports.case_report import case_report

            content = case_report(self._study, case, Assessor(self._study).sheet(case))
            if path.suffix.lower() != ".pdf":
                path = path.with_name(f"{path.name}.pdf")
            try:
                path.write_bytes(content)
            except OSError as error:
                raise StorageError(f"Cannot write “{path}”: {error.strerror}.") from error
            return f"Saved the report as “{path}”.", []

        usual = self._study.folder.with_name(f"{case.image.path.stem}.pdf")
        dialogs.choose_new_file(
            self._window,
            "Save this case’s report",
            usual,
            lambda path: self._run("Writing the report", partial(work, path)),
        )
