"""Each cell's pattern of membrane staining, and the HER2 score that their shares suggest.

The definitions are those of the ASCO/CAP guideline for breast cancer (2018, affirmed in 2023).
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from dubito.quantify.protocol import Thresholds

RULE_PERCENT = 10
_COMPLETE, _INCOMPLETE, _BASOLATERAL = 0.75, 0.3, 0.5
"""Shares of the circumference. A section cuts some of every membrane too obliquely to show it."""
_MIN_FOCUS_CELLS, _MIN_FOCUS_PERCENT = 5, 1
"""Fewer intense cells than these are taken for specks, and not for a small focus."""


class Pattern(IntEnum):
    """Its value is the score of a tumour in which every cell shows it."""

    NONE = 0
    FAINT_INCOMPLETE = 1
    MODERATE_COMPLETE = 2
    """Also moderate to intense but incomplete, which the guideline calls equivocal too."""
    INTENSE_COMPLETE = 3


def completeness(rows: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """The share of each cell's circumference that has a perceptible membrane."""
    return (rows["membrane"] >= thresholds[0]).mean(1)


def patterns(rows: np.ndarray, thresholds: Thresholds) -> np.ndarray:
    """The first two thresholds are a membrane's rise above the cytoplasm, the last its density."""
    stained, (_, moderate, intense) = completeness(rows, thresholds), thresholds
    is_complete = stained >= _COMPLETE
    shows = {
        Pattern.INTENSE_COMPLETE: is_complete & (rows["membrane_dab"] >= intense),
        Pattern.MODERATE_COMPLETE: is_complete
        | ((rows["membrane"] >= moderate).mean(1) >= _BASOLATERAL),
        Pattern.FAINT_INCOMPLETE: stained >= _INCOMPLETE,
    }
    return np.select(list(shows.values()), list(shows), Pattern.NONE).astype(np.int8)


def shares(cells: Sequence[float]) -> list[float]:
    """In percent, from the cells of each `Pattern`."""
    return [100 * number / (sum(cells) or 1) for number in cells]


def share_from(cells: Sequence[float], pattern: int) -> float:
    """The percentage of cells that show a pattern or a stronger one."""
    return 100 * sum(cells[pattern:]) / (sum(cells) or 1)


def proposal(cells: Sequence[float]) -> int | None:
    """0 to 3, or None with no cell. Intense staining in 10% or fewer is 2+."""
    if not sum(cells):
        return None
    score = max(k for k in Pattern if not k or share_from(cells, k) > RULE_PERCENT)
    has_focus = cells[-1] >= _MIN_FOCUS_CELLS and shares(cells)[-1] >= _MIN_FOCUS_PERCENT
    return int(max(score, Pattern.MODERATE_COMPLETE) if has_focus else score)
