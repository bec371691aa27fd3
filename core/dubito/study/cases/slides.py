"""Slides, which are frames of images or cores of microarrays, and what people have set for them.

Their table is called `cases`.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import Geometry
from sqlalchemy import Connection, RowMapping, delete, exists, func, insert, select, update

from dubito.editing.raster import pack, unpack
from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.microarray.cores import Core
from dubito.quantify.protocol import Compartment, Thresholds, checked_thresholds
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.stain_site import Refusal
from dubito.quantify.stains import Stains
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.study.cases.assignments import POOLED_BY, Assignment, spelt_alike, with_only_parts
from dubito.study.cases.protocols import Protocols
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import (
    audit_answers,
    audits,
    cases,
    corrections,
    images,
    items,
    regions,
    results,
    study,
)
from dubito.study.records import StoredImage
from dubito.text import checked_comment, folded

MAX_REGIONS = 2000
MAX_CORNERS = 2_000_000
"""These two are for one slide."""

_SIGNED = "This case is signed. Amend it to change it."
_HAS_RESULT = exists().where(results.c.case_id == cases.c.id)
IS_SIGNED = _HAS_RESULT & cases.c.amending.is_(None)
WORKED_ON = (
    _HAS_RESULT
    | exists().where(corrections.c.case_id == cases.c.id)
    | exists().where(regions.c.case_id == cases.c.id)
    | exists().where(audit_answers.c.case_id == cases.c.id)
    | cases.c.strokes.is_not(None)
)


class Standing(StrEnum):
    SCORED = "scored"
    MISSING = "missing"
    """A place in a microarray that has no tissue. It shows only in the tables."""
    SET_ASIDE = "set aside"
    """An array that is scored by its cores, or a core that was removed."""


IS_SCORED = cases.c.standing == Standing.SCORED
_X, _Y, _RADIUS = (cases.c.core[name].as_float() for name in ("x", "y", "radius"))
_HOLDS_ITEM = exists().where(
    cases.c.image_id == items.c.image_id,
    cases.c.frame == items.c.frame,
    IS_SCORED,
    cases.c.outline.is_(None)
    | _X.between(items.c.x - _RADIUS, items.c.x + items.c.width + _RADIUS)
    & _Y.between(items.c.y - _RADIUS, items.c.y + items.c.height + _RADIUS),
)
IS_SIGNED_OFF = _HOLDS_ITEM.where(IS_SIGNED) & ~_HOLDS_ITEM.where(~IS_SIGNED)
"""Of an item: every slide that has a part of it is signed."""


@dataclass(frozen=True, kw_only=True)
class Slide:
    id: int
    image: StoredImage
    frame: int
    patient: str
    """The patient or accession, as it was given. Empty if it is not known."""
    marker: str
    """It names the protocol. Empty if it is not known."""
    part: str = ""
    """Of the specimen. Each part has a score of its own. Empty if none is stated."""
    left_out: str | None = None
    """Why it is not counted, and has no part in its pool's score."""
    has_moved: bool = False
    """Whether an amendment has given it another pool than it was signed in."""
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
    is_signed: bool
    change_count: int
    """It grows with every change to what its scores rest on."""
    core: Core | None = None
    outline: Geometry | None = None
    """Of a core: all that is its own. No two overlap."""
    standing: Standing = Standing.SCORED
    strokes: TissueStrokes = field(default_factory=TissueStrokes)
    overruled: Refusal | None = None
    """In spite of which a person wants it graded."""

    @property
    def name(self) -> str:
        frame = f" · slice {self.frame + 1}" if self.image.frames > 1 else ""
        return self.image.name + frame + (f" · {self.core.name}" if self.core else "")

    @property
    def assignment(self) -> Assignment:
        return Assignment(self.patient, self.marker, self.left_out, self.part)

    @property
    def pool_key(self) -> tuple[str, ...] | int:
        """The same for all the slides that give one score."""
        return self.assignment.pool_key or self.id

    def may_become(self, given: Assignment) -> bool:
        return not self.is_signed or given.only_names_patient_of(self.assignment)

    @property
    def core_name(self) -> str:
        return self.core.name if self.core else ""

    @property
    def bounds(self) -> Rect:
        """What a view of it shows: its core, or else all of the image."""
        return self.core.bounds.clipped(self.image.bounds) if self.core else self.image.bounds


