"""Changing a selection of items in one step, and undoing that step."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dubito.editing.findings import Presence, having
from dubito.editing.raster import classes_in
from dubito.errors import DubitoError
from dubito.service.overview.answers import BriefAnswer
from dubito.service.overview.edits import Edit, NewMarks, Relabel, Requeue, SetFindings
from dubito.service.overview.sparing import Spared, why_spared, why_taken
from dubito.service.overview.table import OverviewTable
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.db.database import in_chunks
from dubito.study.overview.item_standings import ItemStanding
from dubito.study.records import LabelSubmission
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Status

MAX_UNDO_STEPS = 20
SECOND_LOOK = "Please take a second look."
_AT_ONCE, _MASKS_AT_ONCE = 250, 40
"""In one transaction. A longer one would keep the window from reading."""


@dataclass(kw_only=True)
class EditReport:
    changed_ids: list[int] = field(default_factory=list)
    spared: Counter[Spared] = field(default_factory=Counter)
    confirmed: int = 0
    """Of the changed items, those whose label holds the model's own answer, and never trains."""
    still_measuring: int = 0
    """Of the changed items, those whose earlier blind answer goes on measuring the model."""
    not_reached: int = 0
    """Because it was stopped, or failed."""
    failure: str = ""


@dataclass(frozen=True, slots=True)
class _Change:
    before: ItemStanding
    stamp_after: tuple[object, ...]
    is_relabelled: bool


class _Steps(list[dict[int, _Change]]):
    """Those that can be undone, latest last, for as long as the study is open."""


def can_undo(session: Session) -> bool:
    return bool(session.kept(_Steps))


def edit_selection(
    session: Session,
    table: OverviewTable,
    rows: Sequence[int],
    edit: Edit,
    rater: str,
    progress: Progress = unwatched,
) -> EditReport:
    """`table` is what the rater saw. If it is stopped or fails, what was done is still one step."""
    session.require_open(for_writing=True)
    study, step, report = session.study, dict[int, _Change](), EditReport()
    row_of = dict(zip(table.ids[rows].tolist(), rows, strict=True))

    def change(item_ids: Sequence[int]) -> Callable[[], None]:
        spared, due = Counter[Spared](), []
        standings = study.item_standings.of(item_ids)
        relied_on = study.guarantee_attempts.relied_on(item_ids)
        for item_id in item_ids:
            item, row = standings.get(item_id), row_of[item_id]
            reason = why_spared(item, edit, table, row, item_id in relied_on)
            if item is not None and reason is None:
                due.append(item)
            else:
                spared[reason or Spared.CHANGED] += 1
        if isinstance(edit, Requeue):
            _requeue(session, due, edit, rater)
        else:
            shown = {item.item_id: table.prediction[row_of[item.item_id]] for item in due}
            _relabel(session, due, edit, shown, rater)
        after = study.item_standings.of([item.item_id for item in due])
        pairs = [(k, now) for k in due if (now := after[k.item_id]).stamp != k.stamp]
        spared[Spared.NO_NEED] += len(due) - len(pairs)

        def stored() -> None:
            report.spared += spared
            for before, now in pairs:
                is_relabelled = now.current_id != before.current_id
                step[now.item_id] = _Change(before, now.stamp, is_relabelled)
                report.changed_ids.append(now.item_id)
                report.confirmed += is_relabelled and now.origin is Origin.BULK
                report.still_measuring += is_relabelled and now.measures_model

        return stored

    is_light = isinstance(edit, Requeue | SetFindings)
    try:
        _in_parts(
            session,
            list(row_of),
            _AT_ONCE if is_light else _MASKS_AT_ONCE,
            change,
            report,
            progress,
        )
    finally:
        if step:
            steps = session.kept(_Steps)
            steps[:] = [*steps, step][-MAX_UNDO_STEPS:]
    _announce(session, report, "changed many items in the overview")
    return report


