"""The one rule that says which image a name means, for every import.

An image is known by its whole path below the folder that was added. A name means it if the file's
name agrees and no folder contradicts that path.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from dubito.exchange.names import (
    FolderDepths,
    depths_of,
    export_names,
    file_stem,
    shared_length,
    tail,
)
from dubito.study.study import Study
from dubito.text import folded

Folders = tuple[str, ...]

_ROLE = (
    r"(?:jpe?g|png|tiff?)?(?:images?|imgs?)|masks?|labels?|annotations?|ann|gt|ground ?truths?"
    r"|truths?|segs?|segmentations?(?:class|object)?|outlines?|rois?|objects|scans?|slides?"
    r"|pictures?|photos?|raw|originals?|data|files|dicom|geojson|json|xml"
)
_ROLE_WORDS = re.compile(rf"\b(?:{_ROLE})(?=t[rs]\b|\b)")
"""They say what a folder holds, and not whose it is."""
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?=.)")
"""Label Studio puts it before the name of each file that is uploaded."""
_UPLOAD_FOLDER = re.compile(r"(?:.*/)?(?:upload|images)/\d+")
_IMAGE_SUFFIX = re.compile(r"(?:\.ome)?\.(?:png|jpe?g|tiff?|bmp|gif|dcm|dicom|svs|ndpi)$")
_DIGITS = re.compile(r"\d+")
_LEVELS_COMPARED = 3


@dataclass(frozen=True)
class Name:
    """What a table, an annotation or a mask's own path calls an image."""

    file: str
    """With or without its suffix."""
    folders: Folders = ()
    """Those that are written, or that lie below the folder being imported."""
    above: Folders = ()
    """The rest of a label file's own path."""
    fingerprint: str = ""
    """Of the image's file, if the name comes from another study's export."""

    @classmethod
    def written(cls, text: str, fingerprint: str = "") -> "Name":
        """With either kind of slash."""
        path = PureWindowsPath(text)
        parts = path.parts[1:] if path.anchor else path.parts
        folders = tuple(part for part in parts[:-1] if part != "..")
        return cls(path.name, folders, fingerprint=fingerprint)

    def __str__(self) -> str:
        return "/".join((*self.folders, self.file))


@dataclass(frozen=True)
class Match:
    path: Path | None
    reason: str = ""
    """Why there is none."""
    is_ambiguous: bool = False
    is_contradicted: bool = False
    """Whether one image has that file name, but its folders or its content disagree."""


@dataclass(frozen=True)
class _Image:
    path: Path
    own: Folders
    """The telling folders of its name."""
    whole: Folders
    """The telling folders of all its path."""


class _Namesakes:
    """The images that one file name may mean, indexed so that a search does not visit them all."""

    def __init__(self, images: list[_Image]) -> None:
        self.images = images
        self._having: dict[str, list[_Image]] = defaultdict(list)
        self._by_rarest: dict[str, list[_Image]] = defaultdict(list)
        counts = Counter(folder for image in images for folder in image.own)
        for image in images:
            self._by_rarest[min(image.own, key=counts.__getitem__, default="")].append(image)
            for folder in set(image.whole):
                self._having[folder].append(image)

    def agreeing(self, stated: Folders, whole: Folders) -> list[_Image]:
        """Those whose path has all the stated folders, or whose own are all in the name's path."""
        wider = min((self._having.get(f, []) for f in stated), key=len, default=self.images)
        narrower = (image for f in {"", *whole} for image in self._by_rarest.get(f, ()))
        found = [image for image in wider if _in_order(stated, image.whole)]
        found += [image for image in narrower if _in_order(image.own, whole)]
        return list(dict.fromkeys(found))


