"""Predicting on image files, with a study's model or a model file."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from dubito.cluster.choice import STOPPED, Cluster
from dubito.cluster.workers import workers_for
from dubito.errors import DubitoError
from dubito.exchange.batch.assembling import Assembly
from dubito.exchange.batch.ledger import Ledger
from dubito.exchange.batch.listing import (
    found_under,
    require_skipped_before,
    require_still_there,
    without_results,
)
from dubito.exchange.batch.model import RunModel
from dubito.exchange.batch.run_folder import (
    PICTURE_FOLDERS,
    SKIPPED,
    Destination,
    has_results,
    predicting_into,
)
from dubito.exchange.batch.table_files import require_parquet
from dubito.exchange.batch.work import PredictionWork
from dubito.exchange.exports.rasters import RasterWriter
from dubito.exchange.exports.reports import PredictReport
from dubito.exchange.options import PredictChoices, TableFormat
from dubito.exchange.sidecars import CLASSES, PREDICTIONS
from dubito.learning.model_io.model_files import ModelFile
from dubito.study.study import Study
from dubito.text import counted

_TELL_EVERY = 1000


@dataclass(frozen=True)
class RunWatcher:
    progress: Callable[[int, int, str], bool] = lambda done, total, title: True
    """As `Progress`, with the title of the stage. The total is 0 while files are being listed."""
    tell: Callable[[str], None] = lambda words: None
    warn: Callable[[str], None] = lambda words: None
    """It takes the news that a person may have to act on."""

    def advance(self, title: str, done: int, total: int) -> None:
        if not self.progress(done, total, title):
            raise DubitoError(STOPPED)


def predict_files(
    study_or_file: Study | ModelFile,
    paths: Sequence[Path],
    folder: Path,
    choices: PredictChoices | None = None,
    cluster: Cluster | None = None,
    watcher: RunWatcher | None = None,
) -> PredictReport:
    """Write the table of predictions and, for segmentation, masks, objects and uncertainty.

    It continues an unfinished run in the folder, if that had the same paths, model and choices.
    """
    choices, watcher = choices or PredictChoices(), watcher or RunWatcher()
    if choices.table_format is TableFormat.PARQUET:
        require_parquet()
    model = RunModel.of(study_or_file, choices)
    table = (folder / PREDICTIONS).with_suffix(f".{choices.table_format}")
    paths = without_results(paths, folder)
    roots = sorted({Path(os.path.realpath(path)) for path in paths})
    present = list(filter(os.path.isdir, roots))
    with predicting_into(folder, roots, model.key()) as destination:
        pictures = (CLASSES, *PICTURE_FOLDERS) if model.writes_masks else ()
        destination.require_room([table.name, SKIPPED, *pictures])
        with closing(Ledger(destination.run.path / "ledger.db")) as ledger:
            ledger.begin(destination.run.scratch / "listing.db", _listed(paths, watcher), roots)
            if not ledger.files:
                raise DubitoError("There are no images there.")
            if has_results(folder):
                require_skipped_before(ledger.absent_files(), folder)
            if ledger.resumed:
                watcher.tell(f"Continuing a run that had got to {counted(ledger.resumed, 'file')}.")
            elif destination.has_other_runs:
                watcher.warn(
                    "The unfinished run in that folder had another model or other options, so "
                    "this one starts from the beginning."
                )
            if destination.has_runs_on_other_paths:
                watcher.warn(
                    "That folder holds an unfinished run on other images, which is kept. To be rid "
                    f"of it, delete “{destination.run.path.parent}” after this run."
                )
            _predict(PredictionWork(model, destination.run), ledger, cluster, watcher)
            report = _assemble(model, destination, ledger, watcher)
            require_still_there(chain(present, ledger.failed_files()))
        if not report.images:
            destination.discard(destination.run.path)
            return report
        destination.publish()
    if isinstance(study_or_file, Study) and model.is_graded_otherwise_in(study_or_file):
        watcher.warn(
            "The study’s thresholds or corrections were changed during this run, so its images "
            "may not all be graded alike. Run it again."
        )
    return replace(report, table=table)


def _listed(paths: Sequence[Path], watcher: RunWatcher) -> Iterator[tuple[Path, int, str]]:
    for done, found in enumerate(found_under(paths), 1):
        if not done % _TELL_EVERY:
            watcher.advance(f"Listing files ({done:,})", 0, 0)
        yield found


def _predict(
    work: PredictionWork, ledger: Ledger, cluster: Cluster | None, watcher: RunWatcher
) -> None:
    with workers_for(work, cluster, watcher.warn) as workers:
        for stage in ledger.stages():
            done = stage.total - stage.waiting
            if stage.waiting:
                watcher.advance(stage.title, done, stage.total)
            for answers in workers.answers(stage.pieces, stage.waiting):
                ledger.record(answers)
                watcher.advance(stage.title, done := done + len(answers), stage.total)


def _assemble(
    model: RunModel, destination: Destination, ledger: Ledger, watcher: RunWatcher
) -> PredictReport:
    run, advance = destination.run, partial(watcher.advance, "Writing the table")
    with closing(Assembly(run, ledger, advance)) as assembly:
        if (report := assembly.survey()).images:
            if model.writes_masks:
                RasterWriter(run.scratch, model.classes).finish()
            more = [run.scratch / CLASSES] if model.writes_masks else []
            assembly.stage(model.choices.table_format, more)
    return replace(report, resumed=ledger.resumed, caveat=model.file.caveat)
