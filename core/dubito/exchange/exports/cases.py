"""Exporting cases: the tables of scores, a report for each, and their nuclei for QuPath."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.exports.case_reports import CaseReports
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.nuclei import write_nuclei
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.scores import TABLES, UNREAD, write_scores
from dubito.exchange.imports.assigning import unread_slides
from dubito.exchange.names import frame_stem, safe_stems
from dubito.exchange.options import ExportFormat
from dubito.quantify.protocol import ScoreKind
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import Case, cases_of, worklist
from dubito.steps import Progress, unwatched
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

_Writers = Mapping[str, Callable[[Path], object]]
"""By the name of the file that each writes."""


def export_cases(
    study: Study,
    form: ExportFormat,
    folder: Path,
    naming: Naming,
    progress: Progress = unwatched,
) -> ExportReport:
    """A signed result is given as it was signed, and any other as it stands."""
    export, report = naming.export_key(form), ExportReport(unread=len(study.failed_files.all()))
    if form is ExportFormat.SCORES:
        if listed := worklist(study, progress):
            with writing_into(folder, export, [*TABLES, UNREAD]) as scratch:
                write_scores(scratch, study, listed, naming)
        _tally(report, cases_of(listed))
        return report
    if form is ExportFormat.REPORTS:
        writers = _reports(study, naming, report, progress)
    else:
        writers = _nuclei(study, naming, report)
    with writing_into(folder, export, writers) as scratch:
        for done, (name, write) in enumerate(writers.items()):
            if not progress(done, len(writers)):
                raise StoppedError
            write(scratch / name)
    return report


def _tally(report: ExportReport, cases: list[Case]) -> None:
    report.cases = len(cases)
    report.unsigned = sum(not case.has_all_results for case in cases)


def _reports(study: Study, naming: Naming, report: ExportReport, progress: Progress) -> _Writers:
    def write(case: Case, path: Path) -> None:
        path.write_bytes(reports.pdf(case))

    reports, cases = CaseReports(study, naming, SlideLoader(study)), []
    for case in cases_of(worklist(study, progress), unread_slides(study)):
        if any(entry.result or entry.score for entry in case.pools):
            cases.append(case)
        else:
            report.uncounted += not all(entry.is_not_scored for entry in case.pools)
    _tally(report, cases)
    named = zip(reports.file_names(cases), cases, strict=True)
    return {name: partial(write, case) for name, case in named}


def _nuclei(study: Study, naming: Naming, report: ExportReport) -> _Writers:
    """The cores of an array share one file, since QuPath opens them as one image."""
    loader = SlideLoader(study)
    if loader.roles.kind is ScoreKind.AREAS:
        raise DubitoError("This study measures areas, and has no nuclei. Export it as geojson.")
    counted, signed = study.detections.stamps(), study.results.latest()
    slides = [s for s in study.slides.all() if s.left_out is None or s.id in signed]
    ready = [slide for slide in slides if slide.id in counted or slide.id in signed]
    cases = {slide.patient or slide.id for slide in ready}
    report.cases, report.uncounted = len(cases), len({s.patient or s.id for s in slides} - cases)
    report.unsigned = len({s.patient or s.id for s in ready if s.id not in signed})
    files: dict[tuple[str, bool], list[Slide]] = defaultdict(list)
    for slide in (*ready, *study.slides.missing()):
        stem = frame_stem(naming.of(slide.image).stem, slide.frame, slide.image.frames)
        files[stem, slide.core is not None].append(slide)
    stems = safe_stems([stem for stem, _ in files])
    return {
        f"{stem}.nuclei.geojson": partial(write_nuclei, study, loader, naming, own, signed)
        for stem, own in zip(stems, files.values(), strict=True)
    }
