"""The item in hand, whatever the task: what its rater may see, and its label's provenance."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

import numpy as np

from dubito.editing.findings import Findings, Presence, having
from dubito.errors import DubitoError, StorageError
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.service.labelling import answers
from dubito.service.labelling.history import ItemHistory
from dubito.service.labelling.listeners import Listeners
from dubito.service.session import Session
from dubito.service.team import conversation
from dubito.study.labels.stored_drafts import DraftKey, StoredWork
from dubito.study.records import Item, LabelSubmission, Revision, Spot
from dubito.study.vocabulary import UNREVIEWED, Origin, Status, TeamRole

SETTLE_SECONDS = 0.35
"""A prediction that appeared more recently than this cannot have been looked at."""
JUST_APPEARED = "This prediction has only just appeared. Look at it, then accept it."
CLOSED_CHECK = (
    "This is your answer to a check. It cannot be changed, because you have since seen the model’s "
    "outline of this item."
)
ANOTHERS_LABEL = "Only a reviewer may change another person’s label. You can ask about it."
_MAX_PAUSE_SECONDS = 60
"""A longer gap between gestures is not counted as time spent."""


def has_settled(appeared_at: float) -> bool:
    return monotonic() - appeared_at >= SETTLE_SECONDS


def began_as_model(label: Revision | LabelSubmission | None) -> bool:
    return label is not None and label.origin in (Origin.ACCEPTED, *UNREVIEWED)


class _Opened(Protocol):
    item: Item
    work: StoredWork
    seconds: float


@dataclass(frozen=True)
class CopiedLabel:
    marks: np.ndarray | Findings
    objects: np.ndarray | None
    level0: Rect
    """Of the item that it comes from."""
    made: Revision | LabelSubmission | None
    """How that item got it."""


class UncomparedError(DubitoError):
    """Raters disagree on the item, and whoever would settle it has not seen both sides."""


class Editor:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.changed: Listeners[[]] = Listeners()
        """Anything but the pixels under a moving brush."""
        self.unsaved: str | None = None
        """Why the last gesture is not on disk."""
        self._active_at = self._opened_at = monotonic()
        self.revision: Revision | None = None
        """Of the label in force."""
        self.imported: Revision | None = None
        """Of the answer from a file that shows in place of a prediction."""
        self.has_compared = False
        """Whether the raters' labels of this item have been shown side by side."""
        self.hides_predictions = False
        self._latest: Predicted | None = None
        self.blind_feedback = ""
        """How the last answer stands to the prediction that was hidden."""
        self.has_overruled = False
        """Whether the last answer took the place of one that was accepted under a guarantee."""
        self._seen_ids: set[int] = set()
        """Items whose prediction has shown, which blind mode cannot take back."""
        self.is_submitting = False
        """While it is, the draft must not be changed or left."""
        self._submitted: CopiedLabel | None = None

    @property
    def is_blind(self) -> bool:
        if (item := self.item) is None:
            return False
        return item.is_blind or (self.hides_predictions and item.revision_id is None)

    @property
    def is_closed_check(self) -> bool:
        """Whether it is a crop that was answered, and can no longer be amended blind."""
        item = self.item
        return bool(item and item.crop and item.id in self._seen_ids)

    def note_seen(self, item_id: int) -> None:
        """The model's outline of its answered checks has been shown. An open one stays blind."""
        if (item := self.item) and item.id == item_id and item.check and not item.check.answer_id:
            return
        self._seen_ids.add(item_id)
        self.changed.emit()

    def note_listed(self, item_ids: Iterable[int]) -> None:
        """A list has shown the model's answers for these, none of which is a check that waits."""
        self._seen_ids.update(item_ids)

    @property
    def is_unfamiliar(self) -> bool:
        """By its latest prediction, or else by its stored score."""
        if self.item is not None and self._latest and self._latest.item_id == self.item.id:
            return bool(self._latest.prediction.score.unfamiliar)
        return self.item is not None and self.item.unfamiliar

    @property
    def item(self) -> Item | None:
        return self._in_hand.item if self._in_hand else None

    @property
    def is_anothers(self) -> bool:
        """Whether its label is another member's, which only a reviewer may change."""
        member, revision = self._session.member, self.revision
        if member is None or revision is None or self._session.may(TeamRole.REVIEWER):
            return False
        is_own = revision.rater == member.name or revision.origin in UNREVIEWED
        return not (is_own or self.touched)  # Work that was begun before it can be submitted.

    @property
    def can_review(self) -> bool:
        """Whether a reviewer has another person's label on screen, as it is stored."""
        member, item = self._session.member, self.item
        if member is None or item is None or self.revision is None or self.touched:
            return False
        is_persons = self.revision.rater != member.name and self.revision.origin not in UNREVIEWED
        return member.may_review and is_persons and not (item.check or item.is_second_opinion)

    @property
    def _in_hand(self) -> _Opened | None:
        raise NotImplementedError

    @property
    def touched(self) -> bool:
        raise NotImplementedError

    @property
    def has_prediction(self) -> bool:
        raise NotImplementedError

    def open(self, item: Item | None, ready: Predicted | None = None) -> None:
        """Raises StorageError, and stays where it is, if work on the last item is not on disk."""
        raise NotImplementedError

    def show_prediction(self, predicted: Predicted) -> None:
        raise NotImplementedError

    @property
    def is_answered_alone(self) -> bool:
        """Whether it has or awaits a blind answer, which is neither copied nor a copy."""
        item = self.item
        return bool(item and (item.check or item.is_blind or item.defers_check))

    def label_to_copy(self) -> CopiedLabel | None:
        """Just after an answer: the label that was submitted, or that stayed as it was."""
        raise NotImplementedError

    def paste(self, label: CopiedLabel) -> None:
        """In place of all that the draft holds, as one gesture."""
        self.require_may_paste(label)
        if self.item is not None:
            self._seen_ids.add(self.item.id)  # The copy may owe something to a model.
            self._paste(label)

    def require_may_paste(self, label: CopiedLabel) -> None:
        if (item := self.item) is None:
            return
        if self.is_answered_alone:
            raise DubitoError("This slice is to be answered blind, from the image alone.")
        if item.level0 != label.level0:
            raise DubitoError("This slice has another size.")
        if item.status is Status.UNUSABLE:
            raise DubitoError("This slice is marked as unusable.")
        if self.is_anothers:
            raise DubitoError(ANOTHERS_LABEL)
        if item.is_held:
            raise DubitoError(f"“{item.second_rater}” has begun a second opinion on this slice.")

    def on_prediction(self, predicted: Predicted) -> None:
        if self.item is not None and predicted.item_id == self.item.id:
            self._latest = predicted
        self.show_prediction(predicted)

    def require_saved(self) -> None:
        if self.unsaved:
            self._save()
        if self.unsaved:
            raise StorageError(self.unsaved)

    def history(self) -> ItemHistory | None:
        """For showing to the rater, who may then settle a disagreement. A blind answer has none."""
        if self.item is None or self.item.is_second_opinion or self.item.check:
            return None
        self.require_saved()
        self.has_compared = True
        return ItemHistory(self._session, self.item.id, self.is_blind)

    @property
    def can_withdraw(self) -> bool:
        item = self.item
        is_free = item is not None and not (item.is_second_opinion or item.is_held or item.check)
        return bool(item and item.current_id and is_free) and not self.is_anothers

    def withdraw(self, rater: str) -> None:
        if (opened := self._in_hand) is not None and self.can_withdraw:
            answers.withdraw_label(self._session, opened.item.id, rater, opened.work.newest_id)
            self._close_item()

    def approve(self, rater: str) -> None:
        if self.revision is not None and self.can_review:
            if not has_settled(self._opened_at):
                raise DubitoError("Look at the label first.")
            conversation.approve(self._session, self.revision.item_id, self.revision.id, rater)

    def send_back(self, note: str, spot: Spot | None, rater: str) -> None:
        if (label := self.revision) is not None and self.can_review:
            conversation.send_back(self._session, label.item_id, label.id, rater, note, spot)

    def put_aside(self, status: Status, rater: str, comment: str = "") -> None:
        self.remark(answers.Remark(status=status, comment=comment), rater)

    def remark(self, remark: answers.Remark, rater: str) -> None:
        """Skip the item, ask about it, find it unusable, or put it back."""
        self.require_saved()
        if (opened := self._in_hand) is None:
            return
        item = opened.item
        if item.crop and remark.status is Status.UNUSABLE:
            self._require_answerable(item, as_shown=False)
        key, newest_id = DraftKey.of(item), opened.work.newest_id
        answers.put_aside(self._session, key, remark, rater, item.check, newest_id)

    def _as_opened(self, item: Item | None) -> Item | None:
        """A check begins afresh, whatever was shown of its item before."""
        if item is not None and item.check and not (item.check.answer_id or item.check.is_unusable):
            self._seen_ids.discard(item.id)
        return item and item.as_check()

    def _paste(self, label: CopiedLabel) -> None:
        raise NotImplementedError

    def _save(self) -> None:
        raise NotImplementedError

    def _close_item(self) -> None:
        """Of an item whose draft has become its label."""
        raise NotImplementedError

    def _find_revision(self) -> None:
        self.revision = self.imported = None
        self.has_compared, self._opened_at = False, monotonic()
        if (opened := self._in_hand) is None:
            return
        item = opened.item
        if (stored := opened.work.labels.get(item.current_id or 0)) is None:
            return
        current = stored.revision
        if item.revision_id:
            self.revision = current
        elif not (item.is_blind or self.hides_predictions):
            self.imported = current
        if self.imported or (self.revision and current.origin in UNREVIEWED):
            self._seen_ids.add(item.id)

    def _require_answerable(self, item: Item, as_shown: bool) -> None:
        """A disagreement is settled only after a look at both sides.

        It is never settled by taking the item `as_shown`, with no change.
        """
        if self.is_closed_check:
            raise DubitoError(CLOSED_CHECK)
        if self.is_anothers:
            raise DubitoError(ANOTHERS_LABEL)
        if item.is_held:
            raise DubitoError(f"“{item.second_rater}” has begun a second opinion on this item.")
        may_settle = self._session.may(TeamRole.REVIEWER)
        is_compared = self.has_compared and (self.touched or not as_shown)
        if item.is_disputed and may_settle and not is_compared:
            self.require_saved()
            raise UncomparedError("Raters disagree on this item. Compare their labels first.")

    def _submission(
        self,
        opened: _Opened,
        marks: np.ndarray | Findings,
        rater: str,
        *,
        accepts_prediction: bool,
        version_id: int | None,
        shows_predictions: bool = True,
    ) -> LabelSubmission:
        """A label with its provenance, which decides what it may train and measure.

        What began as a model's answer stays a model's, however often it is amended.
        """
        self._count_time(opened)
        item, earlier = opened.item, self.revision or self.imported
        self.has_overruled = earlier is not None and earlier.origin is Origin.MODEL
        has_reviewed_label = self.revision is not None and self.revision.origin not in UNREVIEWED
        is_unsure = not isinstance(marks, np.ndarray) and len(
            having(marks, Presence.UNSURE)
        ) == len(marks)
        stands_beside = item.crop or (is_unsure and opened.work.is_labelled)
        return LabelSubmission(
            marks,
            rater,
            origin=Origin.ACCEPTED
            if accepts_prediction or began_as_model(earlier)
            else Origin.DRAWN,
            choice=item.choice,
            version_id=version_id,
            prediction_shown=shows_predictions and item.id in self._seen_ids,
            seconds=opened.seconds,
            amends=has_reviewed_label and not item.is_second_opinion,
            check_number=item.check.number if item.check and stands_beside else None,
        )

    def _store(self, write: Callable[[], None]) -> None:
        try:
            write()
            self.unsaved = None
        except StorageError as error:
            self.unsaved = str(error)
        self.changed.emit()

    def _count_time(self, opened: _Opened) -> None:
        now = monotonic()
        opened.seconds += min(now - self._active_at, _MAX_PAUSE_SECONDS)
        self._active_at = now
