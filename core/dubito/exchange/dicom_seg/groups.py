"""A DICOM SEG's frames: their pixels, order, places and sources."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from highdicom.sr import CodedConcept
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.tag import Tag
from pydicom.uid import generate_uid
from pydicom.valuerep import format_number_as_ds

from dubito.exchange.dicom_seg.notes import unpacked
from dubito.exchange.dicom_seg.parts import LabelledFrame, SegLayout, SegTile, item, reference
from dubito.exchange.dicom_seg.planes import Plane

_FUNCTIONAL_GROUPS = {
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameLabel": "FrameContentSequence",
    "RowPositionInTotalImagePixelMatrix": "PlanePositionSlideSequence",
    "ColumnPositionInTotalImagePixelMatrix": "PlanePositionSlideSequence",
    "ZOffsetInSlideCoordinateSystem": "PlanePositionSlideSequence",
}
"""Where each attribute that can index the frames is found."""


def add_frames(
    seg: Dataset, layout: SegLayout, frames: list[LabelledFrame], first_numbers: dict[str, int]
) -> list[LabelledFrame]:
    """Returns the source of each stored frame. `first_numbers` are the first class's segments."""
    places = _places(layout, frames)
    entries = []
    for frame in frames:
        for tile in frame.tiles:
            number = first_numbers[tile.algorithm] + tile.class_index
            index = {"ReferencedSegmentNumber": number, **places[frame]}
            if layout.is_slide:
                index["RowPositionInTotalImagePixelMatrix"] = tile.corner[0]
                index["ColumnPositionInTotalImagePixelMatrix"] = tile.corner[1]
            entries.append((index, frame, tile))
    entries.sort(key=lambda entry: tuple(entry[0].values()))
    groups = [_groups(layout, *entry) for entry in entries]
    _index_frames(seg, [index for index, _, _ in entries], groups)
    seg.SharedFunctionalGroupsSequence = [_take_shared(groups)]
    seg.PerFrameFunctionalGroupsSequence, seg.NumberOfFrames = groups, len(groups)
    seg.add_new("PixelData", "OB", _pixel_data([tile for *_, tile in entries], layout.tile_shape))
    if layout.is_slide and (plane := frames[0].plane):
        seg.DimensionOrganizationType = "TILED_SPARSE"
        seg.TotalPixelMatrixRows, seg.TotalPixelMatrixColumns = layout.shape
        seg.TotalPixelMatrixFocalPlanes = layout.frames
        seg.TotalPixelMatrixOriginSequence = [_on_slide(plane, (0, 0))]
        seg.ImageOrientationSlide = _decimals(plane.orientation)
    return [frame for _, frame, _ in entries]


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(float(value)) for value in values]


def _places(layout: SegLayout, frames: list[LabelledFrame]) -> dict[LabelledFrame, dict[str, Any]]:
    """For each frame, values that tell it from the others and sort it, by indexing attribute."""
    places: dict[LabelledFrame, dict[str, Any]] = {}
    visits: Counter[tuple[float, ...]] = Counter()
    repeats = len({frame.plane.position for frame in frames if frame.plane}) < len(frames)
    axis = frames[0].plane.normal if frames[0].plane else np.zeros(3)
    for frame in frames:
        place = places[frame] = {}
        if layout.is_slide or not frame.plane:
            if layout.frames > 1:
                keyword = "ZOffsetInSlideCoordinateSystem" if layout.is_slide else "FrameLabel"
                place[keyword] = frame.frame
            continue
        position = frame.plane.position
        visits[position] += 1
        place["ImagePositionPatient"] = axis @ position, position
        if repeats:
            place["TemporalPositionIndex"] = visits[position]
    return places


def _on_slide(plane: Plane, corner: tuple[int, int]) -> Dataset:
    x, y, _ = _decimals(plane.position + plane.steps @ corner)
    return item(XOffsetInSlideCoordinateSystem=x, YOffsetInSlideCoordinateSystem=y)


