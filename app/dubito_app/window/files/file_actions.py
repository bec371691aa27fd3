"""The window's dealings with files: add, import, export, inspect, relink and set the scale."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from dubito.exchange.imports.survey import ImportSurvey
from dubito.exchange.options import KEY_FILE
from dubito.exchange.tables import TABLE_SUFFIXES, MissingColumnsError, Table, read_any_table
from dubito.images.channel_choice import checked_channel
from dubito.images.files import ANNOTATION_SUFFIXES
from dubito.learning.model_io.model_files import SUFFIX
from dubito.service import images
from dubito.service.cases.assigning import has_markers
from dubito.service.channels import ImageChannels, choose_channel
from dubito.service.exchange import exports
from dubito.service.images import AddReport, BrokenLinks
from dubito.service.prediction import save_model
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.records import Problem, StoredImage
from dubito_app import messages
from dubito_app.window.files.export_dialog import BaseExportDialog, ExportDialog
from dubito_app.window.files.new_patients import ask_about_new_patients
from dubito_app.window.files.table_dialog import ColumnsDialog
from dubito_app.window.preferences import Preferences
from dubito_app.window.study.channel_dialog import ChannelDialog
from dubito_app.window.study.scale_dialog import ScaleDialog
from dubito_app.window.team.confirming import confirm
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool

Result = tuple[str, Sequence[Problem]]
SAME_IMAGES = "They are the same images: go by file names"
_FILES = QFileDialog.FileMode.ExistingFiles


class FileActions(QObject):
    reported = Signal(str)
    links_checked = Signal()
    added = Signal()
    added_one = Signal(int)
    """The image's id."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        preferences: Preferences,
        on_screen: Callable[[], StoredImage | None],
    ) -> None:
        super().__init__(parent)
        self._window = parent
        self._session = session
        self._preferences = preferences
        self._on_screen = on_screen
        self._checker = Pool(self, threads=1)
        self._checking = Future[tuple[BrokenLinks, bool]]()
        self.jobs = Jobs(parent)
        self.broken = BrokenLinks([], [])
        self.has_imported_predictions = False
        self._soon = QTimer(self, singleShot=True, interval=300)
        self._soon.timeout.connect(self.check_links)
        self.jobs.ended.connect(self.check_links)
        self.check_links()

    @property
    def busy(self) -> bool:
        return self.jobs.dialog is not None

    def take_dropped(self, paths: list[Path]) -> None:
        if self._session.is_remote:
            self.reported.emit("Files are added at the computer that shares the study.")
            return
        suffixes = {path.suffix.lower() for path in paths}
        tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
        are_slides = not suffixes & (ANNOTATION_SUFFIXES - TABLE_SUFFIXES | {".txt"})
        if len(tables) == 1 and (len(paths) == 1 or (are_slides and has_markers(self._session))):
            self.add([path for path in paths if path not in tables], tables[0])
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
        if self._session.settings.spec.labels_from_tables:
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
                return images.add_images(
                    self._session,
                    paths,
                    patient_table=patient_table,
                    columns=columns,
                    new_patients=new_patients,
                    progress=progress,
                )
            except MissingColumnsError:
                if patient_table is None or columns:
                    raise
                return read_any_table(patient_table)

        def done(report: AddReport | Table) -> None:
            if isinstance(report, Table):
                marker = ["marker"] * has_markers(self._session)
                dialog = ColumnsDialog(self._window, report, ["file", "patient", *marker, "site"])
                dialog.accepted.connect(lambda: self.add(paths, patient_table, dialog.columns()))
                dialogs.present(dialog)
                return
            self._report_added(report, partial(self.add, paths, patient_table, columns, True))
            if report.images and not self.jobs.cancelled:
                self.added.emit()
            if report.images == 1:
                self.added_one.emit(images.newest_image_id(self._session))

        self.jobs.start("Adding images", work, done)

    def _report_added(self, report: AddReport, as_new_patients: Callable[[], None]) -> None:
        self.report_changed("Adding images", messages.added(report), report, as_new_patients)

    def report_changed(
        self, title: str, words: str, report: AddReport, as_new_patients: Callable[[], None]
    ) -> None:
        waiting = set(report.maybe_packed)
        others = [problem for problem in report.problems if problem.path not in waiting]
        self._report(title, (words, others))
        if waiting:
            ask_about_new_patients(self._window, len(waiting), as_new_patients)

    def ask_to_export(self, has_model: bool) -> None:
        folder = self._session.folder.with_name(f"{self._session.name} export")
        self._export_as_asked(
            ExportDialog(self._window, folder, has_model, self._session.settings.spec.label_kind)
        )

    def _export_as_asked(self, dialog: BaseExportDialog) -> None:
        def export() -> None:
            forms, into, choices = dialog.chosen_forms(), dialog.chosen_folder(), dialog.choices()

            def work(progress: Progress) -> Result:
                reports = [
                    exports.export(self._session, into, form, choices, progress) for form in forms
                ]
                words = f"{messages.exported(reports[0])} See “{into}”."
                if choices.pseudonyms:
                    words += f" The key to the pseudonyms is “{KEY_FILE}”, in the study’s folder."
                return words, [problem for report in reports for problem in report.problems]

            self._run("Exporting", work)

        dialog.accepted.connect(export)
        dialogs.present(dialog)

    def ask_to_save_model(self) -> None:
        def work(path: Path, _: Progress) -> Result:
            return f"Saved the model as “{save_model(self._session.folder, path)}”.", []

        usual = self._session.folder.with_name(self._session.name + SUFFIX)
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

        def set_scale(mpp: float, others: bool, alike: bool, progress: Progress) -> Result:
            chosen = images.scaled_alike(self._session, image) if alike else [image]
            scaled = images.set_scale(
                self._session, chosen, mpp, with_unscaled=others, progress=progress
            )
            return messages.scale_set(scaled), scaled.problems

        def accepted() -> None:
            ticked = dialog.others.isChecked(), dialog.alike.isChecked()
            self._run("Setting the scale", partial(set_scale, dialog.mpp(), *ticked))

        dialog.accepted.connect(accepted)
        dialogs.present(dialog)

    def ask_for_channel(self, channels: ImageChannels | None) -> None:
        def choose(choice: str, progress: Progress) -> Result:
            survey = choose_channel(self._session, choice, progress)
            return messages.channel_choice(checked_channel(choice)), survey.lacking

        if channels is not None:
            dialog = ChannelDialog(self._window, channels)
            dialog.accepted.connect(
                lambda: self._run("Choosing the channel", partial(choose, dialog.choice()))
            )
            dialogs.present(dialog)

    def remove_image(self) -> None:
        def work(image: StoredImage, _: Progress) -> Result:
            removed = images.remove_images(self._session, [image])
            return f"Removed {messages.counted(removed.count, 'image')}.", removed.problems

        if (image := self._on_screen()) is None:
            return
        cost = images.removal_cost(self._session, [image])
        words = messages.on_removal(cost)
        if cost.images:
            remove = partial(self._run, "Removing the image", partial(work, image))
            confirm(self._window, f"Remove “{image.name}” from the study?", words, "Remove", remove)
        else:
            words += " To leave an item out of learning instead, mark it as unusable."
            dialogs.tell(self._window, "The image stays", words)

    def check_links_soon(self) -> None:
        """Once, however many images turn out to be unreadable in a row."""
        self._soon.start()

    def check_links(self) -> None:
        def check() -> tuple[BrokenLinks, bool]:
            return images.broken_links(self._session), exports.has_imported_predictions(
                self._session
            )

        def checked(future: Future[tuple[BrokenLinks, bool]]) -> None:
            self.broken, self.has_imported_predictions = future.result()
            self.links_checked.emit()

        if not self._session.is_remote:
            self._checking.cancel()
            self._checking = self._checker.run(check, checked)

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
            found = images.relink(self._session, [folder], progress=progress)
            return f"Found {messages.counted(found.count, 'image')} again.", found.problems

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
        self._run(
            "Checking the images", lambda _: (words, images.accept_changed_files(self._session))
        )

    def _run(self, title: str, work: Callable[[Progress], Result]) -> None:
        self.jobs.start(title, work, partial(self._report, title))

    def _report(self, title: str, result: Result) -> None:
        words = f"Stopped. {result[0]}" if self.jobs.cancelled else result[0]
        self.reported.emit(words)
        if result[1]:
            dialogs.tell(self._window, title, words, result[1])
