"""The learning loop: one object, run by one thread, that others may ask things of."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum, auto
from functools import partial
from itertools import chain, zip_longest
from math import inf
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Protocol

from dubito.foreground import FOREGROUND
from dubito.learning import events
from dubito.learning.events import Activity, Event, Working
from dubito.learning.failures import explain, is_out_of_memory
from dubito.learning.inference import ItemPredictor
from dubito.learning.query_selection.pool import embed_pool
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.quick_fit import QuickFitRequest, QuickFitRunner, StudyQuickFits
from dubito.learning.rounds import Rounds
from dubito.learning.schedule import RoundSchedule
from dubito.learning.task import Task
from dubito.learning.tasks.segment.prediction import Grader
from dubito.steps import Clock, Steps
from dubito.study.records import AT_WORKSTATION
from dubito.study.study import Study
from dubito.study.vocabulary import Split

RETRY_SECONDS = (2.0, 10.0, 30.0)
"""The waits after failures in a row. Past the last, the loop waits for a label or a request."""
_SHORTEST_SCORING_SECONDS = 2.0
_FEW_LABELS = 200
_COVERED_AT_ONCE = 9
"""Visible fields that go ahead of training. A whole slide of them would starve it."""
_MAX_SERVING_SECONDS = 3.0
"""After so long on a team's predictions, training has one second for every two that they take."""

_log = logging.getLogger(__name__)


class _Job(IntEnum):
    """In order of priority."""

    QUICK_FIT = auto()
    SHOW = auto()
    SERVE = auto()
    COVER = auto()
    COUNT = auto()
    WARM_UP = auto()
    ROUND = auto()
    RECALIBRATE = auto()
    EMBED = auto()
    SCORE = auto()

    @property
    def is_awaited(self) -> bool:
        """Somebody waits for it on screen, so it goes on in a pause."""
        return self < _Job.ROUND


class Detecting(Protocol):
    """Counts the fields of cases, on the loop's thread."""

    visible: deque[int]

    def want(self, item_ids: Sequence[int]) -> None: ...

    def run(self) -> Steps[None]: ...


def in_turns(lists: Iterable[Iterable[int]]) -> list[int]:
    """Each viewer's first item, then each one's second, and so on. None comes twice."""
    return [k for k in dict.fromkeys(chain(*zip_longest(*lists))) if k is not None]


def _in_one_step(work: Callable[[], None]) -> Steps[None]:
    work()
    yield


