"""The line above the image, which always says what to do next."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy, QToolButton

from dubito.editing.draft import Draft
from dubito.editing.raster import classes_in
from dubito.learning.events import Activity
from dubito.learning.readiness import unknown_classes
from dubito.study.items import Counts
from dubito.study.links import BrokenLinks
from dubito.study.records import Item
from dubito.study.study import Study
from dubito.study.vocabulary import Choice, Split
from dubito_app import look
from dubito_app.window.actions import Actions
from dubito_app.window.editor import Editor
from dubito_app.window.learner import Learner

_WHY_CHOSEN: dict[Choice | None, str] = {
    Choice.DOUBT: "Chosen from among the model’s least sure. ",
    Choice.COVERAGE: "Typical of images that the model needs more of. ",
}


@dataclass(frozen=True)
class Advice:
    text: str
    action: str | None = None
    urgent: bool = False


def trouble(
    study: Study, editor: Editor, learner: Learner, unreadable: str | None, broken: BrokenLinks
) -> Advice | None:
    if editor.unsaved:
        return Advice(f"Your last stroke is not saved yet. {editor.unsaved}", urgent=True)
    if unreadable:
        return Advice(
            f"This image cannot be shown. {unreadable}", "relink" if broken else "skip", urgent=True
        )
    if not study.writable:
        return Advice(
            "For viewing only: this study is open in another window, or its folder is read-only.",
            urgent=True,
        )
    if (failure := learner.failure) and not broken:
        then = (
            "It will try again by itself."
            if failure.will_retry
            else "It tries again at your next label."
        )
        return Advice(
            f"{failure.message} {then} Your labels are safe, and you can go on labelling.",
            None if failure.will_retry else "train",
            urgent=True,
        )
    if broken and not (editor.draft and editor.draft.touched):
        count = len(broken.missing) + len(broken.changed)
        return Advice(
            f"Images that are missing or have changed: {count:,}. The model leaves them out.",
            "relink",
            urgent=True,
        )
    return None


def next_step(study: Study, editor: Editor, learner: Learner, counts: Counts) -> Advice:
    draft, item = editor.draft, editor.item
    if not counts.items:
        return Advice("This study has no images yet. Drop a folder on this window.", "add_folder")
    if draft is None or item is None:
        if counts.labelled + counts.skipped == counts.items:
            return Advice(
                "Every item is labelled or skipped. You can export the labels now.", "export"
            )
        return Advice(
            "There is nothing more in this list. Change its filters, or try the other queue."
        )
    if _needs_scale(study, item) and not counts.labelled and not draft.touched:
        return Advice(
            "This image states no scale, so the model may see it too large or too small. "
            "Give it one before you label.",
            "scale",
        )
    if editor.newer is not None and not draft.amends_whole_label:
        return Advice(
            "The model has another prediction now. It waits, so nothing moves under the brush.",
            "newer",
        )
    if draft.amends_whole_label:
        model = " The white outline is the model’s opinion." if draft.proposal else ""
        return Advice(f"This item is labelled. To amend it, paint and press Enter.{model}")
    if draft.amends_label and draft.proposal:
        return Advice(
            "This item is labelled in part. Shift+Enter keeps it so, with any new strokes. "
            "Enter also accepts the prediction for the rest."
        )
    if draft.proposal and (words := _untaught(study, draft, learner)):
        return Advice(f"{words} Paint a few of each class, and the rest will follow.")
    if editor.proposals.preview is not None and item.query is not Choice.RANDOM:
        return Advice(
            "The outline follows your strokes. Paint where it is wrong. Enter accepts it all, "
            "and Shift+Enter submits only your strokes."
        )
    if draft.proposal is not None:
        return Advice(_about_prediction(item))
    if learner.active_id is not None:
        return Advice("The prediction is on its way.")
    return _before_any_model(study, learner, counts)


def _needs_scale(study: Study, item: Item) -> bool:
    """A large photograph is likely to be at another power than a preset expects."""
    is_photograph = item.image.grid is not None and study.settings.working_mpp is not None
    return item.image.mpp_x is None and (item.image.kind == "slide" or is_photograph)


def _untaught(study: Study, draft: Draft, learner: Learner) -> str:
    words = unknown_classes(learner.active, study.classes) if learner.active else ""
    if words and draft.touched:
        painted = classes_in(draft.strokes)
        lacking = [c.name for c in study.classes if c.id not in painted]
        return f"The model has seen no “{lacking[0]}” yet." if lacking else ""
    return words


def _about_prediction(item: Item) -> str:
    if item.query is Choice.RANDOM:
        return (
            "A random check, which measures the model and does not teach it. Correct all of the "
            "outline, then press Enter. Strokes alone measure nothing."
        )
    if item.split != Split.TRAIN:
        return (
            "Correct the outline and press Enter. This item is held out, so "
            "the model will not learn from it."
        )
    return (
        _WHY_CHOSEN.get(item.query, "")
        + "Correct the outline and press Enter to accept it. If it is still poor, paint a few "
        "strokes and press Shift+Enter."
    )


def _before_any_model(study: Study, learner: Learner, counts: Counts) -> Advice:
    if not counts.labelled:
        first = (
            f"“{study.classes[0].name}” (key 1)"
            if len(study.classes) == 1
            else "each class (keys 1, 2, …)"
        )
        return Advice(
            f"Teach the model: paint a few strokes on {first} and a few on the background "
            "(key 0), and the rest follows. Then press Enter."
        )
    if learner.working.activity is Activity.WAITING:
        return Advice(learner.working.detail)
    if learner.working.activity is Activity.PAUSED:
        return Advice("Learning is paused, so there is no prediction yet.")
    return Advice(
        "The model is learning from your strokes. Its first prediction takes a few seconds."
    )


class Banner(QFrame):
    """Its height is fixed, so that new words never move the image under the brush."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._actions = actions
        self.advice: Advice | None = None
        self._words = look.label(wrap=True)
        self._words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._button = QToolButton()
        self._button.setProperty("role", "button")
        self._button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        layout = look.row(self._words, self._button)
        layout.setContentsMargins(12, 2, 8, 2)
        self.setLayout(layout)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 16)

    def advise(self, advice: Advice) -> None:
        if advice == self.advice:
            return
        self.advice = advice
        self._words.setText(advice.text)
        self._words.setToolTip(look.tooltip(advice.text))
        for action in self._button.actions():
            self._button.removeAction(action)
        if advice.action:
            self._button.setDefaultAction(self._actions[advice.action])
        self._button.setVisible(advice.action is not None)
        self.setProperty("urgent", advice.urgent)
        self.style().polish(self)
