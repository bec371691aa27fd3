"""Having the model count the slides' nuclei or areas."""

from collections.abc import Callable, Sequence

from dubito.cluster.choice import Cluster
from dubito.geometry import Rect
from dubito.quantify.scored_slide import touching
from dubito.scoring.counting_order import counting_order
from dubito.scoring.field_detector import (
    count_slides,
    restart_outdated,
    version_for_counting,
)
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.cases.class_roles import require_stated_roles
from dubito.study.records import Problem
from dubito.study.vocabulary import TeamRole

_MAX_VISIBLE = 24
"""A wider view is counted in random order, which gives a fair score sooner."""


def count_all_slides(
    session: Session,
    progress: Progress = unwatched,
    cluster: Cluster | None = None,
    tell: Callable[[str], None] = lambda words: None,
) -> list[Problem]:
    """Returns the unreadable images. A session for viewing counts nothing.

    With no cluster it counts on this thread. `tell` takes news of the cluster.
    """
    return count_slides(session.study, progress, cluster, tell) if session.writable else []


@use_case(TeamRole.REVIEWER, Access.FRESH)
def fields_to_count(session: Session, first_slide_id: int | None) -> list[int]:
    """Item ids for the loop, in order. Raises `DubitoError` if no model can count them."""
    version_for_counting(session.study)
    require_stated_roles(session.study)
    return counting_order(session.study, first_slide_id)


def count_visible_first(session: Session, views: Sequence[tuple[CurrentSlide, Rect]]) -> None:
    """Of each slide on screen in turn, the part that is in view."""
    if session.writable:
        waiting = [item_id for view in views for item_id in _waiting_in(*view)]
        session.runner.loop.count(list(dict.fromkeys(waiting)), are_visible=True)


def _waiting_in(current: CurrentSlide, view: Rect) -> list[int]:
    if (scorer := current.scorer) is None:
        return []
    seen, fields = touching(scorer.scored_slide.boxes, view), scorer.inputs.fields
    waiting = [fields[k].item_id for k in seen if scorer.scored_slide.fields[k].is_waiting]
    return waiting if len(seen) <= _MAX_VISIBLE else []


@use_case(TeamRole.REVIEWER, Access.CHANGE, "began the count again")
def restart_counting(session: Session, slide_id: int | None = None) -> None:
    """With the version in use: of what another has counted, in one slide's pool or in all."""
    if slide_id is None:
        restart_outdated(session.study)
    elif slide := session.study.slides.get(slide_id):
        version_id = version_for_counting(session.study).id
        for other in session.study.slides.pool_of(slide):
            if not other.is_signed and other.version_id not in (None, version_id):
                session.study.detections.begin_afresh(other.id, version_id)
    session.slides_changed()
