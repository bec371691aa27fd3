"""Which items a change to many of them leaves alone, and why."""

from enum import Enum, auto

from dubito.service.overview.edits import Edit, Requeue
from dubito.service.overview.table import OverviewTable
from dubito.study.overview.item_standings import ItemStanding
from dubito.study.records import DISPUTED_BELOW
from dubito.study.vocabulary import ItemState, Status


class Spared(Enum):
    """Why an item was left as it is."""

    BLIND = auto()
    DRAFT = auto()
    GUARANTEE = auto()
    TEAM = auto()
    CHANGED = auto()
    DISPUTED = auto()
    UNUSABLE = auto()
    MEASURES = auto()
    NO_NEED = auto()


def why_taken(item: ItemStanding, is_relied_on: bool) -> Spared | None:
    """What keeps even an undo from an item."""
    if item.has_draft:
        return Spared.DRAFT
    if is_relied_on:
        return Spared.GUARANTEE
    return Spared.TEAM if item.is_with_team else None


def why_spared(
    item: ItemStanding | None, edit: Edit, table: OverviewTable, row: int, is_relied_on: bool
) -> Spared | None:
    if item is None:
        return Spared.CHANGED
    if item.hides_model or table.state[row] is ItemState.BLIND:
        return Spared.BLIND
    if reason := why_taken(item, is_relied_on):
        return reason
    if (item.revision_id or 0) != table.revision_ids[row]:
        return Spared.CHANGED
    if item.status is Status.UNUSABLE and edit is not Requeue.TO_DO:
        return Spared.UNUSABLE
    if edit is Requeue.SECOND_LOOK:
        return None
    if item.agreement is not None and item.agreement < DISPUTED_BELOW:
        return Spared.DISPUTED
    # Withdrawing the labels on which the model is wrong would raise its reported figures.
    return Spared.MEASURES if edit is Requeue.TO_DO and item.measures_model else None
