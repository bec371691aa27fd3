"""Joining stored images that turn out to be one patient's, or one picture, and their split."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from dubito.editing.raster import unpack
from dubito.study.blindness import CHECK_STATUS
from dubito.study.db import schema
from dubito.study.db.database import in_chunks
from dubito.study.db.schema import cases, corrections, groups, images, items, queries, revisions
from dubito.study.ranking.queues import BEGUN
from dubito.study.splits import splits
from dubito.study.splits.copies import PICTURE_ID, is_common
from dubito.study.splits.splits import Group, Splitter
from dubito.study.vocabulary import SelectionReason, Split, Status


@dataclass(frozen=True)
class _Part:
    """The items that one image has in one group."""

    image_id: int
    group_id: int
    count: int


@dataclass
class _Union:
    """All that is to be one group."""

    new: list[Group] = field(default_factory=list)
    stored: list[Row[Any]] = field(default_factory=list)
    parts: list[_Part] = field(default_factory=list)
    draw: float = 1
    """The least of its patients', or 1 if it has none."""
    split: Split = Split.TRAIN
    is_dealt: bool = False
    group_id: int = 0

    @property
    def is_patient(self) -> bool:
        return any(row.is_patient for row in self.stored) or any(g.is_patient for g in self.new)


@dataclass
class Moves:
    to_train: int = 0
    dealt_afresh: int = 0
    """These two count items that changed split."""
    refused: list[int] = field(default_factory=list)
    """Images that were left alone, since their patient may be in another split of a pack."""


