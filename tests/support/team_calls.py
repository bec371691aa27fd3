"""Calling a shared study's endpoints directly, with arguments that are made from their types."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import MISSING, fields, is_dataclass
from datetime import UTC, datetime
from enum import Enum
from http import HTTPStatus
from itertools import count
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import httpx2
import numpy as np
import shapely

from dubito.service.team.people import revoke
from dubito.study.vocabulary import TeamRole
from dubito.team import tls, wire
from dubito.team.endpoints import USE_CASES
from dubito.team.news_socket import NewsEndedError, NewsSocket
from tests.support.team_roles import ALLOWED, NEWS

NO_SUCH_ID = 10**9
_TURNED_AWAY = HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN
_PLAIN = {
    Any: 0,
    bool: True,
    str: "x",
    bytes: b"x",
    np.ndarray: np.zeros((2, 2), np.int16),
    datetime: datetime(2020, 1, 1, tzinfo=UTC),
}


def example(kind, number, known=None):
    """A value of a type, whose numbers are all `number`. `known` has the values of some names."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (UnionType, Union):
        return example(parts[0], number, known)
    if origin is Literal:
        return parts[0]
    if is_dataclass(origin):
        hints, known = get_type_hints(origin), known or {}
        needed = [
            field.name
            for field in fields(origin)
            if field.name in known or field.default is field.default_factory is MISSING
        ]
        return _named(needed, hints, number, known)
    if origin in (int, float):
        return origin(number)
    if origin in _PLAIN:
        return _PLAIN[origin]
    if issubclass(origin, Enum):
        return next(iter(origin))
    if issubclass(origin, shapely.Geometry):
        return shapely.box(0, 0, 9, 9)
    if issubclass(origin, tuple):
        parts = parts or get_type_hints(origin).values()
        return [example(part, number, known) for part in parts if part is not ...]
    if issubclass(origin, Mapping):
        return {example(parts[0], number): example(parts[1], number, known)}
    return [example(parts[0], number, known)]


def arguments_for(name, number, known=None):
    kinds = {k: each.annotation for k, each in USE_CASES[name].signature.parameters.items()}
    return _named(kinds, kinds, number, known or {})


def _named(names, kinds, number, known):
    return {k: known[k] if k in known else example(kinds[k], number, known) for k in names}


class Caller:
    """It sends what it is given, whatever its member's role, and gives the answer as it came."""

    def __init__(self, invitation, has_token=True):
        self.invitation, self._tls = invitation, tls.pinned_context(invitation)
        self.headers = {wire.VERSION_HEADER: wire.VERSION}
        if has_token:
            self.headers["Authorization"] = f"Bearer {invitation.token}"
        self._http, self._entries = httpx2.Client(verify=self._tls, trust_env=False), count(1)

    def post(self, name, content):
        headers = self.headers | {wire.JOURNAL_HEADER: f"{'0' * 32} {next(self._entries)}"}
        address = f"https://{self.invitation.address}/calls/{name}"
        return self._http.post(address, content=content, headers=headers, timeout=30)

    def call(self, name, number=NO_SUCH_ID, known=None):
        return self.post(name, wire.encode(arguments_for(name, number, known)))

    def news(self):
        return NewsSocket(self.invitation.address, self._tls, self.headers)

    def is_let_in(self, name):
        if name != NEWS:
            return self.call(name).status_code not in _TURNED_AWAY
        try:
            with self.news() as news:
                return bool(news.receive())
        except NewsEndedError as refusal:
            assert refusal.code is not None, "The server did not answer."
            return refusal.code not in _TURNED_AWAY

    def close(self):
        self._http.close()


def wrong_access(team):
    """Each caller and endpoint of which the hand-written table says otherwise, and their count."""
    endpoints = sorted({*USE_CASES, *ALLOWED["owner"]})
    with ExitStack() as stack:
        callers = {role.value: Caller(team.invite(role.value, role)) for role in TeamRole}
        callers["revoked"] = Caller(team.invite("revoked", TeamRole.OWNER))
        callers["nobody"] = Caller(callers["owner"].invitation, has_token=False)
        for caller in callers.values():
            stack.enter_context(closing(caller))
        assert callers["revoked"].is_let_in("greet")
        revoke(team.session, "revoked")
        wrong = [
            (who, name)
            for who, allowed in ALLOWED.items()
            for name in endpoints
            if name not in (NEWS, *USE_CASES) or callers[who].is_let_in(name) != (name in allowed)
        ]
    return wrong, len(ALLOWED) * len(endpoints)
