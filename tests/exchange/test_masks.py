import csv

import numpy as np
import pytest
import tifffile
from PIL import Image

from dubito.errors import DubitoError
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason
from tests.support.synthetic import blobs, label, save
from tests.support.transfers import bring_in, send_out, withdraw_labels

MASK = blobs(0)[1]


def stored(study, item_id=1):
    return study.labels.raster(study.items.get(item_id).revision_id)


def palette(mask):
    picture = Image.fromarray(mask.astype(np.uint8))
    picture.putpalette([0, 0, 0, 200, 10, 10])
    return picture


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("blob000.png", Image.fromarray(MASK)),
        ("blob000.png", Image.fromarray(MASK * np.uint16(4000))),
        ("BLOB000.GIF", palette(MASK)),
        ("blob000_mask.png", palette(MASK)),
        ("blob000.tif", Image.fromarray(MASK.astype(np.float32))),
        ("blob000.png", Image.fromarray(MASK[..., None] * np.uint8([0, 90, 255]))),
        ("blob000.png", Image.fromarray(MASK * np.uint8(255)).convert("RGBA")),
    ],
)
def test_masks_as_people_save_them(study, tmp_path, name, picture):
    picture.save(tmp_path / name)
    assert bring_in(study, [tmp_path / name]).problems == []
    assert np.array_equal(stored(study), MASK)


def test_bad_masks_are_listed_and_the_rest_load(study, tmp_path):
    masks = tmp_path / "masks"
    save(masks / "blob001.png", np.zeros((10, 20), np.uint8))
    (masks / "blob002.png").write_bytes(b"words")
    (masks / "blob003.png").rename(masks / "stranger.png")
    report = bring_in(study, [masks])
    reasons = {problem.path.name: problem.reason for problem in report.problems}
    assert report.labels == 9
    assert "20 × 10 pixels, but its image is 64 × 64" in reasons["blob001.png"]
    assert "not a PNG" in reasons["blob002.png"]
    assert "not in the study" in reasons["stranger.png"]


def test_value_k_is_the_kth_class_and_a_higher_one_is_refused(tmp_path):
    values = np.arange(64, dtype=np.uint8).reshape(8, 8) % 3
    images = [save(tmp_path / "i" / f"{name}.png", 50 * values + k) for k, name in enumerate("ab")]
    masks = [save(tmp_path / "m" / f"{name}.png", values + k) for k, name in enumerate("ab")]
    with Study.create(tmp_path / "s", ["x", "y"]) as study:
        study.catalogue.add(images)
        report = bring_in(study, masks)
        assert np.array_equal(stored(study), values)
        assert "what is meant by “3”" in report.problems[0].reason


def test_300_touching_objects_keep_their_ids(study, tmp_path):
    objects = (np.arange(64 * 64).reshape(64, 64) % 301).astype(np.uint16)
    bring_in(study, [save(tmp_path / "blob000.png", objects)])
    send_out(study, tmp_path / "out")
    assert np.array_equal(tifffile.imread(tmp_path / "out/objects/blob000.tif"), objects)


def test_importing_again_does_not_bury_a_correction(study, tmp_path):
    bring_in(study, [tmp_path / "masks"])
    label(study, 1, np.zeros((64, 64), np.int16), amends=True)
    assert bring_in(study, [tmp_path / "masks"]).unchanged == 12
    assert not stored(study).any()


def test_strokes_survive_export_and_import_and_text_stays_text(study, tmp_path):
    strokes = np.full((64, 64), -2, np.int16)
    strokes[3], strokes[9] = 0, 1
    study.labels.submit(
        1, LabelSubmission(strokes, "=Nécrose()", Origin.DRAWN, SelectionReason.FIRST)
    )
    assert send_out(study, tmp_path / "out").partial == 1
    withdraw_labels(study)
    assert bring_in(study, [tmp_path / "out/masks"], "again").labels == 1
    assert np.array_equal(stored(study), strokes)
    with (tmp_path / "out/provenance-masks.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["rater"] == "'=Nécrose()"


def test_an_export_never_overwrites_a_data_set_s_own_masks(study, tmp_path):
    label(study, 1, np.zeros((64, 64), np.int16))
    with pytest.raises(DubitoError, match="would overwrite"):
        send_out(study, tmp_path)
    assert np.asarray(Image.open(tmp_path / "masks/blob000.png")).any()


def test_namesakes_are_told_apart_by_their_folders(empty_study, tmp_path):
    for seed, slide in enumerate(("caseA", "caseB")):
        empty_study.catalogue.add([save(tmp_path / "i" / slide / "1.png", blobs(seed)[0])])
        save(tmp_path / "m" / slide / "1.png", blobs(seed)[1])
    bring_in(empty_study, [tmp_path / "m"])
    send_out(empty_study, tmp_path / "out")
    assert np.array_equal(Image.open(tmp_path / "out/masks/caseB_1.png"), blobs(1)[1])
    withdraw_labels(empty_study)
    assert bring_in(empty_study, [tmp_path / "out/masks"], "again").labels == 2


def test_a_mask_is_never_put_on_another_patient_s_namesake(empty_study, tmp_path):
    names = ("pA/IM1.png", "pA/IM2.png", "pB/IM1.png")
    empty_study.catalogue.add([save(tmp_path / "i" / n, blobs(k)[0]) for k, n in enumerate(names)])
    report = bring_in(empty_study, [save(tmp_path / "m/pB/IM2.png", MASK)])
    assert report.labels == 0 and "not in the study" in report.problems[0].reason
