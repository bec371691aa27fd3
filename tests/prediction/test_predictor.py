import csv
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from dubito import DubitoError, Predictor, UnreadableFileError, load_model
from dubito.learning.model_io.model_files import model_of
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.whole_image.options import change_options
from dubito.prediction import predictor
from dubito.steps import finish
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from tests.support.clinical import write_slide
from tests.support.ki67 import ki67_study, section
from tests.support.marked import label_truly, marked, marked_study
from tests.support.synthetic import crowd, save
from tests.support.training import learn, save_model

GREY = crowd(0, (90, 131))[0]
MAPS = "uncertainty", "aleatoric", "epistemic"


@pytest.fixture(scope="module")
def starter():
    return load_model("starter", device="cpu")


@pytest.fixture(scope="module")
def rgb():
    return section("near").pixels[:100, :140]


def are_same(a, b):
    names = "mask", "objects", *MAPS, "dhc", "unfamiliar"
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for name in names)


def table(folder):
    with (folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("suffix", "make"),
    [
        ("png", lambda rgb: GREY),
        ("png", lambda rgb: GREY > 60),
        ("png", lambda rgb: GREY.astype(np.uint16) * 16),
        ("png", lambda rgb: rgb[::-1, ::-1]),
        ("png", lambda rgb: np.dstack([rgb, np.tri(100, 140, 60, np.uint8) * 255])),
        ("tif", lambda rgb: np.where(GREY > 5, GREY / 255, np.nan)),
        ("tif", lambda rgb: GREY.astype(">i4") - 1000),
        ("tif", lambda rgb: rgb.astype(np.uint16) * 257),
        ("tif", lambda rgb: np.asfortranarray(rgb / np.float32(255))),
    ],
)
def test_an_array_gets_the_answer_of_its_file(starter, rgb, tmp_path, suffix, make):
    pixels, path = make(rgb), tmp_path / f"a.{suffix}"
    if suffix == "png":
        save(path, pixels)
    else:
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else None)
    before, result = pixels.copy(), starter.predict(pixels)
    assert are_same(result, starter.predict(str(path))) and result.object_count > 0
    assert result.mask.shape == pixels.shape[:2] and result.objects.max() == result.object_count
    assert np.array_equal(before, pixels, equal_nan=True)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint16])
def test_alpha_is_known_after_a_cast(starter, dtype):
    opaque = np.full(GREY.shape, 255, np.uint8)
    with_hole = np.where(np.tri(*GREY.shape, -80), 0, opaque)
    for planes in ([GREY] * 3 + [opaque], [GREY, opaque], [GREY, with_hole]):
        pixels = np.dstack(planes)
        assert np.array_equal(
            starter.predict(pixels.astype(dtype)).mask, starter.predict(pixels).mask
        )


def test_a_fourth_stain_is_not_taken_for_transparency(starter):
    three = np.dstack([GREY] * 3)
    assert starter.predict(np.dstack([three, GREY[::-1]])).object_count == 6 * 2


