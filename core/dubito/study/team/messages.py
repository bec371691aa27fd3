"""Questions, answers and notes between a team's members. One is open until it is dealt with."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import insert, select, update

from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import messages
from dubito.study.records import Member, TeamMessage
from dubito.study.vocabulary import MessageKind
from dubito.text import checked_comment


class Messages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def send(self, message: TeamMessage) -> TeamMessage:
        """Returns it as it is stored."""
        text = checked_comment(message.text)
        adding = insert(messages).values(
            kind=message.kind,
            item_id=message.item_id,
            case_id=message.slide_id,
            sender=message.sender,
            recipient=message.recipient,
            text=text,
            spot=message.spot,
            is_open=True,
            created_at=datetime.now(UTC),
        )
        with self._database.writing() as connection:
            return replace(message, id=connection.execute(adding).lastrowid, text=text)

    def to(self, member: Member) -> list[TeamMessage]:
        """The open ones, oldest first. A reviewer also has those for any reviewer."""
        is_theirs = messages.c.recipient == member.name
        if member.may_review:
            is_theirs |= messages.c.recipient.is_(None) & (messages.c.sender != member.name)
        return self._open(is_theirs)

    def questions(self) -> list[TeamMessage]:
        return self._open(messages.c.kind == MessageKind.QUESTION)

    def on_items(self, item_ids: Sequence[int]) -> list[TeamMessage]:
        """The open ones."""
        found = (self._open(messages.c.item_id.in_(some)) for some in in_chunks(item_ids))
        return [message for some in found for message in some]

    def on_slides(self, slide_ids: Sequence[int]) -> list[TeamMessage]:
        found = (self._open(messages.c.case_id.in_(some)) for some in in_chunks(slide_ids))
        return [message for some in found for message in some]

    def close(self, done: Sequence[TeamMessage]) -> None:
        self._change(done, is_open=False)

    def readdress(self, questions: Sequence[TeamMessage]) -> None:
        """To any reviewer."""
        self._change(questions, recipient=None)

    def _change(self, changed: Sequence[TeamMessage], **values: object) -> None:
        for some in in_chunks([message.id for message in changed]):
            with self._database.writing() as connection:
                connection.execute(update(messages).where(messages.c.id.in_(some)).values(values))

    def _open(self, condition: Any) -> list[TeamMessage]:
        query = select(messages).where(messages.c.is_open, condition).order_by(messages.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [
            TeamMessage(
                id=row.id,
                kind=MessageKind(row.kind),
                sender=row.sender,
                recipient=row.recipient,
                text=row.text,
                item_id=row.item_id,
                slide_id=row.case_id,
                spot=row.spot and tuple(row.spot),
            )
            for row in rows
        ]
