"""For which markers the network, and not the stain, tells positive nuclei from negative ones."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select

from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.slides import IS_SCORED
from dubito.study.db.schema import cases, items, revisions
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome

_MIN_OF_EACH_GRADE = 2
"""Labels that a model must have learned from before its grades count for more than the stain."""
_OF_SLIDE = (cases.c.image_id == items.c.image_id) & (cases.c.frame == items.c.frame) & IS_SCORED


def knows_grades(study: Study, version_id: int, marker: str) -> bool:
    """Its outputs for the classes mean nothing until it has seen both under this marker."""
    roles, first = class_roles_of(study), study.versions.first()
    learned = _by_marker(study, sorted(study.versions.learned_from(version_id)))
    shown = study.labels.class_ids(learned[marker])
    if first.outcome is Outcome.FROM_FILE:
        shown += [first.config["class_ids"]] * _MIN_OF_EACH_GRADE
    return all(
        sum(bool({*ids} & {*grade}) for ids in shown) >= _MIN_OF_EACH_GRADE
        for grade in (roles.negative_ids, roles.positive_ids)
    )


def markers_that_may_be_graded(study: Study) -> set[str]:
    """Those that have labels, or all of them under a model from a file."""
    query = select(cases.c.marker).distinct().join_from(cases, items, _OF_SLIDE)
    if study.versions.active() is None or study.versions.first().outcome is not Outcome.FROM_FILE:
        query = query.where(items.c.revision_id.is_not(None))
    with study.database.reading(background=True) as connection:
        return set(connection.scalars(query))


def _by_marker(study: Study, revision_ids: Sequence[int]) -> dict[str, list[int]]:
    query = select(cases.c.marker, revisions.c.id).distinct()
    query = query.join_from(revisions, items, items.c.id == revisions.c.item_id)
    found = defaultdict(list)
    for row in study.database.rows_in(query.join(cases, _OF_SLIDE), revisions.c.id, revision_ids):
        found[row.marker].append(row.id)
    return found
