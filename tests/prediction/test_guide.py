import doctest
import shlex
import shutil

import numpy as np
import tifffile

import dubito as api
from dubito.prediction import predictor
from tests.support.clinical import write_slide
from tests.support.fluorescence import write_panel
from tests.support.guide import GUIDE, examples
from tests.support.ki67 import section
from tests.support.marked import marked
from tests.support.synthetic import crowd, save


def test_every_example_runs(dubito, trained_folder, well_taught, tmp_path, monkeypatch):
    (folder := tmp_path / "guide").mkdir()
    monkeypatch.chdir(folder)
    save(folder / "nuclei.png", crowd(0)[0])
    save(folder / "photo.png", marked(1, [2]))
    stack = np.stack([crowd(1)[0], crowd(2)[0]])
    tifffile.imwrite("stack.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    write_panel(tmp_path / "panel" / "a.tif")
    (tmp_path / "panel" / "a.tif").rename("panel.ome.tif")
    write_slide(folder / "slide.svs", section("near").pixels[:256, :256])
    for seed in range(24):
        pixels, objects = crowd(seed, (64, 64))
        save(folder / "images" / f"{seed}.png", pixels)
        if seed < 18:
            save(folder / "masks" / f"{seed}.png", np.uint8(255 * (objects > 0)))
    shutil.copytree(trained_folder, "cells-study")
    dubito("save-model", well_taught("classify"), "--out", "findings")
    names = {"__name__": "__main__"}
    for language, code in examples():
        if language == "python":
            exec(compile(code, str(GUIDE), "exec"), names)
        for line in code.splitlines() if language == "sh" else ():
            dubito(*shlex.split(line)[1:])
    assert names["result"].object_count == names["results"][0].object_count == 18
    assert (names["added"].images, names["imported"].labels) == (24, 18)
    assert names["exported"].labels == 18 and len(names["least_sure"]) == 3
    assert api.load_model("my-model.dubito-model").classes == {1: "nucleus"}
    assert (names["report"].images, names["doubtful"].images) == (24, 5)
    assert names["case"]["nuclei"] > 10
    assert names["counts"] == [18, 18] and names["total"] > 10
    assert names["answer"].decision == ("$green^$",)


def test_every_public_name_is_in_the_guide_and_has_a_docstring():
    text = GUIDE.read_text("utf-8")
    assert all(f"`{name}`" in text and getattr(api, name).__doc__ for name in api.__all__)
    assert doctest.testmod(predictor).failed == 0
