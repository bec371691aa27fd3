"""Whether a slide's DAB lies where its protocol looks for it."""

from enum import StrEnum

import numpy as np

from dubito.quantify.protocol import Compartment
from dubito.quantify.stains import Stain, Stains

_MIN_IN_NUCLEUS, _MIN_AROUND = 0.15, 0.08
"""Densities of DAB."""
_NUCLEAR_OVER_AROUND = 2
_MAX_BLEED = 0.6
"""Of a brown nucleus's DAB, no more than this share shows around it."""
_MIN_CELLS = 10
_MOST, _SOME = 0.55, 0.05
_OUTNUMBER_IF_MOST, _OUTNUMBER_IF_SOME = 2, 25
"""A nuclear stain may have a brown ground, but then it has many brown nuclei too."""
_MIN_NUCLEAR_SHARE = 0.03


class Refusal(StrEnum):
    """Why a slide's cells are counted and not graded."""

    NOT_DAB = "not DAB"
    NOT_NUCLEAR = "not nuclear"
    NUCLEAR = "nuclear"


def refusal(rows: np.ndarray, stains: Stains, compartment: Compartment) -> Refusal | None:
    """From a fair sample of the slide's nuclei. Those with no `surround` say nothing."""
    if stains.is_foreign:
        return Refusal.NOT_DAB
    rows = rows[~np.isnan(rows["surround"][:, 0])]
    inside = stains.amounts(rows["density"].astype(np.float32))[:, Stain.DAB]
    blue, around = stains.amounts(rows["surround"].astype(np.float32)).T
    is_brown = inside > max(_MIN_IN_NUCLEUS, stains.visible_dab)
    nuclear = np.sum(is_brown & (inside > _NUCLEAR_OVER_AROUND * around))
    outside = np.sum((around > _MIN_AROUND) & (around > blue / 2) & (around > _MAX_BLEED * inside))
    if compartment is Compartment.MEMBRANE:
        is_nuclear = nuclear >= max(_MIN_CELLS, outside, _MIN_NUCLEAR_SHARE * len(rows))
        return Refusal.NUCLEAR if is_nuclear else None
    in_most = outside >= max(_MIN_CELLS, _MOST * len(rows), _OUTNUMBER_IF_MOST * nuclear)
    in_some = outside >= max(_SOME * len(rows), _OUTNUMBER_IF_SOME * (nuclear + 1))
    return Refusal.NOT_NUCLEAR if in_most or in_some else None
