"""Labels of whole images that are given by the folder that each lies in."""

from collections.abc import Sequence
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.options import ImportChoices
from dubito.exchange.sidecars import LABELS
from dubito.exchange.tables import TABLE_SUFFIXES, Table, loosely, read_table
from dubito.images.files import find_files
from dubito.images.identity import ImageFile
from dubito.study.study import Study


def tables_from(study: Study, paths: Sequence[Path], choices: ImportChoices) -> list[Table]:
    """A folder stands for the table of labels in it or, if it has none, for its subfolders."""
    tables = []
    for path in map(table_in, paths):
        if path.is_dir():
            tables.append(folder_table(study, path, choices))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            tables.append(read_table(path, ["file"], choices.columns))
        else:
            raise DubitoError(
                f"“{path.name}” is no table. This study takes its labels from CSV, TSV or Excel, "
                "or from a folder with a subfolder for each class."
            )
    return tables


def table_in(path: Path) -> Path:
    return path / LABELS if (path / LABELS).is_file() else path


def folder_table(study: Study, folder: Path, choices: ImportChoices) -> Table:
    """A row for each file. One that is not the study's own is known by its content alone.

    Its name would not do, since each class's folder tends to have a “1.png”.
    """
    images = study.catalogue.images()
    paths, sizes = {image.path for image in images}, {image.file.size_bytes for image in images}
    by_content = {image.file.fingerprint: image.path for image in images}
    known = {loosely(name) for name in (*(c.name for c in study.classes), *choices.mapping)}
    rows = []
    for line, file in enumerate(find_files([folder]), 1):
        path = file.resolve()
        try:
            if path not in paths and path.stat().st_size in sizes:
                path = by_content.get(ImageFile.at(path).fingerprint, path)
        except (OSError, UnreadableFileError):
            continue
        if path in paths:
            folders = folder.resolve().name, *file.relative_to(folder).parts[:-1]
            name = next((name for name in folders[::-1] if loosely(name) in known), folders[-1])
            rows.append((line, [str(path), name]))
    if not rows:
        raise DubitoError(f"No image of the study is in “{folder}”. Add the folder first.")
    return Table(folder, ["file", "label"], rows)
