"""Taking images out of a study, and saying beforehand what that would cost."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, select

from dubito.study.cases.slides import WORKED_ON
from dubito.study.catalogue.tiler import clear_items, worked_on
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import cases, examples, images, items, lines, results, scores
from dubito.study.records import Problem, StoredImage

_AT_ONCE = 200


@dataclass(frozen=True, kw_only=True)
class RemovalCost:
    images: int = 0
    items: int = 0
    predictions: int = 0
    slides: int = 0
    lines: int = 0
    examples: int = 0
    """These would go."""
    kept_images: int = 0
    labels: int = 0
    signed_results: int = 0
    """These stay, since an image that has been worked on is never removed."""


def removal_cost(database: Database, chosen: Sequence[StoredImage]) -> RemovalCost:
    totals: Counter[str] = Counter()
    for chunk in in_chunks(chosen, _AT_ONCE):
        ids = {image.id for image in chunk}
        with database.reading(background=True) as connection:
            kept = _scored_or_noted(connection, ids) | worked_on(connection, ids)
            going = ids - kept
            counted: dict[str, tuple[Any, Any]] = {
                "items": (items, items.c.image_id.in_(going)),
                "predictions": (scores.join(items), items.c.image_id.in_(going)),
                "slides": (cases, cases.c.image_id.in_(going)),
                "lines": (lines, lines.c.image_id.in_(going)),
                "examples": (examples, examples.c.image_id.in_(going)),
                "labels": (items, items.c.image_id.in_(kept) & items.c.revision_id.is_not(None)),
                "signed_results": (results.join(cases), cases.c.image_id.in_(kept)),
            }
            for name, (table, theirs) in counted.items():
                query = select(func.count()).select_from(table).where(theirs)
                totals[name] += connection.scalar(query) or 0
        totals.update(images=len(going), kept_images=len(kept))
    return RemovalCost(**totals)


def remove(database: Database, chosen: Sequence[StoredImage]) -> list[Problem]:
    """None that has been worked on. The files stay."""
    problems = []
    for chunk in in_chunks(chosen, _AT_ONCE):
        ids = {image.id for image in chunk}
        with database.writing(background=True) as connection:
            cleared = clear_items(connection, ids - _scored_or_noted(connection, ids))
            connection.execute(delete(images).where(images.c.id.in_(cleared)))
        problems += [
            Problem(image.path, "Somebody has worked on it, so it stays.")
            for image in chunk
            if image.id not in cleared
        ]
    return problems


def _scored_or_noted(connection: Connection, image_ids: Collection[int]) -> set[int]:
    scored = select(cases.c.image_id).where(cases.c.image_id.in_(image_ids), WORKED_ON)
    noted = select(lines.c.image_id).where(lines.c.image_id.in_(image_ids), lines.c.note != "")
    return set(connection.scalars(scored.union(noted)))
