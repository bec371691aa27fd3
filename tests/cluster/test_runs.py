"""A run of `predict` gives the same files however it is shared out, stopped or continued."""

import csv
import json
import os
import shutil
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import tifffile
from distributed import Client
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dubito as api
from dubito.cluster import workers
from dubito.cluster.choice import chosen_cluster
from dubito.cluster.dask_worker import WorkPlugin, plugin_name
from dubito.exchange.batch import listing, masks, opening
from dubito.exchange.batch.run_folder import RESULTS_MANIFEST, UNFINISHED
from dubito.exchange.exports import rasters
from dubito.exchange.exports.mosaic import FrameMosaic
from dubito.exchange.exports.tiles import ExportTile
from dubito.exchange.imports.doubtful import least_sure
from dubito.exchange.names import export_names
from dubito.exchange.provenance import Provenance
from dubito.geometry import Rect
from dubito.images import scaled
from dubito.learning.model_io.model_files import find_model
from dubito.quantify.objects import number_objects, renumbered
from dubito.steps import unwatched
from dubito.study.settings import Settings
from tests.support.cluster import NamingWork, all_answers
from tests.support.fluorescence import write_panel
from tests.support.ki67 import section
from tests.support.synthetic import blobs, crowd, save, write_blobs, write_ome_set


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The starter, with small fields, and with no search for each image's scale."""
    path = tmp_path_factory.mktemp("model") / "m.dubito-model"
    settings = Settings(whole_up_to=64, field_side=64)
    replace(find_model(Path("starter")), settings=settings).write(path)
    return path


@pytest.fixture
def images(tmp_path):
    return write_blobs(tmp_path, 6)[0].parent


