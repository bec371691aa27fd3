"""Counting fields: one by one on the thread that runs the model, or all that a study lacks."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dubito.cluster.choice import Cluster
from dubito.cluster.work import Failure
from dubito.cluster.workers import workers_for
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.learning.events import Activity, Counted, CountingFinished, Event, Unreadable, Working
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.task import Task
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.quantify.fields import FieldDetections
from dubito.quantify.protocol import Compartment, ScoreKind
from dubito.quantify.stains import Stains
from dubito.scoring.counting_order import BLOCK_SIDE, counting_blocks
from dubito.scoring.counting_work import CountingWork, SentBlock
from dubito.scoring.field_job import FieldJob, field_job
from dubito.scoring.slide_stains import stains_of
from dubito.steps import Progress, Steps, unwatched
from dubito.study.cases.class_roles import class_roles_of, require_stated_roles
from dubito.study.cases.graded_markers import knows_grades
from dubito.study.cases.slides import Slide
from dubito.study.records import Item, Problem, Version
from dubito.study.study import Study

if TYPE_CHECKING:
    from dubito.models.segmentation.lookahead import Lookahead

_AHEAD_IN_VIEW = 3
"""Fewer fields share a run of the network where a person waits for the first of them."""


def version_for_counting(study: Study) -> Version:
    """Nuclei can be graded by their stain, so their model need not know the classes."""
    version = None if class_roles_of(study).kind is ScoreKind.AREAS else study.versions.active()
    return version or version_for_results(study)


@dataclass(frozen=True)
class _FieldCount:
    """One look at a field. The cores that share the field share it, if they are counted alike."""

    item: Item
    slides: list[Slide]
    version_id: int
    compartment: Compartment

    def job(self, study: Study) -> FieldJob:
        first, stains = self.slides[0], None
        if self.compartment is Compartment.MEMBRANE:
            # Cores share the field, so their membranes are traced with the array's colours.
            stains = stains_of(study, study.slides.whole_of(first)) or Stains()
        knows = knows_grades(study, self.version_id, first.marker)
        return field_job(study, self.item, knows, stains)


class _CountStore:
    """What a study still lacks, and what becomes of each count. It gives up unreadable slides."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.unreadable: set[int] = set()

    def lacking(self, item_id: int) -> list[_FieldCount]:
        study = self._study
        if (item := next(iter(study.items.several([item_id])), None)) is None:
            return []
        done = study.detections.counted_for(item_id) | self.unreadable
        alike = defaultdict(list)
        for slide in study.slides.touching(item.image.id, item.frame, item.level0):
            if slide.id not in done and not slide.is_signed:
                version_id = slide.version_id or version_for_counting(study).id
                alike[version_id, study.protocols.of(slide.marker).compartment].append(slide)
        return [_FieldCount(item, slides, *how) for how, slides in alike.items()]

    def store(self, count: _FieldCount, found: FieldDetections) -> None:
        study, found = self._study, replace(found, compartment=count.compartment)
        for slide in count.slides:
            # A slide takes its version with its first count, which may have come meanwhile.
            if (now := study.slides.get(slide.id)) and now.version_id == count.version_id:
                slide = replace(slide, version_id=now.version_id)
            study.detections.store(slide, count.item, count.version_id, found)

    def give_up(self, count: _FieldCount, reason: str) -> list[Problem]:
        """Returns the problem, unless it is known already."""
        new = {slide.id for slide in count.slides} - self.unreadable
        self.unreadable |= new
        return [Problem(count.item.path, reason)] if new else []


class FieldDetector:
    def __init__(self, study: Study, task: Task, emit: Callable[[Event], None]) -> None:
        self._study = study
        self._task = task
        self._emit = emit
        self._restored: tuple[int, Any] | None = None
        self._counts = _CountStore(study)
        self.visible: deque[int] = deque()
        self.waiting: deque[int] = deque()

    def want(self, item_ids: Iterable[int]) -> None:
        self.waiting = deque(item_ids)
        self._counts.unreadable.clear()

    def run(self) -> Steps[None]:
        from dubito.models.segmentation.lookahead import Lookahead

        lookahead = Lookahead()
        while queue := self.visible or self.waiting:
            item_id, ahead = (
                queue.popleft(),
                _AHEAD_IN_VIEW if queue is self.visible else BLOCK_SIDE**2,
            )
            next_ids = list(itertools.islice(queue, ahead))
            for count in self._counts.lacking(item_id):
                yield from self._count(count, lookahead, self._beside(count.item, next_ids))
            yield
        self._emit(CountingFinished())

    def _beside(self, item: Item, item_ids: list[int]) -> list[Rect]:
        """The places of those that lie in the same frame."""
        others = self._study.items.several(item_ids) if item.image.grid else []
        return [o.working for o in others if (o.image.id, o.frame) == (item.image.id, item.frame)]

    def _count(
        self, count: _FieldCount, lookahead: "Lookahead", upcoming: list[Rect]
    ) -> Steps[None]:
        from dubito.scoring.detection import detect_field

        study, version_id = self._study, count.version_id
        self._emit(Working(Activity.COUNTING))
        if self._restored is None or self._restored[0] != version_id:
            self._restored = version_id, self._task.restore(study.versions.get(version_id))
        try:
            job, image = count.job(study), study.image_of(count.item)
            found = yield from detect_field(job, image, self._restored[1], lookahead, upcoming)
        except UnreadableFileError as error:
            for problem in self._counts.give_up(count, str(error)):
                self._emit(Unreadable(problem))
            return
        self._counts.store(count, found)
        for slide in count.slides:
            self._emit(Counted(slide.id, len(self.waiting)))


def count_slides(
    study: Study,
    progress: Progress = unwatched,
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = lambda words: None,
) -> list[Problem]:
    """Bring every unsigned slide up to the version in use. Returns the unreadable images.

    Workers only measure. This thread stores each block of fields as it comes.
    """
    restart_outdated(study)
    if not (blocks := counting_blocks(study)):
        return []
    require_stated_roles(study)
    version = version_for_counting(study)
    config, weights = (
        SegmenterConfig.from_stored(version.config),
        study.versions.weights(version.id),
    )
    under_way: dict[int, list[_FieldCount]] = {}
    kept, problems, done, total = _CountStore(study), list[Problem](), 0, sum(map(len, blocks))

    def sent() -> Iterator[SentBlock]:
        for number, item_ids in enumerate(blocks):
            counts = [count for k in item_ids for count in kept.lacking(k)]
            if counts:
                under_way[number], item = counts, counts[0].item
                jobs = [count.job(study) for count in counts]
                yield SentBlock(number, item.image.file, item.frame, item.image.downsample, jobs)

    work = CountingWork(version.id, config, weights)
    with workers_for(work, cluster, tell) as workers:
        for answers in workers.answers(sent(), len(blocks)):
            for block, found in answers:
                counts = under_way.pop(block.number)
                for k, count in enumerate(counts):
                    if isinstance(found, Failure):
                        problems += kept.give_up(count, found.reason)
                    else:
                        kept.store(count, found[k])
                done += len(blocks[block.number])
            if not progress(done, total):
                break
    return problems


def restart_outdated(study: Study) -> None:
    """Drop what other versions have counted in unsigned slides. Regions and corrections stay."""
    version = version_for_counting(study)
    for slide in study.slides.all():
        if not slide.is_signed and slide.version_id not in (None, version.id):
            study.detections.begin_afresh(slide.id, version.id)
