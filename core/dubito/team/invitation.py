"""The line of text with which a member joins: where the server is, who it is, and their token."""

import re
from dataclasses import dataclass, field

from dubito.errors import DubitoError
from dubito.study.team.sharing import address_text

MAX_LETTERS = 5000
_SECRET = r"[\w-]{43}"
_PATTERN = re.compile(
    rf"dubito://(\[[\da-f:]+\]|[\w.-]+):(\d{{1,5}})/({_SECRET})/({_SECRET})", re.ASCII | re.I
)


@dataclass(frozen=True)
class Invitation:
    host: str
    port: int
    fingerprint: str
    """Of the server's certificate."""
    token: str = field(repr=False)

    @classmethod
    def read(cls, text: str) -> "Invitation":
        """It may stand in a message, and a mail program may have broken it over lines."""
        joined = re.sub(r"[\s>\u200b\u00ad]", "", text[:MAX_LETTERS])
        if (found := _PATTERN.search(joined)) is None or not 0 < int(found[2]) < 2**16:
            if "dubito:" in joined.lower():
                raise DubitoError("That invitation is not whole. Copy all of it again.")
            raise DubitoError("That is no invitation. One begins with “dubito://”.")
        return cls(found[1].strip("[]"), int(found[2]), found[3], found[4])

    @property
    def address(self) -> str:
        return address_text(self.host, self.port)

    @property
    def text(self) -> str:
        return f"dubito://{self.address}/{self.fingerprint}/{self.token}"
