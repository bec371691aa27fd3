"""The one rule for the items that are too empty to ask anybody for."""

from typing import Any

from sqlalchemy import func, select

from dubito.study.db.schema import items

_others = items.alias()
_USUAL_SHARE = select(func.avg(_others.c.tissue)).where(_others.c.tissue > 0).scalar_subquery()


def _has_tissue(share: float, of_usual: float = 0.5) -> Any:
    """Less will do where all fields are sparse, as in cytology.

    If every item seems empty, the images are of a kind that was misjudged, and none is left out.
    """
    usual = func.coalesce(_USUAL_SHARE, 0)
    return (items.c.tissue >= share) | (items.c.tissue >= of_usual * usual)


WORTH_TEACHING = _has_tissue(0.25)
WORTH_SHOWING = _has_tissue(0.5, of_usual=1)
WORTH_CHECKING = _has_tissue(0.05)
"""Checks take in the edges of a section too, since the model must be right there as well."""
