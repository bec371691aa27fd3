"""Taking out of a copy of a study's database all that could name a patient or a person."""

import json
import secrets
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    StaticPool,
    Text,
    cast,
    create_engine,
    delete,
    func,
    literal,
    select,
    update,
)

from dubito.editing.raster import pack, unpack
from dubito.errors import StorageError
from dubito.images.identity import ImageFile
from dubito.images.info import ImageKind
from dubito.study.cases.detections import packed, unpacked
from dubito.study.catalogue.burned_in import BurnedInStatus
from dubito.study.catalogue.image_rows import file_columns
from dubito.study.db import schema
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    cases,
    drafts,
    groups,
    images,
    items,
    lines,
    notes,
    raters,
    regions,
    results,
    revisions,
    study,
    trials,
    unread,
    versions,
)
from dubito.study.records import AT_WORKSTATION
from dubito.study.splits.split_lookup import SplitLookup
from dubito.study.splits.splits import FORGOTTEN, stored_group
from dubito.study.viewing.lines import LineKind
from dubito.study.vocabulary import Split

_LEFT_OUT = "(left out)"


@contextmanager
def copy_in_memory(database: Database) -> Iterator[Connection]:
    """Nothing of it reaches a disk, whatever is done to it and however the process ends."""
    engine = create_engine("sqlite://", isolation_level="AUTOCOMMIT", poolclass=StaticPool)
    try:
        with engine.connect() as copy:
            copy.exec_driver_sql("PRAGMA temp_store = MEMORY")
            with database.reading(background=True) as original:
                _driver(original).backup(_driver(copy))
            yield copy
    finally:
        engine.dispose()


def write_anonymous(copy: Connection, files: Mapping[int, ImageFile], path: Path) -> None:
    """`files` take the images' places, by id, and lie in the folder of `path`.

    Any other image is left out, with all that was done on it.
    """
    _forget_patients(copy)
    _leave_out(copy, set(copy.scalars(select(images.c.id))) - files.keys())
    _carry_fingerprints(copy, files)
    _rename_images(copy, files, path.parent)
    _forget_team(copy)
    _rename_raters(copy)
    _number(copy, images.c.site, "Site")
    _rename_patients(copy)
    _drop_typed_words(copy)
    # Only rows are written, and not the freed pages that still hold the old values.
    try:
        _driver(copy).execute("VACUUM INTO ?", [str(path)])
    except sqlite3.OperationalError as error:
        raise StorageError(f"The pack could not be written ({error}).") from error


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


def _leave_out(connection: Connection, image_ids: Collection[int]) -> None:
    if not image_ids:
        return
    for chunk in in_chunks(list(image_ids)):
        connection.execute(delete(images).where(images.c.id.in_(chunk)))
        connection.execute(delete(schema.examples).where(schema.examples.c.image_id.in_(chunk)))
    for table in schema.metadata.sorted_tables:
        for link in table.foreign_keys:
            if not link.parent.nullable:
                connection.execute(delete(table).where(link.parent.not_in(select(link.column))))
    # The ids of the last revisions will be given out again, to labels that are new to the model.
    newest = connection.scalar(select(func.max(revisions.c.id))) or 0
    for column in (study.c.learned_revision_id, trials.c.newest_revision_id):
        connection.execute(update(column.table).where(column > newest).values({column: newest}))
    for row in connection.execute(select(versions.c.id, versions.c.learned_from)).all():
        learned = unpack(row.learned_from)
        kept = pack(learned[learned <= newest])
        connection.execute(
            update(versions).where(versions.c.id == row.id).values(learned_from=kept)
        )


def _forget_patients(connection: Connection) -> None:
    """The keys of patients and visits give way to a lookup that knows only their splits."""
    of_dicom = (images.c.kind == ImageKind.DICOM) | images.c.series.is_not(None)
    with_dicom = select(items.c.group_id).join(images).where(of_dicom)
    is_visit = groups.c.key.startswith("image ") & (
        func.coalesce(groups.c.merged_into, groups.c.id).in_(with_dicom)
    )
    shared = select(groups.c.key).where(groups.c.key.startswith("patient ") | is_visit)
    keys = connection.scalars(shared).all()
    known = {key: row for key in keys if (row := stored_group(connection, key)) is not None}
    splits = {key: Split(row.split) for key, row in known.items()}
    lookup, salt = connection.execute(select(study.c.split_lookup, study.c.patient_salt)).one()
    # A visit that has a patient is found by the patient.
    binding = [
        key for key, row in known.items() if key.startswith("patient ") or not row.is_patient
    ]
    if not connection.scalar(select(groups.c.id).where(groups.c.is_sealed)):
        lookup = SplitLookup.of(splits).content if splits else None
    elif lookup and any(SplitLookup(lookup).split(key) != splits[key] for key in binding):
        lookup = None  # It cannot be built again without the keys that the last pack left out.
    for row in known.values():
        connection.execute(update(groups).where(groups.c.id == row.id).values(is_sealed=True))
    connection.execute(update(groups).values(key=_numbered(FORGOTTEN, groups.c.id)))
    connection.execute(
        update(study).values(
            secret=secrets.token_bytes(32),
            patient_salt=salt if lookup else secrets.token_bytes(32),
            split_lookup=lookup,
        )
    )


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
        values = file_columns(files[image_id], folder, 0) | own
        connection.execute(update(images).where(images.c.id == image_id).values(values))
    looked_at = update(images).where(images.c.caption.is_distinct_from(BurnedInStatus.NONE))
    connection.execute(looked_at.values(caption=BurnedInStatus.CLEARED))


