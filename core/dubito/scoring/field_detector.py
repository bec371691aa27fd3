"""Counting fields: one by one on the thread that runs the model, or all that a study lacks."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely

from dubito.cluster.choice import Cluster
from dubito.cluster.work import Failure
from dubito.cluster.workers import workers_for
from dubito.errors import UnreadableFileError
from dubito.learning.events import Activity, Counted, CountingFinished, Event, Unreadable, Working
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.task import Task
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.quantify.fields import FieldDetections
from dubito.quantify.protocol import Compartment, ScoreKind
from dubito.quantify.scored_slide import boxes_of
from dubito.quantify.stains import Stains
from dubito.scoring.counting_work import CountingWork, SentField
from dubito.scoring.field_job import FieldJob, field_job
from dubito.scoring.slide_regions import regions_to_count
from dubito.scoring.slide_stains import stains_of
from dubito.steps import Progress, Steps, unwatched
from dubito.study.cases.class_roles import class_roles_of, require_stated_roles
from dubito.study.cases.graded_markers import knows_grades
from dubito.study.cases.slides import Slide
from dubito.study.records import Item, Problem, Version
from dubito.study.study import Study

_FIRST_SAMPLE = 30
"""So many fields of every slide are counted before the rest of any, to put the slides in order."""


def version_for_counting(study: Study) -> Version:
    """Nuclei can be graded by their stain, so their model need not know the classes."""
    version = None if class_roles_of(study).kind is ScoreKind.AREAS else study.versions.active()
    return version or version_for_results(study)


def waiting_fields(study: Study, slide: Slide) -> list[int]:
    """The items that its scores still lack, in random order, so that any part is a fair sample.

    Those under strokes come first, since the tissue model waits for their nuclei. It needs those
    of a slide that is left out too.
    """
    if slide.is_signed or (slide.left_out is not None and not slide.strokes.is_painted):
        return []
    regions, uncounted = regions_to_count(study, slide), study.detections.uncounted(slide)
    waiting = [k for k, level0 in uncounted.items() if regions.parts_of(level0)]
    if not slide.strokes.is_painted:
        return waiting
    boxes = shapely.box(*boxes_of([uncounted[k] for k in waiting]).T)
    is_painted = shapely.intersects(slide.strokes.painted, boxes)
    return [waiting[k] for k in np.argsort(~is_painted, kind="stable")]


def counting_order(study: Study, first_id: int | None = None) -> list[int]:
    """A first sample of every slide, and then the rest.

    The first slide leads. Then come the painted ones, which teach it, and then its pool.
    """
    first, done = study.slides.get(first_id or 0), study.detections.stamps()
    pool = {slide.id for slide in study.slides.pool_of(first)} if first else set()
    slides = [slide for slide in study.slides.all() if slide.image.grid or slide.id not in done]
    slides.sort(key=lambda s: (s.id != first_id, not s.strokes.is_painted, s.id not in pool))
    each = [waiting_fields(study, slide) for slide in slides]
    cuts = [max(0, _FIRST_SAMPLE - done.get(slide.id, (0, 0))[0]) for slide in slides]
    if slides and slides[0].id == first_id and study.slides.regions(first_id):
        cuts[0] = len(each[0])
    parts = [(ids[:cut], ids[cut:]) for ids, cut in zip(each, cuts, strict=True)]
    in_order = itertools.chain(*(sample for sample, _ in parts), *(rest for _, rest in parts))
    return list(dict.fromkeys(in_order))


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

    def store(self, study: Study, slide: Slide, found: FieldDetections) -> None:
        found = replace(found, compartment=self.compartment)
        study.detections.store(slide, self.item, self.version_id, found)


def _counts_lacking(study: Study, item_id: int, unreadable: set[int]) -> list[_FieldCount]:
    if (item := next(iter(study.items.several([item_id])), None)) is None:
        return []
    done = study.detections.counted_for(item_id) | unreadable
    alike = defaultdict(list)
    for slide in study.slides.touching(item.image.id, item.frame, item.level0):
        if slide.id not in done and not slide.is_signed:
            version_id = slide.version_id or version_for_counting(study).id
            alike[version_id, study.protocols.of(slide.marker).compartment].append(slide)
    return [_FieldCount(item, slides, *how) for how, slides in alike.items()]


class FieldDetector:
    def __init__(self, study: Study, task: Task, emit: Callable[[Event], None]) -> None:
        self._study = study
        self._task = task
        self._emit = emit
        self._restored: tuple[int, Any] | None = None
        self._unreadable: set[int] = set()
        self.visible: deque[int] = deque()
        self.waiting: deque[int] = deque()

    def want(self, item_ids: Iterable[int]) -> None:
        self.waiting = deque(item_ids)
        self._unreadable.clear()

    def run(self) -> Steps[None]:
        while self.visible or self.waiting:
            item_id = (self.visible or self.waiting).popleft()
            for count in _counts_lacking(self._study, item_id, self._unreadable):
                yield from self._count(count)
            yield
        self._emit(CountingFinished())

    def _count(self, count: _FieldCount) -> Steps[None]:
        from dubito.scoring.detection import detect_field

        study, version_id = self._study, count.version_id
        self._emit(Working(Activity.COUNTING))
        if self._restored is None or self._restored[0] != version_id:
            self._restored = version_id, self._task.restore(study.versions.get(version_id))
        try:
            job, image = count.job(study), study.image_of(count.item)
            found = yield from detect_field(job, image, self._restored[1])
        except UnreadableFileError as error:
            self._unreadable.update(slide.id for slide in count.slides)
            self._emit(Unreadable(Problem(count.item.path, str(error))))
            return
        for slide in count.slides:
            count.store(study, slide, found)
            self._emit(Counted(slide.id, len(self.waiting)))


def count_slides(
    study: Study,
    progress: Progress = unwatched,
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = lambda words: None,
) -> list[Problem]:
    """Bring every unsigned slide up to the version in use. Returns the unreadable images.

    Workers only measure. This thread stores each field as it comes.
    """
    restart_outdated(study)
    if not (order := counting_order(study)):
        return []
    require_stated_roles(study)
    version = version_for_counting(study)
    config, weights = (
        SegmenterConfig.from_stored(version.config),
        study.versions.weights(version.id),
    )
    under_way: dict[int, _FieldCount] = {}
    unreadable, problems, taken, numbers = set[int](), list[Problem](), 0, itertools.count()

    def fields() -> Iterator[SentField]:
        nonlocal taken
        for item_id in order:
            taken += 1
            for count in _counts_lacking(study, item_id, unreadable):
                under_way[number := next(numbers)], item = count, count.item
                image = item.image
                yield SentField(number, image.file, item.frame, image.downsample, count.job(study))

    def keep(count: _FieldCount, found: FieldDetections | Failure) -> None:
        slide_ids = {slide.id for slide in count.slides}
        if not isinstance(found, Failure):
            # A slide takes its version with its first count, and so is read again.
            for slide in filter(None, map(study.slides.get, sorted(slide_ids))):
                count.store(study, slide, found)
        elif not slide_ids <= unreadable:
            unreadable.update(slide_ids)
            problems.append(Problem(count.item.path, found.reason))

    work = CountingWork(study.catalogue.study_id, version.id, config, weights)
    with workers_for(work, cluster, tell) as workers:
        for answers in workers.answers(fields(), len(order)):
            for field, found in answers:
                keep(under_way.pop(field.number), found)
                if not progress(taken - len(under_way), len(order)):
                    return problems
            if not answers and not progress(taken - len(under_way), len(order)):
                break
    return problems


def restart_outdated(study: Study) -> None:
    """Drop what other versions have counted in unsigned slides. Regions and corrections stay."""
    version = version_for_counting(study)
    for slide in study.slides.all():
        if not slide.is_signed and slide.version_id not in (None, version.id):
            study.detections.begin_afresh(slide.id, version.id)
