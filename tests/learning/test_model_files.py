import pickle
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import safetensors.numpy

from dubito.errors import DubitoError
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io import model_files
from dubito.learning.model_io.model_files import read_model, starter_model
from dubito.learning.tasks.registry import task_for
from dubito.models.segmentation import stain_augmentation
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import Outcome, Split
from tests.support.matching import object_f1
from tests.support.synthetic import crowd, dice, label, save
from tests.support.training import learn, save_model


def predict(study, path):
    image = ScaledImage(open_image(path))
    return finish(task_for(study).restore(study.versions.active()).predict(image, image.bounds))


@pytest.fixture
def saved(trained, tmp_path):
    return save_model(trained, tmp_path / "mine")


def test_a_saved_model_starts_a_study_with_the_same_answers(trained, saved, tmp_path):
    path = trained.items.get(8).path
    with create_study(
        tmp_path / "new", ["other", "BLOB"], Settings(), model=read_model(saved)
    ) as new:
        assert new.versions.active().outcome is Outcome.FROM_FILE
        before, after = predict(trained, path), predict(new, path)
        assert np.array_equal(2 * before.mask, after.mask)
        assert replace(before.score, shown_ids=[2]) == after.score
        new.catalogue.add([trained.items.get(1).path], split=Split.TRAIN)
        label(new, 1, 2 * trained.labels.raster(1))
        learn(new)
        assert (
            new.versions.active().id == 2 and dice(predict(new, path).mask == 2, before.mask) > 0.9
        )
    assert str(tmp_path).encode() not in saved.read_bytes() and b"blob0" not in saved.read_bytes()


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:-100], "damaged or incomplete"),
        (lambda content: b"", "not a model"),
        (lambda content: flipped(content, len(content) - 5000), "is damaged"),
        (lambda content: content.replace(b"blob", b"blub"), "is damaged"),
        (lambda content: content.replace(b'_format":"1"', b'_format":"2"'), "newer Dubito"),
        (lambda content: pickle.dumps({"weights": [1]}), "not a model"),
        (lambda content: safetensors.numpy.save({"w": np.ones(3)}), "not saved by Dubito"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, spoil, cause):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(DubitoError, match=cause):
        read_model(saved)


@pytest.mark.parametrize("change", [{"networks": 2}, {"size": "huge"}, {"channels": 10**9}])
def test_a_description_that_does_not_fit_is_refused(saved, change):
    model = read_model(saved)
    config = replace(model.config, architecture=replace(model.config.architecture, **change))
    replace(model, config=config).write(saved)
    with pytest.raises(DubitoError, match="not a model saved by Dubito"):
        read_model(saved)


def test_a_model_that_does_not_suit_the_study_leaves_nothing_behind(saved, tmp_path):
    model = read_model(saved)
    with pytest.raises(DubitoError, match="knows the class “b”"):
        two = replace(model, class_names=["a", "b"])
        create_study(tmp_path / "new", ["a", "c"], Settings(), model=two)
    with pytest.raises(DubitoError, match="compact size"):
        create_study(tmp_path / "new", [], Settings(model_size=ModelSize.THESIS), model=model)
    assert not (tmp_path / "new").exists()


@pytest.fixture
def started(tmp_path):
    with create_study(tmp_path / "nuclei", [], Settings(), preset_named("nuclei")) as study:
        yield study


def in_stains(grey, nuclear, around):
    amount = (grey[..., None] - 10.0).clip(0) / 150
    return stain_augmentation.colour(amount * nuclear + around + 0.1).astype(np.uint8)


@pytest.mark.parametrize(
    "look",
    [
        lambda grey: grey,
        lambda grey: 255 - grey,
        lambda grey: grey.astype(np.uint16) * 17 + 400,
        lambda grey: in_stains(
            grey, 1.2 * stain_augmentation.HAEMATOXYLIN, 0.5 * stain_augmentation.EOSIN
        ),
        lambda grey: in_stains(
            grey, 2 * stain_augmentation.DAB, 0.1 * stain_augmentation.HAEMATOXYLIN
        ),
    ],
)
def test_the_starter_parts_touching_nuclei_in_any_light(started, tmp_path, look):
    pixels, ids = crowd(0)
    prediction = predict(started, save(tmp_path / "field.png", look(pixels)))
    assert dice(prediction.mask, ids) > 0.85 and object_f1(prediction.objects, ids) > 0.9


def test_the_starter_finds_nothing_on_a_scanner_s_glass(started, tmp_path):
    rng = np.random.default_rng(0)
    glass = rng.normal((244, 243, 241), 0.7, (512, 512, 3)) + rng.normal(0, 1.5, (512, 512, 1))
    glass[:, :40] = 200, 120, 180
    assert (
        not predict(started, save(tmp_path / "glass.jpg", glass.astype(np.uint8)))
        .mask[:, 60:]
        .any()
    )


def test_strokes_that_join_nuclei_do_not_teach_the_starter_to_join_them(
    started, tmp_path, small_crops
):
    pixels, ids = crowd(0)
    started.catalogue.add([save(tmp_path / "0.png", pixels)], split=Split.TRAIN)
    label(started, 1, (ids > 0).astype(np.int16))
    learn(started, steps=100)
    pixels, ids = crowd(1)
    assert started.versions.active().id == 2
    assert object_f1(predict(started, save(tmp_path / "1.png", pixels)).objects, ids) > 0.9


def test_the_starter_is_small_and_has_its_card():
    resources = files("dubito_resources")
    assert len((resources / model_files.STARTER).read_bytes()) < 10_000_000
    assert "Caicedo" in (resources / "starter-nuclei.md").read_text("utf-8")
    assert starter_model().config.preparation.separate