def _groups(
    layout: SegLayout, index: dict[str, Any], frame: LabelledFrame, tile: SegTile
) -> Dataset:
    """The functional groups of one frame of the SEG."""
    source = reference(frame.identity)
    source.PurposeOfReferenceCodeSequence = [
        CodedConcept.from_code(codes.DCM.SourceImageForImageProcessingOperation)
    ]
    if not layout.is_slide:  # A slide's frames are its tiles, and it is referred to as a whole.
        source.SpatialLocationsPreserved = "YES"
        if layout.frames > 1:
            source.ReferencedFrameNumber = frame.frame + 1
    derivation = item(
        SourceImageSequence=[source],
        DerivationCodeSequence=[CodedConcept("113076", "DCM", "Segmentation")],
    )
    content = Dataset()
    if "FrameLabel" in index:
        content.FrameLabel = f"Frame {frame.frame + 1}"
    if "TemporalPositionIndex" in index:
        content.TemporalPositionIndex = index["TemporalPositionIndex"]
    segment = item(ReferencedSegmentNumber=index["ReferencedSegmentNumber"])
    groups = item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[content],
        SegmentIdentificationSequence=[segment],
    )
    if not (plane := frame.plane):
        return groups
    thickness = plane.thickness or (0.001 if layout.is_slide else 1)
    groups.PixelMeasuresSequence = [
        item(PixelSpacing=_decimals(plane.spacing), SliceThickness=_decimals([thickness]))
    ]
    if layout.is_slide:
        position = _on_slide(plane, tile.corner)
        position.ZOffsetInSlideCoordinateSystem = _decimals([1000 * thickness * frame.frame])  # µm
        position.RowPositionInTotalImagePixelMatrix = tile.corner[0] + 1
        position.ColumnPositionInTotalImagePixelMatrix = tile.corner[1] + 1
        groups.PlanePositionSlideSequence = [position]
    else:
        groups.PlanePositionSequence = [item(ImagePositionPatient=_decimals(plane.position))]
        groups.PlaneOrientationSequence = [
            item(ImageOrientationPatient=_decimals(plane.orientation))
        ]
    return groups


def _index_frames(seg: Dataset, indices: list[dict[str, Any]], groups: list[Dataset]) -> None:
    organization = generate_uid(None)
    seg.DimensionOrganizationSequence = [item(DimensionOrganizationUID=organization)]
    seg.DimensionIndexSequence = [
        item(
            DimensionOrganizationUID=organization,
            DimensionIndexPointer=Tag(keyword),
            FunctionalGroupPointer=Tag(_FUNCTIONAL_GROUPS[keyword]),
        )
        for keyword in indices[0]
    ]
    ranks = {
        keyword: {value: n for n, value in enumerate(sorted({i[keyword] for i in indices}), 1)}
        for keyword in indices[0]
    }
    for index, of_frame in zip(indices, groups, strict=True):
        values = [ranks[keyword][value] for keyword, value in index.items()]
        of_frame.FrameContentSequence[0].DimensionIndexValues = values


def _take_shared(groups: list[Dataset]) -> Dataset:
    """Moves out of each frame's groups the geometry that all of them have in common."""
    shared = Dataset()
    for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        if keyword in groups[0] and all(other[keyword] == groups[0][keyword] for other in groups):
            shared[keyword] = groups[0][keyword]
            for of_frame in groups:
                del of_frame[keyword]
    return shared


def _pixel_data(tiles: list[SegTile], shape: tuple[int, int]) -> bytes:
    """Frames follow each other bit by bit, so eight at a time end on a whole byte."""
    data = bytearray()
    for first in range(0, len(tiles), 8):
        masks = [unpacked(tile.mask, shape) for tile in tiles[first : first + 8]]
        data += np.packbits(masks, bitorder="little").tobytes()
    return bytes(data + bytes(len(data) % 2))
