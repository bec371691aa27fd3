import sqlite3
import sys
import zipfile
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from dubito.exchange.packing import pack_study, unpack_study
from dubito.study.splits.split_lookup import SplitLookup
from dubito.study.study import Study
from dubito.study.vocabulary import Split, Status
from tests.support.clinical import stained, write_dicom, write_slide
from tests.support.synthetic import blobs, label, save
from tests.support.transfers import items_of

SECRET = "Placeholder"


def unpacked(study, folder):
    return Study(unpack_study(pack_study(study, folder).path, folder))


def test_at_no_moment_does_the_target_disk_hold_a_name(empty_study, tmp_path):
    path = save(tmp_path.resolve() / SECRET / f"{SECRET}.png", blobs(0)[0])
    empty_study.catalogue.add([path], {path: SECRET}, folder_depths={path: 1})
    empty_study.notes.add(1, Status.REFERRED, SECRET, SECRET)
    (disk := tmp_path / "disk").mkdir()
    seen = set()

    def look(frame, *_):
        """Wherever a kill could come between two of Dubito's own calls."""
        if frame.f_globals.get("__name__", "").startswith("dubito."):
            seen.update(file.read_bytes() for file in disk.rglob("*") if file.is_file())

    sys.setprofile(look)
    try:
        pack_study(empty_study, disk)
    finally:
        sys.setprofile(None)
    assert any(content.startswith(b"SQLite") for content in seen)
    assert not any(SECRET.lower().encode() in content.lower() for content in seen)


def test_what_a_killed_pack_left_is_cleared_but_not_a_pack_under_way(study, tmp_path):
    (left := tmp_path / "disk" / ".dubito-unfinished-abc").mkdir(parents=True)
    (left / "study.db").write_text(SECRET)

    def pack_meanwhile(*_):
        return any(left.parent.glob("second*")) or pack_study(study, left.parent / "second")

    pack_study(study, left.parent / "first", pack_meanwhile)
    assert sorted(path.stem for path in left.parent.iterdir()) == ["first", "second"]


@pytest.mark.parametrize(
    ("tags", "is_kept"),
    [
        ({"BurnedInAnnotation": "YES"}, False),
        ({"Modality": "US"}, False),
        ({"Modality": "US", "BurnedInAnnotation": "NO"}, True),
        ({"Modality": "DX"}, True),
    ],
)
def test_an_image_that_may_show_a_name_is_left_out_with_its_copy_and_its_labels(
    trained, tmp_path, tags, is_kept
):
    pixels = blobs(50)[0]
    scan = write_dicom(tmp_path / "a.dcm", pixels, **tags)
    trained.catalogue.add([save(tmp_path / "a.png", pixels), scan])
    label(trained, 14, np.ones(pixels.shape, np.int16))
    with unpacked(trained, tmp_path / "out") as other:
        assert len(other.catalogue.images()) == len(list(other.folder.glob("images/*")))
        assert (other.items.counts().items, other.items.counts().labelled) == (
            (14, 7) if is_kept else (12, 6)
        )
        with other.database.reading() as connection:
            assert not connection.exec_driver_sql("PRAGMA foreign_key_check").all()
    trained.catalogue.captions.clear(trained.catalogue.captions.suspected())
    with unpacked(trained, tmp_path / "agreed") as other:
        assert len(other.catalogue.images()) == 14 and not other.catalogue.captions.suspected()


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID", "table", "late table"])
def test_a_patient_keeps_their_split_through_two_packs(empty_study, tmp_path, tag):
    def add(study, visit, k, split=None):
        tags = {"PatientID": ""} | ({} if "table" in tag else {tag: f"1.2.{k}"})
        path = write_dicom(
            tmp_path / f"{visit}-{k}.dcm", blobs(20 * visit + k)[0], **tags
        ).resolve()
        table = {path: f"P{k}"} if "table" in tag else {}
        assert study.catalogue.add([path], {} if tag == "late table" else table, split).images
        assert not study.catalogue.add([], table).problems

    wanted = [*Split] * 3
    for k, split in enumerate(wanted):
        add(empty_study, 0, k, split)
    with unpacked(empty_study, tmp_path / "one") as first:
        for k in range(4):
            add(first, 1, k)
        with unpacked(first, tmp_path / "two") as second:
            for k in range(9):
                add(second, 2, k)
            assert [item.split for item in items_of(second)] == wanted + wanted[:4] + wanted


def test_an_unpacked_study_knows_its_pictures_and_slides(study, tmp_path):
    slide = write_slide(tmp_path / "a.svs", stained((512, 512))[0])
    study.catalogue.add([slide], split=Split.TUNE)
    Image.open(study.items.get(10).path).save(again := tmp_path / "again.jpg")
    with unpacked(study, tmp_path / "out") as other:
        assert other.catalogue.add([study.items.get(7).path, again, slide]).copies == 3
        splits = [other.items.first_of(k, 0).split for k in (14, 15, 16)]
        assert splits == [Split.TUNE, Split.AUDIT, Split.TUNE]


def test_a_split_that_might_part_a_packed_patient_is_refused(empty_study, tmp_path):
    scans = [write_dicom(tmp_path / f"{k}.dcm", blobs(k)[0]) for k in range(2)]
    empty_study.catalogue.add(scans[:1], split=Split.AUDIT)
    with unpacked(empty_study, tmp_path / "out") as other:
        assert other.catalogue.add(scans[1:], split=Split.TRAIN).maybe_packed


def test_a_pack_holds_no_key_of_a_patient_nor_the_study_s_secret(empty_study, tmp_path):
    empty_study.catalogue.add([write_dicom(tmp_path / "a.dcm", blobs(0)[0])])
    with closing(sqlite3.connect(empty_study.folder / "study.db")) as database:
        key, secret = database.execute("SELECT key, secret FROM groups, study").fetchone()
    with zipfile.ZipFile(pack_study(empty_study, tmp_path).path) as archive:
        content = archive.read("study.db")
    assert secret not in content and key.split()[1].encode() not in content


@pytest.mark.parametrize("patients", [1, 5000])
def test_a_lookup_answers_for_strangers_as_it_does_for_patients(patients):
    splits = {f"patient {k}": [*Split][k % 3] for k in range(patients)}
    lookup = SplitLookup.of(splits)
    assert {key: lookup.split(key) for key in splits} == splits
    strangers = Counter(lookup.split(f"stranger {k}") for k in range(5000))
    assert [strangers[split] / 5000 for split in Split] == pytest.approx([0.7, 0.1, 0.2], abs=0.05)
