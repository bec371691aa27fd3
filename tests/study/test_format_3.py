import shutil

import pytest
from PIL import Image

from dubito.exchange.packing import pack_study, unpack_study
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.support.clinical import write_dicom
from tests.support.kills import in_first_format
from tests.support.synthetic import blobs, save, write_blobs
from tests.support.transfers import items_of


def as_older(study):
    """As the release would have left it, whose secret made the patients' keys."""
    with study.database.writing() as connection:
        connection.exec_driver_sql("UPDATE study SET secret = patient_salt")
    study.close()
    in_first_format(study.folder)
    return study.folder


def test_an_older_study_knows_its_pictures_patients_and_given_splits(study, tmp_path):
    scans = [write_dicom(tmp_path / f"{k}.dcm", blobs(60 + k)[0]) for k in range(2)]
    study.catalogue.add(scans[:1], split=Split.TUNE)
    Image.open(study.items.get(11).path).save(again := tmp_path / "again.jpg")
    with Study(as_older(study)) as older:
        drawn = [path.resolve() for path in write_blobs(tmp_path / "more", 2, first=70)]
        older.catalogue.add([again, scans[1], *drawn])
        older.catalogue.add([], dict.fromkeys([*drawn, older.items.get(12).path], "a"))
        assert [item.split for item in items_of(older)[13:]] == ["audit", "tune", "audit", "audit"]


def test_copies_that_an_older_study_holds_apart_are_joined(empty_study, tmp_path):
    empty_study.catalogue.add(write_blobs(tmp_path, 30))
    held_out = next(item for item in items_of(empty_study) if item.split is Split.AUDIT)
    Image.open(empty_study.items.get(1).path).save(held_out.path, compress_level=0)
    empty_study.links.accept_changes()
    with Study(as_older(empty_study)) as older:
        older.catalogue.add(write_blobs(tmp_path, 1, first=40))
        assert older.items.get(held_out.id).split is older.items.get(1).split


def test_an_older_study_s_captioned_images_are_found(empty_study, tmp_path):
    for k, said in enumerate(["YES", "NO"]):
        scan = write_dicom(tmp_path / f"{k}.dcm", blobs(k)[0], BurnedInAnnotation=said)
        empty_study.catalogue.add([scan])
    folder, names = as_older(empty_study), []
    for writable in (False, True, False):
        with Study(folder, writable) as older:
            assert [image.id for image in older.catalogue.captions.suspected()] == [1]
            names.append((older.catalogue.study_id, older.catalogue.pseudonyms()))
    assert names[0] == names[1] == names[2]


def test_an_older_study_is_searched_by_whole_names(empty_study, tmp_path):
    empty_study.catalogue.add([save(tmp_path / f"P{k}" / "a.png", blobs(k)[0]) for k in (1, 2)])
    with Study(as_older(empty_study)) as older:
        assert [image.name for image in older.catalogue.images()] == ["P1/a.png", "P2/a.png"]
        assert older.queues.review(Filter(name="p2/A")) == [2]


def test_an_older_pack_takes_a_patient_only_on_a_person_s_word(empty_study, tmp_path):
    scans = [write_dicom(tmp_path / f"{k}.dcm", blobs(k)[0]) for k in range(2)]
    empty_study.catalogue.add(scans[:1], split=Split.AUDIT)
    folder = unpack_study(pack_study(empty_study, tmp_path / "talk").path, tmp_path / "talk")
    with Study(as_older(Study(folder))) as older:
        report = older.catalogue.add([scans[1], save(tmp_path / "audience.png", blobs(9)[0])])
        assert report.images == 1 and report.maybe_packed == [scans[1].resolve()]
        assert "--new-patients" in report.problems[0].reason
        assert older.catalogue.add(scans[1:], new_patients=True).images == 1


@pytest.mark.parametrize("task", ["segment", "classify", "multilabel"])
def test_the_release_s_studies_know_a_copy(shared_data, tmp_path, task):
    folder = shutil.copytree(shared_data / "released" / "format-2" / task, tmp_path / task)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    with Study(folder) as study:
        before = items_of(study)
        Image.open(before[-1].path).save(again := tmp_path / "again.bmp")
        assert study.catalogue.add([again]).copies == 1
        after = items_of(study)
        assert after[: len(before)] == before and after[-1].split is before[-1].split
