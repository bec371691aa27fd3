import shutil
from collections import Counter

import numpy as np
import pytest

from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.support.synthetic import blobs, save, write_blobs
from tests.support.transfers import items_of


def test_splits_are_about_70_10_20_and_never_move(empty_study, tmp_path):
    paths = write_blobs(tmp_path, 400)
    empty_study.catalogue.add(paths[:100])
    before = [item.split for item in items_of(empty_study)]
    report = empty_study.catalogue.add(paths)
    after = [item.split for item in items_of(empty_study)]
    assert (report.images, report.already_there) == (300, 100)
    assert after[:100] == before
    assert [Counter(after)[split] / 400 for split in Split] == pytest.approx(
        [0.7, 0.1, 0.2], abs=0.06
    )


def test_a_small_study_fills_train_first(empty_study, tmp_path):
    empty_study.catalogue.add(write_blobs(tmp_path, 5))
    assert {item.split for item in items_of(empty_study)} == {Split.TRAIN}


def test_a_patient_is_in_one_split_and_is_not_named_on_disk(empty_study, tmp_path):
    paths = write_blobs(tmp_path, 60)
    patients = {path: f"Hospital-No {k % 20}" for k, path in enumerate(paths)}
    empty_study.catalogue.add(paths[:30], patients)
    empty_study.catalogue.add(
        paths[30:], {path: name.upper().replace(" ", "\xa0") for path, name in patients.items()}
    )
    pairs = {(patients[item.path], item.split) for item in items_of(empty_study)}
    assert len(pairs) == 20
    assert len({split for _, split in pairs}) > 1
    assert b"hospital-no" not in (empty_study.folder / "study.db").read_bytes().lower()


def test_a_late_patient_table_moves_a_divided_patient_to_train(study):
    paths = [item.path for item in items_of(study)]
    report = study.catalogue.add([], {paths[6]: "a", paths[9]: "a", paths[10]: "b", paths[11]: "b"})
    assert [study.items.get(k).split for k in (7, 10, 11, 12)] == [
        "train",
        "train",
        "audit",
        "audit",
    ]
    assert report.moved_to_train == 2


def test_a_copy_shares_its_original_s_split(study, tmp_path):
    copies = [shutil.copy(study.items.get(10).path, tmp_path / name) for name in ("a.png", "b.png")]
    study.catalogue.add(copies[:1])
    report = study.catalogue.add(copies[1:], split=Split.TRAIN)
    assert study.items.get(13).split is Split.AUDIT
    assert "already in the audit split" in report.problems[0].reason
    assert len(study.catalogue.images()) == 13


def test_a_large_image_is_cut_into_fields_that_cover_it(tmp_path):
    path = save(tmp_path / "big.png", blobs(0, (210, 330))[0])
    with Study.create(tmp_path / "s", ["a"], Settings(whole_up_to=100, field_side=50)) as study:
        study.catalogue.add([path])
        cover = np.zeros((210, 330), int)
        for item in items_of(study):
            cover[item.level0.slices] += 1
        assert (cover == 1).all()
        assert len({item.split for item in items_of(study)}) > 1
