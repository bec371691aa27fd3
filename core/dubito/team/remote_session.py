"""A study that a laptop has joined. Its use cases run on the server."""

from concurrent.futures import Executor
from pathlib import Path
from typing import Self

from dubito.errors import OfflineError
from dubito.images.identity import OpenImages
from dubito.learning import events
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.service import news
from dubito.service.session import Session
from dubito.service.team.greeting import Greeting
from dubito.study.records import StudyClass, Version
from dubito.study.settings import Settings
from dubito.team import wire
from dubito.team.bulletin import PREDICTION, Bulletin
from dubito.team.connection import Connection
from dubito.team.endpoints import USE_CASES
from dubito.team.invitation import Invitation
from dubito.team.joined import JOURNAL_FILE, remember_joining
from dubito.team.journal import Entry, Journal
from dubito.team.link import NO_CONNECTION, ServerLink
from dubito.team.remote_images import RemoteImages
from dubito.team.remote_runner import RemoteRunner
from dubito.team.transport import Transport

_FIRST_SECONDS, _LAST_SECONDS = 20, 3
"""How long it waits for the first news, and for the journal to be sent on closing."""


class RemoteSession(Session):
    link: ServerLink

    def __init__(
        self,
        invitation: Invitation,
        folder: Path,
        greeting: Greeting,
        connection: Connection,
        patience: float,
    ) -> None:
        super().__init__(None)
        self.invitation, self._folder, self._greeting = invitation, folder, greeting
        self._connection, self._has_quick_fits, self._is_redefined = connection, False, False
        self.member, self.link = greeting.member, ServerLink(connection, patience)
        self._images, self._runner = RemoteImages(self), RemoteRunner(self)
        kind = MaskPrediction if greeting.settings.spec.has_outlines else WholeImagePrediction
        self._predicted = events.Predicted[kind]  # type: ignore[valid-type]

    @classmethod
    def join(cls, invitation: Invitation, home: Path, patience: float = 30) -> Self:
        """`home` is the folder of all that this computer has joined. Any journal there is sent.

        Other threads than a window's wait `patience` seconds for a lost connection.
        """
        transport = Transport(invitation)
        try:
            greeting = transport.ask(USE_CASES["greet"], {}, _FIRST_SECONDS)
            folder = remember_joining(home, invitation, greeting)
            connection = Connection(transport, Journal(folder / JOURNAL_FILE))
        except BaseException:
            transport.close()
            raise
        session = cls(invitation, folder, greeting, connection, patience)
        connection.start(session)
        connection.wait_for(lambda: connection.is_online or connection.state.ending, _FIRST_SECONDS)
        if not connection.is_online:
            session.close()
            raise OfflineError(connection.state.ending or NO_CONNECTION)
        return session

    @property
    def link_state(self) -> news.LinkState:
        return self._connection.state

    def wait_until_sent(self, seconds: float) -> bool:
        """Whether the server has all of the journal."""
        return self._connection.wait_for(lambda: not self._connection.journal.waiting, seconds)

    @property
    def folder(self) -> Path:
        """On this computer. It holds the invitation and the journal."""
        return self._folder

    @property
    def name(self) -> str:
        return self._greeting.name

    @property
    def settings(self) -> Settings:
        return self._greeting.settings

    @property
    def classes(self) -> list[StudyClass]:
        return self._greeting.classes

    @property
    def writable(self) -> bool:
        return True

    @property
    def images(self) -> OpenImages:
        return self._images

    def version(self, version_id: int) -> Version:
        return self._runner.version(version_id)

    @property
    def learns_in_background(self) -> bool:
        return self._has_quick_fits

    @property
    def runner(self) -> RemoteRunner:
        return self._runner

    def learn_in_background(self, schedule: RoundSchedule, thread: Executor) -> None:
        """The server learns. `thread` runs the quick fit."""
        self._runner.loop.start_quick_fits(thread)
        self._has_quick_fits = True

    def close(self, back_up: bool = True) -> None:
        self._runner.stop()
        self._connection.close(_LAST_SECONDS)
        self.link.close()

    def connecting(self) -> None:
        greeting = self._connection.transport.ask(USE_CASES["greet"], {}, _FIRST_SECONDS)
        if greeting != self._greeting:
            self._greeting, self.member = greeting, greeting.member
            self.link.outdate()
            self._is_redefined = True

    def received(self, message: bytes) -> None:
        if message.startswith(PREDICTION):
            self._runner.loop.take(wire.decode(message[1:], self._predicted))
        else:
            self._take(wire.decode(message[1:], Bulletin))

    def sent(self, entries: list[Entry]) -> None:
        if answered := {entry.item_id for entry in entries if entry.is_answer and entry.item_id}:
            self.link.read_again(answered)
            self._runner.announce(news.ItemsChanged(tuple(answered)))
            self._runner.announce(events.QueriesChosen())

    def refused(self, reason: str) -> None:
        self._runner.announce(news.Refused(reason))
        self._runner.announce(news.SlidesChanged(None))  # One may still show what was refused.

    def state_changed(self) -> None:
        self._runner.announce(news.LinkChanged())
        if self._is_redefined and self._connection.is_online:  # A new view must ask the server.
            self._is_redefined = False
            self._runner.announce(news.StudyRedefined())

    def _take(self, bulletin: Bulletin) -> None:
        link, runner, ask = self.link, self._runner, self._connection.transport.ask
        changed = None if bulletin.changed is None else set(bulletin.changed)
        link.forget(changed)
        link.keep("counts", {}, bulletin.counts)
        runner.take(bulletin.state, lambda k: ask(USE_CASES["versions_from"], {"first_id": k}))
        link.read_again(None if changed is None else changed.union(bulletin.scored))
        if changed is None:
            runner.loop.ask_again()
        told: list[tuple[object, news.News]] = [
            (changed != set(), news.ItemsChanged(bulletin.changed)),
            (bulletin.slides != (), news.SlidesChanged(bulletin.slides)),
            (bulletin.scored, events.ItemsScored(bulletin.scored)),
            *((True, counted) for counted in bulletin.counted),
            (bulletin.has_finished_counting, events.CountingFinished()),
            (bulletin.has_new_work, news.WorkChanged((self._greeting.member.name,))),
        ]
        for applies, said in told:
            if applies:
                runner.announce(said)
