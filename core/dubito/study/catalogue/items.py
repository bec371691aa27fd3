"""Looking up items."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Row, case, exists, func, select

from dubito.editing.findings import NO_FINDINGS_TEXT, by_model, from_text
from dubito.editing.merges import merged_findings
from dubito.geometry import Rect
from dubito.study.blindness import (
    CHECK_NUMBER,
    HIDES_MODEL,
    LABEL_IS_CHECK,
    OPEN_SPOT_CHECK,
    OPENS_AS_CHECK,
    VIEWER,
)
from dubito.study.catalogue.check_crops import check_crops
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.catalogue.namesakes import Namesakes
from dubito.study.classes import Classes
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    drafts,
    frozen,
    groups,
    images,
    items,
    notes,
    queries,
    raters,
    reviews,
    revisions,
    scores,
    suspicions,
    versions,
)
from dubito.study.labels.label_text import findings_in_brief, mask_in_brief
from dubito.study.labels.reviews import REVIEW_COLUMNS, review_in
from dubito.study.labels.revisions import PROPOSAL_ID
from dubito.study.records import AT_WORKSTATION, OOD_ABOVE, OWN_SLOT, Check, Item, StoredImage
from dubito.study.settings import Settings
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status

_proposals = revisions.alias("proposals")
_ACCEPTED_FINDINGS = select(_proposals.c.findings).where(
    _proposals.c.id == PROPOSAL_ID, _proposals.c.origin == Origin.MODEL
)
_of_crop = drafts.alias("of_crop")
_CROP_IS_BEGUN = exists().where(
    _of_crop.c.item_id == items.c.id,
    _of_crop.c.slot == CHECK_NUMBER + 1,
    _of_crop.c.member_id == VIEWER,
    _of_crop.c.is_begun,
)
_IS_OWN_DRAFT = (drafts.c.slot == OWN_SLOT) & (drafts.c.member_id == VIEWER)
COMMENT = (
    select(notes.c.text)
    .where(notes.c.item_id == items.c.id, notes.c.status != Status.SKIPPED)
    .where((notes.c.status != Status.UNUSABLE) | (items.c.status == Status.UNUSABLE))
    .order_by(notes.c.id.desc())
    .limit(1)
    .label("comment")
)
_ITEM = select(
    items,
    revisions.c.origin,
    revisions.c.class_ids,
    revisions.c.complete,
    revisions.c.findings,
    raters.c.name,
    COMMENT,
    groups.c.split,
    groups.c.is_patient,
    scores.c.dhc,
    scores.c.expected_quality,
    scores.c.object_count,
    scores.c.version_id,
    queries.c.choice,
    drafts.c.is_begun,
    _CROP_IS_BEGUN.label("crop_is_begun"),
    drafts.c.second_rater,
    scores.c.strangeness,
    frozen.c.is_blind,
    suspicions.c.instead,
    PROPOSAL_ID.label("proposal_id"),
    _ACCEPTED_FINDINGS.label("accepted_findings"),
    HIDES_MODEL.label("hides_model"),
    LABEL_IS_CHECK.label("label_is_check"),
    case((OPENS_AS_CHECK, CHECK_NUMBER)).label("check_number"),
    *REVIEW_COLUMNS,
).select_from(
    items.join(groups)
    .outerjoin(revisions, revisions.c.id == items.c.revision_id)
    .outerjoin(raters)
    .outerjoin(scores)
    .outerjoin(queries)
    .outerjoin(frozen)
    .outerjoin(suspicions, suspicions.c.revision_id == items.c.revision_id)
    .outerjoin(drafts, (drafts.c.item_id == items.c.id) & _IS_OWN_DRAFT)
    .outerjoin(reviews, reviews.c.revision_id == items.c.revision_id)
)
_SEES_WHOLE_IMAGES = select(versions.c.id).where(
    versions.c.recipe["preparation", "whole_side"].as_integer().is_not(None)
)


@dataclass(frozen=True)
class ItemCounts:
    items: int
    labelled: int
    skipped: int
    """With the unusable."""


class Items:
    def __init__(
        self, database: Database, folder: Path, settings: Settings, classes: Classes
    ) -> None:
        self._classes = classes
        self._database = database
        self._settings = settings
        self._folder = folder
        self.namesakes = Namesakes(database)
        self._viewer = AT_WORKSTATION

    def for_member(self, member_id: int) -> Self:
        """The same items, with that member's drafts."""
        theirs = copy(self)
        theirs._viewer = member_id
        return theirs

    def get(self, item_id: int) -> Item:
        return self.several([item_id])[0]

    def several(self, item_ids: Sequence[int]) -> list[Item]:
        """In the order asked, less any that are gone because their image was cut afresh."""
        found = {}
        for chunk in in_chunks(item_ids):
            found.update({item.id: item for item in self._where(items.c.id.in_(chunk))})
        return [found[item_id] for item_id in item_ids if item_id in found]

    def contents(self, item_ids: Sequence[int]) -> dict[int, tuple[str, int, float]]:
        """The fingerprint, frame and downsample of each, at far less cost than `several`."""
        query = select(items.c.id, images.c.fingerprint, items.c.frame, images.c.downsample)
        rows = self._database.rows_in(query.join_from(items, images), items.c.id, item_ids)
        return {row[0]: row[1:] for row in map(tuple, rows)}

    def of_image(self, image_id: int) -> list[Item]:
        return self._where(items.c.image_id == image_id)

    def open_spot_checks(self, image_id: int, frame: int) -> list[Item]:
        drawn = select(frozen.c.item_id).where(frozen.c.is_blind).correlate(None)
        place = items.c.image_id == image_id, items.c.frame == frame
        return self._where(items.c.id.in_(drawn), *place, OPEN_SPOT_CHECK)

    def ids_of_image(self, image_id: int) -> Sequence[int]:
        query = select(items.c.id).where(items.c.image_id == image_id).order_by(items.c.id)
        with self._database.reading() as connection:
            return connection.scalars(query).all()

    def first_of(self, image_id: int, frame: int) -> Item:
        theirs = select(func.min(items.c.id)).where(
            items.c.image_id == image_id, items.c.frame == frame
        )
        return self._where(items.c.id == theirs.correlate(None).scalar_subquery())[0]

    def at(self, image_id: int, frame: int, level0: Rect) -> Item | None:
        place = items.c.frame == frame, items.c.x == level0.x, items.c.y == level0.y
        return next(iter(self._where(items.c.image_id == image_id, *place)), None)

    def nearest(self, image_id: int, frame: int, xy: tuple[float, float], count: int) -> list[int]:
        """By how far each is from a level-0 point, and so first the one that holds it."""
        across, down = (
            func.max(start - along, along - start - length + 1, 0)
            for along, start, length in zip(
                xy, (items.c.x, items.c.y), (items.c.width, items.c.height), strict=True
            )
        )
        query = select(items.c.id).where(items.c.image_id == image_id, items.c.frame == frame)
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(across + down).limit(count)))

    def slices(self, item: Item) -> list[int]:
        """The items at its place in a scan of one slice to a file, in order; else none."""
        if item.image.stack is None or item.image.frames > 1:
            return []
        query = (
            select(items.c.id)
            .join(images)
            .where(images.c.stack == item.image.stack, images.c.frames == 1)
            .where(items.c.x == item.level0.x, items.c.y == item.level0.y)
        )
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(images.c.slice_number, images.c.id)))

    def counts(self) -> ItemCounts:
        count = select(func.count()).select_from(items)
        with self._database.reading() as connection:
            return ItemCounts(
                *(
                    connection.execute(query).scalar_one()
                    for query in (
                        count,
                        count.where(items.c.revision_id.is_not(None)),
                        count.where(items.c.status.in_([Status.SKIPPED, Status.UNUSABLE])),
                    )
                )
            )

    def any_has_proposal(self) -> bool:
        query = select(items.c.id).where(PROPOSAL_ID.is_not(None)).limit(1)
        with self._database.reading(background=True) as connection:
            return connection.scalar(query) is not None

    def crops(self, item_id: int) -> list[Rect]:
        """Those on which it is checked, in order. Empty if it is checked whole."""
        with self._database.reading() as connection:
            shuffle = connection.execute(select(items.c.shuffle).where(items.c.id == item_id))
            place = shuffle.scalar_one()
        item = self.get(item_id)
        return self._crops(item.image, item.level0, place)

    def with_answer(self, item_id: int, check: Check) -> Check:
        """With the latest that was said of its crop."""
        query = select(revisions.c.id, revisions.c.raster.is_(None).label("is_blank")).where(
            revisions.c.item_id == item_id, revisions.c.check_number == check.number
        )
        with self._database.reading() as connection:
            row = connection.execute(query.order_by(revisions.c.id.desc()).limit(1)).first()
        if row is None or check.crop is None:
            return check
        return replace(check, answer_id=None if row.is_blank else row.id, is_unusable=row.is_blank)

    def _crops(self, image: StoredImage, level0: Rect, shuffle: float) -> list[Rect]:
        """A model that has come to take in whole images has found that they show anatomy."""
        if not (crops := check_crops(self._settings, image, level0, shuffle)):
            return []
        with self._database.reading() as connection:
            return [] if connection.scalar(_SEES_WHOLE_IMAGES) else crops

    def _check(self, row: Row[Any], image: StoredImage, level0: Rect) -> Check | None:
        if row.check_number is None:
            return None
        crops = self._crops(image, level0, row.shuffle)
        check = Check(row.check_number, crops[row.check_number % len(crops)] if crops else None)
        return self.with_answer(row.id, check) if row.is_blind else check

    def _where(self, *conditions: Any) -> list[Item]:
        with self._database.reading() as connection:
            query = _ITEM.where(*conditions).order_by(items.c.id)
            rows = connection.execute(query, {VIEWER.key: self._viewer}).all()
            theirs = select(images).where(images.c.id.in_({row.image_id for row in rows}))
            stored = {row.id: stored_image(row, self._folder) for row in connection.execute(theirs)}
        return [self._item(row, stored[row.image_id]) for row in rows]

    def _item(self, row: Row[Any], image: StoredImage) -> Item:
        level0 = Rect(row.x, row.y, row.width, row.height)
        check = self._check(row, image, level0)
        # A random check that is over, or has to wait, leaves an ordinary item.
        is_ordinary = row.choice == SelectionReason.RANDOM and not (check or row.label_is_check)
        return Item(
            id=row.id,
            image=image,
            frame=row.frame,
            level0=level0,
            split=Split(row.split),
            by_patient=row.is_patient,
            status=Status(row.status),
            revision_id=row.revision_id,
            origin=row.origin and Origin(row.origin),
            rater=row.name,
            agreement=row.agreement,
            comment=row.comment or "",
            second_rater=row.second_rater if row.is_begun else None,
            dhc=row.dhc,
            expected_quality=row.expected_quality,
            object_count=row.object_count,
            scored_by=row.version_id,
            query=SelectionReason(row.choice) if row.choice and not is_ordinary else None,
            has_draft=bool(row.is_begun or (check and row.crop_is_begun)),
            unfamiliar=(row.strangeness or 0) > OOD_ABOVE,
            is_spot_check=bool(row.is_blind),
            suspected=row.instead,
            proposal_id=row.proposal_id,
            accepted_ids=tuple(by_model(from_text(row.accepted_findings or NO_FINDINGS_TEXT))),
            hides_model=bool(row.hides_model),
            check=check,
            defers_check=bool(is_ordinary and row.hides_model and not row.is_blind),
            review=review_in(row),
            label_words=self._label_words(row) if row.revision_id else None,
        )

    def _label_words(self, row: Row[Any]) -> str:
        classes, merges = self._classes.current, self._classes.merges
        if row.findings is None:
            return mask_in_brief({merges.get(k, k) for k in row.class_ids}, classes, row.complete)
        findings = merged_findings(from_text(row.findings), merges)
        return findings_in_brief(findings, classes, self._settings.exclusive)
