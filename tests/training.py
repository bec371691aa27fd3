"""A round of a fixed number of steps, so that no test depends on the machine's speed."""

from itertools import count
from unittest.mock import patch

from dubito.learning.loop import LearningLoop
from dubito.learning.task import task_for


def learn(study, steps=3):
    """Returns the loop's events."""
    seen = []
    loop = LearningLoop(study, seen.append, pace=None)
    loop.train(steps)
    with patch("dubito.learning.rounds.monotonic", count().__next__):
        loop.run(lambda: task_for(study), until_idle=True)
    return seen
