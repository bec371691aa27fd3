"""An export imports again as it was, and stays its maker's through other programs."""

import csv
import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dubito.editing.findings import ABSENT, PRESENT, UNSURE
from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.errors import DubitoError
from dubito.exchange.batch.run_folder import UNFINISHED
from dubito.exchange.exports.predictions import RunWatcher, predict_files
from dubito.exchange.imports.add_images import add_images
from dubito.exchange.imports.label_tables import import_tables
from dubito.quantify.objects import number_objects
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.support.clinical import write_dicom
from tests.support.synthetic import blobs, label, save
from tests.support.transfers import bring_in, items_of, send_out

RATERS = "Ånna", "=B", "C, the third"
ORIGINS = Origin.DRAWN, Origin.IMPORTED, Origin.ACCEPTED, Origin.MODEL, Origin.BULK
folders = st.lists(st.sampled_from(["p1", "p2", "s1", "é"]), max_size=4).map("/".join)
names = st.sets(st.tuples(folders, st.sampled_from(["v", "v_mask2d", "w"])), min_size=2, max_size=5)


@contextmanager
def two_studies(tree, suffix, task=TaskKind.SEGMENT):
    """With the same images, which were copied and added in another order, and the same classes."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for seed, (folder, stem) in enumerate(sorted(tree)):
            path = root / "here" / folder / f"{stem}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            (write_dicom if suffix == "dcm" else save)(path, blobs(seed)[0])
        copies = sorted(shutil.copytree(root / "here", root / "there").rglob(f"*.{suffix}"))
        with (
            Study.create(root / "a", ["x", "Nécrose"], Settings(task=task)) as first,
            Study.create(root / "b", ["Nécrose", "x"], Settings(task=task)) as second,
        ):
            add_images(first, [root / "here"])
            depths = {path: len(path.relative_to(root / "there").parts) - 1 for path in copies}
            second.catalogue.add(copies[::-1], folder_depths=depths)
            yield first, second, root / "out"


def random_label(rng):
    """Touching objects, holes, lone pixels, and perhaps a gap or nothing at all."""
    objects = rng.integers(0, 7, (8, 8)).repeat(8, 0).repeat(8, 1) * (rng.random((64, 64)) > 0.02)
    objects *= rng.random() > 0.15
    raster = np.array([0, 1, 1, 2, 2, 1, 0], np.int16)[objects]
    if gap := rng.choice([0, NOT_SURE, UNPAINTED]):
        raster[5:20, 30:41] = gap
    return raster, (objects * (raster > 0)).astype(np.uint32)


def described(study, item):
    revision = study.labels.revisions([item.revision_id])[item.revision_id]
    return revision.rater, revision.origin, revision.created_at.replace(microsecond=0)


def same_partition(first, second):
    pairs = np.unique([first.ravel(), second.ravel()], axis=1).shape[1]
    return pairs == len(np.unique(first)) == len(np.unique(second))


@pytest.mark.parametrize("form", ["masks", "geojson", "coco", "dicom-seg"])
@settings(max_examples=6)
@given(names, st.integers(0, 1000))
def test_masks_come_back_the_same_in_another_study(form, tree, seed):
    rng = np.random.default_rng(seed)
    with two_studies(tree, "dcm" if form == "dicom-seg" else "png") as (first, second, out):
        for item in items_of(first):
            raster, objects = random_label(rng)
            how = RATERS[rng.integers(3)], ORIGINS[rng.integers(4)], SelectionReason.REVIEW
            first.labels.import_many({item.id: LabelSubmission(raster, *how, objects=objects)})
        send_out(first, out, form)
        assert bring_in(second, [out], "login").problems == []
        theirs = {item.image.name: item for item in items_of(second)}
        for item in items_of(first):
            other = theirs[item.image.name]
            assert described(second, other) == described(first, item)
            ours, back = (
                first.labels.raster(item.revision_id),
                second.labels.raster(other.revision_id),
            )
            assert np.array_equal(np.where(back > 0, 3 - back, back), ours)
            if form != "dicom-seg":
                objects = number_objects(back, second.labels.objects(other.revision_id))
                assert same_partition(objects, first.labels.objects(item.revision_id))
        for study in (first, second):
            assert bring_in(study, [out], "login").unchanged == len(tree)


@pytest.mark.parametrize("task", [TaskKind.CLASSIFY, TaskKind.MULTILABEL])
@settings(max_examples=8)
@given(names, st.integers(0, 1000))
def test_tables_come_back_the_same_in_another_study(task, tree, seed):
    rng = np.random.default_rng(seed)
    with two_studies(tree, "png", task) as (first, second, out):
        for item in items_of(first):
            findings = {k: (PRESENT, ABSENT, UNSURE)[rng.integers(3)] for k in (1, 2)}
            findings = {int(rng.integers(1, 3)): PRESENT} if task == "classify" else findings
            how = RATERS[rng.integers(3)], ORIGINS[rng.integers(5)], SelectionReason.REVIEW
            first.labels.import_many({item.id: LabelSubmission(findings, *how)})
        send_out(first, out, "csv")
        import_tables(second, [out], "login")
        theirs = {item.image.name: item for item in items_of(second)}
        for item in items_of(first):
            other = theirs[item.image.name]
            assert described(second, other) == described(first, item)
            back = second.labels.findings(other.revision_id)
            assert {3 - k: v for k, v in back.items()} == first.labels.findings(item.revision_id)
        for study in (first, second):
            assert import_tables(study, [out / "labels.csv"], "login").unchanged == len(tree)


@pytest.fixture
def other(trained, tmp_path):
    with Study.create(tmp_path / "other", ["blob"]) as study:
        study.catalogue.add([i.path for i in trained.catalogue.images()], split=Split.AUDIT)
        yield study


def latest(study, item_id):
    return study.labels.history(item_id)[-1]


def only_the_masks(out):
    return shutil.copytree(out / "masks", out.with_name("copied"))


def converted(out):
    """As a script leaves them: without their notes, and with other values."""
    for path in (out / "masks").iterdir():
        Image.fromarray(255 * np.asarray(Image.open(path))).save(path.with_suffix(".tif"))
        path.unlink()
    return out / "masks"


def saved_under_other_names(out):
    for path in (out / "masks").iterdir():
        if int(path.stem[-3:]) in range(3, 9):
            save(out / "checked" / f"{path.stem}_mask.png", np.asarray(Image.open(path)))
        else:
            (out / "checked").mkdir(exist_ok=True)
            shutil.copy(path, out / "checked")
    return out / "checked"


def through_qupath(out):
    folder = out.with_name("qupath")
    folder.mkdir()
    for path in out.glob("*.geojson"):
        features = json.loads(path.read_text())["features"][::-1]
        for feature in features:
            turned = shapely.geometry.shape(feature["geometry"]).reverse()
            feature["geometry"] = shapely.geometry.mapping(turned)
        (folder / path.name).write_text(json.dumps(features))
    return folder


def stripped(out):
    for path in out.glob("*json"):
        document = json.loads(path.read_text())
        document.pop("dubito", None)
        for entry in (*document.get("images", ()), *document.get("annotations", ())):
            entry.pop("dubito", None), entry.pop("attributes", None)
        for feature in document.get("features", ()):
            del feature["properties"]["metadata"]
        path.write_text(json.dumps(document))
    return out


@pytest.mark.parametrize(
    ("form", "journey"),
    [
        ("masks", Path),
        ("masks", only_the_masks),
        ("masks", converted),
        ("masks", saved_under_other_names),
        ("masks", lambda out: out / "objects"),
        ("geojson", through_qupath),
        ("geojson", stripped),
        ("coco", stripped),
    ],
)
def test_a_prediction_never_comes_back_as_a_person_s(trained, other, tmp_path, form, journey):
    trained.queues.ask([], withdraw=range(1, 13))
    send_out(trained, tmp_path / "out", form, predictions=True)
    folder, mapping = journey(tmp_path / "out"), {"255": 1}
    for study in (trained, other):
        report = bring_in(study, [folder], "login", mapping)
        assert (report.problems, report.by_model) == ([], 6)
        assert {latest(study, k).origin for k in range(4, 10)} == {Origin.PREDICTED}
        assert {k.item_id for k in study.labels.in_force()} == {1, 2, 3, 10, 11, 12}
    assert latest(other, 1).rater == latest(trained, 1).rater != "login"
    assert latest(other, 4).version_id is None and latest(trained, 4).version_id == 1


def test_what_predict_writes_is_a_prediction_in_any_study(trained, other, tmp_path):
    predict_files(trained, [trained.items.get(1).path.parent], tmp_path / "out")
    assert bring_in(other, [tmp_path / "out"]).by_model == 12
    assert bring_in(other, [converted(tmp_path / "out")], mapping={"255": 1}).unchanged == 12
    assert other.labels.in_force() == []


def test_a_mask_that_was_corrected_elsewhere_is_the_importer_s(trained, tmp_path):
    trained.queues.ask([], withdraw=range(1, 13))
    send_out(trained, tmp_path / "out", predictions=True)
    for name in ("blob000.png", "blob004.png"):
        values = np.array(Image.open(tmp_path / "out/masks" / name))
        values[:3, :3] = 1 - values[0, 0]
        save(tmp_path / "out/masks" / name, values)
    report = bring_in(trained, [tmp_path / "out"], "Editor")
    assert (report.labels, report.replaced, report.by_model) == (2, 1, 5)
    found = [(trained.items.get(k).rater, trained.items.get(k).origin) for k in (1, 5)]
    assert found == [("Editor", Origin.IMPORTED), ("Editor", Origin.ACCEPTED)]


def test_an_outline_that_was_deleted_in_qupath_makes_a_corrected_prediction(trained, tmp_path):
    send_out(trained, tmp_path / "out", "geojson", predictions=True)
    path = through_qupath(tmp_path / "out") / "blob004.geojson"
    path.write_text(json.dumps(json.loads(path.read_text())[1:]))
    bring_in(trained, [path], "Editor", unmarked="background")
    assert trained.items.get(5).origin is Origin.ACCEPTED


def test_a_row_that_was_edited_in_a_spreadsheet_is_the_importer_s(tmp_path):
    with two_studies({("", "v"), ("", "w")}, "png", TaskKind.CLASSIFY) as (first, second, out):
        answer = LabelSubmission(
            {1: PRESENT}, "Model version 1", Origin.MODEL, SelectionReason.GUARANTEE
        )
        first.labels.import_many({1: answer, 2: answer})
        send_out(first, out, "csv")
        text = (out / "labels.csv").read_text()
        (out / "labels.csv").write_text(text.replace("v.png,x", "v.png,Nécrose"), "cp1252")
        import_tables(second, [out / "labels.csv"], "Editor")
        found = {item.name: (item.rater, item.origin) for item in items_of(second)}
    assert found == {"v.png": ("Editor", "accepted"), "w.png": ("Model version 1", "model")}


@pytest.mark.parametrize("form", ["masks", "geojson"])
def test_another_class_for_the_same_outline_is_the_importer_s(form):
    with two_studies({("", "v")}, "png") as (first, _, out):
        label(first, 1, blobs(0)[1].astype(np.int16))
        send_out(first, out, form)
        if form == "masks":
            save(out / "masks/v.png", np.uint8(2) * blobs(0)[1])
        else:
            text = (out / "v.geojson").read_text()
            (out / "v.geojson").write_text(text.replace('"name":"x"', '"name":"N\\u00e9crose"'))
        bring_in(first, [out], "Editor")
        item = first.items.get(1)
        assert item.rater == "Editor" and first.labels.raster(item.revision_id).max() == 2


def test_another_rater_s_masks_replace_nothing_and_are_flagged(study, tmp_path):
    label(study, 1)
    report = bring_in(study, [save(tmp_path / "m/blob000.png", blobs(5)[1])], "Second")
    assert (report.opinions, report.replaced) == (1, 0)
    assert send_out(study, tmp_path / "out").disputed == 1
    assert np.array_equal(Image.open(tmp_path / "out/masks/blob000.png"), blobs(0)[1])
    (row,) = csv.DictReader((tmp_path / "out/provenance-masks.csv").read_text().splitlines())
    assert row["disputed"] == "1"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_folder_s_masks_and_its_table_always_agree(trained, tmp_path):
    out, images = tmp_path / "out", [trained.items.get(1).path.parent]
    send_out(trained, out, predictions=True)
    send_out(trained, out)
    rows = csv.DictReader((out / "provenance-masks.csv").read_text().splitlines())
    assert sorted(out / row["output"] for row in rows) == sorted((out / "masks").iterdir())
    assert len(list((out / "objects").iterdir())) == 6
    before = contents(out)
    with pytest.raises(DubitoError, match="new folder"):
        predict_files(trained, images, out)
    with pytest.raises(DubitoError, match="new folder"):
        send_out(trained, out, "uncertainty")
    assert contents(out) == before
    save(out / "masks/blob000.png", blobs(3)[1])
    with pytest.raises(DubitoError, match="has been changed"):
        send_out(trained, out)


def test_a_stopped_export_leaves_the_earlier_one_whole(trained, tmp_path):
    images, out = [trained.items.get(1).path.parent], tmp_path / "out"
    predict_files(trained, images, out)
    before = contents(out)
    with pytest.raises(DubitoError, match="Stopped"):
        predict_files(trained, images, out, watcher=RunWatcher(lambda done, *_: done < 3))
    assert {k: v for k, v in contents(out).items() if k.parts[0] != UNFINISHED} == before


@pytest.mark.parametrize("form", ["masks", "geojson", "coco", "csv", "dicom-seg"])
def test_pseudonyms_let_no_name_out_and_lead_back(empty_study, tmp_path, form):
    (tmp_path / "i/Placeholder ward").mkdir(parents=True)
    write_dicom(tmp_path / "i/Placeholder ward/Placeholder_1950.dcm", blobs(0)[0])
    add_images(empty_study, [tmp_path / "i"])
    label(empty_study, 1, blobs(0)[1].astype(np.int16))
    send_out(empty_study, tmp_path / "out", form, pseudonyms=True)
    assert "Placeholder" not in str(contents(tmp_path / "out"))
    (row,) = csv.DictReader((empty_study.folder / "pseudonyms.csv").read_text().splitlines())
    assert row["file"] == "Placeholder ward/Placeholder_1950.dcm"
    assert row["pseudonym"] in (tmp_path / f"out/provenance-{form}.csv").read_text()
    if form != "csv":
        assert bring_in(empty_study, [tmp_path / "out"]).unchanged == 1


def test_cases_go_out_under_pseudonyms_and_their_nuclei_stay_the_model_s(counted, tmp_path):
    stems = [image.path.stem for image in counted.catalogue.images()]
    for form in ("scores", "reports", "nuclei"):
        send_out(counted, tmp_path / "out", form, pseudonyms=True)
    names = [path.name for path in (tmp_path / "out").glob("*.*.geojson")]
    assert len(names) == 3 and all(name.startswith("image-") for name in names)
    files = [row.split(",")[0] for row in (tmp_path / "out/scores.csv").read_text().splitlines()]
    assert not {Path(file).stem for file in files} & set(stems)
    report = bring_in(counted, [tmp_path / "out" / names[0]], mapping={"*": 2})
    assert report.by_model and not report.labels
