"""The dialogs that give slides their patients and markers, and that leave a slide out."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.service.cases import assigning
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.worklist import all_slides
from dubito.service.images import AddReport
from dubito.service.session import Session
from dubito_app import messages
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.files.file_actions import FileActions
from dubito_app.window.scoring.names_dialog import NamesDialog
from dubito_app.window.scoring.patient_dialog import PatientDialog
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets import dialogs
from dubito_app.workers import Pool

_Found = tuple[dict[Slide, assigning.Assignment], list[str], list[str]]


class PatientActions(QObject):
    changed = Signal()

    def __init__(
        self,
        window: QWidget,
        session: Session,
        controller: SlideController,
        files: FileActions,
        actions: Actions,
    ) -> None:
        super().__init__(window)
        self._window, self._session, self._files, self._actions = window, session, files, actions
        self._controller, self._current = controller, controller.current
        self._pool, self._has_markers = Pool(self, threads=1), assigning.has_markers(session)
        if not session.writable:
            return
        actions.bind({"leave_out": self._leave_out})
        if session.is_remote:
            return
        actions.bind({"slide_patient": self._ask_for_patient})
        if self._has_markers:
            actions.bind({"read_names": partial(self._ask_about_names, always=True)})
            files.added.connect(partial(self._ask_about_names, always=False))

    def enable_actions(self) -> None:
        slide = self._current.slide
        self._actions.enable(slide_patient=slide is not None, leave_out=self._current.is_editable)
        is_out = slide is not None and slide.left_out is not None
        action = self._actions["leave_out"]
        action.setText("Take this slide back in" if is_out else "Leave this slide out…")
        action.setIconText("Score it" if is_out else "Leave out…")

    def _ask_about_names(self, always: bool) -> None:
        """Unasked, only if there is something to propose."""

        def look() -> _Found:
            slides, kept = all_slides(self._session), assigning.name_patterns(self._session)
            proposed = assigning.proposed(slides, kept)
            return assigning.reading(slides, [*kept, *proposed], kept), kept, proposed

        def ask(future: Future[_Found]) -> None:
            first, kept, proposed = future.result()
            if not (always or proposed) or self._window.findChild(NamesDialog):
                return
            dialog = NamesDialog(self._window, first, kept, proposed)

            def read() -> None:
                given = dialog.chosen_patterns(), dialog.other_marker.currentText().strip()
                self._change(partial(assigning.read_names, self._session, *given))

            dialog.accepted.connect(read)
            dialog.table_wanted.connect(self._files.ask_for_patients)
            dialogs.present(dialog)

        if not PRIVACY_MODE.is_on:
            self._pool.run(look, ask)

    def _ask_for_patient(self) -> None:
        if (slide := self._current.slide) is not None:
            self._pool.run(partial(all_slides, self._session), partial(self._show_patient, slide))

    def _show_patient(self, slide: Slide, slides: Future[list[Slide]]) -> None:
        if slide.id != self._current.slide_id or any(
            d.isVisible() for d in self._window.findChildren(PatientDialog)
        ):
            return
        dialog = PatientDialog(self._window, slide, slides.result(), self._has_markers)

        def assign() -> None:
            patient, marker = dialog.patient.text(), dialog.marker.currentText()
            fellows = dialog.fellows if dialog.for_all.isChecked() else []
            alike = dialog.alike if dialog.as_one.isChecked() else []
            own = partial(assigning.assign, self._session, [slide], patient, marker)
            self._change(partial(own, also=fellows, part=dialog.part.text(), same_part=alike))

        dialog.accepted.connect(assign)
        dialogs.present(dialog)

    def _leave_out(self) -> None:
        def store(slide_id: int, reason: str | None) -> None:
            if self._controller.attempt(assigning.leave_out, self._session, [slide_id], reason):
                self.changed.emit()

        if (slide := self._current.slide) is None:
            return
        if slide.left_out is not None:
            store(slide.id, None)
        else:
            words = "Why? The slide stays in its case, and has no part in the score."
            dialogs.ask_text(self._window, "Leave a slide out", words, "", partial(store, slide.id))

    def _change(self, use_case: Callable[..., AddReport], new_patients: bool = False) -> None:
        title = "Patients and markers"

        def done(report: AddReport) -> None:
            again = partial(self._change, use_case, new_patients=True)
            self._files.report_changed(title, messages.assigned(report), report, again)

        self._files.jobs.start(title, lambda _: use_case(new_patients=new_patients), done)
