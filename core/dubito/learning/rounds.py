"""Making a model version: train within a time budget, check, and promote unless worse."""

import logging
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean
from time import monotonic

from dubito.errors import DubitoError
from dubito.learning.events import Activity, Event, Unreadable, VersionMade, Working
from dubito.learning.promotion import FEWEST_TUNE_LABELS, judge
from dubito.learning.scoring import Scorer
from dubito.learning.task import Model, Task, Trainer
from dubito.metrics.masks import standard_error
from dubito.steps import Clock, Steps
from dubito.study.labels import LabelInForce
from dubito.study.records import Figures, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, Outcome, Split

MOST_CHECKED = 24
"""A round checks on at most this many labels of a split, taken in a fixed random order."""

_log = logging.getLogger(__name__)


class Rounds:
    def __init__(
        self,
        study: Study,
        task: Task,
        scorer: Scorer,
        emit: Callable[[Event], None],
        clock: Clock = monotonic,
    ) -> None:
        self._clock = clock
        self._study = study
        self._task = task
        self._scorer = scorer
        self._emit = emit
        self._trainer: Trainer | None = None
        self._channels = 0
        self._learned_from: set[int] = set()
        self._incumbent_results: dict[int, float] = {}
        """On tune labels, by revision."""

    def forget(self) -> None:
        """Drop what is in memory, so that the next round starts from a stored version."""
        self._trainer = None
        self._incumbent_results = {}

    def run(self, seconds: float) -> Steps[Version]:
        newest_revision_id = self._study.labels.newest_id()
        figures = Figures(self._study.items.counts().labelled, 0)
        self._emit(Working(Activity.TRAINING, 0))
        trainer = self._resumed_trainer()
        taken, problems = yield from trainer.take(self._study.labels.in_force(Split.TRAIN))
        for problem in problems:
            self._emit(Unreadable(problem))
        if not taken:
            raise DubitoError("None of the labelled images can be read. Were they moved?")
        self._learned_from |= taken
        spent = 0.0
        while spent < seconds:
            began = self._clock()
            trainer.step()
            spent += self._clock() - began
            self._emit(Working(Activity.TRAINING, min(1, spent / seconds)))
            yield

        candidate = trainer.candidate()
        outcome, figures, results = yield from self._check(
            candidate, replace(figures, train_seconds=spent)
        )
        version = self._study.versions.add(
            candidate.weights(),
            candidate.recipe,
            outcome,
            figures,
            self._learned_from,
            newest_revision_id,
        )
        if outcome is not Outcome.REJECTED:
            self._scorer.use(version.id, candidate)
            self._incumbent_results = results
        self._emit(VersionMade(version))
        return version

    def _resumed_trainer(self) -> Trainer:
        channels = self._study.catalogue.most_channels()
        if self._trainer is None or channels != self._channels:
            start, self._learned_from = self._latest_readable()
            seed = self._study.settings.seed + 1000 * len(self._study.versions.all())
            self._trainer, self._channels = self._task.trainer(start, seed), channels
        return self._trainer

    def _latest_readable(self) -> tuple[Model | None, set[int]]:
        """The version to go on from or, if its file is damaged, the nearest one before it."""
        training_id = self._study.versions.standing().training_id or 0
        for version in reversed(self._study.versions.all()):
            if version.id <= training_id:
                try:
                    return self._task.restore(version), self._study.versions.learned_from(
                        version.id
                    )
                except DubitoError as error:
                    _log.warning("%s", error)
        return None, set()

    def _check(
        self, candidate: Model, figures: Figures
    ) -> Steps[tuple[Outcome, Figures, dict[int, float]]]:
        tune = self._study.labels.in_force(Split.TUNE)[:MOST_CHECKED]
        try:
            incumbent = self._scorer.model()
        except DubitoError:
            incumbent = None  # Its file is damaged, so any candidate is better.
        results: dict[int, float] = {}
        if incumbent is not None and len(tune) >= FEWEST_TUNE_LABELS:
            unknown = [label for label in tune if label.revision_id not in self._incumbent_results]
            self._incumbent_results |= yield from self._results(incumbent, unknown)
            results = yield from self._results(candidate, tune)
        shared = [key for key in results if key in self._incumbent_results]
        outcome, gain = judge(
            [results[key] for key in shared], [self._incumbent_results[key] for key in shared]
        )
        figures = replace(figures, tune_count=len(shared), tune_gain=gain)
        if outcome is not Outcome.REJECTED:
            audit = self._study.labels.in_force(Split.AUDIT, reportable=True)[:MOST_CHECKED]
            if values := list((yield from self._results(candidate, audit)).values()):
                figures = replace(
                    figures,
                    audit_count=len(values),
                    audit_accepted=sum(label.origin == Origin.ACCEPTED for label in audit),
                    audit_mean=fmean(values),
                    audit_error=standard_error(values),
                )
        return outcome, figures, results

    def _results(self, model: Model, labels: list[LabelInForce]) -> Steps[dict[int, float]]:
        results = {}
        for done, label in enumerate(labels):
            self._emit(Working(Activity.CHECKING, done / len(labels)))
            item = self._study.items.get(label.item_id)
            if prediction := (yield from self._scorer.predict(model, item)):
                results[label.revision_id] = self._task.quality(prediction, label.revision_id)
        return results