@pytest.fixture
def client():
    with Client(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        set_as_default=False,
    ) as client:
        yield client


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are opened from now on. Each shard is one piece."""
    names, open_image = [], opening.open_image
    monkeypatch.setattr(workers, "MAX_SHARD_UNITS", 1)
    monkeypatch.setattr(
        opening,
        "open_image",
        lambda path, mpp: names.append(path.name) or open_image(path, mpp=mpp),
    )
    return names


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and UNFINISHED not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def stop(model, images, out, after, stage="Predicting", **options):
    def goes_on(done, total, title):
        return title != stage or done < after

    with pytest.raises(api.DubitoError, match="Stopped"):
        api.predict_files(model, images, out, progress=goes_on, **options)


def test_a_local_cluster_writes_what_one_process_does(dubito, model, images, tmp_path):
    (images / "broken.png").write_bytes((images / "blob000.png").read_bytes()[:300])
    said = dubito("predict", model, images, "--out", tmp_path / "one")
    again = dubito(
        "predict", model, images, "--out", tmp_path / "two", "--cluster", "local", "--workers", 1
    )
    assert contents(tmp_path / "one") == contents(tmp_path / "two") and said.err == again.err
    assert [row["file"] for row in rows_of(tmp_path / "two/skipped.csv")] == ["broken.png"]
    assert len(rows_of(tmp_path / "two/predictions.csv")) == 6
    assert not (tmp_path / "two" / UNFINISHED).exists()


def test_cases_that_workers_count_get_the_same_scores(client, tmp_path):
    pixels = section("near").pixels
    paths = [save(tmp_path / f"{k}.png", pixels[k : k + 128, :192]) for k in (0, 128)]
    scores = []
    for name, cluster in (("one", None), ("two", client)):
        with api.create_study(tmp_path / name, preset="ihc-nuclei") as study:
            api.add_images(study, paths)
            scores.append(api.score_cases(study, cluster=cluster))
    assert scores[0] == scores[1] and all(row["nuclei"] for row in scores[1])
    assert client.status == "running" and not client.cluster.scheduler.worker_plugins.keys() - {
        "shuffle"
    }


def test_runs_share_no_plugin_and_that_of_a_killed_run_is_removed(client, tmp_path):
    cluster, plugins = chosen_cluster(client), client.cluster.scheduler.worker_plugins
    client.register_plugin(WorkPlugin(b"", "", 1), killed := plugin_name("Client-gone"))
    with workers.workers_for(NamingWork(), cluster) as first:
        with workers.workers_for(NamingWork(), cluster):
            assert killed not in plugins and len(plugins.keys() - {"shuffle"}) == 2
        assert all_answers(first, tmp_path, ["plain"])["plain"][0] == "plain"


def test_blocks_of_a_slide_give_what_one_block_does(model, client, tmp_path, monkeypatch, opened):
    monkeypatch.setattr(rasters, "WHOLE_UP_TO_PIXELS", 1000)
    write_panel(slide := tmp_path / "images/panel.ome.tif")
    api.predict_files(model, slide, tmp_path / "one")
    monkeypatch.setattr(masks, "BLOCK_FIELDS", 1)
    stop(model, slide, tmp_path / "two", 2, "Predicting on large images")
    api.predict_files(model, slide, tmp_path / "two", cluster=client.scheduler.address)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len(rows_of(tmp_path / "two/predictions.csv")) == 4
    whole = api.load_model(model).predict(slide)
    assert len(rows_of(tmp_path / "two/cells.csv")) == whole.object_count


def test_a_stopped_run_does_only_what_is_left_or_has_changed(model, images, tmp_path, opened):
    stop(model, images, out := tmp_path / "out", after=4)
    assert not contents(out)
    save(images / "blob000.png", blobs(99)[0])
    (images / "blob001.png").unlink()
    shutil.copy(images / "blob005.png", images / "blob002.tif")  # It renames blob002's mask.
    opened.clear()
    assert api.predict_files(model, images, out).resumed == 1
    assert opened == ["blob000.png", "blob002.png", "blob002.tif", "blob004.png", "blob005.png"]
    api.predict_files(model, images, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_the_files_of_one_image_give_it_once_and_a_change_to_any_is_noticed(model, tmp_path):
    write_ome_set(files := tmp_path / "set")
    stop(model, files, out := tmp_path / "out", 0, "Writing the table")
    os.utime(files / "2.ome.tif", (0, 0))
    stop(model, files, out, 3, "Predicting on large images")
    report = api.predict_files(model, files, out)
    rows = [(row["file"], row["mask"]) for row in rows_of(report.table)]
    assert rows == [("0.ome.tif", f"masks/0.ome_frame{k}.png") for k in (1, 2, 3)]
    assert (report.images, report.resumed) == (1, 1)


def test_a_file_that_changes_between_its_blocks_is_left_out_whole(model, images, tmp_path, opened):
    frames = np.stack([blobs(k)[0] for k in range(6)])
    tifffile.imwrite(stack := images / "a.tif", frames, imagej=True, metadata={"axes": "ZYX"})

    def change(done, total, title):
        if title == "Predicting on large images" and done:
            tifffile.imwrite(stack, frames[:2])

    with pytest.warns(UserWarning, match="changed while"):
        api.predict_files(
            model, [stack, images / "blob000.png"], out := tmp_path / "out", progress=change
        )
    assert [path.name for path in (out / "masks").iterdir()] == ["blob000.png"]
    assert [row["file"] for row in rows_of(out / "predictions.csv")] == ["blob000.png"]


def test_other_options_or_weights_share_no_shard_and_spoil_none(model, images, tmp_path, opened):
    stop(model, images, out := tmp_path / "out", after=3)
    file = find_model(model)
    replace(file, config=replace(file.config, seed=7)).write(other := tmp_path / "o.dubito-model")
    for which, options in ((other, {}), (model, {"mpp": 0.4}), (model, {"table_only": True})):
        opened.clear()
        with pytest.warns(UserWarning, match="another model or other options"):
            stop(which, images, out, after=1, **options)
        assert opened == ["blob000.png"]
    assert api.predict_files(model, images, out).resumed == 3
    assert not (out / UNFINISHED).exists()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_swap_that_fails_leaves_the_earlier_results(
    model, images, tmp_path, monkeypatch, is_killed
):
    first, second = images / "blob000.png", images / "blob001.png"
    api.predict_files(model, first, out := tmp_path / "out")
    before, rename, is_dead = contents(out), Path.rename, []

    def failing(path, target):
        if is_dead or path.parts[-2:] == ("staged", "uncertainty"):
            is_dead.extend([True] * is_killed)
            raise OSError(5, "Input/output error")
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(api.DubitoError, match="Input/output"):
        patch.setattr(Path, "rename", failing)
        api.predict_files(model, second, out)
    if is_killed:
        assert not (out / "predictions.csv").exists()
        stop(model, second, out, after=0, stage="Writing the table")
    assert contents(out) == before
    assert api.predict_files(model, second, out).resumed == 1
    assert [path.name for path in (out / "masks").iterdir()] == ["blob001.png"]


def test_results_of_the_release_are_replaced_and_edited_ones_are_not(model, images, tmp_path):
    api.predict_files(model, images / "blob000.png", out := tmp_path / "out")
    listed = dict(map(json.loads, (out / RESULTS_MANIFEST).read_text().splitlines()))
    (out / ".dubito-export").write_text(json.dumps({"predict": listed}))
    (out / RESULTS_MANIFEST).unlink()
    api.predict_files(model, images / "blob001.png", out, table_only=True)
    assert set(contents(out)) == {".dubito-export", RESULTS_MANIFEST, "predictions.csv"}
    (out / "predictions.csv").write_text("edited")
    with pytest.raises(api.DubitoError, match="has been changed"):
        api.predict_files(model, images, out)


def test_two_runs_cannot_share_a_folder(model, images, tmp_path):
    def meanwhile(*_):
        with pytest.raises(api.DubitoError, match="Another run"):
            api.predict_files(model, images, tmp_path / "out")

    assert api.predict_files(
        model, images / "blob000.png", tmp_path / "out", progress=meanwhile
    ).images


def test_a_damaged_shard_is_never_taken_for_a_result(model, images, tmp_path):
    stop(model, images, out := tmp_path / "out", after=1)
    next(out.rglob("*.jsonl")).write_bytes(b"")
    with pytest.raises(api.DubitoError, match="is damaged"):
        api.predict_files(model, images, out)
    assert not contents(out)


@pytest.mark.parametrize("gone", ["share", "share/images"])
def test_images_that_vanish_stop_the_run_and_spoil_nothing(model, tmp_path, opened, gone):
    write_blobs(share := tmp_path / "share", 6)
    shutil.rmtree(share / "masks")
    api.predict_files(model, share / "images/blob000.png", out := tmp_path / "out")
    before, folder = contents(out), tmp_path / gone

    def drop_out(done, total, title):
        if title == "Predicting" and done and folder.exists():
            folder.rename(tmp_path / "away")

    for progress in (drop_out, None):
        with pytest.raises(api.DubitoError, match="gone or empty"):
            api.predict_files(model, share, out, progress=progress)
    assert contents(out) == before
    (tmp_path / "away").rename(folder)
    report = api.predict_files(model, share, out)
    assert (report.images, report.skipped) == (6, 0) and 0 < report.resumed < 6


def test_results_among_the_images_are_not_predicted_on(model, tmp_path):
    save(tmp_path / "nest/objects/own.png", blobs(0)[0])
    for out in ("nest/results", "nest/results", "nest/others"):
        assert api.predict_files(model, tmp_path / "nest", tmp_path / out).images == 1


@pytest.mark.parametrize("how", ["gone", "empty", "linked"])
def test_images_that_vanish_between_runs_keep_their_results(model, tmp_path, how):
    first, second = (save(tmp_path / f"{k}/{k}.png", blobs(k)[0]) for k in (1, 2))
    paths, out = [first.parent, second.parent], tmp_path / "out"
    if how == "linked":
        (paths.pop() / "../1/link.png").symlink_to(second)
    api.predict_files(model, paths, out, table_only=True)
    before = contents(out)
    second.unlink()
    if how != "empty":
        second.parent.rmdir()
    with pytest.raises(api.DubitoError, match="so the earlier results"):
        api.predict_files(model, paths, out, table_only=True)
    assert contents(out) == before
    for _ in range(2):
        with pytest.warns(UserWarning):
            report = api.predict_files(model, paths, tmp_path / "other", table_only=True)
        assert (report.images, report.skipped) == (1, 1)


def test_a_stopped_run_keeps_its_work_while_its_links_are_broken(model, tmp_path):
    for k in (1, 2):
        (tmp_path / f"{k}").mkdir()
    (tmp_path / "1/link.png").symlink_to(save(tmp_path / "2/a.png", blobs(0)[0]))
    stop(model, tmp_path / "1", out := tmp_path / "out", 0, "Writing the table")
    (tmp_path / "2").rename(tmp_path / "away")
    with pytest.raises(api.DubitoError, match="gone or empty"):
        api.predict_files(model, tmp_path / "1", out)
    (tmp_path / "away").rename(tmp_path / "2")
    assert api.predict_files(model, tmp_path / "1", out).resumed == 1


@pytest.mark.parametrize("out", ["nest/results", "nest"])
def test_a_pattern_that_comes_to_name_the_results_still_continues_its_run(model, tmp_path, out):
    def named():
        return list(tmp_path.glob("nest/[!.]*"))

    save(tmp_path / "nest/own/a.png", blobs(0)[0])
    for _ in range(2):
        stop(model, named(), tmp_path / out, 0, "Writing the table")
        report = api.predict_files(model, named(), tmp_path / out)
        assert (report.images, report.resumed, report.skipped) == (1, 1, 0)


def test_a_trial_on_other_paths_leaves_an_unfinished_run(model, images, tmp_path, opened):
    stop(model, images, out := tmp_path / "out", after=5)
    with pytest.warns(UserWarning, match="on other images"):
        api.predict_files(model, images / "blob000.png", out)
    calls = []
    assert api.predict_files(model, images, out, progress=lambda *a: calls.append(a)).resumed >= 5
    assert len(set(calls)) == len(calls) and not (out / UNFINISHED).exists()


@pytest.mark.parametrize("table_only", [False, True])
def test_a_large_slide_is_ranked_as_a_small_one_is(model, tmp_path, monkeypatch, table_only):
    monkeypatch.setattr(scaled, "SPARSE_ABOVE_PIXELS", 1000)
    slide, ranks = save(tmp_path / "slide.png", section("near").pixels[:64, :140]), {}
    for most in (10**6, 1000):
        monkeypatch.setattr(rasters, "WHOLE_UP_TO_PIXELS", most)
        table = api.predict_files(model, slide, tmp_path / "out", table_only=table_only).table
        (ranks[len(rows_of(table)) > 1],) = least_sure(table, 1, unwatched).images.values()
    assert ranks[True] == pytest.approx(ranks[False], abs=1e-5)


def test_names_that_differ_only_in_case_show_no_more_folders():
    found = export_names({Path("/home/me/a", name): 1 for name in ("x.png", "X.PNG")}).values()
    assert [name.whole for name in found] == ["a/x.png", "a/X.PNG"]
    assert len({name.stem.lower() for name in found}) == 2
    assert not any("home" in name.stem for name in found)


def test_a_table_alone_counts_what_the_masks_show(model, tmp_path):
    picture = save(tmp_path / "=é.png", crowd(0, (64, 64))[0])
    report = api.predict_files(model, picture, tmp_path / "t", table_only=True, format="parquet")
    (row,) = pyarrow.parquet.read_table(report.table).to_pylist()
    assert pyarrow.parquet.read_schema(report.table).field("model_version").type == "int64"
    found = (predictor := api.load_model(model)).predict(picture)
    name = predictor.classes[1]
    assert (row["file"], row["dhc"], row["frame"]) == ("=é.png", round(found.dhc, 6), 1)
    assert row[f"objects_{name}"] == found.object_count > 0
    assert row[f"area_px_{name}"] == np.count_nonzero(found.mask)
    assert set(contents(tmp_path / "t")) == {RESULTS_MANIFEST, "predictions.parquet"}


def test_a_small_slide_gets_whole_files_from_its_tissue_alone(model, tmp_path, monkeypatch):
    monkeypatch.setattr(scaled, "SPARSE_ABOVE_PIXELS", 1000)
    pixels = np.full((300, 600, 3), 240, np.uint8)
    pixels[:60, 70:180] = section("near").pixels[:60, :110]
    api.predict_files(model, slide := save(tmp_path / "slide.png", pixels), out := tmp_path / "out")
    found, (row,) = api.load_model(model).predict(slide), rows_of(out / "predictions.csv")
    assert found.object_count > 3 and not found.uncertainty[64:].any()
    assert np.array_equal(Image.open(out / "masks/slide.png"), found.mask)
    assert np.array_equal(tifffile.imread(out / "objects/slide.tif"), found.objects)
    assert np.array_equal(Image.open(out / "uncertainty/slide.tif"), found.uncertainty)
    assert (float(row["dhc"]), row["width"]) == (round(found.dhc, 6), "600")


@pytest.mark.skipif(os.name == "nt", reason="Windows has only names that are text")
def test_a_name_that_is_no_text_and_a_link_that_loops_are_left_out(model, images, tmp_path):
    (folder := tmp_path / "odd").mkdir()
    (folder / "link.png").symlink_to(images / "blob000.png")
    (folder / "loop.png").symlink_to(folder / "loop.png")
    shutil.copy(images / "blob000.png", folder / os.fsdecode(b"\xff.png"))
    with pytest.warns(UserWarning):
        report = api.predict_files(model, [folder, images / "blob000.png"], tmp_path / "out")
    assert (report.images, report.skipped) == (1, 2)


WORDS = st.sampled_from(["a", "A", "b", "a_b", "a_frame1", "b_x1_y2", "a_png", "é" * 90])


@given(
    st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=4), st.integers(0, 2), st.booleans()))
)
def test_the_names_on_disk_are_those_of_every_export(files):
    depths = {Path("/", *p[:-1], p[-1] + (".png" if png else ".tif")): k for p, k, png in files}
    database = sqlite3.connect(":memory:")
    database.execute("ATTACH ':memory:' AS listing")
    listing.list_files(database, ((path, depth, "") for path, depth in depths.items()))
    rows = database.execute("SELECT path, depth, needed, stem FROM files").fetchall()
    database.close()
    assert {Path(p): listing.name_of(Path(p), *rest) for p, *rest in rows} == export_names(depths)


@given(st.integers(0, 999), st.sampled_from([None, 0, 5, 2**30]))
def test_objects_are_numbered_over_tiles_as_over_one_raster(seed, first_id):
    rng, bounds = np.random.default_rng(seed), Rect(0, 0, 12, 9)
    classes, known = rng.integers(-1, 3, bounds.shape, np.int16), None
    if first_id is not None:
        known = (
            (rng.integers(0, 9, bounds.shape) + first_id) * (rng.random(bounds.shape) < 0.8)
        ).astype("u4")
    mosaic = FrameMosaic(bounds.shape)
    for place in bounds.split(5):
        if rng.random() < 0.3:
            classes[place.slices] = -2
        else:
            objects = None if known is None else known[place.slices]
            mosaic.add(ExportTile(0, place, classes[place.slices], Provenance(""), objects))
    assert np.array_equal(mosaic.class_ids(-2), classes)
    assert np.array_equal(mosaic.objects(classes), renumbered(number_objects(classes, known)))
    mosaic.close()
