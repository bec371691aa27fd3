"""Which brush strokes are loops, what a loop covers, and which outlines are left open."""

from itertools import pairwise

import numpy as np
import pytest

from dubito.editing import regions
from dubito.editing.brush import swept
from dubito.editing.draft import Draft
from dubito.editing.loops import LoopFiller, Stroke, has_open_outline
from dubito.editing.raster import UNPAINTED, blank


@pytest.fixture
def loops():
    return LoopFiller(Draft(blank((400, 400))))


def draw(loops, points, value=1, diameter=9):
    draft = loops.draft
    stroke = Stroke(list(points), value, diameter, draft.strokes.copy())
    for start, end in pairwise(stroke.points):
        draft.paint(*swept(start, end, diameter, draft.bounds), value)
    draft.end_gesture()
    is_filled = loops.add(stroke)
    draft.end_gesture()
    return is_filled


def arc(start=0, end=360, centre=(200, 200), radii=(60, 120)):
    angles = np.radians(np.arange(start, end + 1, 2))
    return (centre + radii * np.stack([np.cos(angles), np.sin(angles)], 1)).tolist()


@pytest.mark.parametrize(("near", "far", "arm"), [(150, 250, 80), (100, 300, 20), (180, 220, 60)])
def test_strokes_that_cross_are_no_loop(loops, near, far, arm):
    along = np.linspace(near - arm, far + arm, 30)
    for at in (near, far):
        assert not draw(loops, [(at, k) for k in along])
        assert not draw(loops, [(k, at) for k in along])
    assert loops.draft.strokes[200, 200] == UNPAINTED and not loops.draft.has_outlines


@pytest.mark.parametrize(
    "arcs",
    [[(0, 360)], [(10, 350)], [(0, 450)], [(0, 180), (180, 360)], [(0, 90), (200, 356), (92, 198)]],
)
def test_a_stroke_or_a_run_whose_ends_meet_is_filled(loops, arcs):
    filled = [draw(loops, arc(*ends)) for ends in arcs]
    assert filled == [False] * (len(arcs) - 1) + [True]
    draft = loops.draft
    assert (draft.strokes == 1).sum() == pytest.approx(np.pi * 64.5 * 124.5, rel=0.02)
    assert not draft.has_loose_strokes() and not has_open_outline(draft)


def test_an_undone_stroke_is_no_part_of_a_run(loops):
    draw(loops, arc(0, 180))
    loops.draft.undo()
    assert not draw(loops, arc(180, 360))


@pytest.mark.parametrize("arcs", [[(40, 320)], [(4, 176), (184, 356)]])
def test_an_outline_that_stays_open_is_noticed(loops, arcs):
    assert not any(draw(loops, arc(*ends), diameter=5) for ends in arcs)
    assert has_open_outline(loops.draft)


def test_a_ring_is_open_until_it_is_filled_by_hand(loops):
    draw(loops, arc())
    draft = loops.draft
    draft.undo()
    assert has_open_outline(draft)
    inside = regions.fill(draft.strokes, (200, 200))
    draft.paint(*inside, 1)
    draft.mark_outlined(*inside)
    assert not has_open_outline(draft)


def test_ribs_are_no_open_outlines(loops):
    for y in (120, 150, 180, 210):
        draw(loops, arc(200, 340, (200, y), (120, 60)))
    assert not has_open_outline(loops.draft)


def test_a_loop_covers_what_it_cuts_and_keeps_what_it_surrounds(loops):
    draw(loops, arc(centre=(140, 200)))
    draw(loops, arc(centre=(250, 240), radii=(20, 20)), value=3, diameter=3)
    draw(loops, arc(centre=(230, 240), radii=(70, 70)), value=2)
    strokes, (y, x) = loops.draft.strokes, np.indices((400, 400))
    assert set(strokes[np.hypot(x - 230, y - 240) < 70]) == {2, 3}
    assert (strokes[200, 120], strokes[240, 250]) == (1, 3)


def test_touching_loops_of_a_check_are_objects_of_their_own_and_a_wider_loop_is_none():
    loops = LoopFiller(Draft(blank((400, 400))), parts_objects=True)
    for centre, radius in (((100, 100), 10), ((120, 100), 10), ((100, 100), 13)):
        assert draw(loops, arc(centre=centre, radii=(radius, radius)), diameter=2)
    ids = loops.draft.ids
    assert np.array_equal(ids > 0, loops.draft.strokes == 1)
    assert ids[100, 88] == ids[100, 100] != ids[100, 120] and len(np.unique(ids)) == 3
