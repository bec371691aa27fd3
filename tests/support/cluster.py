"""Work that needs no model, in which a file's name says what it does to its worker."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Named:
    path: Path


def answer(path):
    is_first_time = not path.exists()
    if path.name in ("crashes", "hangs") and is_first_time:
        path.touch()
        time.sleep(60 if path.name == "hangs" else 0)
        os._exit(1)
    if path.name.startswith("odd"):
        raise ValueError
    return path.name, os.getpid()


class NamingWork:
    @contextmanager
    def loaded(self):
        yield lambda units, beat: [answer(unit.path) for unit in units]


def all_answers(workers, folder, names):
    units = (Named(folder / name) for name in names)
    pairs = [pair for some in workers.answers(units, len(names)) for pair in some]
    assert sorted(unit.path.name for unit, _ in pairs) == sorted(names)
    return {unit.path.name: found for unit, found in pairs}
