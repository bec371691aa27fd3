import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split
from tests.support.matching import object_f1
from tests.support.synthetic import blobs, crowd, dice, save, write_blobs


def test_the_main_job(dubito, tmp_path):
    study, paths = tmp_path / "s", write_blobs(tmp_path, 8)
    (tmp_path / "images/torn.png").write_bytes(b"\x89PNG torn")
    dubito("new", study, "--task", "segment", "--classes", "Nécrose")
    dubito("add", study, paths[0], "--split", "audit")
    added = dubito("add", study, tmp_path / "images")
    assert "Added 7 images" in added.out and "torn.png: The file is damaged" in added.err
    asked = json.loads(dubito("queue", study, "--label", "--json").out)
    assert len(asked) == 8 and asked[1]["reason"] == "Chosen at random."
    assert dubito("queue", study, "--label").out.splitlines()[2].endswith("  Chosen at random.")
    dubito("import", study, *sorted((tmp_path / "masks").iterdir())[:3], "--rater", "r")
    assert "Version 1" in dubito("learn", study, "--seconds", "1").out
    queue = json.loads(dubito("queue", study, "--json").out)
    assert {row["file"] for row in queue} == {path.name for path in paths[3:]}
    assert [row["dhc"] for row in queue] == sorted(row["dhc"] for row in queue)
    assert json.loads(dubito("evaluate", study, "--json").out)["n"] == 1
    dubito("export", study, "--format", "masks", "--out", tmp_path / "out")
    assert np.array_equal(Image.open(tmp_path / "out/masks/blob001.png"), blobs(1)[1])


def test_predict_writes_everything_at_the_image_s_own_size(dubito, trained, tmp_path):
    pixels, mask = blobs(50, (77, 101))
    out = tmp_path / "out"
    dubito("predict", trained.folder, save(tmp_path / "=new.png", pixels), "--out", out)
    assert dice(Image.open(out / "masks/=new.png"), mask) > 0.9
    for folder in ("objects", "uncertainty", "aleatoric", "epistemic"):
        assert tifffile.imread(out / folder / "=new.tif").shape == (77, 101)
    (row,) = csv.DictReader((out / "predictions.csv").read_text().splitlines())
    assert row["file"] == "'=new.png" and 0.5 < float(row["dhc"]) <= 1


def test_evaluate_agrees_with_the_masks_that_predict_writes(dubito, trained, tmp_path):
    paths = [trained.items.get(k).path for k in (10, 11, 12)]
    dubito("predict", trained.folder, *paths, "--out", tmp_path / "out")
    dices = [
        dice(Image.open(tmp_path / f"out/masks/blob{k:03d}.png"), blobs(k)[1]) for k in (9, 10, 11)
    ]
    result = json.loads(dubito("evaluate", trained.folder, "--json").out)
    assert result["dice"] == pytest.approx(np.mean(dices))
    assert "no patient id" in result["notes"][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["queue", "nowhere"], "no Dubito study"),
        (["new", "STUDY", "--classes", "a"], "already a study"),
        (["add", "STUDY", "nothing.png"], "not there"),
        (["learn", "STUDY"], "no label"),
        (["learn", "STUDY", "--seconds", "nan"], "above 0"),
        (["evaluate", "STUDY"], "no model yet"),
        (["export", "STUDY", "--out", "out"], "no labels"),
        (["new", "x", "--preset", "nucleus"], "There are: nuclei"),
        (["new", "x"], "at least one class"),
        (["save-model", "STUDY", "--out", "m"], "no model yet"),
        (["simulate", "STUDY", "--out", "out"], "nothing to measure on"),
        (["simulate", "STUDY", "--out", "out", "--strategies", "best"], "no strategy “best”"),
    ],
)
def test_bad_input_gets_one_plain_message(dubito, study, words, cause):
    study.close()
    printed = dubito(*(study.folder if word == "STUDY" else word for word in words), status=1)
    assert cause in printed.err and not printed.out


def test_an_unknown_choice_is_refused_in_plain_words(dubito, study):
    refused = dubito("simulate", study.folder, "--out", "out", "--measure", "x", status=2)
    assert "'--measure': 'x' is not one of 'plain'" in refused.err


def test_a_command_cannot_write_to_an_open_study(dubito, study):
    assert "another Dubito window" in dubito("learn", study.folder, status=1).err


def test_help_loads_nothing_heavy():
    code = "import sys, dubito_app.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded and not {"numpy", "sqlalchemy", "PySide6"} & set(loaded)


