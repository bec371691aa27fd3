"""Files from public reports that a release misread, through the commands and their defaults."""

import csv
import json

import numpy as np
import pytest
import tifffile
from PIL import Image


@pytest.fixture
def faults(shared_data):
    return shared_data / "faults"


@pytest.fixture
def study_of(dubito, tmp_path):
    def make(images, classes="cell", task="segment"):
        more = ["--backbone", "none"] if task != "segment" else []
        dubito("new", tmp_path / "s", "--task", task, "--classes", classes, *more)
        dubito("add", tmp_path / "s", *images)
        return tmp_path / "s"

    return make


@pytest.fixture
def exported(dubito, tmp_path):
    """For each mask: its pixels of each class, and its objects."""

    def export():
        dubito("export", tmp_path / "s", "--out", tmp_path / "out")
        found = {}
        for path in (tmp_path / "out/masks").iterdir():
            counts = np.bincount(np.ravel(Image.open(path)), minlength=256)[1:255]
            objects = tifffile.imread(tmp_path / "out/objects" / f"{path.stem}.tif")
            found[path.stem] = counts[counts > 0].tolist(), len(np.unique(objects)) - 1
        return found

    return export


@pytest.mark.parametrize(
    ("name", "classes", "expected"),
    [
        ("other-patients-labels", "cell", {"001": ([100], 1)}),
        ("mask-background-not-zero", "cell", {"a": ([400], 1)}),
        ("mask-void-255", "cell", {"a": ([400], 1)}),
        ("mask-in-alpha", "cell", {"a": ([400], 1)}),
        ("mask-soft-edges", "cell", {"a": ([396], 1)}),
        ("qupath-parent-region", "nucleus", {"a": ([100], 1)}),
        ("coco-mixed-boxes", "cell", {"a": ([100], 1)}),
        ("tiff-orientation", "cell", {"a": ([100], 1)}),
        ("colour-masks", "cartilage,bone", {"a": ([200, 400], 2)}),
        ("tool-file-names", "cell", dict.fromkeys("abc", ([400], 1))),
        ("short-stack-masks", "cell", {f"z_frame{k}": ([400], 1) for k in (1, 2, 3)}),
    ],
)
def test_labels(dubito, faults, study_of, exported, name, classes, expected):
    dubito("import", study_of([faults / name / "images"], classes), faults / name / "labels")
    assert exported() == expected


def test_eight_ways_to_save_two_discs(dubito, faults, study_of, exported):
    folder = faults / "mask-readings"
    dubito("import", study_of([folder]), folder / "masks")
    found = exported()
    assert len(found) == 8
    for (pixels,), objects in found.values():
        assert objects == 2 and pixels == pytest.approx(1966, abs=10)


def test_masks_beside_images_and_one_for_each_object(dubito, faults, study_of, exported):
    beside, apart = faults / "masks-beside-images/images", faults / "masks-per-object"
    study = study_of([beside])
    dubito("import", study, beside)
    dubito("add", study, apart / "images")
    assert "--image" in dubito("import", study, apart / "labels", status=1).err
    dubito("import", study, apart / "labels", "--image", "a.png")
    assert exported() == {"w0": ([400], 1), "a": ([800], 2)}


def test_a_lone_ignore_labels_nothing(dubito, faults, study_of):
    folder = faults / "ignore-becomes-class"
    dubito("import", study_of([folder / "images"], "tumour"), folder / "labels", status=1)


def test_dubito_s_own_dicom_seg(dubito, faults, study_of, exported, tmp_path):
    folder = faults / "dicom-seg-import"
    dubito("import", study := study_of([folder / "images"]), folder / "labels")
    for kind in ("--file-names", "--for-archive"):
        dubito("export", study, "--format", "dicom-seg", "--out", tmp_path / kind, kind)
    study.rename(tmp_path / "first")
    dubito("import", study_of([folder / "images"]), tmp_path / "--file-names")
    assert "left alone: 1" in dubito("import", study, tmp_path / "--for-archive").out
    assert exported() == {"a": ([400], 1)}


def labels(dubito, study, column="label"):
    dubito("export", study, "--out", study.with_name("out"))
    text = (study.with_name("out") / "labels.csv").read_text("utf-8-sig")
    return {row["file"]: row[column] for row in csv.DictReader(text.splitlines())}


@pytest.mark.parametrize("added", ["train", "train/patient00002", "train/patient00002/study1"])
def test_chexpert_s_other_patients(dubito, faults, study_of, added):
    folder = faults / "chexpert-wrong-patient"
    study = study_of([folder / added], "Cardiomegaly,Edema", "multilabel")
    assert "not in the study" in dubito("import", study, folder / "train.csv", status=1).err
    dubito("import", study, folder / "train.csv", "--skip-unknown-files")
    found = labels(dubito, study, "Cardiomegaly")
    assert list(found.values()) == ["0"] * (added == "train") + ["unsure"] * 2


@pytest.mark.parametrize("name", ["cp1252.csv", "mac.csv", "nfd.csv", "sep.csv", "unicode.txt"])
def test_excel_s_encodings(dubito, faults, study_of, name):
    folder = faults / "excel-encodings"
    dubito(
        "import", study := study_of([folder / "images"], "bénin,malin", "classify"), folder / name
    )
    assert sorted(labels(dubito, study).values()) == ["bénin", "malin"]


def test_nih_s_table_as_published(dubito, faults, study_of):
    study = study_of([faults / "nih/images"], "Cardiomegaly,Pleural Thickening", "multilabel")
    assert "patient id: 3" in dubito("import", study, faults / "nih/Data_Entry_2017.csv").out
    assert list(labels(dubito, study, "Pleural Thickening").values()) == ["0", "1", "0"]


def test_a_folder_for_each_class(dubito, faults, study_of):
    folder = faults / "folder-per-class/data"
    study = study_of([folder], "normal,pneumonia", "classify")
    assert len({row["file"] for row in json.loads(dubito("queue", study, "--json").out)}) == 8
    dubito("import", study, folder)
    found = labels(dubito, study)
    assert len(found) == 8 and all(label.upper() in name for name, label in found.items())
