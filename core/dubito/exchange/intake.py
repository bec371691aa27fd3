"""Adding files and folders to a study, as the window and the command line both do."""

from collections.abc import Sequence
from pathlib import Path

from dubito.exchange.patients import read_patients
from dubito.images.files import find_files
from dubito.study.catalogue import AddReport, Progress
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_LINES_LISTED = 10


def add_images(
    study: Study,
    paths: Sequence[Path],
    patient_table: Path | None = None,
    split: Split | None = None,
    progress: Progress = lambda done, total: True,
) -> AddReport:
    """The patient table may also name images that the study already has."""
    files = list(find_files(paths))
    if patient_table is None:
        return study.catalogue.add(files, None, split, progress)
    stored = [image.path for image in study.catalogue.images()]
    table = read_patients(patient_table, [*files, *stored])
    report = study.catalogue.add(files, table.patients, split, progress)
    if unused := table.unused_lines:
        lines = ", ".join(map(str, unused[:_LINES_LISTED])) + ", …" * (len(unused) > _LINES_LISTED)
        reason = f"Rows that name no known image, or no patient, were not used: line {lines}."
        report.problems.append(Problem(patient_table, reason))
    if missing := sum(file.resolve() not in table.patients for file in files):
        reason = f"It gives no patient for {missing:,} of the files, so each counts as its own."
        report.problems.append(Problem(patient_table, reason))
    return report
