"""Killing the server or a laptop at random moments, while two members work. A part of `team_day`.

A laptop reports each gesture and answer as it ends. Each gesture paints a row of its own.
"""

import shutil
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import wait
from time import monotonic, sleep

import numpy as np

from dubito.errors import OfflineError
from dubito.geometry import Rect
from dubito.service import queues
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.navigation import item_to_open
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from dubito.team.remote_session import RemoteSession
from tests.benchmarks.measures import Measure
from tests.support import forks
from tests.support.synthetic import write_blobs
from tests.support.team import LONGEST_SECONDS, opened, serve, until

NAMES, SERVER = ("A", "B"), "the server"
GESTURES = 8
"""On each item."""
_GESTURE_SECONDS, _MOST_SECONDS_TO_KILL = 0.03, 0.3


def annotate(invitation, home, say):
    """It works on through a loss of the server, for as long as it has items."""
    laptop, deadline = _joined(invitation, home), monotonic() + LONGEST_SECONDS
    editor, name, done = MaskEditor(laptop), laptop.member.name, set()
    laptop.wait_until_sent(60)
    while monotonic() < deadline:
        try:
            ids = [k for k in queues.label_queue(laptop, queues.Filter()) if k not in done]
            for item_id in ids[1:2]:
                with suppress(OfflineError):
                    item_to_open(laptop, item_id, name, False)
            draft = opened(editor, ids[0]).draft if ids else None
        except OfflineError:
            draft = None
        if draft is None:
            sleep(_GESTURE_SECONDS)
            continue
        say(("opened", ids[0], draft.applied, laptop.link_state))
        for row in range(draft.applied, GESTURES):
            draft.paint(box := Rect(0, row, 40, 1), np.ones(box.shape, bool), 1)
            editor.end_gesture()
            assert not editor.unsaved
            say(("painted", ids[0], row + 1, laptop.link_state))
            sleep(_GESTURE_SECONDS)
        assert editor.submit(name, accept=False)
        done.add(ids[0])
        say(("answered", ids[0], GESTURES, laptop.link_state))


def _joined(invitation, home):
    def attempt():
        with suppress(OfflineError):
            return RemoteSession.join(invitation, home, patience=0)

    return until(attempt, 60)


class Victims:
    """The three processes, and all that the laptops have reported."""

    def __init__(self, folder, home):
        self._folder, self._home, self._running = folder, home, {}
        self.painted, self.answered, self.lost, self.states = {}, set(), 0, {}
        self.invitations = self._start_server(NAMES)
        for name in NAMES:
            self.start(name)

    def start(self, name):
        if name == SERVER:
            self._start_server(())
        else:
            self._running[name] = forks.start(annotate, self.invitations[name], self._home)

    def kill(self, name):
        process, pipe = self._running.pop(name)
        assert process.is_alive(), f"The process of {name} has ended by itself."
        process.kill()
        process.join()
        for report in forks.heard(pipe):
            self._take(name, *report)

    def listen(self, seconds):
        deadline = monotonic() + seconds
        names = {self._running[name][1]: name for name in NAMES}
        while (left := deadline - monotonic()) > 0:
            for pipe in wait(names, left):
                self._take(names[pipe], *pipe.recv())

    def wait_until_both_work(self):
        def both_work():
            self.listen(0.01)
            return all(name in self.states and self.states[name].is_online for name in NAMES)

        self.listen(0.01)
        self.states.clear()
        until(both_work, 60)

    def kill_all(self):
        for process, _ in self._running.values():
            process.kill()
            process.join()

    def _start_server(self, names):
        self._running[SERVER] = _, pipe = forks.start(serve, self._folder, names)
        assert pipe.poll(120)
        return pipe.recv()

    def _take(self, name, kind, item_id, gestures, state):
        key, self.states[name] = (name, item_id), state
        if kind == "opened":
            self.lost += max(0, self.painted.get(key, 0) - gestures) + (key in self.answered)
        self.painted[key] = gestures
        if kind == "answered":
            self.answered.add(key)


def play(scratch, is_quick):
    kills, rng = 10 if is_quick else 100, np.random.default_rng(0)
    shutil.rmtree(day := scratch / "kills", ignore_errors=True)
    with Study.create(day / "study", ["blob"]) as study:
        study.catalogue.add(write_blobs(day, 12 * kills), split=Split.TRAIN)
    victims, with_waiting = Victims(day / "study", day / "laptops"), 0
    try:
        for name in rng.permutation(np.resize([SERVER, "A", SERVER, "B"], kills)):
            victims.wait_until_both_work()
            victims.listen(rng.uniform(0, _MOST_SECONDS_TO_KILL))
            victims.kill(name)
            with_waiting += any(s.gestures + s.answers for s in victims.states.values())
            victims.start(name)
        victims.wait_until_both_work()
        for name in NAMES:
            victims.kill(name)
            with _joined(victims.invitations[name], day / "laptops") as laptop:
                assert laptop.wait_until_sent(60)
    finally:
        victims.kill_all()
    with Study(day / "study") as study:
        lost, twice = _lost_and_twice(study, victims)
    return [
        Measure("Kills of the server or a laptop", [kills]),
        Measure("  with work on its way", [with_waiting]),
        Measure("  gestures finished", [sum(victims.painted.values())], at_least=kills),
        Measure("  answers finished", [len(victims.answered)], at_least=1),
        Measure("  gestures or answers lost", [victims.lost + lost], at_most=0),
        Measure("  gestures or answers applied twice", [twice], at_most=0),
    ]


def _lost_and_twice(study, victims):
    with study.database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    lost = twice = 0
    for (name, item_id), gestures in victims.painted.items():
        theirs = study.for_member(study.members.named(name).id)
        draft = theirs.drafts.open(theirs.items.get(item_id)).draft
        labels = Counter(revision.rater for revision in study.labels.history(item_id))
        rows = (draft.strokes[:GESTURES, :40] == 1).all(axis=1)
        lost += (~rows[:gestures]).sum() + (
            (name, item_id) in victims.answered and not labels[name]
        )
        twice += max(0, labels.total() - 1) + max(0, len(draft.patches) - rows.sum())
    return lost, twice
