"""Which image a name means."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dubito.exchange.imports import matching
from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.names import export_names
from dubito.study.study import Study
from dubito.text import folded
from tests.support.synthetic import blobs, crowd, label, save
from tests.support.transfers import bring_in, items_of, send_out

ROOT = Path("/nowhere/cohort/images").resolve()


def index_of(*names, root=ROOT, **more):
    return ImageIndex({root / name: name.count("/") for name in names}, **more)


def meant(index, *written):
    matches = index.find(map(Name.written, written))
    found = [matches[Name.written(text)].path for text in written]
    return [path and path.as_posix().partition("images/")[2] for path in found]


@pytest.mark.parametrize(
    ("image", "written"),
    [
        ("p1/001.png", "001"),
        ("p1/001.png", "P1\\001.PNG"),
        ("p1/001.png", "D:\\export\\JPEGImages\\p1\\001.jpg"),
        ("p1/scans/001.png", "p1/001.png"),
        ("train/p1/s1/v.jpg", "CheXpert-small/train/p1/s1/v.jpg"),
        ("a.png", "C:\\Users\\someone\\Desktop\\a.png"),
        ("a.ome.tif", "a"),
        ("c.png", "/data/upload/12/3fa91c07-c.png"),
        ("left/c.png", "images\\4/12345678-c.png"),
    ],
)
def test_a_name_finds_its_image(image, written):
    assert meant(index_of(image, "other/z.png"), written) == [image]


@pytest.mark.parametrize(
    ("image", "written"),
    [
        ("p1/001.png", "p2/001.png"),
        ("ward/left/001.png", "ward/right/001.png"),
        ("p1/s1/v.jpg", "train/p777/s1/v.jpg"),
        ("1/2/a.png", "2/1/a.png"),
        ("c.png", "20240131-c.png"),
    ],
)
def test_a_folder_that_contradicts_rules_a_match_out(image, written):
    assert meant(index_of(image), written) == [None]


def test_folders_above_the_added_one_still_guard_against_another_patient():
    one = index_of("s1/v.jpg", root=ROOT / "train/patient01")
    assert meant(one, "set/train/patient02/s1/v.jpg") == [None]
    assert meant(one, "set/train/patient01/s1/v.jpg") == ["train/patient01/s1/v.jpg"]
    left = index_of("v.jpg", "w.jpg", root=ROOT / "ward/left")
    assert meant(left, "ward/right/v.jpg") == [None]
    assert meant(left, "right/v.jpg", "left/w.jpg") == [None, "ward/left/w.jpg"]


def test_two_rows_that_could_each_be_the_image_are_both_refused():
    assert meant(index_of("v.jpg"), "north/v.jpg", "south/v.jpg") == [None, None]
    assert meant(index_of("c.png"), "aaaa1111-c.png", "bbbb2222-c.png") == [None, None]


def test_namesakes_need_their_folders_and_the_guard_can_be_lifted():
    (match,) = index_of("a/1.png", "b/1.png").find([Name("1.png")]).values()
    assert match.is_ambiguous and "“a/1.png”" in match.reason
    assert meant(index_of("1.png", "b/1.png"), "1.png", "b/1.png") == ["1.png", "b/1.png"]
    assert meant(index_of("p1/1.png", by_name_alone=True), "p2/1.png") == ["p1/1.png"]


def test_a_row_is_compared_with_few_of_its_namesakes(monkeypatch):
    names = [f"patient{k}/study{k % 2}/view.png" for k in range(2000)]
    index, compared, in_order = index_of(*names[:1000]), [], matching.in_order
    monkeypatch.setattr(matching, "in_order", lambda *a: compared.append(a) or in_order(*a))
    assert meant(index, *(f"set/{name}" for name in names)) == [*names[:1000], *[None] * 1000]
    assert len(compared) < 5 * len(names)


folders = st.sampled_from(["a", "A", "b", "a_b", "p1", "p2", "images", "masks", "1"])
files = st.sampled_from(["1.png", "1.tif", "a_1.png", "1_frame1.png", "A_1.PNG", "1.2.3", "1.2.4"])
trees = st.sets(st.tuples(st.lists(folders, max_size=4).map(tuple), files), min_size=1, max_size=25)


@given(trees)
def test_exported_names_are_distinct_and_lead_back_to_their_images(tree):
    depths = {ROOT.joinpath(*parts, file): len(parts) for parts, file in tree}
    names = export_names(depths)
    assert len({folded(name.stem) for name in names.values()}) == len(tree)
    for spelling in ("short", "whole"):
        written = {Name.written(getattr(n, spelling)): path for path, n in names.items()}
        assert {name: m.path for name, m in ImageIndex(depths).find(written).items()} == written


def test_masks_and_coco_for_a_patient_who_is_not_in_the_study(empty_study, tmp_path):
    save(tmp_path / "scans/left/001.png", blobs(0)[0])
    add_images(empty_study, [tmp_path / "scans"])
    for seed, side in enumerate(("left", "right")):
        save(tmp_path / "drawn" / side / "001_mask.png", blobs(seed)[1])
    for path in ("drawn/right", "drawn/right/001_mask.png"):
        save(tmp_path / "scans/right/001.png", blobs(1)[0])
        assert bring_in(empty_study, [tmp_path / path]).labels == 0
    report = bring_in(empty_study, [tmp_path / "drawn"])
    assert report.labels == 1 and "not in the study" in report.problems[0].reason
    assert np.array_equal(empty_study.labels.raster(1), blobs(0)[1])
    document = {
        "images": [{"id": k, "file_name": f"{s}/001.png"} for k, s in enumerate(("left", "right"))],
        "annotations": [
            {"image_id": k, "segmentation": [[x, 0, x + 5, 0, x + 5, 5, x, 5]]}
            for k, x in enumerate((0, 30))
        ],
    }
    (tmp_path / "c.json").write_text(json.dumps(document))
    bring_in(empty_study, [tmp_path / "c.json"])
    assert empty_study.labels.raster(2).sum() == 25


def test_an_export_is_not_put_on_another_picture_of_the_same_name(tmp_path):
    for seed, name in enumerate("ab"):
        with Study.create(tmp_path / name, ["blob"]) as study:
            add_images(study, [save(tmp_path / f"from {name}" / "001.png", blobs(seed)[0])])
            if name == "a":
                label(study, 1, blobs(0)[1].astype(np.int16))
                send_out(study, tmp_path / "out")
                continue
            assert "another picture" in bring_in(study, [tmp_path / "out"]).problems[0].reason
            assert bring_in(study, [tmp_path / "out"], by_name_alone=True).labels == 1


@pytest.mark.parametrize(
    "mask",
    [
        "w_mask.png",
        "w_masks.tif",
        "w_cp_masks.png",
        "w_Simple Segmentation.tif",
        "w-labels.png",
        "mask_w.png",
        "w_mask_1.png",
    ],
)
def test_a_mask_beside_its_image_is_not_added_and_finds_it(empty_study, tmp_path, mask):
    image, truth = blobs(0)
    files = [save(tmp_path / "d/w.tif", image), save(tmp_path / "d" / mask, truth)]
    save(tmp_path / "d/lung_mask.png", blobs(1)[0])
    assert add_images(empty_study, [tmp_path / "d"]).images == 2
    assert add_images(empty_study, files).images == 0
    assert bring_in(empty_study, [tmp_path / "d"]).labels == 1
    (labelled,) = (item for item in items_of(empty_study) if item.revision_id)
    assert labelled.path.name == "w.tif"


def test_a_table_names_deep_namesakes_apart(dubito, tmp_path):
    names = [f"{ward}/p{k}/s1/view.png" for ward in ("east", "west") for k in (1, 2)]
    for seed, name in enumerate(names):
        save(tmp_path / "i" / name, blobs(seed)[0])
    rows = [f"{name},{label}" for name, label in zip(names, "abba", strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["file,label", *rows]))
    table = tmp_path / "t.csv"
    for study in ("first", "second"):
        dubito("new", tmp_path / study, "--task", "classify", "--classes", "a,b", "--backbone=none")
        dubito("add", tmp_path / study, tmp_path / "i")
        dubito("import", tmp_path / study, table)
        dubito("export", tmp_path / study, "--out", tmp_path / f"{study} out")
        table = tmp_path / f"{study} out/labels.csv"
        found = csv.DictReader(table.read_text().splitlines())
        assert [f"{row['file']},{row['label']}" for row in found] == rows


@pytest.mark.parametrize(
    ("added", "mask", "imported"),
    [
        ("set/train/images", "set/test/masks/1.png", "set/test/masks"),
        ("set/east/images", "set/west/masks/1.png", "set/west/masks"),
        ("set/east/images", "set/west/masks/1.png", "set"),
        ("set/east", "drawn/west/1.png", "drawn"),
        ("set", "drawn/north/1.png", "drawn/north"),
    ],
)
def test_a_mask_that_lies_with_another_image_is_that_one_s(
    empty_study, tmp_path, added, mask, imported
):
    side = "train" if "train" in added else "east"
    save(tmp_path / "set" / side / ("images" if "images" in added else "") / "1.png", blobs(0)[0])
    add_images(empty_study, [tmp_path / added])
    save(tmp_path / "set/west/images/1.png", blobs(1)[0])
    save(tmp_path / mask, blobs(1)[1])
    assert bring_in(empty_study, [tmp_path / imported]).labels == 0


@pytest.mark.parametrize("theirs_are_here", [True, False])
def test_masks_of_another_site_are_not_given_to_this_site_s_patients(
    empty_study, tmp_path, theirs_are_here
):
    save(tmp_path / "images/east/p1/1.png", blobs(0)[0])
    add_images(empty_study, [tmp_path / "images/east"])
    if theirs_are_here:
        save(tmp_path / "images/west/p1/1.tif", blobs(1)[0])
    folder = tmp_path / ("from a colleague" if theirs_are_here else "masks")
    save(folder / "west/p1/1.png", blobs(1)[1])
    assert bring_in(empty_study, [folder]).labels == 0
    save(folder / "east/p1/1.png", blobs(0)[1])
    assert bring_in(empty_study, [folder]).labels == 1


@pytest.mark.parametrize(("folder", "is_clear"), [("masks/blob", True), ("masks/v2", False)])
def test_a_folder_that_may_be_another_site_is_asked_about(empty_study, tmp_path, folder, is_clear):
    for k in (1, 2):
        save(tmp_path / f"images/20x/p{k}/1.png", blobs(k)[0])
        save(tmp_path / folder / f"p{k}/1.png", blobs(k)[1])
    add_images(empty_study, [tmp_path / "images/20x"])
    report = bring_in(empty_study, [tmp_path / folder])
    assert report.labels == 2 * is_clear
    if not is_clear:
        assert "“v2/p1/1” is not in the study. “20x/p1/1.png” is" in report.problems[0].reason
        assert bring_in(empty_study, [tmp_path / folder], by_name_alone=True).labels == 2
    for k, item in enumerate(items_of(empty_study), 1):
        assert np.array_equal(empty_study.labels.raster(item.revision_id) > 0, blobs(k)[1] > 0)


def test_a_leading_folder_must_not_contradict_the_one_that_was_added():
    index = index_of("p1/1.png", root=ROOT / "York")
    for row in ("Leeds/p1/1.png", "C:/work/images/Leeds/p1/1.png"):
        assert meant(index, row) == [None]
    for row in ("p1/1.png", "York-2024/p1/1.png", "D:/scans/p1/1.png"):
        assert meant(index, row) == ["York/p1/1.png"]


def test_an_export_goes_to_a_converted_copy_only_in_the_same_folders():
    paths = {ROOT / "east/p1/1.png": 1}
    index = ImageIndex(paths, fingerprints=dict.fromkeys(paths, "of the copy"))
    names = [Name.written(f"{site}/p1/1.tif", fingerprint="other") for site in ("east", "west")]
    assert [index.find([name])[name].path for name in names] == [*paths, None]


def test_a_copy_in_another_patient_s_folder_is_still_another_patient_s():
    paths = {ROOT / "p2/001.png": 1}
    name = Name.written("p1/001.png", fingerprint="same")
    index = ImageIndex(paths, fingerprints=dict.fromkeys(paths, "same"))
    assert index.find([name])[name].path is None
    padded = Name.written("001.png", patient="P002")
    assert index.find([padded])[padded].path == ROOT / "p2/001.png"


def test_a_table_s_place_and_patient_say_which_namesake_it_means(tmp_path):
    paths = [save(tmp_path / f"d/p{k}/1.png", blobs(k)[0]) for k in (1, 2, 3)]
    index, elsewhere = ImageIndex(dict.fromkeys(paths[:2], 1)), tmp_path / "t.csv"
    names = [
        Name.written("1.png", tmp_path / "d/p2/t.csv"),
        Name.written("1.png", elsewhere, patient="P1"),
        Name.written("1.png", elsewhere, patient="p3"),
    ]
    assert [index.find([name])[name].path for name in names] == [paths[1], paths[0], None]
    beside_another = Name.written("1.png", tmp_path / "d/p3/t.csv")
    assert ImageIndex({paths[0]: 0}).find([beside_another])[beside_another].is_contradicted


def test_an_export_does_not_change_what_the_masks_in_its_folder_mean(empty_study, tmp_path):
    pixels, objects = crowd(0)
    add_images(empty_study, [save(tmp_path / "a.png", pixels)])
    mask = save(tmp_path / "masks/a.png", np.uint8(objects))
    bring_in(empty_study, [mask])
    send_out(empty_study, mask.parent)
    report = bring_in(empty_study, [mask], "second")
    assert (report.labels, report.problems) == (1, [])