def undo_edit(session: Session, rater: str, progress: Progress = unwatched) -> EditReport:
    """Take back the latest step, but for the items that anybody has changed or begun since.

    If it is stopped or fails, the rest of the step can still be undone.
    """
    study, steps, report = session.study, session.kept(_Steps), EditReport()
    if not steps:
        raise DubitoError("There is no change to undo.")
    *earlier, step = steps

    def undo(item_ids: Sequence[int]) -> Callable[[], None]:
        spared, due = Counter[Spared](), []
        standings = study.item_standings.of(item_ids)
        relied_on = study.guarantee_attempts.relied_on(item_ids)
        for item_id in item_ids:
            item = standings.get(item_id)
            if item is None or item.stamp != step[item_id].stamp_after:
                spared[Spared.CHANGED] += 1
            elif reason := why_taken(item, item_id in relied_on):
                spared[reason] += 1
            else:
                due.append(step[item_id])
        if due:
            relabelled = [change.before for change in due if change.is_relabelled]
            study.item_standings.put_back([change.before for change in due], relabelled, rater)
        after = study.item_standings.of([change.before.item_id for change in due])

        def stored() -> None:
            report.spared += spared
            report.changed_ids += after
            for item_id, now in after.items():
                _follow_undo(earlier, item_id, step[item_id].before.stamp, now.stamp)
            for item_id in item_ids:
                del step[item_id]

        return stored

    _in_parts(session, list(step), _AT_ONCE, undo, report, progress)
    if not step:
        steps.pop()
    _announce(session, report, "undid a change to many items")
    return report


def _follow_undo(
    steps: Sequence[dict[int, _Change]], item_id: int, old: object, new: tuple[object, ...]
) -> None:
    """To the step before it, an undone step is no later change."""
    for step in reversed(steps):
        if (change := step.get(item_id)) and change.stamp_after == old:
            step[item_id] = replace(change, stamp_after=new)


def _in_parts(
    session: Session,
    item_ids: Sequence[int],
    at_once: int,
    work: Callable[[Sequence[int]], Callable[[], None]],
    report: EditReport,
    progress: Progress,
) -> None:
    """Each part is checked and changed in one transaction. What `work` returns is called after."""
    study, report.not_reached = session.study, len(item_ids)
    for some in in_chunks(item_ids, at_once):
        if not progress(len(item_ids) - report.not_reached, len(item_ids)):
            return
        try:
            with session.changing, study.queues.refilling, study.database.all_or_nothing():
                stored = work(some)
        except DubitoError as error:
            report.failure = str(error)
            return
        stored()
        report.not_reached -= len(some)


def _announce(session: Session, report: EditReport, deed: str) -> None:
    if report.changed_ids:
        try:
            session.labels_changed(report.changed_ids)
            if session.member is not None:
                session.study.activity.add(session.member.name, deed)
        except DubitoError as error:  # The rater must still learn what was changed.
            report.failure = report.failure or str(error)


def _requeue(session: Session, due: Sequence[ItemStanding], how: Requeue, rater: str) -> None:
    study = session.study
    if how is Requeue.SECOND_LOOK:
        unasked = [item.item_id for item in due if item.status is not Status.REFERRED]
        study.notes.refer_all(unasked, rater, SECOND_LOOK)
        return
    study.labels.withdraw_all([item.item_id for item in due if item.revision_id], rater)
    for item in due:
        if item.revision_id is None and item.status is not Status.OPEN:
            study.notes.add(item.item_id, Status.OPEN, rater)


def _relabel(
    session: Session,
    due: Sequence[ItemStanding],
    edit: Relabel,
    predictions: Mapping[int, BriefAnswer],
    rater: str,
) -> None:
    """Once there is a model, every such label counts as given in sight of it."""
    study, labels = session.study, {}
    version_id = study.versions.standing().active_id
    for item in due:
        if (new := edit.applied(study, item)) is None:
            continue
        is_persons = item.origin is not None and item.origin not in UNREVIEWED
        is_free = not is_persons and item.status is not Status.REFERRED
        keeps_models = new.keeps_rest and item.origin in UNREVIEWED
        confirms = keeps_models or (is_free and _repeats(new, predictions[item.item_id]))
        labels[item.item_id] = LabelSubmission(
            new.marks,
            rater,
            Origin.BULK if confirms else Origin.RELABELLED,
            SelectionReason.REVIEW,
            version_id=version_id if confirms else None,
            prediction_shown=version_id is not None or item.origin in UNREVIEWED,
            objects=new.objects,
            amends=is_persons,
        )
    study.labels.import_many(labels)


def _repeats(new: NewMarks, prediction: BriefAnswer) -> bool:
    """Whether it says nothing that the model has not said."""
    if not prediction.is_given:
        return False
    if isinstance(new.marks, np.ndarray):
        return not (any(classes_in(new.marks)) or prediction.present)
    present, absent = having(new.marks, Presence.PRESENT), having(new.marks, Presence.ABSENT)
    is_sure = len(present) + len(absent) == len(new.marks)
    return (
        is_sure
        and set(present) <= set(prediction.present)
        and not set(absent) & set(prediction.present)
    )
