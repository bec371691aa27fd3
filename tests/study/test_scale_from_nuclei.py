"""Images with no scale, or a wrong one, are worked on at the scale that their nuclei suggest."""

import csv

import cv2
import numpy as np
import pytest
import tifffile

import dubito as api
from dubito.exchange.imports.add_images import add_images
from dubito.quantify.sizes import NuclearSize
from dubito.service.create import create_study
from dubito.study.catalogue.cameras import SAMPLED_ONE_IN, SETTLED_AFTER
from dubito.study.catalogue.scales import ScaleChooser
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.support.clinical import write_slide
from tests.support.nuclei import COUNT, nuclei
from tests.support.synthetic import save


def with_scale(path, pixels, mpp):
    tifffile.imwrite(path, pixels, ome=True, metadata={"PhysicalSizeX": mpp, "PhysicalSizeY": mpp})
    return path


def added(folder, paths, preset="nuclei"):
    with create_study(folder / "study", [], Settings(), preset_named(preset)) as study:
        report = add_images(study, paths)
        return report, [image.scale for image in study.catalogue.images()]


@pytest.mark.parametrize(
    ("diameter", "glowing", "downsamples"),
    [
        (6, False, {0.5}),
        (14, False, {1}),
        (34, False, {2}),
        (70, False, {4}),
        (28, True, {1}),
        (90, True, {2, 3}),
    ],
)
def test_nuclei_of_any_size_are_counted(diameter, glowing, downsamples):
    result = api.load_model("starter").predict(nuclei(diameter, glowing))
    assert result.downsample in downsamples
    assert result.object_count == pytest.approx(COUNT, abs=2)


def test_fluorescence_is_measured_in_its_nuclear_channel():
    large = nuclei(80, glowing=True)
    small = np.tile(nuclei(20, glowing=True), (4, 4))
    model, stains = api.load_model("starter"), np.dstack([small, large]).astype(np.uint16)
    assert [model.predict(stains, channel=k).downsample for k in (1, 2)] == [1, 2]


def test_glass_and_a_lone_nucleus_get_no_estimate(tmp_path):
    glass = np.random.default_rng(0).normal((235, 230, 240), 2, (300, 300, 3)).astype(np.uint8)
    lone = cv2.circle(glass.copy(), (150, 150), 25, (80, 50, 130), -1)
    pictures = {"glass": glass, "lone": lone, "tiny": glass[:3, :200]}
    _, scales = added(tmp_path, [save(tmp_path / f"{k}.png", v) for k, v in pictures.items()])
    assert [(s.downsample, s.nuclear_diameter) for s in scales] == [(1, None)] * 3


def test_only_studies_of_nuclei_go_by_them(tmp_path):
    _, (scale,) = added(tmp_path, [save(tmp_path / "a.png", nuclei(35))], "tissue")
    assert (scale.downsample, scale.nuclear_diameter) == (1, None)


def test_a_stated_scale_stands_unless_nuclei_cannot_be_that_size(tmp_path):
    stated = 0.5, 0.25, 0.00025, 0.06, 3.45, 25400 / 300
    paths = [with_scale(tmp_path / f"{k}.tif", nuclei(35), mpp) for k, mpp in enumerate(stated)]
    report, scales = added(tmp_path, paths)
    assert [s.mpp for s in scales] == [0.5, 0.25, None, None, None, None]
    assert [s.downsample for s in scales] == [1, 2, 2, 2, 2, 2]
    assert [s.rejected_mpp for s in scales[2:]] == pytest.approx(stated[2:])
    assert report.scales.rejected == [path.name for path in paths[2:]]
    with pytest.warns(UserWarning, match="scale of 0.00025 µm per pixel is not used"):
        assert api.load_model("starter").predict(paths[2]).downsample == 2


def test_a_slide_is_measured_on_its_tissue(tmp_path):
    pixels = np.full((2048, 2048, 3), 240, np.uint8)
    tissue = np.tile(nuclei(35), (2, 2, 1))
    pixels[-len(tissue) :, : len(tissue)] = tissue
    report, (scale,) = added(tmp_path, [write_slide(tmp_path / "a.svs", pixels, mpp=None)])
    assert (scale.downsample, scale.mpp, report.uncalibrated_slides) == (2, None, 0)


