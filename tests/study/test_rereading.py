"""Each study is given the values that format 2 stored, and is then brought up to date."""

import numpy as np
import pytest
import tifffile
from pydicom import uid
from sqlalchemy import delete, select, update

from dubito.scoring.field_detector import count_slides
from dubito.study.db import schema
from dubito.study.db.rereading import reread_images
from dubito.study.vocabulary import Outcome
from tests.support.clinical import stained, write_dicom
from tests.support.ki67 import census_of, ki67_study, section
from tests.support.pixel_formats import dicom_slide, encode
from tests.support.synthetic import label

GREY = np.zeros((32, 32), np.uint16)


def reread(study, *statements):
    with study.database.writing() as connection:
        for statement in statements:
            connection.execute(statement)
        reread_images(connection, study.folder)


def stored_as(image_id, **values):
    return update(schema.images).where(schema.images.c.id == image_id).values(values)


def test_misread_scales_are_corrected_and_typed_ones_stay(empty_study, tmp_path):
    tags = {"ImagerPixelSpacing": [0.1, 0.1], "EstimatedRadiographicMagnificationFactor": 2}
    paths = [write_dicom(tmp_path / name, GREY, **tags) for name in "ab"]
    units = {"unit": "um", "yunit": "nm"}
    tifffile.imwrite(tmp_path / "c", GREY, imagej=True, resolution=(2, 0.002), metadata=units)
    empty_study.catalogue.add([*paths, tmp_path / "c"])
    reread(
        empty_study,
        stored_as(1, mpp_x=100, mpp_y=100),
        stored_as(2, mpp_x=70, mpp_y=70),
        stored_as(3, mpp_y=500),
    )
    assert [i.mpp_y for i in empty_study.catalogue.images()] == pytest.approx([50, 70, 0.5])


def test_only_counts_of_misread_pictures_are_made_again(tmp_path):
    rgb = section("low").pixels[:128, :128]
    margined = np.pad(rgb, ((0, 0), (0, 50), (0, 0)), constant_values=255)
    kinds = (rgb, "8"), (rgb, "16"), (margined, "8")
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([encode(tmp_path / f"{k}", *kinds[k], "planar") for k in range(3)])
        count_slides(study)
        for slide_id in (1, 2, 3):
            census_of(study, slide_id)
        reread(study)
        assert list(study.detections.stamps()) == [1]
        assert [study.slides.get(k).stains is None for k in (1, 2, 3)] == [False, True, True]


@pytest.mark.parametrize(("depths", "keeps"), [(["16", "12"], False), (["16", "8"], True)])
def test_a_model_that_knows_only_deep_colour_keeps_its_level(tmp_path, depths, keeps):
    rgb = stained((64, 64))[0]
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([encode(tmp_path / depth, rgb, depth, "planar") for depth in depths])
        for item_id in (1, 2):
            label(study, item_id, np.zeros((64, 64), np.int16))
        reread(study, update(schema.versions).values(outcome=Outcome.PROMOTED))
        with study.database.reading() as connection:
            config = connection.scalar(select(schema.versions.c.recipe))
    assert config["preparation"]["keep_colours"] is keeps


def test_the_half_of_a_slide_that_was_blank_gets_its_fields(empty_study, tmp_path):
    layers = stained((1024, 1024))[0][None, None]
    tags = {"ConcatenationUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()}
    for first in (0, 2):
        tags |= {"ConcatenationFrameOffsetNumber": first, "InConcatenationNumber": first // 2 + 1}
        path = dicom_slide(tmp_path / f"{first}", layers, slice(first, first + 2), 512, **tags)
    empty_study.catalogue.add([path])
    reread(empty_study, delete(schema.items).where(schema.items.c.y > 0))
    assert len(empty_study.items.of_image(1)) == 4


def test_an_image_that_is_read_at_another_size_says_what_to_do(tmp_path):
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([encode(tmp_path / "a", stained((64, 64))[0], "8", "ome")])
        count_slides(study)
        reread(study, stored_as(1, width=20))
        (problem,) = count_slides(study)
        assert "add it again" in problem.reason and not study.detections.stamps()
