"""The item in hand, whatever the task: its unsaved work, and the time spent on it."""

from collections.abc import Callable
from time import monotonic
from typing import Protocol

from PySide6.QtCore import QObject, Signal

from dubito.errors import StorageError
from dubito.learning.events import Predicted
from dubito.study.records import Item, Revision
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin

SETTLE_SECONDS = 0.35
"""A prediction that appeared more recently than this cannot have been looked at."""
JUST_APPEARED = "This prediction has only just appeared. Look at it, then accept it."
_LONGEST_PAUSE_SECONDS = 60
"""A longer gap between gestures is not counted as time spent."""


def has_settled(appeared_at: float) -> bool:
    return monotonic() - appeared_at >= SETTLE_SECONDS


class _Timed(Protocol):
    seconds: float


class Editor(QObject):
    changed = Signal()
    """Anything but the pixels under a moving brush."""

    def __init__(self, study: Study) -> None:
        super().__init__()
        self._study = study
        self.unsaved: str | None = None
        """Why the last gesture is not on disk."""
        self._active_at = monotonic()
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
        self._seen_ids: set[int] = set()
        """Items whose prediction has shown, which blind mode cannot take back."""

    @property
    def is_blind(self) -> bool:
        if (item := self.item) is None:
            return False
        return item.is_second_opinion or (self.hides_predictions and item.revision_id is None)

    @property
    def is_unfamiliar(self) -> bool:
        """By its latest prediction, or else by its stored score."""
        if self.item is not None and self._latest and self._latest.item_id == self.item.id:
            return bool(self._latest.prediction.score.unfamiliar)
        return self.item is not None and self.item.unfamiliar

    @property
    def item(self) -> Item | None:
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

    def on_prediction(self, predicted: Predicted) -> None:
        if self.item is not None and predicted.item_id == self.item.id:
            self._latest = predicted
        self.show_prediction(predicted)

    def require_saved(self) -> None:
        if self.unsaved:
            self._save()
        if self.unsaved:
            raise StorageError(self.unsaved)

    def withdraw(self, rater: str) -> None:
        if self.item is not None:
            self._study.labels.withdraw(self.item.id, rater)
            self._close_item()

    def _save(self) -> None:
        raise NotImplementedError

    def _close_item(self) -> None:
        """Of an item whose draft has become its label."""
        raise NotImplementedError

    def _find_revision(self) -> None:
        self.revision = self.imported = None
        self.has_compared = False
        if (item := self.item) is None or (current_id := item.current_id) is None:
            return
        current = self._study.labels.revisions([current_id])[current_id]
        if item.revision_id:
            self.revision = current
        elif not (item.is_blind or self.hides_predictions):
            self.imported = current
        if self.imported or (self.revision and current.origin in UNREVIEWED):
            self._seen_ids.add(item.id)

    @property
    def _owes_to_model(self) -> bool:
        """Whether the answer that it opened with is a model's, or began as one."""
        earlier = self.revision or self.imported
        return earlier is not None and earlier.origin in (Origin.ACCEPTED, *UNREVIEWED)

    @property
    def _amends(self) -> bool:
        if self.item is None or self.item.is_second_opinion:
            return False
        return self.revision is not None and self.revision.origin not in UNREVIEWED

    def _store(self, write: Callable[[], None]) -> None:
        try:
            write()
            self.unsaved = None
        except StorageError as error:
            self.unsaved = str(error)
        self.changed.emit()

    def _count_time(self, opened: _Timed) -> None:
        now = monotonic()
        opened.seconds += min(now - self._active_at, _LONGEST_PAUSE_SECONDS)
        self._active_at = now
