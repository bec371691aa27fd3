"""Labels of whole images that are given by the folder that each lies in."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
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
    suffixes = {".jpg", ".jpeg", ".png", *(path.suffix.lower() for path in paths)}
    known = {loosely(name) for name in (*(c.name for c in study.classes), *choices.mapping)}
    rows: list[tuple[Path, tuple[str, ...]]] = []
    for file in find_files([folder]):
        path = file.resolve()
        with suppress(OSError, UnreadableFileError):
            if path not in paths and path.stat().st_size in sizes:
                path = by_content.get(ImageFile.at(path).fingerprint, path)
        if path in paths or path.suffix.lower() in suffixes:
            rows.append((path, file.relative_to(folder).parts[:-1]))
    if not any(path in paths for path, _ in rows):
        raise DubitoError(f"No image of the study is in “{folder}”. Add the folder first.")
    own_name = folder.resolve().name
    has_subfolders = any(loosely(name) in known for _, below in rows for name in below)

    def label(below: tuple[str, ...]) -> str:
        if not has_subfolders and loosely(own_name) in known:
            return own_name
        named = dict.fromkeys(name for name in below if loosely(name) in known)
        return ("/" if study.settings.exclusive else "|").join(named) or (own_name, *below)[-1]

    labels = [(path, label(below)) for path, below in rows]
    if not study.settings.exclusive:
        # A picture with two findings has a copy in the folder of each.
        content = {image.path: image.file.fingerprint for image in images}
        names = defaultdict(list)
        for path, name in labels:
            names[content.get(path, path)].append(name)
        labels = [(path, "|".join(names[content.get(path, path)])) for path, _ in labels]
    cells = [[str(path), name] for path, name in labels]
    return Table(folder, ["file", "label"], list(enumerate(cells, 1)))
