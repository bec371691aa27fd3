import numpy as np
import pytest
import tifffile

from dubito.images.display import render, usual_window
from dubito.images.files import open_image
from dubito.images.readers import tiff
from dubito.images.readers.packed import write_packed
from tests.support.clinical import write_dicom
from tests.support.pixel_formats import item

RAMP = np.tile(np.arange(256, dtype=np.uint16), (8, 1))
FACTOR = {"EstimatedRadiographicMagnificationFactor": 1.5}


def with_its_pack(path):
    write_packed(open_image(path), path.with_name("packed"), lambda: None)
    return open_image(path), open_image(path.with_name("packed"))


@pytest.mark.parametrize(
    ("tags", "mpp"),
    [
        (FACTOR, 200),
        (FACTOR | {"PixelSpacing": [0.3, 0.3]}, 200),
        (FACTOR | {"PixelSpacing": [0.25, 0.25]}, 250),
        (FACTOR | {"PixelSpacing": [0.3, 0.3], "PixelSpacingCalibrationType": "FIDUCIAL"}, 300),
        ({"DistanceSourceToDetector": 1200, "DistanceSourceToPatient": 800}, 200),
        ({"EstimatedRadiographicMagnificationFactor": 0}, 300),
    ],
)
def test_sizes_are_those_in_the_patient(tmp_path, tags, mpp):
    path = write_dicom(tmp_path / "a", RAMP, Modality="DX", ImagerPixelSpacing=[0.3, 0.3], **tags)
    assert open_image(path).info.mpp == pytest.approx(mpp)


@pytest.mark.parametrize(
    ("units", "resolution"),
    [
        ({"unit": "mm", "yunit": "nm"}, (2000, 0.002)),
        ({"unit": "micron", "yunit": "mm"}, (2, 2000)),
    ],
)
def test_each_axis_of_an_imagej_file_has_its_own_unit(tmp_path, units, resolution):
    tifffile.imwrite(tmp_path / "a.tif", RAMP, imagej=True, resolution=resolution, metadata=units)
    info = open_image(tmp_path / "a.tif").info
    assert (info.mpp_x, info.mpp_y) == pytest.approx((0.5, 0.5))


@pytest.mark.parametrize(
    ("stated", "kind", "factor"), [(8, "u1", 1), (8, "u2", 1), (16, "u2", 4), (8, "u2", 257)]
)
def test_a_voi_table_spans_black_to_white_whatever_depth_it_states(tmp_path, stated, kind, factor):
    table = item()
    table.add_new("LUTDescriptor", "US", [256, 0, stated])
    table.add_new("LUTData", "OW", (RAMP[0] * factor).astype(kind).tobytes())
    source = open_image(write_dicom(tmp_path / "a", RAMP, VOILUTSequence=[table]))
    np.testing.assert_allclose(render(source, 0, source.info.bounds)[..., 0], RAMP, atol=1)


def test_each_frame_has_its_own_window(tmp_path):
    levels = 100, 30, 200
    groups = [item(FrameVOILUTSequence=[item(WindowCenter=k, WindowWidth=50)]) for k in levels]
    path = write_dicom(
        tmp_path / "a", np.stack([RAMP] * 3), PerFrameFunctionalGroupsSequence=groups
    )
    for source in with_its_pack(path):
        assert tuple(usual_window(source, frame).level for frame in range(3)) == levels


@pytest.mark.parametrize(("modality", "fill", "is_stated"), [("CT", -2000, 0), ("MR", 30000, 1)])
def test_padding_is_left_out_of_the_automatic_window(tmp_path, modality, fill, is_stated):
    stored = np.random.default_rng(0).integers(1000, 1100, (601, 601), np.int16)
    stored[np.hypot(*np.indices(stored.shape) - 300) > 290] = fill
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1024, "Modality": modality}
    tags |= {"PixelPaddingValue": fill} if is_stated else {}
    for source in with_its_pack(write_dicom(tmp_path / "a", stored, **tags)):
        window = usual_window(source, 0)
        assert (window.low, window.high) == pytest.approx((-24, 75), abs=1)


@pytest.mark.parametrize("whole_bytes", [0, 10**8])
@pytest.mark.parametrize("fill", [np.nan, np.inf])
def test_what_is_not_a_number_is_left_out(tmp_path, monkeypatch, whole_bytes, fill):
    monkeypatch.setattr(tiff, "DECODE_WHOLE_BYTES", whole_bytes)
    values = np.random.default_rng(0).uniform(500, 510, (700, 600)).astype(np.float32)
    values[::7, ::3] = values[:101] = fill
    tifffile.imwrite(tmp_path / "a.tif", values)
    for source in with_its_pack(tmp_path / "a.tif"):
        window = usual_window(source, 0)
        assert (window.low, window.high) == pytest.approx((500, 510), abs=0.1)
        assert source.statistics(0).spread < 4
