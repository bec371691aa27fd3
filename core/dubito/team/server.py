"""A shared study's use cases behind HTTP, and its news behind a WebSocket."""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from time import monotonic

from fastapi import FastAPI, Request, Response, WebSocket, WebSocketDisconnect
from sqlalchemy.exc import IntegrityError, NoResultFound
from starlette.requests import ClientDisconnect, HTTPConnection

from dubito.errors import DubitoError, NotAllowedError, StorageError, UnreadableFileError
from dubito.service.session import Session
from dubito.service.use_case import UseCase
from dubito.study.records import Member
from dubito.team import wire
from dubito.team.endpoints import USE_CASES
from dubito.team.feed import Feed, Listener

REQUESTS_A_SECOND, REQUESTS_AT_ONCE = 200, 1000
"""For each member: the steady rate, and the most in one burst."""
MAX_BACKLOG = 200
"""Messages that a laptop has not taken yet. Past that it is cut off, and then catches up."""
_READERS = 8
NO_ACCESS = "This invitation is not valid, or its access has been taken away. Ask for a new one."
_JOURNAL_ENTRY = re.compile(r"([0-9a-f]{32}) ([1-9]\d{0,15})")
_TRY_AGAIN = 1013
_STATUS_OF = {
    NotAllowedError: HTTPStatus.FORBIDDEN,
    wire.MalformedError: HTTPStatus.BAD_REQUEST,
    UnreadableFileError: HTTPStatus.GONE,
    StorageError: HTTPStatus.SERVICE_UNAVAILABLE,
    DubitoError: HTTPStatus.CONFLICT,
}

_log = logging.getLogger(__name__)


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, words: str) -> None:
        self.response = Response(words, status, media_type="text/plain")


class _RateLimit:
    """A token bucket for each member."""

    def __init__(self) -> None:
        self._buckets: dict[int, tuple[float, float]] = {}

    def allows(self, member: Member) -> bool:
        now = monotonic()
        tokens, then = self._buckets.get(member.id, (REQUESTS_AT_ONCE, now))
        tokens = min(REQUESTS_AT_ONCE, tokens + (now - then) * REQUESTS_A_SECOND)
        self._buckets[member.id] = tokens - (tokens >= 1), now
        return tokens >= 1


