"""The nuclear channel and the measurements of cells, through the API and the commands."""

import csv
import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import tifffile
from skimage.measure import regionprops
from skimage.segmentation import expand_labels

import dubito as api
from dubito.learning.model_io.model_files import starter_model
from dubito.learning.tasks.registry import task_for
from dubito.service.cases import signing
from dubito.service.cases.editing import SlideEditor
from dubito.service.create import create_study
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.support.fluorescence import PANEL, stack, stains, write_panel
from tests.support.guide import run_onnx_on_fluorescence
from tests.support.pixel_formats import MPP
from tests.support.synthetic import label, save
from tests.support.training import learn


@pytest.fixture(scope="module")
def starter():
    return api.load_model("starter", device="cpu")


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def expected_means(objects, pixels, ring):
    cells = expand_labels(objects, ring)
    parts = {"Nucleus": objects, "Cytoplasm": cells * (objects == 0), "Cell": cells}
    return {
        (region.label, f"{part}: {name} mean"): mean
        for part, ids in parts.items()
        for region in regionprops(ids, pixels.astype(float))
        for name, mean in zip(PANEL, region.intensity_mean, strict=True)
    }


def assert_measured(table, objects, pixels):
    rows = {int(row["object"]): row for row in rows_of(table)}
    assert set(rows) == set(np.unique(objects)) - {0} and len(rows) > 5
    for (number, column), mean in expected_means(objects, pixels, 5 / MPP).items():
        assert float(rows[number][column]) == pytest.approx(mean, rel=1e-6)


def test_the_starter_sees_the_nuclear_channel_as_a_grey_image(starter, tmp_path):
    planes = write_panel(path := tmp_path / "images" / "a.tif")[0]
    alone = starter.predict(planes["DAPI"], mpp=MPP)
    assert alone.object_count > 5 and alone.nuclear_channel is None
    for image, channel in ((path, None), (path, "dapi"), (path, 3), (stack(planes), None)):
        result = starter.predict(image, channel=channel, mpp=MPP)
        assert np.array_equal(result.objects, alone.objects)
        assert (result.dhc, result.unfamiliar) == (alone.dhc, alone.unfamiliar)
        assert result.nuclear_channel == ("DAPI" if image is path else "Channel 3")
    assert next(starter.predict_fields(path, channel="CD3")).nuclear_channel == "CD3"
    for image, channel, words in (
        (path, "Hoechst", "1 “CD3”, 2 “Keratin”, 3 “DAPI”, 4 “Blank”"),
        (path, 0, "number from 1"),
        (planes["DAPI"], 2, "no channel “2”"),
    ):
        with pytest.raises(api.DubitoError, match=words):
            starter.predict(image, channel=channel)


def test_measurements_are_those_of_regionprops():
    planes, nuclei, _ = stains(shape=(60, 900))
    objects, pixels = nuclei * 3, stack(planes).astype(np.float32) / 7
    measured = api.measure_cells(pixels, objects, mpp=0.8)
    row_of = {number: row for row, number in enumerate(measured["object"])}
    for (number, column), mean in expected_means(objects, pixels, 5 / 0.8).items():
        name = column.split()[1]
        ours = measured[column.replace(name, f"Channel {PANEL.index(name) + 1}")]
        assert ours[row_of[number]] == pytest.approx(mean)
    regions = regionprops(objects)
    assert measured["x"] == pytest.approx([region.centroid[1] + 0.5 for region in regions])
    assert measured["nucleus_area_um2"] == pytest.approx([region.area * 0.64 for region in regions])
    assert len(api.measure_cells(pixels, 0 * objects)["x"]) == 0


def test_predict_says_the_channel_and_measures_each_cell(dubito, tmp_path):
    planes = write_panel(path := tmp_path / "images" / "a.tif")[0]
    said = dubito("predict", "starter", path, "--out", out := tmp_path / "out")
    assert "“DAPI”, by its name" in said.out
    assert rows_of(out / "predictions.csv")[0]["nuclear_channel"] == "DAPI"
    assert_measured(out / "cells.csv", tifffile.imread(out / "objects" / "a.tif"), stack(planes))
    said = dubito("predict", "starter", path, "--out", out, "--channel", "CD8", status=1)
    assert "3 “DAPI”" in said.err


def test_cells_that_cross_fields_are_measured_whole(tmp_path):
    planes, nuclei, _ = write_panel(path := tmp_path / "images" / "a.tif")
    save(mask := tmp_path / "objects" / "a.png", nuclei.astype(np.uint16))
    settings = Settings(whole_up_to=64, field_side=64, working_mpp=MPP)
    with Session(create_study(tmp_path / "s", ["Cell"], settings)) as study:
        assert api.add_images(study, path).items == 4
        api.import_labels(study, mask, rater="AB")
        api.export(study, tmp_path / "csv", "csv")
        api.export(study, tmp_path / "json", "geojson")
    assert_measured(tmp_path / "csv" / "cells.csv", nuclei, stack(planes))
    features = json.loads((tmp_path / "json" / "a.geojson").read_text())["features"]
    ours = [feature["properties"]["measurements"]["Nucleus: CD3 mean"] for feature in features]
    theirs = [region.intensity_mean for region in regionprops(nuclei, planes["CD3"])]
    assert sorted(ours) == pytest.approx(sorted(theirs))