def _forget_team(connection: Connection) -> None:
    """Their labels and reviews stay, and their unfinished work does not."""
    for table in (schema.receipts, schema.leases, schema.messages, schema.activity, schema.members):
        connection.execute(delete(table))
    for table in (schema.gestures, drafts):
        connection.execute(delete(table).where(table.c.member_id != AT_WORKSTATION))
    connection.execute(update(study).values(sharing=None))


def _rename_raters(connection: Connection) -> None:
    theirs = select(_numbered("Rater ", raters.c.id)).where(raters.c.name == drafts.c.second_rater)
    seconds = update(drafts).where(drafts.c.second_rater.is_not(None))
    connection.execute(
        seconds.values(second_rater=func.coalesce(theirs.scalar_subquery(), "Rater"))
    )
    for word in (secrets.token_hex(8), "Rater "):  # One of them may be called so already.
        connection.execute(update(raters).values(name=_numbered(word, raters.c.id)))


def _rename_patients(connection: Connection) -> None:
    """Also those whom giving up an amendment would bring back."""
    numbered = _number(connection, cases.c.patient, "Case") | {"": ""}
    connection.execute(update(study).values(name_patterns=None))
    for slide_id, before in connection.execute(select(cases.c.id, cases.c.unamended)).all():
        if before and "patient" in before:
            before["patient"] = numbered.setdefault(before["patient"], f"Case {len(numbered)}")
            before["left_out"] = before["left_out"] and _LEFT_OUT
            connection.execute(update(cases).where(cases.c.id == slide_id).values(unamended=before))


def _number(connection: Connection, column: Column[str], word: str) -> dict[str, str]:
    """Each name in the column gives way to the word and a number. Returns them by name."""
    table = column.table
    query = select(table.c.id, column).where(column != "").order_by(table.c.id)
    numbered: dict[str, str] = {}
    for row_id, own in connection.execute(query).all():
        name = numbered.setdefault(own, f"{word} {len(numbered) + 1}")
        connection.execute(update(table).where(table.c.id == row_id).values({column: name}))
    return numbered


def _drop_typed_words(connection: Connection) -> None:
    texts = notes.c.text, cases.c.question, cases.c.amending, results.c.reason, results.c.amended
    for column in (*texts, cases.c.left_out, schema.reviews.c.note):
        connection.execute(update(column.table).where(column != "").values({column: _LEFT_OUT}))
    connection.execute(delete(unread))
    for table in (schema.guidelines, schema.examples):
        connection.execute(delete(table).where(~table.c.is_public))
    connection.execute(delete(lines).where(lines.c.kind == LineKind.ARROW))
    connection.execute(update(cases).values(summary=None, summary_stamp=None))
    connection.execute(update(regions).values(name=_numbered("Region ", regions.c.number)))
    for result_id in connection.scalars(select(results.c.id)).all():
        row = connection.execute(select(results).where(results.c.id == result_id)).one()
        arrays = unpacked(row.content)
        drawn = [
            (k, f"Region {k}", *rest) for k, _, *rest in json.loads(arrays["regions"].tobytes())
        ]
        arrays["regions"] = np.frombuffer(json.dumps(drawn).encode(), np.uint8)
        names = [name for _, name, includes, *_ in drawn if includes]
        rois = [roi | {"name": name} for roi, name in zip(row.score["regions"], names, strict=True)]
        values = {"content": packed(arrays), "score": _unnamed(row.score | {"regions": rois})}
        if row.pool_score:
            values["pool_score"] = _unnamed(row.pool_score)
        connection.execute(update(results).where(results.c.id == result_id).values(values))


def _unnamed(score: dict[str, Any]) -> dict[str, Any]:
    """Without the names of those who audited it."""
    if not (audit := score.get("audit")):
        return score
    return score | {"audit": audit | {"raters": [_LEFT_OUT for _ in audit["raters"]]}}
