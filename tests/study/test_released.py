"""What release 0.1.0 stored opens whole, and gives the figures that it gave then."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from alembic import command, config
from PIL import Image
from sqlalchemy import create_engine, select, update

from dubito.editing.raster import unpack
from dubito.learning.model_io.model_files import read_model
from dubito.study.db import schema
from dubito.study.db.backups import backups_in
from dubito.study.db.locking import write_lock
from dubito.study.study import Study
from tests.support.clinical import write_dicom
from tests.support.synthetic import label, truth_of

TASKS = "segment", "classify", "multilabel"
WORK = "classes", "raters", "items", "revisions", "versions", "regions", "counts", "results"
"""The tables that hold what people and models did."""


@pytest.fixture
def released(shared_data, tmp_path):
    folder = shutil.copytree(
        shared_data / "released/format-2", tmp_path / "released", copy_function=shutil.copyfile
    )
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    return folder


def rows_of(database, query):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(query)]


def format_of(database):
    return rows_of(database, "SELECT * FROM alembic_version")[0]["version_num"]


def work_in(database):
    return {table: rows_of(database, f"SELECT * FROM {table} ORDER BY rowid") for table in WORK}


def table_in(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_holds(found, stored, place=""):
    """All that was stored is found. Later releases may add keys, and processors round apart."""
    if isinstance(stored, dict):
        for key in stored:
            assert_holds(found[key], stored[key], f"{place}/{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), place
        for number, part in enumerate(stored):
            assert_holds(found[number], part, f"{place}/{number}")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, abs=1e-3), place
    else:
        assert found == stored, place


def assert_figures(dubito, folder, released, task):
    stored = json.loads((released / f"{task}-evaluate.json").read_text())
    assert_holds(json.loads(dubito("evaluate", folder, "--json").out), stored)


@pytest.mark.parametrize("task", TASKS)
def test_a_study_in_use_elsewhere_is_read_and_left_as_it_is(dubito, released, tmp_path, task):
    folder, out = released / task, tmp_path / "out"
    before = (folder / "study.db").read_bytes()
    items = work_in(folder / "study.db")["items"]
    labelled = sum(item["revision_id"] is not None for item in items)
    signed = len(work_in(folder / "study.db")["results"])
    with write_lock(folder):
        assert_figures(dubito, folder, released, task)
        queue = json.loads(dubito("queue", folder, "--json").out)
        assert len(queue) == len(items) - labelled - signed
        dubito("export", folder, "--out", out)
        dubito("pack", folder, "--out", tmp_path / "packed")
    exported = list(out.glob("masks/*.png")) if task == "segment" else table_in(out / "labels.csv")
    assert len(exported) == labelled
    assert (folder / "study.db").read_bytes() == before and not backups_in(folder)
    dubito("unpack", tmp_path / "packed.dubito", "--out", tmp_path / "again")
    assert_figures(dubito, tmp_path / "again", released, task)


@pytest.mark.parametrize("task", TASKS)
def test_a_study_is_updated_learns_on_and_goes_back_to_its_backup(dubito, released, task):
    folder, database = released / task, released / task / "study.db"
    before = work_in(database)
    Study(folder).close()
    assert format_of(database) == schema.FORMAT
    assert_holds(work_in(database), before)
    assert_figures(dubito, folder, released, task)
    dubito("learn", folder, "--seconds", 0.1)
    assert len(work_in(database)["versions"]) > len(before["versions"])
    dubito("restore", folder, len(backups_in(folder)))
    assert format_of(database) == "2"
    assert_figures(dubito, folder, released, task)


def test_masks_lie_on_the_same_pixels(dubito, released, tmp_path):
    dubito("export", released / "segment", "--out", tmp_path / "out")
    stored = rows_of(
        released / "segment/study.db",
        "SELECT search_name, raster FROM items JOIN images ON images.id = image_id "
        "JOIN revisions ON revisions.id = revision_id",
    )
    for row in stored:
        exported = Image.open(tmp_path / "out/masks" / row["search_name"].replace(".jpg", ".png"))
        assert np.array_equal(exported, unpack(row["raster"]))


def test_cases_keep_their_scores_and_signatures(dubito, released, tmp_path):
    dubito("export", released / "segment", "--format", "scores", "--out", tmp_path)
    stored = table_in(released / "segment-scores.csv")
    for row in stored:
        if not row["signed_by"]:  # Only a signed count keeps its intervals.
            row |= {key: "" for key in row if key.endswith(("_low", "_high", "crosses_cut_off"))}
            if row["positive_percent"] == "33.33":  # Allred's proportion of 3 goes up to a third.
                row["allred"] = str(float(row["allred"]) - 1)
    assert_holds(table_in(tmp_path / "scores.csv"), stored)


def test_the_pack_opens_with_its_figures_and_results(dubito, released, tmp_path):
    dubito("unpack", released / "segment.dubito", "--out", tmp_path / "study")
    assert_figures(dubito, tmp_path / "study", released, "segment")
    dubito("export", tmp_path / "study", "--format", "scores", "--out", tmp_path)
    kept = "status", "nuclei", "positive_percent", "h_score", "area_mm2"
    stored = [{key: row[key] for key in kept} for row in table_in(released / "segment-scores.csv")]
    assert_holds(table_in(tmp_path / "scores.csv"), stored)


@pytest.mark.parametrize("task", TASKS)
def test_a_model_file_answers_as_its_study_does(dubito, released, tmp_path, task):
    path = released / f"{task}.dubito-model"
    classes = ",".join(read_model(path).class_names)
    dubito("new", tmp_path / "new", "--task", task, "--classes", classes, "--from", path)
    images = sorted((released / task / "images").iterdir())[:3]
    answers, compared = [], "dhc" if task == "segment" else "p_"
    for folder in (released / task, tmp_path / "new"):
        dubito("predict", folder, *images, "--out", folder / "out")
        rows = table_in(folder / "out/predictions.csv")
        # A new study chooses its own thresholds, so labels of whole images may differ.
        answers.append([{k: row[k] for k in row if k.startswith(compared)} for row in rows])
    assert len(answers[0]) == 3 and all(answers[0]) and answers[0] == answers[1]


def stored_in(older_format, study):
    """Closes it, and moves its rows into a database that the migrations up to that format make."""
    study.close()
    path = study.folder / "study.db"
    newest = path.rename(study.folder.parent / "newest.db")
    engine, settings = create_engine(f"sqlite:///{path}"), config.Config()
    settings.set_main_option("script_location", "dubito.study:migrations")
    with engine.begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, older_format)
    engine.dispose()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("ATTACH ? AS newest", [str(newest)])
        for table in schema.metadata.tables:
            columns = connection.execute(f"PRAGMA main.table_info({table})").fetchall()
            if names := ", ".join(f'"{column[1]}"' for column in columns):
                connection.execute(f"INSERT INTO main.{table} SELECT {names} FROM newest.{table}")
    return study.folder


@pytest.fixture(params=["1", "2"])
def older(study, request):
    for item_id in (1, 2, 10):
        label(study, item_id)
    return stored_in(request.param, study)


def assert_labelled(study):
    assert {found.item_id for found in study.labels.in_force()} == {1, 2, 10}
    for found in study.labels.in_force():
        truth = truth_of(study.items.get(found.item_id))
        assert np.array_equal(study.labels.raster(found.revision_id), truth)


def test_a_reader_sees_an_older_study_in_today_s_format_and_cannot_write(older, dubito, tmp_path):
    before = {path: path.read_bytes() for path in older.rglob("*") if path.is_file()}
    with Study(older, writable=False) as reader:
        assert_labelled(reader)
        with reader.database.reading() as connection:
            for table in schema.metadata.tables.values():
                connection.execute(select(table)).all()
            assert connection.exec_driver_sql("PRAGMA query_only").scalar() == 1
    dubito("export", older, "--out", tmp_path / "out")
    assert len(list(tmp_path.glob("out/masks/*.png"))) == 3
    assert {path: path.read_bytes() for path in older.rglob("*") if path.is_file()} == before


def test_a_writer_backs_an_older_study_up_and_updates_it_beside_a_reader(older):
    was = format_of(older / "study.db")
    with Study(older, writable=False) as reader, Study(older) as writer:
        assert [format_of(backup.path) for backup in backups_in(older)] == [was]
        assert format_of(older / "study.db") == schema.FORMAT
        assert_labelled(writer)
        with writer.database.reading() as connection:
            assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1
        label(writer, 3)
        assert_labelled(reader)


@pytest.mark.parametrize("writable", [False, True])
def test_a_scale_that_the_release_misread_is_right_on_opening(empty_study, tmp_path, writable):
    tags = {"ImagerPixelSpacing": [0.1, 0.1], "EstimatedRadiographicMagnificationFactor": 1.25}
    empty_study.catalogue.add([write_dicom(tmp_path / "a", np.zeros((32, 32), np.uint16), **tags)])
    with empty_study.database.writing() as connection:
        connection.execute(update(schema.images).values(mpp_x=100, mpp_y=100))
    with Study(stored_in("2", empty_study), writable) as study:
        assert study.items.get(1).image.mpp_x == pytest.approx(80)


def test_the_learning_figures_of_the_release_are_known_to_be_measured_otherwise(released):
    with Study(released / "segment") as study:
        assert study.versions.active().figures.audit_before_objects
