"""Making a demo's study. Its model learns and predicts here, and nothing is prerecorded."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from dubito.demo import xrays
from dubito.demo.catalogue import DEMOS, XRAY_DEMO, Demo
from dubito.demo.samples import Samples
from dubito.demo.sources import files_of
from dubito.errors import DubitoError
from dubito.exchange.imports.add_images import add_images
from dubito.learning import events
from dubito.learning.loop import LearningLoop
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.tasks.registry import task_for
from dubito.scoring.field_detector import count_slides
from dubito.scoring.graded_prediction import PredictionGrader
from dubito.scoring.worklist import worklist
from dubito.service.create import create_study
from dubito.steps import Progress, finish
from dubito.study.db.database import in_chunks
from dubito.study.presets import preset_named
from dubito.study.records import Item
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

_READ_AT_ONCE = 16
_MOST_TRAINING_SECONDS = 60

_Stage = Callable[[Study, Progress], object]


def picture_files(key: str, samples: Samples) -> dict[str, Path]:
    """Where a demo's images are copied from, by their names in its study, and in its order."""
    demo = DEMOS[key]
    if key == XRAY_DEMO:
        return {name: samples.path(file) for name, file in xrays.radiographs().items()}
    if demo.sample_sets:
        published = {file.name: samples.path(file) for file in files_of(demo.sample_sets)}
        return {name: published[theirs] for name, theirs in demo.pictures.items()}
    spec = find_spec(demo.package)
    package = Path(spec.origin or "").parent if spec else Path()
    return {name: package / place for name, place in demo.pictures.items()}


def make_demo(folder: Path, key: str, samples: Samples, progress: Progress, seed: int = 0) -> None:
    """`progress` hears percent. `seed` draws the splits, the first labels and the first weights."""
    demo = DEMOS[key]
    stages: list[_Stage] = [partial(_add_images, key, picture_files(key, samples))]
    if demo.has_model:
        stages += [_read_images, _predict]
    if demo.marker:
        stages += [count_slides, worklist]
    preset = preset_named(demo.preset) if demo.preset else None
    # The study's own block is not entered, since leaving that would make a backup.
    with closing(create_study(folder, demo.classes, _settings(key, seed), preset)) as study:
        for number, stage in enumerate(stages):
            report = partial(_report, progress, number, len(stages))
            stage(study, report)
            if not report(1, 1):
                raise DubitoError("The demo was not made, since you stopped it.")


def _report(progress: Progress, stage: int, stages: int, done: int, total: int) -> bool:
    return progress(int(100 * (stage + done / max(1, total)) / stages), 100)


def _settings(key: str, seed: int) -> Settings:
    demo = DEMOS[key]
    settings = Settings(
        task=TaskKind.CLASSIFY if key == XRAY_DEMO else TaskKind.SEGMENT,
        seed=seed,
        # An image from the audience must show the model, in whichever split it falls.
        asks_for_checks=not demo.has_model,
    )
    if side := demo.field_side:
        return replace(settings, whole_up_to=side, field_side=side)
    return settings


def _add_images(key: str, pictures: dict[str, Path], study: Study, progress: Progress) -> None:
    copies = [shutil.copyfile(path, study.folder / name) for name, path in pictures.items()]
    if key == XRAY_DEMO:
        splits = xrays.by_split(study.folder, study.settings.seed)
        for number, (split, some) in enumerate(splits.items()):
            report = partial(_report, progress, number, len(splits))
            study.catalogue.add(some, xrays.patients(study.folder), split, report)
        xrays.import_first_labels(study, _all_items(study))
    elif DEMOS[key].has_model:
        # Neighbouring fields, or two scans of one, are no fair test of each other.
        add_images(study, copies, split=Split.TRAIN, progress=progress, marker=DEMOS[key].marker)
    else:
        study.catalogue.add(copies, progress=progress)
    if not DEMOS[key].has_model:
        _ask_first_fields(DEMOS[key], study)


def _ask_first_fields(demo: Demo, study: Study) -> None:
    first = [item for item in study.items.several(demo.first_fields) if item.split is Split.TRAIN]
    study.queues.ask([(item.id, SelectionReason.FIRST) for item in first])
    choose_queries(study)


def _all_items(study: Study) -> list[Item]:
    return study.items.several(range(1, study.items.counts().items + 1))


def _read_images(study: Study, progress: Progress) -> None:
    task, item_ids = task_for(study), [item.id for item in _all_items(study)]
    for number, some in enumerate(in_chunks(item_ids, _READ_AT_ONCE)):
        if not progress(number * _READ_AT_ONCE, len(item_ids)):
            return
        finish(task.embed(some))


def _predict(study: Study, progress: Progress) -> None:
    """It first learns from any labels that there are."""
    total, scored, failures = study.items.counts().items, set[int](), []

    def follow(event: events.Event) -> None:
        match event:
            case events.ItemsScored(item_ids):
                scored.update(item_ids)
            case events.Failed(reason):
                failures.append(reason)
        if not progress(len(scored), total):
            loop.stop()

    loop = LearningLoop(study, follow, None, grader=PredictionGrader(study))
    if study.items.counts().labelled:
        loop.train(_MOST_TRAINING_SECONDS)
    loop.run(partial(task_for, study), until_idle=True)
    if failures and len(scored) < total:
        raise DubitoError(failures[-1])
