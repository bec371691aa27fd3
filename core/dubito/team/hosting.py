"""Sharing an open study: starting and stopping its server, and inviting people to it."""

import errno
import socket
from collections.abc import Mapping
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address, ip_address
from threading import Thread
from time import sleep

import uvicorn
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState

from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.service.team.people import admit_host, forget_sharing, new_token, sharing_of
from dubito.study.team.sharing import LOOPBACK, Sharing
from dubito.study.vocabulary import TeamRole
from dubito.team import tls
from dubito.team.direct_session import DirectSession
from dubito.team.feed import Feed
from dubito.team.invitation import Invitation
from dubito.team.remote_session import RemoteSession
from dubito.team.server import Server

__all__ = ["LOOPBACK", "Host", "Sharing", "invite", "invite_all", "sharing_of"]

USUAL_PORTS = range(8731, 8751)
MAX_CONNECTIONS = 1000
_IDLE_SECONDS = 600
_NOT_HERE = "“{}” is no name or address of this computer."


class _WebSocket(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        """Uvicorn raises for one that is closing already, and would then leave the others open."""
        try:
            super().shutdown()
        except InvalidState:
            self.transport.abort()


class Host:
    """It listens from when it is made until `stop`, or until its session is closed."""

    def __init__(
        self, session: Session, owner: str, host: str | None = None, port: int | None = None
    ) -> None:
        """The session must learn in the background. `owner` is who works at this computer.

        `host` and `port` are as they were the last time, unless they are given. Port 0 is any.
        """
        session.require_open(for_writing=True)
        study, before = session.study, sharing_of(session)
        tls.own_fingerprint(study.folder)
        host, port = (host or before.host).strip(), before.port or None if port is None else port
        self._session, self._socket = session, _listening(host, port)
        try:
            member = admit_host(session, owner)
            self.sharing = study.sharing.change(
                host=host, port=self._socket.getsockname()[1], is_on=True
            )
        except DubitoError:
            self._socket.close()
            raise
        self.has_moved = bool(before.port) and before.address != self.sharing.address
        """If so, the invitations that were made before lead to the old address."""
        self._feed = Feed(session)
        self._calls = Server(session, self._feed)
        self._server = uvicorn.Server(_config(self._calls, session))
        self._thread = Thread(
            target=self._server.run, args=([self._socket],), name="dubito-server", daemon=True
        )
        session.member = member
        session.before_closing.append(self._shut_down)
        study.activity.add(member.name, "shared the study")
        self._feed.start()
        self._thread.start()
        session.loop_runner.start()
        while not self._server.started:
            if not self._thread.is_alive():
                self.stop()
                raise DubitoError("The server could not start. Dubito’s log says why.")
            sleep(0.005)

    def stop(self) -> None:
        """The study is then as if it were worked on alone. Invitations hold for the next time."""
        session = self._session
        if self._shut_down in session.before_closing:
            session.before_closing.remove(self._shut_down)
            name = session.member.name if session.member else ""
            self._shut_down()
            session.study.activity.add(name, "stopped sharing the study")
            forget_sharing(session)

    def _shut_down(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        self._calls.close()
        self._feed.stop()
        self._session.member = None


def invite(session: Session, name: str, role: TeamRole) -> Invitation:
    """It cannot be shown again. A new one for the same name takes its place."""
    if isinstance(session, RemoteSession | DirectSession):
        return replace(session.invitation, token=new_token(session, name, role))
    if not (sharing := sharing_of(session)).port:
        raise DubitoError("Share the study first, so that the invitation can say where it is.")
    fingerprint = tls.own_fingerprint(session.folder)
    return Invitation(sharing.host, sharing.port, fingerprint, new_token(session, name, role))


def invite_all(session: Session, roles: Mapping[str, TeamRole]) -> dict[str, Invitation]:
    """By name. If one is refused, every earlier invitation still holds."""
    with session.changing, session.study.database.all_or_nothing():
        return {name: invite(session, name, role) for name, role in roles.items()}


def _config(server: Server, session: Session) -> uvicorn.Config:
    return uvicorn.Config(
        server.app,
        ssl_certfile=tls.key_file(session.folder),
        loop="asyncio",
        http="h11",
        ws=_WebSocket,
        ws_max_size=1024,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=1,
    )


def _address_of(host: str) -> IPv4Address | IPv6Address:
    """Of a name's addresses, the one that other computers are likeliest to reach."""
    try:
        found = [ip_address(e[4][0]) for e in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)]
    except (OSError, ValueError) as error:
        raise DubitoError(_NOT_HERE.format(host)) from error
    address = min(found, key=lambda it: (it.is_loopback, it.is_link_local, it.version))
    if address.is_unspecified or "%" in host:
        raise DubitoError("Give the name or address by which the others reach this computer.")
    if address.is_loopback and not Sharing(host=host).is_loopback:
        raise DubitoError(
            f"On this computer, the name “{host}” leads to no network, so nobody could join. Give "
            "its network address instead."
        )
    return address


def _listening(host: str, port: int | None) -> socket.socket:
    """With no port, on the first of the usual ones that is free."""
    address = _address_of(host)
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    if port is not None and not 0 <= port < 2**16:
        raise DubitoError("A port is a number from 1 to 65535.")
    for number in USUAL_PORTS if port is None else [port]:
        try:
            listening = socket.create_server((str(address), number), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                continue
            if error.errno == errno.EADDRNOTAVAIL:
                raise DubitoError(_NOT_HERE.format(host)) from error
            raise DubitoError(f"Port {number} cannot be used: {error.strerror}.") from error
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listening
    raise DubitoError(
        f"Another program is using port {number}. Close it, or choose another port and make new "
        "invitations."
    )
