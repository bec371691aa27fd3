"""An open segmentation study: the brush, the overlays, and the quick fit."""

from functools import partial

from dubito.learning.pace import Pace
from dubito.study.study import Study
from dubito_app.window.actions import Actions
from dubito_app.window.guidance import Advice
from dubito_app.window.preferences import Preferences
from dubito_app.window.segment import guidance
from dubito_app.window.segment.class_panel import ClassPanel
from dubito_app.window.segment.coverage import Coverage
from dubito_app.window.segment.editor import MaskEditor
from dubito_app.window.segment.overlay_panel import OverlayPanel
from dubito_app.window.segment.quick_fit import StrokeFollower
from dubito_app.window.segment.stage import BrushStage
from dubito_app.window.segment.transfers import MaskTransfers
from dubito_app.window.workspace import Workspace


class MaskWorkspace(Workspace):
    editor: MaskEditor
    transfers: MaskTransfers

    def __init__(
        self, study: Study, actions: Actions, preferences: Preferences, pace: Pace
    ) -> None:
        editor = MaskEditor(study)
        stage = BrushStage(study, editor, actions)
        super().__init__(study, actions, preferences, pace, editor, stage, MaskTransfers)
        self.quick_fit = StrokeFollower(
            editor, self.learner, preferences.quick_fit and study.writable
        )
        self.overlays = OverlayPanel(actions["hide"])
        self.coverage = Coverage(self, study, self.canvas, self.learner)
        stage.describe_outside = self.coverage.describe
        self.overlays.changed.connect(self.canvas.set_styles)
        self.canvas.field_chosen.connect(self.navigator.open_field)
        self.canvas.stroke_began.connect(self._stroke_began)
        self.items_changed.connect(self.coverage.refresh)
        actions.bind({"hide": self.overlays.announce, "heatmap": self.overlays.next_heatmap})
        if study.writable:
            actions["quick_fit"].setChecked(preferences.quick_fit)
            actions.bind(
                {
                    "quick_fit": self._switch_quick_fit,
                    "import_folder": self.transfers.ask_for_label_folder,
                    "undo": editor.undo,
                    "redo": editor.redo,
                    "rest_background": editor.mark_rest_as_background,
                    "newer": editor.use_newer,
                    "accept": self._accept,
                    "strokes": partial(self._submit, accept=False),
                }
            )
        self._lay_out(
            {"CLASSES": ClassPanel(study.classes, editor), "OVERLAYS": self.overlays}, 280
        )

    def _next_step(self) -> Advice:
        return guidance.next_step(self.study, self.editor, self.learner, self.counts)

    def _enable_own(self, editable: bool) -> None:
        draft, item = self.editor.draft, self.editor.item
        self.overlays.marks.setVisible(bool(item and item.image.grid and self.learner.active_id))
        self._actions.enable(
            undo=bool(draft and draft.applied),
            redo=bool(draft and draft.applied < len(draft.patches)),
            rest_background=editable,
            newer=self.editor.newer is not None,
            accept=editable,
            strokes=editable,
        )

    def _accept(self) -> None:
        if self.editor.accepting_uses_prediction() and self.overlays.reveal(
            self.overlays.prediction
        ):
            words = "This is the prediction that was hidden. Press Enter again to accept it."
            self.notify(words, urgent=True)
        else:
            self._submit(accept=True)

    def _submit(self, accept: bool) -> None:
        shown = self.overlays.prediction.visible.isChecked()
        self.answers.submit(lambda rater: self.editor.submit(accept, rater, shown))

    def _switch_quick_fit(self) -> None:
        self._preferences.quick_fit = self._actions["quick_fit"].isChecked()
        self.quick_fit.set_on(self._preferences.quick_fit)

    def _stroke_began(self) -> None:
        self.overlays.reveal(self.overlays.label)
        self._work_began()
