"""Finding out what files hold, and which images they are for, before anything is imported."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from shapely import affinity

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.annotations.reading import is_annotation_file, read_annotations
from dubito.exchange.annotations.shapes import AnnotationFile, Shape, Sheet
from dubito.exchange.mask_files import read_mask
from dubito.exchange.names import FileIndex
from dubito.images.files import SIDECAR_SUFFIXES, find_files
from dubito.images.identity import ImageFile
from dubito.steps import Progress, unwatched
from dubito.study.image_rows import require_unchanged
from dubito.study.records import Problem, StoredImage
from dubito.study.study import Study

_ENDINGS = re.compile(
    r"(?P<stem>.+?)(?:_frame(?P<frame>\d+))?(?:_x(?P<x>\d+)_y(?P<y>\d+))?"
    r"(?:[-_ .](?:masks?|labels?|seg|gt|annotations?|rois?|roiset|regions?|nuclei))?",
    re.IGNORECASE,
)
_MOST_MASK_VALUES = 1000


@dataclass(frozen=True)
class MaskFile:
    path: Path
    image: StoredImage
    frame: int | None = None
    corner: tuple[int, int] | None = None
    """Where its field begins, if it covers one field only."""


@dataclass
class Outlines:
    """All that the files have for one image, in its level-0 pixels."""

    path: Path
    image: StoredImage
    exhaustive: bool
    shapes: list[Shape] = field(default_factory=list)


@dataclass
class Survey:
    masks: list[MaskFile] = field(default_factory=list)
    outlines: dict[int, Outlines] = field(default_factory=dict)
    files: int = 0
    """Annotation files that found an image."""
    problems: list[Problem] = field(default_factory=list)

    def class_names(self) -> Counter[str]:
        """How many outlines with an area each name has."""
        shapes = (shape for outlines in self.outlines.values() for shape in outlines.shapes)
        return Counter(shape.name for shape in shapes if shape.geometry.area)

    def mask_values(self, progress: Progress = unwatched) -> list[int]:
        """The values above 0 that the masks hold. This reads them all."""
        values: set[int] = set()
        for done, mask in enumerate(self.masks):
            if not progress(done, len(self.masks)) or len(values) > _MOST_MASK_VALUES:
                break
            try:
                values.update(np.unique(read_mask(mask.path, one_class=False)).tolist())
            except UnreadableFileError:
                continue  # The import lists it.
        return sorted(value for value in values if value > 0)[:_MOST_MASK_VALUES]


def survey_files(
    study: Study, paths: Sequence[Path], image: Path | None = None, progress: Progress = unwatched
) -> Survey:
    """`image` is the one that all the files are for, whatever their names."""
    matcher = _Matcher(study, image)
    files = list(dict.fromkeys(file.resolve() for file in find_files(paths, SIDECAR_SUFFIXES)))
    named = {path.resolve() for path in paths}
    survey = Survey()
    for done, file in enumerate(files):
        if not progress(done, len(files)):
            break
        try:
            if file in matcher.images and file not in named:
                continue  # Annotations often lie beside their images.
            if file.suffix.lower() in SIDECAR_SUFFIXES:
                raise UnreadableFileError("Only masks and annotation files can label areas.")
            if is_annotation_file(file):
                _take_outlines(survey, read_annotations(file), matcher)
            else:
                survey.masks.append(matcher.mask(file))
        except UnreadableFileError as error:
            survey.problems.append(Problem(file, str(error)))
    return survey


def _take_outlines(survey: Survey, found: AnnotationFile, matcher: "_Matcher") -> None:
    reasons = []
    for sheet in found.sheets:
        try:
            image = matcher.image_for(found.path, sheet.image_name)
            shapes = _placed(sheet, image, found.kind)
        except UnreadableFileError as error:
            reasons.append(str(error))
            continue
        fresh = Outlines(found.path, image, sheet.exhaustive)
        survey.outlines.setdefault(image.id, fresh).shapes.extend(shapes)
    survey.files += len(reasons) < len(found.sheets)
    if reasons:
        more = f" So too for {len(reasons) - 1:,} more of its images." * (len(reasons) > 1)
        survey.problems.append(Problem(found.path, reasons[0] + more))


def _placed(sheet: Sheet, image: StoredImage, kind: str) -> list[Shape]:
    width, height = image.bounds.width, image.bounds.height
    if sheet.size and sheet.size != (width, height):
        raise UnreadableFileError(
            f"It is for {sheet.size[0]} × {sheet.size[1]} pixels, "
            f"but “{image.path.name}” has {width} × {height}."
        )
    shapes = sheet.shapes
    if kind == "geojson" and any(image.origin):
        shapes = [
            replace(s, geometry=affinity.translate(s.geometry, *image.origin)) for s in shapes
        ]
    if image.frames == 1 and kind == "roi":
        shapes = [replace(shape, frame=0) for shape in shapes]  # ImageJ counts channels there too.
    shapes = [
        replace(s, frame=image.planes.frame(*s.plane, image.frames)) if s.plane else s
        for s in shapes
    ]
    if any(not 0 <= shape.frame < image.frames for shape in shapes):
        raise UnreadableFileError(f"It marks a frame that “{image.path.name}” does not have.")
    boxes = [shape.geometry.bounds for shape in shapes if shape.geometry.area]
    if not boxes and not sheet.exhaustive:
        raise UnreadableFileError("It has no outline with an area. Points and lines label nothing.")
    if boxes and not any(
        x0 < width and y0 < height and x1 > 0 and y1 > 0 for x0, y0, x1, y1 in boxes
    ):
        raise UnreadableFileError(f"All its outlines lie outside “{image.path.name}”.")
    return shapes


class _Matcher:
    def __init__(self, study: Study, chosen: Path | None) -> None:
        self.images = {image.path: image for image in study.catalogue.images()}
        self._index = FileIndex(self.images)
        self._contents = {image.file.fingerprint for image in self.images.values()}
        found = self._index.named(str(chosen)) if chosen else []
        self._chosen = chosen and (
            self.images.get(chosen.resolve())
            or (self.images[found[0]] if len(found) == 1 else None)
        )
        if chosen and self._chosen is None:
            raise DubitoError(f"“{chosen}” does not name one image of the study.")

    def image_for(self, file: Path, written: str | None) -> StoredImage:
        if self._chosen:
            return self._chosen
        found = self._index.named(written) if written else self._by_name(file)[0]
        if written and not found:
            found = self._index.with_stem(Path(written.replace("\\", "/")).stem, file.parent.parts)
        if not found and not written:
            found = self._index.with_stem(file.parent.name, ())
        return self._only(found, written or file.stem)

    def mask(self, file: Path) -> MaskFile:
        if ImageFile.at(file).fingerprint in self._contents:
            raise UnreadableFileError("It is one of the study’s images, not a mask.")
        found, ending = self._by_name(file)
        image = self._chosen or self._only(found, file.stem)
        if ending is None:
            return MaskFile(file, image)
        frame = int(ending["frame"]) - 1 if ending["frame"] else None
        if frame is not None and not 0 <= frame < image.frames:
            raise UnreadableFileError(f"Its image’s frames are numbered 1 to {image.frames}.")
        return MaskFile(
            file, image, frame, (int(ending["x"]), int(ending["y"])) if ending["x"] else None
        )

    def _by_name(self, file: Path) -> tuple[list[Path], re.Match[str] | None]:
        folders = file.parent.parts
        if found := self._index.with_stem(file.stem, folders):
            return found, None
        ending = _ENDINGS.fullmatch(file.stem)
        return self._index.with_stem(ending["stem"], folders) if ending else [], ending

    def _only(self, found: list[Path], name: str) -> StoredImage:
        if not found:
            raise UnreadableFileError(f"No image of the study is called “{name}”.")
        if len(found) > 1:
            raise UnreadableFileError(
                f"{len(found)} images of the study are called “{name}”. Put the file in a folder "
                "with the same name as its image’s."
            )
        try:
            require_unchanged(self.images[found[0]])
        except UnreadableFileError as error:
            raise UnreadableFileError(f"Its image is “{found[0].name}”. {error}") from error
        return self.images[found[0]]
