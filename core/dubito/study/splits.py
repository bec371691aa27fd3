"""Groups of items that share a split for good: a patient, else an image, else part of one."""

import hashlib
import hmac
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from dubito.errors import UnreadableFileError
from dubito.study.schema import groups, items
from dubito.study.vocabulary import Split
from dubito.text import folded

FIRST_TRAIN_GROUPS = 5
_NOBODY = {
    *("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"),
    *("anon", "anonymous", "anonymised", "anonymized"),
}


def known_patient(written: str) -> str | None:
    """None for blanks and placeholders, which would make one patient of many."""
    return None if folded(written) in _NOBODY else written


def seeded_draw(seed: int, *words: object) -> float:
    """A number in 0..1 that depends on nothing but its arguments."""
    digest = hashlib.sha256(repr((seed, *words)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


@dataclass(frozen=True)
class Group:
    key: str
    is_patient: bool
    draw: float


@dataclass(frozen=True)
class Splitter:
    seed: int
    secret: bytes

    def patient(self, patient_id: str) -> Group:
        """The id itself is not kept: the key is a pseudonym that holds in this study only."""
        tidy = folded(patient_id)
        pseudonym = hmac.digest(self.secret, tidy.encode(), "sha256").hex()[:24]
        return Group(f"patient {pseudonym}", True, seeded_draw(self.seed, tidy))

    def part(self, fingerprint: str, block: tuple[int, int] | None) -> Group:
        key = f"image {fingerprint}" if block is None else f"block {fingerprint} {block}"
        return Group(key, False, seeded_draw(self.seed, key))


def group_id(connection: Connection, group: Group, wanted: Split | None) -> int:
    """Find the group, or make it and fix its split."""
    row = connection.execute(select(groups).where(groups.c.key == group.key)).first()
    if row is not None:
        require_split(Split(row.split), wanted)
        return row.id
    values = {"key": group.key, "is_patient": group.is_patient}
    split = wanted or _drawn_split(connection, group.draw)
    return connection.execute(insert(groups), {**values, "split": split}).lastrowid


def require_split(fixed: Split, wanted: Split | None) -> None:
    if wanted not in (None, fixed):
        raise UnreadableFileError(
            f"It, its patient or a copy of it is already in the {fixed} split, which is permanent."
        )


def join_patient(connection: Connection, patient: Group, image_ids: list[int]) -> int:
    """Give stored images their patient. If that joins different splits, all move to train.

    Returns how many items changed split.
    """
    theirs = items.c.image_id.in_(image_ids)
    joined = select(groups.c.split).join_from(items, groups).where(theirs)
    before = list(connection.scalars(joined))
    known = connection.execute(select(groups).where(groups.c.key == patient.key)).first()
    splits = {*before, *([known.split] if known else [])}
    split = Split(splits.pop()) if len(splits) == 1 else Split.TRAIN
    moved = sum(old != split for old in before)
    target = known.id if known else group_id(connection, patient, split)
    if known and known.split != split:
        others = select(func.count()).where(items.c.group_id == target, ~theirs)
        moved += connection.execute(others).scalar_one()
        connection.execute(update(groups).where(groups.c.id == target).values(split=split))
    connection.execute(update(items).where(theirs).values(group_id=target))
    return moved


def _drawn_split(connection: Connection, draw: float) -> Split:
    if draw < 0.7:
        return Split.TRAIN
    in_train = select(groups.c.id).where(groups.c.split == Split.TRAIN).limit(FIRST_TRAIN_GROUPS)
    if len(connection.execute(in_train).all()) < FIRST_TRAIN_GROUPS:
        return Split.TRAIN
    return Split.TUNE if draw < 0.8 else Split.AUDIT
