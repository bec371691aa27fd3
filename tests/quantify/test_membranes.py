"""Membranes, patterns and the site of a stain, on generated cells whose staining is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dubito.geometry import Rect
from dubito.quantify import her2
from dubito.quantify.her2 import Pattern
from dubito.quantify.markers import standard_protocol
from dubito.quantify.membrane_cells import as_cells
from dubito.quantify.membranes import MembraneMaps, cell_seeds, trace
from dubito.quantify.nuclei import PASSES, measure
from dubito.quantify.protocol import Compartment
from dubito.quantify.stain_site import Refusal, refusal
from dubito.quantify.stains import Stains
from tests.support.membranes import CELLS, PITCH, sheet

STAINS = Stains(white=(245, 245, 245), visible_dab=0.15)
HER2 = standard_protocol("HER2")


def rows_of(pixels, ids):
    beliefs = np.zeros((PASSES, 3, np.count_nonzero(ids)))
    beliefs[:, 0] = 1
    return measure(
        np.unique(ids, return_inverse=True)[1], pixels, Rect(0, 0, *ids.shape), 1, beliefs
    )


def cells_of(pixels, ids):
    maps = MembraneMaps.of(pixels, STAINS, 1)
    ids = cell_seeds(ids, maps)
    return as_cells(rows_of(pixels, ids), trace(ids > 0, ids, maps), 1)


@pytest.mark.parametrize(
    ("stain", "pattern"),
    [
        ({}, Pattern.NONE),
        ({"cytoplasm": 0.5}, Pattern.NONE),
        ({"cytoplasm": 0.3, "radius": 12}, Pattern.NONE),
        ({"nuclear": 0.9}, Pattern.NONE),
        ({"membrane": 0.13, "lateral": True}, Pattern.FAINT_INCOMPLETE),
        ({"membrane": 0.2}, Pattern.MODERATE_COMPLETE),
        ({"membrane": 0.8, "cytoplasm": 0.2}, Pattern.MODERATE_COMPLETE),
        ({"membrane": 1.7, "cytoplasm": 0.4}, Pattern.INTENSE_COMPLETE),
    ],
)
def test_cells_show_the_pattern_that_was_drawn(stain, pattern):
    found = her2.patterns(cells_of(*sheet(**stain)), HER2.thresholds_for(STAINS))
    assert len(found) == CELLS and np.mean(found == pattern) > 0.7
    assert her2.proposal(np.bincount(found, minlength=4).tolist()) == pattern


def test_a_faint_membrane_counts_on_a_clean_ground_and_not_on_a_brown_one():
    cells = cells_of(*sheet(membrane=0.07, lateral=True))
    for visible, pattern in ((0.08, Pattern.FAINT_INCOMPLETE), (0.2, Pattern.NONE)):
        found = her2.patterns(cells, HER2.thresholds_for(Stains(visible_dab=visible)))
        assert np.mean(found == pattern) > 0.7


def test_small_brown_nuclei_are_kept_so_that_their_stain_is_refused():
    cells = cells_of(*sheet(nuclear=1.0, counterstain=0.2, radius=4))
    assert len(cells) == CELLS
    assert refusal(cells, STAINS, Compartment.MEMBRANE) is Refusal.NUCLEAR


def test_cells_whose_nuclei_were_missed_are_found_by_their_membranes():
    pixels, ids = sheet(membrane=1.7, cytoplasm=0.4, nuclear=0.3, counterstain=0.05)
    cells = cells_of(pixels, np.where(ids % 5 == 0, ids + 2**30, 0))
    assert len(cells) == pytest.approx(CELLS, abs=2)
    assert np.median(cells["area"]) == pytest.approx(PITCH**2, rel=0.15)


@pytest.mark.parametrize(
    ("cells", "score"),
    [
        ([90, 10, 0, 0], 0),
        ([89, 11, 0, 0], 1),
        ([89, 6, 5, 0], 1),
        ([0, 90, 10, 0], 1),
        ([89, 0, 11, 0], 2),
        ([90, 0, 0, 10], 2),
        ([999, 0, 0, 1], 0),
        ([89, 0, 0, 11], 3),
        ([0, 0, 0, 0], None),
    ],
)
def test_the_proposal_follows_the_rule_of_more_than_a_tenth(cells, score):
    assert her2.proposal(cells) == score


@given(st.lists(st.integers(1, 300), min_size=4, max_size=4), st.integers(0, 2))
def test_a_cell_that_stains_more_never_lowers_the_proposal(cells, pattern):
    stronger = np.add(cells, np.roll([-1, 1, 0, 0], pattern)).tolist()
    assert her2.proposal(stronger) >= her2.proposal(cells)


@pytest.mark.parametrize(
    ("stain", "as_nuclear", "as_membrane"),
    [
        ({}, None, None),
        ({"cytoplasm": 0.3}, Refusal.NOT_NUCLEAR, None),
        ({"membrane": 0.8, "radius": 11}, Refusal.NOT_NUCLEAR, None),
        ({"nuclear": 0.3}, None, Refusal.NUCLEAR),
        ({"nuclear": 1.2, "cytoplasm": 0.45, "radius": 12}, None, Refusal.NUCLEAR),
    ],
)
def test_a_protocol_refuses_only_a_stain_that_lies_elsewhere(stain, as_nuclear, as_membrane):
    rows = rows_of(*sheet(**stain))
    assert refusal(rows, STAINS, Compartment.NUCLEUS) is as_nuclear
    assert refusal(rows, STAINS, Compartment.MEMBRANE) is as_membrane
