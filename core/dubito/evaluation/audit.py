"""The version in use against the audit split's labels, for any task."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.task import each_prediction
from dubito.steps import Progress
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome, Split, Status


class Audit:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._labels = {k.item_id: k for k in study.labels.in_force(Split.AUDIT, reportable=True)}
        if not self._labels and study.versions.active():
            raise DubitoError(
                "No audit item has a complete label that was imported or drawn at random, so there "
                "is nothing to measure on. Answer more of the Label queue, or import audit labels."
            )
        self.version, self._task, self.model = model_in_use(study)
        self.caveats: Counter[str] = Counter()
        """How many audit items each remark is true of."""

    def pairs(self, progress: Progress) -> Iterator[tuple[CurrentLabel, Any]]:
        """Each label with its prediction."""
        found = each_prediction(self._study, self._task, self.model, self._labels)
        measured = 0
        for done, (item, prediction) in enumerate(filter(None, found)):
            if not progress(done, len(self._labels)):
                raise DubitoError("Stopped before all the audit items were measured.")
            if isinstance(prediction, UnreadableFileError):
                self.caveats["could not be read, and are left out"] += 1
                continue
            label = self._labels[item.id]
            self.caveats["were corrected from a prediction, which flatters the model"] += (
                label.is_model_assisted
            )
            nameless = not item.by_patient
            self.caveats["have no patient id, so their patient may also be in training"] += nameless
            measured += 1
            yield label, prediction
        if not measured:
            raise DubitoError("None of the audit images can be read. Were they moved?")

    def notes(self) -> list[str]:
        count = len(self._labels)
        notes = [f"{n} of {count} audit items {text}." for text, n in self.caveats.items() if n]
        if others := len(self._study.queues.review(Filter(Status.LABELLED, Split.AUDIT))) - count:
            notes.append(
                f"{others} more were answered in review, in bulk or in part. They are left out, so "
                "those measured may be easier or harder than the rest."
            )
        if self._study.versions.first().outcome is Outcome.FROM_FILE:
            notes.append(
                "The model came from another study, which must not have held these patients."
            )
        return notes
