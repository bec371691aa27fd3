"""Adding files and folders to a study, as the window and the command line both do."""

import re
from collections.abc import Sequence
from pathlib import Path

from dubito.exchange.patients import read_patients
from dubito.images.files import find_files
from dubito.steps import Progress, unwatched
from dubito.study.catalogue import AddReport
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_LINES_LISTED = 10
_MASK_FOLDERS = re.compile(r"(masks?|labels?|ground[-_ ]?truths?|gt)([-_ ].*)?", re.IGNORECASE)


def add_images(
    study: Study,
    paths: Sequence[Path],
    patient_table: Path | None = None,
    split: Split | None = None,
    progress: Progress = unwatched,
) -> AddReport:
    """The patient table may also name images that the study already has."""
    files, mask_folders = _images_under(paths)
    table = None
    if patient_table is not None:
        stored = [image.path for image in study.catalogue.images()]
        table = read_patients(patient_table, [*files, *stored])
    report = study.catalogue.add(files, table.patients if table else None, split, progress)
    added = {image.path for image in study.catalogue.images()} if report.problems else ()
    study.unread.note(
        [f.resolve() for f in files], [p for p in report.problems if p.path not in added]
    )
    reason = "By its name it holds masks, so it was left out. Import it, or add it by itself."
    report.problems += [Problem(folder, reason) for folder in mask_folders]
    if table is None or patient_table is None:
        return report
    if unused := table.unused_lines:
        lines = ", ".join(map(str, unused[:_LINES_LISTED])) + ", …" * (len(unused) > _LINES_LISTED)
        reason = f"Rows that name no known image, or no patient, were not used: line {lines}."
        report.problems.append(Problem(patient_table, reason))
    if missing := sum(file.resolve() not in table.patients for file in files):
        reason = f"It gives no patient for {missing:,} of the files, so each counts as its own."
        report.problems.append(Problem(patient_table, reason))
    return report


def _images_under(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files, less those in subfolders that are named for masks; and those subfolders."""
    files = []
    mask_folders: dict[Path, None] = {}
    for path in paths:
        for file in find_files([path]):
            below = file.relative_to(path).parts[:-1]
            depth = next((k for k, name in enumerate(below, 1) if _MASK_FOLDERS.fullmatch(name)), 0)
            if depth:
                mask_folders[path.joinpath(*below[:depth])] = None
            else:
                files.append(file)
    return files, list(mask_folders)
