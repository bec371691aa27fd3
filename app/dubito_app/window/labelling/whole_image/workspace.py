"""An open study of whole images: its classes, maps, costs and gallery."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from dubito.editing.findings import Location, Presence
from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.options import AuditAnswers, change_options, current_options
from dubito.service.session import Session
from dubito.study.options import Options
from dubito_app.window.actions.actions import Actions, key_name
from dubito_app.window.files.table_actions import TableFileActions
from dubito_app.window.labelling.whole_image import guidance
from dubito_app.window.labelling.whole_image.cost_dialog import CostDialog
from dubito_app.window.labelling.whole_image.gallery import Gallery
from dubito_app.window.labelling.whole_image.map_panel import MapPanel
from dubito_app.window.labelling.whole_image.network import NetworkGetter
from dubito_app.window.labelling.whole_image.panel import FindingsPanel, class_keys
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.image_area import DRAGS, ImageArea

_TOOLS = (
    *("pan", "window", "ruler", "arrow", None, "hide", "fit", None),
    *("blind", "history", "gallery", "costs", "trust"),
)


class WholeImageWorkspace(Workspace):
    editor: WholeImageEditor
    file_actions: TableFileActions

    def __init__(self, session: Session, actions: Actions, preferences: Preferences) -> None:
        editor, exclusive = WholeImageEditor(session), session.settings.exclusive
        tools = _TOOLS if exclusive else ("undo", "redo", None, *_TOOLS)
        image_area = ImageArea(session, actions, tools, "not_sure")
        super().__init__(session, actions, preferences, editor, image_area, TableFileActions)
        self.findings = FindingsPanel(session, editor)
        self.maps = MapPanel(session.classes, editor, self.canvas, actions["hide"])
        self.maps.visible.setChecked(preferences.activation_map)
        self.maps.visible.toggled.connect(partial(setattr, preferences, "activation_map"))
        self.network = NetworkGetter(self, session, self.file_actions.jobs, self._change_options)
        self.findings.chosen.connect(self._choose)
        self.findings.onset_chosen.connect(
            lambda onset_id: self._change_options(
                replace(current_options(session), onset_id=onset_id)
            )
        )
        editor.changed.connect(self._show_caption)
        editor.gestured.connect(self._work_began)
        self._class_actions = actions.name_classes(session.classes, class_keys(session))
        self.findings.name_keys([key_name(actions[name]) for name in self._class_actions])
        editor.changed.connect(lambda: self.guidelines.card.follow(editor.picked_id))
        self._lay_out(
            {"CLASS" if exclusive else "FINDINGS": self.findings, "HEATMAP": self.maps},
            320 if exclusive else 350,
        )

    def fill(self, images: list[Path], table: Path | None) -> None:
        add = (
            partial(self.file_actions.add_with_table, images, table)
            if table
            else partial(super().fill, images, None)
        )
        if self.loop_bridge.versions:
            add()
        else:
            self.network.get(DEFAULT_BACKBONE, add)

    def _bind_own(self) -> None:
        self._actions.bind(
            {
                "hide": self.maps.announce,
                "heatmap": self.maps.next_heatmap,
                "pick_next": partial(self.editor.pick_by, 1),
                "pick_previous": partial(self.editor.pick_by, -1),
                **{name: partial(self.canvas.set_tool, drag) for name, drag in DRAGS.items()},
            }
        )
        self._actions["pan"].setChecked(True)
        if self.session.writable:
            self._bind_answers(self.session.settings.exclusive)

    def _bind_answers(self, exclusive: bool) -> None:
        editor, answer = self.editor, self._choose if exclusive else self.editor.toggle
        self._actions.bind(
            {
                **{
                    name: partial(answer, class_id)
                    for name, class_id in self._class_actions.items()
                },
                "not_sure": self._not_sure,
                "accept": self._accept,
                "empty": partial(self.answers.submit, editor.choose_none),
                "undo": editor.undo,
                "redo": editor.redo,
                "gallery": self._open_gallery,
                "costs": self._edit_costs,
                "network": self.network.ask,
                "intensity": editor.next_intensity,
                "quantity": editor.next_quantity,
                **{place.value: partial(editor.toggle_location, place) for place in Location},
            }
        )

    def _undo_depth(self) -> int:
        return self.editor.opened.draft.applied if self.editor.opened else 0

    def _next_step(self) -> Advice:
        return guidance.next_step(self.session, self.editor, self.loop_bridge)

    def _enable_own(self, editable: bool) -> None:
        draft = self.editor.opened.draft if self.editor.opened else None
        self.findings.setEnabled(editable)
        self._actions.enable(
            undo=bool(draft and draft.applied),
            redo=bool(draft and draft.can_redo),
            gallery=self.loop_bridge.active_id is not None and not self.editor.hides_predictions,
            **dict.fromkeys(("accept", "not_sure", "empty", *self._class_actions), editable),
        )

    def _study_changed(self) -> None:
        was_open = self.editor.revision is None
        super()._study_changed()
        if was_open and self.editor.revision is not None and not self.editor.touched:
            self.navigator.advance()

    def _show_caption(self) -> None:
        item, prediction = self.editor.item, self.editor.prediction
        if item is not None and self.editor.touched != item.has_draft:
            self.queues.items_changed([item.id])
        self.image_area.show_caption(item, prediction.score if prediction else None)

    def _choose(self, class_id: int | None) -> None:
        if self.session.writable:
            self.answers.submit(partial(self.editor.choose, class_id))

    def _not_sure(self) -> None:
        if self.session.settings.exclusive:
            self._choose(None)
        else:
            self.editor.mark(self.editor.picked_id, Presence.UNSURE)

    def _accept(self) -> None:
        expected = (
            self.loop_bridge.active_id is not None and self.loop_bridge.runner.failure is None
        )
        self.answers.submit(lambda rater: self.editor.accept(rater, expected))

    def _change_options(self, options: Options) -> None:
        if options != current_options(self.session):
            change_options(self.session, options)
            self.navigator.reopen()
            self.findings.show_options(options)

    def _edit_costs(self) -> None:
        def show(audit: AuditAnswers | None) -> None:
            dialog = CostDialog(self, self.session, audit)
            dialog.accepted.connect(lambda: self._change_options(dialog.options()))
            dialogs.present(dialog)

        version = self.loop_bridge.active
        self._pool.run(
            lambda: AuditAnswers(self.session, version) if version else None,
            lambda f: show(f.result()),
        )

    def _open_gallery(self) -> None:
        gallery = Gallery(
            self, self.session, lambda: self.loop_bridge.active, self._preferences.rater
        )
        gallery.labels_changed.connect(self._recount)
        gallery.item_wanted.connect(self.navigator.go_to)
        gallery.finished.connect(self._study_changed)
        self.loop_bridge.scored.connect(gallery.fill_if_empty)
        dialogs.present(gallery)
