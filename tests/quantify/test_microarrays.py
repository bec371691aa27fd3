"""Finding the cores of generated arrays, naming them, and laying tables over them."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import shapely
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

from dubito.errors import DubitoError
from dubito.exchange.imports.array_plans import read_plan
from dubito.quantify.microarray import edits
from dubito.quantify.microarray.cores import Core, outlines_of
from dubito.quantify.microarray.finding import find_cores
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.quantify.microarray.naming import GridNaming, all_namings, named, naming_of
from dubito.quantify.microarray.recognition import is_array
from tests.support.ki67 import section
from tests.support.microarrays import ArraySpec, generate_array, pasted_array, rightly_placed

FAULTS = {
    "missing, shifted and torn": {"missing": 0.15, "shifted": 0.15, "torn": 0.2},
    "turned, sheared and bent": {"degrees": 11, "shear": 0.08, "bend": 0.5, "columns": 10},
    "a lost row and corner": {"empty_row": True, "lost_corner": True, "rows": 7},
    "touching": {"spacing": 1.0},
    "pale on tinted glass": {"pale": 0.5, "tint": 25, "noise": 3, "debris": 8},
    "sectors and an orientation core": {"sector_gap": 0.5, "orientation_core": True},
}


@pytest.mark.parametrize("faults", FAULTS)
def test_every_core_is_found_in_its_place(faults):
    spec = ArraySpec(radius=12, **FAULTS[faults])
    array = generate_array(spec, seed=1)
    cores = find_cores(array.pixels, 1)
    assert rightly_placed(array, cores) == array.centres.keys()
    assert {c.place for c in cores if c.place} == {*product(range(spec.rows), range(spec.columns))}
    assert sum(not c.is_missing for c in cores) == len(array.centres) + spec.orientation_core
    assert is_array(cores, array.pixels, 1, None)


def test_glass_and_a_section_are_no_arrays():
    assert find_cores(np.full((90, 120, 3), 240, np.uint8), 1) == []
    for pixels in (section("low").pixels[:300, :300], skimage.data.immunohistochemistry()):
        assert not is_array(find_cores(pixels, 1), pixels, 1, None)


def test_discs_that_are_scattered_or_as_small_as_cells_are_no_array():
    for jitter, mpp, expected in ((0.02, 20, True), (0.02, 0.5, False), (0.4, 20, False)):
        pixels = generate_array(ArraySpec(radius=8, spacing=1.8, jitter=jitter), seed=1).pixels
        assert is_array(find_cores(pixels, 1), pixels, 1, mpp) == expected


def test_tissue_may_be_brighter_than_its_glass():
    tissue = np.full((90, 90, 3), 253, np.uint8)
    tissue[:, :30] = 150, 190, 220
    array = pasted_array(3, [tissue], shape=(2, 3), glass=230)
    cores = find_cores(array.pixels, 1)
    assert rightly_placed(array, cores) == array.centres.keys()
    assert is_array(cores, array.pixels, 1, None)


@given(st.lists(st.tuples(*[st.integers(5, 40)] * 3), max_size=5, unique_by=lambda c: c[:2]))
def test_no_place_lies_in_two_cores(circles):
    outlines = outlines_of([Core(x=x, y=y, radius=r) for x, y, r in circles])
    assert sum(o.area for o in outlines) == pytest.approx(shapely.union_all(outlines).area)


def grid(*rows):
    """`o` is a core, and `.` a missing one."""
    return [
        Core(x=100.0 * x, y=100.0 * y, radius=40, place=(y, x), is_missing=mark == ".")
        for y, row in enumerate(rows)
        for x, mark in enumerate(row)
    ]


def names(cores):
    return " ".join(core.name for core in sorted(cores, key=lambda core: (core.y, core.x)))


def test_names_are_flipped_turned_and_shifted():
    cores, plain = grid("ooo", "ooo"), GridNaming()
    assert names(named(cores, plain)) == "A1 A2 A3 B1 B2 B3"
    assert (
        names(named(cores, GridNaming(from_bottom=True, numbers_rows=True))) == "A2 B2 C2 A1 B1 C1"
    )
    assert names(named(cores, plain.turned())) == "C1 B1 A1 C2 B2 A2"
    assert names(named(cores, plain.turned().turned())) == "B3 B2 B1 A3 A2 A1"
    lower = edits.with_empty_line(cores, edits.Edge.TOP)
    assert [(c.x, c.y) for c in lower if c.is_missing] == [(0, -100), (100, -100), (200, -100)]
    assert names(named(lower, plain)).endswith("B1 B2 B3 C1 C2 C3")
    narrower = edits.without_line(cores, edits.Edge.LEFT)
    assert names(named(narrower, plain)) == "Extra 1 A1 A2 Extra 2 B1 B2"
    assert names(named(edits.closed_up(grid("o.o", "o.o")), plain)) == "A1 A2 B1 B2"
    for naming in all_namings():
        assert named(cores, naming_of(named(cores, naming))) == named(cores, naming)


def laid_over(tmp_path, cores, text):
    (path := tmp_path / "plan.csv").write_text(text)
    return ArrayLayout(cores).with_plan(read_plan(path, Path("block 7.svs")))


def patients(layout):
    present = sorted((c for c in layout.cores if not c.is_missing), key=lambda c: (c.y, c.x))
    return "".join(layout.donors[c.name].patient or "?" for c in present)


@pytest.mark.parametrize(
    "text",
    [
        "core,patient\nA1,p\na-2,q\nA03,r\n1B,s\nB2,t\nB3,u",
        "Row;Col;Case ID\n2;3;u\n2;2;t\n2;1;s\n1;3;r\n1;2;q\n1;1;p",
        "row,column,patient\n1,A,p\n1,B,q\n1,C,r\n2,A,s\n2,B,t\n2,C,u",
        "file,core,patient\nother.svs,A1,z\n"
        + "".join(f"block 7,{'AB'[k // 3]}{k % 3 + 1},{p}\n" for k, p in enumerate("pqrstu")),
        "p,q,r\ns,t,u",
        "Block 7\n\n,p,q,,r\n,s,t,,u",
        "Block 7\nCore,1,2,3,Notes\nA,p,q,r,thin\nB,s,t,u",
        "\tC\tB\tA\n2\tp\tq\tr\n1\ts\tt\tu",
    ],
)
def test_lists_and_maps_give_each_core_its_patient(tmp_path, text):
    assert patients(laid_over(tmp_path, grid("ooo", "ooo"), text)) == "pqrstu"


def test_a_merged_cell_names_both_replicates(tmp_path):
    book = openpyxl.Workbook()
    for row in ([None, 1, 2, 3], ["A", 7, None, 8], ["B", 9, 5, None]):
        book.active.append(row)
    for cells in ("B2:C2", "D2:D3"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "map.xlsx")
    plan = read_plan(tmp_path / "map.xlsx", Path("a.svs"))
    assert patients(ArrayLayout(grid("ooo", "ooo"), plan=plan)) == "778958"


def test_a_table_of_another_size_fits_only_if_there_is_one_way(tmp_path):
    full = laid_over(tmp_path, grid("ooo", "ooo"), "p,q,r\nd,e,f\ng,h,i")
    assert "has 3 rows of 3, and the grid that was found has 2 rows of 3" in full.misfit
    settled = laid_over(tmp_path, grid("o.o.", "oooo"), "-,a,-,b\nc,-,d,-\ne,f,g,h")
    assert patients(settled) == "cdefgh"
    lost = [c for c in settled.cores if c.is_missing and settled.donors[c.name].patient]
    assert [(c.name, c.y) for c in lost] == [("A2", -100), ("A4", -100)]
    assert patients(laid_over(tmp_path, grid("o.o", "o.o"), "a,b\nc,d")) == "abcd"
    assert patients(laid_over(tmp_path, grid("oo", "oo", "o."), "a,b\nc,d")) == "abcd?"


def test_a_table_that_lies_the_wrong_way_round_is_noticed(tmp_path):
    layout = laid_over(tmp_path, grid("ooo", "oo.", "oo."), "p,q,r\n-,d,e\n-,f,g")
    assert layout.seems_turned and sum(bool(core.doubt) for core in layout.cores) == 2
    flipped = replace(layout, naming=GridNaming(from_right=True))
    assert not flipped.seems_turned and patients(flipped) == "rqpedgf"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("core,patient\nA1,p\nA1,q", "Line 3 .* another patient"),
        ("row,column,patient\n0,0,p", "counted from A or 1"),
        ("core,name\nA1,p", "needs a column called “patient”"),
        ("A,p,q\nB,r,s\nC,t,u", "headings for both"),
        ("p\nq", "neither a list"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, words):
    with pytest.raises(DubitoError, match=words):
        laid_over(tmp_path, [], text)
