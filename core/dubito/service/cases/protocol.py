"""What the laboratory decides about scoring: thresholds, cut-offs and stain colours."""

from dataclasses import replace
from typing import Any

from dubito.quantify.protocol import ScoringProtocol, Thresholds
from dubito.quantify.stains import Stains
from dubito.service.session import Session


def protocol_of(session: Session, marker: str = "") -> ScoringProtocol:
    return session.study.protocols.of(marker)


def change_protocol(session: Session, marker: str = "", **changes: Any) -> None:
    """Give fields of `ScoringProtocol` new values, for every unsigned slide of that marker."""
    session.study.protocols.set(marker, replace(protocol_of(session, marker), **changes))


def lock_stains(session: Session, marker: str, stains: Stains | None) -> None:
    """Use these colours for every slide of that marker. With None, each has its own."""
    vectors = stains and {"haematoxylin": stains.haematoxylin, "dab": stains.dab}
    change_protocol(session, marker, locked_stains=vectors)


def set_slide_thresholds(session: Session, slide_id: int, thresholds: Thresholds | None) -> None:
    """With None, the slide follows the protocol."""
    session.study.slides.set_thresholds(slide_id, thresholds)
