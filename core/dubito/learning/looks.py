"""Describing the items that the Label queue may choose from."""

from contextlib import suppress
from itertools import islice
from math import inf
from time import monotonic

from dubito.errors import UnreadableFileError
from dubito.images.appearance import appearance
from dubito.learning.strategies import coverage_pool
from dubito.steps import Steps
from dubito.study.settings import Strategy
from dubito.study.study import Study

_STORED_AT_ONCE = 25


def describe_items(study: Study, seconds: float = inf) -> Steps[int]:
    """Returns how many were described. One that cannot be read is reported when it is scored."""
    if study.settings.strategy != Strategy.COVERAGE:
        return 0
    candidates, taught = coverage_pool(study)
    known = study.looks.of([*taught, *candidates])
    waiting = (item_id for item_id in (*taught, *candidates) if item_id not in known)
    deadline, described = monotonic() + seconds, 0
    while monotonic() < deadline and (some := list(islice(waiting, _STORED_AT_ONCE))):
        found = {}
        for item in study.items.several(some):
            with suppress(UnreadableFileError):
                found[item.id] = appearance(study.image_of(item), item.working)
            yield
        study.looks.store(found)
        described += len(found)
    return described
