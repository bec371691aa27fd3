"""Reviewers' verdicts on labels. Each belongs to one revision, so an amended label has none."""

from datetime import UTC
from typing import Any

from sqlalchemy import delete, exists, insert, select

from dubito.study.db.database import Database
from dubito.study.db.schema import raters, reviews, revisions
from dubito.study.labels.revisions import rater_id
from dubito.study.records import Review
from dubito.text import checked_comment

IS_SENT_BACK = exists().where(reviews.c.revision_id == revisions.c.id, ~reviews.c.is_approved)
_reviewers = raters.alias("reviewers")
REVIEW_COLUMNS = (
    select(_reviewers.c.name).where(_reviewers.c.id == reviews.c.rater_id).label("reviewer"),
    reviews.c.is_approved,
    reviews.c.note.label("review_note"),
    reviews.c.spot.label("review_spot"),
    reviews.c.created_at.label("reviewed_at"),
)


def review_in(row: Any) -> Review | None:
    """From a row that has `REVIEW_COLUMNS`."""
    if row.reviewer is None:
        return None
    return Review(
        reviewer=row.reviewer,
        is_approved=row.is_approved,
        note=row.review_note,
        spot=row.review_spot and tuple(row.review_spot),
        created_at=row.reviewed_at.replace(tzinfo=UTC),
    )


class Reviews:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, revision_id: int, review: Review) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(reviews).where(reviews.c.revision_id == revision_id))
            connection.execute(
                insert(reviews).values(
                    revision_id=revision_id,
                    rater_id=rater_id(connection, review.reviewer),
                    is_approved=review.is_approved,
                    note=checked_comment(review.note),
                    spot=review.spot,
                    created_at=review.created_at,
                )
            )

    def of_item(self, item_id: int) -> dict[int, Review]:
        """By revision."""
        query = select(reviews.c.revision_id, *REVIEW_COLUMNS).join_from(reviews, revisions)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(revisions.c.item_id == item_id)).all()
        return {row.revision_id: review for row in rows if (review := review_in(row))}