def test_the_commands_say_what_they_did_and_a_typed_scale_wins(dubito, tmp_path):
    study, picture = tmp_path / "study", save(tmp_path / "a.png", nuclei(52))
    dubito("new", study, "--preset", "nuclei")
    dubito("save-model", study, "--out", tmp_path / "m")
    dubito("new", tmp_path / "next", "--from", tmp_path / "m.dubito-model")
    assert "resized copy of “a.png”" in dubito("add", tmp_path / "next", picture).out
    assert "resized copy" in dubito("predict", study, picture, "--out", tmp_path / "out").out
    result = api.load_model(tmp_path / "m.dubito-model").predict(picture)
    with (tmp_path / "out" / "predictions.csv").open(encoding="utf-8-sig") as table:
        assert float(next(csv.DictReader(table))["dhc"]) == pytest.approx(result.dhc, abs=1e-5)
    assert result.downsample == 3
    assert "looks wrong" in dubito("scale", tmp_path / "next", 0.05).out
    with api.open_study(tmp_path / "next") as session:
        (image,) = session.study.catalogue.images()
    assert (image.mpp_x, image.downsample) == (0.05, 10)
    assert "looks wrong" not in dubito("scale", tmp_path / "next", 0.17, picture).out
    with pytest.warns(UserWarning, match="looks wrong"):
        assert api.load_model("starter").predict(picture, mpp=0.05).downsample == 10


def test_another_nuclear_channel_gives_another_estimate(dubito, tmp_path):
    planes = np.tile(nuclei(20, glowing=True), (4, 4)), nuclei(80, glowing=True)
    stains = np.stack([np.squeeze(plane) for plane in planes]).astype(np.uint16)
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stains, metadata={"axes": "CYX"})
    dubito("new", study := tmp_path / "study", "--preset", "nuclei", "--channel", 1)
    dubito("add", study, path)
    dubito("channel", study, 2)
    with api.open_study(study) as session:
        (image,) = session.study.catalogue.images()
    assert image.downsample == 2 and image.nuclear_diameter == pytest.approx(80, rel=0.2)


def test_cells_are_not_measured_by_a_scale_that_was_rejected(dubito, tmp_path):
    stains = np.stack([np.squeeze(nuclei(20, glowing=True))] * 2).astype(np.uint16)
    said = {"axes": "CYX", "PhysicalSizeX": 10, "PhysicalSizeY": 10}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", stains, metadata=said)
    dubito("predict", "starter", path, "--out", out := tmp_path / "out")
    objects = tifffile.imread(next((out / "objects").glob("*.tif")))
    unscaled = api.measure_cells(np.moveaxis(stains, 0, 2), objects)
    with (out / "cells.csv").open(encoding="utf-8-sig") as table:
        means = [float(row["Cell: Channel 1 mean"]) for row in csv.DictReader(table)]
    assert means == pytest.approx(unscaled["Cell: Channel 1 mean"], rel=1e-5)
    assert means == pytest.approx(
        api.measure_cells(path, objects)["Cell: Channel 1 mean"], rel=1e-5
    )


def chosen(diameters):
    """The downsamples of one camera's images, and how many of them were measured."""
    source, measured = api.open_image(np.zeros((8, 8), np.uint8)), []

    def measure(*_):
        measured.append(diameter)
        return NuclearSize(diameter, count=40, certainty=0.7, is_stained=True)

    chooser, downsamples = ScaleChooser(Settings(scales_by_nuclei=True), measure), []
    for diameter in diameters:  # noqa: B007
        downsamples.append(chooser.choose(source, 0.5).downsample)
    return downsamples, len(measured)


def test_a_camera_keeps_one_scale_for_each_objective():
    assert chosen([56, 65, 18, 59, 68, 23, 26, 62])[0] == [3, 3, 1, 3, 3, 1, 1, 3]


def test_a_long_run_at_one_magnification_is_sampled_until_it_changes():
    downsamples, measured = chosen([36] * 1000 + [18] * 100)
    assert measured < SETTLED_AFTER + 1000 / SAMPLED_ONE_IN + 100
    assert set(downsamples[:1000]) == {2} and set(downsamples[1000 + SAMPLED_ONE_IN :]) == {1}
    assert chosen([36, 36, 36, 18] * 100) == ([2, 2, 2, 1] * 100, 400)
