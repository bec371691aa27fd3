"""Adding files and folders to a study, as the window and the command line both do."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from dubito.exchange.imports import assigning
from dubito.exchange.imports.label_names import image_stem_of_mask, is_mask_folder
from dubito.exchange.imports.matching import ImageIndex, without_image_word
from dubito.exchange.imports.patients import PatientTable, read_patients
from dubito.exchange.imports.sites import store_sites
from dubito.exchange.imports.slide_names.patterns import checked_patterns, read_name
from dubito.exchange.names import depths_below, depths_of, file_stem
from dubito.images.files import find_files
from dubito.learning.tasks.segment.nuclear_size import measure_nuclei
from dubito.quantify.markers import marker_named
from dubito.steps import Progress, unwatched
from dubito.study.cases.assignments import Assignment
from dubito.study.cases.slides import Slide
from dubito.study.catalogue.catalogue import AddReport
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from dubito.text import folded

_LINES_LISTED = 10
_IS_MASK = "By its name it is a mask, so it was left out. Import it, or add it by itself."
_HOLDS_MASKS = "By its name it holds masks, so it was left out. Import it, or add it by itself."


def add_images(
    study: Study,
    paths: Sequence[Path],
    patient_table: Path | None = None,
    split: Split | None = None,
    progress: Progress = unwatched,
    columns: Mapping[str, str] | None = None,
    new_patients: bool = False,
    patterns: Sequence[str] = (),
    marker: str | None = None,
) -> AddReport:
    """The patient table may also name images that the study already has.

    It overrules the `marker` of all the files, and that overrules what the `patterns` read.
    """
    has_markers = assigning.has_markers(study)
    if patterns or marker:
        assigning.require_markers(study)
        marker = marker and marker_named(marker)
    found, masks = _images_under(paths)
    depths = depths_below(found)
    files, table = [file for some in found.values() for file in some], None
    if patient_table is not None:
        failed = {file.path: file.depth for file in study.failed_files.all()}
        index = ImageIndex(failed | depths | depths_of(study.catalogue.images()))
        table = read_patients(patient_table, index, columns, has_markers)
    earlier = study.slides.name_patterns() if has_markers else []
    patterns = checked_patterns([*assigning.resolved(patterns, earlier, depths), *earlier])
    patients = _named_patients(study, depths, patterns) | (table.patients if table else {})
    measure = partial(measure_nuclei, channel=study.nuclear_channel)
    report = study.catalogue.add(files, patients, split, progress, depths, new_patients, measure)
    added = {image.path for image in study.catalogue.images()} if report.problems else ()
    study.failed_files.note(
        [f.resolve() for f in files], [p for p in report.problems if p.path not in added], depths
    )
    _state_of_unread(study, files, marker, table)
    report.problems += masks
    if study.settings.spec.has_cases and (patterns or marker or table):
        wanted = _assignments(study, files, (patterns, earlier), marker, table)
        assigning.store_assignments(study, wanted, report, new_patients)
        study.slides.keep_name_patterns(patterns)
    if table is None or patient_table is None:
        return report
    report.sites = store_sites(study, table.sites)
    if unused := table.unused_lines:
        lines = ", ".join(map(str, unused[:_LINES_LISTED]))
        lines += ", …" if len(unused) > _LINES_LISTED else ""
        reason = f"Rows that name no known image, or no patient, were not used: line {lines}."
        report.problems.append(Problem(patient_table, reason))
    missing = sum(file.resolve() not in patients for file in files)
    if missing and table.patients:
        reason = f"It gives no patient for {missing:,} of the files, so each counts as its own."
        report.problems.append(Problem(patient_table, reason))
    return report


def _named_patients(
    study: Study, depths: Mapping[Path, int], patterns: Sequence[str]
) -> dict[Path, str]:
    """Of the new files, so that their splits are drawn by patient."""
    known = {image.path for image in study.catalogue.images()} if patterns else set()
    read = {path: read_name(path, patterns, depths[path]) for path in depths.keys() - known}
    return {path: given.patient for path, given in read.items() if given.patient}


def _assignments(
    study: Study,
    files: Sequence[Path],
    patterns: tuple[Sequence[str], Sequence[str]],
    marker: str | None,
    table: PatientTable | None,
) -> dict[Slide, Assignment]:
    """`patterns` are today's and the earlier ones. A core's patient comes from its array's map."""
    paths, wanted = {file.resolve() for file in files}, {}
    for slide in study.slides.all():
        given, path = slide.assignment, slide.image.path
        if path in paths:
            given = assigning.stated(assigning.by_name(slide, *patterns), None, marker or None)
        if table is not None:
            said = table.says(path)
            given = assigning.stated(
                given, **{"marker": said.get("marker")} if slide.core else said
            )
        wanted[slide] = given
    return wanted


def _state_of_unread(
    study: Study, files: Sequence[Path], marker: str | None, table: PatientTable | None
) -> None:
    """So that their cases can say what they lack."""
    paths = {file.resolve() for file in files} if marker else set()
    for failed in study.failed_files.all():
        said = {"marker": marker} if marker and failed.path in paths else {}
        if said := said | (table.says(failed.path) if table else {}):
            study.failed_files.keep_stated(failed.path, {**failed.stated, **said})


def _images_under(paths: Sequence[Path]) -> tuple[dict[Path, list[Path]], list[Problem]]:
    """The files under each path, less those whose folder or name says that they are masks."""
    found: dict[Path, list[Path]] = {path: [] for path in paths}
    masks: dict[Path, str] = {}
    for path, files in found.items():
        for file in find_files([path]):
            below = file.relative_to(path).parts[:-1]
            if depth := next((k for k, name in enumerate(below, 1) if is_mask_folder(name)), 0):
                masks[path.joinpath(*below[:depth])] = _HOLDS_MASKS
            else:
                files.append(file)
    stems = {_stem(file) for files in found.values() for file in files}
    stems |= set(map(without_image_word, stems))
    for files in found.values():
        masks |= {f: _IS_MASK for f in files if folded(image_stem_of_mask(f) or "") in stems}
        files[:] = [file for file in files if file not in masks]
    return found, [Problem(*entry) for entry in masks.items()]


def _stem(file: Path) -> str:
    return folded(file_stem(file.name)).removesuffix(".ome")
