"""What the laboratory decides about scoring: thresholds, cut-offs and stain colours."""

from dataclasses import replace
from typing import Any

from dubito.quantify.protocol import ScoringProtocol
from dubito.service.session import Session


def protocol_of(session: Session) -> ScoringProtocol:
    return session.study.cases.protocol()


def change_protocol(session: Session, **changes: Any) -> None:
    """Give fields of `ScoringProtocol` new values, for every unsigned case."""
    session.study.cases.set_protocol(replace(protocol_of(session), **changes))
