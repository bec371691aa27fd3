"""Cases, which are the frames of a study's images, and what people have set for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from sqlalchemy import Connection, delete, exists, func, insert, select, update

from dubito.editing.raster import pack, unpack
from dubito.errors import DubitoError
from dubito.quantify.protocol import ScoringProtocol, Thresholds, checked_thresholds
from dubito.quantify.rois import Region
from dubito.quantify.scored_case import CaseScore
from dubito.quantify.stains import Stains
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, corrections, images, regions, results, study
from dubito.study.records import StoredImage
from dubito.text import checked_comment

MAX_REGIONS = 2000
MAX_CORNERS = 2_000_000
"""These two are for one case."""

_HAS_RESULT = exists().where(results.c.case_id == cases.c.id)
_IS_SIGNED = _HAS_RESULT & cases.c.amending.is_(None)
WORKED_ON = (
    _HAS_RESULT
    | exists().where(corrections.c.case_id == cases.c.id)
    | exists().where(regions.c.case_id == cases.c.id)
)


@dataclass(frozen=True, kw_only=True)
class Case:
    id: int
    image: StoredImage
    frame: int
    version_id: int | None
    stains: Stains | None
    """Its own, once they have been estimated."""
    thresholds: Thresholds | None
    """In place of the study's."""
    hotspot: tuple[float, float] | None
    """Where a person has put it."""
    question: str | None
    """Of whoever referred it."""
    amending: str | None
    """The reason for which its signed result is being amended."""
    checked_index: float | None
    """Its positive index when it was drawn for a spot check."""
    is_signed: bool
    change_count: int
    """It grows with every change to what its scores rest on."""

    @property
    def name(self) -> str:
        name = self.image.name
        return f"{name} · frame {self.frame + 1}" if self.image.frames > 1 else name


