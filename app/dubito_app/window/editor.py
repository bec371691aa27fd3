"""The item in hand, whatever the task: its unsaved work, and the time spent on it."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import Any, Protocol

import numpy as np
from PySide6.QtCore import QObject, Signal

from dubito.editing.findings import Findings
from dubito.errors import StorageError
from dubito.learning.events import Predicted
from dubito.study.records import Answer, Item, Revision
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Choice, Origin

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
        self.hides_predictions = False
        self.afterword = ""
        """How the last answer stands to the prediction that was hidden."""
        self._seen_ids: set[int] = set()
        """Items whose prediction has shown, which blind mode cannot take back."""

    @property
    def is_blind(self) -> bool:
        return self.hides_predictions and self.item is not None and self.item.revision_id is None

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

    def offer(self, predicted: Predicted) -> None:
        raise NotImplementedError

    def require_saved(self) -> None:
        if self.unsaved:
            self._save()
        if self.unsaved:
            raise StorageError(self.unsaved)

    def withdraw(self, rater: str) -> None:
        if self.item is not None:
            self._study.labels.withdraw(self.item.id, rater)
            self._let_go()

    def _save(self) -> None:
        raise NotImplementedError

    def _let_go(self) -> None:
        """Of an item whose draft has become its label."""
        raise NotImplementedError

    def _find_revision(self) -> None:
        label_id = self.item.revision_id if self.item else None
        self.revision = self._study.labels.revisions([label_id])[label_id] if label_id else None

    def _answer(
        self, marks: np.ndarray | Findings, rater: str, origin: Origin, *more: Any
    ) -> Answer:
        """Amending another person's label is no opinion of one's own, and settles a dispute."""
        item, earlier = self.item, self.revision
        if item is None:
            raise ValueError("No item is in hand.")
        is_opinion = (
            earlier is None
            or earlier.origin in UNREVIEWED
            or (earlier.is_opinion and earlier.rater == rater.strip())
        )
        was_settled = earlier is not None and earlier.choice is Choice.SETTLED
        choice = (
            Choice.SETTLED if was_settled or (item.is_disputed and not is_opinion) else item.choice
        )
        return replace(Answer(marks, rater, origin, choice, *more), is_opinion=is_opinion)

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
