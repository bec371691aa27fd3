"""The window's dealings with files: add, import, export, inspect, relink and set the scale."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from dubito.exchange.exports.study_export import export_study
from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import KEY_FILE
from dubito.exchange.tables import TABLE_SUFFIXES, MissingColumnsError, Table, read_any_table
from dubito.images.files import ANNOTATION_SUFFIXES
from dubito.learning.model_io.model_files import SUFFIX, save_model
from dubito.learning.query_selection.queries import choose_queries
from dubito.steps import Progress
from dubito.study.catalogue.catalogue import AddReport
from dubito.study.catalogue.links import BrokenLinks
from dubito.study.records import Problem, StoredImage
from dubito.study.study import Study
from dubito_app import messages
from dubito_app.window.files.export_dialog import BaseExportDialog, ExportDialog
from dubito_app.window.files.new_patients import ask_about_new_patients
from dubito_app.window.files.table_dialog import ColumnsDialog
from dubito_app.window.preferences import Preferences
from dubito_app.window.study.scale_dialog import ScaleDialog
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool

Result = tuple[str, Sequence[Problem]]
SAME_IMAGES = "They are the same images: go by file names"
_FILES = QFileDialog.FileMode.ExistingFiles


class FileActions(QObject):
    reported = Signal(str)
    links_checked = Signal()
    added_one = Signal(int)
    """The image's id."""

    def __init__(
        self,
        parent: QWidget,
        study: Study,
        preferences: Preferences,
        on_screen: Callable[[], StoredImage | None],
    ) -> None:
        super().__init__(parent)
        self._window = parent
        self._study = study
        self._preferences = preferences
        self._on_screen = on_screen
        self._checker = Pool(self, threads=1)
        self.jobs = Jobs(parent)
        self.broken = BrokenLinks([], [])
        self._soon = QTimer(self, singleShot=True, interval=300)
        self._soon.timeout.connect(self.check_links)
        self.jobs.ended.connect(self.check_links)
        self.check_links()

    @property
    def busy(self) -> bool:
        return self.jobs.dialog is not None

    def take_dropped(self, paths: list[Path]) -> None:
        suffixes = {path.suffix.lower() for path in paths}
        if len(paths) == 1 and suffixes <= TABLE_SUFFIXES:
            self.add([], paths[0])
        elif suffixes == {SUFFIX}:
            self.reported.emit("A model file starts a new study: choose it in Study > New study.")
        elif suffixes <= ANNOTATION_SUFFIXES:
            self.import_labels(paths)
        else:
            self.add(paths)

    def ask_for_folder(self) -> None:
        dialogs.choose_folder(self._window, "Add a folder of images", lambda path: self.add([path]))

    def ask_for_files(self) -> None:
        dialogs.choose(self._window, "Add image files", _FILES, self.add)

    def ask_for_patients(self) -> None:
        title = "Choose a table of images and their patients"
        mode = QFileDialog.FileMode.ExistingFile
        dialogs.choose(self._window, title, mode, lambda paths: self.add([], paths[0]))

    def ask_for_label_folder(self) -> None:
        title = "Choose a folder of masks or annotation files"
        if self._study.settings.whole_images:
            title = "Choose a folder that has a subfolder of images for each class"
        dialogs.choose_folder(self._window, title, lambda path: self.import_labels([path]))

    def ask_for_label_files(self) -> None:
        raise NotImplementedError

    def import_labels(
        self, paths: list[Path], image: Path | None = None, by_name_alone: bool = False
    ) -> None:
        raise NotImplementedError

    def add(
        self,
        paths: list[Path],
        patient_table: Path | None = None,
        columns: Mapping[str, str] | None = None,
        new_patients: bool = False,
    ) -> None:
        def work(progress: Progress) -> AddReport | Table:
            try:
                report = add_images(
                    self._study, paths, patient_table, None, progress, columns, new_patients
                )
            except MissingColumnsError:
                if patient_table is None or columns:
                    raise
                return read_any_table(patient_table)
            choose_queries(self._study)
            return report

        def done(report: AddReport | Table) -> None:
            if isinstance(report, Table):
                dialog = ColumnsDialog(self._window, report)
                dialog.accepted.connect(lambda: self.add(paths, patient_table, dialog.columns()))
                dialogs.present(dialog)
                return
            self._report_added(report, partial(self.add, paths, patient_table, columns, True))
            if report.images == 1:
                self.added_one.emit(self._study.catalogue.images()[-1].id)

        self.jobs.start("Adding images", work, done)

    def _report_added(self, report: AddReport, as_new_patients: Callable[[], None]) -> None:
        waiting = set(report.maybe_packed)
        others = [problem for problem in report.problems if problem.path not in waiting]
        self._report("Adding images", (messages.added(report), others))
        if waiting:
            ask_about_new_patients(self._window, len(waiting), as_new_patients)

    def ask_to_export(self, has_model: bool) -> None:
        folder = self._study.folder.with_name(f"{self._study.name} export")
        self._export_as_asked(
            ExportDialog(self._window, folder, has_model, self._study.settings.whole_images)
        )

    def _export_as_asked(self, dialog: BaseExportDialog) -> None:
        def export() -> None:
            forms, into, choices = dialog.chosen_forms(), dialog.chosen_folder(), dialog.choices()

            def work(progress: Progress) -> Result:
                reports = [export_study(self._study, f, into, choices, progress) for f in forms]
                words = f"{messages.exported(reports[0])} See “{into}”."
                if choices.pseudonyms:
                    words += f" The key to the pseudonyms is “{KEY_FILE}”, in the study’s folder."
                return words, [problem for report in reports for problem in report.problems]

            self._run("Exporting", work)

        dialog.accepted.connect(export)
        dialogs.present(dialog)

    def ask_to_save_model(self) -> None:
        def work(path: Path, _: Progress) -> Result:
            return f"Saved the model as “{save_model(self._study, path)}”.", []

        usual = self._study.folder.with_name(self._study.name + SUFFIX)
        dialogs.choose_new_file(
            self._window,
            "Save the model",
            usual,
            lambda path: self._run("Saving the model", partial(work, path)),
        )

    def ask_for_scale(self) -> None:
        if (image := self._on_screen()) is None:
            return
        dialog = ScaleDialog(self._window, image)

        def set_scale(mpp: float, others: bool, progress: Progress) -> Result:
            chosen = [
                i
                for i in self._study.catalogue.images()
                if i.id == image.id or (others and not i.mpp_x)
            ]
            problems = self._study.tiler.set_scale(chosen, mpp, progress)
            choose_queries(self._study)
            return (
                f"Set the scale of {messages.counted(len(chosen) - len(problems), 'image')}.",
                problems,
            )

        dialog.accepted.connect(
            lambda: self._run(
                "Setting the scale", partial(set_scale, dialog.mpp(), dialog.others.isChecked())
            )
        )
        dialogs.present(dialog)

    def remove_image(self) -> None:
        def work(image: StoredImage, _: Progress) -> Result:
            problems = self._study.links.remove([image])
            choose_queries(self._study)
            return f"Removed {messages.counted(1 - len(problems), 'image')}.", problems

        if (image := self._on_screen()) is not None:
            self._run("Removing the image", partial(work, image))

    def check_links_soon(self) -> None:
        """Once, however many images turn out to be unreadable in a row."""
        self._soon.start()

    def check_links(self) -> None:
        def checked(broken: BrokenLinks) -> None:
            self.broken = broken
            self.links_checked.emit()

        self._checker.run(self._study.links.broken, lambda future: checked(future.result()))

    def offer_relinking(self) -> None:
        words = "Your labels are safe. Show Dubito where the images are now, under any name."
        message = dialogs.tell(
            self._window, "Missing or changed images", words, self.broken.problems()
        )
        message.offer(
            "Look in a folder…",
            partial(dialogs.choose_folder, self._window, "Look in", self.relink),
        )
        if self.broken.changed:
            message.offer("Take the changed files as they are", self._accept_changes)

    def relink(self, folder: Path) -> None:
        def work(progress: Progress) -> Result:
            found = self._study.links.relink([folder], progress)
            return (
                f"Found {messages.counted(found, 'image')} again.",
                self._study.links.broken().problems(),
            )

        self._run("Looking for the images", work)

    def _offer_other_matches(
        self, title: str, survey: ImportSurvey, paths: list[Path], image: Path | None
    ) -> None:
        message = dialogs.tell(self._window, title, "Found nothing to import.", survey.problems)
        if survey.contradicted:
            message.offer(SAME_IMAGES, partial(self.import_labels, paths, None, True))
        elif image is None and survey.unnamed and (shown := self._on_screen()) is not None:
            retry = partial(self.import_labels, paths, shown.path)
            message.offer("They are for the image on screen", retry)

    def _accept_changes(self) -> None:
        words = "The study now takes the changed files as they are."
        self._run("Checking the images", lambda _: (words, self._study.links.accept_changes()))

    def _run(self, title: str, work: Callable[[Progress], Result]) -> None:
        self.jobs.start(title, work, partial(self._report, title))

    def _report(self, title: str, result: Result) -> None:
        words = "Stopped. " * self.jobs.cancelled + result[0]
        self.reported.emit(words)
        if result[1]:
            dialogs.tell(self._window, title, words, result[1])
