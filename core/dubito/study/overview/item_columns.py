"""What the overview lists of every item, read column by column."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Text, case, cast, func, select

from dubito.study.blindness import HAS_BLIND_ANSWER
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    cases,
    drafts,
    groups,
    images,
    items,
    raters,
    reviews,
    revisions,
    scores,
)
from dubito.study.ranking import filters
from dubito.study.ranking.id_lists import read_ids
from dubito.study.records import DISPUTED_BELOW
from dubito.study.splits.splits import Splitter, stored_group
from dubito.study.vocabulary import ItemState, Split, Status

_AT_ONCE = 4000
ALIAS = "Alias "
"""With a number, it stands for a patient whose id the study does not keep."""
_IS_ITS_SLIDE = cases.c.image_id == items.c.image_id, cases.c.frame == items.c.frame
_NAMED_PATIENT = select(cases.c.patient).where(
    *_IS_ITS_SLIDE, cases.c.outline.is_(None), cases.c.patient != ""
)
_ALIASED_PATIENT = case((groups.c.is_patient, ALIAS + cast(groups.c.id, Text)), else_="")
_STATE = case(
    (items.c.status == Status.REFERRED, ItemState.QUESTION),
    (items.c.status == Status.UNUSABLE, ItemState.UNUSABLE),
    (filters.BEGUN, ItemState.BEGUN),
    (~reviews.c.is_approved, ItemState.SENT_BACK),
    (items.c.agreement < DISPUTED_BELOW, ItemState.DISPUTED),
    (items.c.status == Status.LABELLED, ItemState.LABELLED),
    (items.c.status == Status.SKIPPED, ItemState.SKIPPED),
    else_=ItemState.TO_DO,
)
_COLUMNS = {
    "id": items.c.id,
    "name": images.c.search_name,
    "patient": func.coalesce(_NAMED_PATIENT.limit(1).scalar_subquery(), _ALIASED_PATIENT),
    "marker": select(cases.c.marker).where(*_IS_ITS_SLIDE).limit(1).scalar_subquery(),
    "split": groups.c.split,
    "state": _STATE,
    "may_be_checked": case((groups.c.split == Split.TRAIN, False), else_=~HAS_BLIND_ANSWER),
    "revision_id": func.coalesce(items.c.revision_id, 0),
    "rater": func.coalesce(raters.c.name, ""),
    "origin": revisions.c.origin,
    "findings": revisions.c.findings,
    "class_ids": revisions.c.class_ids,
    "complete": revisions.c.complete,
    "version_id": func.coalesce(scores.c.version_id, 0),
    "dhc": scores.c.dhc,
    "probabilities": func.json(scores.c.class_probabilities),
    "shown_ids": func.json(scores.c.shown_ids),
}
# Each column comes as one value. After each of many rows, a thread would wait behind the others.
_QUERY = select(*map(func.json_group_array, _COLUMNS.values())).select_from(
    items.join(images)
    .join(groups)
    .outerjoin(revisions, revisions.c.id == items.c.revision_id)
    .outerjoin(raters)
    .outerjoin(reviews, reviews.c.revision_id == items.c.revision_id)
    .outerjoin(scores, scores.c.item_id == items.c.id)
)


class ItemColumns:
    """Nothing that it reads is blinded."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def ids(self) -> np.ndarray:
        return np.sort(read_ids(self._database, filters.ALL))

    def read(self, item_ids: np.ndarray) -> Iterator[dict[str, list[Any]]]:
        """In parts, so that no gesture waits. The ids are ascending, and the rows in any order."""
        for start in range(0, len(item_ids), _AT_ONCE):
            some = item_ids[start : start + _AT_ONCE].tolist()
            for theirs in _conditions(some):
                with self._database.reading(background=True) as connection:
                    texts = connection.execute(_QUERY.where(theirs)).one()
                yield dict(zip(_COLUMNS, map(json.loads, texts), strict=True))

    def hiding_model(self) -> np.ndarray:
        return read_ids(self._database, filters.HIDDEN)

    def waiting_checks(self) -> np.ndarray:
        return read_ids(self._database, filters.WAITING_CHECKS)

    def begun_opinions(self, rater: str) -> np.ndarray:
        """The items on which this rater has an unfinished second opinion."""
        theirs = select(drafts.c.item_id).where(drafts.c.is_begun, drafts.c.second_rater == rater)
        return read_ids(self._database, theirs)

    def alias_of(self, patient_id: str) -> str | None:
        """The study keeps only a digest of an id, and lists its patient by an alias."""
        with self._database.reading() as connection:
            group = stored_group(connection, Splitter(connection, seed=0).patient(patient_id).key)
        return None if group is None else f"{ALIAS}{group.id}"


def _conditions(ascending_ids: Sequence[int]) -> list[Any]:
    first, last = ascending_ids[0], ascending_ids[-1]
    if last - first + 1 == len(ascending_ids):
        return [items.c.id.between(first, last)]
    return [items.c.id.in_(chunk) for chunk in in_chunks(ascending_ids)]
