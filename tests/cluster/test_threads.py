import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from dubito.cluster import threads
from dubito.cluster.workers import workers_for


@dataclass(frozen=True)
class Number:
    value: int
    path = Path("none")


class Squaring:
    """Its first two shards go on only once they have met."""

    name = "squaring"

    def __init__(self, forever=False):
        self.meeting, self.events, self.forever = threading.Barrier(2, timeout=20), [], forever

    @contextmanager
    def loaded(self):
        self.events.append(("loaded", threading.get_ident()))
        try:
            yield lambda units, beat: [self.square(unit, beat) for unit in units]
        finally:
            self.events.append(("closed", threading.get_ident()))

    def square(self, unit, beat):
        if unit.value < 2:
            self.meeting.wait()
        while self.forever and unit.value:
            beat()
        return unit.value**2


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    torch.set_num_threads(2)
    yield
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def test_each_core_has_a_thread_which_loads_and_closes_its_own_model():
    work = Squaring()
    with workers_for(work, None) as workers:
        answers = [a for some in workers.answers(map(Number, range(99)), 99) for _, a in some]
    assert sorted(answers) == [k**2 for k in range(99)]
    assert len(work.events) == len(set(work.events)) == 4
    assert len({thread for _, thread in work.events}) == 2


def test_leaving_early_stops_the_work_under_way():
    work = Squaring(forever=True)
    with workers_for(work, None) as workers:
        first = next(filter(None, workers.answers(map(Number, range(99)), 99)))
    assert first == [(Number(0), 0)]
    assert [what for what, _ in work.events].count("closed") == 2
