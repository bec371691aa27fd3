"""Replaying a labelled study from no labels, through the queues and rounds of the window."""

import multiprocessing
import tempfile
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from dubito.errors import DubitoError
from dubito.learning.inference import ItemPredictor
from dubito.learning.query_selection.pool import embed_pool
from dubito.learning.query_selection.queries import IN_HAND, choose_queries
from dubito.learning.rounds import Rounds
from dubito.learning.simulation.annotator import SimulatedAnnotator
from dubito.learning.simulation.examiner import Examiner
from dubito.learning.simulation.measures import Measure
from dubito.learning.task import Task
from dubito.learning.tasks.registry import TASKS, task_for
from dubito.steps import Progress, finish, unwatched
from dubito.study.db.replicas import unlabelled_replica
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item
from dubito.study.settings import Settings, Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome, Split

MAX_RUNS_AT_ONCE = 8
_STEPS_PER_SCORED_ITEM = 5
"""A round scores one item for this many steps of training, much as in the window."""


@dataclass(frozen=True)
class SimulationSchedule:
    labels: int
    every: int
    """Labels between rounds."""
    steps: int = 200
    """Of training in a round. Counting steps makes a run the same on a slow machine."""
    measured_at: Collection[int] | None = None
    """The counts of labels whose rounds are measured, if not all."""

    @classmethod
    def usual(cls, settings: Settings) -> "SimulationSchedule":
        task = TASKS[settings.task]
        return cls(task.simulated_labels, task.simulated_round)


@dataclass(frozen=True)
class Run:
    strategy: Strategy
    seed: int
    labels: list[int] = field(default_factory=list)
    """Every answer counts, the random checks too."""
    figures: list[dict[Measure, float]] = field(default_factory=list)
    """On the audit items, of the version in use."""
    gestures: list[float] = field(default_factory=list)
    """What the answers have cost so far."""
    audit_items: int = 0
    """How many the last figures rest on."""

    def quality(self, measure: Measure = Measure.PLAIN) -> list[float]:
        return [figures[measure] for figures in self.figures]


def require_answers(folder: Path, schedule: SimulationSchedule) -> None:
    with Study(folder, writable=False) as study:
        train = _askable(study, Strategy.RANDOM, Split.TRAIN)
        if not study.checks.sample(Split.AUDIT).labels:
            raise DubitoError(
                "No audit item has a complete label that was imported or drawn at random, so "
                "there is nothing to measure on. Import more labels first."
            )
        if len(train) < schedule.labels:
            raise DubitoError(
                f"Only {len(train):,} train items have a label with one of your classes, which is "
                f"too few to choose {schedule.labels:,} from. Import more, or ask for fewer labels."
            )


def simulate(
    folder: Path,
    strategies: Sequence[Strategy],
    seeds: Sequence[int],
    schedule: SimulationSchedule,
    progress: Progress = unwatched,
) -> list[Run]:
    """The study is only read. Runs share the cores between them, or take turns on a GPU."""
    jobs = [(folder, strategy, seed, schedule) for strategy in strategies for seed in seeds]
    from dubito.models.device import best_device, usable_cores

    workers = 1 if best_device().is_gpu else min(usable_cores(), len(jobs), MAX_RUNS_AT_ONCE)
    runs: list[Run] = []
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        spare_cores = usable_cores() - usable_cores() // workers
        waiting = [pool.submit(play, *job, spare_cores) for job in jobs]
        try:
            for future in waiting:
                progress(len(runs), len(jobs))
                runs.append(future.result())
        finally:
            pool.shutdown(cancel_futures=True)
    return runs


def play(
    folder: Path,
    strategy: Strategy,
    seed: int,
    schedule: SimulationSchedule,
    spare_cores: int = 0,
    new_annotator: Callable[[Study, Task], SimulatedAnnotator] = SimulatedAnnotator,
) -> Run:
    with Study(folder, writable=False) as source, tempfile.TemporaryDirectory() as scratch:
        known = {k.item_id: k for split in Split for k in _askable(source, strategy, split)}
        settings = replace(source.settings, strategy=strategy, seed=seed)
        with unlabelled_replica(source, Path(scratch, "study"), settings, known) as study:
            _give_first_model(source, study)
            task = task_for(study, spare_cores)
            source_task = task_for(source, spare_cores)
            annotator, examiner = new_annotator(source, source_task), Examiner(source, source_task)
            predictor = ItemPredictor(study, task, lambda _: None, count().__next__)
            rounds = Rounds(study, task, predictor, lambda _: None, count().__next__)
            finish(embed_pool(study, task))
            run, gestures = Run(strategy, seed), 0.0
            for given in range(1, schedule.labels + 1):
                item = _next_query(study)
                answer, cost = annotator.answer(item, known[item.id], predictor.model())
                study.labels.submit(item.id, answer)
                gestures += cost
                if given % schedule.every and given < schedule.labels:
                    continue
                if task.missing_labels(study.labels.in_force(Split.TRAIN)) is None:
                    finish(rounds.run(schedule.steps))
                if strategy != Strategy.RANDOM and given < schedule.labels:
                    finish(embed_pool(study, task))
                    finish(predictor.score(max(1, schedule.steps // _STEPS_PER_SCORED_ITEM)))
                    choose_queries(study, afresh=True)
                if schedule.measured_at is None or given in schedule.measured_at:
                    run.labels.append(given)
                    run.figures.append(examiner.figures(predictor.model()))
                    run.gestures.append(gestures)
    return replace(run, audit_items=examiner.measured_items)


def _askable(study: Study, strategy: Strategy, split: Split) -> list[CurrentLabel]:
    """Random choice is spared the empty items, which makes it the harder baseline."""
    labels = study.labels.in_force(split)
    if strategy == Strategy.RANDOM and split is Split.TRAIN:
        return [label for label in labels if not TASKS[study.settings.task].is_empty(label)]
    return labels


def _give_first_model(source: Study, study: Study) -> None:
    for first in source.versions.all()[:1]:
        if first.outcome in (Outcome.STARTER, Outcome.FROM_FILE):
            weights = source.versions.weights(first.id)
            study.versions.add(weights, first.config, first.outcome, first.figures, (), 0)


def _next_query(study: Study) -> Item:
    """Topping the queue up any sooner would only choose items that the next round withdraws."""
    if len(study.queues.label(Filter())) <= IN_HAND + 1:
        choose_queries(study)
    if not (waiting := study.queues.label(Filter())):
        raise DubitoError("Only empty fields are left to ask for. Ask for fewer labels.")
    return study.items.get(waiting[0])
