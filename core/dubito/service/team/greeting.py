"""What a laptop is first told of the study that it has joined."""

from dataclasses import dataclass

from dubito.errors import NotAllowedError
from dubito.service.session import Session
from dubito.service.use_case import use_case
from dubito.study.records import Member, StudyClass
from dubito.study.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Greeting:
    study_id: str
    name: str
    settings: Settings
    classes: list[StudyClass]
    member: Member


@use_case()
def greet(session: Session) -> Greeting:
    if session.member is None:
        raise NotAllowedError("The study is not shared.")
    return Greeting(
        study_id=session.study.catalogue.study_id,
        name=session.name,
        settings=session.settings,
        classes=session.classes,
        member=session.member,
    )