def test_a_scale_is_given_or_read_and_the_answer_has_the_images_size(starter, rgb, tmp_path):
    large = cv2.resize(rgb, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    given = starter.predict(large, mpp=0.25)
    assert np.array_equal(given.objects[::2, ::2], starter.predict(rgb, mpp=0.5).objects)
    tifffile.imwrite(tmp_path / "a.tif", large, resolution=(4e4, 4e4), resolutionunit="CENTIMETER")
    assert are_same(given, starter.predict(tmp_path / "a.tif"))
    assert are_same(starter.predict(large, mpp=0.5), starter.predict(tmp_path / "a.tif", mpp=0.5))


@pytest.mark.parametrize(
    ("image", "options", "words"),
    [
        (np.zeros(9), {}, "channels last"),
        (np.zeros((0, 9)), {}, "channels last"),
        (np.zeros((3, 40, 40)), {}, "channels last"),
        (np.zeros((2, 40, 40, 3)), {}, "one frame at a time"),
        (np.zeros((99, 99, 70)), {}, "70 channels"),
        (np.zeros((9, 9), complex), {}, "real numbers"),
        (np.full((9, 9), np.nan), {}, "no finite number"),
        (GREY, {"mpp": 0}, "pixel size"),
        (GREY, {"mpp": np.nan}, "pixel size"),
        (GREY, {"mpp": (0.5, 0.5)}, "one number, not tuple"),
        (GREY, {"mpp": "0.5"}, "one number, not str"),
        (GREY, {"frame": -1}, "no frame -1"),
    ],
)
def test_what_is_no_image_is_refused(starter, image, options, words):
    with pytest.raises(DubitoError, match=words):
        starter.predict(image, **options)


def test_what_cannot_be_loaded_is_refused(starter, trained_folder, tmp_path):
    with pytest.raises(UnreadableFileError, match=r"none\.png.*not there"):
        starter.predict(tmp_path / "none.png")
    with pytest.raises(TypeError, match="path or a NumPy array"):
        starter.predict([[1, 2]])
    with pytest.raises(DubitoError, match="load_model"):
        Predictor("starter")
    with pytest.raises(DubitoError, match="is a study"):
        load_model(trained_folder)
    with pytest.raises(DubitoError, match="no device “cuda:99”"):
        load_model("starter", device="cuda:99")


def test_a_stack_needs_its_frame_named(starter, tmp_path):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, np.stack([GREY * 0, GREY]), imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(DubitoError, match="2 frames"):
        starter.predict(path)
    assert are_same(starter.predict(path, frame=1), starter.predict(GREY))


def test_a_large_slide_comes_in_fields_that_count_each_object_once(starter, tmp_path, monkeypatch):
    path = write_slide(tmp_path / "a.svs", np.tile(section("near").pixels[:200, :200], (1, 4, 1)))
    whole, fields = starter.predict(path), list(starter.predict_fields(path))
    assert len(fields) == 2 and sum(f.object_count for f in fields) == whole.object_count
    assert all(np.array_equal(f.mask, whole.mask[f.region.slices]) for f in fields)
    monkeypatch.setattr(predictor, "MAX_WHOLE_PIXELS", 1000)
    with pytest.raises(DubitoError, match="predict_fields"):
        starter.predict(path)


def test_a_study_its_file_and_python_agree(dubito, tmp_path):
    """This study reduces an image whose nuclei are large, and so must its file."""
    path = save(tmp_path / "a.png", cv2.resize(section("near").pixels[:99, :130], None, fx=4, fy=4))
    ki67_study(tmp_path, [], ["Nucleus"]).close()
    dubito("save-model", tmp_path / "study", "--out", tmp_path / "m")
    for model, out in (("study", "one"), ("m.dubito-model", "two")):
        dubito("predict", tmp_path / model, path, "--out", tmp_path / out)
    result = load_model(tmp_path / "m.dubito-model").predict(path)
    for out in (tmp_path / "one", tmp_path / "two"):
        assert np.array_equal(Image.open(out / "masks/a.png"), result.mask)
        for name in ("objects", *MAPS):
            assert np.array_equal(tifffile.imread(out / name / "a.tif"), getattr(result, name))
    (one,), (two,) = table(tmp_path / "one"), table(tmp_path / "two")
    assert one["study"] and two == one | {"study": "", "model_version": ""}
    assert float(two["dhc"]) == round(result.dhc, 6)


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_a_file_decides_by_its_studys_costs(dubito, well_taught, tmp_path, task):
    path, folder = save(tmp_path / "a.png", marked(5, [2])), well_taught(task)
    with Study(folder) as study:
        plain = load_model(save_model(study, tmp_path / "plain")).predict(path)
        costs = [(1, 2, 1e6), (1, 3, 1e6)] if task == "classify" else [(1, 0, 1e6)]
        change_options(study, replace(study.options.get(), costs=costs))
        file = save_model(study, tmp_path / "priced")
    priced = load_model(file).predict(marked(5, [2]))
    assert plain.decision == ("$green^$",) and "<b>red</b>" in priced.decision
    assert priced.probabilities == plain.probabilities
    dubito("predict", folder, path, "--out", tmp_path / "one")
    dubito("predict", file, path, "--out", tmp_path / "two")
    (one,), (two,) = table(tmp_path / "one"), table(tmp_path / "two")
    assert two == one | {"model_version": ""} and two["label"] == "|".join(priced.decision)


def test_a_fine_tuned_backbone_and_an_unseen_class_come_with_the_file(tmp_path, small_backbone):
    with marked_study(tmp_path, TaskKind.CLASSIFY, 21, small_backbone) as study:
        label_truly(study, [1, 3, 4, 6, 7, 9])
        change_options(study, replace(study.options.get(), fine_tune=True, augment=False))
        learn(study, steps=4)
        (_, task, model), item = model_in_use(study), study.items.get(20)
        (theirs,) = finish(task.predict_first(model, [item]))
        with pytest.warns(UserWarning, match="no example of “blue”"):
            ours = load_model(save_model(study, tmp_path / "m")).predict(item.path)
    assert model.tuned and [*ours.probabilities.values()] == theirs.classes.probability.tolist()


def test_a_file_whose_costs_name_other_classes_is_refused(well_taught, tmp_path):
    with Study(well_taught("classify")) as study:
        file = model_of(study)
    replace(file, options=replace(file.options, costs=[(1, 9, 5)])).write(tmp_path / "m")
    with pytest.raises(DubitoError, match="damaged"):
        load_model(tmp_path / "m")


def test_pickled_predictors_work_elsewhere_without_their_files(trained, well_taught, tmp_path):
    files = [save_model(trained, tmp_path / "models/segment")]
    for task in ("classify", "multilabel"):
        with Study(folder := well_taught(task)) as study:
            files.append(save_model(study, tmp_path / "models" / task))
        shutil.rmtree(folder)
    predictors, pixels = [load_model(file) for file in files], marked(3, [1])
    shutil.rmtree(tmp_path / "models")
    here = [each.predict(pixels) for each in predictors]
    script = (
        "import pickle, sys; predictors, pixels = pickle.load(sys.stdin.buffer); "
        "pickle.dump([each.predict(pixels) for each in predictors], sys.stdout.buffer)"
    )
    sent = pickle.dumps((predictors, pixels))
    there = pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=sent))
    assert are_same(here[0], there[0]) and here[1:] == there[1:]