class Cases:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def all(self) -> list[Case]:
        return self._where()

    def get(self, case_id: int) -> Case | None:
        return next(iter(self._where(cases.c.id == case_id)), None)

    def corrected(self) -> list[Case]:
        return self._where(cases.c.id.in_(select(corrections.c.case_id)))

    def protocol(self) -> ScoringProtocol:
        with self._database.reading() as connection:
            return ScoringProtocol(**connection.scalar(select(study.c.rules)) or {})

    def set_protocol(self, protocol: ScoringProtocol) -> None:
        with self._database.writing() as connection:
            connection.execute(update(study).values(rules=asdict(protocol)))
            if protocol.thresholds[0] is None:
                # Stains that were estimated with no threshold of their own are estimated again.
                lacks_threshold = func.json_extract(cases.c.stains, "$.visible_dab").is_(None)
                connection.execute(
                    update(cases).where(lacks_threshold, ~_HAS_RESULT).values(stains=None)
                )

    def set_thresholds(self, case_id: int, thresholds: Thresholds | None) -> None:
        self._change(case_id, thresholds=thresholds and checked_thresholds(thresholds))

    def place_hotspot(self, case_id: int, centre: tuple[float, float] | None) -> None:
        self._change(case_id, hotspot=centre)

    def refer(self, case_id: int, question: str | None) -> None:
        self._change(case_id, question=question and checked_comment(question))

    def amend(self, case_id: int, reason: str, signed: Thresholds) -> None:
        """Open a signed case again, with the thresholds that it was signed with."""
        if not (reason := checked_comment(reason)):
            raise DubitoError("An amendment needs a reason.")
        case, theirs = self.get(case_id), cases.c.id == case_id
        usual = self.protocol().thresholds_for(case.stains if case else None)
        with self._database.writing() as connection:
            before = dict(
                connection.execute(select(cases.c.thresholds, cases.c.hotspot).where(theirs))
                .one()
                ._mapping
            )
            before["correction_id"] = connection.scalar(select(func.max(corrections.c.id))) or 0
            values = {"amending": reason, "unamended": before, "edits": cases.c.edits + 1}
            own = signed if before["thresholds"] or signed != usual else None
            connection.execute(
                update(cases).where(theirs, _IS_SIGNED).values(thresholds=own, **values)
            )

    def give_up_amending(self, case_id: int, signed: Sequence[Region]) -> None:
        """What was changed for it goes too, since it would grade other nuclei unseen."""
        self.set_regions(case_id, signed)
        with self._database.writing() as connection:
            before = connection.execute(
                select(cases.c.unamended).where(cases.c.id == case_id)
            ).scalar_one()
            since = corrections.c.case_id == case_id, corrections.c.id > before.pop("correction_id")
            connection.execute(delete(corrections).where(*since))
            note_change(connection, case_id, amending=None, **before)

    def tissue(self, case_id: int) -> np.ndarray | None:
        with self._database.reading(background=True) as connection:
            stored = connection.scalar(select(cases.c.tissue).where(cases.c.id == case_id))
        return None if stored is None else unpack(stored)

    def keep_tissue(self, case_id: int, mask: np.ndarray) -> None:
        self._set(case_id, tissue=pack(mask))

    def draw_for_check(self, case_id: int, index: float) -> None:
        self._set(case_id, checked_index=index)

    def keep_stains(self, case_id: int, stains: Stains) -> None:
        self._set(case_id, stains=asdict(stains))

    def keep_summary(self, case_id: int, score: CaseScore, stamp: str) -> None:
        self._set(case_id, summary=asdict(score), summary_stamp=stamp)

    def summaries(self) -> dict[int, tuple[CaseScore, str]]:
        query = select(cases.c.id, cases.c.summary, cases.c.summary_stamp)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.where(cases.c.summary_stamp.is_not(None))).all()
        return {case_id: (CaseScore.from_stored(score), stamp) for case_id, score, stamp in rows}

    def regions(self, case_id: int) -> tuple[Region, ...]:
        query = select(regions).where(regions.c.case_id == case_id).order_by(regions.c.number)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return tuple(
            Region(r.number, r.name, r.includes, shapely.from_wkb(r.outline)) for r in rows
        )

    def set_regions(self, case_id: int, wanted: Sequence[Region]) -> None:
        corners = sum(shapely.get_num_coordinates(region.geometry) for region in wanted)
        if len(wanted) > MAX_REGIONS or corners > MAX_CORNERS:
            raise DubitoError(
                f"A case has at most {MAX_REGIONS:,} regions and {MAX_CORNERS:,} corners."
            )
        stored = {region.id: region for region in self.regions(case_id)}
        kept = {region.id for region in wanted if stored.get(region.id) == region}
        rows = [
            {"number": r.id, "name": r.name, "includes": r.includes, "outline": r.geometry.wkb}
            for r in wanted
            if r.id not in kept
        ]
        with self._database.writing() as connection:
            note_change(connection, case_id)
            theirs = regions.c.case_id == case_id
            connection.execute(delete(regions).where(theirs, regions.c.number.not_in(kept)))
            if rows:
                connection.execute(insert(regions).values(case_id=case_id), rows)

    def _change(self, case_id: int, **values: object) -> None:
        with self._database.writing() as connection:
            note_change(connection, case_id, **values)

    def _set(self, case_id: int, **values: object) -> None:
        with self._database.writing() as connection:
            connection.execute(update(cases).where(cases.c.id == case_id).values(values))

    def _where(self, *conditions: Any) -> list[Case]:
        light = [column for column in cases.c if column.name not in ("summary", "tissue")]
        query = select(*light, _IS_SIGNED.label("is_signed")).where(*conditions)
        theirs = select(images).where(images.c.id.in_(select(cases.c.image_id).where(*conditions)))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(cases.c.id)).all()
            stored = {row.id: stored_image(row, self._folder) for row in connection.execute(theirs)}
        return [
            Case(
                id=row.id,
                image=stored[row.image_id],
                frame=row.frame,
                version_id=row.version_id,
                stains=row.stains and Stains.from_stored(row.stains),
                thresholds=row.thresholds and tuple(row.thresholds),
                hotspot=row.hotspot and tuple(row.hotspot),
                question=row.question,
                amending=row.amending,
                checked_index=row.checked_index,
                is_signed=bool(row.is_signed),
                change_count=row.edits,
            )
            for row in rows
        ]


def note_change(connection: Connection, case_id: int, **values: object) -> None:
    """Every change to what a case's scores rest on comes through here, and none to a signed one."""
    editing = update(cases).where(cases.c.id == case_id, ~_IS_SIGNED)
    if not connection.execute(editing.values(edits=cases.c.edits + 1, **values)).rowcount:
        raise DubitoError("This case is signed. Amend it to change it.")


def with_regions(known: Sequence[Region], new: Sequence[Region]) -> tuple[Region, ...]:
    """Each new one takes the next id, and a name that no other has."""
    taken, numbers, added = {region.name for region in known}, Counter[str](), []
    for number, region in enumerate(new, max((r.id for r in known), default=0) + 1):
        name = region.name
        while name in taken:
            numbers[region.name] += 1
            name = f"{region.name} {numbers[region.name] + 1}"
        taken.add(name)
        added.append(replace(region, id=number, name=name))
    return *known, *added
