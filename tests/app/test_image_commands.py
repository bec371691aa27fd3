"""The classify and multilabel tasks on the command line."""

import csv
import json

import pytest
import tifffile

from tests.support.marked import NAMES, truth, write_marked


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_the_main_job(dubito, tmp_path, small_backbone, task):
    study, exclusive = tmp_path / "s", task == "classify"
    paths = write_marked(tmp_path, 30, exclusive)
    answers = {
        p.name: "|".join(NAMES[c - 1] for c in truth(k, exclusive)) for k, p in enumerate(paths, 1)
    }
    lines = [f"{name},{said or 'none'}" for name, said in answers.items()]
    (tmp_path / "t.csv").write_text("\n".join(["file,label", *lines[:24]]))
    dubito("new", study, "--task", task, "--classes", ",".join(NAMES), "--backbone", small_backbone)
    dubito("add", study, *paths[:6], "--split", "audit")
    assert "Line 8" in dubito("import", study, tmp_path / "t.csv", status=1).err
    dubito("add", study, tmp_path / "images", "--split", "train")
    assert "Imported 24 labels" in dubito("import", study, tmp_path / "t.csv").out
    assert "uses small" in dubito("learn", study).out
    queue = json.loads(dubito("queue", study, "--json").out)
    assert len(queue) == 6 and [r["dhc"] for r in queue] == sorted(r["dhc"] for r in queue)
    figures = json.loads(dubito("evaluate", study, "--json").out)
    assert (figures["n"], figures["accuracy"], figures["auroc"]) == (6, 1, 1)
    assert "red (n = " in dubito("evaluate", study).out
    dubito("predict", study, *paths[24:], "--out", tmp_path / "p")
    predicted = rows_of(tmp_path / "p/predictions.csv")
    assert all(row["label"] == answers[row["file"]] for row in predicted)
    assert all((float(row["p_red"]) > 0.5) == ("red" in row["label"]) for row in predicted)
    dhcs = {row["file"]: float(row["dhc"]) for row in predicted}
    assert dhcs == pytest.approx({row["file"]: row["dhc"] for row in queue}, abs=1e-3)
    dubito("export", study, "--format", "uncertainty", "--out", tmp_path / "u")
    assert tifffile.imread(tmp_path / "u/activation/m001.tif").shape == (6, 96, 96)
    assert (
        "as csv"
        in dubito("export", study, "--format", "coco", "--out", tmp_path / "c", status=1).err
    )

    dubito("costs", study, "--miss", "Green=5", "--false-alarm", "red=0,5", "--out", tmp_path / "k")
    shown = dubito("costs", study).out
    assert shown.splitlines()[2].split() == (
        ["green", "0.5", "0", "5"] if exclusive else ["green", "5", "1"]
    )
    assert dubito("costs", study, "--reset").out != shown
    assert dubito("costs", study, "--from", tmp_path / "k/costs.csv").out == shown
    assert all(row["dhc"] for row in json.loads(dubito("queue", study, "--json").out))


@pytest.mark.parametrize("flags", [[], ["--download"]])
def test_without_a_download_or_offline_it_says_so(dubito, tmp_path, flags, small_backbone):
    printed = dubito("new", tmp_path / "s", "--preset", "testis-ihc", *flags)
    assert "Sertoli cells" in printed.out and "colours and textures only" in printed.out
    assert ("online" if flags else "not been downloaded") in printed.err
    assert "uses small" in dubito("network", tmp_path / "s", "--backbone", small_backbone).out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--task", "classify", "--classes", "a"], "two classes"),
        (["--task", "classify", "--preset", "nuclei"], "is for the task"),
        (["--task", "classify", "--classes", "a,b", "--backbone", "vgg"], "no folder"),
        (["--task", "classify", "--classes", "a,b", "--strategy", "distance"], "outlines"),
        (["--task", "multilabel", "--classes", "a,b", "--ordered"], "ordered"),
        (["--classes", "a", "--backbone", "dinov2"], "backbone is for"),
    ],
)
def test_what_does_not_go_together_makes_no_study(dubito, tmp_path, words, cause):
    assert cause in dubito("new", tmp_path / "s", *words, status=1).err
    assert not (tmp_path / "s").exists()
