"""An open segmentation study: the tools, the overlays, and the quick fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from dubito.editing.draft import Draft
from dubito.service.channels import measure_labelled_cell
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.session import Session
from dubito_app.viewer.colouring import OverlayStyles, Style
from dubito_app.window.actions.actions import Actions
from dubito_app.window.files.mask_actions import MaskFileActions
from dubito_app.window.labelling.segment import guidance, object_tools, tools
from dubito_app.window.labelling.segment.brush_settings import BrushSettings
from dubito_app.window.labelling.segment.class_panel import ClassPanel
from dubito_app.window.labelling.segment.click_tool import ClickTool
from dubito_app.window.labelling.segment.click_worker import ClickWorker
from dubito_app.window.labelling.segment.hidden_classes import HiddenClasses
from dubito_app.window.labelling.segment.image_area import MaskImageArea
from dubito_app.window.labelling.segment.item_pixels import ItemPixels
from dubito_app.window.labelling.segment.object_colouring import ObjectColouring
from dubito_app.window.labelling.segment.overlay_panel import OverlayPanel
from dubito_app.window.labelling.segment.quick_fit import QuickFitController
from dubito_app.window.labelling.segment.slide_overlay import SlideOverlayUpdater
from dubito_app.window.labelling.segment.toolbox import Toolbox
from dubito_app.window.labelling.segment.uncertain_spots import UncertainSpotReview
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.preferences import Preferences
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.channel_panel import Measuring

_MOST_PIXELS_AT_ONCE = 300_000
"""A larger label is stored in the background."""


def _unless(on_shape: Callable[[], bool], usual: Callable[[], object]) -> Callable[[], object]:
    """While a shape is being drawn, some keys act on that."""
    return lambda: on_shape() or usual()


class MaskWorkspace(Workspace):
    editor: MaskEditor
    file_actions: MaskFileActions
    image_area: MaskImageArea

    def __init__(self, session: Session, actions: Actions, preferences: Preferences) -> None:
        editor = MaskEditor(session)
        pen = BrushSettings(session.classes[0].id)
        image_area = MaskImageArea(session, editor, pen, actions)
        super().__init__(session, actions, preferences, editor, image_area, MaskFileActions)
        self.pen, self._has_model = pen, False
        self._objects: np.ndarray | None = None
        editor.changed.connect(self._forget_objects)
        self.quick_fit = QuickFitController(
            editor, self.loop_bridge, preferences.quick_fit and session.writable
        )
        actions["by_object"].setChecked(preferences.by_object)
        self.overlays = OverlayPanel(actions["hide"], actions["by_object"])
        self.hidden = HiddenClasses(session, editor, self.canvas)
        self.hidden.changed.connect(self._hidden_changed)
        self.hidden.said.connect(partial(self.notify, urgent=True))
        self.object_colouring = ObjectColouring(self, editor, self.canvas.overlay)
        self.coverage = SlideOverlayUpdater(self, session, self.canvas, self.loop_bridge)
        self._doubts = UncertainSpotReview(editor, self.canvas, self.notify)
        self._make_tools()
        image_area.describe_outside = self.coverage.describe
        self.overlays.changed.connect(self._show_styles)
        editor.item_opened.connect(self.overlays.announce)
        self.canvas.field_chosen.connect(self.navigator.open_field)
        editor.stroke_began.connect(self._stroke_began)
        self.items_changed.connect(self.coverage.refresh)
        self.queues.loaded.connect(partial(self.coverage.refresh, ()))  # Checks may be new.
        self.class_panel = ClassPanel(session.classes, pen, actions)
        self.class_panel.chosen.connect(self.toolbox.take_class)
        self.class_panel.eye_clicked.connect(self.hidden.switch)
        pen.changed.connect(self._show_guideline)
        self._show_guideline()
        self._lay_out({"CLASSES": self.class_panel, "OVERLAYS": self.overlays}, 280)
        self.overlays.announce()

    def _show_guideline(self) -> None:
        self.guidelines.card.follow(self.pen.value)

    def _make_tools(self) -> None:
        may_part = self.session.settings.preparation.get("separate", True)
        context = tools.ToolContext(
            self.editor, self.pen, self.canvas, self.notify, may_part, self.hidden.allows_painting
        )
        pixels = ItemPixels(self.session, self.editor, self.canvas)
        self.clicks = ClickWorker(self, self.file_actions.jobs, pixels)
        every = {
            "brush": tools.Brush(context),
            "eraser": tools.Eraser(context),
            "polygon": tools.Polygon(context),
            "wand": tools.Wand(context, pixels.in_hand),
            "fill": tools.Fill(context),
            "click": ClickTool(context, self.clicks, partial(self.navigator.ahead, 1)),
            "reclassify": object_tools.ReclassifyTool(context),
            "delete": object_tools.DeleteTool(context),
            "split": object_tools.SplitTool(context),
            "merge": object_tools.MergeTool(context),
        }
        self.toolbox = Toolbox(self.session, context, self._actions, every)
        self.toolbox.changed.connect(self._tool_changed)
        for changed in (self.navigator.moved, self.displays.changed, self.clicks.loaded):
            changed.connect(self.toolbox.make_ready)
        for changed in (self.answers.saving, self.answers.done, self.answers.refused):
            changed.connect(self.toolbox.show_state)
        self.clicks.busy_changed.connect(self.loop_bridge.loop.suspend)
        self.clicks.failed.connect(partial(self.notify, urgent=True))
        self.clicks.unavailable.connect(partial(self.toolbox.take, "brush"))

    def _bind_own(self) -> None:
        editor, toolbox = self.editor, self.toolbox
        self._actions.bind(
            {
                "hide": self.overlays.announce,
                "hide_class": lambda: self.hidden.switch(self.pen.value),
                "by_object": self._switch_colouring,
                "heatmap": self.overlays.next_heatmap,
                "doubt": self._doubts.visit_next,
                "back": _unless(toolbox.step_back, self.navigator.back),
            }
        )
        if self.session.writable:
            self._actions["quick_fit"].setChecked(self._preferences.quick_fit)
            self._actions.bind(
                {
                    "quick_fit": self._switch_quick_fit,
                    "undo": _unless(
                        toolbox.step_back, partial(self.hidden.showing_changes, editor.undo)
                    ),
                    "redo": partial(self.hidden.showing_changes, editor.redo),
                    "rest_background": editor.mark_as_background,
                    "newer": editor.use_newer,
                    "accept": self._accept,
                    "strokes": _unless(toolbox.finish, partial(self._submit, accept=False)),
                    "empty": self._answer_empty,
                }
            )

    def _mask_draft(self) -> Draft | None:
        return self.editor.draft

    def _undo_depth(self) -> int:
        return (self.editor.draft.applied if self.editor.draft else 0) + self.toolbox.is_drawing

    def _cell_at(self, level0: QPointF) -> Measuring | None:
        item, draft = self.editor.item, self.editor.draft
        x, y = self.editor.to_label((level0.x(), level0.y()))
        if item is None or draft is None or draft.in_gesture:
            return None
        if not (0 <= x < draft.bounds.width and 0 <= y < draft.bounds.height):
            return None
        if self._objects is None:
            self._objects = self.editor.objects(draft)
        if not (number := int(self._objects[int(y), int(x)])):
            return None
        return partial(measure_labelled_cell, self.session, item, self._objects, number)

    def _forget_objects(self) -> None:
        self._objects = None

    def _next_step(self) -> Advice:
        tool = self.toolbox.tool
        is_at_work = self.editor.touched and not self.editor.is_outlined
        if tool is not None and tool.advice and (is_at_work or tool.path):
            return Advice(tool.advice)
        return guidance.next_step(self.session.classes, self.editor, self.loop_bridge, self.counts)

    def _enable_own(self, editable: bool) -> None:
        draft, item, is_drawing = self.editor.draft, self.editor.item, self.toolbox.is_drawing
        if self.loop_bridge.active_id is not None and not self._has_model:
            self._has_model = True
            self.overlays.announce()
        self.overlays.marks.setVisible(
            bool(item and item.image.grid and self.loop_bridge.active_id)
        )
        steps = None if self.editor.is_closed_check else draft
        self._actions.enable(
            undo=bool(steps and steps.applied) or is_drawing,
            redo=bool(steps and steps.applied < len(steps.patches)),
            back=self.navigator.can_go_back or is_drawing,
            cancel=is_drawing,
            newer=self.editor.newer is not None,
            doubt=bool(self.editor.proposals.maps),
            strokes=editable and not (item and item.check),
            **dict.fromkeys(("rest_background", "accept", "empty"), editable),
        )

    def _tool_changed(self) -> None:
        tool = self.toolbox.tool
        if self.image_area.show_tool(self.toolbox.name, bool(tool and tool.has_size)):
            if self.toolbox.name != "click":
                self.clicks.rest()
            if tool is not None and tool.advice:
                self.notify(tool.advice)
        self._refresh()

    def _show_styles(self, styles: OverlayStyles) -> None:
        styles = replace(styles, hidden_classes=self.hidden.ids)
        self.canvas.set_styles(styles)
        self.object_colouring.set_on(styles.by_object)
        has_classes = (styles.prediction.visible or styles.label.visible) and not styles.hidden
        shown = (c for c in self.session.classes if c.id not in self.hidden.ids)
        classes = {c.name: c.colour for c in shown if has_classes and not styles.by_object}
        has_heat = styles.heat.visible and not styles.hidden and self._has_model
        has_heat &= not self.editor.is_blind
        self.canvas.explain(classes, styles.heatmap if has_heat else None)
        unseen, item = Style(visible=False), self.editor.item
        if self.editor.hides_predictions or self.editor.is_blind:
            styles = replace(styles, prediction=unseen, heat=unseen)
        if item is not None and item.is_second_opinion:
            styles = replace(styles, label=unseen)
        self.canvas.surroundings.set_styles(self.canvas.widened(styles))

    def _hidden_changed(self) -> None:
        self.class_panel.show_hidden(self.hidden.ids)
        self.overlays.announce()

    def _switch_colouring(self) -> None:
        self._preferences.by_object = self._actions["by_object"].isChecked()
        self.overlays.announce()

    def _is_all_in_sight(self) -> bool:
        return self.hidden.allows_answering()

    def _accept(self) -> None:
        if self.toolbox.finish():
            return
        if self.editor.accepting_uses_prediction() and self.overlays.reveal(
            self.overlays.prediction
        ):
            words = "This is the prediction that was hidden. Press Enter again to accept it."
            self.notify(words, urgent=True)
        else:
            self._submit(accept=True)

    def _answer_empty(self) -> None:
        if self.canvas.pyramid.drawn:
            self.toolbox.cancel()
            self._submit(accept=False, is_empty=True)

    def _submit(self, accept: bool, is_empty: bool = False) -> None:
        """A key that was meant for a check must not label the whole item."""
        if not self._is_all_in_sight():
            return
        editor, shown = self.editor, self.overlays.prediction.visible.isChecked()

        def submit() -> None:
            if editor.draft is None or editor.draft.bounds.area <= _MOST_PIXELS_AT_ONCE:
                self.answers.submit(lambda rater: editor.submit(rater, accept, shown, is_empty))
            else:
                self.answers.submit_in_background(
                    lambda rater: editor.begin_submitting(rater, accept, shown, is_empty),
                    editor.end_submitting,
                )

        if self.editor.item and self.editor.item.defers_check:
            words = "This is not a check. Your answer would become the label of the whole item."
            message = dialogs.tell(self, "Label the whole item?", words)
            message.buttons.buttons()[0].setText("Go on correcting")
            message.offer("Label the whole item", submit)
        else:
            submit()

    def _switch_quick_fit(self) -> None:
        self._preferences.quick_fit = self._actions["quick_fit"].isChecked()
        self.quick_fit.set_on(self._preferences.quick_fit)

    def _stroke_began(self) -> None:
        self.overlays.reveal(self.overlays.label)
        self._work_began()
