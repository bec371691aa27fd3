"""The one rule for which answers owe nothing to a model, and which items wait for such an answer.

A check is answered by a revision. One with a `check_number` stands beside its item's label and is
never in force: it covers only a crop, or says that the check could not be answered.
"""

from typing import Any

from sqlalchemy import BindParameter, FromClause, bindparam, case, exists, func, select

from dubito.editing.findings import NO_FINDINGS_TEXT
from dubito.study.db.schema import drafts, frozen, items, queries, revisions
from dubito.study.records import AT_WORKSTATION, OWN_SLOT
from dubito.study.vocabulary import Origin, SelectionReason, Status

_CHECKS = SelectionReason.RANDOM, SelectionReason.SPOT_CHECK
VIEWER: BindParameter[int] = bindparam("viewer", AT_WORKSTATION)
"""The member whose drafts count in a query."""


def is_blind_answer(table: FromClause) -> Any:
    """Of revisions: a person's own work, done out of sight of a model, and not withdrawn since.

    Strokes alone are no answer. "Not sure" is one, if a check asked for it.
    """
    later = revisions.alias()
    is_withdrawn = exists().where(
        later.c.item_id == table.c.item_id,
        later.c.id >= table.c.id,
        later.c.findings == NO_FINDINGS_TEXT,
        later.c.check_number.is_(None),
    )
    is_full = table.c.complete | (table.c.findings.is_not(None) & table.c.choice.in_(_CHECKS))
    return (
        table.c.origin.in_([Origin.DRAWN, Origin.IMPORTED])
        & ~table.c.prediction_shown
        & (table.c.check_number.is_not(None) | (is_full & ~is_withdrawn.correlate(table)))
    )


def is_blind_import(table: FromClause) -> Any:
    return is_blind_answer(table) & (table.c.choice == SelectionReason.IMPORT)


_asked, _answer, _label = queries.alias("asked"), revisions.alias("answer"), revisions.alias("own")
_draft, _frozen = drafts.alias("begun"), frozen.alias("spot")
_IS_RANDOM = _asked.c.item_id == items.c.id, _asked.c.choice == SelectionReason.RANDOM
_ANSWERS = _answer.c.item_id == items.c.id, is_blind_answer(_answer)

RANDOM_CHECK = exists().where(*_IS_RANDOM).correlate(items)
SPOT_CHECK = exists().where(_frozen.c.item_id == items.c.id, _frozen.c.is_blind).correlate(items)
CHECK_NUMBER = func.coalesce(
    select(_asked.c.check_number).where(*_IS_RANDOM).correlate(items).scalar_subquery(), 0
)
"""Which of its crops was last asked for."""
IS_ANSWERED = (
    exists()
    .where(*_ANSWERS, _answer.c.check_number.is_(None) | (_answer.c.check_number == CHECK_NUMBER))
    .correlate(items)
)
HAS_BLIND_ANSWER = exists().where(*_ANSWERS).correlate(items)
IS_IMPORTED = (
    exists().where(_answer.c.item_id == items.c.id, is_blind_import(_answer)).correlate(items)
)
OPEN_RANDOM_CHECK = RANDOM_CHECK & (items.c.status != Status.UNUSABLE) & ~IS_ANSWERED
"""It stays open whether its item is reviewed, accepted from the model or skipped."""
OPEN_SPOT_CHECK = SPOT_CHECK & items.c.status.in_([Status.OPEN, Status.REFERRED]) & ~IS_ANSWERED
CHECK_STATUS = case(
    (items.c.status == Status.REFERRED, items.c.status),
    (OPEN_RANDOM_CHECK, Status.OPEN),
    (
        (RANDOM_CHECK | SPOT_CHECK) & (items.c.status != Status.UNUSABLE) & IS_ANSWERED,
        Status.LABELLED,
    ),
    else_=items.c.status,
)
"""An item's status in a list that holds checks."""

_BEGUN_IN_SIGHT = exists().where(
    _draft.c.item_id == items.c.id,
    _draft.c.slot == OWN_SLOT,
    _draft.c.member_id == VIEWER,
    _draft.c.is_begun,
    _draft.c.proposal.is_not(None)
    | _draft.c.version_id.is_not(None)
    | _draft.c.second_rater.is_not(None)
    | (_draft.c.amends_id == items.c.revision_id),
)
OPENS_AS_CHECK = (OPEN_RANDOM_CHECK | (SPOT_CHECK & items.c.revision_id.is_(None))) & (
    ~_BEGUN_IN_SIGHT.correlate(items)
)
"""Work that was begun on a prediction or a label is finished first."""
LABEL_IS_CHECK = (
    exists()
    .where(
        _label.c.id == items.c.revision_id,
        _label.c.choice == SelectionReason.RANDOM,
        is_blind_answer(_label),
    )
    .correlate(items)
)
HIDES_MODEL = SPOT_CHECK | (RANDOM_CHECK & (OPEN_RANDOM_CHECK | LABEL_IS_CHECK))
"""Behind `Item.hides_model`. A label that answered a check is amended blind too."""
