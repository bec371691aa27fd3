"""Unsubmitted masks, stored gesture by gesture. A submitted one keeps its last ones, for undo."""

from dataclasses import dataclass, field

import numpy as np

from dubito.editing.draft import Draft, Patch, Proposal
from dubito.editing.merges import merged_raster
from dubito.editing.raster import blank, pack, resized, unpack
from dubito.quantify.objects import fresh_id
from dubito.study.labels.stored_drafts import (
    DraftKey,
    DraftState,
    DraftStore,
    StoredLabel,
    StoredWork,
    checksum,
)
from dubito.study.records import Item, LabelSubmission


@dataclass
class OpenDraft:
    """An item's draft, and how much of it the store holds."""

    item: Item
    draft: Draft
    work: StoredWork
    """What it was opened from."""
    seconds: float = 0
    stored_patches: list[Patch] = field(default_factory=list)
    stored_proposal: Proposal | None = None


class Drafts:
    def __init__(self, store: DraftStore) -> None:
        self._store = store

    def open(self, item: Item) -> OpenDraft:
        """The item's draft as it was left, or a new one that starts from its label."""
        work = self._store.read(DraftKey.of(item))
        left, label = work.draft, work.labels.get(item.revision_id or 0)
        is_current = left and (left.amends_id, left.merges) == (item.revision_id, work.merges)
        if left is None or left.shape is None or not (is_current or left.is_begun):
            return OpenDraft(item, _start(label, item.working.shape, work.merges), work)
        draft = _start(work.labels.get(left.amends_id or 0), left.shape, left.merges)
        start = draft.strokes.copy(), draft.ids.copy()
        draft.resume(left.patches[:], left.applied, left.anchor, left.dropped[:])
        if not is_current:
            onto = _start(label, item.working.shape, work.merges)
            return OpenDraft(item, _carried(draft, *start, onto, work.merges), work, left.seconds)
        if left.proposal is not None:
            draft.proposal = Proposal(left.version_id, unpack(left.proposal))
        return OpenDraft(item, draft, work, left.seconds, draft.patches[:], draft.proposal)

    def save(self, opened: OpenDraft) -> None:
        """Write what the store lacks. After a failure, a later call makes up for it."""
        self._store.write(DraftKey.of(opened.item), _change(opened))
        opened.stored_patches = opened.draft.patches[:]
        opened.stored_proposal = opened.draft.proposal

    def submit(self, opened: OpenDraft, answer: LabelSubmission) -> None:
        label = Draft(np.asarray(answer.marks), ids=answer.objects)
        label.patches = opened.draft.history_of(label)
        label.applied = label.anchor = len(label.patches)
        kept = _change(OpenDraft(opened.item, label, opened.work)) if label.patches else None
        self._store.submit(DraftKey.of(opened.item), answer, kept, opened.work.newest_id)


def _start(label: StoredLabel | None, shape: tuple[int, int], merges: dict[int, int]) -> Draft:
    if label is None:
        return Draft(blank(shape))
    return Draft(np.asarray(label.marks(merges)), ids=label.object_ids())


def _carried(
    old: Draft, start: np.ndarray, ids: np.ndarray, onto: Draft, merges: dict[int, int]
) -> Draft:
    """The label or the classes changed under the strokes, which become one gesture on top."""
    own_ids = np.where((old.ids != ids) & (old.ids > 0), old.ids + fresh_id(onto.ids), 0)
    changed = (old.strokes != start) | (old.ids != ids)
    strokes, painted, own_ids = (
        resized(a, onto.strokes.shape) for a in (old.strokes, changed, own_ids)
    )
    strokes = merged_raster(strokes, merges)
    onto.paint(onto.bounds, painted, strokes, own_ids if old.has_ids else None)
    onto.end_gesture()
    return onto


def _change(opened: OpenDraft) -> DraftState:
    draft, proposal, same = opened.draft, opened.draft.proposal, 0
    for stored, current in zip(opened.stored_patches, draft.patches, strict=False):
        if stored is not current:
            break
        same += 1
    keeps_proposal = proposal is opened.stored_proposal and bool(opened.stored_patches)
    return DraftState(
        amends_id=opened.item.revision_id,
        version_id=proposal.version_id if proposal else None,
        applied=draft.applied,
        anchor=draft.anchor,
        is_begun=draft.touched,
        seconds=opened.seconds,
        merges=opened.work.merges,
        shape=draft.bounds.shape,
        proposal=pack(proposal.mask) if proposal and not keeps_proposal else None,
        keeps_proposal=keeps_proposal,
        kept=same,
        kept_checksum=checksum(draft.patches[:same]),
        patches=draft.patches[same:],
        dropped=draft.dropped[:],
    )
