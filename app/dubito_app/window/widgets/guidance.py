"""The line above the image, which always says what to do next."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QSizePolicy, QToolButton

from dubito.service.images import BrokenLinks, scale_text
from dubito.service.labelling.editor import CLOSED_CHECK, Editor
from dubito.service.query_text import why_chosen
from dubito.service.queues import ItemCounts
from dubito.service.session import Session
from dubito.study.records import Item, StoredImage
from dubito.study.vocabulary import Origin, SelectionReason, Status, View
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.team import notices
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.window.widgets.advice import Advice

_IF_EMPTY = {
    View.CHECKS: Advice("No spot check is waiting. See where the guarantee stands.", "guarantee"),
    View.RANDOM_CHECKS: Advice("No random check is waiting. See how the model fares.", "trust"),
    View.SUSPECTS: Advice(
        "The model disputes no label here. Dubito can look through them again.", "suspects"
    ),
    View.QUESTIONS: Advice("No question is waiting. Choose another list, or the other queue."),
    View.SECOND: Advice(
        "Nothing here was labelled only by others. Are you working under your own name?", "rater"
    ),
    View.DISPUTES: Advice("No disagreement is left to settle.", "agreement"),
    View.TO_APPROVE: Advice("No label is waiting for approval."),
    View.SENT_BACK: Advice("No label that was sent back is waiting to be amended."),
}


UNFAMILIAR = Advice(
    "This image is unfamiliar to the model, so do not go by its confidence. Check all of its "
    "answer, then press Enter.",
    urgent=True,
)
NO_IMAGES = Advice("This study has no images yet. Drop a folder on this window.", "add_folder")


def with_reason(item: Item, words: str) -> str:
    """After the line that says why the Label queue chose the item, if it did."""
    reason = why_chosen(item) if item.revision_id is None else None
    return f"{reason.line} {words}" if reason else words


def unsaved(editor: Editor) -> Advice | None:
    words = f"Your last change is not saved yet. {editor.unsaved}"
    return Advice(words, urgent=True) if editor.unsaved else None


def trouble(
    session: Session, loop_bridge: LoopBridge, unreadable: str | None, broken: BrokenLinks | None
) -> Advice | None:
    if advice := notices.on_link(session):
        return advice
    if unreadable:
        return Advice(
            f"This image cannot be shown. {unreadable}", "relink" if broken else "skip", urgent=True
        )
    if not session.writable:
        return Advice(
            "For viewing only: this study is open in another window, or its folder is read-only.",
            urgent=True,
        )
    if (failure := loop_bridge.runner.failure) and not broken:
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
    if broken:
        count = len(broken.missing) + len(broken.changed)
        return Advice(
            f"Images that are missing or have changed: {count:,}. The model leaves them out.",
            "relink",
            urgent=True,
        )
    return None


def before_the_task(
    session: Session, editor: Editor, counts: ItemCounts, view: View
) -> Advice | None:
    """What comes before any advice on labelling."""
    item = editor.item
    if not counts.items:
        return NO_IMAGES
    if item is None and view in _IF_EMPTY:
        return _IF_EMPTY[view]
    if item is None:
        if session.member and counts.labelled + counts.skipped < counts.items:
            return Advice("Nothing in this list is waiting for you. New work appears by itself.")
        if session.is_remote:
            return Advice("Every item is labelled or skipped.")
        if counts.labelled + counts.skipped == counts.items:
            return Advice(
                "Every item is labelled or skipped. You can export the labels now.", "export"
            )
        return Advice(
            "There is nothing more in this list. Change its filters, or try the other queue."
        )
    if editor.is_closed_check:
        return Advice(CLOSED_CHECK)
    if item.check and item.check.is_unusable and not editor.touched:
        return Advice("This frame was found unusable. If you answer it, it is used after all.")
    if advice := notices.on_item(session, editor):
        return advice
    is_first = not (counts.labelled or editor.touched or session.is_remote)
    if is_first and (advice := _on_scale(session, item)):
        return advice
    if item.status is Status.REFERRED:
        return Advice(f"A question for a pathologist: “{item.comment}”", "put_back", urgent=True)
    if item.status is Status.UNUSABLE and not editor.touched:
        reason = f": “{item.comment}”" if item.comment else ""
        return Advice(
            f"Found unusable{reason}. If you answer it, it is used after all.", "put_back"
        )
    if item.is_held:
        return Advice(
            f"“{item.second_rater}” has begun a second opinion on this item. It cannot be changed "
            "until that is submitted or undone, under their name.",
            urgent=True,
        )
    if item.defers_check:
        return Advice(
            "This is not a check, but a whole item that you left unfinished. Finish and submit it. "
            "Its check comes afterwards, with the model hidden.",
            urgent=True,
        )
    if item.comment and item.status is Status.OPEN and not item.is_second_opinion:
        return Advice(f"A reply about this item: “{item.comment}”", "history")
    if item.is_disputed and not (editor.touched and editor.has_compared):
        return Advice(
            f"Raters disagree on this item. The label of “{item.rater}” stands until it is "
            "settled. Compare them in its history to settle it.",
            "history",
            urgent=True,
        )
    if editor.touched or editor.is_blind or editor.imported:
        return None
    warning = UNFAMILIAR if editor.is_unfamiliar and item.revision_id is None else None
    if item.suspected is not None:
        named = " + ".join(f"“{c.name}”" for c in session.classes if c.id in item.suspected)
        opinion = (
            "draws it otherwise"
            if session.settings.spec.has_outlines
            else f"says {named or 'there is no finding'}"
        )
        return Advice(
            f"A model that never saw this label {opinion}. Amend it, or press Enter if it is "
            "right.",
            urgent=True,
        )
    if (
        item.origin is Origin.MODEL
        and editor.revision
        and editor.revision.choice is SelectionReason.IMPORT
    ):
        return Advice(
            "This is a model’s answer, from an imported file. Nobody has checked it, and no "
            "guarantee of this study covers it. You can overrule it."
        )
    if item.origin is Origin.MODEL:
        return Advice(
            "This is the model’s answer, accepted under a guarantee. You can overrule it."
        )
    return warning


def on_doubtful_scale(image: StoredImage) -> Advice | None:
    doubt = scale_text.doubt(image.scale)
    return Advice(doubt, "scale", urgent=image.scale.is_doubtful) if doubt else None


def _on_scale(session: Session, item: Item) -> Advice | None:
    image = item.image
    if advice := on_doubtful_scale(image):
        return advice
    # A large photograph is likely to be at another power than a preset expects.
    is_photograph = image.grid is not None and session.settings.working_mpp is not None
    if image.mpp_x or image.scale.is_estimated or not (image.kind == "slide" or is_photograph):
        return None
    return Advice(
        "This image states no scale, so the model may see it too large or too small. "
        "Give it one before you label.",
        "scale",
    )


class Banner(QFrame):
    """Its height is fixed, so that new words never move the image under the brush."""

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._actions = actions
        self.advice: Advice | None = None
        self._words = theme.label(wrap=True)
        self._words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._button = QToolButton()
        self._button.setProperty("role", "button")
        self._button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        layout = self._layout = theme.row(self._words, self._button)
        layout.setContentsMargins(12, 2, 8, 2)
        self.setLayout(layout)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 16)

    def grow_with_words(self) -> None:
        """For a narrow place beside the image."""
        self.setMinimumHeight(0)
        self.setMaximumHeight(7 * self.fontMetrics().lineSpacing())
        self._words.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        self._words.setWordWrap(True)
        self._layout.setDirection(QBoxLayout.Direction.TopToBottom)

    def advise(self, advice: Advice) -> None:
        if advice == self.advice:
            return
        self.advice = advice
        self._words.setText(self._actions.in_own_keys(PRIVACY_MODE.masked(advice.text)))
        self._words.setToolTip(theme.tooltip(self._words.text()))
        for earlier in self._button.actions():
            self._button.removeAction(earlier)
        action = self._actions[advice.action] if advice.action else None
        if action is not None:
            self._button.setDefaultAction(action)
        self._button.setVisible(action is not None and action.isVisible())
        self.setProperty("urgent", advice.urgent)
        self.style().polish(self)
