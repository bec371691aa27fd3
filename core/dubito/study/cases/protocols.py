"""The study's scoring protocols: one for each marker, and one for slides that have none."""

from dataclasses import asdict, replace

from sqlalchemy import exists, func, select, update

from dubito.errors import DubitoError
from dubito.quantify.markers import STANDARD_PROTOCOLS, scores_offered, standard_protocol
from dubito.quantify.protocol import Compartment, ScoringProtocol
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, results, study

_OF_THE_LABORATORY = "thresholds", "learns", "locked_stains"
_OF_ONE_MARKER = "cut_offs", "least_nuclei", "hotspot_nuclei"


class Protocols:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, marker: str = "") -> ScoringProtocol:
        """The standard one, until the laboratory has changed it."""
        return self._changed().get(marker) or standard_protocol(marker)

    def all(self) -> dict[str, ScoringProtocol]:
        """By marker, of those that a slide has or that have been changed."""
        with self._database.reading() as connection:
            used = connection.scalars(select(cases.c.marker).distinct()).all()
        found = {marker: standard_protocol(marker) for marker in used} | self._changed()
        return dict(sorted(found.items()))

    def changed_markers(self) -> list[str]:
        return list(self._changed())

    def markers_of(self, compartment: Compartment) -> list[str]:
        """Of those that are standard or have been changed. Any other stains the nucleus."""
        known = STANDARD_PROTOCOLS | self._changed()
        return [marker for marker, own in known.items() if own.compartment is compartment]

    def set(self, marker: str, protocol: ScoringProtocol) -> None:
        if not {*protocol.scores} <= {*scores_offered(marker, protocol.compartment)}:
            raise DubitoError("The Allred score is for ER and PR only.")
        has_moved = protocol.compartment is not self.of(marker).compartment
        with self._database.writing() as connection:
            if has_moved:
                is_open = cases.c.amending.is_not(None) | ~exists().where(
                    results.c.case_id == cases.c.id
                )
                connection.execute(
                    update(cases).where(cases.c.marker == marker, is_open).values(thresholds=None)
                )
            stored = connection.scalar(select(study.c.rules)) or {}
            connection.execute(update(study).values(rules=stored | {marker: asdict(protocol)}))
            if protocol.thresholds[0] is None:
                # Stains that were estimated with no threshold of their own are estimated again.
                lacks_threshold = func.json_extract(cases.c.stains, "$.visible_dab").is_(None)
                has_result = exists().where(results.c.case_id == cases.c.id)
                theirs = update(cases).where(cases.c.marker == marker, lacks_threshold, ~has_result)
                connection.execute(theirs.values(stains=None))

    def hand_on(self, marker: str, is_only: bool) -> None:
        """What was set for slides with no marker goes with them to a marker that is new here.

        A cut-off is meant for one marker, and so goes only to the study's only one.
        """
        theirs, usual, own = self.of(), ScoringProtocol(), self.of(marker)
        names = _OF_THE_LABORATORY + _OF_ONE_MARKER * is_only
        chosen = {k: getattr(theirs, k) for k in names if getattr(theirs, k) != getattr(usual, k)}
        if chosen and own.compartment is theirs.compartment:
            self.set(marker, replace(own, **chosen))

    def _changed(self) -> dict[str, ScoringProtocol]:
        with self._database.reading() as connection:
            stored = connection.scalar(select(study.c.rules)) or {}
        return {marker: ScoringProtocol(**rules) for marker, rules in stored.items()}
