"""One addition of files to a study: each is read, recognised, and given its items and group."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from math import ceil
from pathlib import Path

from sqlalchemy import Connection, bindparam, func, insert, select, update

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.files import open_image
from dubito.images.identity import ImageFile
from dubito.images.info import ImageInfo
from dubito.images.perceptual_hash import PerceptualHash, signature_of
from dubito.images.scaled import is_sparse
from dubito.images.source import ImageSource
from dubito.study.catalogue.burned_in import BurnedInStatus, caption_of, share_suspicion
from dubito.study.catalogue.image_rows import (
    depth_after_move,
    file_columns,
    shared_ending,
    stored_image,
)
from dubito.study.catalogue.scale_text import ScaleNotes
from dubito.study.catalogue.scales import ScaleChooser
from dubito.study.catalogue.tiler import Tiler, TilingPlan, insert_items, nearest_groups
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import cases, images, items, signatures, study
from dubito.study.records import Problem, StoredImage
from dubito.study.settings import Settings
from dubito.study.splits import splits
from dubito.study.splits.copies import (
    PictureIndex,
    copies_groups,
    is_common,
    mark_copies,
    stored_pictures,
)
from dubito.study.splits.regrouping import Regrouping
from dubito.study.splits.splits import Group, MaybePackedError
from dubito.study.vocabulary import Split

FILES_PER_TRANSACTION = 32
_GROWN = "The study has this image at another size. Remove it there, and add it again."
_UNREAD = "Other images in this file, which are not read: {:,}. Save those you need separately."
_BLOCKS_ACROSS = 6
_Size = tuple[int, int, int]
# Building a statement takes longer than running it, and these are run for every file.
_OF_SERIES = select(images).where(images.c.series == bindparam("same")).limit(20)
_OF_FINGERPRINT = select(images).where(images.c.fingerprint == bindparam("same")).limit(20)
_FIRST_OF_FINGERPRINT = select(func.min(images.c.id)).where(
    images.c.fingerprint == bindparam("same")
)


@dataclass
class AddReport:
    images: int = 0
    items: int = 0
    already_there: int = 0
    relinked: int = 0
    copies: int = 0
    """Of the images, those that show the same picture as another, and share its split."""
    common_copies: int = 0
    """Those that show a picture which many patients share, and stay with their own patient."""
    uncalibrated_slides: int = 0
    scales: ScaleNotes = field(default_factory=ScaleNotes)
    moved_to_train: int = 0
    dealt_afresh: int = 0
    """These two count items that changed split, so that no patient is in two."""
    none_held_out: bool = False
    sites: list[str] = field(default_factory=list)
    """Those that the table of patients gave."""
    assigned: int = 0
    """Slides whose patient or marker changed."""
    left_out: int = 0
    """Of those, the H&E and control slides, which are not scored."""
    maybe_packed: list[Path] = field(default_factory=list)
    """Of the problems, those that `new_patients` settles."""
    problems: list[Problem] = field(default_factory=list)

    def refuse(self, path: Path, error: UnreadableFileError) -> None:
        self.problems.append(Problem(path, str(error)))
        if isinstance(error, MaybePackedError):
            self.maybe_packed.append(path)


@dataclass(frozen=True, kw_only=True)
class AddRequest:
    patients: Mapping[Path, str]
    folder_depths: Mapping[Path, int]
    split: Split | None
    new_patients: bool
    few_images: bool
    scales: ScaleChooser
    is_learning: Callable[[], bool]
    goes_on: Callable[[], bool]


@dataclass(frozen=True, kw_only=True)
class _NewImage:
    file: ImageFile
    info: ImageInfo
    plan: TilingPlan
    series: str | None
    caption: BurnedInStatus
    signature: PerceptualHash | None
    copies: list[ImageFile]


class Addition:
    def __init__(
        self, database: Database, folder: Path, settings: Settings, request: AddRequest
    ) -> None:
        self._database, self._folder, self._settings = database, folder, settings
        self._request, self.report = request, AddReport()
        self._working_mpp = Tiler(database, settings).working_mpp()
        with database.reading(background=True) as connection:
            self._splitter = splits.Splitter(connection, settings.seed, request.new_patients)
        self.waiting: list[_NewImage] = []
        self._series_seen: set[str] = set()
        self._indexes: dict[_Size, PictureIndex] = {}
        self._unsigned_sizes: set[_Size] = set()

    def set_patients(self, stored: Mapping[Path, StoredImage]) -> None:
        """Of the images that the study has already."""
        named = {stored[p].id: p for p in self._request.patients if p in stored}
        wanted = {k: self._splitter.patient(self._request.patients[p]) for k, p in named.items()}
        if wanted:
            with self._database.writing(background=True) as connection:
                for image_id in self._join(connection, wanted):
                    self.report.refuse(named[image_id], MaybePackedError())

    def read(self, path: Path) -> None:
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
        if series in self._series_seen:
            return
        if series:
            self._series_seen.add(series)
        scale = self._request.scales.choose(source, self._working_mpp, path.parent)
        plan = TilingPlan(source, scale, self._working_mpp, self._settings)
        file = ImageFile.at(path)
        if (index := self._index_for(source)) is None and not self._request.goes_on():
            return
        signature, copies = (None, []) if index is None else _look_up(index, source, file)
        self._working_mpp = plan.working_mpp
        self.waiting.append(
            _NewImage(
                file=file,
                info=info,
                plan=plan,
                series=series,
                caption=caption_of(info, path),
                signature=signature,
                copies=copies,
            )
        )

    def store(self) -> None:
        if not self.waiting:
            return
        with self._database.writing(background=True) as connection:
            for image in self.waiting:
                try:
                    with connection.begin_nested():
                        if not self._recognised(connection, image):
                            self._insert(connection, image)
                except UnreadableFileError as error:
                    self.report.refuse(image.file.path, error)
            connection.execute(update(study).values(working_mpp=self._working_mpp))
        self.waiting.clear()

    def _index_for(self, source: ImageSource) -> PictureIndex | None:
        """None for a slide that is alone in its size, and need not be read; or when stopped."""
        size = source.info.width, source.info.height, source.info.frames
        if size in self._indexes:
            return self._indexes[size]
        if size in self._unsigned_sizes:
            self.store()
        with self._database.reading(background=True) as connection:
            index, unsigned = stored_pictures(connection, self._folder, size)
        if is_sparse(source) and index.is_empty and not unsigned:
            self._unsigned_sizes.add(size)
            return None
        for chunk in in_chunks(unsigned, FILES_PER_TRANSACTION):
            if not self._request.goes_on():
                return None
            self._sign(index, chunk)
        return self._indexes.setdefault(size, index)

    def _sign(self, index: PictureIndex, unsigned: Sequence[StoredImage]) -> None:
        """Images of an older study, and slides. Any that are copies of each other are joined."""
        found = []
        for image in unsigned:
            with suppress(UnreadableFileError):
                found.append((image.id, *_look_up(index, image.file.open(), image.file)))
        with self._database.writing(background=True) as connection:
            for image_id, signature, copies in found:
                _save_signature(connection, image_id, signature)
                if others := _ids_of(connection, copies):
                    mark_copies(connection, [image_id, *others])
                    if _group_ids(connection, others) != _group_ids(connection, [image_id]):
                        self._join(connection, {image_id: None})

    def _recognised(self, connection: Connection, image: _NewImage) -> bool:
        """Whether it is a stored image that has moved, or another file of a stored image."""
        query = _OF_SERIES if image.series else _OF_FINGERPRINT
        rows = connection.execute(query, {"same": image.series or image.file.fingerprint})
        path, known = image.file.path, [stored_image(row, self._folder) for row in rows]
        for stored in sorted(known, key=lambda stored: -shared_ending(stored, path)):
            if not stored.path.exists():
                depth = depth_after_move(stored, path, self._request.folder_depths.get(path, 0))
                moved = update(images).where(images.c.id == stored.id)
                connection.execute(moved.values(file_columns(image.file, self._folder, depth)))
                self.report.relinked += 1
                return True
            if image.series and stored.bounds != image.info.bounds:
                raise UnreadableFileError(_GROWN)
            if image.series:
                return True
        return False

    def _insert(self, connection: Connection, image: _NewImage) -> None:
        info, plan, wanted = image.info, image.plan, self._request.split
        own = self._groups(image)
        is_blank = image.signature is not None and image.signature.thumbnail is None
        copies = [] if is_blank else _ids_of(connection, [image.file, *image.copies])
        stays_apart = (
            bool(copies)
            and (own[0].is_patient or own[0].is_visit)
            and is_common(connection, [*copies_groups(connection, copies[0]), own[0]])
        )
        if copies and not stays_apart:
            group_ids = nearest_groups(connection, copies[0], plan.places)
            known = splits.stored_group(connection, own[0].key)
            for group_id in {*group_ids, *([known.id] if known else [])}:
                splits.require_split(connection, group_id, wanted)
        else:
            ids = {g: self._splitter.group_id(connection, g, wanted) for g in dict.fromkeys(own)}
            group_ids = [ids[group] for group in own]
        image_id = connection.execute(insert(images), self._columns(image)).lastrowid
        seed, fingerprint = self._settings.seed, image.file.fingerprint
        insert_items(connection, seed, image_id, fingerprint, plan.places, group_ids)
        frames = [{"image_id": image_id, "frame": k, "edits": 0} for k in range(info.frames)]
        connection.execute(insert(cases), frames)
        _save_signature(connection, image_id, image.signature)
        if copies:
            share_suspicion(connection, mark_copies(connection, [image_id, *copies]))
        if stays_apart:
            self.report.common_copies += 1
        elif copies:
            self._join_copies(connection, image_id, copies, own[0])
        report = self.report
        if info.unread_series:
            reason = _UNREAD.format(info.unread_series)
            report.problems.append(Problem(image.file.path, reason))
        report.images += 1
        report.items += len(plan.places)
        report.uncalibrated_slides += (
            info.kind == "slide" and plan.scale.mpp is None and not plan.scale.is_estimated
        )
        report.scales.add(image.file.path.name, plan.scale)

    def _join_copies(
        self, connection: Connection, image_id: int, copies: list[int], own: Group
    ) -> None:
        """It has begun in the groups of the first."""
        is_shared = own.is_patient or own.is_visit
        are_apart = _group_ids(connection, copies) != _group_ids(connection, copies[:1])
        wanted = {image_id: own if is_shared else None}
        if (is_shared or are_apart) and self._join(connection, wanted):
            raise MaybePackedError
        self.report.copies += 1

    def _join(self, connection: Connection, wanted: Mapping[int, Group | None]) -> list[int]:
        """Returns the images that were refused."""
        moves = Regrouping(connection, self._splitter, self._request.is_learning()).join(wanted)
        self.report.moved_to_train += moves.to_train
        self.report.dealt_afresh += moves.dealt_afresh
        return moves.refused

    def _columns(self, image: _NewImage) -> dict[str, object]:
        info, depth = image.info, self._request.folder_depths.get(image.file.path, 0)
        scale = image.plan.scale
        return {
            **file_columns(image.file, self._folder, depth),
            **{
                name: getattr(info, name)
                for name in ("kind", "width", "height", "channels", "frames")
            },
            "mpp_x": scale.mpp and info.mpp_x,
            "mpp_y": scale.mpp and info.mpp_y,
            "nuclear_diameter": scale.nuclear_diameter,
            "rejected_mpp": scale.rejected_mpp,
            "series": image.series,
            "stack": _digest(info.stack),
            "slice_number": int(info.slice_number),
            **vars(info.planes),
            "origin_x": info.origin[0],
            "origin_y": info.origin[1],
            "downsample": image.plan.downsample,
            "field_side": image.plan.field_side,
            "caption": image.caption,
        }

    def _groups(self, image: _NewImage) -> list[Group]:
        rects, fingerprint = [rect for _, rect in image.plan.places], image.file.fingerprint
        listed = self._request.patients.get(image.file.path)
        if patient := listed or splits.known_patient(image.info.patient_id):
            return [self._splitter.patient(patient)] * len(rects)
        if not self._request.few_images or image.plan.field_side is None:
            visit = _digest(image.info.examination)
            whole = self._splitter.visit(visit) if visit else self._splitter.part(fingerprint, None)
            return [whole] * len(rects)
        # With so few images, only parts of them can be held out.
        side = ceil(max(reduce(Rect.joined, rects).shape) / _BLOCKS_ACROSS)
        return [self._splitter.part(fingerprint, (r.x // side, r.y // side)) for r in rects]


def _look_up(
    index: PictureIndex, source: ImageSource, file: ImageFile
) -> tuple[PerceptualHash | None, list[ImageFile]]:
    """Its signature and its copies. It then joins the index."""
    try:
        signature = signature_of(source)
    except UnreadableFileError:
        return None, []
    copies = index.copies(source, signature)
    index.add(file, signature)
    return signature, copies


def _save_signature(
    connection: Connection, image_id: int, signature: PerceptualHash | None
) -> None:
    if signature is not None:
        connection.execute(insert(signatures), {"image_id": image_id, **vars(signature)})


def _ids_of(connection: Connection, files: Sequence[ImageFile]) -> list[int]:
    """The first image that the study has of each."""
    found = {connection.scalar(_FIRST_OF_FINGERPRINT, {"same": f.fingerprint}) for f in files}
    return sorted(image_id for image_id in found if image_id is not None)


def _group_ids(connection: Connection, image_ids: Sequence[int]) -> set[int]:
    return set(connection.scalars(select(items.c.group_id).where(items.c.image_id.in_(image_ids))))


def _digest(identifier: str) -> str | None:
    """A DICOM UID can be traced back to its patient, so it is not stored as it is."""
    return hashlib.sha256(identifier.encode()).hexdigest()[:32] if identifier else None
