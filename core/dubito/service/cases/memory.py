"""What an open study keeps in memory about its slides, for all who work on it."""

from dubito.quantify.protocol import ClassRoles
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.vocabulary import TeamRole


class _Loaders(dict[ClassRoles, SlideLoader]):
    """It holds one, for the roles that the classes have now."""


@use_case(TeamRole.REVIEWER, Access.KEPT)
def class_roles(session: Session) -> ClassRoles:
    return class_roles_of(session.study)


def loader_of(session: Session) -> SlideLoader:
    """There is one, so that what corrections and strokes teach is fitted once for everybody."""
    loaders, roles = session.kept(_Loaders), class_roles_of(session.study)
    if (loader := loaders.get(roles)) is None:
        loaders.clear()
        loader = loaders[roles] = SlideLoader(session.study)
    return loader
