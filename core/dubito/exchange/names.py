"""What exports call an image: a name for tables, and a stem for the files written for it."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from dubito.study.catalogue.namesakes import distinct_depths
from dubito.study.records import StoredImage
from dubito.text import folded

FolderDepths = Mapping[Path, int]
"""For each file, how many of its folders lie below the one that was chosen."""

STEM_ATTEMPTS = 3
MAX_STEM_BYTES = 160
_MAX_FOLDERS_JOINED = 3
_MAX_SAFE_BYTES = 200
_UNSAFE = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^\.')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_FRAME_OR_FIELD = re.compile(r"(_frame\d+)?(_x\d+_y\d+)?$")


@dataclass(frozen=True)
class ExportName:
    short: str
    """The file's name, with as many folders as tell it from its namesakes."""
    whole: str
    """Its path below the folder that was added, by which any other study knows it."""
    stem: str


def depths_of(images: Iterable[StoredImage]) -> dict[Path, int]:
    return {image.path: image.folder_depth for image in images}


def depths_below(found: Mapping[Path, Sequence[Path]]) -> dict[Path, int]:
    """From the files that were found under each chosen path. The keys are resolved."""
    above = folders_above(found)
    return {
        file.resolve(): above[path] + max(0, len(file.relative_to(path).parts) - 1)
        for path, files in found.items()
        for file in files
    }


def folders_above(chosen: Iterable[Path]) -> dict[Path, int]:
    """Paths that are chosen together count from the folder that they share, so `p1 p2` gives the
    same names as their parent would.
    """
    folders = {path: (path if path.is_dir() else path.parent).resolve() for path in chosen}
    shared = shared_length(*(folder.parts for folder in folders.values()))
    above = {path: len(folder.parts) - shared for path, folder in folders.items()}
    return {path: count if count <= _MAX_FOLDERS_JOINED else 0 for path, count in above.items()}


def shared_length(*paths: Sequence[str]) -> int:
    """How many parts all of them begin with."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def tail(path: Path, folders: int) -> tuple[str, ...]:
    """The file's name with that many of its folders."""
    return path.parts[1:][-1 - folders :]


def file_stem(name: str) -> str:
    """The last part of a DICOM file's “1.2.840.77” is no suffix."""
    stem, _, suffix = name.rpartition(".")
    return stem if stem and not suffix.isdigit() else name


def frame_stem(stem: str, frame: int, frames: int) -> str:
    return stem if frames == 1 else f"{stem}_frame{frame + 1}"


def safe_stems(wanted: Sequence[str]) -> list[str]:
    """People's words as file names that any disk takes, and that differ where the words do.

    Of those that would clash, one that needed no change keeps its name.
    """
    stems = [_UNSAFE.sub("_", words) for words in wanted]
    stems = [stem.encode()[:_MAX_SAFE_BYTES].decode(errors="ignore") for stem in stems]
    taken: set[str] = set()
    for k in sorted(range(len(stems)), key=lambda k: (stems[k] != wanted[k], wanted[k])):
        while folded(stems[k]) in taken or _RESERVED.match(stems[k]):
            digest = hashlib.sha256(f"{wanted[k]}/{stems[k]}".encode()).hexdigest()
            stems[k] = f"{stems[k].replace('.', '_')}_{digest[:6]}"
        taken.add(folded(stems[k]))
    return stems


def export_names(depths: FolderDepths) -> dict[Path, ExportName]:
    """No two files share any of their names, even on a disk that ignores letter case."""
    needed = distinct_depths({path: path.parts[1:] for path in depths})
    wholes = {path: tail(path, max(depth, needed[path])) for path, depth in depths.items()}
    stems = {path: file_stem(path.name) for path in wholes}
    for attempt in range(STEM_ATTEMPTS):
        changing = set(_clashing(stems))
        if attempt == STEM_ATTEMPTS - 1:
            changing |= {p for p, stem in stems.items() if len(stem.encode()) > MAX_STEM_BYTES}
        for path in changing:
            stems[path] = other_stem(attempt, path, wholes[path], stems[path])
    return {
        path: ExportName(
            "/".join(whole) if needed[path] else path.name, "/".join(whole), stems[path]
        )
        for path, whole in wholes.items()
    }


def other_stem(attempt: int, path: Path, whole: Sequence[str], stem: str) -> str:
    """For one that clashes: with its folders, then with its suffix too, and last with a digest."""
    folders = whole[:-1] or (path.parent.name,)
    if attempt == 0:
        return "_".join([*folders, file_stem(path.name)])
    if attempt == 1:
        return "_".join([*folders, path.name.replace(".", "_")])
    digest = hashlib.sha256("/".join([*folders, path.name]).encode()).hexdigest()
    return f"{stem[-MAX_STEM_BYTES // 4 :]}_{digest[:8]}"


def without_place(key: str) -> str:
    """The stem of the image whose frame or field could have this one."""
    return _FRAME_OR_FIELD.sub("", key)


def _clashing(stems: Mapping[Path, str]) -> list[Path]:
    """Those whose stem is another's, or that of another's frame or field."""
    keys = {path: folded(stem) for path, stem in stems.items()}
    counts = Counter(keys.values())
    bases = {path: without_place(key) for path, key in keys.items()}
    return [
        path
        for path, key in keys.items()
        if counts[key] > 1 or (bases[path] != key and bases[path] in counts)
    ]
