"""The one rule that says which image a name means, for every import.

An image is known by its whole path below the folder that was added. A name means it if the file's
name agrees and no folder contradicts that path.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from dubito.exchange.imports.folders import (
    LEVELS_COMPARED,
    Folders,
    are_alternatives,
    are_parallel,
    has_nearer_namesake,
    has_sibling_namesake,
    in_order,
    telling,
)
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

_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?=.)")
"""Label Studio puts it before the name of each file that is uploaded."""
_UPLOAD_FOLDER = re.compile(r"(?:.*/)?(?:upload|images)/\d+")
_IMAGE_SUFFIX = re.compile(r"(?:\.ome)?\.(?:png|jpe?g|tiff?|bmp|gif|dcm|dicom|svs|ndpi)$")
_PSEUDONYM = re.compile(r"image-[0-9a-f]{8,}")
_IMAGE_WORD = re.compile(r"^(?:img|image)[-_ ]|[-_ ](?:img|image|raw|0000)$")
"""An image may be called “img_7” or “7_img” where its mask is “mask_7” or “7_mask”."""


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

    source: Path | None = None
    """The file that it is written in, or that bears it."""
    is_relative: bool = True
    """False for a whole path, whose folders may be another computer's."""
    exact: Path | None = None
    """The image's own file, where that is known."""
    patient: str = ""
    """What the same row of a table says."""

    @classmethod
    def written(
        cls, text: str, source: Path | None = None, fingerprint: str = "", patient: str = ""
    ) -> "Name":
        """With either kind of slash."""
        path = PureWindowsPath(text)
        parts = path.parts[1:] if path.anchor else path.parts
        return cls(
            path.name,
            parts[:-1],
            fingerprint=fingerprint,
            source=source,
            is_relative=not path.anchor,
            patient=patient,
        )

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
        found = [image for image in wider if in_order(stated, image.whole)]
        found += [image for image in narrower if in_order(image.own, whole)]
        return list(dict.fromkeys(found))


