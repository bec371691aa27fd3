"""DICOM SEGs of other programs, here made by highdicom."""

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from dubito.errors import UnreadableFileError
from dubito.exchange.dicom_seg.planes import plane_of
from dubito.exchange.dicom_seg.reading import read_dicom_seg, source_uid_of
from tests.support.dicom_sources import SHAPE, write_series, write_tiled_slide

NUMBERS = np.random.default_rng(0).integers(0, 3, (4, *SHAPE), np.uint8)


@pytest.fixture
def series(empty_study, tmp_path):
    return by_uid(empty_study, write_series(tmp_path))


def by_uid(study, paths):
    study.catalogue.add(paths)
    return {source_uid_of(image): image for image in study.catalogue.images()}


def foreign(images, pixels, kind="BINARY", **options):
    sources = [pydicom.dcmread(image.path) for image in images.values()]
    for source in sources:
        source.PositionReferenceIndicator = source.ReferringPhysicianName = None
    model = highdicom.AlgorithmIdentificationSequence("net", codes.DCM.ArtificialIntelligence, "1")
    tissue = codes.SCT.Tissue
    segments = [
        highdicom.seg.SegmentDescription(1, "liver", tissue, tissue, "MANUAL"),
        highdicom.seg.SegmentDescription(2, "lesion", tissue, tissue, "AUTOMATIC", model),
    ]
    made_by = uid.generate_uid(), 1, uid.generate_uid(), 1, "other", "other", "1", "1"
    return highdicom.seg.Segmentation(sources, pixels, kind, segments, *made_by, **options)


def read(seg, images, tmp_path):
    seg.save_as(tmp_path / "seg.dcm")
    frames = {frame.source_uid: frame for frame in read_dicom_seg(tmp_path / "seg.dcm", images)}
    return np.stack([frames[key].numbers for key in images])


def regridded(images, pixels, corner=(0, 0), turn=((1, 0), (0, 1)), lift=0.0):
    """Starts at the source's row and column `corner`, and steps as the columns of `turn` say."""
    planes = [plane_of(pydicom.dcmread(image.path)) for image in images.values()]
    steps = planes[0].steps @ turn
    spacing = np.linalg.norm(steps, axis=0)
    down, across = (steps / spacing).T
    starts = [plane.position + plane.steps @ corner + lift * plane.normal for plane in planes]
    return foreign(
        images,
        np.ascontiguousarray(pixels),
        plane_positions=[highdicom.PlanePositionSequence("PATIENT", list(s)) for s in starts],
        plane_orientation=highdicom.PlaneOrientationSequence("PATIENT", [*across, *down]),
        pixel_measures=highdicom.PixelMeasuresSequence(list(spacing), 2.5),
    )


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", uid.ImplicitVRLittleEndian),
        ("LABELMAP", uid.ExplicitVRLittleEndian),
        ("LABELMAP", uid.RLELossless),
        ("FRACTIONAL", uid.JPEGLSLossless),
    ],
)
def test_each_encoding_gives_the_same_label(series, tmp_path, kind, syntax):
    seg = foreign(series, NUMBERS, kind, transfer_syntax_uid=syntax)
    assert np.array_equal(read(seg, series, tmp_path), NUMBERS)
    frame = read_dicom_seg(tmp_path / "seg.dcm")[0]
    assert (frame.names, frame.provenance) == ({1: "liver", 2: "lesion"}, [])
    assert frame.is_automatic and frame.numbers.dtype == np.int32


@pytest.mark.parametrize("organization", ["TILED_FULL", "TILED_SPARSE"])
@pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
def test_a_slide_s_tiles_are_put_together(empty_study, tmp_path, kind, organization):
    slide = by_uid(empty_study, write_tiled_slide(tmp_path))
    options = {"dimension_organization_type": organization, "omit_empty_frames": False}
    seg = foreign(slide, NUMBERS[:1], kind, tile_pixel_array=True, tile_size=(8, 6), **options)
    assert np.array_equal(read(seg, slide, tmp_path), NUMBERS[:1])


@pytest.mark.parametrize(
    ("pixels", "corner", "turn"),
    [
        (NUMBERS[:, ::-1], (SHAPE[0] - 1, 0), ((-1, 0), (0, 1))),
        (NUMBERS.transpose(0, 2, 1), (0, 0), ((0, 1), (1, 0))),
        (np.rot90(NUMBERS, axes=(1, 2)), (0, SHAPE[1] - 1), ((0, 1), (-1, 0))),
    ],
)
def test_a_mirrored_or_turned_mask_lands_on_its_pixels(series, tmp_path, pixels, corner, turn):
    assert np.array_equal(read(regridded(series, pixels, corner, turn), series, tmp_path), NUMBERS)
    with pytest.raises(UnreadableFileError):
        read_dicom_seg(tmp_path / "seg.dcm")


def test_a_cropped_mask_lands_on_its_pixels(series, tmp_path):
    expected = np.zeros_like(NUMBERS)
    expected[:, 3:9, 5:20] = NUMBERS[:, 3:9, 5:20]
    seg = regridded(series, NUMBERS[:, 3:9, 5:20], (3, 5))
    assert np.array_equal(read(seg, series, tmp_path), expected)


@pytest.mark.parametrize(
    "grid", [{"corner": (0.5, 0)}, {"turn": ((2, 0), (0, 2))}, {"lift": 1.0}], ids=str
)
def test_another_grid_is_refused(series, tmp_path, grid):
    with pytest.raises(UnreadableFileError, match="do not lie on"):
        read(regridded(series, NUMBERS, **grid), series, tmp_path)


def test_a_segment_within_another_wins_and_other_overlaps_are_refused(series, tmp_path):
    nested = np.stack([NUMBERS > 0, NUMBERS == 2], axis=-1)
    assert np.array_equal(read(foreign(series, nested), series, tmp_path), NUMBERS)
    nested[:, 0, :, 1] = True
    with pytest.raises(UnreadableFileError, match="“liver” and “lesion” overlap"):
        read(foreign(series, nested), series, tmp_path)


def test_probabilities_and_damage_are_refused(series, tmp_path):
    soft = np.stack([NUMBERS / 4, NUMBERS / 4], axis=-1)
    with pytest.raises(UnreadableFileError, match="probabilities"):
        read(foreign(series, soft, "FRACTIONAL"), series, tmp_path)
    short = foreign(series, NUMBERS)
    short.PixelData = short.PixelData[:-20]
    with pytest.raises(UnreadableFileError, match="damaged"):
        read(short, series, tmp_path)


def test_a_real_segmentation_finds_its_slice(empty_study, shared_data):
    folder = shared_data / "formats" / "dicom"
    images = by_uid(empty_study, [folder / "ct-signed-rescale.dcm"])
    (frame,) = read_dicom_seg(folder / "seg-of-ct-signed-rescale.dcm", images)
    stored = pydicom.dcmread(folder / "seg-of-ct-signed-rescale.dcm").pixel_array
    assert frame.source_uid in images and np.array_equal(frame.numbers, stored)
