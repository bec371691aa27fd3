"""Finding and naming the cores of an array, in the window and by command."""

import csv
import json

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from dubito import api
from dubito_app.window.scoring.microarray.dialog import CoresDialog
from tests.support.annotator import LEFT, shown
from tests.support.clinical import write_slide
from tests.support.ki67 import ki67_study
from tests.support.microarrays import ArraySpec, generate_array

MAP = ",1,2,3,4\nA,P1,P1,P2,P2\nB,P3,P3,P4,P4\nC,P5,P5,P6,P6\n"


@pytest.fixture
def folder(tmp_path):
    """Of a study with an array of 3 rows of 4, which has lost B2."""
    array = generate_array(ArraySpec(rows=3, columns=4, radius=16), seed=1)
    x, y = array.centres[1, 1].astype(int)
    array.pixels[y - 19 : y + 19, x - 19 : x + 19] = 245
    (tmp_path / "map.csv").write_text(MAP)
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([write_slide(tmp_path / "array.svs", array.pixels, mpp=None)])
    return tmp_path / "study"


def test_the_grid_is_checked_before_it_is_stored(window, until, folder):
    window.open_study(folder)
    view = window.workspace
    until(lambda: view.cores.advice)
    view.cores.ask()
    until(lambda: shown(window, CoresDialog))
    dialog = shown(window, CoresDialog)
    assert dialog.summary.text() == "Cores: 11 in a grid of 3 × 4, 1 missing."

    def at(name):
        core = next(core for core in dialog.editor.layout.cores if core.name == name)
        return core, dialog.canvas.to_widget(QPointF(core.x, core.y)).toPoint()

    (before, start), glass = at("A1"), dialog.canvas.viewport()
    QTest.mousePress(glass, LEFT, pos=start)
    QTest.mouseMove(glass, start + QPointF(12, 0).toPoint())
    QTest.mouseRelease(glass, LEFT, pos=start)
    assert at("A1")[0].x == pytest.approx(before.x + 12 / dialog.canvas.zoom, abs=0.5)
    QTest.mouseClick(glass, LEFT, pos=at("C4")[1])
    QTest.mouseClick(dialog.missing, Qt.MouseButton.LeftButton)
    dialog.read_file(folder.parent / "map.csv")
    until(lambda: dialog.editor.layout.plan)
    dialog.naming.menu().actions()[0].trigger()
    dialog.marker.setCurrentText("ki67")
    slides = view.session.study.slides
    assert len(slides.all()) == 1
    dialog.accept()
    assert [(s.core_name, s.patient) for s in slides.missing()] == [("B3", "P4"), ("C1", "P5")]
    assert [s.core.place for s in slides.pool_of(view.current.slide)] == [(0, 3), (0, 2)]
    assert (view.current.slide.marker, view.cores.advice) == ("Ki-67", None)


def test_the_command_names_cores_and_the_tables_keep_the_missing(dubito, folder):
    table = folder.parent / "map.csv"
    table.write_text(MAP + "D,P7,P7,P8,P8\n")
    refusal = dubito("cores", folder, "--table", table, status=1).err
    assert "4 rows of 4" in refusal and "3 rows of 4" in refusal
    table.write_text(MAP)
    found = json.loads(dubito("cores", folder, "--table", table, "--marker", "ER", "--json").out)
    assert [(row["core"], row["patient"]) for row in found if row["missing"]] == [("B2", "P3")]
    assert json.loads(dubito("cores", folder, "--again", "--json").out) == found
    with api.open_study(folder) as study:
        assert api.find_cores(study, folder.parent / "array.svs") == found
    with api.open_study(folder, writable=False) as study, pytest.warns(UserWarning, match="count"):
        api.export(study, folder.parent / "out", "scores")
    with (folder.parent / "out" / "slides.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12 and [r["core"] for r in rows if r["status"] == "missing"] == ["B2"]
    assert "scored as one" in dubito("cores", folder, "--remove").out


def test_the_command_takes_no_nuclei_for_cores(dubito, tmp_path):
    ki67_study(tmp_path, ["low"]).close()
    assert "No grid of cores" in dubito("cores", tmp_path / "study", status=1).err


def test_qupaths_grid_keeps_its_names(dubito, folder):
    def core(name, x, y):
        ring = [[x, y], [x + 30, y], [x + 30, y + 30], [x, y + 30], [x, y]]
        properties = {"objectType": "tmaCore", "name": name, "isMissing": name == "B-1"}
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    corners = {"A-1": (90, 90), "A-2": (90, 40), "B-1": (40, 90), "B-2": (40, 40)}
    grid = folder.parent / "grid.geojson"
    grid.write_text(json.dumps([core(name, *corner) for name, corner in corners.items()]))
    found = json.loads(dubito("cores", folder, "--grid", grid, "--json").out)
    assert [(r["core"], r["x"], r["y"], r["missing"]) for r in found] == [
        (name.replace("-", ""), x + 15, y + 15, name == "B-1") for name, (x, y) in corners.items()
    ]
