"""Adding images to a study, as items with a permanent split."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import ceil
from pathlib import Path
from time import monotonic

from sqlalchemy import Connection, func, insert, select, update

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.files import open_image
from dubito.images.identity import ImageFile
from dubito.images.info import ImageInfo
from dubito.steps import Progress, unwatched
from dubito.study import splits
from dubito.study.database import Database
from dubito.study.image_rows import file_columns, require_unchanged, stored_image
from dubito.study.layout import Layout, Plan, nearest_groups
from dubito.study.pseudonyms import image_pseudonyms, keyed_digest
from dubito.study.records import Problem, StoredImage
from dubito.study.schema import cases, groups, images, items, study
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split

_GROWN = "The study has this image at another size. Remove it there, and add it again."
_BLOCKS_ACROSS = 6
_FILES_PER_TRANSACTION = 32
_SECONDS_PER_TRANSACTION = 2


@dataclass
class AddReport:
    images: int = 0
    items: int = 0
    already_there: int = 0
    relinked: int = 0
    uncalibrated_slides: int = 0
    moved_to_train: int = 0
    none_held_out: bool = False
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class _NewImage:
    file: ImageFile
    info: ImageInfo
    plan: Plan
    patient: str | None
    series: str | None


@dataclass
class _Adding:
    """One call of `Catalogue.add`."""

    patients: Mapping[Path, str]
    folder_depths: Mapping[Path, int]
    split: Split | None
    few_images: bool
    working_mpp: float | None
    report: AddReport = field(default_factory=AddReport)
    waiting: list[_NewImage] = field(default_factory=list)
    series_seen: set[str] = field(default_factory=set)


class Catalogue:
    def __init__(self, database: Database, folder: Path, settings: Settings, secret: bytes) -> None:
        self._database = database
        self._folder = folder
        self._settings = settings
        self._layout = Layout(database, settings)
        self._splitter = splits.Splitter(settings.seed, secret)
        self._secret = secret
        self.study_id = keyed_digest(secret, "study")[:32]
        """Tells this study's exports from any other's, and says nothing else about it."""

    def add(
        self,
        files: Sequence[Path],
        patients: Mapping[Path, str] | None = None,
        split: Split | None = None,
        progress: Progress = unwatched,
        folder_depths: Mapping[Path, int] | None = None,
    ) -> AddReport:
        """Add the readable files, and list the others. A moved image is relinked, not added.

        `patients` is keyed by resolved path, and may name images that are already in the study.
        `folder_depths` says, by the same keys, how far each lies below the folder that was added.
        """
        patients = patients or {}
        stored = {image.path: image for image in self.images()}
        paths = list(dict.fromkeys(file.resolve() for file in files))
        few = len(stored.keys() | paths) <= splits.FIRST_TRAIN_GROUPS
        adding = _Adding(patients, folder_depths or {}, split, few, self._layout.working_mpp())
        report = adding.report
        late = {stored[path].id: patient for path, patient in patients.items() if path in stored}
        report.moved_to_train = self._set_patients(late)
        stored_at = monotonic()
        for done, path in enumerate(paths):
            if not progress(done, len(paths)):
                break
            try:
                if path not in stored:
                    self._read(path, adding)
                else:
                    require_unchanged(stored[path])
                    report.already_there += 1
            except UnreadableFileError as error:
                report.problems.append(Problem(path, str(error)))
            if (
                len(adding.waiting) >= _FILES_PER_TRANSACTION
                or monotonic() - stored_at > _SECONDS_PER_TRANSACTION
            ):
                self._store(adding)
                stored_at = monotonic()
        self._store(adding)
        with self._database.reading(background=True) as connection:
            held_out = select(items.c.id).join(groups).where(groups.c.split == Split.AUDIT).limit(1)
            report.none_held_out = connection.scalar(held_out) is None
        return report

    def images(self) -> list[StoredImage]:
        with self._database.reading(background=True) as connection:
            rows = connection.execute(select(images).order_by(images.c.id)).all()
        return [stored_image(row, self._folder) for row in rows]

    def pseudonyms(self) -> dict[int, str]:
        """By image id: a name that never changes, is unique here, and can be part of a file's."""
        with self._database.reading(background=True) as connection:
            ids = connection.scalars(select(images.c.id)).all()
        names = image_pseudonyms(self._secret, max(ids, default=0))
        return {image_id: names[image_id] for image_id in ids}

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

    def _read(self, path: Path, adding: _Adding) -> None:
        try:
            str(path).encode()
        except UnicodeEncodeError as error:
            raise UnreadableFileError("Its name is not valid text. Rename it.") from error
        source = open_image(path)
        info = source.info
        if info.modality == "SEG":
            raise UnreadableFileError(
                "It is a DICOM segmentation, not an image. It needs no action."
            )
        series = _digest(info.series)
        if series in adding.series_seen:
            return
        if series:
            adding.series_seen.add(series)
        plan = Plan(source, info.mpp, adding.working_mpp, self._settings)
        adding.working_mpp = plan.working_mpp
        patient = adding.patients.get(path) or splits.known_patient(info.patient_id)
        adding.waiting.append(_NewImage(ImageFile.at(path), info, plan, patient, series))

    def _store(self, adding: _Adding) -> None:
        if not adding.waiting:
            return
        with self._database.writing(background=True) as connection:
            for image in adding.waiting:
                try:
                    with connection.begin_nested():
                        if not self._recognised(connection, image, adding.report):
                            self._insert(connection, image, adding)
                except UnreadableFileError as error:
                    adding.report.problems.append(Problem(image.file.path, str(error)))
            connection.execute(update(study).values(working_mpp=adding.working_mpp))
        adding.waiting.clear()

    def _recognised(self, connection: Connection, image: _NewImage, report: AddReport) -> bool:
        """Whether it is a stored image that has moved, or another file of a stored image."""
        same = (
            images.c.series == image.series
            if image.series
            else images.c.fingerprint == image.file.fingerprint
        )
        for row in connection.execute(select(images).where(same).limit(20)).all():
            if not (self._folder / row.path).exists():
                moved = update(images).where(images.c.id == row.id)
                connection.execute(moved.values(file_columns(image.file, self._folder)))
                report.relinked += 1
                return True
            if image.series and (row.width, row.height) != (image.info.width, image.info.height):
                raise UnreadableFileError(_GROWN)
            if image.series:
                return True
        return False

    def _insert(self, connection: Connection, image: _NewImage, adding: _Adding) -> None:
        info, plan, fingerprint = image.info, image.plan, image.file.fingerprint
        original = connection.scalar(select(images.c.id).where(images.c.fingerprint == fingerprint))
        if original is None:
            wanted = self._groups(image, adding.few_images)
            ids = {
                group: splits.group_id(connection, group, adding.split)
                for group in dict.fromkeys(wanted)
            }
            group_ids = [ids[group] for group in wanted]
        else:
            group_ids = nearest_groups(connection, original, plan.places)
            for fixed in connection.scalars(
                select(groups.c.split).where(groups.c.id.in_(set(group_ids)))
            ):
                splits.require_split(Split(fixed), adding.split)
        image_id = connection.execute(
            insert(images),
            {
                **file_columns(image.file, self._folder),
                **{
                    name: getattr(info, name)
                    for name in ("kind", "width", "height", "channels", "frames", "mpp_x", "mpp_y")
                },
                "folder_depth": adding.folder_depths.get(image.file.path, 0),
                "series": image.series,
                "stack": _digest(info.stack),
                "slice_number": int(info.slice_number),
                **vars(info.planes),
                "origin_x": info.origin[0],
                "origin_y": info.origin[1],
                "downsample": plan.downsample,
                "field_side": plan.field_side,
            },
        ).lastrowid
        self._layout.insert(connection, image_id, fingerprint, plan.places, group_ids)
        frames = [{"frame": frame} for frame in range(info.frames)]
        connection.execute(insert(cases).values(image_id=image_id, edits=0), frames)
        report = adding.report
        if original is not None and image.patient:
            patient = self._splitter.patient(image.patient)
            report.moved_to_train += splits.join_patient(
                connection, patient, _with_copies(connection, image_id)
            )
        if info.unread_series:
            reason = (
                f"Only its first image is read. Save the other {info.unread_series} separately."
            )
            report.problems.append(Problem(image.file.path, reason))
        report.images += 1
        report.items += len(plan.places)
        report.uncalibrated_slides += info.kind == "slide" and info.mpp is None

    def _groups(self, image: _NewImage, few_images: bool) -> list[splits.Group]:
        rects = [rect for _, rect in image.plan.places]
        if image.patient:
            return [self._splitter.patient(image.patient)] * len(rects)
        if not few_images or image.plan.field_side is None:
            whole = _digest(image.info.examination) or image.file.fingerprint
            return [self._splitter.part(whole, None)] * len(rects)
        # With so few images, only parts of them can be held out.
        side = ceil(max(reduce(Rect.joined, rects).shape) / _BLOCKS_ACROSS)
        return [
            self._splitter.part(image.file.fingerprint, (r.x // side, r.y // side)) for r in rects
        ]


def _digest(identifier: str) -> str | None:
    """A DICOM UID can be traced back to its patient, so it is not stored as it is."""
    return hashlib.sha256(identifier.encode()).hexdigest()[:32] if identifier else None


def _with_copies(connection: Connection, image_id: int) -> list[int]:
    fingerprint = connection.scalar(select(images.c.fingerprint).where(images.c.id == image_id))
    return list(connection.scalars(select(images.c.id).where(images.c.fingerprint == fingerprint)))
