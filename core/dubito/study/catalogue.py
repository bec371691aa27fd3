"""Adding images to a study, as items with a permanent split."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.files import explained_failures, open_image
from dubito.images.source import ImageInfo
from dubito.study import splits
from dubito.study.database import Database, in_chunks
from dubito.study.records import Problem
from dubito.study.schema import groups, images, items
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split, Status

Progress = Callable[[int, int], bool]
"""Told how many of how many are done; answers whether to go on."""

_BLOCKS_ACROSS = 6
_FILES_PER_TRANSACTION = 16


@dataclass
class AddReport:
    images: int = 0
    items: int = 0
    already_there: int = 0
    moved_to_train: int = 0
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class StoredImage:
    id: int
    path: Path
    shape: tuple[int, int]
    frames: int


@dataclass(frozen=True)
class _NewImage:
    path: Path
    fingerprint: str
    info: ImageInfo
    patient: str | None


class Catalogue:
    def __init__(self, database: Database, folder: Path, settings: Settings, secret: bytes) -> None:
        self._database = database
        self._folder = folder
        self._settings = settings
        self._splitter = splits.Splitter(settings.seed, secret)

    def add(
        self,
        files: Sequence[Path],
        patients: Mapping[Path, str] | None = None,
        split: Split | None = None,
        progress: Progress = lambda done, total: True,
    ) -> AddReport:
        """Add the readable files, and list the others.

        `patients` is keyed by resolved path, and may name images that are already in the study.
        """
        patients = patients or {}
        report = AddReport()
        stored = {image.path: image.id for image in self.images()}
        late = {stored[path]: patient for path, patient in patients.items() if path in stored}
        report.moved_to_train = self._set_patients(late)
        paths = list(dict.fromkeys(file.resolve() for file in files))
        fresh = [path for path in paths if path not in stored]
        report.already_there = len(paths) - len(fresh)
        few = len(stored) + len(fresh) <= splits.FIRST_TRAIN_GROUPS
        done, go_on = 0, True
        for chunk in in_chunks(fresh, _FILES_PER_TRANSACTION):
            readable = []
            for path in chunk:
                if not (go_on := progress(done, len(fresh))):
                    break
                done += 1
                try:
                    info = open_image(path).info
                    readable.append(_NewImage(path, _fingerprint(path), info, patients.get(path)))
                except UnreadableFileError as error:
                    report.problems.append(Problem(path, str(error)))
            with self._database.writing(background=True) as connection:
                for image in readable:
                    try:
                        with connection.begin_nested():
                            self._insert(connection, image, split, few, report)
                    except UnreadableFileError as error:
                        report.problems.append(Problem(image.path, str(error)))
            if not go_on:
                break
        return report

    def images(self) -> list[StoredImage]:
        with self._database.reading(background=True) as connection:
            rows = connection.execute(select(images).order_by(images.c.id)).all()
        return [
            StoredImage(row.id, self._folder / row.path, (row.height, row.width), row.frames)
            for row in rows
        ]

    def most_channels(self) -> int:
        with self._database.reading(background=True) as connection:
            return connection.scalar(select(func.max(images.c.channels))) or 0

    def _set_patients(self, patient_of_image: Mapping[int, str]) -> int:
        if not patient_of_image:
            return 0
        with self._database.writing(background=True) as connection:
            return sum(
                splits.join_patient(
                    connection, self._splitter.patient(patient), _with_copies(connection, image_id)
                )
                for image_id, patient in patient_of_image.items()
            )

    def _insert(
        self,
        connection: Connection,
        image: _NewImage,
        split: Split | None,
        few_images: bool,
        report: AddReport,
    ) -> None:
        info = image.info
        inside = image.path.is_relative_to(self._folder)
        copied = _groups_of_copy(connection, image.fingerprint, split)
        image_id = connection.execute(
            insert(images).returning(images.c.id),
            {
                # Images inside the study's folder move with it.
                "path": (image.path.relative_to(self._folder) if inside else image.path).as_posix(),
                "search_name": image.path.name.casefold(),
                "fingerprint": image.fingerprint,
                "width": info.width,
                "height": info.height,
                "channels": info.channels,
                "frames": info.frames,
            },
        ).scalar_one()
        places = list(self._places(info))
        group_ids: dict[splits.Group, int] = {}
        rows = []
        for number, (frame, rect) in enumerate(places):
            group = self._group(image, rect, few_images)
            if not copied and group not in group_ids:
                group_ids[group] = splits.group_id(connection, group, split)
            rows.append(
                {
                    "image_id": image_id,
                    "frame": frame,
                    **vars(rect),
                    "field": number + 1 if len(places) > 1 else None,
                    "group_id": copied[number] if copied else group_ids[group],
                    "shuffle": splits.seeded_draw(self._settings.seed, image.fingerprint, number),
                    "status": Status.OPEN,
                }
            )
        connection.execute(insert(items), rows)
        if copied and image.patient:
            patient = self._splitter.patient(image.patient)
            copies = _with_copies(connection, image_id)
            report.moved_to_train += splits.join_patient(connection, patient, copies)
        report.images += 1
        report.items += len(rows)

    def _places(self, info: ImageInfo) -> Iterator[tuple[int, Rect]]:
        whole = max(info.width, info.height) <= self._settings.whole_up_to
        for frame in range(info.frames):
            for rect in [info.bounds] if whole else info.bounds.split(self._settings.field_side):
                yield frame, rect

    def _group(self, image: _NewImage, rect: Rect, few_images: bool) -> splits.Group:
        if image.patient:
            return self._splitter.patient(image.patient)
        if not few_images or rect == image.info.bounds:
            return self._splitter.part(image.fingerprint, None)
        # With so few images, only parts of them can be held out.
        side = ceil(max(image.info.bounds.shape) / _BLOCKS_ACROSS)
        return self._splitter.part(image.fingerprint, (rect.x // side, rect.y // side))


def _groups_of_copy(connection: Connection, fingerprint: str, wanted: Split | None) -> list[int]:
    """The group of each item of an earlier file with the same content, if there is one."""
    original = connection.scalar(select(images.c.id).where(images.c.fingerprint == fingerprint))
    if original is None:
        return []
    rows = connection.execute(
        select(groups.c.id, groups.c.split)
        .join_from(items, groups)
        .where(items.c.image_id == original)
        .order_by(items.c.id)
    ).all()
    for row in rows:
        splits.require_split(Split(row.split), wanted)
    return [row.id for row in rows]


def _with_copies(connection: Connection, image_id: int) -> list[int]:
    fingerprint = connection.scalar(select(images.c.fingerprint).where(images.c.id == image_id))
    return list(connection.scalars(select(images.c.id).where(images.c.fingerprint == fingerprint)))


def _fingerprint(path: Path) -> str:
    with explained_failures(), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
