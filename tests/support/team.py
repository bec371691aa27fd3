"""A shared study on loopback, its members' sessions, and a network that can be slow or down."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import SimpleQueue
from time import monotonic, sleep

from dubito.learning.schedule import RoundSchedule
from dubito.service.labelling.navigation import item_for_rater
from dubito.service.session import Session
from dubito.study.vocabulary import TeamRole
from dubito.team.hosting import Host, invite
from dubito.team.remote_session import RemoteSession

OWNER = "Lead"
LONGEST_SECONDS = 900
"""A process ends by then, whatever has become of the one that started it."""
TORCH_THREAD = ThreadPoolExecutor(1, "dubito-learning")


def until(condition, seconds=20):
    """Returns what it first gives that is true."""
    deadline = monotonic() + seconds
    while not (outcome := condition()):
        assert monotonic() < deadline, "It did not come true in time."
        sleep(0.01)
    return outcome


def opened(editor, item_id, as_second_opinion=False):
    """The editor, with that item in hand as its member may see it."""
    session = editor._session
    editor.open(item_for_rater(session, item_id, session.member.name, as_second_opinion))
    return editor


class Team(ExitStack):
    """The study is shared, and trains only if it `learns`. Closing it closes all its members."""

    def __init__(self, folder, home, learns=False, port=0):
        """With no `port`, it listens where it did the last time."""
        super().__init__()
        self.home = home
        self.session = Session.open(folder)
        self.callback(self.session.close, back_up=False)
        self.session.learn_in_background(RoundSchedule(), TORCH_THREAD)
        self.session.runner.set_paused(not learns)
        self.host = Host(self.session, OWNER, port=port)

    @property
    def study(self):
        return self.session.study

    def invite(self, name, role=TeamRole.ANNOTATOR):
        return invite(self.session, name, role)

    def join(self, name, role=TeamRole.ANNOTATOR, network=None):
        invitation = self.invite(name, role)
        return self.rejoin(network.leading(invitation) if network else invitation)

    def rejoin(self, invitation):
        """Its `heard` lists all its news."""
        laptop = self.enter_context(RemoteSession.join(invitation, self.home))
        laptop.heard = []
        laptop.runner.listen(laptop.heard.append)
        return laptop

    def network(self, round_trip=0.0):
        return self.enter_context(Network(self.host.sharing.port, round_trip))


def serve(folder, names, say):
    """For `forks.start`. It says each annotator's invitation, and serves until it is killed.

    With no `names`, it shares the study again as it was shared before.
    """
    with Team(folder, None, port=0 if names else None) as team:
        say({name: team.invite(name) for name in names})
        sleep(LONGEST_SECONDS)


class Network:
    """Passes connections on to a port of this computer, late by half a round trip each way."""

    def __init__(self, port, round_trip=0.0):
        self._port, self._delay = port, round_trip / 2
        self._listening = socket.create_server(("127.0.0.1", 0))
        self._open, self._is_down = [], False
        self.port = self._listening.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def leading(self, invitation):
        return replace(invitation, port=self.port)

    def set_down(self, is_down):
        self._is_down = is_down
        while is_down and self._open:
            _hang_up(self._open.pop())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listening)
        self.set_down(True)

    def _accept(self):
        with suppress(OSError):
            while near := self._listening.accept()[0]:
                try:
                    if self._is_down:
                        raise ConnectionError
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                self._open += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    parts = SimpleQueue()
                    for work, end in ((self._read, source), (self._write, sink)):
                        threading.Thread(target=work, args=(end, parts), daemon=True).start()

    def _read(self, source, parts):
        sleep(2 * self._delay)  # Making the connection takes a round trip.
        with suppress(OSError):
            while part := source.recv(1 << 20):
                parts.put((monotonic() + self._delay, part))
        parts.put((monotonic() + self._delay, b""))

    def _write(self, sink, parts):
        with suppress(OSError):
            while True:
                due, part = parts.get()
                sleep(max(0, due - monotonic()))
                if not part:
                    break
                sink.sendall(part)
        _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
