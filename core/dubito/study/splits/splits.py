"""Groups of items that share a split for good: a patient, else an image, else part of one."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from dubito.errors import UnreadableFileError
from dubito.study.db.schema import groups, study
from dubito.study.splits.split_lookup import SplitLookup
from dubito.study.vocabulary import Split
from dubito.text import folded

SHARES = {Split.TRAIN: 0.7, Split.TUNE: 0.1, Split.AUDIT: 0.2}
FIRST_TRAIN_GROUPS = 5
FORGOTTEN = "group "
"""How the key begins that a pack puts in place of a group's own."""
_NOBODY = {
    *("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"),
    *("anon", "anonymous", "anonymised", "anonymized"),
}
_BY_KEY = select(groups).where(groups.c.key == bindparam("key"))
_FIRST_IN_TRAIN = (
    select(groups.c.id)
    .where(groups.c.split == Split.TRAIN, groups.c.merged_into.is_(None))
    .limit(FIRST_TRAIN_GROUPS)
)


class MaybePackedError(UnreadableFileError):
    """Its patient may be one that a pack has forgotten, and in another split."""

    def __init__(self) -> None:
        super().__init__(
            "This study came from a pack, which does not say who its patients are, and this "
            "patient might be in another set already. If the patient is new to the study, say so "
            "when the window asks, or add it with --new-patients."
        )


def known_patient(written: str) -> str | None:
    """None for blanks and placeholders, which would make one patient of many."""
    return None if folded(written) in _NOBODY else written


def seeded_draw(seed: int, *words: object) -> float:
    """A number in 0..1 that depends on nothing but its arguments."""
    digest = hashlib.sha256(repr((seed, *words)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def split_of_draw(draw: float, shares: Mapping[Split, float] = SHARES) -> Split:
    left = draw * sum(shares.values())
    for split, share in shares.items():
        if (left := left - share) < 0:
            return split
    return Split.AUDIT


@dataclass(frozen=True)
class Group:
    key: str
    draw: float
    is_patient: bool = False
    is_visit: bool = False


class Splitter:
    """Names groups and makes them, during one addition to a study."""

    def __init__(self, connection: Connection, seed: int, new_patients: bool = False) -> None:
        """`new_patients` is a person's word that none of them was in the pack, if there was one."""
        row = connection.execute(select(study.c.patient_salt, study.c.split_lookup)).one()
        self._seed, self._salt, self.new_patients = seed, row.patient_salt, new_patients
        self._lookup = SplitLookup(row.split_lookup) if row.split_lookup else None
        sealed = select(groups.c.is_patient).where(groups.c.is_sealed).distinct()
        self._sealed_kinds = set() if new_patients else set(connection.scalars(sealed))

    def patient(self, patient_id: str) -> Group:
        """The id itself is not kept: the key is a pseudonym that holds in this study only."""
        tidy = folded(patient_id)
        pseudonym = hmac.digest(self._salt, tidy.encode(), "sha256").hex()[:24]
        return Group(f"patient {pseudonym}", seeded_draw(self._seed, tidy), is_patient=True)

    def visit(self, examination: str) -> Group:
        key = f"image {examination}"
        return Group(key, seeded_draw(self._seed, key), is_visit=True)

    def part(self, fingerprint: str, block: tuple[int, int] | None) -> Group:
        key = f"image {fingerprint}" if block is None else f"block {fingerprint} {block}"
        return Group(key, seeded_draw(self._seed, key))

    def may_be_packed(self, group: Group) -> bool:
        """Of a group that the study does not know by its key."""
        if group.is_visit and self._lookup:
            return bool(self._sealed_kinds)  # A table may have given the visit to a patient.
        return (group.is_patient or group.is_visit) and group.is_patient in self._sealed_kinds

    def packed_split(self, group: Group) -> Split | None:
        """Where it is, if it was in the pack. None if the pack cannot say."""
        return self._lookup.split(group.key) if self._lookup else None

    def group_id(self, connection: Connection, group: Group, wanted: Split | None) -> int:
        """Find the group, or make it and fix its split."""
        if (row := stored_group(connection, group.key)) is not None:
            require_split(connection, row.id, wanted)
            return row.id
        split = wanted or _drawn_split(connection, group.draw)
        if is_sealed := self.may_be_packed(group):
            if (packed := self.packed_split(group)) is None or wanted not in (None, packed):
                raise MaybePackedError
            split = packed
        values = {"key": group.key, "is_patient": group.is_patient, "split": split}
        values |= {"is_given": wanted is not None, "is_sealed": is_sealed}
        return connection.execute(insert(groups), values).lastrowid


def stored_group(connection: Connection, key: str) -> Row[Any] | None:
    row = connection.execute(_BY_KEY, {"key": key}).first()
    while row is not None and row.merged_into is not None:
        row = connection.execute(select(groups).where(groups.c.id == row.merged_into)).one()
    return row


def require_split(connection: Connection, group_id: int, wanted: Split | None) -> None:
    """If a person wants a split for a stored group, it must be there, and then stays there."""
    if wanted is None:
        return
    if (
        fixed := connection.scalar(select(groups.c.split).where(groups.c.id == group_id))
    ) != wanted:
        raise UnreadableFileError(
            f"It, its patient or a copy of it is already in the {fixed} split, which is permanent."
        )
    connection.execute(update(groups).where(groups.c.id == group_id).values(is_given=True))


def train_lacks(connection: Connection) -> int:
    """How many groups train still takes before any is held out."""
    return FIRST_TRAIN_GROUPS - len(connection.execute(_FIRST_IN_TRAIN).all())


def _drawn_split(connection: Connection, draw: float) -> Split:
    split = split_of_draw(draw)
    return Split.TRAIN if split is Split.TRAIN or train_lacks(connection) else split
