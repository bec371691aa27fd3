"""Exporting cases: the table of scores, a report for each, and their nuclei for QuPath."""

from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.exports.destination import StoppedError, writing_into
from dubito.exchange.exports.lines import line_features
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.nuclei import write_nuclei
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.scores import TABLES, UNREAD, write_scores
from dubito.exchange.names import frame_stem
from dubito.exchange.options import ExportFormat
from dubito.quantify.protocol import ScoreKind
from dubito.reports.case_text import status
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import worklist
from dubito.steps import Progress, unwatched
from dubito.study.study import Study

_SUFFIXES = {ExportFormat.REPORTS: ".pdf", ExportFormat.NUCLEI: ".nuclei.geojson"}


def export_cases(
    study: Study,
    form: ExportFormat,
    folder: Path,
    naming: Naming,
    progress: Progress = unwatched,
) -> ExportReport:
    """A signed case is given as it was signed, and any other as it stands."""
    slide_loader, export = SlideLoader(study), naming.export_key(form)
    if form is ExportFormat.NUCLEI and slide_loader.roles.kind is ScoreKind.AREAS:
        raise DubitoError("This study measures areas, and has no nuclei. Export it as geojson.")
    report = ExportReport(unread=len(study.failed_files.all()))
    if form is ExportFormat.SCORES:
        if listed := worklist(study, progress):
            with writing_into(folder, export, [*TABLES, UNREAD]) as scratch:
                write_scores(scratch, study, listed, naming)
        report.cases = len(listed)
        report.unsigned = sum(not (entry.result or entry.is_not_scored) for entry in listed)
        return report
    counted, signed = study.detections.stamps(), study.results.latest()
    cases = study.slides.all()
    files = {
        slide: frame_stem(naming.of(slide.image).stem, slide.frame, slide.image.frames)
        + (f"_{slide.core.name}" if slide.core else "")
        + _SUFFIXES[form]
        for slide in cases
        if slide.id in counted or slide.id in signed
    }
    with writing_into(folder, export, files.values()) as scratch:
        for slide, name in files.items():
            if not progress(report.cases, len(files)):
                raise StoppedError
            if form is ExportFormat.NUCLEI:
                write_nuclei(
                    scratch / name,
                    slide,
                    slide_loader.scored_slide(slide),
                    status(slide, signed.get(slide.id)),
                    CellMeasurer.of_stored(study.images, slide.image),
                    line_features(study.lines.of_slide(slide), slide.image, naming),
                )
            else:
                from dubito.reports.case_report import case_report

                pseudonym = naming.of(slide.image).short if naming.uses_pseudonyms else None
                content = case_report(study, slide, slide_loader.scored_slide(slide), pseudonym)
                (scratch / name).write_bytes(content)
            report.cases += 1
            report.unsigned += slide.id not in signed
    report.uncounted = len(cases) - len(files)
    return report
