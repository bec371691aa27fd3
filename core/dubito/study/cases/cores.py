"""Parting a slide into the cores of its microarray, each of which is then a slide of its own.

No row is ever deleted. A slide that gives way is set aside with all that was done on it, and comes
back when it is wanted at the same place again.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from math import dist
from typing import Any

import shapely
from shapely import Geometry
from sqlalchemy import Connection, delete, insert, select, update

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import MAX_CORES, Core, Donor, outlines_of
from dubito.quantify.nuclei import NUCLEUS
from dubito.quantify.stored_rows import rows_in
from dubito.study.cases.assignments import Assignment, spelt_alike
from dubito.study.cases.detections import unpacked
from dubito.study.cases.slides import Slide, Slides, Standing, note_change
from dubito.study.catalogue.tiler import Tiler
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, corrections, counts, regions, results


class Cores:
    def __init__(self, database: Database, slides: Slides, tiler: Tiler) -> None:
        self._database = database
        self._slides = slides
        self._tiler = tiler

    def of(self, whole: Slide) -> list[Slide]:
        """The missing ones too."""
        cores = self._slides.of_frame(whole)[1:]
        return [slide for slide in cores if slide.standing is not Standing.SET_ASIDE]

    def with_results(self, whole: Slide) -> set[int]:
        """The ids of the frame's slides that have ever been signed."""
        theirs = cases.c.image_id == whole.image.id, cases.c.frame == whole.frame
        with self._database.reading() as connection:
            return set(connection.scalars(select(results.c.case_id).join(cases).where(*theirs)))

    def store(self, whole: Slide, wanted: Sequence[Core], donors: Mapping[str, Donor]) -> None:
        """With no cores, the slide is scored as one again. `donors` go by the cores' names.

        A core that has been signed must stay as it is. A slide that was signed whole stays listed.
        """
        _require_sound(wanted)
        known, signed = self._slides.of_frame(whole)[1:], self.with_results(whole)
        earlier = same_cores(wanted, known)
        fixed = {s.id: s for s in known if s.id in signed}
        for held in fixed.values():
            if not any(e is held and e.core == c for e, c in zip(earlier, wanted, strict=True)):
                raise DubitoError(
                    f"Core {held.core_name} has a signed result, so it must stay as it is."
                )
        taken = shapely.union_all([slide.outline for slide in fixed.values()])
        outlines = [o.difference(taken) if o.intersects(taken) else o for o in outlines_of(wanted)]
        self._add_fields(whole, [core for core in wanted if not core.is_missing])
        with self._database.writing() as connection:
            scored: dict[int, Geometry] = {}
            given = _spelt(connection, whole, [donors.get(core.name, Donor()) for core in wanted])
            for core, slide, outline, donor in zip(wanted, earlier, outlines, given, strict=True):
                if slide is not None and slide.id in fixed:
                    if donor != (slide.patient, slide.marker):
                        raise DubitoError(
                            f"Core {slide.core_name} has a signed result, so it keeps its patient "
                            "and marker. Amend it to change them."
                        )
                    continue
                slide_id = _write(connection, whole, slide, core, outline, donor)
                if not core.is_missing:
                    scored[slide_id] = outline
            kept = {slide.id for slide in earlier if slide}
            for slide in known:
                if slide.id not in kept:
                    _stand(connection, slide.id, Standing.SET_ASIDE)
            if whole.id not in signed:
                _stand(connection, whole.id, Standing.SET_ASIDE if wanted else Standing.SCORED)
                scored |= {} if wanted else {whole.id: shapely.box(0, 0, *whole.bounds.shape[::-1])}
            _hand_over_corrections(connection, {s.id for s in (whole, *known)} - signed, scored)

    def _add_fields(self, whole: Slide, present: Sequence[Core]) -> None:
        """A pale core may have been taken for glass."""
        if (grid := whole.image.grid) is not None:
            middles = [replace(core, radius=0.7 * core.radius).bounds for core in present]
            places = [(whole.frame, field) for middle in middles for field in grid.fields(middle)]
            self._tiler.ensure_items(whole.image, places)


