"""An open study as items to label: its parts, and what each action does."""

from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from dubito.editing.draft import Draft
from dubito.errors import StorageError
from dubito.service import queues
from dubito.service.checks import ask_for_checks
from dubito.service.labelling.editor import Editor
from dubito.service.labelling.navigation import is_open_check, item_near, middle_item
from dubito.service.session import Session
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import Status, TeamRole, View
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.files.doubtful import ask_for_doubtful
from dubito_app.window.files.file_actions import FileActions
from dubito_app.window.labelling.guidelines.actions import GuidelineActions
from dubito_app.window.labelling.history.actions import HistoryActions
from dubito_app.window.labelling.navigator import Navigator
from dubito_app.window.labelling.queues.queue_list import QueueList
from dubito_app.window.labelling.queues.queue_tabs import QueueTabs
from dubito_app.window.labelling.slice_copying import SliceCopying
from dubito_app.window.labelling.submit_actions import SubmitActions
from dubito_app.window.labelling.team_actions import TeamActions
from dubito_app.window.labelling.team_news import TeamNews
from dubito_app.window.overview.dialog import OverviewDialog
from dubito_app.window.preferences import Place, Preferences
from dubito_app.window.presentation import layout
from dubito_app.window.study_view import StudyView, Viewpoint
from dubito_app.window.team import notices
from dubito_app.window.training.learning_panel import LearningPanel
from dubito_app.window.training.versions_dialog import VersionsDialog
from dubito_app.window.trust.actions import TrustActions
from dubito_app.window.widgets import dialogs, guidance
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.image_area import ImageArea
from dubito_app.window.widgets.panels import Panels, controls, padded
from dubito_app.workers import Pool

_MORE_SECONDS = 120


