"""A DICOM SEG's stored frames, and the segments that they hold."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil

import numpy as np
from pydicom import Dataset
from pydicom.pixels import pixel_array

from dubito.errors import UnreadableFileError
from dubito.exchange.dicom_seg.planes import is_tiled, paste, shape_of
from dubito.images.readers import dicom_tags

_BACKGROUND_CODE = "125040"

Masks = dict[int, np.ndarray]
"""By segment number."""


class Segments:
    def __init__(self, seg: Dataset) -> None:
        self._seg = seg
        self._label_map = seg.SegmentationType == "LABELMAP"
        described = {item.SegmentNumber: item for item in seg.SegmentSequence}
        self._stored = sorted(described)
        self._background = {n for n, item in described.items() if _is_background(item)}
        if self._label_map:
            self._background |= {seg.get("PixelPaddingValue"), *({0} - set(described))}
        # A label map may give the value 0 to a structure, but here it stands for none.
        self._numbers = {n: n or max(described) + 1 for n in set(described) - self._background}
        self.names = {
            number: _name(described[stored]) for stored, number in sorted(self._numbers.items())
        }
        self.automatic = {
            number
            for stored, number in self._numbers.items()
            if described[stored].get("SegmentAlgorithmType") == "AUTOMATIC"
        }

    def masks(self, indices: Iterable[int]) -> Masks:
        """Of stored frames that lie in one plane: one for each segment, or a slide's tiles."""
        masks: Masks = defaultdict(lambda: np.zeros(shape_of(self._seg), bool))
        for index in indices:
            for stored, mask in self._decoded(index).items():
                if stored in self._background or not mask.any():
                    continue
                if stored not in self._numbers:
                    raise UnreadableFileError(
                        f"It marks pixels as segment {stored}, but does not say what that is."
                    )
                paste(mask, *self._corner(index), masks[self._numbers[stored]])
        return dict(masks)

    def stored_in(self, indices: Iterable[int]) -> set[int]:
        """The segments that stored frames speak of, even if they mark no pixel."""
        if self._label_map:
            return set(self.names)
        return {number for index in indices for number in self._decoded(index)}

    def flattened(self, masks: Masks, shape: tuple[int, int]) -> np.ndarray:
        """One number for each pixel. A segment that lies wholly within another shows over it."""
        numbers = np.zeros(shape, np.int32)
        areas = {number: np.count_nonzero(mask) for number, mask in masks.items()}
        for number in sorted(masks, key=lambda number: -areas[number]):
            mask = masks[number]
            for under in set(np.unique(numbers[mask]).tolist()) - {0}:
                nested = areas[number] < areas[under] and masks[under][mask].all()
                if not nested and self.names[under] != self.names[number]:
                    raise UnreadableFileError(
                        f"Its segments “{self.names[under]}” and “{self.names[number]}” overlap, "
                        "and a pixel can have only one class. Export them without the overlap."
                    )
            numbers[mask] = number
        return numbers

    def _decoded(self, index: int) -> Masks:
        pixels = self._pixels(index)
        if self._label_map:
            return {value: pixels == value for value in np.unique(pixels).tolist()}
        full = self._seg.get("MaximumFractionalValue") or 1
        if self._seg.SegmentationType != "BINARY" and not np.isin(pixels, (0, full)).all():
            raise UnreadableFileError(
                "It holds probabilities or fractions of pixels, which are not a label. "
                "Export it as a binary segmentation."
            )
        said = dicom_tags.group(self._seg, index, "SegmentIdentificationSequence")
        if "ReferencedSegmentNumber" in said:
            return {said.ReferencedSegmentNumber: pixels != 0}
        if self._is_tiled_full:
            return {self._stored[index // (self._tiles[0] * self._tiles[1])]: pixels != 0}
        (only,) = self._stored
        return {only: pixels != 0}

    def _pixels(self, index: int) -> np.ndarray:
        seg = self._seg
        if seg.BitsAllocated != 1 or seg.file_meta.TransferSyntaxUID.is_compressed:
            return pixel_array(seg, index=index)
        # Frames of single bits follow each other with no padding, so one may start within a byte.
        size = seg.Rows * seg.Columns
        start, skipped = divmod(index * size, 8)
        stored = np.frombuffer(seg.PixelData, np.uint8, ceil((skipped + size) / 8), start)
        bits = np.unpackbits(stored, bitorder="little")
        return bits[skipped : skipped + size].reshape(seg.Rows, seg.Columns)

    @property
    def _is_tiled_full(self) -> bool:
        return self._seg.get("DimensionOrganizationType") == "TILED_FULL"

    @property
    def _tiles(self) -> tuple[int, int]:
        rows, columns = shape_of(self._seg)
        return ceil(rows / self._seg.Rows), ceil(columns / self._seg.Columns)

    def _corner(self, index: int) -> tuple[int, int]:
        """The row and column at which a stored frame starts."""
        if not is_tiled(self._seg):
            return 0, 0
        if self._is_tiled_full:
            down, across = self._tiles
            row, column = divmod(index % (down * across), across)
            return row * self._seg.Rows, column * self._seg.Columns
        said = dicom_tags.group(self._seg, index, "PlanePositionSlideSequence")
        return (
            said.RowPositionInTotalImagePixelMatrix - 1,
            said.ColumnPositionInTotalImagePixelMatrix - 1,
        )


def _property_type(segment: Dataset) -> Dataset:
    return (segment.get("SegmentedPropertyTypeCodeSequence") or [Dataset()])[0]


def _is_background(segment: Dataset) -> bool:
    return _property_type(segment).get("CodeValue") == _BACKGROUND_CODE


def _name(segment: Dataset) -> str:
    label = segment.get("SegmentLabel") or _property_type(segment).get("CodeMeaning")
    # A name that does not fit in a label is given in full as the description.
    description = segment.get("SegmentDescription") or ""
    if label and description and (label.endswith("...") or label == description.replace("\\", "/")):
        return str(description)
    return str(label or f"Segment {segment.SegmentNumber}")
