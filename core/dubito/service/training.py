"""Training in the foreground, and how the model and the work on it stand."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from dubito.errors import DubitoError
from dubito.learning import events
from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.scoring.graded_prediction import PredictionGrader
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.records import Version

MAX_SECONDS = 7 * 24 * 3600


def train(
    session: Session, seconds: float, on_event: Callable[[events.Event], None] = lambda _: None
) -> Version:
    """Train, promote the result unless it is worse, and score every item.

    Returns the version that was made, whose `outcome` says whether it is in use, or the latest
    one if the labels have nothing more to teach.

    Raises DubitoError if there is too little to learn from, or if training fails for good.
    """
    require_seconds(seconds)
    session.require_open(for_writing=True)
    if session.learns_in_background:
        raise DubitoError("The study is learning already.")
    refusals: list[str] = []

    def follow(event: events.Event) -> None:
        match event:
            case events.Working(events.Activity.WAITING, _, reason) | events.Failed(reason, False):
                refusals.append(reason)
        on_event(event)

    loop = LearningLoop(session.study, follow, None, grader=PredictionGrader(session.study))
    loop.train(seconds)
    loop.run(partial(task_for, session.study), until_idle=True)
    latest_id = session.study.versions.standing().training_id
    if refusals or latest_id is None:
        raise DubitoError(refusals[0] if refusals else "No model version was made.")
    return session.study.versions.get(latest_id)


def require_seconds(seconds: float) -> None:
    if not 0 < seconds <= MAX_SECONDS:
        raise DubitoError(f"The seconds to train must be above 0 and at most {MAX_SECONDS:,}.")


def active_version(session: Session) -> Version | None:
    return session.study.versions.active()


@use_case(access=Access.KEPT)
def seconds_per_label_today(session: Session) -> list[float]:
    """The latest first. In a team, of the member's own."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone()
    return session.study.labels.seconds_since(
        midnight, session.member.name if session.member else None
    )
