"""Matching what people call a file to the file, and naming what is written for it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class FileIndex:
    """Finds files by name or stem, in any letter case, with either kind of slash."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            self._by_name[_folded(path.name)].append(path)
            self._by_stem[_folded(path.stem)].append(path)

    def named(self, written: str) -> list[Path]:
        """The files that a table's cell may mean. Folders in it tell namesakes apart."""
        path = PureWindowsPath(written)
        found = self._by_name.get(_folded(path.name)) or self._by_stem.get(_folded(path.name), [])
        return _nearest(found, path.parts[:-1])

    def with_stem(self, stem: str, folders: Sequence[str]) -> list[Path]:
        return _nearest(self._by_stem.get(_folded(stem), []), folders)


def _nearest(candidates: list[Path], folders: Sequence[str]) -> list[Path]:
    """Those that share the most folder names with `folders`."""
    wanted = {_folded(folder) for folder in folders}
    shared = [len(wanted & {_folded(part) for part in path.parent.parts}) for path in candidates]
    return [path for path, count in zip(candidates, shared, strict=True) if count == max(shared)]


def output_stems(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, made longer where two would overwrite each other."""
    counts = Counter(_folded(path.stem) for path in paths)
    taken = set(counts)
    stems = []
    for path in paths:
        stem = path.stem
        if counts[_folded(stem)] > 1:
            stem = base = f"{path.parent.name}_{path.stem}"
            number = 1
            while _folded(stem) in taken:
                number += 1
                stem = f"{base}_{number}"
            taken.add(_folded(stem))
        stems.append(stem)
    return stems


def frame_stem(stem: str, frame: int, frames: int) -> str:
    return stem if frames == 1 else f"{stem}_frame{frame + 1}"
