"""Unsubmitted findings, stored at each gesture. A submitted label keeps them, for undo."""

from dataclasses import dataclass, replace

from dubito.editing.findings import NO_FINDINGS_TEXT, FindingDraft, Findings, as_text, from_text
from dubito.editing.merges import merged_findings
from dubito.study.labels.stored_drafts import DraftKey, DraftState, DraftStore, StoredWork
from dubito.study.records import Item, LabelSubmission


@dataclass
class OpenFindings:
    item: Item
    work: StoredWork
    """What it was opened from."""
    draft: FindingDraft
    version_id: int | None = None
    """The version whose prediction the draft began as."""
    seconds: float = 0
    copied: Findings | None = None
    """Another item's label that was put into the draft. It is stored as the draft's proposal."""

    @property
    def label(self) -> Findings | None:
        """The label in force."""
        return self.findings_of(self.item.revision_id)

    def findings_of(self, revision_id: int | None) -> Findings | None:
        if (stored := self.work.labels.get(revision_id or 0)) is None:
            return None
        return merged_findings(from_text(stored.findings or NO_FINDINGS_TEXT), self.work.merges)


class FindingDrafts:
    def __init__(self, store: DraftStore) -> None:
        self._store = store

    def open(self, item: Item) -> OpenFindings:
        work = self._store.read(DraftKey.of(item))
        if (left := work.draft) is None or not (
            left.is_begun or left.amends_id == item.revision_id
        ):
            return OpenFindings(item, work, FindingDraft())
        states = [merged_findings(from_text(state), work.merges) for state in left.findings or ()]
        draft = FindingDraft(states, left.applied, left.anchor)
        copied = None if left.proposal is None else from_text(left.proposal.decode())
        return OpenFindings(item, work, draft, left.version_id, left.seconds, copied)

    def save(self, opened: OpenFindings) -> None:
        self._store.write(DraftKey.of(opened.item), _state(opened))

    def submit(self, opened: OpenFindings, answer: LabelSubmission) -> None:
        draft = replace(opened.draft, anchor=opened.draft.applied)
        has_history = opened.draft.current == answer.marks
        kept = _state(replace(opened, draft=draft, seconds=0)) if has_history else None
        self._store.submit(DraftKey.of(opened.item), answer, kept, opened.work.newest_id)


def _state(opened: OpenFindings) -> DraftState:
    return DraftState(
        amends_id=opened.item.revision_id,
        version_id=opened.version_id,
        applied=opened.draft.applied,
        anchor=opened.draft.anchor,
        is_begun=opened.draft.current is not None,
        seconds=opened.seconds,
        findings=[as_text(state) for state in opened.draft.states],
        proposal=None if opened.copied is None else as_text(opened.copied).encode(),
    )
