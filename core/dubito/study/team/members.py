"""The people of a team. Of each one's token, only a hash is kept."""

import hashlib
import secrets
from typing import Any

from sqlalchemy import Row, insert, select, update

from dubito.errors import DubitoError
from dubito.study.db.database import Database
from dubito.study.db.schema import members
from dubito.study.records import Member
from dubito.study.vocabulary import TeamRole
from dubito.text import folded

MAX_MEMBERS = 200
MAX_NAME_LENGTH = 100
_TOKEN_BYTES = 32


class Members:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_hash: dict[str, Member] | None = None

    def all(self) -> list[Member]:
        """Also those whose access has been taken away."""
        with self._database.reading() as connection:
            return [_member(row) for row in connection.execute(select(members).order_by("id"))]

    def named(self, name: str) -> Member | None:
        return next((member for member in self.all() if folded(member.name) == folded(name)), None)

    def invited_ids(self) -> set[int]:
        """Of those who have an invitation that holds."""
        invited = select(members.c.id).where(members.c.token_hash.is_not(None))
        with self._database.reading() as connection:
            return set(connection.scalars(invited))

    @property
    def are_known(self) -> bool:
        """Whether `with_token` would answer without waiting for the database."""
        return self._by_hash is not None

    def with_token(self, token: str) -> Member | None:
        """It is asked for every request, and so seldom reads the database."""
        if (by_hash := self._by_hash) is None:
            with self._database.reading() as connection:
                rows = connection.execute(select(members).where(members.c.token_hash.is_not(None)))
                by_hash = self._by_hash = {row.token_hash: _member(row) for row in rows}
        return by_hash.get(_hashed(token))

    def admit(self, name: str, role: TeamRole) -> Member:
        """A new member, or the one of that name with this role. Any token of theirs stays."""
        name = " ".join(name.split())
        if not folded(name) or len(name) > MAX_NAME_LENGTH or not name.isprintable():
            raise DubitoError(f"A member’s name has 1 to {MAX_NAME_LENGTH} printable characters.")
        with self._database.all_or_nothing(), self._database.writing() as connection:
            if (known := self.named(name)) is not None:
                self._change(known, role=role, is_revoked=False)
                return Member(known.id, known.name, role)
            if len(self.all()) >= MAX_MEMBERS:
                raise DubitoError(f"A team has at most {MAX_MEMBERS} members.")
            adding = insert(members).values(name=name, role=role, is_revoked=False)
            return Member(connection.execute(adding).lastrowid, name, role)

    def new_token(self, member: Member) -> str:
        """Their earlier one stops working."""
        token = secrets.token_urlsafe(_TOKEN_BYTES)
        self._change(member, token_hash=_hashed(token))
        return token

    def revoke(self, member: Member) -> None:
        self._change(member, token_hash=None, is_revoked=True)

    def _change(self, member: Member, **values: object) -> None:
        with self._database.writing() as connection:
            connection.execute(update(members).where(members.c.id == member.id).values(values))
            self._by_hash = None


def _member(row: Row[Any]) -> Member:
    return Member(row.id, row.name, TeamRole(row.role), row.is_revoked)


def _hashed(token: str) -> str:
    """A token is random and long, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
