"""The attributes of a binary DICOM SEG, following PS3.3 A.51.

highdicom supplies the parts. Its `Segmentation` cannot be used whole, since it refuses frames that
share a position and multi-frame images that have none, and needs attributes that many files lack.
"""

from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version

import highdicom
from highdicom.color import CIELabColor
from PIL import ImageColor
from pydicom import Dataset, FileMetaDataset
from pydicom.charset import python_encoding
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage, generate_uid

from dubito.exchange.dicom_seg.groups import add_frames
from dubito.exchange.dicom_seg.notes import MANUFACTURER, PARTLY_LABELLED, FrameNote, write_notes
from dubito.exchange.dicom_seg.parts import (
    LabelledFrame,
    SegLayout,
    algorithm_type,
    item,
    reference,
)
from dubito.study.records import StudyClass

_MAX_LABEL_BYTES = 64
_MAX_DESCRIPTION_CHARACTERS = 256
_ALGORITHM_TYPES = "MANUAL", "SEMIAUTOMATIC", "AUTOMATIC"


def segmentation(
    layout: SegLayout, frames: list[LabelledFrame], classes: Sequence[StudyClass], for_archive: bool
) -> Dataset:
    """Complete but for its series UID and instance number.

    A class has a segment for each way in which it was made, so a model's never passes for a
    person's. With one way, segment k is class k.
    """
    provenance = [said for frame in frames for said in frame.provenance]
    algorithms = sorted(set(map(algorithm_type, provenance)), key=_ALGORITHM_TYPES.index)
    numbers = {algorithm: way * len(classes) + 1 for way, algorithm in enumerate(algorithms)}
    seg = _general(layout, frames)
    seg.SegmentSequence = [
        _segment(numbers[algorithm] + index, study_class, algorithm, provenance)
        for algorithm in algorithms
        for index, study_class in enumerate(classes)
    ]
    _describe_content(seg, provenance, any(frame.unlabelled for frame in frames))

    stored = add_frames(seg, layout, frames, numbers)
    notes = {
        frame: FrameNote([], frame.frame, for_archive, frame.provenance, frame.unlabelled)
        for frame in frames
    }
    for number, frame in enumerate(stored):
        notes[frame].seg_frames.append(number)
    write_notes(seg, list(notes.values()))
    _choose_character_set(seg, [seg.ContentCreatorName, *(c.name for c in classes)])
    return seg


def _short(text: str, limit: int = _MAX_LABEL_BYTES) -> str:
    """Within DICOM's limit on length, and without its separator of values."""
    encoded = text.replace("\\", "/").encode()
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - 3].decode(errors="ignore") + "..."


def _general(layout: SegLayout, frames: list[LabelledFrame]) -> Dataset:
    now, first = datetime.now(), frames[0]
    sources = {frame.identity.instance_uid: reference(frame.identity) for frame in frames}
    series = item(
        SeriesInstanceUID=first.identity.series_uid,
        ReferencedInstanceSequence=list(sources.values()),
    )
    seg = item(
        SOPClassUID=SegmentationStorage,
        SOPInstanceUID=generate_uid(None),
        Modality="SEG",
        SeriesNumber=900,
        SeriesDescription="Dubito: for research, not for diagnosis",
        Manufacturer=MANUFACTURER,
        ManufacturerModelName=MANUFACTURER,
        DeviceSerialNumber="none",
        SoftwareVersions=version("dubito"),
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        ImageType=["DERIVED", "PRIMARY"],
        SegmentationType="BINARY",
        SegmentsOverlap="NO",
        Rows=layout.tile_shape[0],
        Columns=layout.tile_shape[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=0,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        LossyImageCompression="01" if layout.is_lossy else "00",
        ReferencedSeriesSequence=[series],
    )
    seg.update(first.identity.subject)
    seg.file_meta = FileMetaDataset()
    seg.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    if layout.is_slide or not first.plane:
        seg.PatientOrientation = layout.patient_orientation
    return seg


def _segment(
    number: int, study_class: StudyClass, algorithm: str, provenance: list[dict]
) -> Dataset:
    versions = {
        str(said["model_version"])
        for said in provenance
        if said["model_version"] and algorithm_type(said) == algorithm
    }
    model = highdicom.AlgorithmIdentificationSequence(
        MANUFACTURER,
        codes.DCM.ArtificialIntelligence,
        _short(f"model {', '.join(sorted(versions)) or 'unknown'}"),
    )
    segment = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=_short(study_class.name),
        segmented_property_category=codes.SCT.Tissue,
        segmented_property_type=codes.SCT.Tissue,
        algorithm_type=algorithm,
        algorithm_identification=None if algorithm == "MANUAL" else model,
        display_color=CIELabColor.from_rgb(*ImageColor.getrgb(study_class.colour)[:3]),
    )
    if segment.SegmentLabel != study_class.name:
        segment.SegmentDescription = study_class.name[:_MAX_DESCRIPTION_CHARACTERS]
    return segment


def _describe_content(seg: Dataset, provenance: list[dict], is_partial: bool) -> None:
    origins = sorted({said["origin"] for said in provenance})
    raters = ", ".join(sorted({said["rater"] for said in provenance if said["rater"]}))
    family_name = _short(raters.replace("^", " ").replace("=", " "), _MAX_LABEL_BYTES - 1)
    seg.ContentLabel = "DUBITO"
    seg.ContentDescription = _short(
        ", ".join([PARTLY_LABELLED, *origins] if is_partial else origins)
    )
    seg.ContentCreatorName = f"{family_name}^" if raters else None


def _choose_character_set(seg: Dataset, texts: list[object]) -> None:
    """The source's, where it will do, since archives compare a patient's name byte for byte."""
    words = [*map(str, texts), *(segment.SegmentLabel for segment in seg.SegmentSequence)]
    kept = seg.get("SpecificCharacterSet")
    codec = python_encoding.get(kept) if isinstance(kept, str) and "2022" not in kept else None
    try:
        "".join(words).encode(codec or "ascii")
    except UnicodeEncodeError:
        kept = None
    seg.SpecificCharacterSet = kept or "ISO_IR 192"
