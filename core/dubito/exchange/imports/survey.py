"""Finding out what files hold, and which images they are for, before anything is imported."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from operator import itemgetter
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.annotations.imagej import DAMAGED
from dubito.exchange.annotations.reading import is_annotation_file, read_annotations
from dubito.exchange.annotations.shapes import ImageAnnotations
from dubito.exchange.imports.attribution import foreign_fingerprint
from dubito.exchange.imports.folders import telling
from dubito.exchange.imports.found_masks import FoundMask, MaskReader
from dubito.exchange.imports.found_outlines import FoundOutlines, found_outlines
from dubito.exchange.imports.label_names import LabelName, label_name
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.imports.orientation import Orientation
from dubito.exchange.masks.files import read_note
from dubito.exchange.names import depths_below, file_stem
from dubito.exchange.provenance import Provenance, Record
from dubito.exchange.sidecars import MASKS, OBJECTS, Sidecars
from dubito.images.file_types import first_bytes, is_dicom
from dubito.images.files import SIDECAR_SUFFIXES, find_files
from dubito.images.identity import ImageFile
from dubito.steps import Progress, unwatched
from dubito.study.catalogue.image_rows import require_unchanged
from dubito.study.records import Problem, StoredImage
from dubito.study.study import Study
from dubito.text import folded

_NO_LABEL = "Only masks and annotation files can label areas."


@dataclass
class ImportSurvey:
    masks: list[FoundMask] = field(default_factory=list)
    outlines: list[FoundOutlines] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    contradicted: int = 0
    """Labels left out although one image has their file name, since all else disagrees."""
    unnamed: int = 0
    """Labels left out since no image has their name, or several do."""

    @property
    def image_count(self) -> int:
        return len({m.image.id for m in self.masks} | {o.image.id for o in self.outlines})


@dataclass(frozen=True)
class _Claim:
    """A file, or a part of one, and the image that it says it is for."""

    path: Path
    image: Name | StoredImage | str
    """Or the reason why it has none."""
    read: Callable[[StoredImage], FoundMask | FoundOutlines]
    task: str | None = None


def survey_files(
    study: Study,
    paths: Sequence[Path],
    image: Path | None = None,
    progress: Progress = unwatched,
    by_name_alone: bool = False,
) -> ImportSurvey:
    """`image` is the one that all the files are for, whatever their names."""
    surveyor, survey = _Surveyor(study, by_name_alone), ImportSurvey()
    chosen = surveyor.image_named(image) if image else None
    depths = depths_below({path: list(find_files([path], SIDECAR_SUFFIXES)) for path in paths})
    named, claims = {path.resolve() for path in paths}, list[_Claim]()
    for done, (file, depth) in enumerate(depths.items()):
        if not progress(done, 2 * len(depths)):
            return ImportSurvey()
        try:
            if file in named or not surveyor.is_beside_the_labels(file, depths):
                claims += surveyor.claims(file, depth)
        except UnreadableFileError as error:
            survey.problems.append(Problem(file, str(error)))
    if chosen and len({claim.task for claim in claims if claim.task}) > 1:
        raise DubitoError("These files are of several tasks of Label Studio. Import one at a time.")
    names = [claim.image for claim in claims if isinstance(claim.image, Name)]
    matches = surveyor.index.find([] if chosen else names)
    reasons: dict[Path, list[str]] = defaultdict(list)
    for done, claim in enumerate(claims):
        if not progress(len(claims) + done, 2 * len(claims)):
            return ImportSurvey()
        target = chosen or claim.image
        if isinstance(target, str):
            reasons[claim.path].append(target)
            continue
        if isinstance(target, Name):
            if (match := matches[target]).path is None:
                survey.contradicted += match.is_contradicted
                survey.unnamed += not match.is_contradicted
                reasons[claim.path].append(match.reason)
                continue
            target = surveyor.images[match.path]
        try:
            _require_usable(target)
            if isinstance(found := claim.read(target), FoundMask):
                survey.masks.append(found)
            else:
                survey.outlines.append(found)
                reasons[claim.path] += _damage_in(found)
        except UnreadableFileError as error:
            reasons[claim.path].append(str(error))
    for path, (first, *others) in filter(itemgetter(1), reasons.items()):
        more = f" So too for {len(others):,} more of its images." if others else ""
        survey.problems.append(Problem(path, first + more))
    return survey


def _damage_in(found: FoundOutlines) -> list[str]:
    names = [f"“{shape.title}”" for shape in found.shapes if shape.layer == DAMAGED]
    return [f"These ROIs are damaged, and were left out: {', '.join(names[:10])}."] if names else []


def _require_usable(image: StoredImage) -> None:
    try:
        require_unchanged(image)
    except UnreadableFileError as error:
        raise UnreadableFileError(f"Its image is “{image.name}”. {error}") from error


class _Surveyor:
    def __init__(self, study: Study, by_name_alone: bool) -> None:
        self._study = study
        self.images = {image.path: image for image in study.catalogue.images()}
        self.index = ImageIndex.of(study, by_name_alone)
        self._sizes = Counter(image.file.size_bytes for image in self.images.values())
        self._contents = {image.file.fingerprint for image in self.images.values()}
        self._sidecars = Sidecars()
        self._orientation = cache(Orientation.of)
        self._masks = MaskReader(study, self._sidecars, self._orientation)
        # A folder that images lie in says whose a mask is, even if it is named like a class.
        folders = {folded(part) for path in self.images for part in path.parts[-4:-1]}
        self._class_folders = [c.name for c in study.classes if folded(c.name) not in folders]

    def image_named(self, path: Path) -> StoredImage:
        if path.resolve() in self.images:
            return self.images[path.resolve()]
        (match,) = self.index.find([Name.written(str(path))]).values()
        if match.path is None:
            raise DubitoError(match.reason)
        return self.images[match.path]

    def is_beside_the_labels(self, file: Path, found: dict[Path, int]) -> bool:
        """Whether it is an image, or something else that a folder of labels is expected to hold."""
        if file.parent.name == OBJECTS:
            return file.parent.parent / MASKS / f"{file.stem}.png" in found
        return file in self.images or self._sidecars.is_by_product(file)

    def claims(self, file: Path, depth: int) -> list[_Claim]:
        if file.suffix.lower() in SIDECAR_SUFFIXES:
            raise UnreadableFileError(_NO_LABEL)
        classes = [c.name for c in self._study.classes]
        name = label_name(file, depth, self.index.knows, classes, self._class_folders)
        if is_annotation_file(file):
            return self._outline_claims(file, name)
        is_like_an_image = file.stat().st_size in self._sizes
        if is_like_an_image and ImageFile.at(file).fingerprint in self._contents:
            raise UnreadableFileError("It is one of the study’s images, not a mask.")
        if is_dicom(first_bytes(file)):
            return self._dicom_claims(file, name)
        rows = read_note(file).get("records", ())
        records = [*map(Record.parsed, rows)] or self._sidecars.records(file, is_mask=True)
        if records and _is_named_after(file.stem, records[0].provenance.image):
            first = records[0]
            is_field = file.stem.endswith(f"_x{first.level0.x}_y{first.level0.y}")
            corner = (first.level0.x, first.level0.y) if is_field else None
            name = LabelName(self._exported(first.provenance), first.frame, corner)
        return [
            _Claim(file, name.image, partial(self._masks.from_file, file, name, records), name.task)
        ]

    def _outline_claims(self, file: Path, name: LabelName) -> list[_Claim]:
        found, claims = read_annotations(file), []
        beside = self._sidecars.records(file, is_mask=False)
        by_image: dict[tuple[str, int], list[Record]] = defaultdict(list)
        for record in beside:
            whole = record.provenance.image
            for spelling in {whole, whole.rpartition("/")[2]}:
                by_image[spelling, record.frame].append(record)
        for marks in found.per_image:
            image, stem = name.image, file.stem
            if marks.image_name:
                written = Name.written(marks.image_name, file)
                stem = file_stem(written.file)
                # LabelMe's path starts from the file's own folder.
                is_beside = found.kind == "labelme" and not telling(written.folders)
                image = replace(image, file=written.file) if is_beside else written
            if not any(record.provenance.image for record in marks.records):
                theirs = by_image[marks.image_name, marks.frame] if marks.image_name else beside
                marks = replace(marks, records=theirs or marks.records)
            if marks.records and _is_named_after(stem, marks.records[0].provenance.image):
                image = self._exported(marks.records[0].provenance)
            read = partial(self._outlines, file, found.kind, marks)
            claims.append(_Claim(file, image, read))
        return claims

    def _outlines(
        self, file: Path, kind: str, marks: ImageAnnotations, image: StoredImage
    ) -> FoundOutlines:
        if not marks.records:
            near = self._sidecars.predictions_near(file, image)
            marks = replace(
                marks, records=[r for r in near if kind != "coco" or r.frame == marks.frame]
            )
        return found_outlines(file, kind, marks, self._orientation(image), image)

    def _dicom_claims(self, file: Path, name: LabelName) -> list[_Claim]:
        from dubito.exchange.dicom_seg.reading import is_dicom_seg, read_dicom_seg

        if not is_dicom_seg(file):
            raise UnreadableFileError("It is a DICOM image, and not a segmentation.")
        claims = []
        for frame in read_dicom_seg(file, self._by_uid):
            image: Name | StoredImage | str | None = self._by_uid.get(frame.source_uid or "")
            if image is None and frame.provenance and not frame.source_uid:
                image = self._exported(Provenance.parsed(frame.provenance[0]))
            elif image is None:
                image = "No one image of the study is the one that it was made on."
            claims.append(_Claim(file, image, self._masks.from_dicom(file, frame)))
        return claims

    @cached_property
    def _by_uid(self) -> dict[str, StoredImage]:
        from dubito.exchange.dicom_seg.reading import source_uid_of

        # Careless anonymisers give one UID to many images, and it then means none of them.
        uids = {image: source_uid_of(image) for image in self.images.values()}
        counts = Counter(uid for uid, _ in {(u, i.file.fingerprint) for i, u in uids.items()})
        return {uid: image for image, uid in uids.items() if uid and counts[uid] == 1}

    def _exported(self, said: Provenance) -> Name:
        return Name.written(said.image, fingerprint=foreign_fingerprint(said, self._study))


def _is_named_after(stem: str, image: str) -> bool:
    """A file that was copied to start another image's label goes by its new name."""
    wanted = re.escape(folded(file_stem(image.rpartition("/")[2])))
    return bool(image and re.search(rf"(^|_){wanted}($|[-_ .])", folded(stem)))
