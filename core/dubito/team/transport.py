"""A laptop's requests to the server, and what each kind of answer means."""

import socket
import ssl
import sys
from contextlib import suppress
from http import HTTPStatus
from threading import Lock
from typing import Any
from weakref import WeakSet

import httpx2

from dubito.errors import (
    DubitoError,
    NotAllowedError,
    OfflineError,
    StorageError,
    UnreadableFileError,
)
from dubito.service.use_case import UseCase
from dubito.team import tls, wire
from dubito.team.invitation import Invitation
from dubito.team.news_socket import NewsSocket

LONG_SECONDS = 300.0
_CONNECT_SECONDS = 5
_IDLE_SECONDS = 300
_IDLE_OPTION = getattr(socket, "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE")
_PROBING = (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), (socket.IPPROTO_TCP, _IDLE_OPTION, 10)
"""A server that has lost power never closes its connections, and a request would wait on."""


class ShutOutError(NotAllowedError):
    """The server takes nothing from this laptop: its access is gone, or its version is another."""


class BusyError(StorageError):
    """The server cannot take it just now, and has done nothing. It may be sent again."""


_ERROR_OF: dict[int, type[DubitoError]] = {
    HTTPStatus.UNAUTHORIZED: ShutOutError,
    HTTPStatus.UPGRADE_REQUIRED: ShutOutError,
    HTTPStatus.FORBIDDEN: NotAllowedError,
    HTTPStatus.GONE: UnreadableFileError,
    HTTPStatus.TOO_MANY_REQUESTS: BusyError,
    HTTPStatus.SERVICE_UNAVAILABLE: BusyError,
}


class Transport:
    """Threads may share it. It goes through no proxy, and keeps nothing on disk."""

    def __init__(self, invitation: Invitation) -> None:
        self._address = invitation.address
        self._headers = {
            "Authorization": f"Bearer {invitation.token}",
            wire.VERSION_HEADER: wire.VERSION,
        }
        try:
            self._tls = tls.pinned_context(invitation)
        except (OSError, UnicodeError) as error:
            raise OfflineError(
                f"The study’s computer does not answer at {self._address}. Check that it is "
                "sharing the study, and that you are on the same network."
            ) from error
        self._sockets, self._lock = WeakSet[socket.socket](), Lock()
        self._http = httpx2.Client(
            base_url=f"https://{self._address}/calls/",
            headers=self._headers,
            trust_env=False,
            transport=httpx2.HTTPTransport(
                verify=self._tls,
                limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS),
                socket_options=_PROBING,
            ),
        )

    def ask(
        self, use_case: UseCase, arguments: dict[str, Any], seconds: float = LONG_SECONDS
    ) -> Any:
        answer = self.post(use_case.name, wire.encode(arguments), seconds)
        return wire.decode(answer, use_case.signature.return_annotation)

    def post(self, name: str, content: bytes, seconds: float, journal_entry: str = "") -> bytes:
        if len(content) > wire.MAX_REQUEST_BYTES:
            raise DubitoError(
                f"At most {wire.MAX_REQUEST_BYTES // 10**6} MB can be sent at a time."
            )
        headers = {wire.JOURNAL_HEADER: journal_entry} if journal_entry else {}
        timeout = httpx2.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        try:
            response = self._http.post(
                name,
                content=content,
                headers=headers,
                timeout=timeout,
                extensions={"trace": self._note_socket},
            )
        except (httpx2.TransportError, ssl.SSLError, RuntimeError) as error:
            raise OfflineError("The connection to the study’s computer was lost.") from error
        if response.status_code != HTTPStatus.OK:
            raise _ERROR_OF.get(response.status_code, DubitoError)(response.text)
        return response.content

    def open_news(self) -> NewsSocket:
        return NewsSocket(self._address, self._tls, self._headers)

    def close(self) -> None:
        """A request that is under way fails at once. Closing alone would not wake its thread."""
        with self._lock:
            for connection in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self._http.close()

    def _note_socket(self, event: str, details: dict[str, Any]) -> None:
        if event == "connection.start_tls.complete":
            with self._lock:
                self._sockets.add(details["return_value"].get_extra_info("socket"))