class Slides:
    def __init__(self, database: Database, folder: Path, protocols: Protocols) -> None:
        self._protocols = protocols
        self._database = database
        self._folder = folder

    def all(self) -> list[Slide]:
        return self._where()

    def get(self, slide_id: int) -> Slide | None:
        return next(iter(self._where(cases.c.id == slide_id)), None)

    def several(self, slide_ids: Collection[int]) -> list[Slide]:
        return [s for ids in in_chunks(sorted(slide_ids)) for s in self._where(cases.c.id.in_(ids))]

    def of_image(self, image_id: int) -> list[Slide]:
        return self._where(cases.c.image_id == image_id)

    def touching(self, image_id: int, frame: int, level0: Rect) -> list[Slide]:
        """Those that have a part of a rectangle. A field may span several cores."""
        is_near = _X.between(level0.x - _RADIUS, level0.right + _RADIUS) & _Y.between(
            level0.y - _RADIUS, level0.bottom + _RADIUS
        )
        theirs = cases.c.image_id == image_id, cases.c.frame == frame
        box = shapely.box(level0.x, level0.y, level0.right, level0.bottom)
        near = self._where(*theirs, cases.c.outline.is_(None) | is_near)
        return [slide for slide in near if slide.outline is None or slide.outline.intersects(box)]

    def whole_of(self, slide: Slide) -> Slide:
        """All of its frame: the array that a core is part of, and for any other slide itself."""
        return self._read(cases.c.id == _first_of_frame(slide.id))[0] if slide.core else slide

    def of_frame(self, slide: Slide) -> list[Slide]:
        """Whatever their standing. The whole frame comes first, and then any cores."""
        return self._read(cases.c.image_id == slide.image.id, cases.c.frame == slide.frame)

    def missing(self) -> list[Slide]:
        return self._read(cases.c.standing == Standing.MISSING)

    def signed_ids(self) -> set[int]:
        with self._database.reading(background=True) as connection:
            return set(connection.scalars(select(cases.c.id).where(IS_SIGNED)))

    def corrected(self) -> list[Slide]:
        return self._where(cases.c.id.in_(select(corrections.c.case_id)))

    def pool_of(self, slide: Slide) -> list[Slide]:
        """All that have its `pool_key`, itself among them."""
        if (key := slide.assignment.pool_key) is None:
            return [slide]
        return self._where(
            *(cases.c[name] == own for name, own in zip(POOLED_BY, key, strict=True))
        )

    def assign(self, slide_id: int, patient: str, marker: str) -> None:
        slide = self.get(slide_id)
        if (
            slide
            and self.assign_all(
                {slide_id: replace(slide.assignment, patient=patient, marker=marker)}
            )[1]
        ):
            raise DubitoError(_SIGNED)

    def assign_all(self, wanted: Mapping[int, Assignment]) -> tuple[set[int], set[int]]:
        """In one transaction. Returns the ids that changed, and those that a signature kept."""
        slides = {
            s.id: s for ids in in_chunks(list(wanted)) for s in self._where(cases.c.id.in_(ids))
        }
        changed, refused, with_protocol = set(), set(), self._protocols.changed_markers()
        in_use = self._protocols.all()
        on_membranes = self._protocols.markers_of(Compartment.MEMBRANE)
        with self._database.writing() as connection:
            named = select(*cases.c["id", "patient", "marker", "left_out", "part"])
            others = [row for row in connection.execute(named) if row.id not in wanted]
            markers = [*(row.marker for row in others), *with_protocol]
            spelt = spelt_alike(wanted, (row.patient for row in others), markers)
            arriving = {
                k: spelt[k]
                for k, slide in slides.items()
                if (spelt[k].patient, spelt[k].marker) != (slide.patient, slide.marker)
            }
            staying = [spelt[k] for k in slides.keys() - arriving.keys()]
            spelt |= with_only_parts(
                arriving, [*staying, *(Assignment(*row[1:]) for row in others)]
            )
            for slide_id, slide in slides.items():
                if (given := spelt[slide_id]) == slide.assignment:
                    continue
                if slide.may_become(given):
                    _assign(connection, slide, given)
                    if (slide.marker in on_membranes) != (given.marker in on_membranes):
                        # Thresholds for nuclei mean nothing for membranes, nor the other way.
                        note_change(connection, slide_id, thresholds=None)
                    changed.add(slide_id)
                elif folded(repr(given)) != folded(repr(slide.assignment)):
                    refused.add(slide_id)
        first_given = {spelt[k].marker for k in changed if not slides[k].marker} - {""}
        for marker in first_given - {*in_use}:
            self._protocols.hand_on(marker, is_only=len(first_given) == 1 and not others)
        return changed, refused

    def name_patterns(self) -> list[str]:
        with self._database.reading() as connection:
            return connection.scalar(select(study.c.name_patterns)) or []

    def keep_name_patterns(self, patterns: Sequence[str]) -> None:
        with self._database.writing() as connection:
            connection.execute(update(study).values(name_patterns=list(patterns)))

    def set_thresholds(self, slide_id: int, thresholds: Thresholds | None) -> None:
        self._change(slide_id, thresholds=thresholds and checked_thresholds(thresholds))

    def overrule(self, slide_id: int, refusal: Refusal | None) -> None:
        self._change(slide_id, overruled=refusal)

    def place_hotspot(self, slide_id: int, centre: tuple[float, float] | None) -> None:
        self._change(slide_id, hotspot=centre)

    def refer(self, slide_id: int, question: str | None) -> None:
        self._change(slide_id, question=question and checked_comment(question))

    def amend(self, slide_id: int, reason: str, signed: Thresholds) -> None:
        """Open a signed slide again, with the thresholds that it was signed with as its own."""
        if not (reason := checked_comment(reason)):
            raise DubitoError("An amendment needs a reason.")
        theirs = cases.c.id == slide_id
        with self._database.writing() as connection:
            before = dict(
                connection.execute(
                    select(
                        cases.c.thresholds, cases.c.hotspot, cases.c.strokes, cases.c.overruled
                    ).where(theirs)
                )
                .one()
                ._mapping
            )
            before["correction_id"] = connection.scalar(select(func.max(corrections.c.id))) or 0
            values = {"amending": reason, "unamended": before, "edits": cases.c.edits + 1}
            values["unamended_proposal"] = cases.c.proposal
            connection.execute(
                update(cases).where(theirs, IS_SIGNED).values(thresholds=signed, **values)
            )

    def give_up_amending(self, slide_id: int, signed: Sequence[Region]) -> None:
        """What was changed for it goes too, since it would grade other nuclei unseen."""
        self.set_regions(slide_id, [region for region in signed if region.is_drawn])
        with self._database.writing() as connection:
            before = connection.execute(
                select(cases.c.unamended).where(cases.c.id == slide_id)
            ).scalar_one()
            since = (
                corrections.c.case_id == slide_id,
                corrections.c.id > before.pop("correction_id"),
            )
            connection.execute(delete(corrections).where(*since))
            for table in (audits, audit_answers):
                connection.execute(
                    delete(table).where(table.c.case_id == slide_id, ~table.c.is_signed)
                )
            before = {"strokes": None, "proposal": cases.c.unamended_proposal} | before
            note_change(connection, slide_id, amending=None, **before)

    def tissue(self, slide_id: int) -> np.ndarray | None:
        """It spans the frame, and so the cores of an array share one."""
        query = select(cases.c.tissue).where(cases.c.id == _first_of_frame(slide_id))
        with self._database.reading(background=True) as connection:
            stored = connection.scalar(query)
        return None if stored is None else unpack(stored)

    def keep_tissue(self, slide_id: int, mask: np.ndarray) -> None:
        keeping = update(cases).where(cases.c.id == _first_of_frame(slide_id))
        with self._database.writing(is_cache=True) as connection:
            connection.execute(keeping.values(tissue=pack(mask)))

    def keep_stains(self, slide_id: int, stains: Stains) -> None:
        self._keep(slide_id, stains=asdict(stains))

    def keep_summary(self, slide_id: int, score: SlideScore, stamp: str) -> None:
        self._keep(slide_id, summary=asdict(score), summary_stamp=stamp)

    def summaries(self) -> dict[int, tuple[SlideScore, str]]:
        query = select(cases.c.id, cases.c.summary, cases.c.summary_stamp)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.where(cases.c.summary_stamp.is_not(None))).all()
        return {slide_id: (SlideScore.from_stored(score), stamp) for slide_id, score, stamp in rows}

    def regions(self, slide_id: int) -> tuple[Region, ...]:
        query = select(regions).where(regions.c.case_id == slide_id).order_by(regions.c.number)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return tuple(
            Region(r.number, r.name, r.includes, shapely.from_wkb(r.outline)) for r in rows
        )

    def set_regions(self, slide_id: int, wanted: Sequence[Region]) -> None:
        require_few(wanted)
        stored = {region.id: region for region in self.regions(slide_id)}
        kept = {region.id for region in wanted if stored.get(region.id) == region}
        rows = [
            {"number": r.id, "name": r.name, "includes": r.includes, "outline": r.geometry.wkb}
            for r in wanted
            if r.id not in kept
        ]
        with self._database.writing() as connection:
            note_change(connection, slide_id)
            theirs = regions.c.case_id == slide_id
            connection.execute(delete(regions).where(theirs, regions.c.number.not_in(kept)))
            if rows:
                connection.execute(insert(regions).values(case_id=slide_id), rows)

    def _change(self, slide_id: int, **values: object) -> None:
        with self._database.writing() as connection:
            note_change(connection, slide_id, **values)

    def _keep(self, slide_id: int, **values: object) -> None:
        with self._database.writing(is_cache=True) as connection:
            connection.execute(update(cases).where(cases.c.id == slide_id).values(values))

    def _where(self, *conditions: Any) -> list[Slide]:
        return self._read(IS_SCORED, *conditions)

    def _read(self, *conditions: Any) -> list[Slide]:
        heavy = "summary", "tissue", "proposal", "unamended_proposal"
        light = [column for column in cases.c if column.name not in heavy]
        query = select(*light, IS_SIGNED.label("is_signed")).where(*conditions)
        theirs = select(images).where(images.c.id.in_(select(cases.c.image_id).where(*conditions)))
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(cases.c.id)).all()
            image_rows = connection.execute(theirs).all()
        stored = {row.id: stored_image(row, self._folder) for row in image_rows}
        return [
            Slide(
                id=row.id,
                image=stored[row.image_id],
                frame=row.frame,
                patient=row.patient,
                marker=row.marker,
                part=row.part,
                left_out=row.left_out,
                has_moved=_has_moved(row._mapping),
                version_id=row.version_id,
                stains=row.stains and Stains.from_stored(row.stains),
                thresholds=row.thresholds and tuple(row.thresholds),
                hotspot=row.hotspot and tuple(row.hotspot),
                question=row.question,
                amending=row.amending,
                is_signed=bool(row.is_signed),
                change_count=row.edits,
                core=row.core and Core.from_stored(row.core),
                outline=row.outline and shapely.from_wkb(row.outline),
                standing=Standing(row.standing),
                strokes=TissueStrokes.from_stored(row.strokes),
                overruled=row.overruled and Refusal(row.overruled),
            )
            for row in rows
        ]


