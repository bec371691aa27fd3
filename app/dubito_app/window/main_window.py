"""The window: the opening screen, or one open study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from dubito.errors import DamagedStudyError, DubitoError, StorageError
from dubito.exchange.options import PACK_SUFFIX
from dubito.foreground import FOREGROUND
from dubito.learning.schedule import RoundSchedule
from dubito.service.classes import ClassRow, change_classes
from dubito.service.folders import is_of_older_format, is_study
from dubito.service.images import may_show_name
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.settings import IHC_PRESET
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import TeamRole
from dubito_app import theme, user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.keys_dialog import KeysDialog
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.labelling.whole_image.workspace import WholeImageWorkspace
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.demos import Demos
from dubito_app.window.presentation.tour import Tour
from dubito_app.window.scoring.workspace import CaseWorkspace
from dubito_app.window.status import StatusLine
from dubito_app.window.study.classes_dialog import ClassesDialog
from dubito_app.window.study.closing import StudyCloser
from dubito_app.window.study.device_dialog import ask_for_device
from dubito_app.window.study.maintenance_actions import MaintenanceActions
from dubito_app.window.study.new_study import NewStudyDialog
from dubito_app.window.study_view import StudyView, Viewpoint
from dubito_app.window.team.joining import JoiningActions
from dubito_app.window.team.menu import TeamMenu
from dubito_app.window.team.permissions import withheld_actions
from dubito_app.window.team.sharing import SharingActions
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from dubito_app.window.turns import Turns
from dubito_app.window.welcome import Welcome
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.drops import accept_paths, are_images
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import close_pools

_VIEWS = {"labelling": False, "scoring": True}
_WORKSPACES = {LabelKind.MASK: MaskWorkspace, LabelKind.FINDINGS: WholeImageWorkspace}
_DEFAULT_SIZE = QSize(1400, 840)
_FRAME = QSize(20, 50)
"""Room for the title bar and borders, which the size of a window does not count."""


def _has_cases(session: Session) -> bool:
    return session.settings.spec.has_cases and session.may(TeamRole.REVIEWER)


class MainWindow(QMainWindow):
    def __init__(self, schedule: RoundSchedule | None = None) -> None:
        super().__init__()
        self._schedule = schedule or RoundSchedule()
        self.session: Session | None = None
        self.preferences = Preferences()
        theme.apply_theme(self, self.preferences.light)
        self.turns = Turns(self)
        self.commands = Actions(self, self.preferences)
        self.workspace: StudyView | None = None
        self.jobs = Jobs(self)
        self.closer = StudyCloser(self, self.jobs)
        self.closer.closed.connect(self._show_counts)
        self._usual_state = self.windowState()
        self.tour = Tour(self, self.commands, self.preferences, self._present)
        self.status = StatusLine()
        self.demos = Demos(
            self.tour,
            self.status,
            self.commands,
            self.jobs,
            self.preferences,
            self.enter_study,
            self.leave_study,
        )
        # A backup on leaving could push out the very one that is to be restored.
        leave_to_restore = partial(self.leave_study, back_up=False)
        self.maintenance = MaintenanceActions(
            self, self.commands, self.jobs, self.enter_study, leave_to_restore
        )
        self.welcome = Welcome(self.commands)
        self.welcome.study_chosen.connect(self.enter_study)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self.setCentralWidget(self._pages)
        self.status.rater.clicked.connect(self._ask_rater)
        self.setStatusBar(self.status)
        sharing = SharingActions(self, self.commands, self.jobs, self.preferences, self._is_saved)
        joining = JoiningActions(self, self.commands, self.jobs, self._leave_unasked)
        self.team = TeamMenu(self, self.commands, self.status, sharing, joining)
        sharing.changed.connect(self._rebuild)
        sharing.begun.connect(partial(self.turns.add, self.team.show_window))
        joining.joined.connect(self._take_session)
        joining.left.connect(lambda: self.welcome.list_recent(self.preferences.recent_studies()))
        self.welcome.leaving_wanted.connect(joining.ask_to_leave)
        self._views = QWidget()
        self._views.setLayout(
            theme.row(*(theme.button(self.commands[k], "view") for k in _VIEWS), margin=1)
        )
        self.menuBar().setCornerWidget(self._views)

        self.setAcceptDrops(True)
        self.resize(_DEFAULT_SIZE)
        if (self.screen().availableSize() - _FRAME).boundedTo(_DEFAULT_SIZE) != _DEFAULT_SIZE:
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.restoreGeometry(self.preferences.layout("window"))
        self._show_welcome()

    def open_study(self, folder: Path) -> None:
        """As `enter_study`, but its view is there when this returns, unless a job comes first."""
        self.enter_study(folder)
        self.turns.finish()

    def enter_study(self, folder: Path) -> None:
        FOREGROUND.begin_work()
        if self.session is not None and self.session.folder == folder.resolve():
            return
        if folder.suffix == PACK_SUFFIX and not folder.is_dir():
            self.maintenance.unpack(folder)
            return
        if folder.resolve() in self.closer.folders:
            self.closer.when_done(partial(self.enter_study, folder))
            return
        if folder.parent == user_folders.joined():
            self.team.joining.rejoin(folder)
            return
        refused = partial(self._explain_refusal, folder)
        try:
            if is_of_older_format(folder):
                work = lambda _: Session.open_as_allowed(folder)  # noqa: E731
                self.jobs.start(
                    "Updating the study", work, self._take_session, can_stop=False, refused=refused
                )
                return
            session = Session.open_as_allowed(folder)
        except DubitoError as error:
            refused(error)
            return
        self._take_session(session)

    def _explain_refusal(self, folder: Path, error: DubitoError) -> None:
        if isinstance(error, DamagedStudyError):
            self.maintenance.offer_backups(folder, str(error))
        else:
            dialogs.tell(self, "The study cannot be opened", str(error))

    def _take_session(self, session: Session, *then: Callable[[], None]) -> None:
        take = partial(self._change_session, session, *then)
        if not self.team.asks_before_closing(take, partial(session.close, back_up=False)):
            take()

    def _change_session(self, session: Session, *then: Callable[[], None]) -> None:
        def offer_sharing() -> None:
            if self.session is session:
                self.team.sharing.opened(session)

        if self.session is not None and not self._leave_unasked():
            session.close(back_up=False)
            return
        self.session = session
        self._show_session(session)
        self.turns.add(offer_sharing, *then)

    def _show_session(self, session: Session, viewpoint: Viewpoint | None = None) -> None:
        steps = partial(self._build_view, session, viewpoint), partial(self._show_view, session)
        self.turns.add(*(partial(self._try_showing, session, step) for step in steps))

    def _try_showing(self, session: Session, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:  # The study must not stay locked, whatever went wrong.
            self._drop_study(back_up=False)
            self.closer.wait()
            if not isinstance(error, DamagedStudyError):
                raise
            self.maintenance.offer_backups(session.folder, str(error))

    def _build_view(self, session: Session, viewpoint: Viewpoint | None) -> None:
        """Outside the window, where no style sheet slows the putting together of its parts."""
        if not session.learns_in_background:
            session.learn_in_background(self._schedule, TORCH_THREAD)
        settings = session.settings
        self.preferences.member_name = session.member.name if session.member else None
        PRIVACY_MODE.harmless = [study_class.name for study_class in session.classes]
        PRIVACY_MODE.may_show_name = partial(may_show_name, session)
        is_for_cases = settings.preset == IHC_PRESET and not settings.synthetic_images
        is_scoring = self.preferences.was_scoring(session.folder, is_for_cases)
        is_scoring &= _has_cases(session)
        self.commands.show_for(settings, is_scoring, withheld_actions(session))
        kind = CaseWorkspace if is_scoring else _WORKSPACES[settings.spec.label_kind]
        self.workspace = kind(session, self.commands, self.preferences)
        self.workspace.loop_bridge.redefined.connect(self._rebuild)
        self.workspace.loop_bridge.start()
        if viewpoint is not None:
            self.workspace.look_at(viewpoint)

    def _show_view(self, session: Session) -> None:
        if self.workspace is None:
            return
        for name, scores in _VIEWS.items():
            self.commands.bind({name: partial(self.switch_view, scores)})
            self.commands[name].setChecked(scores == isinstance(self.workspace, CaseWorkspace))
        self._views.setVisible(_has_cases(session))
        self.workspace.image_area.pointer_described.connect(self.status.pointer.setText)
        self.workspace.counted.connect(self._show_counts)
        self.commands.bind({"close": self.leave_study})
        if isinstance(self.workspace, CaseWorkspace):
            self.commands.bind({"overview": self._visit_overview})
        if session.writable:
            self.commands.bind({"classes": partial(self._edit_classes, session)})
        self._pages.setCurrentIndex(self._pages.addWidget(self.workspace))
        self.workspace.settle()
        self.maintenance.bind(session)
        self.team.bind(self.workspace)
        self.demos.bind(self.workspace)
        name = "Presentation" if PRIVACY_MODE.is_on else session.name
        self.setWindowTitle(f"{name}{'' if session.writable else ' (viewing only)'} – Dubito")
        self.preferences.remember_study(session.folder)
        self.tour.take_view(self.workspace)
        self._show_counts()

    def switch_view(self, is_scoring: bool, viewpoint: Viewpoint | None = None) -> None:
        """With no `viewpoint`, the other view shows what this one does."""
        self.turns.finish()
        if self.workspace is not None and is_scoring != isinstance(self.workspace, CaseWorkspace):
            folder, viewpoint = self.workspace.session.folder, viewpoint or self.workspace.viewpoint
            switch = partial(self.preferences.remember_scoring, folder, is_scoring)
            if (link := self.workspace.session.link_state) and not link.is_online:
                self.workspace.notify("Changing the view needs the connection.", urgent=True)
            else:
                self._rebuild(switch, viewpoint)
        for name, scores in _VIEWS.items():
            self.commands[name].setChecked(scores == isinstance(self.workspace, CaseWorkspace))

    def _visit_overview(self) -> None:
        """It is a part of the Label view. Closing it leads back, unless an item was opened."""
        viewpoint = self.workspace.viewpoint if self.workspace else None

        def go_back(has_opened_item: int) -> None:
            if not has_opened_item:
                self.turns.add(partial(self.switch_view, True, viewpoint))

        def show() -> None:
            if isinstance(self.workspace, Workspace):
                overview = self.workspace.show_overview()
                overview.finished.connect(go_back, Qt.ConnectionType.SingleShotConnection)

        self.switch_view(False)
        self.turns.add(show)

    def restyle(self, change: Callable[[], object]) -> None:
        """Make a change to the theme or to presentation mode, and draw everything again."""

        def meanwhile() -> None:
            change()
            theme.apply_theme(self, self.preferences.light, PRIVACY_MODE.is_on)
            self.commands.draw_icons()
            self._show_welcome()

        self._rebuild(meanwhile)

    def reopen(self, meanwhile: Callable[[], object]) -> None:
        """Close the study for a change that its loop cannot follow, and open it again."""
        session = self.session

        def change(_: Progress) -> str:
            try:
                meanwhile()
            except DubitoError as error:
                return str(error)
            return ""

        def open_again(refusal: str) -> None:
            if session is not None:
                self.enter_study(session.folder)
            if refusal:
                dialogs.tell(self, "Dubito", refusal)

        self.team.sharing.keep_on(session)
        self._leave_unasked(
            partial(self.jobs.start, "Making the change", change, open_again, can_stop=False)
        )

    def leave_study(self, then: Callable[[], object] | None = None, back_up: bool = True) -> bool:
        """Have it closed in the background. False if it stays open, so as to lose no stroke.

        It also stays open for now if the user is first asked about its team.
        """
        leave = partial(self._leave_unasked, then, back_up)
        return not self.team.asks_before_closing(leave) and leave()

    def _leave_unasked(
        self, then: Callable[[], object] | None = None, back_up: bool = True
    ) -> bool:
        if is_saved := self._is_saved():
            self._drop_study(back_up)
            if then is not None:
                self.closer.when_done(then)
        return is_saved

    def close_study(self) -> bool:
        """Without asking about its team. It is closed and backed up when this returns."""
        has_left = self._leave_unasked()
        self.closer.wait()
        return has_left

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.jobs.must_finish or self.team.asks_before_closing(
            partial(self._leave_unasked, self.close)
        ):
            event.ignore()
            return
        if not PRIVACY_MODE.is_on:
            self.preferences.remember_layout("window", self.saveGeometry())
        event.setAccepted(self._leave_unasked())
        if event.isAccepted():
            self.hide()
            self.closer.wait()
            close_pools(self)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_paths(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self.turns.finish()
        paths = accept_paths(event)
        if len(paths) == 1 and (is_study(paths[0]) or paths[0].suffix == PACK_SUFFIX):
            self.enter_study(paths[0])
        elif self.tour.is_on:
            self.tour.take_dropped(paths)
        elif PRIVACY_MODE.is_on and (self.workspace is None or not are_images(paths)):
            dialogs.tell(
                self, "Dubito", "Leave presentation mode (F5) first: that would show names."
            )
        elif self.workspace is None:
            self._new_study(paths)
        else:
            self.workspace.file_actions.take_dropped(paths)

    def _is_saved(self) -> bool:
        self.turns.finish()
        try:
            if self.workspace is not None:
                self.workspace.require_saved()
        except StorageError as error:
            self._ask_about_unsaved(str(error))
            return False
        return True

    def _leave_view(self) -> None:
        self.tour.leave_view()
        if self.workspace is not None:
            self._pages.removeWidget(self.workspace)
            self.workspace.shut_down()
            self.workspace.deleteLater()
            self.workspace = None
        self._show_welcome()

    def _drop_study(self, back_up: bool = True) -> None:
        self._leave_view()
        if self.session is not None:
            self.closer.close(self.session, back_up)
            self.session = self.team.sharing.host = self.preferences.member_name = None
            self._show_counts()
        self.preferences.displays.clear()
        PRIVACY_MODE.may_show_name = lambda file: False
        self.tour.leave_study()

    def _show_welcome(self) -> None:
        self.commands.unbind_all()
        self._views.hide()
        self.commands.bind(
            {
                "new": partial(self._new_study, []),
                "open": partial(
                    dialogs.choose_folder, self, "Choose the study’s folder", self.enter_study
                ),
                "rater": self._ask_rater,
                "quit": self.close,
                "keys": self._edit_keys,
                "light": self._switch_theme,
                "present": self._switch_presenting,
                "device": partial(ask_for_device, self, self.jobs, self.reopen),
                "starter_card": partial(dialogs.show_starter_card, self),
                "about": partial(dialogs.show_about, self),
            }
        )
        self.maintenance.bind(None)
        self.team.bind(None)
        self.demos.bind(None)
        self.commands["light"].setChecked(self.preferences.light)
        self.commands["present"].setChecked(PRIVACY_MODE.is_on)
        self.setWindowTitle("Dubito")
        self.welcome.list_recent(self.preferences.recent_studies())
        self.status.pointer.setText("")
        self._show_counts()

    def _show_counts(self) -> None:
        idle = "Backing the study up…" if self.closer.folders else ""
        progress = self.workspace.progress if self.workspace else idle
        member = self.session.member if self.session else None
        self.status.show_work(progress, self.preferences.rater, member.role if member else None)

    def _rebuild(
        self, meanwhile: Callable[[], object] = lambda: None, viewpoint: Viewpoint | None = None
    ) -> None:
        """Build the view again, after a change to all that shows. The session goes on."""
        if not self._is_saved():
            return
        self._leave_view()
        try:
            meanwhile()
        finally:
            if self.session is not None:
                self._show_session(self.session, viewpoint)

    def _edit_classes(self, session: Session) -> None:
        def change(rows: list[ClassRow]) -> None:
            with Session.open(session.folder) as alone:
                change_classes(alone, rows)

        dialog = ClassesDialog(self, session)
        dialog.chosen.connect(lambda rows: self.reopen(partial(change, rows)))
        dialogs.present(dialog)

    def _edit_keys(self) -> None:
        dialog = KeysDialog(self, self.commands)
        dialog.finished.connect(lambda: self._rebuild() if dialog.has_changed else None)
        dialogs.present(dialog)

    def _switch_theme(self) -> None:
        self.restyle(
            partial(setattr, self.preferences, "light", self.commands["light"].isChecked())
        )

    def _switch_presenting(self) -> None:
        self._present(not PRIVACY_MODE.is_on, self.tour.finish)

    def _present(self, is_on: bool, meanwhile: Callable[[], object]) -> None:
        def switch() -> None:
            meanwhile()
            if is_on and not PRIVACY_MODE.is_on:
                self._usual_state = self.windowState()
                self.showFullScreen()
            elif PRIVACY_MODE.is_on and not is_on:
                self.setWindowState(self._usual_state)
            PRIVACY_MODE.is_on = is_on
            self.status.setVisible(not is_on)

        self.restyle(switch)
        self.commands["present"].setChecked(PRIVACY_MODE.is_on)

    def _new_study(self, images: list[Path]) -> None:
        dialog = NewStudyDialog(self, self.preferences, images)
        dialog.made.connect(self._fill_new_study)
        dialogs.present(dialog)

    def _fill_new_study(self, session: Session, images: list[Path], table: Path | None) -> None:
        def fill() -> None:
            if self.workspace is not None and self.session is session:
                self.workspace.fill(images, table)

        self._take_session(session, fill)

    def _ask_rater(self) -> None:
        def take(name: str) -> None:
            self.preferences.rater = name
            self._show_counts()
            if self.workspace is not None:
                self.workspace.rater_changed()

        if self.preferences.member_name is not None:
            return
        question = "The name that is stored with your labels:"
        dialogs.ask_text(self, "Name", question, self.preferences.rater, take)

    def _ask_about_unsaved(self, cause: str) -> None:
        message = dialogs.tell(self, "Not saved yet", f"Your last changes are not saved. {cause}")
        message.offer("Close and lose them", self._drop_study)
