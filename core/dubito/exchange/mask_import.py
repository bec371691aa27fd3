"""Bringing in masks as labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dubito.editing.raster import UNPAINTED
from dubito.errors import UnreadableFileError
from dubito.exchange.mask_files import read_mask
from dubito.exchange.names import FileIndex
from dubito.images.files import find_files
from dubito.study.catalogue import Progress, StoredImage
from dubito.study.records import Answer, Item, Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Choice, Origin

_ENDING = re.compile(
    r"(?P<stem>.+)[-_ .](?:masks?|labels?|seg|gt|frame(?P<frame>\d+))", re.IGNORECASE
)


@dataclass
class ImportReport:
    masks: int = 0
    labels: int = 0
    unchanged: int = 0
    problems: list[Problem] = field(default_factory=list)


def import_masks(
    study: Study, paths: Sequence[Path], rater: str, progress: Progress = lambda done, total: True
) -> ImportReport:
    """Store each mask that fits an image of the same stem, and list the others."""
    images = {image.path: image for image in study.catalogue.images()}
    index = FileIndex(images)
    files = list(dict.fromkeys(file.resolve() for file in find_files(paths)))
    report = ImportReport()
    given: dict[tuple[int, int | None], Path] = {}
    for done, file in enumerate(files):
        if not progress(done, len(files)):
            break
        try:
            if file in images:
                raise UnreadableFileError("It is one of the study's images, not a mask.")
            values = read_mask(file, one_class=len(study.classes) == 1)
            path, frame = _match(index, file)
            image = images[path]
            if earlier := given.get((image.id, frame)):
                raise UnreadableFileError(
                    f"“{earlier.parent.name}/{earlier.name}” is already the mask of that image."
                )
            _store(study, image, frame, values, rater, report)
            given[image.id, frame] = file
        except UnreadableFileError as error:
            report.problems.append(Problem(file, str(error)))
    return report


def _match(index: FileIndex, file: Path) -> tuple[Path, int | None]:
    """The image of a mask file, and the one frame that its name may give."""
    found, frame = index.with_stem(file.stem, file.parent.parts), None
    if not found and (ending := _ENDING.fullmatch(file.stem)):
        found = index.with_stem(ending["stem"], file.parent.parts)
        frame = int(ending["frame"]) - 1 if ending["frame"] else None
    if not found:
        raise UnreadableFileError(f"No image of the study is called “{file.stem}”.")
    if len(found) > 1:
        raise UnreadableFileError(
            f"{len(found)} images of the study are called “{file.stem}”. Put the mask in a "
            "folder with the same name as its image's."
        )
    return found[0], frame


def _store(
    study: Study,
    image: StoredImage,
    frame: int | None,
    values: np.ndarray,
    rater: str,
    report: ImportReport,
) -> None:
    frames = range(image.frames) if frame is None else range(frame, min(frame + 1, image.frames))
    if values.shape[1:] != image.shape:
        raise UnreadableFileError(
            f"The mask is {values.shape[2]} × {values.shape[1]} pixels, but its image is "
            f"{image.shape[1]} × {image.shape[0]}."
        )
    if len(values) != len(frames):
        raise UnreadableFileError(
            f"The mask has {len(values)} frames, but its image has {image.frames}."
        )
    class_ids, objects = _interpret(study, values)
    answers = {}
    for item in study.items.of_image(image.id):
        if item.frame not in frames:
            continue
        place = (frames.index(item.frame), *item.level0.slices)
        answer = Answer(
            class_ids[place],
            rater,
            Origin.IMPORTED,
            Choice.IMPORT,
            objects=None if objects is None else objects[place],
        )
        if _already_has(study, item, answer):
            report.unchanged += 1
        elif answer.raster.max() >= 0:
            answers[item.id] = answer
    study.labels.bring_in(answers)
    report.masks += 1
    report.labels += len(answers)


def _interpret(study: Study, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Class ids, and object ids where the mask tells objects apart."""
    ids = np.array([0, *(study_class.id for study_class in study.classes)], np.int16)
    numbers, objects = values.clip(0), None
    if len(study.classes) == 1:
        several = numbers.max() != numbers.min(where=numbers > 0, initial=numbers.max())
        numbers, objects = numbers.clip(0, 1), numbers.astype(np.uint32) if several else None
    elif numbers.max() > len(study.classes):
        raise UnreadableFileError(
            f"It holds the value {numbers.max()}, but the study has {len(study.classes)} classes. "
            "Value k must be the k-th class, and 0 background."
        )
    return np.where(values < 0, np.int16(UNPAINTED), ids[numbers]), objects


def _already_has(study: Study, item: Item, answer: Answer) -> bool:
    """Importing a folder twice must not bury the corrections made in between."""
    return any(
        revision.origin is Origin.IMPORTED
        and revision.rater == answer.rater.strip()
        and np.array_equal(study.labels.raster(revision.id), answer.raster)
        and np.array_equal(study.labels.objects(revision.id), answer.objects)  # type: ignore[arg-type]
        for revision in study.labels.history(item.id)
    )
