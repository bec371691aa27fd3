"""An open study on screen: its parts, and what each action does."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QMainWindow, QWidget

from dubito.learning.pace import Pace
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Status
from dubito_app.viewer.instruments import microscope_mpp
from dubito_app.viewer.pictures import Tile
from dubito_app.viewer.pool import Pool
from dubito_app.window import dialogs, guidance
from dubito_app.window.action_table import POWERS
from dubito_app.window.actions import Actions
from dubito_app.window.answers import Answers
from dubito_app.window.displays import Displays
from dubito_app.window.editor import Editor
from dubito_app.window.guidance import Advice
from dubito_app.window.history.flows import History
from dubito_app.window.image_panel import ImagePanel
from dubito_app.window.learner import Learner
from dubito_app.window.learning_panel import LearningPanel
from dubito_app.window.navigator import Navigator
from dubito_app.window.panels import Panels, controls
from dubito_app.window.preferences import Preferences
from dubito_app.window.queue_tabs import QueueTabs
from dubito_app.window.stage import Stage
from dubito_app.window.transfers import Transfers
from dubito_app.window.trust.flows import Trust
from dubito_app.window.versions_dialog import VersionsDialog

_MORE_SECONDS = 120
_NOTICE_MILLISECONDS = 6000


class Workspace(QMainWindow):
    """What all tasks share. A task's own workspace adds its panels, and then lays them out."""

    counted = Signal()
    items_changed = Signal(object)
    """The ids of items whose labels have changed, or None for any."""

    def __init__(
        self,
        study: Study,
        actions: Actions,
        preferences: Preferences,
        pace: Pace,
        editor: Editor,
        stage: Stage,
        transfers: type[Transfers],
    ) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.study = study
        self.counts = study.items.counts()
        self._actions = actions
        self._preferences = preferences
        self._pool = Pool(self, threads=1)
        self.learner = Learner(self, study, pace)
        self.editor, self.stage, self.canvas = editor, stage, stage.canvas
        editor.setParent(self)
        editor.hides_predictions = preferences.blind
        self.queues = QueueTabs(study, self.learner, preferences)
        self.learning = LearningPanel(study, self.learner, actions, preferences)
        self.navigator = Navigator(self, study, self.editor, self.canvas, self.queues, self.learner)
        self.displays = Displays(self, study.images)
        self.image_panel = ImagePanel(self.displays, actions)
        self.transfers = transfers(
            self, study, preferences, lambda: self.editor.item.image if self.editor.item else None
        )
        self._notice: Advice | None = None
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MILLISECONDS)
        self._notice_timer.timeout.connect(self._clear_notice)
        self.answers = Answers(study, editor, self.canvas, preferences)
        self.trust = Trust(self, study, self.transfers.jobs, preferences)
        self.history = History(self, study, editor, self.transfers.jobs, preferences)

    def fill(self, images: list[Path], table: Path | None) -> None:
        """Of a study that has just been made."""
        if images:
            self.transfers.add(images, table)

    def _next_step(self) -> Advice:
        raise NotImplementedError

    def _bind_own(self) -> None:
        raise NotImplementedError

    def _enable_own(self, editable: bool) -> None:
        """Enable the task's own actions."""
        raise NotImplementedError

    def _lay_out(self, panels: Mapping[str, QWidget], side_width: int) -> None:
        self.setCentralWidget(self.stage)
        is_tall = self.study.settings.task == TaskKind.MULTILABEL
        work = controls(panels, self.image_panel)
        self.panels = Panels(self, self.queues, work, self.learning, side_width, is_tall)
        self.restoreState(self._preferences.layout(self.study.settings.task))
        self._connect()
        self._bind()
        self._bind_own()
        if place := self._preferences.place_in(self.study.folder):
            self.navigator.resume(place)
        self._refresh()

    def _connect(self) -> None:
        self.answers.labelled.connect(self.learner.loop.labels_changed)
        self.answers.skipped.connect(self.learner.loop.item_skipped)
        self.answers.withdrawn.connect(self._withdrawn)
        self.answers.done.connect(self._move_on)
        self.answers.refused.connect(partial(self.notify, urgent=True))
        self.canvas.display_for = self.displays.for_file
        self.canvas.pointed.connect(self.displays.probe)
        self.displays.probed.connect(self.stage.show_value)
        self.displays.changed.connect(self.canvas.redisplay)
        self.canvas.window_dragged.connect(self.displays.drag)
        self.stage.frames.valueChanged.connect(self.navigator.open_frame)
        self.navigator.item_made.connect(self._items_changed)
        self.transfers.jobs.ended.connect(self._study_changed)
        self.transfers.reported.connect(self.notify)
        self.trust.reported.connect(self.notify)
        for view_wanted in (self.trust.view_wanted, self.history.view_wanted):
            view_wanted.connect(self.queues.show_view)
        self.queues.switched.connect(self.panels.show_queues)
        self.history.restored.connect(self._study_changed)
        self.history.settled.connect(self.learner.loop.labels_changed)
        self.history.settled.connect(self._move_on)
        self.counted.connect(self.learning.effort.recount)
        self.trust.item_wanted.connect(self.navigator.go_to)
        self.transfers.links_checked.connect(self._refresh)
        self.navigator.moved.connect(self._moved)
        self.editor.changed.connect(self._refresh)
        self.learner.progressed.connect(self._refresh)
        self.canvas.pictures.arrived.connect(self._picture_arrived)
        self.learner.left_out.connect(self.transfers.check_links_soon)

    @property
    def is_ready(self) -> bool:
        """Whether all that the first item will show is on screen."""
        item = self.editor.item
        if item is None:
            return not self.queues.current.is_loading
        predicted = self.editor.has_prediction or self.learner.failure
        shown = self.canvas.is_sharp and (self.learner.active_id is None or predicted)
        return (
            bool(self.learner.device_name and shown)
            or item.image.file in self.canvas.pictures.failures
        )

    def notify(self, text: str, urgent: bool = False) -> None:
        self._notice = Advice(text, urgent=urgent)
        self._notice_timer.start()
        self._refresh()

    def shut_down(self) -> None:
        self._preferences.remember_layout(self.study.settings.task, self.panels.state())
        self.learner.stop()
        self.transfers.jobs.cancel()
        for timer in self.findChildren(QTimer):
            timer.stop()
        for pool in self.findChildren(Pool):
            pool.close()
        self.study.close()

    def _bind(self) -> None:
        loop = self.learner.loop
        self._actions.bind(
            {
                "back": self.navigator.back,
                "next": self.navigator.advance,
                "label_queue": partial(self.queues.setCurrentWidget, self.queues.label),
                "review_queue": partial(self.queues.setCurrentWidget, self.queues.review),
                "panels": self.panels.toggle_all,
                "reset_panels": self.panels.reset,
                "history": partial(self.history.show_item, self.canvas),
                "agreement": self.history.show_agreement,
                "blind": self._switch_blindness,
                "trust": self.trust.show_view,
                "guarantee": self.trust.show_guarantee,
                "report": self.trust.ask_for_report,
                "save_model": self.transfers.ask_to_save_model,
                "export": lambda: self.transfers.ask_to_export(
                    bool(self.learner.active_id and self.learner.device_name)
                ),
            }
        )
        self._actions["blind"].setChecked(self._preferences.blind)
        if not self.study.writable:
            return
        self._actions.bind(
            {
                "add_folder": self.transfers.ask_for_folder,
                "add_files": self.transfers.ask_for_files,
                "patients": self.transfers.ask_for_patients,
                "import_files": self.transfers.ask_for_label_files,
                "scale": self.transfers.ask_for_scale,
                "remove": self.transfers.remove_image,
                "relink": self.transfers.offer_relinking,
                "withdraw": self.answers.withdraw,
                "suspects": self.trust.find_suspects,
                "skip": partial(self.answers.put_aside, Status.SKIPPED),
                "unusable": partial(self.answers.ask_why, Status.UNUSABLE),
                "put_back": partial(self.answers.ask_why, Status.OPEN),
                "ask": partial(self.answers.ask_why, Status.REFERRED),
                "pause": lambda: loop.set_paused(self._actions["pause"].isChecked()),
                "train": self._train_more,
                "versions": lambda: dialogs.present(
                    VersionsDialog(self, self.learner, self.study.settings.metric)
                ),
            }
        )

    def _move_on(self) -> None:
        self._notice = None
        self._recount()
        if self.canvas.item is not None:
            self.items_changed.emit([self.canvas.item.id])
        self.navigator.answered()
        if words := self.editor.afterword:
            self.editor.afterword = ""
            self.notify(f"{words} Backspace shows both.")

    def _switch_blindness(self) -> None:
        self._preferences.blind = self.editor.hides_predictions = self._actions["blind"].isChecked()
        self.navigator.reopen()
        self.queues.reload()

    def _train_more(self) -> None:
        self._actions["pause"].setChecked(False)
        self.learner.loop.set_paused(False)
        self.learner.loop.train(_MORE_SECONDS)

    def _work_began(self) -> None:
        self.queues.note_work()
        self._clear_notice()

    def _withdrawn(self) -> None:
        self._study_changed()
        self.notify("The label is withdrawn, and no longer trains the model.")

    def _study_changed(self) -> None:
        self.learner.failure = None
        self._items_changed()
        self.learner.loop.labels_changed()
        self.navigator.reopen()
        self.queues.reload()

    def _items_changed(self) -> None:
        self._recount()
        self.items_changed.emit(None)
        self.learner.loop.items_changed()

    def _moved(self) -> None:
        item = self.editor.item
        if item is not None:
            self._preferences.remember_place(self.study.folder, self.navigator.place)
        self.displays.follow(item)
        self.stage.show_frames(*self.navigator.place_in_stack())
        self.canvas.point_again()
        self.image_panel.show_scale(item.image if item else None)
        self._refresh()

    def _picture_arrived(self, tile: Tile) -> None:
        if tile.file in self.canvas.pictures.failures:
            self.transfers.check_links_soon()
            self._refresh()

    def _recount(self) -> None:
        self.counts = self.study.items.counts()
        self.counted.emit()

    def _clear_notice(self) -> None:
        self._notice = None
        self._refresh()

    def _refresh(self) -> None:
        editor = self.editor
        unreadable = (
            self.canvas.pictures.failures.get(editor.item.image.file) if editor.item else None
        )
        trouble = guidance.trouble(
            self.study, editor, self.learner, unreadable, self.transfers.broken
        )
        view = self.queues.current.filter().view
        self.stage.banner.advise(
            (None if editor.unsaved else self._notice)
            or trouble
            or guidance.before_the_task(self.study, editor, self.counts, view)
            or self._next_step()
        )
        item = editor.item
        editable = item is not None and not (unreadable or item.is_held)
        is_open_to_all = item is not None and not item.is_second_opinion
        self._actions.enable(
            **dict.fromkeys(("skip", "ask"), item is not None),
            **dict.fromkeys(("unusable", "history"), is_open_to_all),
            put_back=item is not None and item.status not in (Status.OPEN, Status.LABELLED),
            back=self.navigator.can_go_back,
            train=self.counts.labelled > 0,
            versions=bool(self.learner.versions),
            suspects=self.counts.labelled > 0,
            **dict.fromkeys(
                ("save_model", "trust", "guarantee", "report"), self.learner.active_id is not None
            ),
            export=self.counts.labelled > 0 or self.learner.active_id is not None,
            withdraw=bool(item and item.revision_id and not item.is_held),
            scale=editable,
            remove=item is not None,
            relink=bool(self.transfers.broken),
            **dict.fromkeys(
                (f"power_{p}" for p in POWERS), bool(item and microscope_mpp(item.image))
            ),
            **dict.fromkeys(("previous_frame", "next_frame"), self.stage.frames.maximum() > 0),
        )
        self._enable_own(editable)
