"""Exporting cases: the table of scores, a report for each, and their nuclei for QuPath."""

from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.exports.destination import writing_into
from dubito.exchange.exports.nuclei import write_nuclei
from dubito.exchange.exports.reports import ExportReport
from dubito.exchange.exports.scores import TABLES, UNREAD, write_scores
from dubito.exchange.names import frame_stem, output_stems, table_name
from dubito.exchange.options import ExportFormat
from dubito.learning.cases.assessor import Assessor
from dubito.learning.cases.worklist import worklist
from dubito.quantify.rules import Kind
from dubito.reports.case_words import status
from dubito.steps import Progress, unwatched
from dubito.study.study import Study

_SUFFIXES = {ExportFormat.REPORTS: ".pdf", ExportFormat.NUCLEI: ".nuclei.geojson"}


def export_cases(
    study: Study,
    form: ExportFormat,
    folder: Path,
    progress: Progress = unwatched,
) -> ExportReport:
    """A signed case is given as it was signed, and any other as it stands."""
    assessor, images = Assessor(study), study.catalogue.images()
    if form is ExportFormat.NUCLEI and assessor.scheme.kind is Kind.AREAS:
        raise DubitoError("This study measures areas, and has no nuclei. Export it as geojson.")
    paths = [image.path for image in images]
    stems = dict(zip((image.id for image in images), output_stems(paths), strict=True))
    report = ExportReport(unread=len(study.unread.all()))
    if form is ExportFormat.SCORES:
        if listed := sorted(worklist(study, progress), key=lambda entry: entry.case.id):
            names = [table_name(e.case.image.path, stems[e.case.image.id]) for e in listed]
            with writing_into(folder, [*TABLES, UNREAD], paths):
                write_scores(folder, study, listed, names)
        report.cases, report.unsigned = len(listed), sum(not entry.result for entry in listed)
        return report
    counted, signed = study.counts.stamps(), study.results.standing()
    cases = study.cases.all()
    files = {
        case: frame_stem(stems[case.image.id], case.frame, case.image.frames) + _SUFFIXES[form]
        for case in cases
        if case.id in counted or case.id in signed
    }
    with writing_into(folder, files.values(), paths):
        for case, name in files.items():
            if not progress(report.cases, len(files)):
                break
            if form is ExportFormat.NUCLEI:
                write_nuclei(
                    folder / name, case, assessor.sheet(case), status(case, signed.get(case.id))
                )
            else:
                from dubito.reports.case_report import case_report

                (folder / name).write_bytes(case_report(study, case, assessor.sheet(case)))
            report.cases += 1
            report.unsigned += case.id not in signed
    report.uncounted = len(cases) - len(files)
    return report
