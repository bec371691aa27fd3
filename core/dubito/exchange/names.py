"""Matching what people call a file to the file, and naming what is written for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from dubito.text import folded


class FileIndex:
    """Finds files by name or stem, in any letter case, with either kind of slash."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        unique = list(dict.fromkeys(paths))
        self._folders = {folded(path.parent.name) for path in unique}
        for path, exported in zip(unique, output_stems(unique), strict=True):
            self._by_name[folded(path.name)].append(path)
            # Tools name their files after “a.ome.tif” as “a.ome.tif”, “a.ome” or “a”.
            stem = folded(path.stem)
            for key in {folded(path.name), stem, stem.removesuffix(".ome"), folded(exported)}:
                self._by_stem[key].append(path)

    def named(self, written: str) -> list[Path]:
        """The files that a table's cell may mean. Folders in it tell namesakes apart."""
        path = PureWindowsPath(written)
        found = self._by_name.get(folded(path.name)) or self._by_stem.get(folded(path.name), [])
        return self._nearest(found, path.parts[:-1])

    def with_stem(self, stem: str, folders: Sequence[str]) -> list[Path]:
        return self._nearest(self._by_stem.get(folded(stem), []), folders)

    def _nearest(self, candidates: list[Path], folders: Sequence[str]) -> list[Path]:
        """Those that share the most folder names with `folders`."""
        wanted = [folded(folder) for folder in folders]
        theirs = {path: {folded(part) for part in path.parent.parts} for path in candidates}
        if wanted and wanted[-1] in self._folders:
            # Archives give every patient's folder the same file names.
            theirs = {path: names for path, names in theirs.items() if wanted[-1] in names}
        shared = {path: len(names.intersection(wanted)) for path, names in theirs.items()}
        most = max(shared.values(), default=0)
        return [path for path, count in shared.items() if count == most]


def table_name(path: Path, output_stem: str) -> str:
    """The file's name, with its folder in front if it has a namesake."""
    return path.name if output_stem == _stem(path) else f"{path.parent.name}/{path.name}"


def _stem(path: Path) -> str:
    """The last part of a DICOM file's “1.2.840.77” is no suffix."""
    return path.name if path.suffix[1:].isdigit() else path.stem


def output_stems(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, made longer where two would overwrite each other."""
    counts = Counter(folded(_stem(path)) for path in paths)
    taken = set(counts)
    numbers: Counter[str] = Counter()
    stems = []
    for path in paths:
        stem = _stem(path)
        if counts[folded(stem)] > 1:
            stem = base = f"{path.parent.name}_{stem}"
            number = numbers[base] or 1
            while folded(stem) in taken:
                number += 1
                stem = f"{base}_{number}"
            taken.add(folded(stem))
            numbers[base] = number
        stems.append(stem)
    return stems


def frame_stem(stem: str, frame: int, frames: int) -> str:
    return stem if frames == 1 else f"{stem}_frame{frame + 1}"
