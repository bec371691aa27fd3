"""The version in use against the audit sample, for any task."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dubito.errors import DubitoError, UnreadableFileError
from dubito.evaluation.audit_text import left_out_note, next_step, sample_notes
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.task import by_item, each_prediction
from dubito.steps import Progress
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome, Split


class Audit:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.sample = study.checks.sample(Split.AUDIT)
        if not self.sample.labels and study.versions.active():
            why = left_out_note(self.sample, Split.AUDIT) or [
                "No test item has a label that was imported or given blind."
            ]
            step = next_step(study, self.sample) or "Add more images."
            raise DubitoError(f"There is nothing to measure on. {why[0]} {step}")
        self.version, self._task, self.model = model_in_use(study)
        self.caveats: Counter[str] = Counter()
        """How many of the sample's labels each remark is true of."""

    def pairs(self, progress: Progress) -> Iterator[tuple[CurrentLabel, Any]]:
        """Each label with the prediction for its whole item."""
        labels = by_item(self.sample.labels)
        found = each_prediction(self._study, self._task, self.model, labels)
        measured = 0
        for done, (item, prediction) in enumerate(filter(None, found)):
            if not progress(done, len(labels)):
                raise DubitoError("Stopped before all the test items were measured.")
            for label in labels[item.id]:
                if isinstance(prediction, UnreadableFileError):
                    self.caveats["could not be read, and are left out"] += 1
                    continue
                nameless = "have no patient id, so their patient may also have taught the model"
                self.caveats[nameless] += not item.by_patient
                measured += 1
                yield label, prediction
        if not measured:
            raise DubitoError("None of the test images can be read. Were they moved?")

    def notes(self) -> list[str]:
        labels = self.sample.labels
        of_all = f"of {len(labels)} {'checks' if any(k.is_crop for k in labels) else 'test items'}"
        notes = sample_notes(self.sample)
        notes += left_out_note(self._study.checks.sample(Split.TUNE), Split.TUNE)
        notes += [f"{n} {of_all} {text}." for text, n in self.caveats.items() if n]
        if self._study.versions.first().outcome is Outcome.FROM_FILE:
            notes.append(
                "The model came from another study, which must not have held these patients."
            )
        return notes
