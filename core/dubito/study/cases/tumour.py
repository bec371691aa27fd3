"""What teaches the tissue model, and what it last proposed for each slide."""

from collections.abc import Callable
from dataclasses import dataclass

import shapely
from shapely import Geometry
from sqlalchemy import Connection, exists, select, update

from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.study.cases.slides import IS_SCORED, IS_SIGNED, note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, regions, study

_IS_OUTLINED = exists().where(regions.c.case_id == cases.c.id, regions.c.includes)
_HAS_STROKES = cases.c.strokes.is_not(None)


@dataclass(frozen=True)
class TumourProposal:
    outline: Geometry | None
    """Before the slide's strokes are laid over it. None if there was no model to propose it."""
    taught_by: int
    """So many slides."""
    model_stamp: str
    own_stamp: str
    """Of the slide's count and strokes."""


class TumourStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_strokes(self, slide_id: int, strokes: TissueStrokes) -> None:
        with self._database.writing() as connection:
            note_change(connection, slide_id, strokes=strokes.stored())

    def marked_ids(
        self, takes_marker: Callable[[str], bool] = lambda _: True
    ) -> tuple[set[int], set[int]]:
        """Of the slides that have an outline of tumour, and of the others that have strokes."""
        query = select(cases.c.id, _IS_OUTLINED, cases.c.marker)
        with self._database.reading(background=True) as connection:
            found = connection.execute(query.where(IS_SCORED, _IS_OUTLINED | _HAS_STROKES)).all()
        rows = [
            (slide_id, outlined) for slide_id, outlined, marker in found if takes_marker(marker)
        ]
        outlined = {slide_id for slide_id, is_outlined in rows if is_outlined}
        return outlined, {slide_id for slide_id, _ in rows} - outlined

    def choice(self) -> bool | None:
        """Whether to propose for slides that nobody has painted. None until a person says."""
        with self._database.reading(background=True) as connection:
            return connection.scalar(select(study.c.proposes_tumour))

    def choose(self, proposes: bool) -> None:
        with self._database.writing() as connection:
            connection.execute(update(study).values(proposes_tumour=proposes))

    def proposal(self, slide_id: int) -> TumourProposal | None:
        with self._database.reading(background=True) as connection:
            stored = connection.scalar(select(cases.c.proposal).where(cases.c.id == slide_id))
        return TumourProposal(shapely.from_wkb(stored[0]), *stored[1:]) if stored else None

    def keep_proposal(self, slide_id: int, proposal: TumourProposal | None) -> None:
        """A signed slide keeps the one that it has."""
        stored = proposal and [
            shapely.to_wkb(proposal.outline, hex=True),
            *(proposal.taught_by, proposal.model_stamp, proposal.own_stamp),
        ]
        with self._database.writing(background=True, is_cache=True) as connection:
            keeping = update(cases).where(cases.c.id == slide_id, ~IS_SIGNED)
            connection.execute(keeping.values(proposal=stored))


def painted_out(connection: Connection, slide_id: int) -> bytes:
    """It changes with what a slide has painted as other tissue. Empty if it has none."""
    stored = connection.scalar(select(cases.c.strokes).where(cases.c.id == slide_id))
    other = TissueStrokes.from_stored(stored).other
    return other.wkb if other else b""