def same_cores(wanted: Sequence[Core], known: Sequence[Slide]) -> list[Slide | None]:
    """For each core, the slide that lies on the same tissue. Those in use come first."""
    stored = [(slide, slide.core) for slide in known if slide.core]
    tree = shapely.STRtree([shapely.Point(core.x, core.y) for _, core in stored])
    pairs = sorted(
        (stored[j][0].standing is Standing.SET_ASIDE, dist(c.circle, stored[j][1].circle), k, j)
        for k, c in enumerate(wanted)
        for j in tree.query(shapely.Point(c.x, c.y), "dwithin", c.radius)
    )
    found: list[Slide | None] = [None] * len(wanted)
    used = set()
    for *_, k, j in pairs:
        if found[k] is None and j not in used:
            found[k] = stored[j][0]
            used.add(j)
    return found


def _require_sound(cores: Sequence[Core]) -> None:
    if len(cores) > MAX_CORES:
        raise DubitoError(f"An array has at most {MAX_CORES:,} cores.")
    if cores and all(core.is_missing for core in cores):
        raise DubitoError("Every core is marked as missing, so nothing would be scored.")
    for name, count in Counter(core.name for core in cores).items():
        if count > 1 or not name:
            raise DubitoError(
                f"Each core needs a name of its own, and {count} are called “{name}”."
            )
    centres = [(core.x, core.y) for core in cores if not core.is_missing]
    if len(set(centres)) < len(centres):
        raise DubitoError("Two cores lie at the same place. Remove one of them.")


def _spelt(connection: Connection, whole: Slide, donors: Sequence[Donor]) -> list[Donor]:
    """As the study spells them already. A core with no marker has that of its array."""
    known = connection.execute(select(cases.c.patient, cases.c.marker).distinct()).all()
    wanted = {k: Assignment(d.patient, d.marker or whole.marker) for k, d in enumerate(donors)}
    spelt = spelt_alike(wanted, (row.patient for row in known), (row.marker for row in known))
    return [Donor(given.patient, given.marker) for given in spelt.values()]


def _write(
    connection: Connection,
    whole: Slide,
    slide: Slide | None,
    core: Core,
    outline: Geometry,
    donor: Donor,
) -> int:
    standing = Standing.MISSING if core.is_missing else Standing.SCORED
    values: dict[str, Any] = donor._asdict()
    values |= {"core": asdict(core), "outline": outline.wkb, "standing": standing}
    if slide is None:
        values |= {"image_id": whole.image.id, "frame": whole.frame, "edits": 0}
        values["strokes"] = whole.strokes.within(outline).stored()
        adding = insert(cases).values(
            thresholds=whole.thresholds, left_out=whole.left_out, **values
        )
        slide_id = int(connection.execute(adding).lastrowid)
        _hand_down_regions(connection, whole.id, slide_id, outline)
        return slide_id
    if (slide.outline, slide.standing) != (outline, standing):
        connection.execute(delete(counts).where(counts.c.case_id == slide.id))
        note_change(connection, slide.id, version_id=None, stains=None, **values)
    elif (slide.core, slide.patient, slide.marker) != (core, *donor):
        note_change(connection, slide.id, **values)
    return slide.id


def _stand(connection: Connection, slide_id: int, standing: Standing) -> None:
    differs = cases.c.id == slide_id, cases.c.standing != standing
    if connection.scalar(select(cases.c.id).where(*differs)):
        connection.execute(delete(counts).where(counts.c.case_id == slide_id))
        note_change(connection, slide_id, standing=standing, version_id=None)


def _hand_down_regions(
    connection: Connection, whole_id: int, slide_id: int, outline: Geometry
) -> None:
    for row in connection.execute(select(regions).where(regions.c.case_id == whole_id)).all():
        if (part := shapely.from_wkb(row.outline).intersection(outline).buffer(0)).area:
            own = {"case_id": slide_id, "outline": part.wkb}
            connection.execute(insert(regions), dict(row._mapping) | own)


def _hand_over_corrections(
    connection: Connection, givers: set[int], scored: Mapping[int, Geometry]
) -> None:
    """Each goes to the slide that now holds its nucleus, if there is one."""
    ids, tree = list(scored), shapely.STRtree(list(scored.values()))
    for giver in givers:
        theirs = select(corrections).where(corrections.c.case_id == giver)
        for row in connection.execute(theirs).all():
            nucleus = rows_in(unpacked(row.nuclei), NUCLEUS)[0]
            holders = tree.query(shapely.Point(nucleus["x"], nucleus["y"]), "within")
            if len(holders) and (taker := ids[holders[0]]) != giver:
                moving = update(corrections).where(corrections.c.id == row.id)
                connection.execute(moving.values(case_id=taker))
                for changed in (giver, taker):
                    note_change(connection, changed)
