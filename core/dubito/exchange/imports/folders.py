"""Whether the folders of a name say that it means another image than the one of its file name."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from dubito.text import folded

Folders = tuple[str, ...]

_ROLE = (
    r"(?:jpe?g|png|tiff?)?(?:images?|imgs?)|masks?|labels?|annotations?|ann|gt|ground ?truths?"
    r"|truths?|segs?|segmentations?(?:class|object)?|outlines?|rois?|objects|scans?|slides?"
    r"|pictures?|photos?|raw|originals?|data|files|dicom|geojson|json|xml"
    r"|jpe?gs?|pngs?|tiff?s?"
)
_ROLE_WORDS = re.compile(rf"\b(?:{_ROLE})(?=t[rs]\b|\b)")
"""They say what a folder holds, and not whose it is."""
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "ts"), "test"),
}
_DIGITS = re.compile(r"\d+")
_PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff"})
_SAMPLE_BYTES = 256_000
LEVELS_COMPARED = 3


def telling(folders: Iterable[str]) -> Folders:
    """The folders that may say whose an image is, in one spelling."""
    return tuple(filter(None, map(_without_roles, folders)))


@lru_cache(maxsize=4096)
def _without_roles(folder: str) -> str:
    rest = " ".join(_ROLE_WORDS.sub("", re.sub(r"[-_.]", " ", folded(folder))).split())
    return _SPLIT_WORDS.get(rest, rest)


def are_alternatives(first: str, second: str) -> bool:
    """Of two telling folders, such as “patient1” and “patient2”, or “train” and “test”."""
    if first in _SPLIT_WORDS and second in _SPLIT_WORDS:
        return first != second
    numbers = [[digits.lstrip("0") for digits in _DIGITS.findall(f)] for f in (first, second)]
    return numbers[0] != numbers[1] and _DIGITS.sub("0", first) == _DIGITS.sub("0", second)


def are_parallel(first: Sequence[str], second: Sequence[str], level: int) -> bool:
    """Whether two paths have their telling folder of that level, from the end, in the same role.

    That is so of “masks/Leeds/p1” and “images/York/p1”, and of “Leeds/masks/p1” and
    “York/images/p1”.
    """

    def neighbours(folders: Sequence[str]) -> tuple[bool, bool]:
        is_role = [not telling([folder]) for folder in folders]
        place = [k for k, role in enumerate(is_role) if not role][-1 - level]
        return place > 0 and is_role[place - 1], place == 0 and is_role[1]

    return any(a and b for a, b in zip(neighbours(first), neighbours(second), strict=True))


def in_order(some: Folders, others: Folders) -> bool:
    rest = iter(others)
    return all(folder in rest for folder in some)


def has_nearer_namesake(
    image: Path, home: Path, folders: Sequence[str], label: Path | None
) -> bool:
    """Whether the disk has another picture of that name where a name from `home` would lead.

    `folders` are those that the name gives. `label` is a mask that may be called the same.
    """
    roles: list[str] = []
    for folder in image.parts[-2:0:-1]:
        if telling([folder]):
            break
        roles.insert(0, folder)
    own_side = [f for f in (home, *home.parents)[:LEVELS_COMPARED] if not image.is_relative_to(f)]
    places = [folder.joinpath(*inner) for folder in own_side for inner in ((), roles)]
    if telling(folders):
        # The name's folders may stand in for the image's own, with or without those for its role.
        places += [
            parent.joinpath(*folders[-count:], *inner)
            for parent in (home, *image.parents[1 : 1 + LEVELS_COMPARED])
            for count in range(1, min(len(folders), LEVELS_COMPARED) + 1)
            for inner in ((), roles)
        ]
    others = {place / image.name for place in places} - {image, label}
    return any(_is_another_picture(other, image) for other in others)


def has_sibling_namesake(image: Path, folders: Sequence[str], source: Path) -> bool:
    """Whether one of a name's folders lies beside one of the image's, and has its own such picture.

    “Leeds/p1/a.png” is not “York/p1/a.png” if the disk has both. `source` has the name in it.
    """
    theirs = [folder for folder in folders if telling([folder]) and folder not in image.parts]
    twins = (
        sibling / image.relative_to(ours)
        for ours in image.parents[: 1 + LEVELS_COMPARED]
        for sibling in map(ours.parent.joinpath, theirs)
        if sibling.is_dir() and not source.is_relative_to(sibling)
    )
    suffixes = _PICTURE_SUFFIXES | {image.suffix}
    return any(_is_another_picture(t.with_suffix(s), image) for t in twins for s in suffixes)


def _is_another_picture(other: Path, image: Path) -> bool:
    try:
        return _sample(other) != _sample(image)
    except (OSError, ValueError):
        return False


def _sample(path: Path) -> tuple[int, bytes]:
    """Its size and its middle, which tell a copy from another picture without reading it all."""
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _SAMPLE_BYTES) // 2)
        return size, file.read(_SAMPLE_BYTES)
