"""Embedding the items that the Label queue may choose from."""

from math import inf
from time import monotonic

from dubito.learning.query_selection.strategies import coverage_pool
from dubito.learning.task import Task
from dubito.learning.tasks.registry import TASKS
from dubito.steps import Steps
from dubito.study.db.database import in_chunks
from dubito.study.settings import Strategy
from dubito.study.study import Study

_AT_ONCE, _AT_ONCE_IN_A_HURRY = 64, 8


def embed_pool(study: Study, task: Task, seconds: float = inf) -> Steps[int]:
    """Returns how many were embedded. One that cannot be read is reported when it is scored."""
    if study.settings.strategy != Strategy.COVERAGE:
        return 0
    candidates, taught = coverage_pool(study)
    known = TASKS[study.settings.task].stored_embeddings(study, [*taught, *candidates])
    deadline, embedded = monotonic() + seconds, 0
    at_once = _AT_ONCE if seconds == inf else _AT_ONCE_IN_A_HURRY
    for some in in_chunks([k for k in (*taught, *candidates) if k not in known], at_once):
        if monotonic() >= deadline:
            break
        embedded += yield from task.embed(some)
    return embedded