class LearningLoop:
    """Works in short steps: the quick fit, what is on screen, counting, the round, the scores.

    The methods above `run` may be called from any thread and return at once. With no `schedule`,
    rounds start only on request.
    """

    def __init__(
        self,
        study: Study,
        emit: Callable[[Event], None],
        schedule: RoundSchedule | None,
        clock: Clock = monotonic,
        detector: Callable[[Study, Task, Callable[[Event], None]], Detecting] | None = None,
        grader: Grader | None = None,
    ) -> None:
        self._grader = grader
        self._new_detector = detector
        self._clock = clock
        self._study = study
        self._emit = emit
        self._schedule = schedule
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._held: list[Callable[[], None]] = []
        self._stopped = False
        self._paused = self._suspended = False
        self._in_view: Sequence[int] = ()
        self._for_others: deque[int] = deque()
        self._served_seconds = 0.0
        self._covering: dict[int, Sequence[int]] = {}
        self._counting: dict[bool, dict[int, Sequence[int]]] = {True: {}, False: {}}
        """These two hold what each viewer has asked for."""
        self._jobs: dict[_Job, Steps[None]] = {}
        self._owed_seconds = 0.0
        """Training that is still due."""
        self._lack: str | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._said: Working | None = None

    def predict_items(self, item_ids: Sequence[int]) -> None:
        """Ask for the maps of the item in view and of those that come next."""
        self._requests.put(partial(self._show, tuple(item_ids)))

    def predict_for_others(self, item_ids: Sequence[int]) -> None:
        """The same for a team's laptops, in place of those asked before."""
        self._requests.put(partial(self._want_served, tuple(item_ids)))

    def predict_visible_fields(self, item_ids: Sequence[int], viewer: int = AT_WORKSTATION) -> None:
        """Ask for the maps of the fields that are visible around the item in view, in order."""
        self._requests.put(partial(self._cover, tuple(item_ids), viewer))

    def count(
        self, item_ids: Sequence[int], are_visible: bool = False, viewer: int = AT_WORKSTATION
    ) -> None:
        """Ask for these fields to be counted for their cases, in place of those asked before."""
        self._requests.put(partial(self._count, tuple(item_ids), are_visible, viewer))

    def refit(self, request: QuickFitRequest) -> None:
        """Ask for a quick fit, in place of any that is under way."""
        self._requests.put(partial(self._refit, request))

    def labels_changed(self) -> None:
        self._requests.put(self._notice_labels)

    def items_changed(self) -> None:
        self._requests.put(self._notice_items)

    def options_changed(self) -> None:
        self._requests.put(self._notice_options)

    def train(self, seconds: float) -> None:
        """Train for this long, whether or not there are new labels."""
        self._requests.put(partial(self._owe, seconds))

    def set_paused(self, paused: bool) -> None:
        """While paused, only the items on screen are predicted."""
        self._requests.put(partial(setattr, self, "_paused", paused))

    def suspend(self, suspended: bool) -> None:
        """As a pause that nobody is told of, while other work needs the processor."""
        self._requests.put(partial(setattr, self, "_suspended", suspended))

    def roll_back(self, version_id: int) -> None:
        self._requests.put(partial(self._roll_back, version_id))

    def replace_version(self, change: Callable[[], int | None]) -> None:
        """Between steps, make a change that may add a version, and go on from the one it names."""
        self._requests.put(partial(self._replace_version, change))

    def warm_up(self, imports: Callable[[], None]) -> None:
        """Have slow imports done once all that is on screen has been predicted."""
        self._requests.put(partial(self._jobs.__setitem__, _Job.WARM_UP, _in_one_step(imports)))

    def stop(self) -> None:
        self._stopped = True
        self._requests.put(lambda: None)

    def run(self, make_task: Callable[[], Task], until_idle: bool = False) -> None:
        """Work until stopped, or until there is nothing to do."""
        self._say(Working(Activity.STARTING))
        self._guarded(partial(self._choose_queries, afresh=False))
        while not self._guarded(lambda: self._start(make_task())):
            if until_idle or self._stopped:
                return
            # The next request is the reason to try again, and is kept for when that works.
            self._held.append(self._requests.get())
            self._guarded(partial(self._choose_queries, afresh=False))
        while not self._stopped:
            if self._step():
                continue
            wait = self._retry_at - monotonic()
            if until_idle and not 0 < wait < inf:
                return
            try:
                request = self._requests.get(timeout=wait if 0 < wait < inf else None)
            except Empty:
                continue
            self._guarded(request)

    def _start(self, task: Task) -> None:
        self._task = task
        self._predictor = ItemPredictor(self._study, task, self._say, grader=self._grader)
        self._rounds = Rounds(self._study, task, self._predictor, self._say, self._clock)
        self._quick_fit = QuickFitRunner(
            StudyQuickFits(self._study, task, self._predictor), self._emit
        )
        self._detector = self._new_detector and self._new_detector(self._study, task, self._say)
        self._emit(events.Ready(task.device_name))
        if self._study.writable:
            if self._study.settings.spec.has_outlines:
                self._study.scores.forget_without_forecast()
            self._jobs |= {_Job.EMBED: self._embed(), _Job.SCORE: self._score_all()}
            if self._schedule is not None:
                self._owe(self._study.versions.standing().owed_seconds)
            self._notice_labels()

    def _step(self) -> bool:
        """Do one short piece of work. False if there was none."""
        while self._held:
            self._guarded(self._held.pop(0))
        while not self._requests.empty():
            self._guarded(self._requests.get())
        if (job := self._next_job()) is not None and job.is_awaited:
            self._advance(job)
            return True
        if self._suspended:
            return False
        if self._paused:
            self._say(Working(Activity.PAUSED))
            return False
        if monotonic() < self._retry_at:
            self._say(Working(Activity.RESTING))
            return False
        if _Job.ROUND not in self._jobs and self._owed_seconds > 0 and self._lack is None:
            self._jobs[_Job.ROUND] = self._one_round()
            self._jobs.pop(_Job.SCORE, None)
        if (job := self._next_job()) is None:
            activity = Activity.WAITING if self._lack else Activity.RESTING
            self._say(Working(activity, detail=self._lack or ""))
            return False
        self._advance(job)
        return True

    def _next_job(self) -> _Job | None:
        is_held = self._suspended or self._paused or monotonic() < self._retry_at
        may_train = self._owed_seconds > 0 and self._lack is None and not is_held
        is_starved = may_train and self._served_seconds > _MAX_SERVING_SECONDS
        return min(self._jobs.keys() - ({_Job.SERVE} if is_starved else set()), default=None)

    def _one_round(self) -> Steps[None]:
        seconds = self._owed_seconds
        if self._schedule is not None:
            trained = sum(version.figures.train_seconds for version in self._study.versions.all())
            seconds = self._schedule.round_seconds(trained, self._study.sharing.get().is_on)
        version = yield from self._rounds.run(
            seconds, self._schedule.most_masks if self._schedule else None
        )
        self._failures = 0
        self._owed_seconds -= version.figures.train_seconds
        if self._rounds.is_done:
            self._owed_seconds = 0
        self._study.versions.set_pending_seconds(self._owed_seconds)
        yield from self._rounds.recalibrate()
        self._notice_labels()
        self._show(self._in_view)
        yield
        if self._schedule is not None:
            share = self._schedule.scoring_share * seconds
            yield from embed_pool(self._study, self._task, share / 2)
            yield from self._predictor.score(max(_SHORTEST_SCORING_SECONDS, share))
            self._choose_queries(afresh=True)
        self._jobs[_Job.SCORE] = self._score_all()

    def _score_all(self) -> Steps[None]:
        fresh = self._study.scores.fresh_count(self._predictor.version_id or 0)
        lacking = fresh < self._study.items.counts().items
        if self._predictor.version_id and (lacking or self._predictor.visible):
            yield from self._predictor.score()
            self._choose_queries(afresh=True, is_watched=self._schedule is not None)

    def _recalibrate(self) -> Steps[None]:
        if (yield from self._rounds.recalibrate()):
            self._jobs[_Job.SCORE] = self._score_all()
            self._show(self._in_view)

    def _embed(self) -> Steps[None]:
        if (yield from embed_pool(self._study, self._task)):
            self._choose_queries(afresh=True)

    def _refit(self, request: QuickFitRequest) -> None:
        self._jobs[_Job.QUICK_FIT] = self._quick_fit.answer(request)

    def _show(self, item_ids: Sequence[int]) -> None:
        self._in_view = item_ids
        self._jobs[_Job.SHOW] = self._predictor.show(item_ids)

    def _want_served(self, item_ids: Sequence[int]) -> None:
        self._for_others = deque(item_ids)
        self._jobs.setdefault(_Job.SERVE, self._serve())

    def _serve(self) -> Steps[None]:
        """A new request does not throw away the item that is under way."""
        while self._for_others:
            yield from self._predictor.show([self._for_others.popleft()])
            yield

    def _cover(self, item_ids: Sequence[int], viewer: int) -> None:
        if self._study.writable:
            self._covering[viewer] = item_ids
            self._predictor.visible = deque(in_turns(self._covering.values()))
            self._jobs[_Job.COVER] = self._predictor.cover(_COVERED_AT_ONCE)
            self._jobs.setdefault(_Job.SCORE, self._score_all())

    def _count(self, item_ids: Sequence[int], are_visible: bool, viewer: int) -> None:
        if self._detector is None:
            return
        self._counting[are_visible][viewer] = item_ids
        if are_visible:
            self._detector.visible = deque(in_turns(self._counting[True].values()))
        else:  # Each viewer's order keeps neighbouring fields together.
            self._detector.want(
                list(dict.fromkeys(chain(item_ids, *self._counting[False].values())))
            )
        self._jobs.setdefault(_Job.COUNT, self._detector.run())

    def _notice_labels(self) -> None:
        self._choose_queries(afresh=False)
        if self._study.writable:
            self._jobs[_Job.RECALIBRATE] = self._recalibrate()
        self._lack = self._task.reason_to_wait() or self._missing_labels()
        unlearned = (
            self._study.labels.newest_id() > self._study.versions.standing().learned_revision_id
        )
        if unlearned and self._schedule is not None:
            self._owe(self._schedule.settle_seconds(self._study.items.counts().labelled))

    def _missing_labels(self) -> str | None:
        """A few labels nearly always show that none is missing, and all are slow to read."""
        labels, task = self._study.labels, self._task
        return task.missing_labels(labels.some_in_force(Split.TRAIN, _FEW_LABELS)) and (
            task.missing_labels(labels.in_force(Split.TRAIN))
        )

    def _notice_items(self) -> None:
        self._choose_queries(afresh=True)
        self._jobs |= {_Job.EMBED: self._embed(), _Job.SCORE: self._score_all()}

    def _notice_options(self) -> None:
        """What is under way goes by the old options, and so is dropped."""
        self._predictor.forget()
        self._rounds.forget()
        self._study.scores.forget()
        self._jobs.pop(_Job.ROUND, None)
        self._owe(self._study.versions.standing().owed_seconds)
        self._notice_items()
        self._show(self._in_view)

    def _owe(self, seconds: float) -> None:
        if self._study.writable:
            self._owed_seconds = max(self._owed_seconds, seconds)
            self._retry_at = 0

    def _choose_queries(self, afresh: bool, is_watched: bool = True) -> None:
        if self._study.writable:
            choose_queries(self._study, afresh, self._in_view, is_watched)
            self._emit(events.QueriesChosen())

    def _replace_version(self, change: Callable[[], int | None]) -> None:
        self._rounds.forget()
        self._jobs.pop(_Job.ROUND, None)
        if (version_id := change()) is not None:
            self._roll_back(version_id)

    def _roll_back(self, version_id: int) -> None:
        model = self._task.restore(self._study.versions.get(version_id))
        channel = self._study.nuclear_channel
        self._study.versions.roll_back(version_id, self._study.labels.newest_id())
        if channel != self._study.nuclear_channel:
            self._study.embeddings.forget()
        self._predictor.use(version_id, model)
        self._rounds.forget()
        self._jobs.pop(_Job.ROUND, None)
        self._owed_seconds = 0
        self._jobs |= {_Job.RECALIBRATE: self._recalibrate(), _Job.SCORE: self._score_all()}
        self._emit(events.RolledBack(version_id))
        self._show(self._in_view)

    def _advance(self, job: _Job) -> None:
        """Take one step of a job, and drop it once it has ended, well or badly."""
        FOREGROUND.give_way()
        began = monotonic()
        try:
            next(self._jobs[job])
        except StopIteration:
            del self._jobs[job]
        except Exception as error:  # Whatever went wrong, people must be able to label on.
            self._recover(error, job)
            del self._jobs[job]
        served = self._served_seconds + (monotonic() - began) * (1 if job is _Job.SERVE else -2)
        self._served_seconds = min(max(0, served), _MAX_SERVING_SECONDS + 1)

    def _recover(self, error: Exception, job: _Job) -> None:
        short_of_memory = is_out_of_memory(error)
        if short_of_memory:
            self._task.use_less_memory()
        if job.is_awaited:
            # It is tried again with the next item or version, and must not hold up the round.
            self._report(error, will_retry=False, while_predicting=True)
            return
        self._rounds.forget()
        self._jobs[_Job.SCORE] = self._score_all()
        worth_it = short_of_memory or self._schedule is not None
        will_retry = worth_it and self._failures < len(RETRY_SECONDS)
        self._retry_at = monotonic() + (RETRY_SECONDS[self._failures] if will_retry else inf)
        self._failures += 1
        self._report(error, will_retry)

    def _guarded(self, request: Callable[[], None]) -> bool:
        try:
            request()
        except Exception as error:  # As in `_advance`.
            self._report(error, will_retry=False)
            return False
        return True

    def _report(self, error: Exception, will_retry: bool, while_predicting: bool = False) -> None:
        if self._stopped:
            return
        _log.error("The learning loop failed", exc_info=error)
        self._emit(events.Failed(explain(error), will_retry, while_predicting))

    def _say(self, event: Event) -> None:
        """Pass an event on, unless it is a report of progress that says nothing new."""
        if isinstance(event, Working):
            event = Working(event.activity, event.done and round(event.done, 2), event.detail)
            if event == self._said:
                return
            self._said = event
        self._emit(event)
