"""What a laptop asks of the model and its loop, which are on the server."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.errors import DubitoError
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.scoring.graded_prediction import PredictionGrader, classes_by_stain
from dubito.service.session import Session
from dubito.service.team.visibility import seen_items
from dubito.service.training import require_seconds
from dubito.service.use_case import Access, use_case
from dubito.study.records import Version
from dubito.study.vocabulary import TeamRole

MAX_PREDICTED = 8
"""For one laptop at a time."""


@dataclass(frozen=True, kw_only=True)
class QuickFitBasis:
    weights: bytes | None
    nuclear_channel: str | None
    is_graded: bool
    """Whether the stain tells some classes apart, in place of the model."""


@use_case()
def want_predictions(session: Session, known: dict[int, int | None]) -> None:
    """By item in the order of need, the version of the prediction that the laptop has already."""
    wanted = seen_items(session, list(known)[:MAX_PREDICTED])
    allowed = {item.id: known[item.id] for item in wanted if not item.hides_model}
    session.loop_runner.audience.want(_viewer(session), allowed)


@use_case()
def want_fields(session: Session, item_ids: Sequence[int]) -> None:
    session.loop_runner.loop.predict_visible_fields(item_ids, _viewer(session))


@use_case(TeamRole.REVIEWER)
def want_counts(session: Session, item_ids: Sequence[int], are_visible: bool) -> None:
    session.loop_runner.loop.count(item_ids, are_visible, _viewer(session))


@use_case()
def versions_from(session: Session, first_id: int) -> list[Version]:
    return session.study.versions.all(first_id)


@use_case(access=Access.KEPT)
def is_version_kept(session: Session, version_id: int) -> bool:
    return session.study.versions.is_kept(version_id)


@use_case()
def quick_fit_basis(session: Session, version_id: int | None) -> QuickFitBasis:
    study = session.study
    if not session.settings.spec.has_outlines:
        raise DubitoError("Only a study of outlines has a quick fit.")
    return QuickFitBasis(
        weights=None if version_id is None else study.versions.weights(version_id),
        nuclear_channel=study.nuclear_channel,
        is_graded=bool(classes_by_stain(study)),
    )


@use_case()
def graded_preview(
    session: Session, item_id: int, version_id: int, preview: MaskPrediction, strokes: np.ndarray
) -> MaskPrediction:
    """A quick fit's nuclei, graded by their stain."""
    for item in seen_items(session, [item_id]):
        if not item.hides_model:
            return PredictionGrader(session.study).of_item(item, version_id, preview, strokes)
    return preview


@use_case(TeamRole.OWNER, Access.CHANGE, "paused or resumed the learning")
def pause_learning(session: Session, is_paused: bool) -> None:
    session.runner.set_paused(is_paused)


@use_case(TeamRole.OWNER, Access.CHANGE, "asked for more training")
def train_more(session: Session, seconds: float) -> None:
    require_seconds(seconds)
    session.runner.train_more(seconds)


@use_case(TeamRole.OWNER, Access.CHANGE, "went back to an earlier model version")
def roll_back(session: Session, version_id: int) -> None:
    if not session.study.versions.is_kept(version_id):
        raise DubitoError("That model version is no longer kept.")
    session.runner.loop.roll_back(version_id)


def _viewer(session: Session) -> int:
    return session.study.stored_drafts.member_id
