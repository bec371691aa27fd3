"""A laptop's end of the WebSocket.

The library's client for threads reads and writes one TLS connection from several threads, and
then sometimes hangs. So its asyncio client runs here, on one thread of its own.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue
from ssl import SSLContext
from threading import Thread
from typing import Self

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from dubito.errors import OfflineError
from dubito.team import wire

_CONNECT_SECONDS = 5
_PING_SECONDS, _PONG_SECONDS = 3, 8


class NewsEndedError(OfflineError):
    def __init__(self, code: int | None = None) -> None:
        """`code` is the one that the server closed it with, or the HTTP status of a refusal."""
        super().__init__("The study’s computer does not answer.")
        self.code = code


class NewsSocket:
    def __init__(self, address: str, tls: SSLContext, headers: Mapping[str, str]) -> None:
        self._received: SimpleQueue[bytes | NewsEndedError] = SimpleQueue()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._listen(address, tls, headers))
        Thread(target=self._run, name="dubito-news", daemon=True).start()

    def receive(self) -> bytes:
        """Waits for the next message. Raises NewsEndedError once there can be none."""
        if isinstance(message := self._received.get(), NewsEndedError):
            self._received.put(message)
            raise message
        return message

    def close(self) -> None:
        """Any thread may call it, and it does not wait."""
        self._received.put(NewsEndedError())
        with suppress(RuntimeError):  # It has ended by itself.
            self._loop.call_soon_threadsafe(self._task.cancel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self) -> None:
        code = None
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop):
                self._loop.run_until_complete(self._task)
        except ConnectionClosed as closed:
            code = closed.rcvd.code if closed.rcvd else None
        except InvalidStatus as refusal:
            code = refusal.response.status_code
        except (OSError, WebSocketException, asyncio.CancelledError):
            pass
        finally:
            self._received.put(NewsEndedError(code))

    async def _listen(self, address: str, tls: SSLContext, headers: Mapping[str, str]) -> None:
        async with connect(
            f"wss://{address}/news",
            ssl=tls,
            additional_headers=headers,
            proxy=None,
            compression=None,
            max_size=wire.MAX_ANSWER_BYTES,
            open_timeout=_CONNECT_SECONDS,
            ping_interval=_PING_SECONDS,
            ping_timeout=_PONG_SECONDS,
            close_timeout=0.2,
        ) as socket:
            while True:
                self._received.put(await socket.recv(decode=False))
