"""The angle at which each image is shown, and how two slides lie against each other."""

from dataclasses import asdict
from functools import cached_property

from sqlalchemy import delete, insert, select

from dubito.images.alignment import Alignment
from dubito.study.db.database import Database
from dubito.study.db.schema import alignments, angles


class Placements:
    """A study that is open only for viewing remembers changes until it is closed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def angle(self, image_id: int) -> float:
        """In degrees clockwise."""
        return self._angles.get(image_id, 0.0)

    def set_angle(self, image_id: int, degrees: float) -> None:
        self._angles[image_id] = degrees
        if self._database.writable:
            with self._database.writing() as connection:
                connection.execute(delete(angles).where(angles.c.image_id == image_id))
                connection.execute(insert(angles).values(image_id=image_id, degrees=degrees))

    def alignment(self, slide_id: int, other_id: int) -> Alignment | None:
        """As a person has set it, from either side."""
        if slide_id > other_id:
            backwards = self.alignment(other_id, slide_id)
            return backwards and backwards.reversed()
        return self._alignments.get((slide_id, other_id))

    def set_alignment(self, slide_id: int, other_id: int, alignment: Alignment | None) -> None:
        """None forgets it."""
        if slide_id > other_id:
            slide_id, other_id, alignment = other_id, slide_id, alignment and alignment.reversed()
        self._alignments[slide_id, other_id] = alignment
        if self._database.writable:
            pair = {"case_id": slide_id, "other_id": other_id}
            with self._database.writing() as connection:
                connection.execute(delete(alignments).filter_by(**pair))
                if alignment:
                    connection.execute(insert(alignments).values(offset=asdict(alignment), **pair))

    @cached_property
    def _angles(self) -> dict[int, float]:
        with self._database.reading() as connection:
            return {row.image_id: row.degrees for row in connection.execute(select(angles))}

    @cached_property
    def _alignments(self) -> dict[tuple[int, int], Alignment | None]:
        with self._database.reading() as connection:
            rows = connection.execute(select(alignments)).all()
        return {(row.case_id, row.other_id): Alignment.from_stored(row.offset) for row in rows}
