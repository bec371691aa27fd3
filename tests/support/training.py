"""A round of a fixed number of steps, so that no test depends on the machine's speed."""

from itertools import count

from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.service import prediction


def learn(study, steps=3):
    """Returns the loop's events."""
    seen = []
    loop = LearningLoop(study, seen.append, schedule=None, clock=count().__next__)
    loop.train(steps)
    loop.run(lambda: task_for(study), until_idle=True)
    return seen


def save_model(study, path):
    return prediction.save_model(study.folder, path)
