"""Making a model version: train within a time budget, check, and promote unless worse."""

import logging
from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from dubito.errors import DubitoError
from dubito.learning.events import Activity, Event, Unreadable, VersionMade, Working
from dubito.learning.inference import ItemPredictor
from dubito.learning.promotion import MIN_TUNE_LABELS, judge, judge_on_assisted
from dubito.learning.provisional import provisional_labels
from dubito.learning.task import (
    FeatureCaching,
    Forecasting,
    Model,
    Quality,
    Task,
    Trainer,
    by_item,
    overall,
)
from dubito.steps import Clock, Steps
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import ItemScore, RoundMetrics, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome, Split

_log = logging.getLogger(__name__)


class Rounds:
    def __init__(
        self,
        study: Study,
        task: Task,
        predictor: ItemPredictor,
        emit: Callable[[Event], None],
        clock: Clock = monotonic,
    ) -> None:
        self._clock = clock
        self._study = study
        self._task = task
        self._predictor = predictor
        self._emit = emit
        self._trainer: Trainer | None = None
        self._channels = 0
        self._max_audited: int | None = None
        self._learned_from: set[int] = set()
        self._incumbent_results: dict[int, Quality] = {}
        """On held-out labels, by revision."""

    @property
    def is_done(self) -> bool:
        """Whether another round on the same labels would gain nothing."""
        return self._trainer is not None and self._trainer.is_done

    def forget(self) -> None:
        """Drop what is in memory, so that the next round starts from a stored version."""
        self._trainer = None
        self._incumbent_results = {}

    def run(self, seconds: float, most_masks: int | None = None) -> Steps[Version]:
        """With no limit on the masks, nobody is waiting, so all the audit items are measured.

        If nothing is left to learn or to check, no version is made, and the last is returned.
        """
        self._max_audited = None if most_masks is None else self._task.most_checked
        newest_revision_id = self._study.labels.newest_id()
        minutes = self._study.labels.seconds_spent() / 60
        answers = self._study.labels.reviewed_count() + self._study.checks.count_beside_labels()
        figures = RoundMetrics(answers, 0, minutes=minutes)
        self._emit(Working(Activity.TRAINING, 0))
        if most_masks is not None and (
            early := (yield from self._provisional(figures, newest_revision_id))
        ):
            return early
        trainer = self._resumed_trainer()
        labels = self._study.labels.in_force(Split.TRAIN)
        if not (taken := (yield from self._taught(trainer, labels, most_masks))):
            raise DubitoError("None of the labelled images can be read. Were they moved?")
        self._learned_from = taken | self._learned_from if trainer.remembers else taken
        standing = self._study.versions.standing()
        is_unchanged = standing.learned_revision_id == newest_revision_id
        if trainer.remembers and trainer.is_done and is_unchanged and standing.training_id:
            return self._study.versions.get(standing.training_id)
        spent = 0.0
        while spent < seconds and not trainer.is_done:
            began = self._clock()
            trainer.step()
            spent += self._clock() - began
            self._emit(Working(Activity.TRAINING, min(1, spent / seconds)))
            yield

        candidate = yield from trainer.candidate()
        scores: dict[int, ItemScore] = {}
        outcome, figures, results = yield from self._check(
            candidate, trainer.with_progress(replace(figures, train_seconds=spent)), scores
        )
        version = self._stored(candidate, outcome, figures, self._learned_from, newest_revision_id)
        if outcome is not Outcome.REJECTED:
            self._incumbent_results = results
            yield from self._predictor.keep(version.id, scores)
        return version

    def _provisional(self, figures: RoundMetrics, newest_revision_id: int) -> Steps[Version | None]:
        """It is neither checked nor measured, since the images for that are not read yet."""
        task = self._task
        if not isinstance(task, FeatureCaching):
            return None
        labels, trainer = provisional_labels(self._study, task), task.provisional_trainer()
        if not labels or not (taken := (yield from self._taught(trainer, labels, None))):
            return None
        self.forget()
        candidate = yield from trainer.candidate()
        figures = replace(figures, provisional_labels=len(labels))
        return self._stored(candidate, Outcome.UNCHECKED, figures, taken, newest_revision_id)

    def _taught(
        self, trainer: Trainer, labels: list[CurrentLabel], most_masks: int | None
    ) -> Steps[set[int]]:
        taken, problems = yield from trainer.set_labels(labels, self._reading, most_masks)
        for problem in problems:
            self._emit(Unreadable(problem))
        return taken

    def _stored(
        self,
        model: Model,
        outcome: Outcome,
        figures: RoundMetrics,
        learned_from: set[int],
        newest_revision_id: int,
    ) -> Version:
        version = self._study.versions.add(
            model.weights(), model.stored_config, outcome, figures, learned_from, newest_revision_id
        )
        if outcome is not Outcome.REJECTED:
            self._predictor.use(version.id, model)
        self._emit(VersionMade(version))
        return version

    def recalibrate(self) -> Steps[bool]:
        """Correct the forecast of the version in use by any new blind checks, tune ones first.

        That changes no answer and no DHC, and so makes no version. Returns whether it was done.
        """
        version = self._study.versions.active()
        if version is None or not self._study.settings.spec.has_outlines:
            return False
        tune, audit = (self._study.checks.sample(k).labels for k in (Split.TUNE, Split.AUDIT))
        labels = [*tune, *audit][: self._task.most_checked]
        revision_ids = sorted(label.revision_id for label in labels)
        if revision_ids == version.figures.recalibrated_on:
            return False
        model = self._predictor.model()
        if not isinstance(model, Forecasting):
            return False
        known = self._incumbent_results
        new = [k for k in labels if k.revision_id not in known]
        known |= yield from self._results(model, new, Activity.RECALIBRATING)
        self._predictor.recalibrate([known[k] for k in revision_ids if k in known])
        figures = self._study.versions.get(version.id).figures
        self._study.versions.set_figures(version.id, replace(figures, recalibrated_on=revision_ids))
        return True

    def _reading(self, done: int, total: int) -> bool:
        is_over = done >= total
        self._emit(
            Working(Activity.TRAINING, 0) if is_over else Working(Activity.READING, done / total)
        )
        return True

    def _resumed_trainer(self) -> Trainer:
        channels = self._study.catalogue.most_channels()
        if self._trainer is None or channels != self._channels:
            version, start = self._latest_readable()
            self._learned_from = self._study.versions.learned_from(version.id) if version else set()
            seed = self._study.settings.seed + 1000 * len(self._study.versions.all())
            self._trainer, self._channels = self._task.trainer(start, seed), channels
            if version is not None:
                self._trainer.resume(version.figures, self._learned_from)
        return self._trainer

    def _latest_readable(self) -> tuple[Version | None, Model | None]:
        """The version to go on from or, if its file is damaged, the nearest one before it."""
        training_id = self._study.versions.standing().training_id or 0
        for version in reversed(self._study.versions.all()):
            if version.id <= training_id and self._study.versions.is_kept(version.id):
                try:
                    return version, self._task.restore(version)
                except DubitoError as error:
                    _log.warning("A version cannot be read", exc_info=error)
        return None, None

    def _check(
        self, candidate: Model, figures: RoundMetrics, scores: dict[int, ItemScore]
    ) -> Steps[tuple[Outcome, RoundMetrics, dict[int, Quality]]]:
        """The candidate's scores of the items that it checks are added to `scores`."""
        most = self._task.most_checked
        tune = self._study.labels.in_force(Split.TUNE)
        unswayed = self._study.checks.sample(Split.TUNE).labels
        checked = {label.item_id for label in unswayed}
        unswayed += [k for k in tune if not (k.is_model_assisted or k.item_id in checked)]
        are_assisted = len(unswayed) < MIN_TUNE_LABELS
        tune = (tune if are_assisted else unswayed)[:most]
        incumbent = self._rival()
        results: dict[int, Quality] = {}
        if (
            incumbent is not None
            and incumbent.aim == candidate.aim
            and len(tune) >= MIN_TUNE_LABELS
        ):
            unknown = [label for label in tune if label.revision_id not in self._incumbent_results]
            self._incumbent_results |= yield from self._results(incumbent, unknown)
            results = yield from self._results(candidate, tune, scores=scores)
        shared = [key for key in results if key in self._incumbent_results]
        outcome, gain = (judge_on_assisted if are_assisted else judge)(
            *(
                [theirs[key].judged for key in shared]
                for theirs in (results, self._incumbent_results)
            )
        )
        figures = replace(figures, tune_count=len(shared), tune_gain=gain)
        if outcome is not Outcome.REJECTED:
            figures = yield from self._audited(candidate, figures, results, scores)
            yield from self._audit_given(incumbent, figures)
        return outcome, figures, results

    def _rival(self) -> Model | None:
        """The model in use, unless it is provisional or damaged, so that any other is better."""
        active = self._study.versions.active()
        try:
            return None if active and active.figures.provisional_labels else self._predictor.model()
        except DubitoError:
            return None

    def _audit_given(self, incumbent: Model | None, now: RoundMetrics) -> Steps[None]:
        """A model from outside is measured once, to give the learning curve its start."""
        given = self._study.versions.active()
        is_new = given is not None and given.outcome in (Outcome.STARTER, Outcome.FROM_FILE)
        if given and is_new and incumbent and now.audit_count and self._task.audits_given_model:
            untaught = RoundMetrics(now.labels - len(self._study.labels.in_force(Split.TRAIN)), 0)
            self._study.versions.set_figures(
                given.id, (yield from self._audited(incumbent, untaught, {}, {}))
            )

    def _audited(
        self,
        model: Model,
        figures: RoundMetrics,
        results: dict[int, Quality],
        scores: dict[int, ItemScore],
    ) -> Steps[RoundMetrics]:
        """What it finds is added to `results` and `scores`."""
        sample = self._study.checks.sample(Split.AUDIT)
        results |= yield from self._results(
            model, sample.labels[: self._max_audited], scores=scores
        )
        if not (labels := [label for label in sample.labels if label.revision_id in results]):
            return figures
        found = overall([results[label.revision_id] for label in labels], labels)
        return replace(
            figures,
            audit_count=len(labels),
            audit_mean=found.value,
            audit_error=found.standard_error if found.interval else None,
            audit_unusable=sample.unusable,
        )

    def _results(
        self,
        model: Model,
        labels: list[CurrentLabel],
        activity: Activity = Activity.CHECKING,
        scores: dict[int, ItemScore] | None = None,
    ) -> Steps[dict[int, Quality]]:
        theirs, results = by_item(labels), dict[int, Quality]()
        for found in self._predictor.predictions(model, list(theirs)):
            if found is None:
                self._emit(Working(activity, len(results) / len(labels)))
                yield
                continue
            item_id, prediction = found
            if scores is not None:
                scores[item_id] = prediction.score
            for label in theirs[item_id]:
                if quality := self._task.quality(model, prediction, label):
                    results[label.revision_id] = quality
        return results
