"""A shared study as a command reaches it: it asks the server at once, and keeps nothing."""

from typing import Any

from dubito.service.session import Session
from dubito.team.endpoints import USE_CASES
from dubito.team.invitation import Invitation
from dubito.team.transport import Transport

_FIRST_SECONDS = 20


class DirectSession(Session):
    """It takes no news, so a window that has joined with the same invitation stays connected."""

    def __init__(self, invitation: Invitation) -> None:
        super().__init__(None)
        self.invitation, self._transport = invitation, Transport(invitation)
        try:
            self.greeting = self._transport.ask(USE_CASES["greet"], {}, _FIRST_SECONDS)
        except BaseException:
            self._transport.close()
            raise
        self.member, self.link = self.greeting.member, self

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        return self._transport.ask(USE_CASES[name], arguments)

    def close(self, back_up: bool = True) -> None:
        self._transport.close()
