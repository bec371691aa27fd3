"""A picture that may show a patient's name is not opened as the specimen, or is marked."""

import cv2
import numpy as np
import pytest
import tifffile
from pydicom import uid

from dubito.images.files import open_image
from tests.support.clinical import stained, write_dicom
from tests.support.synthetic import blobs

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ConversionType": "WSD"}
TISSUE = stained((256, 256))[0]
SCALED = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}


@pytest.mark.parametrize(
    ("tags", "is_suspected"),
    [
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, True),
        (CAPTURE | {"ImageType": ["DERIVED", "SECONDARY"]}, True),
        (CAPTURE | {"Modality": "MG", "ConversionType": "DF"}, True),
        (CAPTURE | {"Modality": ""}, True),
        ({"Modality": "XA"}, True),
        ({"Modality": "", "SOPClassUID": uid.UltrasoundImageStorage}, True),
        (CAPTURE | {"Modality": "CR"}, False),
        (CAPTURE | {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}, False),
        (CAPTURE | {"ConversionType": "DF", "BurnedInAnnotation": "NO"}, False),
        ({"ImageType": ["DERIVED", "SECONDARY"], "SeriesDescription": "Low dose"}, False),
    ],
)
def test_a_captured_screen_or_film_is_suspected(empty_study, tmp_path, tags, is_suspected):
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", blobs(0)[0], **tags)])
    assert len(empty_study.catalogue.captions.suspected()) == is_suspected


def written(side, ink=(20, 20, 20)):
    label = np.full((side, side, 3), (240, 230, 170), np.uint8)
    return cv2.putText(label, "A-1234", (10, side // 2), 0, side / 200, ink, 3)


def opened(path, *pictures):
    is_ome = pictures[0][1] is not None
    with tifffile.TiffWriter(path, ome=is_ome) as file:
        for pixels, said in pictures:
            file.write(pixels, metadata=said and dict(said))
    source = open_image(path)
    is_tissue = source.info.frames == 1 and np.array_equal(
        source.read(0, source.info.bounds), TISSUE
    )
    return is_tissue, source.info.burned_in


@pytest.mark.parametrize("said", [None, {}, SCALED])
def test_a_label_is_passed_over_or_its_image_is_marked(tmp_path, said):
    path, tissue = tmp_path / "a.tif", (TISSUE, said)
    unlike_any_label = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    assert opened(path, (written(200), said), tissue) == (True, False)
    assert opened(path, (written(600), said), tissue) == (True, True)
    assert opened(path, tissue, (written(256), said))[1]
    assert opened(path, (unlike_any_label, said), tissue)[1]
    assert opened(path, tissue, (TISSUE[::4, ::4], said)) == (True, False)


@pytest.mark.parametrize("name", ["Label Area", "Étiquette", "Image1"])
def test_a_label_is_known_by_its_name_or_its_lack_of_a_scale(tmp_path, name):
    said = SCALED if name == "Image1" else {}
    pictures = (255 - TISSUE, {"Name": name}), (TISSUE, said)
    assert opened(tmp_path / "a.tif", *pictures) == (True, False)


@pytest.mark.parametrize("ink", [(20, 30, 160), (200, 20, 20), (90, 90, 90)])
@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(16), np.uint16(257)])
def test_a_label_is_known_in_any_ink_and_at_any_depth(tmp_path, ink, gain):
    path, tissue = tmp_path / "a.tif", (TISSUE, None)
    assert opened(path, (written(200, ink) * gain, None), tissue) == (True, False)
    grey_pages = written(256, ink)[..., 1] * gain, TISSUE[..., 1] * gain
    assert opened(path, *((page, None) for page in grey_pages))[1]


def test_a_few_colour_pages_that_only_follow_one_another_are_suspected(tmp_path):
    assert opened(tmp_path / "a.tif", (255 - written(256), None), (TISSUE, None))[1]
    tifffile.imwrite(tmp_path / "b.tif", np.stack([TISSUE] * 2), metadata={"axes": "ZYXS"})
    assert not open_image(tmp_path / "b.tif").info.burned_in
