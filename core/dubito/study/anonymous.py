"""Taking out of a copy of a study's database all that could name a patient or a person."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, Connection, Text, cast, delete, func, literal, select, update

from dubito.images.identity import ImageFile
from dubito.study import schema
from dubito.study.counts import packed, unpacked
from dubito.study.database import Database
from dubito.study.image_rows import file_columns
from dubito.study.schema import (
    cases,
    drafts,
    groups,
    images,
    notes,
    raters,
    regions,
    results,
    unread,
)

_LEFT_OUT = "(left out)"


def make_anonymous(path: Path, files: Mapping[int, ImageFile]) -> None:
    """`files` take the images' places, by id. They lie in the database's folder."""
    database = Database(path, writable=True)
    try:
        with database.writing() as connection:
            _carry_fingerprints(connection, files)
            _rename_images(connection, files, path.parent)
            _rename_raters(connection)
            _drop_typed_words(connection)
            connection.execute(update(groups).values(key=_numbered("group ", groups.c.id)))
            connection.execute(update(schema.study).values(secret=secrets.token_bytes(32)))
        database.compact()  # Freed pages would still hold the old values.
    finally:
        database.close()


def _numbered(word: str, column: ColumnElement[int]) -> ColumnElement[str]:
    return literal(word) + cast(column, Text)


def _carry_fingerprints(connection: Connection, files: Mapping[int, ImageFile]) -> None:
    """A result that was signed on an image stays signed on its packed form."""
    query = select(results.c.id, results.c.score, cases.c.image_id, images.c.fingerprint)
    for row in connection.execute(query.select_from(results.join(cases).join(images))).all():
        is_same = row.score["basis"]["fingerprint"] == row.fingerprint
        basis = row.score["basis"] | {"fingerprint": files[row.image_id].fingerprint * is_same}
        connection.execute(
            update(results).where(results.c.id == row.id).values(score=row.score | {"basis": basis})
        )


def _rename_images(connection: Connection, files: Mapping[int, ImageFile], folder: Path) -> None:
    stacks: dict[str, str] = {}
    connection.execute(update(images).values(path=_numbered(secrets.token_hex(8), images.c.id)))
    for image_id, stack in connection.execute(select(images.c.id, images.c.stack)).all():
        own = {"series": None, "stack": stack and stacks.setdefault(stack, f"stack {len(stacks)}")}
        values = file_columns(files[image_id], folder) | own | {"folder_depth": 0}
        connection.execute(update(images).where(images.c.id == image_id).values(values))


def _rename_raters(connection: Connection) -> None:
    theirs = select(_numbered("Rater ", raters.c.id)).where(raters.c.name == drafts.c.second_rater)
    seconds = update(drafts).where(drafts.c.second_rater.is_not(None))
    connection.execute(
        seconds.values(second_rater=func.coalesce(theirs.scalar_subquery(), "Rater"))
    )
    for word in (secrets.token_hex(8), "Rater "):  # One of them may be called so already.
        connection.execute(update(raters).values(name=_numbered(word, raters.c.id)))


def _drop_typed_words(connection: Connection) -> None:
    texts = notes.c.text, cases.c.question, cases.c.amending, results.c.reason, results.c.amended
    for column in texts:
        connection.execute(update(column.table).where(column != "").values({column: _LEFT_OUT}))
    connection.execute(delete(unread))
    connection.execute(update(cases).values(summary=None, summary_stamp=None))
    connection.execute(update(regions).values(name=_numbered("Region ", regions.c.number)))
    for result_id in connection.scalars(select(results.c.id)).all():
        row = connection.execute(select(results).where(results.c.id == result_id)).one()
        arrays = unpacked(row.content)
        drawn = [
            (k, f"Region {k}", *rest) for k, _, *rest in json.loads(arrays["regions"].tobytes())
        ]
        arrays["regions"] = np.frombuffer(json.dumps(drawn).encode(), np.uint8)
        names = [name for _, name, includes, _ in drawn if includes]
        zones = [
            zone | {"name": name} for zone, name in zip(row.score["regions"], names, strict=True)
        ]
        values = {"content": packed(arrays), "score": row.score | {"regions": zones}}
        connection.execute(update(results).where(results.c.id == result_id).values(values))