def _first_of_frame(slide_id: int) -> Any:
    own, other = cases.alias(), cases.alias()
    is_beside = (other.c.image_id == own.c.image_id) & (other.c.frame == own.c.frame)
    query = select(func.min(other.c.id)).join_from(own, other, is_beside)
    return query.where(own.c.id == slide_id).scalar_subquery()


def _assign(connection: Connection, slide: Slide, given: Assignment) -> None:
    theirs, values = cases.c.id == slide.id, asdict(given)
    if given.only_names_patient_of(slide.assignment):
        connection.execute(update(cases).where(theirs).values(values))
        return
    if slide.amending is not None:
        before = connection.scalar(select(cases.c.unamended).where(theirs)) or {}
        values["unamended"] = asdict(slide.assignment) | before
    note_change(connection, slide.id, **values)


def _has_moved(row: RowMapping) -> bool:
    before = (row["unamended"] or {}) if row["amending"] is not None else {}
    return any(before.get(name, row[name]) != row[name] for name in POOLED_BY)


def note_change(connection: Connection, slide_id: int, **values: object) -> None:
    """Every change to what a slide's scores rest on comes through here. A signed one refuses."""
    editing = update(cases).where(cases.c.id == slide_id, ~IS_SIGNED)
    if not connection.execute(editing.values(edits=cases.c.edits + 1, **values)).rowcount:
        raise DubitoError(_SIGNED)


def require_unsigned(connection: Connection, slide_id: int) -> None:
    if not connection.scalar(select(cases.c.id).where(cases.c.id == slide_id, ~IS_SIGNED)):
        raise DubitoError(_SIGNED)


def require_few(wanted: Sequence[Region]) -> None:
    corners = sum(shapely.get_num_coordinates(region.geometry) for region in wanted)
    if len(wanted) > MAX_REGIONS or corners > MAX_CORNERS:
        raise DubitoError(
            f"A case has at most {MAX_REGIONS:,} regions and {MAX_CORNERS:,} corners."
        )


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
