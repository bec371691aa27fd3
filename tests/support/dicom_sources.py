"""Small DICOM images of each kind that a segmentation is made on. Each writer returns its files."""

import numpy as np
from pydicom import uid

from dubito.exchange.dicom_seg.parts import item
from tests.support.clinical import write_dicom

SHAPE = 21, 27
"""A frame of single bits does not end on a byte."""
SUBJECT = {
    "PatientName": "Plätzhalter^Test",
    "PatientID": "ID-40721",
    "PatientBirthDate": "19010203",
    "PatientSex": "O",
    "AccessionNumber": "ACC-5519",
    "StudyID": "STUDY-88",
    "StudyDate": "20200304",
    "StudyTime": "101112.5",
    "StudyInstanceUID": "1.2.840.77.40721",
}
OBLIQUE = [0.8, 0.6, 0, 0, 0, -1]


def _write(path, shape=SHAPE, **tags):
    pixels = np.random.default_rng(list(bytes(path))).integers(0, 255, shape, np.uint8)
    tags = {"SpecificCharacterSet": "ISO_IR 100", **SUBJECT, **tags}
    return [write_dicom(path, pixels, **tags)]


def write_series(folder):
    shared = {
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "ImageOrientationPatient": OBLIQUE,
        "PixelSpacing": [0.5, 0.75],
        "SliceThickness": 2.5,
    }
    return [
        _write(
            folder / f"slice{k}.dcm",
            ImagePositionPatient=[10 - 1.5 * k, 2 * k - 7, 30],
            InstanceNumber=k + 1,
            **shared,
        )[0]
        for k in range(4)
    ]


def write_radiograph(folder, **tags):
    kind = uid.DigitalXRayImageStorageForPresentation
    tags = {"SOPClassUID": kind, "Modality": "DX", "PatientOrientation": ["L", "F"], **tags}
    return _write(folder / "view.dcm", **tags)


def write_cine(folder):
    kind = uid.UltrasoundMultiFrameImageStorage
    return _write(folder / "cine.dcm", (3, *SHAPE), SOPClassUID=kind, Modality="US")


def write_perfusion(folder):
    """Two positions, each seen twice."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], SliceThickness=5)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=OBLIQUE)],
    )
    positions = [item(ImagePositionPatient=[-3 * k, 4 * k, 0]) for k in (0, 1, 0, 1)]
    return _write(
        folder / "perfusion.dcm",
        (4, *SHAPE),
        SOPClassUID=uid.EnhancedCTImageStorage,
        FrameOfReferenceUID=uid.generate_uid(),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[item(PlanePositionSequence=[p]) for p in positions],
    )


def write_tiled_slide(folder):
    measures = item(PixelSpacing=[0.0005, 0.0005], SliceThickness=0.004)
    origin = item(XOffsetInSlideCoordinateSystem=20, YOffsetInSlideCoordinateSystem=40)
    specimen = item(SpecimenIdentifier="BLOCK-A7", SpecimenUID=uid.generate_uid())
    return _write(
        folder / "slide" / "tiles.dcm",
        (9, 10, 10),
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        Modality="SM",
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        FrameOfReferenceUID=uid.generate_uid(),
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixRows=SHAPE[0],
        TotalPixelMatrixColumns=SHAPE[1],
        TotalPixelMatrixOriginSequence=[origin],
        ImageOrientationSlide=[0, -1, 0, -1, 0, 0],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures])],
        ContainerIdentifier="GLASS-A7",
        SpecimenDescriptionSequence=[specimen],
    )
