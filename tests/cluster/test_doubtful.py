"""A study takes in the least sure images of a table of predictions."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import dubito as api
from dubito.exchange.imports import doubtful
from dubito.exchange.tables import write_table
from dubito.images.identity import ImageFile
from dubito.steps import unwatched
from tests.support.marked import write_marked
from tests.support.synthetic import blobs, save, write_blobs


def queued(dubito, study):
    return [row["file"] for row in json.loads(dubito("queue", study, "--json").out)]


@pytest.mark.parametrize(("task", "form"), [("classify", "csv"), ("multilabel", "parquet")])
def test_the_lowest_dhc_come_first_in_review(dubito, well_taught, tmp_path, task, form):
    paths = write_marked(tmp_path / "atlas", 12, task == "classify")
    dubito("save-model", well_taught(task), "--out", model := tmp_path / "m.dubito-model")
    dubito("predict", model, tmp_path / "atlas", "--out", tmp_path / "out", "--format", form)
    dhc = {path.name: api.load_model(model).predict(path).dhc for path in paths}
    moved = (tmp_path / "atlas").rename(tmp_path / "moved")
    dubito("new", study := tmp_path / "review", "--from", model)
    table = tmp_path / f"out/predictions.{form}"
    assert "Added 3 images" in dubito("add-doubtful", study, table, moved, "--count", 3).out
    assert "had 3" in dubito("add-doubtful", study, table, moved / "images", "--count", 5).out
    assert [dhc[name] for name in queued(dubito, study)] == pytest.approx(
        sorted(dhc.values())[:5], abs=1e-4
    )


def test_a_long_table_is_read_in_pages_and_an_image_goes_by_its_worst_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(doubtful, "_READ_WHOLE_BYTES", 0)
    monkeypatch.setattr(doubtful, "_PAGE", 7)
    rows = [(f"=é{k % 40}.svs", (k * 37 % 101) / 100) for k in range(100)]
    write_table(tmp_path / "t.csv", ("file", "dhc"), rows)
    expected = {}
    for name, dhc in sorted(rows, key=lambda row: row[1]):
        expected.setdefault(name, dhc)
    found = doubtful.least_sure(tmp_path / "t.csv", 4, unwatched)
    assert [(image.name, dhc) for image, dhc in found.images.items()] == [*expected.items()][:4]


def test_copies_of_an_image_are_added_once(tmp_path):
    paths = write_blobs(tmp_path, 3)
    twin = Path(shutil.copy(paths[0], paths[0].with_name("twin.png")))
    rows = [(p.name, k / 10, ImageFile.at(p).fingerprint) for k, p in enumerate([twin, *paths])]
    write_table(table := tmp_path / "t.csv", ("file", "dhc", "fingerprint"), rows)
    copy = shutil.copytree(twin.parent, tmp_path / "copy")
    with api.create_study(tmp_path / "review", classes=["blob"]) as study:
        assert api.add_doubtful(study, table, twin.parent, count=2).images == 2
        report = api.add_doubtful(study, table, copy, count=3)
        assert (report.images, report.already_there) == (1, 2)
        assert [i.path.name for i in study.study.catalogue.images()] == [
            path.name for path in (twin, *paths[1:])
        ]


def test_only_the_very_files_of_the_table_are_added(dubito, tmp_path):
    paths = write_blobs(tmp_path, 3)
    outside = save(tmp_path / "outside.png", blobs(9)[0])
    with (table := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [
                ("file", "dhc", "fingerprint"),
                (paths[2].name, "0,1", "changed"),
                ("../outside.png", "0,2", ""),
                (outside, "0,2", ""),
                (paths[1].name, "0,4", ""),
                (paths[0].name, "0,45", ""),
            ]
        )
    dubito("new", study := tmp_path / "review", "--classes", "blob")
    said = dubito("add-doubtful", study, table, tmp_path / "images").err
    assert "changed since" in said and said.count("not found") == 2
    assert queued(dubito, study) == [paths[1].name, paths[0].name]
    assert "None of" in dubito("add-doubtful", study, table, study, status=1).err
    table.write_text("file,dhc\na.png,7\n")
    assert "Line 2" in dubito("add-doubtful", study, table, tmp_path, status=1).err