class Workspace(StudyView):
    """What all tasks share. A task's own workspace adds its panels, and then lays them out."""

    items_changed = Signal(object)
    """The ids of items whose labels have changed, or None for any."""

    def __init__(
        self,
        session: Session,
        actions: Actions,
        preferences: Preferences,
        editor: Editor,
        image_area: ImageArea,
        file_actions: type[FileActions],
    ) -> None:
        super().__init__(session, actions, preferences, image_area, file_actions)
        self.counts = queues.counts(session)
        self._pool = Pool(self, threads=1)
        self.editor = editor
        editor.hides_predictions = preferences.blind
        self.queues = QueueTabs(session, self.loop_bridge, preferences)
        self.overview: OverviewDialog | None = None
        if actions["overview"].isVisible():
            self.queues.setCornerWidget(theme.text_button(actions["overview"], "tab"))
        self.learning = LearningPanel(session, self.loop_bridge, actions, preferences)
        self.answers = SubmitActions(editor, self.canvas, preferences)
        self.navigator = Navigator(
            self, session, editor, self.canvas, self.queues, self.loop_bridge, self.answers.finish
        )
        self.team = TeamActions(session, editor, self.canvas, self.answers, self._mask_draft)
        self.news = TeamNews(session, editor, self.navigator, self.queues, self.loop_bridge)
        self.trust = TrustActions(self, session, self.file_actions.jobs, preferences, self.canvas)
        self.history = HistoryActions(self, session, editor, self.file_actions.jobs, preferences)
        self.guidelines = GuidelineActions(self, session, editor, self.canvas, actions)
        self.copying = SliceCopying(
            self, editor, self.navigator, self.answers, self._accept, self._is_all_in_sight
        )

    @property
    def progress(self) -> str:
        return f"{self.counts.labelled:,} of {self.counts.items:,} labelled"

    @property
    def viewpoint(self) -> Viewpoint | None:
        viewpoint, item = super().viewpoint, self.editor.item
        return viewpoint and viewpoint._replace(is_check=bool(item and is_open_check(item)))

    def look_at(self, viewpoint: Viewpoint) -> None:
        image_id, frame, pose, _ = viewpoint
        item = item_near(self.session, image_id, frame, (pose.centre.x(), pose.centre.y()))
        if item is not None:
            self.navigator.begin_at(item.id)
            self.canvas.hold_pose(pose)
            if item.check:
                self.editor.note_seen(item.id)
        else:
            self.notify(
                "That picture is a random check, so it was not opened just after you saw the "
                "model’s outlines on it."
            )

    def require_saved(self) -> None:
        if not self.answers.finish():
            raise StorageError(self.answers.refusal)
        self.editor.require_saved()

    def shut_down(self) -> None:
        self.guidelines.close_reader()  # A presentation may be about to begin.
        super().shut_down()

    def rater_changed(self) -> None:
        self.queues.reload()

    def labelled_elsewhere(self) -> None:
        """After the item in hand has been given a label behind the editor."""
        self._study_changed()

    def show_overview(self) -> OverviewDialog:
        self.require_saved()
        self.overview = self.overview or self._new_overview()
        review = self.queues.review
        is_second = self.queues.current is review and review.filter().view is View.SECOND
        self.overview.present(review.model.ids if is_second else ())
        return self.overview

    def _show_image(self, image_id: int) -> None:
        self.navigator.go_to(middle_item(self.session, image_id).id)

    def _mask_draft(self) -> Draft | None:
        """Of the item in hand, if the task has outlines."""
        return None

    def _next_step(self) -> Advice:
        raise NotImplementedError

    def _accept(self) -> None:
        raise NotImplementedError

    def _is_all_in_sight(self) -> bool:
        """Asked before an answer. If a part of the label was hidden, it is shown instead."""
        return True

    def _bind_own(self) -> None:
        raise NotImplementedError

    def _enable_own(self, editable: bool) -> None:
        """Enable the task's own actions."""
        raise NotImplementedError

    def _lay_out(self, panels: Mapping[str, QWidget], side_width: int) -> None:
        classes, self.overlay_controls = panels.values()
        card = self.guidelines.card
        learning = padded(theme.column(self.learning, margin=10))
        if PRIVACY_MODE.is_on:
            pages = {
                layout.QUEUE: self.queues,
                layout.ANSWER: padded(
                    theme.column(classes, card, self.overlay_controls, None, margin=8)
                ),
                layout.LEARNING: learning,
                layout.IMAGE: theme.scrolling(self.image_panel),
            }
            self._take_panels(layout.PresenterLayout(self, self.session, self.image_area, pages))
        else:
            # A queue can do with fewer rows, but the controls fill their side of a small screen.
            left: dict[str, QWidget] = {"Queues": QWidget()}
            left["Queues"].setLayout(theme.column(self.queues, card, spacing=0))
            card.setContentsMargins(8, 8, 8, 6)
            right: dict[str, QWidget] = {"Controls": controls(panels, self.image_panel)}
            has_tall_tools = self.session.settings.task == TaskKind.MULTILABEL
            (left if has_tall_tools else right)["Learning"] = learning
            self._take_panels(Panels(self, left, right, side_width))
        self._connect()
        self._bind()
        self._bind_own()
        if place := self._preferences.place_in(self.session.folder):
            self.navigator.resume(place)
        self._refresh()

    def _connect(self) -> None:
        self.answers.withdrawn.connect(self._withdrawn)
        self.answers.comparison_wanted.connect(partial(self.history.show_item, self.canvas))
        self.answers.done.connect(self._move_on)
        self.answers.saving.connect(partial(self.notify, "Saving the label…"))
        self._actions.before_each = self.answers.finish
        self.answers.refused.connect(partial(self.notify, urgent=True))
        self.image_area.frames.valueChanged.connect(self.navigator.open_frame)
        self.loop_bridge.scored.connect(self.image_area.confidence.rank_again)
        self.navigator.item_made.connect(self._items_changed)
        self.trust.reported.connect(self.notify)
        self.trust.card_open.connect(self.loop_bridge.loop.suspend)
        for view_wanted in (self.trust.view_wanted, self.history.view_wanted):
            view_wanted.connect(self.queues.show_view)
        self.queues.switched.connect(self.panels.show_queues)
        self.history.restored.connect(self._study_changed)
        self.history.settled.connect(self._move_on)
        self.counted.connect(self.learning.effort.recount)
        self.trust.checks_wanted.connect(self._show_checks)
        self.trust.prediction_shown.connect(self.editor.note_seen)
        self.trust.item_wanted.connect(self.navigator.go_to)
        self.navigator.moved.connect(self._moved)
        self.navigator.refused.connect(partial(self.notify, urgent=True))
        self.news.items_changed.connect(self.items_changed)
        self.news.items_changed.connect(self._recount_team)
        self.news.advised.connect(self._advise_briefly)
        self._actions["hide"].toggled.connect(self.team.show_pin)
        self.editor.changed.connect(self._refresh)
        self.copying.said.connect(partial(self.notify, urgent=True))
        self.navigator.moved.connect(self.guidelines.library.follow_item)
        self.loop_bridge.work_changed.connect(self.guidelines.library.reload)

    @property
    def is_ready(self) -> bool:
        item = self.editor.item
        if item is None:
            return not self.queues.current.is_loading
        predicted = self.editor.has_prediction or self.loop_bridge.runner.failure
        shown = self.canvas.is_sharp and (self.loop_bridge.active_id is None or predicted)
        return (
            bool(self.loop_bridge.runner.device_name and shown)
            or item.image.file in self.canvas.pictures.failures
        )

    def _bind(self) -> None:
        runner = self.loop_bridge.runner
        self._actions["pause"].setChecked(runner.is_paused)
        self._actions.bind(
            {
                "back": self.navigator.back,
                "next": self.navigator.advance,
                "label_queue": partial(self._show_queue, self.queues.label),
                "review_queue": partial(self._show_queue, self.queues.review),
                "overview": self.show_overview,
                "history": partial(self.history.show_item, self.canvas),
                "agreement": self.history.show_agreement,
                "blind": self._switch_blindness,
                "trust": self.trust.show_view,
                "guarantee": self.trust.show_guarantee,
                "card": self.trust.show_card,
                "compare": lambda: self.trust.show_comparison(
                    None if self.editor.is_blind else self.editor.item,
                    self.loop_bridge.runner.opened_with_id,
                ),
                "report": self.trust.ask_for_report,
                "save_model": self.file_actions.ask_to_save_model,
                "export": lambda: self.file_actions.ask_to_export(
                    bool(self.loop_bridge.active_id and self.loop_bridge.runner.device_name)
                ),
            }
        )
        self._actions["blind"].setChecked(self._preferences.blind)
        if not self.session.writable:
            return
        self._actions.bind(
            {
                "add_doubtful": lambda: ask_for_doubtful(
                    self, self.session, self.file_actions, self._review_from
                ),
                "import_folder": self.file_actions.ask_for_label_folder,
                "import_files": self.file_actions.ask_for_label_files,
                "checks": self._show_checks,
                "copy_next": partial(self.copying.copy, 1),
                "copy_previous": partial(self.copying.copy, -1),
                "withdraw": self.answers.withdraw,
                "suspects": self.trust.find_suspects,
                "skip": partial(self.answers.put_aside, Status.SKIPPED),
                "unusable": partial(self.answers.ask_why, Status.UNUSABLE),
                "put_back": partial(self.answers.ask_why, Status.OPEN),
                "ask": partial(self.answers.ask_why, Status.REFERRED),
                "pause": lambda: runner.set_paused(self._actions["pause"].isChecked()),
                "train": self._train_more,
                "versions": lambda: dialogs.present(
                    VersionsDialog(self, self.loop_bridge, self.session.settings)
                ),
            }
        )
        if self.session.member is not None:
            team = self.team
            self._actions.bind(
                {"ask": team.ask, "approve": self._approve, "send_back": team.send_back}
            )
            self._actions.put_first("accept", self._enter_approves, self._approve)

    def _approve(self) -> None:
        if self._is_all_in_sight():
            self.team.approve()

    def _show_queue(self, queue: QueueList) -> None:
        """If it is showing already, go to the first message that waits in it."""
        if queue is not self.queues.current:
            self.queues.setCurrentWidget(queue)
        elif waiting := queue.with_messages(None):
            self.navigator.go_to(waiting[0].id)

    def _new_overview(self) -> OverviewDialog:
        overview = OverviewDialog(self, self.session, self._preferences, self.editor.note_listed)
        bridge = self.loop_bridge
        for of_items in (bridge.scored, bridge.items_changed):
            of_items.connect(overview.loader.follow)
        for of_all in (bridge.version_changed, bridge.queries_chosen, bridge.work_changed):
            of_all.connect(overview.loader.follow)
        bridge.rolled_back.connect(partial(overview.loader.follow, None))
        overview.labels_changed.connect(self._recount)
        overview.closed_after_changes.connect(self._study_changed)
        overview.item_wanted.connect(self.navigator.go_to)
        return overview

    def _enter_approves(self) -> bool:
        is_listed = self.queues.current.filter().view is View.TO_APPROVE
        item = self.editor.item
        return is_listed and self.editor.can_review and not (item and item.is_disputed)

    def _recount_team(self) -> None:
        if (counts := queues.counts(self.session)) != self.counts:
            self.counts = counts
            self.counted.emit()

    def _move_on(self) -> None:
        self._notice = None
        self._recount()
        if self.canvas.item is not None:
            self.items_changed.emit([self.canvas.item.id])
        if self.editor.has_overruled:
            self.editor.has_overruled = False
            self.trust.guarantee.watch()
        view = self.queues.current.filter().view
        if view is View.RANDOM_CHECKS and self.session.may(TeamRole.REVIEWER):
            self.queues.before_loading(partial(ask_for_checks, self.session, beyond_enough=False))
        self.navigator.answered(self.copying.way_on())
        if view.of_checks:
            self.queues.reload()
        if words := self.editor.blind_feedback:
            self.editor.blind_feedback = ""
            self.notify(f"{words} Backspace shows both.")

    def _review_from(self, image_id: int | None) -> None:
        """With no image, from the head of the queue."""
        if image_id is None:
            self.queues.show_view(View.ALL)
        else:
            self.navigator.resume(Place(middle_item(self.session, image_id).id, True, View.ALL))

    def _show_checks(self) -> None:
        def show(waiting: Future[int]) -> None:
            if waiting.result():
                self.queues.show_view(View.RANDOM_CHECKS)
            else:
                self.notify("Every test item is checked. More images would give firmer figures.")

        self.queues.before_loading(partial(ask_for_checks, self.session), show)

    def _switch_blindness(self) -> None:
        self._preferences.blind = self.editor.hides_predictions = self._actions["blind"].isChecked()
        self.navigator.reopen()
        self.queues.reload()

    def _train_more(self) -> None:
        self._actions["pause"].setChecked(False)
        self.session.runner.train_more(_MORE_SECONDS)

    def _work_began(self) -> None:
        self.queues.note_work()
        self._clear_notice()

    def _withdrawn(self) -> None:
        self._study_changed()
        self.notify("The label is withdrawn, and no longer teaches the model.")

    def _study_changed(self) -> None:
        self.loop_bridge.runner.failure = None
        self._items_changed()
        self.loop_bridge.loop.labels_changed()
        self.navigator.reopen()
        self.queues.reload()
        self.trust.guarantee.watch()

    def _items_changed(self) -> None:
        self._recount()
        self.items_changed.emit(None)
        self.loop_bridge.loop.items_changed()

    def _moved(self) -> None:
        item = self.editor.item
        if item is not None:
            self._preferences.remember_place(self.session.folder, self.navigator.place)
        if item and item.message and self._notice and notices.is_arrival(self._notice):
            self._notice = None  # It would cover the message.
        self.team.show_pin(self._actions["hide"].isChecked())
        self.displays.follow(item)
        self.image_area.show_frames(*self.navigator.place_in_stack())
        self.canvas.point_again()
        self.image_panel.show_scale(item.image if item else None)
        self._refresh()

    def _recount(self) -> None:
        self.counts = queues.counts(self.session)
        self.counted.emit()

    def _refresh(self) -> None:
        editor, unreadable = self.editor, self._unreadable
        broken = None if editor.touched else self.file_actions.broken
        trouble = guidance.unsaved(editor) or guidance.trouble(
            self.session, self.loop_bridge, unreadable, broken
        )
        if editor.item and editor.item.message and not (editor.unsaved or unreadable):
            trouble = notices.on_link(self.session)  # Lasting troubles would hide the message.
        view = self.queues.current.filter().view
        advice = guidance.before_the_task(self.session, editor, self.counts, view)
        if advice is None or advice is guidance.UNFAMILIAR:
            if advice and editor.item:
                advice = Advice(guidance.with_reason(editor.item, advice.text), urgent=True)
            step = self.copying.advice or self._next_step()
            advice = step if step.urgent else advice or step
        if editor.item and self._enter_approves() and not advice.urgent:
            advice = notices.on_approving(editor.item)
        advice = advice if advice.urgent else self.lines.advice or advice
        self.image_area.banner.advise(
            (None if editor.unsaved else self._notice) or trouble or advice
        )
        item = editor.item
        editable = item is not None and not (unreadable or item.is_held or editor.is_closed_check)
        place, last = self.image_area.frames.value(), self.image_area.frames.maximum()
        is_open_to_all = item is not None and not item.is_second_opinion
        self._actions.enable(
            **dict.fromkeys(("skip", "ask"), item is not None),
            unusable=is_open_to_all and not editor.is_closed_check,
            history=is_open_to_all and not (item and item.check),
            put_back=item is not None
            and item.status not in (Status.OPEN, Status.LABELLED)
            and not (item.check and item.check.is_unusable),
            back=self.navigator.can_go_back,
            train=self.counts.labelled > 0,
            versions=bool(self.loop_bridge.versions),
            compare=len(self.loop_bridge.versions) > 1,
            suspects=self.counts.labelled > 0,
            **dict.fromkeys(
                ("save_model", "trust", "guarantee", "report", "card"),
                self.loop_bridge.active_id is not None,
            ),
            export=self.counts.labelled > 0
            or self.file_actions.has_imported_predictions
            or self.loop_bridge.active_id is not None,
            withdraw=editor.can_withdraw,
            **dict.fromkeys(("approve", "send_back"), editor.can_review),
            previous_frame=place > 0,
            next_frame=place < last,
            copy_previous=editable and place > 0 and self.copying.can_copy,
            copy_next=editable and place < last and self.copying.can_copy,
        )
        self._enable_shared(editable)
        self._enable_own(editable)
        if self.session.member is not None:
            self._actions.name_accepting("Approve" if self._enter_approves() else "Accept")
            self._actions["pause"].setChecked(self.loop_bridge.runner.is_paused)