class Server:
    def __init__(self, session: Session, feed: Feed) -> None:
        self._session, self._feed, self._rate = session, feed, _RateLimit()
        self._of_other_versions: set[int] = set()
        """The members of whose version the log has told."""
        give_way = session.study.database.put_thread_in_background
        self._readers = ThreadPoolExecutor(_READERS, "dubito-reading", give_way)
        self._writer = ThreadPoolExecutor(1, "dubito-changing", give_way)
        """Changes wait for each other, and must not take up the readers meanwhile."""
        self.app = FastAPI(openapi_url=None)
        self.app.add_api_route("/calls/{name}", self._call, methods=["POST"])
        self.app.add_api_websocket_route("/news", self._news)

    def close(self) -> None:
        """Once it takes no more requests. It waits for those that are under way."""
        for threads in (self._readers, self._writer):
            threads.shutdown(cancel_futures=True)

    async def _call(self, name: str, request: Request) -> Response:
        """A body is read only once its sender is known, and is allowed to make the call."""
        try:
            member = await self._admitted(request)
            if (use_case := USE_CASES.get(name)) is None:
                raise _Refusal(HTTPStatus.NOT_FOUND, "The server does not offer that.")
            use_case.require_role(member.role)
            entry, body = request.headers.get(wire.JOURNAL_HEADER), await _body_of(request)
            threads = self._writer if use_case.access.changes else self._readers
            answering = threads.submit(self._answer, member, use_case, body, entry)
            answer = await asyncio.wrap_future(answering)
        except _Refusal as refusal:
            return refusal.response
        except DubitoError as error:
            status = next(code for kind, code in _STATUS_OF.items() if isinstance(error, kind))
            return _Refusal(status, str(error)).response
        except (NoResultFound, IntegrityError):
            return _Refusal(HTTPStatus.CONFLICT, "That is not in the study.").response
        except OverflowError:
            return _Refusal(HTTPStatus.BAD_REQUEST, str(wire.MalformedError())).response
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        except Exception:  # Its words could hold a path, or another member's work.
            _log.exception("The call “%s” failed", name)
            words = "Something went wrong on the server. Its log says what."
            return _Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, words).response
        return Response(answer, media_type="application/octet-stream")

    def _answer(self, member: Member, use_case: UseCase, body: bytes, entry: str | None) -> bytes:
        session, arguments = self._session.for_member(member), wire.decode_arguments(body, use_case)
        if not use_case.access.is_journalled:
            return wire.encode(use_case.run(session, arguments))
        if (place := _JOURNAL_ENTRY.fullmatch(entry or "")) is None:
            raise wire.MalformedError
        # An entry is sent again if its answer was lost, and must not then be applied again.
        with session.changing, session.study.database.all_or_nothing():
            if session.study.activity.take_receipt(member, place[1], int(place[2])):
                use_case.run(session, arguments)
        return wire.encode(None)

    async def _news(self, socket: WebSocket) -> None:
        try:
            member = await self._admitted(socket)
        except (_Refusal, DubitoError):
            await socket.close()
            return
        await socket.accept()
        outbox, loop = asyncio.Queue[bytes | int](), asyncio.get_running_loop()

        def send(message: bytes | int) -> None:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(put, message)

        def put(message: bytes | int) -> None:
            if outbox.qsize() <= MAX_BACKLOG:
                outbox.put_nowait(message if outbox.qsize() < MAX_BACKLOG else _TRY_AGAIN)

        listener = Listener(member, _token_of(socket), send)
        self._feed.add(listener)
        # A laptop says nothing here, so whatever comes is the end.
        tasks = asyncio.create_task(_pass_on(outbox, socket)), asyncio.create_task(socket.receive())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._feed.remove(listener)
            for task in tasks:
                task.cancel()

    async def _admitted(self, connection: HTTPConnection) -> Member:
        members, token = self._session.study.members, _token_of(connection)
        if not members.are_known:
            await asyncio.wrap_future(self._readers.submit(members.with_token, token))
        if (member := members.with_token(token)) is None:
            raise _Refusal(HTTPStatus.UNAUTHORIZED, NO_ACCESS)
        if not self._rate.allows(member):
            raise _Refusal(HTTPStatus.TOO_MANY_REQUESTS, "The server is asked too often.")
        if (theirs := connection.headers.get(wire.VERSION_HEADER, "")[:60]) != wire.VERSION:
            theirs = theirs or "another version"
            if member.id not in self._of_other_versions:
                self._of_other_versions.add(member.id)
                words = f"could not join with {theirs}, as the server runs Dubito {wire.VERSION}"
                noting = self._writer.submit(self._session.study.activity.add, member.name, words)
                await asyncio.wrap_future(noting)
            raise _Refusal(
                HTTPStatus.UPGRADE_REQUIRED,
                f"The server runs Dubito {wire.VERSION}, and this computer has {theirs}. "
                "Install the same version on both.",
            )
        return member


def _token_of(connection: HTTPConnection) -> str:
    return connection.headers.get("Authorization", "").removeprefix("Bearer ")


async def _body_of(request: Request) -> bytes:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > wire.MAX_REQUEST_BYTES:
            words = f"At most {wire.MAX_REQUEST_BYTES // 10**6} MB can be sent at a time."
            raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, words)
    return bytes(body)


async def _pass_on(outbox: asyncio.Queue[bytes | int], socket: WebSocket) -> None:
    with suppress(WebSocketDisconnect):
        while isinstance(message := await outbox.get(), bytes):
            await socket.send_bytes(message)
        await socket.close(message)
