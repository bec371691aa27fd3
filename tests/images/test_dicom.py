import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from dubito.errors import UnreadableFileError
from dubito.images.display import render
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.models.segmentation.preprocessing import normalise
from tests.support.clinical import write_dicom

STORED = np.random.default_rng(0).integers(0, 4000, (40, 48), np.uint16)


def values(path, frame=0):
    source = open_image(path)
    return source.read(frame, source.info.bounds)[..., 0]


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_rescale_then_window_then_one_inversion(tmp_path, function, photometric):
    inverts = photometric == "MONOCHROME1"
    path = write_dicom(
        tmp_path / "noname",
        STORED,
        photometric,
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=[2500, 1],
        WindowWidth=[3000, 2],
        VOILUTFunction=function,
        PresentationLUTShape="INVERSE" if inverts else "IDENTITY",
    )
    header = pydicom.dcmread(path)
    windowed = apply_voi_lut(apply_modality_lut(STORED, header), header)
    expected = 255 * (windowed + 1000) / (2 * 65535)
    source = open_image(path)
    assert np.array_equal(values(path), 2.0 * STORED - 1000)
    np.testing.assert_allclose(
        render(source, 0, source.info.bounds)[..., 0],
        255 - expected if inverts else expected,
        atol=0.6,
    )


def test_the_model_sees_both_polarities_alike(tmp_path):
    seen = []
    for photometric, stored in (("MONOCHROME2", STORED), ("MONOCHROME1", 4095 - STORED)):
        image = ScaledImage(
            open_image(write_dicom(tmp_path / photometric, stored, photometric, Modality="DX"))
        )
        seen.append(normalise(image.read(image.bounds), image.normalisation(), 3))
    np.testing.assert_allclose(*seen, atol=1e-4)


@pytest.mark.parametrize(
    ("tags", "mpp"),
    [
        ({"PixelSpacing": [0.2, 0.1]}, (100, 200)),
        ({"PixelSpacing": [0, 0]}, (None, None)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.15, 0.15]}, (150, 150)),
        ({"PixelSpacing": None}, (None, None)),
    ],
)
def test_spacing_is_millimetres_and_y_first(tmp_path, tags, mpp):
    info = open_image(write_dicom(tmp_path / "a.dcm", STORED, **tags)).info
    assert (info.mpp_x, info.mpp_y) == mpp


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (
            uid.JPEG2000Lossless,
            lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True),
        ),
        (uid.RLELossless, None),
        (uid.DeflatedExplicitVRLittleEndian, None),
    ],
)
def test_lossless_compressions_give_each_frame_back(tmp_path, syntax, encode):
    frames = np.stack([STORED, STORED[::-1], STORED // 2])
    image = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", frames))
    if syntax == uid.RLELossless:
        image.compress(syntax)
    elif encode:
        image.PixelData = encapsulate([bytes(encode(frame)) for frame in frames])
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(tmp_path / "b.dcm")
    assert np.array_equal([values(tmp_path / "b.dcm", k) for k in range(3)], frames)


def test_a_file_with_no_preamble(tmp_path):
    image = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", STORED))
    image.preamble, image.file_meta = None, pydicom.FileMetaDataset()
    image.save_as(tmp_path / "IM0001")
    assert np.array_equal(values(tmp_path / "IM0001"), STORED)


def test_a_cut_file_and_an_absurd_size_are_refused(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", np.stack([STORED] * 3))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnreadableFileError, match="incomplete"):
        open_image(path)
    with pytest.raises(UnreadableFileError, match="too large"):
        open_image(write_dicom(tmp_path / "b.dcm", STORED, Rows=60000, Columns=60000))
