"""Reading a DICOM SEG as one label for each frame of the images that it was made on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.dicom_seg.frames import Masks, Segments
from dubito.exchange.dicom_seg.notes import (
    MANUFACTURER,
    MODEL_ORIGINS,
    PARTLY_LABELLED,
    FrameNote,
    read_notes,
    unpacked,
)
from dubito.exchange.dicom_seg.planes import (
    Plane,
    frame_count,
    is_tiled,
    moved,
    plane_of,
    shape_of,
    source_header,
)
from dubito.images.file_types import first_bytes, is_dicom
from dubito.images.info import refuse_if_too_large
from dubito.images.readers import dicom_tags
from dubito.images.readers.dicom import read_header
from dubito.study.records import StoredImage

NOT_LABELLED = -1
_SOP_CLASSES = "1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7"
"""Segmentation, and label map segmentation."""
_OTHER_GRID = (
    "Its pixels do not lie on those of the image that it was made on. "
    "Export it again with the geometry of that image."
)
_NO_SOURCE = "It does not say which image or frame each of its masks belongs to."


@dataclass(frozen=True)
class SegFrame:
    source_uid: str | None
    """The source's SOP instance. None in an anonymous export, whose provenance names the image."""
    frame: int
    """Of the source, from 0."""
    numbers: np.ndarray
    """int32, on the source's pixel grid: a segment's number, 0 for none, or NOT_LABELLED."""
    names: dict[int, str]
    """Several numbers may share a name, as a person's and a model's segment of one class do."""
    provenance: list[dict]
    """One for each exported piece, with `level0` as [x, y, width, height]. Else empty."""
    is_automatic: bool
    """Whether a model alone made any of it. Where there is provenance, that says which part."""


def is_dicom_seg(path: Path) -> bool:
    try:
        with explained_failures():
            if not is_dicom(first_bytes(path)):
                return False
            header = pydicom.dcmread(
                path, stop_before_pixels=True, force=True, specific_tags=["SOPClassUID"]
            )
            return header.get("SOPClassUID") in _SOP_CLASSES
    except UnreadableFileError:
        return False


def source_uid_of(image: StoredImage) -> str | None:
    """The UID by which a SEG refers to an image. None if it has none, or cannot be read."""
    try:
        with explained_failures():
            return str((source_header(image) or Dataset()).get("SOPInstanceUID") or "") or None
    except UnreadableFileError:
        return None


def read_dicom_seg(path: Path, sources: Mapping[str, StoredImage] | None = None) -> list[SegFrame]:
    """`sources` are the study's images by `source_uid_of`. Give them wherever they are known.

    With them, other programs' masks are checked against their image's own geometry, and are placed
    even if mirrored, cropped or known only by position. A frame whose image is not among them
    comes back as it is stored. Without them, a file is refused unless it declares that its pixels
    are those of its source, which many programs leave unsaid.
    """
    with explained_failures():
        seg = read_header(path)
        if "ConcatenationUID" in seg:
            raise UnreadableFileError(
                "It is one part of a segmentation that is split into several files. "
                "Export it as one file."
            )
        rows, columns = shape_of(seg)
        refuse_if_too_large(columns, rows, rows * columns * np.dtype(np.int32).itemsize)
        segments = Segments(seg)
        if notes := read_notes(seg):
            return [_noted_frame(seg, segments, note) for note in notes]
        return list(_Placement(seg, segments, sources).frames())


def _noted_frame(seg: Dataset, segments: Segments, note: FrameNote) -> SegFrame:
    numbers = segments.flattened(segments.masks(note.seg_frames), shape_of(seg))
    if note.unlabelled:
        numbers[unpacked(note.unlabelled, numbers.shape)] = NOT_LABELLED
    (source,) = _references(seg, note.seg_frames[0])
    return SegFrame(
        str(source.ReferencedSOPInstanceUID) if note.refers_to_source else None,
        note.frame,
        numbers,
        segments.names,
        note.provenance,
        any(said["origin"] in MODEL_ORIGINS for said in note.provenance),
    )


def _references(seg: Dataset, index: int) -> list[Dataset]:
    """The images from which a stored frame says that it was derived."""
    derivation = dicom_tags.group(seg, index, "DerivationImageSequence")
    return [] if derivation is seg else list(derivation.get("SourceImageSequence") or [])


@dataclass(frozen=True)
class _Target:
    """A frame of a source image. Its shape and plane are known only if the study has the image."""

    uid: str
    frame: int
    shape: tuple[int, int] | None = None
    plane: Plane | None = None


