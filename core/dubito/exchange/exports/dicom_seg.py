"""DICOM segmentations: one file for the slices of a series, or for any other image."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, astuple
from itertools import groupby, product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from dubito.editing.raster import blank
from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.dicom_seg.dataset import segmentation
from dubito.exchange.dicom_seg.identity import Identities
from dubito.exchange.dicom_seg.notes import packed
from dubito.exchange.dicom_seg.parts import LabelledFrame, SegLayout, SegTile, algorithm_type
from dubito.exchange.dicom_seg.planes import is_tiled, plane_of, shape_of, source_header
from dubito.exchange.exports.rasters import WHOLE_UP_TO_PIXELS, is_written_whole
from dubito.exchange.exports.tiles import ExportTile, Writer
from dubito.saving import replacing
from dubito.study.records import StoredImage, StudyClass


class DicomSegWriter(Writer):
    """`for_archive` keeps the source's patient, study and UIDs. Otherwise none of them goes out."""

    def __init__(
        self, folder: Path, classes: Sequence[StudyClass], for_archive: bool = False
    ) -> None:
        super().__init__(folder, classes)
        self._for_archive = for_archive
        self._identities = Identities(for_archive)
        self._names: dict[Hashable, str] = {}
        self._files: dict[str, tuple[SegLayout, list[LabelledFrame]]] = {}

    def names(self, stem: str) -> list[str]:
        return [f"{stem}_seg.dcm"]

    def write(
        self, image: StoredImage, stem: str, labels: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        """The slices of a series go into the file of the first. Files are written by `finish`."""
        with explained_failures():
            header = _usable_header(image)
            planes = [plane_of(header, frame) for frame in range(image.frames)]
            is_placed = all(planes)
            identity = self._identities.of(header, is_placed)
            layout = SegLayout.of(header, image.frames)
        stack: Hashable = image.id
        if (plane := planes[0]) and image.frames == 1 and not is_tiled(header):
            space = identity.subject.FrameOfReferenceUID
            orientation = tuple(np.round(plane.orientation, 3))
            stack = identity.series_uid, space, layout.shape, orientation, plane.spacing
        name = self._names.get(stack) or self.names(stem)[0]
        frames = []
        for frame, of_frame in groupby(labels, lambda label: label.frame):
            class_ids: dict[str, np.ndarray] = defaultdict(lambda: blank(layout.shape))
            provenance = []
            for label in of_frame:
                said = asdict(label.provenance) | {"level0": list(astuple(label.level0))}
                label.paste(label.class_ids, class_ids[algorithm_type(said)])
                provenance.append(said)
                yield label, name
            unlabelled = np.all([ids < 0 for ids in class_ids.values()], axis=0)
            frames.append(
                LabelledFrame(
                    identity=identity,
                    frame=frame,
                    plane=planes[frame] if is_placed else None,
                    tiles=list(self._tiles(class_ids, layout.tile_shape)),
                    provenance=provenance,
                    unlabelled=packed(unlabelled) if unlabelled.any() else None,
                )
            )
        if frames:
            self._names[stack] = name
            self._files.setdefault(name, (layout, []))[1].extend(frames)

    def finish(self) -> None:
        series_uids: dict[Hashable, str] = defaultdict(lambda: generate_uid(None))
        instances: Counter[Hashable] = Counter()
        for name, (layout, frames) in self._files.items():
            seg = segmentation(layout, frames, self.classes, self._for_archive)
            series = frames[0].identity.series_uid, seg.get("FrameOfReferenceUID")
            instances[series] += 1
            seg.SeriesInstanceUID, seg.InstanceNumber = series_uids[series], instances[series]
            with replacing(self.folder / name) as unfinished:
                seg.save_as(unfinished, enforce_file_format=True)

    def _tiles(self, class_ids: dict[str, np.ndarray], shape: tuple[int, int]) -> Iterator[SegTile]:
        """Those that hold something. An empty label keeps one, to show that it was looked at."""
        rows, columns = shape
        for algorithm, ids in class_ids.items():
            found = False
            corners = product(range(0, ids.shape[0], rows), range(0, ids.shape[1], columns))
            for (top, left), (index, study_class) in product(corners, enumerate(self.classes)):
                part = ids[top : top + rows, left : left + columns] == study_class.id
                if part.any():
                    found = True
                    padding = (0, rows - part.shape[0]), (0, columns - part.shape[1])
                    yield SegTile(algorithm, index, (top, left), packed(np.pad(part, padding)))
            if not found:
                yield SegTile(algorithm, 0, (0, 0), packed(np.zeros(shape, bool)))


def _usable_header(image: StoredImage) -> Dataset:
    header = source_header(image)
    if header is None:
        raise UnreadableFileError("It is not DICOM, so it has no DICOM SEG. Use another format.")
    if not is_written_whole(image.bounds):
        raise UnreadableFileError(
            f"DICOM SEG is written for up to {WHOLE_UP_TO_PIXELS // 10**6} megapixels. Use GeoJSON."
        )
    if shape_of(header) != image.bounds.shape or (is_tiled(header) and not plane_of(header)):
        raise UnreadableFileError(
            "Its header does not say where its pixels lie, as a DICOM SEG must. Use another format."
        )
    return header
