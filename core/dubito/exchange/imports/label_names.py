"""What the name of a mask or an annotation file says: its image, and perhaps a frame or a class."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from dubito.exchange.imports.folders import telling
from dubito.exchange.imports.matching import Name
from dubito.exchange.names import file_stem
from dubito.text import folded

_MASK_WORDS = (
    r"masks?|labels?|label ?ids|seg|segmentations?|gt|ground[-_ ]?truth|cp[-_ ]masks"
    r"|simple[-_ ]segmentation(?:[-_ ]stage[-_ ]\d+)?|object[-_ ](?:identities|predictions)"
)
_OTHER_WORDS = r"anno(?:tations?)?|rois?|roiset|regions?|nuclei|objects?|instances?|manual"
_MASK_ENDING = re.compile(rf"[-_ .](?:{_MASK_WORDS})(?:[-_ ]?\d+)?$", re.IGNORECASE)
_OTHER_ENDING = re.compile(rf"[-_ .](?:{_OTHER_WORDS})(?:[-_ ]?\d+)?$", re.IGNORECASE)
_ANY_WORD = re.compile(rf"{_MASK_WORDS}|{_OTHER_WORDS}|obj|[a-f]+")
_NUMBERED_OTHERWISE = re.compile(r"(?<!mask)(?<!mask[-_ ])(?<!\d)\d+$", re.IGNORECASE)
"""“liver_seg4” may well be an image of the liver's fourth segment."""
_MASK_BEGINNING = re.compile(r"^(?:masks?|labels?|seg|gt)[-_ ]", re.IGNORECASE)
_PLACE = re.compile(r"(?:_frame(?P<frame>\d+))?(?:_x(?P<x>\d+)_y(?P<y>\d+))?$", re.IGNORECASE)
_LABEL_STUDIO = re.compile(r"(?P<task>task-\d+-annotation-\d+)-by-.*?-[^-]+-(?P<tag>.+)-\d+")
_MASK_FOLDER = re.compile(
    r"(masks?|labels?|ground[-_ ]?truths?|gt)([-_ ](?!free|\d+$).*)?|segmentation(class|object)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LabelName:
    image: Name
    frame: int | None = None
    corner: tuple[int, int] | None = None
    """Where its field begins, if it covers one field only."""
    class_name: str | None = None
    """If the file holds one class."""
    class_is_folder: bool = False
    kind: str = ""
    """The word after its image's name. Masks of separate objects all have the same."""
    task: str | None = None
    """Label Studio's, which stands for an image without naming it."""


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name))


def image_stem_of_mask(file: Path) -> str | None:
    """If its name says that it is a mask."""
    stem = file_stem(file.name).removesuffix(".ome")
    bare = stem if _NUMBERED_OTHERWISE.search(stem) else _MASK_ENDING.sub("", stem)
    bare = _MASK_BEGINNING.sub("", stem) if bare == stem else bare
    return bare if bare and bare != stem else None


def label_name(
    file: Path,
    depth: int,
    is_image: Callable[[str], bool],
    class_names: Collection[str],
    class_folders: Collection[str],
) -> LabelName:
    """Endings come off one by one, until what is left is the stem of an image.

    `class_folders` are those of the classes that a folder may be named after.
    """
    parts = file.parts[1:-1]
    above, folders = parts[: len(parts) - depth], parts[len(parts) - depth :]
    classes = {folded(name): name for name in class_names}
    stem = file_stem(file.name)
    found = LabelName(Name(stem, folders, above, source=file))
    if studio := _LABEL_STUDIO.fullmatch(stem):
        return replace(found, class_name=studio["tag"].rpartition("-tag-")[2], task=studio["task"])
    by_folder = {_singular(name): name for name in class_folders if _singular(name)}
    if class_name := by_folder.get(_singular(file.parent.name)):
        image = replace(found.image, folders=folders[:-1], above=above if folders else above[:-1])
        found = LabelName(image, class_name=class_name, class_is_folder=True)
    attempt = found
    while not is_image(attempt.image.file):
        if (shorter := _less_one_ending(attempt, classes)) is None:
            return _by_folder(found, is_image)
        attempt = shorter
    return attempt


def _less_one_ending(name: LabelName, classes: dict[str, str]) -> LabelName | None:
    stem = name.image.file

    def called(shorter: str) -> LabelName:
        return replace(name, image=replace(name.image, file=shorter))

    for cut in re.finditer(r"(?<=.)[-_ .]", stem):
        if class_name := classes.get(folded(stem[cut.end() :].replace("_", " "))):
            return replace(
                called(stem[: cut.start()]), class_name=class_name, class_is_folder=False
            )
    for pattern in (_MASK_ENDING, _OTHER_ENDING):
        if (shorter := pattern.sub("", stem)) and shorter != stem:
            return replace(called(shorter), kind=_word_of(stem[len(shorter) :]))
    if (place := _PLACE.search(stem)) and place[0] and place.start():
        return replace(
            called(stem[: place.start()]),
            frame=int(place["frame"]) - 1 if place["frame"] else None,
            corner=(int(place["x"]), int(place["y"])) if place["x"] else None,
        )
    shorter = _MASK_BEGINNING.sub("", stem.removesuffix(".ome"))
    return called(shorter) if shorter and shorter != stem else None


def _by_folder(name: LabelName, is_image: Callable[[str], bool]) -> LabelName:
    """Files may lie in a folder with their image's stem, or in its subfolder of masks."""
    above, folders = name.image.above, name.image.folders
    path = [*above, *folders]
    if path and is_mask_folder(path[-1]):
        path.pop()
    if not path or not is_image(path[-1]):
        return name
    outer, word = tuple(path[:-1]), _word_of(name.image.file)
    image = replace(
        name.image, file=path[-1], folders=outer[len(above) :], above=outer[: len(above)]
    )
    is_a_name = word.replace(" ", "").isalpha() and not _ANY_WORD.fullmatch(word)
    return replace(name, image=image, class_name=name.class_name or (word if is_a_name else None))


def _singular(folder: str) -> str:
    """The same for “Lung”, “lungs” and “lung_masks”."""
    return "".join(telling([folder])).removesuffix("s")


def _word_of(text: str) -> str:
    """Less any number at its end."""
    return re.sub(r"[-_ .]+", " ", folded(text)).rstrip("0123456789 ").strip()
