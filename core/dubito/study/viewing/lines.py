"""Rulers, and arrows with notes: straight lines on a frame, in level-0 pixels."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from math import hypot, isfinite
from typing import Any

from shapely import LineString
from sqlalchemy import delete, insert, select

from dubito.errors import DubitoError
from dubito.study.cases.slides import Slide
from dubito.study.db.database import Database
from dubito.study.db.schema import lines, raters
from dubito.study.labels.revisions import rater_id
from dubito.study.records import StoredImage
from dubito.text import checked_comment

Point = tuple[float, float]


class LineKind(StrEnum):
    RULER = "ruler"
    ARROW = "arrow"


@dataclass(frozen=True, kw_only=True)
class LineAnnotation:
    id: int | None = None
    """None until it is stored."""
    image_id: int
    frame: int
    kind: LineKind
    start: Point
    end: Point
    """An arrow points at this end, and its note stands at the other."""
    note: str = ""
    author: str
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def length_px(self) -> float:
        return self._length(1, 1)

    def length_um(self, image: StoredImage) -> float | None:
        """None unless the scale is stated or typed in. An estimated one does not count."""
        return self._length(image.mpp_x, image.mpp_y) if image.mpp_x and image.mpp_y else None

    def words(self, image: StoredImage) -> str:
        """An arrow's note, or a ruler's length with its unit."""
        if self.kind is LineKind.ARROW:
            return self.note
        if (um := self.length_um(image)) is None:
            return f"{self.length_px:,.0f} pixels"
        if um < 999.5:
            return f"{um:.{1 if um < 99.95 else 0}f} µm"
        return f"{um / 1000:,.{2 if um < 9995 else 1}f} mm"

    def _length(self, across: float, down: float) -> float:
        return hypot((self.end[0] - self.start[0]) * across, (self.end[1] - self.start[1]) * down)


class LineAnnotations:
    """They change no score, and so a signed slide takes them too."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def on(self, image_id: int, frame: int | None = None) -> list[LineAnnotation]:
        """Oldest first. With no frame, those of every frame."""
        in_frame = () if frame is None else (lines.c.frame == frame,)
        return self._where(lines.c.image_id == image_id, *in_frame)

    def get(self, line_id: int | None) -> LineAnnotation | None:
        return next(iter(self._where(lines.c.id == line_id)), None)

    def _where(self, *conditions: Any) -> list[LineAnnotation]:
        query = select(lines, raters.c.name).join_from(lines, raters).order_by(lines.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(*conditions)).all()
        return [
            LineAnnotation(
                id=row.id,
                image_id=row.image_id,
                frame=row.frame,
                kind=LineKind(row.kind),
                start=(row.start_x, row.start_y),
                end=(row.end_x, row.end_y),
                note=row.note,
                author=row.name,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]

    def of_slide(self, slide: Slide) -> list[LineAnnotation]:
        """A core of a microarray has the rulers that touch it and the arrows that point into it."""

        def is_own(line: LineAnnotation) -> bool:
            first = line.start if line.kind is LineKind.RULER else line.end
            return slide.outline is None or slide.outline.intersects(LineString([first, line.end]))

        return list(filter(is_own, self.on(slide.image.id, slide.frame)))

    def put(self, line: LineAnnotation) -> LineAnnotation:
        """Store it, in place of the one that has its id. Returns it as it is stored."""
        if not all(map(isfinite, (*line.start, *line.end))) or line.start == line.end:
            raise DubitoError("A ruler or an arrow needs two different ends.")
        note = checked_comment(line.note)
        with self._database.writing() as connection:
            connection.execute(delete(lines).where(lines.c.id == line.id))
            adding = insert(lines).values(
                id=line.id,
                image_id=line.image_id,
                frame=line.frame,
                kind=line.kind,
                start_x=line.start[0],
                start_y=line.start[1],
                end_x=line.end[0],
                end_y=line.end[1],
                note=note,
                rater_id=rater_id(connection, line.author),
                created_at=line.created_at,
            )
            return replace(line, id=connection.execute(adding).lastrowid, note=note)

    def remove(self, line: LineAnnotation) -> None:
        with self._database.writing() as connection:
            connection.execute(delete(lines).where(lines.c.id == line.id))