def test_false_colours_are_counted_and_never_graded(tmp_path):
    planes, nuclei, _ = stains()
    grey, marker = planes["DAPI"].astype(np.uint8), (planes["CD3"] // 50).astype(np.uint8)
    save(tmp_path / "images" / "colour.png", np.dstack([marker, marker // 2, grey]))
    save(tmp_path / "images" / "grey.png", np.dstack([grey] * 3))
    write_panel(tmp_path / "images" / "panel.tif")
    with api.create_study(tmp_path / "s", preset="ihc-nuclei") as study:
        api.add_images(study, tmp_path / "images")
        for slide in api.score_cases(study):
            assert slide["nuclei"] == pytest.approx(nuclei.max(), abs=3)
            assert slide["positive_percent"] is slide["h_score"] is slide["graded_by"] is None
        api.export(study, tmp_path / "out", "nuclei")
    found = json.loads((tmp_path / "out" / "panel.nuclei.geojson").read_text())["features"]
    means = [feature["properties"]["measurements"]["Nucleus: Blank mean"] for feature in found]
    assert means == pytest.approx([500] * len(found), abs=30)


def test_a_later_choice_is_a_new_version_and_leaves_the_old_one(dubito, tmp_path):
    write_panel(path := tmp_path / "images" / "a.tif")
    dubito("new", folder := tmp_path / "s", "--preset", "nuclei", "--channel", "Blank")
    assert "“Blank”, as chosen" in dubito("add", folder, path).out
    with api.open_study(folder) as study:
        before, first = api.score_cases(study)[0], study.study.versions.first()
    assert "4 “Blank”" in dubito("channel", folder, "CD8", status=1).err
    assert "version 2" in dubito("channel", folder, "auto").out
    assert "“DAPI”, by its name" in dubito("channel", folder).out
    with api.open_study(folder) as study:
        after = api.score_cases(study)[0]
        assert study.study.versions.first() == first
        current = SlideEditor(study, "AB").current
        current.select(1)
        current.reload()
        accepted = signing.Signature(signing.Decision.ACCEPTED, "AB")
        signing.sign(study, signing.result_to_sign(current), accepted)
        signed = api.score_cases(study)
        assert api.choose_channel(study, 2) == {"a.tif": "Keratin"}
        assert api.score_cases(study) == signed
        assert (
            api.load_model(api.save_model(study, tmp_path / "m"))
            .predict(stack(stains()[0], PANEL[::-1]))
            .nuclear_channel
            == "Channel 2"
        )
    assert (before["model_version"], after["model_version"]) == (1, 2)
    assert after["nuclei"] == pytest.approx(18, abs=3) and before["nuclei"] != after["nuclei"]


def test_a_version_with_no_nuclear_channel_reads_the_channels_as_stored(tmp_path):
    model = starter_model()
    stored = model.config.stored()
    del stored["nuclear_channel"], stored["markers"]
    released = api.Predictor(replace(model, config=model.config.from_stored(stored)))
    pixels = stack(stains()[0])
    assert released.predict(pixels).nuclear_channel is None
    assert released.predict(pixels, channel="auto").nuclear_channel == "Channel 3"


def test_classes_that_differ_only_in_a_marker_are_learned_in_any_order(tmp_path, small_crops):
    for seed in range(3):
        write_panel(tmp_path / "images" / f"{seed}.tif", seed, np.roll(PANEL, seed).tolist())
    with Session(
        create_study(tmp_path / "s", ["Other", "T cell"], Settings(), preset_named("nuclei"))
    ) as session:
        study = session.study
        api.add_images(session, tmp_path / "images", split="train")
        items = study.items.several([1, 2, 3])
        strokes = np.where(stains(0)[2] > 0, stains(0)[2], -2).astype(np.int16)
        strokes[64:] = -2
        task = task_for(study)
        model = task.restore(study.versions.active())
        fit = finish(task.preview(model, study.image_of(items[0]), items[0].working))
        assert _agreement(finish(fit.refit(strokes)).mask[64:], stains(0)[2][64:]) > 0.8
        for seed, item in enumerate(items):
            label(study, item.id, stains(seed)[2].astype(np.int16))
        learn(study, steps=120)
        predictor = api.load_model(api.save_model(session, tmp_path / "m"))
        api.save_model(session, tmp_path / "m.onnx")
    planes, _, classes = write_panel(path := tmp_path / "new" / "a.tif", 9, PANEL[::-1])
    result = predictor.predict(path)
    assert _agreement(result.mask, classes) > 0.8
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    theirs = run_onnx_on_fluorescence(session, stack(planes), list(PANEL), "DAPI")
    assert (theirs["mask"] == result.mask).mean() >= 0.999
    write_panel(other := tmp_path / "new" / "b.tif", 9, ["DAPI", "DAPI"])
    assert predictor.predict(other).unfamiliar


def _agreement(mask, classes):
    both = (mask > 0) & (classes > 0)
    return np.mean([(mask[both & (classes == k)] == k).mean() for k in (1, 2)])
