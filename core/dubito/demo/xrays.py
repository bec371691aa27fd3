"""The X-ray demo's radiographs, their patients, and what the physicians said of them."""

import re
from collections.abc import Mapping
from pathlib import Path

from dubito.demo.catalogue import DEMOS, XRAY_DEMO
from dubito.demo.sources import SampleFile, files_of
from dubito.editing.findings import PRESENT
from dubito.study.records import Item, LabelSubmission, StudyClass
from dubito.study.splits.splits import seeded_draw, split_of_draw
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split

PHYSICIANS = "Physicians of Kermany et al. 2018"
"""The rater of every label that comes with the radiographs."""
FIRST_LABELS = 2
"""Of each class, that the model begins by learning from. With more, three answers hardly show."""
SHARES = {Split.TRAIN: 0.4, Split.TUNE: 0.1, Split.AUDIT: 0.5}
"""A meeting gives few answers, and it takes many test images to tell their gain from chance."""

_NORMAL, _PNEUMONIA = 1, 2
_CLASS_IDS = {"normal": _NORMAL, "bacterial": _PNEUMONIA, "viral": _PNEUMONIA}
_PATIENT = re.compile(r"person\d+|.*?IM-\d+")


def radiographs() -> dict[str, SampleFile]:
    """By their names in the study. The published names would give the diagnosis away."""
    listed = sorted(files_of(DEMOS[XRAY_DEMO].sample_sets), key=lambda file: file.sha256)
    return {f"X-ray {number:03}.jpg": file for number, file in enumerate(listed, 1)}


def patients(folder: Path) -> dict[Path, str]:
    """From the published names, for the radiographs in that folder."""
    found = {name: _PATIENT.match(file.name) for name, file in radiographs().items()}
    return {folder / name: match[0] if match else name for name, match in found.items()}


def by_split(folder: Path, seed: int) -> dict[Split, list[Path]]:
    """Each child's radiographs stay together."""
    drawn: dict[Split, list[Path]] = {split: [] for split in SHARES}
    for path, patient in patients(folder).items():
        drawn[split_of_draw(seeded_draw(seed, patient), SHARES)].append(path)
    return drawn


def given_class(study: Study, item: Item) -> StudyClass | None:
    """The physicians' diagnosis. None for any other image, or if the classes have been changed."""
    return _class_of(study, item, _class_ids())


def as_label(study_class: StudyClass, choice: SelectionReason) -> LabelSubmission:
    return LabelSubmission({study_class.id: PRESENT}, PHYSICIANS, Origin.IMPORTED, choice)


def import_first_labels(study: Study, items: list[Item]) -> None:
    """Of all the held-out radiographs, and of a few others, drawn at random from each class."""
    class_ids, labels = _class_ids(), {}
    left = dict.fromkeys(class_ids.values(), FIRST_LABELS)
    for item in sorted(items, key=lambda k: seeded_draw(study.settings.seed, "first", k.path.name)):
        if given := _class_of(study, item, class_ids):
            left[given.id] -= item.split is Split.TRAIN
            if item.split is not Split.TRAIN or left[given.id] >= 0:
                labels[item.id] = as_label(given, SelectionReason.IMPORT)
    study.labels.import_many(labels)


def _class_ids() -> dict[str, int]:
    """By fingerprint, which for so small a file is the first half of its checksum."""
    return {file.sha256[:32]: _CLASS_IDS[file.label] for file in radiographs().values()}


def _class_of(study: Study, item: Item, class_ids: Mapping[str, int]) -> StudyClass | None:
    if tuple(study_class.name for study_class in study.classes) != DEMOS[XRAY_DEMO].classes:
        return None
    class_id = class_ids.get(item.image.file.fingerprint)
    return next((study_class for study_class in study.classes if study_class.id == class_id), None)
