"""Use cases that a team's members may call, from a laptop as well as at the study's computer.

A use case is written once, against the store. On a laptop the call goes to the server, which runs
the same function in that member's session. So its arguments and its result are plain values with
type annotations, and no argument is a path, an `Item` or a `StoredImage`: requests name ids.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, wraps
from inspect import Signature, signature
from typing import Any, Concatenate, ParamSpec, TypeVar

from dubito.errors import NotAllowedError
from dubito.foreground import FOREGROUND
from dubito.service.session import Session
from dubito.study.vocabulary import TeamRole

P = ParamSpec("P")
T = TypeVar("T")
_ALLOWED = {TeamRole.REVIEWER: "a reviewer or the owner", TeamRole.OWNER: "the study’s owner"}


class Access(Enum):
    """How a laptop calls a use case."""

    READ = auto()
    """It asks the server. Without a connection the window's thread is refused, and others wait."""
    FRESH = auto()
    """As READ, with the member's own gestures in it. No thread waits for a lost connection."""
    KEPT = auto()
    """As READ, but the last answer serves the window's thread, and any that has no connection."""
    OF_ITEM = auto()
    """The answer serves until its item changes, so it can be asked for ahead."""
    ITEMS = auto()
    """It takes `item_ids`, and gives items, which are kept up to date one by one."""
    CHANGE = auto()
    """It is refused without a connection. The server makes one change at a time."""
    GESTURE = auto()
    """It goes to the laptop's journal, returns nothing, and is applied exactly once."""
    ANSWER = auto()
    """A gesture after which its item is done with."""

    @property
    def is_journalled(self) -> bool:
        return self in (Access.GESTURE, Access.ANSWER)

    @property
    def changes(self) -> bool:
        return self is Access.CHANGE or self.is_journalled


@dataclass(frozen=True)
class UseCase:
    function: Callable[..., Any]
    role: TeamRole
    access: Access
    deed: str
    """For the log, such as "signed a case". Empty if it is not logged, or logs itself."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def signature(self) -> Signature:
        """Without the session."""
        whole = signature(self.function, eval_str=True)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    def require_role(self, role: TeamRole) -> None:
        if not role.includes(self.role):
            raise NotAllowedError(f"Only {_ALLOWED[self.role]} may do that.")

    def run(self, session: Session, arguments: dict[str, Any]) -> Any:
        """In a shared study it checks the role, and puts the member's name in place of `rater`."""
        if (member := session.member) is None:
            return self.function(session, **arguments)
        self.require_role(member.role)
        if "rater" in arguments:
            arguments = arguments | {"rater": member.name}
        if not self.access.changes:
            return self.function(session, **arguments)
        if FOREGROUND.is_this_thread:
            FOREGROUND.end_work()  # Whoever is making a change may be giving way to the window.
        with session.changing:
            result = self.function(session, **arguments)
            if self.deed:
                subject = item_id_in(arguments), arguments.get("slide_id")
                session.study.activity.add(member.name, self.deed, *subject)
        return result


USE_CASES: dict[str, UseCase] = {}
"""By name, of the modules that have been imported."""


def use_case(
    role: TeamRole = TeamRole.ANNOTATOR, access: Access = Access.READ, deed: str = ""
) -> Callable[[Callable[Concatenate[Session, P], T]], Callable[Concatenate[Session, P], T]]:
    def register(
        function: Callable[Concatenate[Session, P], T],
    ) -> Callable[Concatenate[Session, P], T]:
        case = UseCase(function, role, access, deed)
        if USE_CASES.setdefault(case.name, case) is not case:
            raise RuntimeError(f"Two use cases are called {case.name}.")

        @wraps(function)
        def call(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
            if session.member is None:
                return function(session, *args, **kwargs)
            bound = case.signature.bind(*args, **kwargs)
            bound.apply_defaults()
            if session.link is not None:
                case.require_role(session.member.role)
                return session.link.call(case.name, bound.arguments)
            return case.run(session, bound.arguments)

        return call

    return register


def item_id_in(arguments: dict[str, Any]) -> int | None:
    """The item that a call is about: its `item_id`, or that of its draft's `key`."""
    return arguments["key"].item_id if "key" in arguments else arguments.get("item_id")