class ImageIndex:
    def __init__(
        self,
        depths: FolderDepths,
        pseudonyms: Mapping[str, Path] | None = None,
        fingerprints: Mapping[Path, str] | None = None,
        by_name_alone: bool = False,
    ) -> None:
        """`by_name_alone` lets nothing contradict a file name that only one image has."""
        self._by_name_alone = by_name_alone
        self._fingerprints = fingerprints or {}
        self._by_content: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path, fingerprint in self._fingerprints.items():
            self._by_content[folded(path.name), fingerprint].append(path)
        self._pseudonyms = pseudonyms or {}
        self._names = export_names(depths)
        self._exported = {name.whole: path for path, name in self._names.items()}
        self._roots = {path: path.parts[: -1 - depth] for path, depth in depths.items()}
        self._own_folders: set[str] = set()
        self._by_key: dict[str, list[_Image]] = defaultdict(list)
        self._namesakes: dict[str, _Namesakes] = {}
        for path, depth in depths.items():
            image = _Image(path, _telling(tail(path, depth)[:-1]), _telling(path.parts[1:-1]))
            self._own_folders.update(image.own, image.whole[-1:])
            # Tools name their files after “a.ome.tif” as “a.ome.tif”, “a.ome” or “a”.
            stem = folded(file_stem(path.name))
            exported = folded(self._names[path].stem)
            for key in {folded(path.name), stem, stem.removesuffix(".ome"), exported}:
                self._by_key[key].append(image)

    @classmethod
    def of(cls, study: Study, by_name_alone: bool = False) -> "ImageIndex":
        images, pseudonyms = study.catalogue.images(), study.catalogue.pseudonyms()
        return cls(
            depths_of(images),
            {pseudonyms[image.id]: image.path for image in images},
            {image.path: image.file.fingerprint for image in images},
            by_name_alone,
        )

    def knows(self, file: str) -> bool:
        """Whether any image has this file name or stem, in whatever folder."""
        return file in self._pseudonyms or folded(file) in self._by_key

    def find(self, names: Iterable[Name]) -> dict[Name, Match]:
        """Give all the names of one import at once, since each is evidence about the others."""
        unique = list(dict.fromkeys(names))
        in_use = {folder for name in unique for folder in _telling(name.folders)}
        matches = {name: self._checked(name, self._match(name, in_use)) for name in unique}
        claims: dict[Path, list[Name]] = defaultdict(list)
        for name, match in matches.items():
            if match.path is not None and name.fingerprint != self._fingerprints.get(match.path):
                claims[match.path].append(name)
        for path, rivals in claims.items():
            if len(rivals) > 1:
                matches.update(self._losers(path, rivals))
        return matches

    def _match(self, name: Name, in_use: set[str]) -> Match:
        if name.file in self._pseudonyms:
            return Match(self._pseudonyms[name.file])
        if len(same := self._by_content.get((folded(name.file), name.fingerprint), [])) == 1:
            return Match(same[0])
        if name.folders and str(name) in self._exported and not name.above:
            return Match(self._exported[str(name)])
        key, folders = self._key_and_folders(name)
        if key is None:
            return Match(None, f"“{name}” is not in the study.")
        if key not in self._namesakes:
            self._namesakes[key] = _Namesakes(self._by_key[key])
        namesakes, whole = self._namesakes[key], _telling((*name.above, *folders))
        if self._by_name_alone and len(namesakes.images) == 1:
            return Match(namesakes.images[0].path)
        found = [
            image
            for image in namesakes.agreeing(_telling(folders), whole)
            if not self._is_another_s(Name(name.file, folders, name.above), image, in_use)
        ]
        if not found:
            place = "/".join((*(name.folders or name.above[-1:]), name.file))
            other = namesakes.images[0].path
            reason = (
                f"“{place}” is not in the study. The image “{other.name}” lies in another folder, "
                f"“{'/'.join(tail(other, max(1, len(name.folders)))[:-1])}”."
            )
            return Match(None, reason, is_contradicted=len(namesakes.images) == 1)
        if len(best := self._nearest(name, whole, found)) == 1:
            return Match(best[0].path)
        reason = (
            f"{len(best):,} images of the study are called “{name}”. Say which by its folders, "
            f"as in “{self._names[best[0].path].whole}”."
        )
        return Match(None, reason, is_ambiguous=True)

    def _checked(self, name: Name, match: Match) -> Match:
        """A copy in another format has other bytes, and is still the same image."""
        if match.path is None or not name.fingerprint or self._by_name_alone:
            return match
        is_same_format = folded(name.file) == folded(match.path.name)
        if is_same_format and self._fingerprints.get(match.path) != name.fingerprint:
            reason = f"“{name}” is not in the study. Its image of that name is another picture."
            return Match(None, reason, is_contradicted=True)
        return match

    def _key_and_folders(self, name: Name) -> tuple[str | None, Folders]:
        """The name as it is, else in another format, else without Label Studio's additions."""
        file = folded(name.file)
        spellings = [(file, name.folders)]
        if prefix := _UPLOAD_PREFIX.match(file):
            is_upload = bool(_UPLOAD_FOLDER.fullmatch("/".join(name.folders)))
            if is_upload or not prefix[0][:-1].isdigit():  # Eight digits may be a date.
                spellings.append((file[prefix.end() :], () if is_upload else name.folders))
        for spelling, folders in spellings:
            for key in (spelling, _IMAGE_SUFFIX.sub("", spelling)):
                if key in self._by_key:
                    return key, folders
        return None, name.folders

    def _is_another_s(self, name: Name, image: _Image, in_use: set[str]) -> bool:
        """Whether a folder of the name stands where the image has one that is somebody else's.

        This also guards the folders above the one that was added, which may differ harmlessly
        between computers.
        """
        theirs, ours = (*name.above, *name.folders), image.path.parts[1:-1]
        shared = shared_length(theirs, ours)
        pairs = list(
            zip(_telling(theirs[shared:])[::-1], _telling(ours[shared:])[::-1], strict=False)
        )[:_LEVELS_COMPARED]
        their_folders = _telling(theirs)
        for level, (their, our) in enumerate(pairs):
            if their == our:
                continue
            if _DIGITS.sub("0", their) == _DIGITS.sub("0", our):
                return True  # “patient2” for “patient1”.
            if their in self._own_folders and their not in image.whole:
                return True
            if our in in_use and our not in their_folders:
                return True
            if not name.above and any(a == b for a, b in pairs[level + 1 :]):
                return True  # “train/jones” for “train/smith”.
        return _names_another_file(name, image)

    def _nearest(self, name: Name, whole: Folders, images: list[_Image]) -> list[_Image]:
        if len(images) == 1:
            return images
        one_root = len({self._roots[image.path] for image in images}) == 1
        spelt = (*name.above, *name.folders)

        def nearness(image: _Image) -> tuple[bool, int, int, int, bool]:
            own = image.path.parts[len(self._roots[image.path]) : -1]
            return (
                one_root and own == name.folders and not name.above,
                _shared_end(whole, image.whole),
                len(set(whole) & set(image.whole)),
                _shared_end(spelt, image.path.parts[:-1]),
                name.file in (image.path.name, self._names[image.path].stem),
            )

        scores = [nearness(image) for image in images]
        best = max(scores)
        return [image for image, score in zip(images, scores, strict=True) if score == best]

    def _losers(self, path: Path, rivals: Sequence[Name]) -> dict[Name, Match]:
        """Names in different folders, or with different prefixes, are of different images."""
        whole = _telling(path.parts[1:-1])
        stems = {name: _IMAGE_SUFFIX.sub("", folded(name.file)) for name in rivals}
        prefixes = {name: m[0] for name in rivals if (m := _UPLOAD_PREFIX.match(stems[name]))}
        places = {name: (_telling(name.folders), prefixes.get(name)) for name in rivals}
        scores = {
            name: (_shared_end(folders, whole), not prefix, not folders)
            for name, (folders, prefix) in places.items()
        }
        best = max(scores.values())
        losers = {
            name: Match(None, f"“{name}” is not in the study.")
            for name in rivals
            if scores[name] < best
        }
        tied = {places[name]: name for name in rivals if name not in losers}
        if len(tied) > 1:
            first, second, *_ = tied.values()
            reason = f"“{first}” and “{second}” could each be the study’s “{path.name}”."
            unsure = Match(None, reason, is_ambiguous=True)
            losers |= {name: unsure for name in rivals if name not in losers}
        return losers


def _names_another_file(name: Name, image: _Image) -> bool:
    """Whether the disk has an image of that name in the folder that the name gives."""
    folders = name.folders or name.above[-1:]
    if not _telling(folders) or (name.above and not image.own):
        return False
    for count in range(1, min(len(folders), len(image.path.parents) - 1, _LEVELS_COMPARED) + 1):
        other = image.path.parents[count].joinpath(*folders[-count:])
        is_its_own = other.parts[1:] == (*name.above, *name.folders) or other == image.path.parent
        if not is_its_own and os.path.isfile(other / image.path.name):  # noqa: PTH113
            return not os.path.samefile(other / image.path.name, image.path)  # noqa: PTH121
    return False


def _telling(folders: Iterable[str]) -> Folders:
    """The folders that may say whose an image is, in one spelling."""
    return tuple(filter(None, map(_without_roles, folders)))


@lru_cache(maxsize=4096)
def _without_roles(folder: str) -> str:
    return " ".join(_ROLE_WORDS.sub("", re.sub(r"[-_.]", " ", folded(folder))).split())


def _in_order(some: Folders, others: Folders) -> bool:
    rest = iter(others)
    return all(folder in rest for folder in some)


def _shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    return shared_length(first[::-1], second[::-1])
