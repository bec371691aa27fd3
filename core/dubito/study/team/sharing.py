"""How a study is shared: where its server listens, and how much is read twice."""

from dataclasses import asdict, dataclass, field, replace
from ipaddress import ip_address
from typing import Any

from sqlalchemy import select, update

from dubito.study.db.database import Database
from dubito.study.db.schema import study

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, kw_only=True)
class Sharing:
    host: str = LOOPBACK
    port: int = 0
    """These two are in the invitations, and so are kept from one day to the next."""
    is_on: bool = False
    """Whether it was still shared when it was last closed."""
    twice_share: float = 0
    twice_due: dict[str, float] = field(default_factory=dict)
    """By first reader, the second readings that the share calls for, less those asked for."""

    @property
    def address(self) -> str:
        return address_text(self.host, self.port)

    @property
    def is_loopback(self) -> bool:
        """Whether only this computer can join."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


def address_text(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class StoredSharing:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self) -> Sharing:
        with self._database.reading() as connection:
            return Sharing(**(connection.scalar(select(study.c.sharing)) or {}))

    def change(self, **changes: Any) -> Sharing:
        with self._database.all_or_nothing(), self._database.writing() as connection:
            changed = replace(self.get(), **changes)
            connection.execute(update(study).values(sharing=asdict(changed)))
        return changed
