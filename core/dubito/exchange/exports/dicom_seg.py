"""DICOM segmentations, which refer to their source image and carry no patient's name or id."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from itertools import groupby

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.exports.pieces import PREDICTED, Piece, Provenance, Writer
from dubito.exchange.exports.rasters import WHOLE_UP_TO_PIXELS, is_written_whole
from dubito.exchange.names import frame_stem
from dubito.images import dicom_tags
from dubito.images.dicom import read_header
from dubito.images.dicom_slide import finest_level, is_slide
from dubito.images.files import first_bytes, is_dicom
from dubito.study.records import StoredImage, StudyClass
from dubito.study.vocabulary import Origin

_COPIED = (
    *("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "Modality"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "ImageType", "LossyImageCompression"),
    *("FrameOfReferenceUID", "PixelSpacing", "SliceThickness", "SpacingBetweenSlices"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PatientOrientation"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
    *("DimensionOrganizationType", "ImageOrientationSlide", "OpticalPathSequence"),
    *("TotalPixelMatrixRows", "TotalPixelMatrixColumns", "TotalPixelMatrixOriginSequence"),
    *("TotalPixelMatrixFocalPlanes", "NumberOfOpticalPaths"),
)
"""Only these reach the library, so nothing else about the patient can reach the file."""
_LEFT_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"),
    *("StudyDate", "StudyTime", "ReferringPhysicianName", "PositionReferenceIndicator"),
)
_LONGEST_TEXT = 63
_UNFIT = "Its header lacks what a DICOM SEG must refer to. Use another format."


class DicomSegWriter(Writer):
    def names(self, stem: str) -> list[str]:
        return [f"{stem}_seg.dcm"]

    def write(
        self, image: StoredImage, stem: str, pieces: Iterable[Piece]
    ) -> Iterator[tuple[Piece, str]]:
        """A source that says where it lies gets one file. Any other gets one for each frame."""
        with explained_failures():
            source = _anonymous_source(image)
        placed = "FrameOfReferenceUID" in source
        ids = [0, *(study_class.id for study_class in self.classes)]
        for frame, group in groupby(pieces, lambda piece: 0 if placed else piece.frame):
            name = f"{stem if placed else frame_stem(stem, frame, image.frames)}_seg.dcm"
            numbers = np.zeros(
                (image.frames if placed else 1, *image.bounds.shape), np.min_scalar_type(len(ids))
            )
            sources = []
            for piece in group:
                piece.paste(np.searchsorted(ids, piece.class_ids), numbers[piece.frame - frame])
                sources.append(piece.provenance)
                yield piece, name
            try:
                seg = _segmentation(
                    source if placed else _as_one_picture(source), numbers, self.classes, sources
                )
            except (AttributeError, KeyError, ValueError, TypeError) as error:
                raise UnreadableFileError(f"{_UNFIT} ({error})") from error
            if not placed:
                _refer_to(seg, source, frame if image.frames > 1 else None)
            seg.save_as(self.folder / name)


def _as_one_picture(source: Dataset) -> Dataset:
    """The library takes a source with no place in space only if it is a single, plain picture."""
    picture = Dataset()
    picture.update(
        {element.tag: element for element in source if "Sequence" not in element.keyword}
    )
    del picture.SOPClassUID
    picture.pop("NumberOfFrames", None)
    picture.file_meta, picture.SOPClassUID = source.file_meta, SecondaryCaptureImageStorage
    return picture


def _refer_to(seg: Dataset, source: Dataset, frame: int | None) -> None:
    """Point the references to the stand-in at the real source."""
    for element in seg.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = source.SOPClassUID
        elif element.keyword == "SourceImageSequence" and frame is not None:
            element.value[0].ReferencedFrameNumber = frame + 1


def _anonymous_source(image: StoredImage) -> Dataset:
    if not is_dicom(first_bytes(image.path)):
        raise UnreadableFileError("It is not DICOM, so it has no DICOM SEG. Use another format.")
    if not is_written_whole(image.bounds):
        raise UnreadableFileError(
            f"DICOM SEG is written for up to {WHOLE_UP_TO_PIXELS // 10**6} megapixels. Use GeoJSON."
        )
    header = read_header(image.path)
    header = finest_level(image.path, header) if is_slide(header) else header
    source = Dataset()
    source.file_meta = header.file_meta
    for keyword in _COPIED:
        if header.get(keyword) not in (None, ""):
            source[keyword] = header[keyword]
    for keyword in _LEFT_EMPTY:
        setattr(source, keyword, "")
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        source.setdefault(keyword, highdicom.UID())
    if _has_place(source):
        source.setdefault(
            "FrameOfReferenceUID", generate_uid(entropy_srcs=[source.SeriesInstanceUID])
        )
        source.setdefault("SliceThickness", 1)
    elif is_slide(header):
        raise UnreadableFileError(_UNFIT)
    else:
        source.pop("FrameOfReferenceUID", None)
    if is_slide(header):
        source.ContainerIdentifier = "UNKNOWN"
    return source


def _has_place(source: Dataset) -> bool:
    if is_slide(source):
        return "ImageOrientationSlide" in source and "FrameOfReferenceUID" in source
    if source.get("NumberOfFrames", 1) > 1 and "PerFrameFunctionalGroupsSequence" not in source:
        return False
    return all(
        keyword in dicom_tags.group(source, 0, sequence)
        for keyword, sequence in (
            ("ImagePositionPatient", "PlanePositionSequence"),
            ("ImageOrientationPatient", "PlaneOrientationSequence"),
            ("PixelSpacing", "PixelMeasuresSequence"),
        )
    )


def _segmentation(
    source: Dataset, numbers: np.ndarray, classes: Sequence[StudyClass], sources: list[Provenance]
) -> Dataset:
    origins = sorted({said.origin for said in sources})
    versions = ", ".join(map(str, sorted({s.model_version for s in sources if s.model_version})))
    raters = ", ".join(sorted({said.rater for said in sources if said.rater}))
    kind = (
        "AUTOMATIC"
        if set(origins) <= {PREDICTED, Origin.MODEL}
        else "SEMIAUTOMATIC"
        if versions
        else "MANUAL"
    )
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "Dubito", codes.DCM.ArtificialIntelligence, _short(f"model {versions}")
    )
    described = [
        highdicom.seg.SegmentDescription(
            number,
            _short(study_class.name),
            codes.SCT.Tissue,
            codes.SCT.Tissue,
            kind,
            algorithm if versions else None,
        )
        for number, study_class in enumerate(classes, 1)
    ]
    partial = ", partly labelled" * any(not said.complete for said in sources)
    return highdicom.seg.Segmentation(
        [source],
        numbers,
        "BINARY",
        described,
        series_instance_uid=highdicom.UID(),
        series_number=900,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="Dubito",
        manufacturer_model_name="Dubito",
        software_versions=version("dubito"),
        device_serial_number="none",
        content_description=_short(", ".join(origins) + partial),
        content_creator_name=f"{_short(raters)}^" if raters else None,
        transfer_syntax_uid=ExplicitVRLittleEndian,
        tile_pixel_array="TotalPixelMatrixColumns" in source,
        specific_character_set="ISO_IR 192",
        series_description="Dubito: for research, not for diagnosis",
    )


def _short(text: str) -> str:
    """Within DICOM's limit, and without its separator of values."""
    return text.replace("\\", "/").encode()[:_LONGEST_TEXT].decode(errors="ignore")