class ImageIndex:
    def __init__(
        self,
        depths: FolderDepths,
        pseudonyms: Mapping[str, Path] | None = None,
        fingerprints: Mapping[Path, str] | None = None,
        by_name_alone: bool = False,
        class_names: Sequence[str] = (),
    ) -> None:
        """`by_name_alone` lets nothing contradict a name that fits only one image."""
        self._class_folders = set(telling(class_names))
        self._by_name_alone = by_name_alone
        self._fingerprints = fingerprints or {}
        self._by_content: dict[tuple[str, str | None], list[_Image]] = defaultdict(list)
        self._pseudonyms = pseudonyms or {}
        self._names = export_names(depths)
        self._paths = set(depths)
        self._exported = {name.whole: path for path, name in self._names.items()}
        self._roots = {path: path.parts[: -1 - depth] for path, depth in depths.items()}
        self._own_folders: set[str] = set()
        self._by_key: dict[str, list[_Image]] = defaultdict(list)
        self._namesakes: dict[str, _Namesakes] = {}
        by_alias: dict[str, list[_Image]] = defaultdict(list)
        for path, depth in depths.items():
            image = _Image(path, telling(tail(path, depth)[:-1]), telling(path.parts[1:-1]))
            self._by_content[folded(path.name), self._fingerprints.get(path)].append(image)
            self._own_folders.update(image.own, image.whole[-1:])
            # Tools name their files after “a.ome.tif” as “a.ome.tif”, “a.ome” or “a”.
            stem = folded(file_stem(path.name))
            exported = folded(self._names[path].stem)
            for key in {folded(path.name), stem, stem.removesuffix(".ome"), exported}:
                self._by_key[key].append(image)
            by_alias[without_image_word(stem)].append(image)
        self._by_key = by_alias | self._by_key

    @classmethod
    def of(cls, study: Study, by_name_alone: bool = False) -> "ImageIndex":
        images, pseudonyms = study.catalogue.images(), study.catalogue.pseudonyms()
        return cls(
            depths_of(images),
            {pseudonyms[image.id]: image.path for image in images},
            {image.path: image.file.fingerprint for image in images},
            by_name_alone,
            [study_class.name for study_class in study.classes],
        )

    def knows(self, file: str) -> bool:
        """Whether any image has this file name or stem, in whatever folder."""
        return file in self._pseudonyms or folded(file) in self._by_key

    def find(self, names: Iterable[Name]) -> dict[Name, Match]:
        """Give all the names of one import at once, since each is evidence about the others."""
        unique = list(dict.fromkeys(names))
        in_use = {folder for name in unique for folder in telling((*name.folders, name.patient))}
        matches = {name: self._checked(name, self._match(name, in_use)) for name in unique}
        if not self._by_name_alone:
            matches.update(self._of_other_folders(matches))
        claims: dict[Path, list[Name]] = defaultdict(list)
        for name, match in matches.items():
            if match.path is not None and name.fingerprint != self._fingerprints.get(match.path):
                claims[match.path].append(name)
        for path, rivals in claims.items():
            if len(rivals) > 1:
                matches.update(self._losers(path, rivals))
        return matches

    def _match(self, name: Name, in_use: set[str]) -> Match:
        if name.exact is not None:
            return Match(
                name.exact if name.exact in self._paths else None, "It is not in the study."
            )
        if name.file in self._pseudonyms:
            return Match(self._pseudonyms[name.file])
        same = self._by_content.get((folded(name.file), name.fingerprint), [])
        if len(same) == 1 and in_order(same[0].own, telling(name.folders)):
            return Match(same[0].path)
        if name.source and not name.above and (beside := self._led_to(name, name.source)):
            return Match(beside)
        name = self._with_plain_folders(name)
        if name.folders and str(name) in self._exported and name.source is None:
            return Match(self._exported[str(name)])
        key, folders = self._key_and_folders(name)
        if key is None and _PSEUDONYM.match(name.file):
            return Match(None, f"“{name}” is a pseudonym, which only its own study knows.")
        if key is None:
            return Match(None, f"“{name}” is not in the study.")
        if key not in self._namesakes:
            self._namesakes[key] = _Namesakes(self._by_key[key])
        namesakes, whole = self._namesakes[key], telling((*name.above, *folders))
        agreeing = namesakes.agreeing(telling(folders), whole)
        closest = agreeing or namesakes.images
        if self._by_name_alone and len(closest) == 1:
            return Match(closest[0].path)
        found = [
            image
            for image in agreeing
            if not self._is_another_s(replace(name, folders=folders), image, in_use)
        ]
        if not found:
            return self._contradiction(name, [image.path for image in closest[:2]])
        if len(best := self._nearest(name, whole, found)) == 1:
            return Match(best[0].path)
        reason = (
            f"{len(best):,} images of the study are called “{name}”. Say which by its folders, "
            f"as in “{self._names[best[0].path].whole}”."
        )
        return Match(None, reason, is_ambiguous=True)

    def _led_to(self, name: Name, source: Path) -> Path | None:
        """The study's image that a written path leads to, from the folder of its file."""
        start = source.parent if name.is_relative else Path(source.anchor)
        path = Path(os.path.normpath(start.joinpath(*name.folders, name.file)))
        return path if path in self._paths else None

    def _with_plain_folders(self, name: Name) -> Name:
        """A bare name's patient may be what its image's folder is called."""
        folders = tuple(folder for folder in name.folders if folder != "..")
        if not telling(folders) and self._own_folders.intersection(telling([name.patient])):
            folders = (name.patient,)
        return replace(name, folders=folders)

    def _contradiction(self, name: Name, namesakes: Sequence[Path]) -> Match:
        home = name.above[-1:] if telling(name.above[-1:]) or not name.folders else ()
        place = "/".join((*home, *name.folders, name.file))
        if len(namesakes) > 1:
            return Match(
                None, f"“{place}” is not in the study. Its namesakes lie in other folders."
            )
        where = "/".join(tail(namesakes[0], max(2, len(name.folders))))
        reason = f"“{place}” is not in the study. “{where}” is, but seems to be another image."
        return Match(None, reason, is_contradicted=True)

    def _of_other_folders(self, matches: Mapping[Name, Match]) -> dict[Name, Match]:
        """A folder of labels that all fit one subfolder of images, of another name, is another's.

        One that serves several subfolders, or lies beside them, is just where labels are kept.
        """
        by_home: dict[Path, dict[Name, Path]] = defaultdict(dict)
        for name, match in matches.items():
            if name.source and name.above and not name.folders and match.path:
                by_home[name.source.parent][name] = match.path
        refused: dict[Name, Match] = {}
        for home, found in by_home.items():
            image = next(iter(found.values()))
            root = Path(*self._roots[image])
            own = telling(image.relative_to(root).parts[:-1])
            is_one_folder = all(path.parent == image.parent for path in found.values())
            is_named_otherwise = telling([home.name]) and set(own).isdisjoint(telling(home.parts))
            is_beside = home.parent == root.parent or home.is_relative_to(root)
            if own and is_one_folder and is_named_otherwise and not is_beside:
                refused |= {name: self._contradiction(name, [path]) for name, path in found.items()}
        return refused

    def _checked(self, name: Name, match: Match) -> Match:
        """A copy in another format has other bytes, so it is known by all its folders."""
        if match.path is None or not name.fingerprint or self._by_name_alone:
            return match
        is_same_format = folded(name.file) == folded(match.path.name)
        is_converted = not is_same_format and in_order(
            telling(name.folders), telling(match.path.parts)
        )
        if not is_converted and self._fingerprints.get(match.path) != name.fingerprint:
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
        their_folders = telling(theirs)
        pairs = zip(telling(theirs[shared:])[::-1], telling(ours[shared:])[::-1], strict=False)
        aligned = list(pairs)[:LEVELS_COMPARED]
        for level, (their, our) in enumerate(aligned):
            if their == our:
                continue
            if are_alternatives(their, our):
                return True
            if their in self._own_folders and their not in image.whole:
                return True
            if our in in_use and our not in their_folders:
                return True
            if not name.above and any(a == b for a, b in aligned[level + 1 :]):
                return True  # “train/jones” for “train/smith”.
            if level and their not in self._class_folders:
                if are_parallel(theirs[shared:], ours[shared:], level):
                    return True  # “masks/Leeds/p1” for “images/York/p1”.
                is_added_folder = level == len(image.own) and telling(self._roots[image.path][-1:])
                is_renamed = set(their.split()) & set(our.split())
                if is_added_folder and name.is_relative and not (name.above or is_renamed):
                    return True  # The row “Leeds/p1”, where the folder “York” was added.
        stated = telling(name.folders[-1:]) if name.is_relative else ()
        parent = telling(ours[-1:])
        if stated and parent and stated[0] not in image.whole and parent[0] not in their_folders:
            return True  # “jones/1.png”, where the folder “smith” was added.
        for patient in set(telling([name.patient])) - set(image.whole):
            if any(
                not f.isdigit()
                and (are_alternatives(patient, f) or (f in in_use and f not in their_folders))
                for f in image.own[-1:]
            ):
                return True
        if name.source is None:
            return False
        written = () if name.above else name.folders
        if written and in_order(telling(written), image.whole):
            return False
        if has_sibling_namesake(image.path, theirs[shared:], name.source):
            return True
        return has_nearer_namesake(image.path, name.source.parent, written, name.source)

    def _nearest(self, name: Name, whole: Folders, images: list[_Image]) -> list[_Image]:
        if len(images) == 1:
            return images
        one_root = len({self._roots[image.path] for image in images}) == 1
        spelt = (*name.above, *name.folders)

        def nearness(image: _Image) -> tuple[int, ...]:
            own = image.path.parts[len(self._roots[image.path]) : -1]
            return (
                one_root and own == name.folders and not name.above,
                _shared_end(whole, image.whole),
                len(set(whole) & set(image.whole)),
                _shared_end(spelt, image.path.parts[:-1]),
                name.file in (image.path.name, self._names[image.path].stem),
                shared_length(name.source.parts, image.path.parts) if name.source else 0,
            )

        scores = [nearness(image) for image in images]
        best = max(scores)
        return [image for image, score in zip(images, scores, strict=True) if score == best]

    def _losers(self, path: Path, rivals: Sequence[Name]) -> dict[Name, Match]:
        """Names in different folders, or with different prefixes, are of different images."""
        whole = telling(path.parts[1:-1])
        stems = {name: _IMAGE_SUFFIX.sub("", folded(name.file)) for name in rivals}
        prefixes = {name: m[0] for name in rivals if (m := _UPLOAD_PREFIX.match(stems[name]))}
        places = {name: (telling(name.folders), prefixes.get(name)) for name in rivals}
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


def without_image_word(stem: str) -> str:
    return _IMAGE_WORD.sub("", stem)


def _shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    return shared_length(first[::-1], second[::-1])
