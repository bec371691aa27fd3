"""What the laboratory decides about scoring: thresholds, cut-offs and stain colours."""

from dataclasses import replace
from typing import Any

from dubito.quantify.protocol import ScoringProtocol, Thresholds
from dubito.quantify.stains import Stains
from dubito.service.session import Session


def protocol_of(session: Session) -> ScoringProtocol:
    return session.study.cases.protocol()


def change_protocol(session: Session, **changes: Any) -> None:
    """Give fields of `ScoringProtocol` new values, for every unsigned case."""
    session.study.cases.set_protocol(replace(protocol_of(session), **changes))


def lock_stains(session: Session, stains: Stains | None) -> None:
    """Use these colours for every case. With None, each case has its own."""
    vectors = stains and {"haematoxylin": stains.haematoxylin, "dab": stains.dab}
    change_protocol(session, locked_stains=vectors)


def set_case_thresholds(session: Session, case_id: int, thresholds: Thresholds | None) -> None:
    """With None, the case follows the protocol."""
    session.study.cases.set_thresholds(case_id, thresholds)
