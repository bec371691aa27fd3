"""What the laboratory decides about scoring: each marker's protocol, and the classes' roles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dubito.errors import DubitoError
from dubito.quantify.markers import STANDARD_PROTOCOLS, standard_protocol
from dubito.quantify.protocol import (
    SCORES_OF,
    ChosenThresholds,
    Compartment,
    Role,
    ScoringProtocol,
    Thresholds,
)
from dubito.quantify.stain_site import Refusal
from dubito.quantify.stains import Stains
from dubito.service.cases.memory import class_roles
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.vocabulary import TeamRole


def protocols(session: Session) -> dict[str, ScoringProtocol]:
    """By marker: the standard ones, the study's own, and that of slides with no marker."""
    class_roles_of(session.study)
    found = {**STANDARD_PROTOCOLS, **session.study.protocols.all()}
    return {name: own for name, own in found.items() if name} | {"": protocol_of(session)}


def protocol_of(session: Session, marker: str = "") -> ScoringProtocol:
    return session.study.protocols.of(marker)


def change_protocol(session: Session, marker: str = "", **changes: Any) -> None:
    """Give fields of `ScoringProtocol` new values, for every unsigned slide of that marker."""
    session.study.protocols.set(marker, changed(protocol_of(session, marker), **changes))
    session.slides_changed()


@use_case(TeamRole.REVIEWER, Access.CHANGE, "changed a marker’s thresholds")
def set_marker_thresholds(session: Session, marker: str, thresholds: ChosenThresholds) -> None:
    change_protocol(session, marker, thresholds=thresholds)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "switched a marker’s learning from corrections")
def set_marker_learning(session: Session, marker: str, learns: bool) -> None:
    change_protocol(session, marker, learns=learns)


def changed(protocol: ScoringProtocol, **changes: Any) -> ScoringProtocol:
    """Another compartment brings its own scores and thresholds, and no cut-off."""
    if (compartment := changes.get("compartment", protocol.compartment)) != protocol.compartment:
        usual = standard_protocol("HER2" if compartment is Compartment.MEMBRANE else "")
        protocol = replace(usual, learns=protocol.learns, locked_stains=protocol.locked_stains)
    if "scores" in changes:
        changes["scores"] = (SCORES_OF[protocol.compartment][0], *changes["scores"])
    return replace(protocol, **changes)


def store_protocols(
    session: Session, by_marker: Mapping[str, ScoringProtocol], roles: Mapping[int, Role]
) -> None:
    """`roles` go by class id. If they change, unsigned slides are counted again."""
    if roles:
        session.study.class_list.set_roles(roles)
    for marker, protocol in by_marker.items():
        if protocol != protocol_of(session, marker):
            session.study.protocols.set(marker, protocol)
    session.slides_changed()


def are_roles_stated(session: Session) -> bool:
    return class_roles(session).are_stated


@use_case(TeamRole.REVIEWER, Access.CHANGE, "locked or unlocked a marker’s stain colours")
def lock_stains(session: Session, marker: str, stains: Stains | None) -> None:
    """Use these colours for every slide of that marker. With None, each has its own."""
    vectors = stains and {"haematoxylin": stains.haematoxylin, "dab": stains.dab}
    change_protocol(session, marker, locked_stains=vectors)


@use_case(TeamRole.REVIEWER, Access.CHANGE, "changed a slide’s thresholds")
def set_slide_thresholds(session: Session, slide_id: int, thresholds: Thresholds | None) -> None:
    """With None, the slide follows the protocol."""
    slide = session.study.slides.get(slide_id)
    if slide is not None and slide.amending is not None and thresholds is None:
        raise DubitoError("A slide that is being amended keeps thresholds of its own.")
    session.study.slides.set_thresholds(slide_id, thresholds)
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.CHANGE, "changed whether a slide is graded")
def overrule_refusal(session: Session, slide_id: int, refusal: Refusal | None) -> None:
    """Have one slide graded, although its stain seems not to suit its protocol. None undoes it."""
    session.study.slides.overrule(slide_id, refusal)
    session.slides_changed([slide_id])