class _Placement:
    """Finds the source frame of each stored frame, from the standard's attributes alone."""

    def __init__(
        self, seg: Dataset, segments: Segments, sources: Mapping[str, StoredImage] | None
    ) -> None:
        self._seg = seg
        self._segments = segments
        self._sources = sources
        self._is_own = seg.get("Manufacturer") == MANUFACTURER
        self._frames_of = cache(self._read_frames)

    def frames(self) -> Iterator[SegFrame]:
        seg = self._seg
        if is_tiled(seg) and (seg.get("TotalPixelMatrixFocalPlanes") or 1) > 1:
            raise UnreadableFileError("It covers several focal planes. Export one at a time.")
        stored: dict[_Target, dict[Plane | None, list[int]]] = defaultdict(dict)
        for index in range(frame_count(seg)):
            plane = plane_of(seg, index)
            if target := self._target(index, plane):
                stored[target].setdefault(plane, []).append(index)
        if not stored:
            raise UnreadableFileError("The images that it was made on are not in the study.")
        described = str(seg.get("ContentDescription") or "").split(", ")
        own = described if self._is_own else []
        for target in sorted(stored, key=lambda target: (target.uid, target.frame)):
            masks: Masks = {}
            for plane, indices in stored[target].items():
                self._require_fit(indices[0], plane, target)
                for number, mask in self._segments.masks(indices).items():
                    masks[number] = self._fitted(mask, plane, target) | masks.get(number, False)
            numbers = self._segments.flattened(masks, target.shape or shape_of(seg))
            if PARTLY_LABELLED in own:
                numbers[numbers == 0] = NOT_LABELLED
            indices = [index for of_plane in stored[target].values() for index in of_plane]
            automatic = self._segments.automatic & (set(masks) or self._segments.stored_in(indices))
            # Release 0.1.0 called a file's mix of labels and predictions semi-automatic.
            is_mixed = not self._segments.automatic and any(o in own for o in MODEL_ORIGINS)
            by_model = bool(automatic) or is_mixed
            yield SegFrame(target.uid, target.frame, numbers, self._segments.names, [], by_model)

    def _target(self, index: int, plane: Plane | None) -> _Target | None:
        """None if it is known only by its position, and the study has no image there."""
        references = _references(self._seg, index)
        candidates = self._targets(references) if references else self._all_referenced
        if len(candidates) == 1 and (references or not plane or is_tiled(self._seg)):
            return candidates[0]
        if not plane or not candidates or self._sources is None:
            raise UnreadableFileError(_NO_SOURCE)
        there = [target for target in candidates if target.plane and target.plane.holds(plane)]
        if len(there) == 1:
            return there[0]
        if there:
            raise UnreadableFileError(_NO_SOURCE)
        if any(target.shape is None for target in candidates):
            return None
        if self._segments.masks([index]):
            raise UnreadableFileError(_OTHER_GRID)
        return None

    @cached_property
    def _all_referenced(self) -> list[_Target]:
        listed = [*(self._seg.get("SourceImageSequence") or [])]
        for series in self._seg.get("ReferencedSeriesSequence") or []:
            listed += series.get("ReferencedInstanceSequence") or []
        return self._targets(listed)

    def _targets(self, references: list[Dataset]) -> list[_Target]:
        return list(dict.fromkeys(t for item in references for t in self._referenced(item)))

    def _referenced(self, reference: Dataset) -> list[_Target]:
        uid = str(reference.ReferencedSOPInstanceUID)
        known = self._frames_of(uid)
        numbers = reference.get("ReferencedFrameNumber")
        if is_tiled(self._seg) or not numbers:  # On a slide, those numbers count tiles.
            return known or [_Target(uid, 0)]
        frames = [int(number) - 1 for number in np.atleast_1d(numbers)]
        if min(frames) < 0 or (known and max(frames) >= len(known)):
            raise UnreadableFileError("It refers to a frame that its image does not have.")
        return [known[frame] if known else _Target(uid, frame) for frame in frames]

    def _read_frames(self, uid: str) -> list[_Target]:
        image = (self._sources or {}).get(uid)
        header = source_header(image) if image else None
        if image is None or header is None:
            return []
        if is_tiled(header) != is_tiled(self._seg):
            raise UnreadableFileError(_OTHER_GRID)
        return [
            _Target(uid, frame, image.bounds.shape, plane_of(header, frame))
            for frame in range(image.frames)
        ]

    def _require_fit(self, index: int, plane: Plane | None, target: _Target) -> None:
        """Where geometry cannot show that the pixels are the source's, the file must say so."""
        if (plane and target.plane) or (self._sources is not None and target.shape is None):
            return
        said = {item.get("SpatialLocationsPreserved") for item in _references(self._seg, index)}
        if said & {"NO", "REORIENTED_ONLY"} or target.shape not in (None, shape_of(self._seg)):
            raise UnreadableFileError(_OTHER_GRID)
        if plane and target.shape is None and said != {"YES"} and not self._is_own:
            raise UnreadableFileError("It cannot be placed without the images that it was made on.")

    @staticmethod
    def _fitted(mask: np.ndarray, plane: Plane | None, target: _Target) -> np.ndarray:
        if not (plane and target.plane and target.shape):
            return mask
        fitted = moved(mask, plane, target.plane, target.shape)
        if fitted is None:
            raise UnreadableFileError(_OTHER_GRID)
        return fitted