class Regrouping:
    """For one call, in one transaction. The order in which images are given changes nothing."""

    def __init__(self, connection: Connection, splitter: Splitter, is_learning: bool) -> None:
        """`is_learning`: a model that is not stored yet may have seen any label of train."""
        self._connection, self._splitter, self._is_learning = connection, splitter, is_learning
        self._rows: dict[int, Row[Any]] = {}

    def join(self, wanted: Mapping[int, Group | None]) -> Moves:
        """Put each image, by id, with its copies, and into the group that is wanted for it."""
        moves, unions = Moves(), []
        for union in self._unions(wanted):
            if self._settle(union):
                unions.append(union)
            else:
                moves.refused += sorted({part.image_id for part in union.parts} & wanted.keys())
        self._merge(unions)
        dealt = [union for union in unions if union.is_dealt and union.split is not Split.TRAIN]
        for union in sorted(dealt, key=lambda u: u.draw)[: splits.train_lacks(self._connection)]:
            union.split = Split.TRAIN
            filled = update(groups).where(groups.c.id == union.group_id)
            self._connection.execute(filled.values(split=Split.TRAIN))
        moved = [(u, p) for u in unions for p in u.parts if self._split_of(p) != u.split]
        for union, part in moved:
            if union.split is Split.TRAIN and not union.is_dealt:
                moves.to_train += part.count
            else:
                moves.dealt_afresh += part.count
        self._withdraw_queries({p.image_id for _, p in moved})
        return moves

    def _unions(self, wanted: Mapping[int, Group | None]) -> list[_Union]:
        """Those that change something. An image that is named leaves its group; others bring it."""
        from scipy.cluster.hierarchy import DisjointSet

        sets = DisjointSet()

        def link(one: Hashable, other: Hashable) -> None:
            sets.add(one)
            sets.add(other)
            sets.merge(one, other)

        named = {image_id: group for image_id, group in wanted.items() if group is not None}
        picture_of = self._with_copies(wanted)
        parts = self._parts(items.c.image_id, picture_of)
        picture_of = self._less_common(picture_of, {p.image_id: p.group_id for p in parts} | named)
        self._load({part.group_id for part in parts})
        stored = {g: splits.stored_group(self._connection, g.key) for g in set(named.values())}
        self._rows |= {row.id: row for row in stored.values() if row is not None}
        left: dict[int, list[Hashable]] = defaultdict(list)
        for part in parts:
            picture = "picture", picture_of[part.image_id]
            if (group := named.get(part.image_id)) is None:
                link(picture, part.group_id)
            else:
                link(picture, group if (row := stored[group]) is None else row.id)
                left[part.group_id].append(picture)
        # The rest of a visit follows, unless the visit is given to several patients.
        owners = {group_id: {sets[picture] for picture in left[group_id]} for group_id in left}
        for group_id, pictures in owners.items():
            if len(pictures) == 1 and not self._rows[group_id].is_patient:
                link(pictures.pop(), group_id)
        whole = sorted(node for node in sets if isinstance(node, int))
        parts |= self._parts(items.c.group_id, whole)
        unions: dict[Hashable, _Union] = defaultdict(_Union)
        for group_id in whole:
            unions[sets[group_id]].stored.append(self._rows[group_id])
        for group in sorted(stored, key=lambda group: group.key):
            row = stored[group]
            union = unions[sets[group if row is None else row.id]]
            union.new += [group] if row is None else []
            union.draw = min(union.draw, group.draw)
        for part in parts:
            is_named = part.image_id in named
            node = ("picture", picture_of[part.image_id]) if is_named else part.group_id
            unions[sets[node]].parts.append(part)
        changing = [u for u in unions.values() if u.new or len(self._involved(u)) > 1]
        return sorted(changing, key=lambda union: (union.draw, [row.id for row in union.stored]))

    def _settle(self, union: _Union) -> bool:
        """Choose its split. False if that might not be the one that it had in a pack."""
        involved = self._involved(union)
        packed = {self._splitter.packed_split(g) for g in self._maybe_packed(union)}
        sealed = {Split(row.split) for row in self._sealed(union)}
        if None in packed and not sealed:
            return False
        sealed |= {split for split in packed if split is not None}
        if len(present := sealed | {Split(row.split) for row in involved}) == 1:
            union.split = present.pop()
            return True
        given = sealed or {Split(row.split) for row in involved if row.is_given}
        known = {Split(row.split) for row in union.stored if row.is_patient}
        used = {self._split_of(part) for part in union.parts if self._is_used(part)}
        if Split.TRAIN in used or len(given) > 1:
            union.split = Split.TRAIN
        elif settled := given or used & {Split.TUNE} or (known if len(known) == 1 else used):
            union.split = settled.pop()
        else:
            union.split, union.is_dealt = self._dealt(union), True
        return self._splitter.new_patients or sealed <= {union.split}

    def _dealt(self, union: _Union) -> Split:
        """Groups that agree stay, and mostly agree on train. The others make up the shares."""
        if union.draw == 1:  # Copies, with no patient to draw for.
            return Split(union.stored[0].split)
        count = max(2, len({part.group_id for part in union.parts}))
        shares = {split: share - share**count for split, share in splits.SHARES.items()}
        return splits.split_of_draw(union.draw, shares)

    def _is_used(self, part: _Part) -> bool:
        """Whether a model has learned from it or been measured on it, or it is a random check."""
        return (part.image_id, part.group_id) in self._used

    @cached_property
    def _used(self) -> set[tuple[int, int]]:
        connection = self._connection
        learned: set[int] = set()
        for packed in connection.scalars(select(schema.versions.c.learned_from)):
            learned.update(unpack(packed).tolist())
        place = items.c.image_id, items.c.group_id
        labels = select(*place, groups.c.split, revisions.c.id, revisions.c.choice)
        labels = labels.join_from(items, groups).join(revisions, revisions.c.item_id == items.c.id)
        used = {
            (row.image_id, row.group_id)
            for row in self._each(labels, items.c.group_id, self._rows)
            if row.id in learned
            or self._is_learning
            or (row.split != Split.TRAIN and (learned or row.choice == SelectionReason.RANDOM))
        }
        # Corrected nuclei teach too, and no version lists them.
        corrected = select(cases.c.image_id).join(corrections)
        taught = select(*place).distinct().join_from(items, groups)
        taught = taught.where(items.c.image_id.in_(corrected), groups.c.split == Split.TRAIN)
        return used | {(row.image_id, row.group_id) for row in connection.execute(taught)}

    def _merge(self, unions: list[_Union]) -> None:
        connection, changed, parts = self._connection, [], []
        added: list[dict[str, Any]] = []
        last_id = connection.scalar(select(func.max(groups.c.id))) or 0
        for union in unions:
            involved, first_new = self._involved(union), last_id + len(added) + 1
            ids = [row.id for row in union.stored]
            ids += range(first_new, first_new + len(union.new))
            union.group_id = ids[0]
            shared = {
                "split": union.split,
                "is_patient": union.is_patient,
                "is_given": any(row.is_given for row in involved),
                "is_sealed": any(row.is_sealed for row in involved)
                or any(self._maybe_packed(union)),
            }
            rows = {k: shared | {"merged_into": None if k == ids[0] else ids[0]} for k in ids}
            changed += [rows[row.id] | {"own_id": row.id} for row in union.stored]
            added += [rows[k] | {"id": k, "key": g.key} for k, g in enumerate(union.new, first_new)]
            parts += [
                {"image": image_id, "group_id": union.group_id}
                for image_id in {p.image_id for p in union.parts if p.group_id != union.group_id}
            ]
            if any(row.split != union.split for row in self._sealed(union)):
                connection.execute(update(schema.study).values(split_lookup=None))
        for statement, values in (
            (insert(groups), added),
            (update(groups).where(groups.c.id == bindparam("own_id")), changed),
            (update(items).where(items.c.image_id == bindparam("image")), parts),
        ):
            if values:
                connection.execute(statement, values)

    def _withdraw_queries(self, image_ids: set[int]) -> None:
        """Items to label come from train, and random checks from the other splits."""
        is_misplaced = (groups.c.split == Split.TRAIN) == (
            queries.c.choice == SelectionReason.RANDOM
        )
        waiting = select(items.c.id).join_from(items, groups).join(queries)
        waiting = waiting.where(is_misplaced, CHECK_STATUS == Status.OPEN, ~BEGUN)
        ids = [row.id for row in self._each(waiting, items.c.image_id, image_ids)]
        for chunk in in_chunks(ids):
            self._connection.execute(delete(queries).where(queries.c.item_id.in_(chunk)))

    def _with_copies(self, image_ids: Iterable[int]) -> dict[int, int]:
        """The picture of each of these images, and of each of their copies."""
        query = select(images.c.id, PICTURE_ID.label("picture"))
        pictures = {row.picture for row in self._each(query, images.c.id, image_ids)}
        found = (self._each(query, column, pictures) for column in (images.c.id, images.c.copy_of))
        return {row.id: row.picture for rows in found for row in rows}

    def _less_common(
        self, picture_of: Mapping[int, int], owner_of: Mapping[int, int | Group]
    ) -> dict[int, int]:
        """Each copy of a picture that many patients share becomes a picture of its own."""
        owners = defaultdict(list)
        for image_id, owner in owner_of.items():
            owners[picture_of[image_id]].append(owner)
        common = {picture for picture in owners if is_common(self._connection, owners[picture])}
        return {k: k if picture in common else picture for k, picture in picture_of.items()}

    def _parts(self, column: Any, ids: Iterable[int]) -> set[_Part]:
        place = items.c.image_id, items.c.group_id
        query = select(*place, func.count().label("size")).group_by(*place)
        return {_Part(r.image_id, r.group_id, r.size) for r in self._each(query, column, ids)}

    def _load(self, group_ids: Collection[int]) -> None:
        self._rows |= {row.id: row for row in self._each(select(groups), groups.c.id, group_ids)}

    def _each(self, query: Any, column: Any, ids: Iterable[int]) -> Iterator[Row[Any]]:
        for chunk in in_chunks(list(ids)):
            yield from self._connection.execute(query.where(column.in_(chunk))).all()

    def _involved(self, union: _Union) -> list[Row[Any]]:
        ids = {row.id for row in union.stored} | {part.group_id for part in union.parts}
        return [self._rows[group_id] for group_id in ids]

    def _sealed(self, union: _Union) -> list[Row[Any]]:
        """A visit that came after the pack was placed by a guess, which its patient overrules."""
        sealed = [row for row in self._involved(union) if row.is_sealed]
        if union.is_patient:
            return [row for row in sealed if row.is_patient or row.key.startswith(splits.FORGOTTEN)]
        return sealed

    def _maybe_packed(self, union: _Union) -> list[Group]:
        return [group for group in union.new if self._splitter.may_be_packed(group)]

    def _split_of(self, part: _Part) -> Split:
        return Split(self._rows[part.group_id].split)
