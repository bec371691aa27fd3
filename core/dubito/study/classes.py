"""A study's classes, and changing them in mid-study. No label is rewritten."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, delete, func, insert, select, update

from dubito.errors import DubitoError
from dubito.quantify.protocol import Role, require_consistent
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    attempt_items,
    cases,
    classes,
    counts,
    frozen,
    items,
    scores,
    study,
    suspicions,
    trials,
)
from dubito.study.labels.revisions import compare_raters
from dubito.study.options import ABSENT_ID, Options
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.records import StudyClass
from dubito.study.settings import IHC_PRESET, Settings, checked_class_names, class_colour
from dubito.text import folded

_RETRAINING_SECONDS = 60


@dataclass(frozen=True)
class ClassRow:
    id: int
    name: str
    colour: str
    merged_into: int | None = None
    role: Role | None = None
    """A new name leaves it as it is. One that is added has none, and so does not count."""


def first_roles(names: Sequence[str], settings: Settings) -> list[Role | None]:
    """A new study's. Classes that are called by their roles have them, and no others are read."""
    words = [folded(name) for name in names]
    graded = Role.NEGATIVE, Role.POSITIVE
    if settings.spec.has_cases and all(role in words for role in graded):
        return [Role(word) if word in graded else Role.IGNORED for word in words]
    if settings.is_of_nuclei and (len(names) == 1 or settings.preset != IHC_PRESET):
        return [Role.COUNTED, *[Role.IGNORED] * (len(names) - 1)]
    return [None] * len(names)


def with_added(rows: Sequence[ClassRow], name: str) -> list[ClassRow]:
    return [*rows, ClassRow(len(rows) + 1, name, class_colour(len(rows)))]


class Classes:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self.merges: dict[int, int] = {}
        """The other parts of the store share it."""
        with database.reading() as connection:
            rows = connection.execute(select(classes).order_by("id"))
            self._take(
                [
                    ClassRow(r.id, r.name, r.colour, r.merged_into, r.role and Role(r.role))
                    for r in rows
                ]
            )

    @property
    def colours(self) -> tuple[tuple[int, str], ...]:
        """By id, of the merged classes too, which cached maps may still hold."""
        return tuple((r.id, self.rows[self.merges.get(r.id, r.id) - 1].colour) for r in self.rows)

    def change(self, rows: Sequence[ClassRow]) -> bool:
        """`rows` are all that there are, and any new ones. Returns whether to train again."""
        merges, rows = resolved_merges(rows), self.checked(rows)
        is_other = merges != self.merges or len(rows) != len(self.rows)
        with self._database.writing() as connection:
            connection.execute(delete(classes))
            connection.execute(insert(classes), [asdict(row) for row in rows])
            if is_other:
                self._void_what_the_model_said(
                    connection, [r.id for r in rows if not r.merged_into]
                )
                compared = select(items.c.id).where(items.c.agreement.is_not(None))
                for chunk in in_chunks(connection.scalars(compared).all(), 50):
                    compare_raters(connection, chunk, merges)
        self._take(rows)
        return is_other

    def set_roles(self, roles: Mapping[int, Role]) -> None:
        """By class id. What was counted by other roles is counted again."""
        rows = [replace(row, role=roles.get(row.id, row.role)) for row in self.rows]
        require_consistent([row.role for row in rows if not row.merged_into])
        if rows == self.rows:
            return
        with self._database.writing() as connection:
            for row in rows:
                theirs = update(classes).where(classes.c.id == row.id)
                connection.execute(theirs.values(role=row.role))
            connection.execute(update(cases).values(version_id=None))
            connection.execute(delete(counts))
        self._take(rows)

    def _take(self, rows: list[ClassRow]) -> None:
        self.rows = rows
        self.current = [StudyClass(r.id, r.name, r.colour) for r in rows if not r.merged_into]
        self.merges.clear()
        self.merges.update(resolved_merges(rows))

    def checked(self, rows: Sequence[ClassRow]) -> list[ClassRow]:
        resolved_merges(rows)
        if [row.id for row in rows] != [*range(1, max(len(rows), len(self.rows)) + 1)]:
            raise DubitoError("A class can be merged into another, but not removed.")
        if bad := [row.colour for row in rows if not re.fullmatch("#[0-9a-fA-F]{6}", row.colour)]:
            raise DubitoError(f"“{bad[0]}” is no colour such as #00d9a3.")
        kept = [row.name for row in rows if not row.merged_into]
        if len(checked_class_names(kept, self._settings.task)) < len(kept):
            raise DubitoError("Each class needs a name, and background is no class.")
        return _with_roles_kept([replace(row, name=" ".join(row.name.split())) for row in rows])

    def _void_what_the_model_said(self, connection: Connection, class_ids: list[int]) -> None:
        """A trunk goes on from its weights. A head on a backbone begins afresh."""
        options, known = Options(**connection.scalar(select(study.c.options)) or {}), {*class_ids}
        options = replace(
            options,
            costs=tuple(cost for cost in options.costs if {*cost[:2]} <= known | {ABSENT_ID}),
            onset_id=options.onset_id if options.onset_id in class_ids[1:] else None,
        )
        values = {"options": asdict(options), "owed_seconds": _RETRAINING_SECONDS}
        if self._settings.spec.has_backbone:
            values |= dict.fromkeys(("active_version_id", "training_version_id"))
            connection.execute(delete(scores))
        connection.execute(update(study).values(values))
        connection.execute(update(cases).values(version_id=None))
        latest = trials.c.id == select(func.max(trials.c.id)).scalar_subquery()
        connection.execute(update(trials).where(latest).values(state=AttemptState.ABANDONED))
        for table in (attempt_items, frozen, suspicions, counts):
            connection.execute(delete(table))


def _with_roles_kept(rows: list[ClassRow]) -> list[ClassRow]:
    """A merge must not take every negative or every positive cell out of the count."""
    for merged_id, kept_id in resolved_merges(rows).items():
        merged, kept = rows[merged_id - 1], rows[kept_id - 1]
        roles = {row.role for row in rows if not row.merged_into}
        if merged.role in (None, Role.IGNORED, *roles):
            continue
        if kept.role is None:
            rows[kept_id - 1] = replace(kept, role=merged.role)
        elif kept.role is Role.IGNORED:
            raise DubitoError(
                f"“{merged.name}” counts in the scores, and “{kept.name}” does not. Merge them the "
                "other way, or change their roles first."
            )
        else:
            rows[kept_id - 1] = replace(kept, role=Role.COUNTED)
    return rows


def resolved_merges(rows: Sequence[ClassRow]) -> dict[int, int]:
    into, merges = {row.id: row.merged_into for row in rows}, {}
    for row in rows:
        chain = [row.id]
        while (following := into[chain[-1]]) is not None:
            if following in chain or following not in into:
                raise DubitoError(f"“{row.name}” must be merged into a class that stays.")
            chain.append(following)
        if len(chain) > 1:
            merges[row.id] = chain[-1]
    return merges
