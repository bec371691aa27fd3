"""An open study, which every use case takes as its first argument."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from copy import copy
from functools import partial
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from dubito.errors import NotAllowedError, StudyInUseError
from dubito.images.identity import OpenImages
from dubito.images.scaled import ScaledImage
from dubito.learning.query_selection.queries import choose_queries
from dubito.learning.schedule import RoundSchedule
from dubito.service.news import ItemsChanged, LinkState, News, SlidesChanged
from dubito.study.records import Item, Member, StudyClass, Version
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import TeamRole

if TYPE_CHECKING:
    from dubito.service.runner import LoopRunner, Runner

T = TypeVar("T")
ONLY_AT_WORKSTATION = "That can be done only at the computer that shares the study."


class Link(Protocol):
    """A laptop's way to the server."""

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """The use case of that name."""


class Session:
    """An open study, and its learning loop if one runs in the background.

    Close it when you are done, or use it in a `with` block. Only one session at a time may change
    a study.
    """

    def __init__(self, study: Study | None) -> None:
        """Only a laptop that has joined a team has no store."""
        self._study = study
        self._loop_runner: LoopRunner | None = None
        self.member: Member | None = None
        """Who works in it, while the study is shared."""
        self.link: Link | None = None
        """On a laptop, the way to the server."""
        self.changing = RLock()
        """Held while a member changes a shared study, so that what was checked still holds."""
        self.before_closing: list[Callable[[], None]] = []
        self._kept: dict[type, Any] = {}

    @classmethod
    def open(cls, folder: Path, writable: bool = True) -> Self:
        return cls(Study(folder, writable))

    @classmethod
    def open_as_allowed(cls, folder: Path) -> Self:
        """For viewing only, if another session has the study or its folder is read-only."""
        try:
            return cls.open(folder)
        except StudyInUseError:
            return cls.open(folder, writable=False)

    def for_member(self, member: Member) -> Self:
        """In which the server does what that member asks. It needs no closing."""
        theirs = copy(self)
        theirs._study, theirs.member = self.study.for_member(member.id), member
        return theirs

    @property
    def study(self) -> Study:
        """The store. It is for the modules of `dubito.service` and `dubito.team` alone."""
        if self._study is None:
            raise NotAllowedError(ONLY_AT_WORKSTATION)
        return self._study

    @property
    def is_remote(self) -> bool:
        return self._study is None

    @property
    def link_state(self) -> LinkState | None:
        """Of a laptop."""
        return None

    def kept(self, kind: type[T]) -> T:
        """The open study's one cache of that class, which all its members' sessions share."""
        return self._kept[kind] if kind in self._kept else self._kept.setdefault(kind, kind())

    def may(self, role: TeamRole) -> bool:
        """Whoever works alone may do anything."""
        return self.member is None or self.member.role.includes(role)

    @property
    def folder(self) -> Path:
        return self.study.folder

    @property
    def name(self) -> str:
        return self.study.name

    @property
    def settings(self) -> Settings:
        return self.study.settings

    @property
    def classes(self) -> list[StudyClass]:
        return self.study.classes

    @property
    def writable(self) -> bool:
        return self.study.writable

    @property
    def images(self) -> OpenImages:
        """The pixels of the study's files. Any thread may read them."""
        return self.study.images

    def image_of(self, item: Item) -> ScaledImage:
        return ScaledImage(self.images.get(item.image.file), item.frame, item.image.downsample)

    def version(self, version_id: int) -> Version:
        return self.study.versions.get(version_id)

    @property
    def learns_in_background(self) -> bool:
        return self._loop_runner is not None

    @property
    def runner(self) -> "Runner":
        """Of a session that learns in the background."""
        return self.loop_runner

    @property
    def loop_runner(self) -> "LoopRunner":
        """The same, where the loop runs in this process."""
        if self._loop_runner is None:
            raise RuntimeError("Call learn_in_background first.")
        return self._loop_runner

    def require_open(self, for_writing: bool = False) -> None:
        """Raises at once what the store would raise partway through."""
        database = self.study.database
        with database.writing() if for_writing else database.reading():
            pass

    def learn_in_background(self, schedule: RoundSchedule, thread: Executor) -> None:
        """`thread` has one worker, which alone runs torch."""
        from dubito.service.runner import LoopRunner

        self._loop_runner = LoopRunner(self.study, schedule, thread)

    def announce(self, news: News) -> None:
        """To everybody who works on a shared study, once they can read what it tells of."""
        if self._loop_runner is not None and self._loop_runner.relay is not None:
            self.study.database.after_commit(partial(self._loop_runner.announce, news))

    def labels_changed(self, item_ids: Iterable[int] | None = None) -> None:
        """Every use case that changes labels ends with this, so that the queues are refilled."""
        if self._loop_runner is None:
            choose_queries(self.study)
        elif self._loop_runner.relay is None:
            self._loop_runner.loop.labels_changed()
        else:  # The server tells the loop of many at a time.
            self.announce(ItemsChanged(None if item_ids is None else tuple(item_ids)))

    def slides_changed(self, slide_ids: Iterable[int] | None = None) -> None:
        """Every use case that changes what slides' scores rest on ends with this."""
        self.announce(SlidesChanged(None if slide_ids is None else tuple(slide_ids)))

    def items_changed(self) -> None:
        """The same, after items were added, removed or cut afresh."""
        # A view's queue is refilled at once, and the loop chooses afresh around the item in view.
        choose_queries(self.study, afresh=self._loop_runner is None)
        if self._loop_runner is not None:
            self._loop_runner.loop.items_changed()
        self.announce(ItemsChanged(None))
        self.slides_changed()

    def close(self, back_up: bool = True) -> None:
        while self.before_closing:
            self.before_closing.pop()()
        if self._loop_runner is not None:
            self._loop_runner.stop()
        if back_up and self.writable:
            self.study.backups.make_on_leaving()
        self.study.close()
        self._kept.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.close(back_up=failure is None)