def test_the_demo_can_be_photographed(tmp_path):
    picture = tmp_path / "demo.png"
    subprocess.run(
        [sys.executable, "-m", "dubito_app", "demo", "colon", "--screenshot", picture], check=True
    )
    red, _, blue = np.asarray(Image.open(picture).convert("RGB")).astype(int).T
    assert (red - blue > 40).mean() > 0.05, "the brown stain should be on screen"


def test_real_nuclei_masks_come_back_unchanged(dubito, shared_data, tmp_path):
    images = sorted((shared_data / "nuclei/train/images").iterdir())[:6]
    masks = [shared_data / "nuclei/train/masks" / image.name for image in images]
    dubito("new", tmp_path / "s", "--classes", "nucleus")
    dubito("add", tmp_path / "s", *images)
    dubito("import", tmp_path / "s", *masks)
    dubito("export", tmp_path / "s", "--out", tmp_path / "out")
    for mask in masks:
        objects = tifffile.imread(tmp_path / f"out/objects/{mask.stem}.tif")
        assert np.array_equal(objects, Image.open(mask))


def test_each_nucleus_is_exported_once_though_fields_cut_through_it(dubito, tmp_path):
    pixels, ids = crowd(0, (200, 200))
    picture, folder = save(tmp_path / "crowd.png", pixels), tmp_path / "s"
    settings = Settings(whole_up_to=58, field_side=58)
    with create_study(folder, [], settings, preset_named("nuclei")) as study:
        study.catalogue.add([picture])
        assert study.items.counts().items > 8
    for form in ("masks", "geojson", "csv"):
        dubito("export", folder, "--format", form, "--predictions", "--out", tmp_path / form)
    dubito("predict", folder, picture, "--out", tmp_path / "whole")
    whole = tifffile.imread(tmp_path / "whole/objects/crowd.tif")
    assert object_f1(whole, ids) > 0.9
    assert np.array_equal(tifffile.imread(tmp_path / "masks/objects/crowd.tif"), whole)
    outlines = json.loads((tmp_path / "geojson/crowd.geojson").read_text())["features"]
    rows = csv.DictReader((tmp_path / "csv/labels.csv").read_text().splitlines())
    assert len(outlines) == sum(int(row["objects"]) for row in rows) == whole.max()


def test_a_model_that_lacks_a_class_is_not_saved(dubito, tmp_path):
    picture, folder = save(tmp_path / "crowd.png", crowd(0)[0]), tmp_path / "s"
    dubito("new", folder, "--preset", "ihc-nuclei")
    dubito("add", folder, picture)
    assert "cannot tell" in dubito("save-model", folder, "--out", tmp_path / "out", status=1).err
    assert not list(tmp_path.glob("out*"))


def test_classes_that_no_stain_tells_apart_give_no_results(dubito, tmp_path):
    picture, folder = save(tmp_path / "crowd.png", crowd(0)[0]), tmp_path / "s"
    dubito("new", folder, "--preset", "ihc-nuclei", "--classes", "Tumour,Lymphocyte")
    dubito("add", folder, picture)
    for command in (["export", folder, "--predictions"], ["predict", folder, picture]):
        assert "cannot tell" in dubito(*command, "--out", tmp_path / "out", status=1).err
    assert not list(tmp_path.glob("out*"))


def test_a_model_goes_from_one_study_to_another(dubito, trained, tmp_path):
    assert "m.dubito-model" in dubito("save-model", trained.folder, "--out", tmp_path / "m").out
    made = dubito("new", tmp_path / "next", "--from", tmp_path / "m.dubito-model")
    assert "classes: blob" in made.out and "from a model file" in made.out
    refused = dubito("new", tmp_path / "no", "--from", trained.folder / "study.db", status=1)
    assert "not a model" in refused.err and not (tmp_path / "no").exists()


def test_simulate_draws_each_strategy_beside_random_choice(dubito, trained, tmp_path):
    words = "--labels", 3, "--every", 2, "--steps", 5, "--seeds", 2, "--out", tmp_path / "out"
    curves = json.loads(
        dubito("simulate", trained.folder, *words, "--measure", "balanced", "--json").out
    )
    assert [(c["strategy"], c["labels"]) for c in curves] == [
        ("coverage", [2, 3]),
        ("random", [2, 3]),
    ]
    assert len((tmp_path / "out/curves.csv").read_text().splitlines()) == 1 + 2 * 2 * 2
    assert Image.open(tmp_path / "out/curves.png").width > 600
    assert curves[0]["measure"] == "Dice by class" and curves[0]["gestures"][0] > 2
    audit = trained.checks.sample(Split.AUDIT).labels
    assert curves[0]["audit_items"] == len({label.item_id for label in audit})
