"""The whole image in hand: what is said of it so far, and the answer."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from time import monotonic

from dubito.editing.findings import (
    ABSENT,
    PRESENT,
    UNSURE,
    Finding,
    Findings,
    Intensity,
    Location,
    Presence,
    Quantity,
    by_model,
    by_people,
    with_present,
)
from dubito.errors import DubitoError
from dubito.learning.events import Predicted
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.service.labelling.answers import SessionDrafts
from dubito.service.labelling.editor import (
    JUST_APPEARED,
    CopiedLabel,
    Editor,
    began_as_model,
    has_settled,
)
from dubito.service.labelling.history import in_words
from dubito.service.labelling.listeners import Listeners
from dubito.service.session import Session
from dubito.study.labels.finding_drafts import FindingDrafts, OpenFindings
from dubito.study.records import Item


class WholeImageEditor(Editor):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gestured: Listeners[[]] = Listeners()
        self._class_ids = [study_class.id for study_class in session.classes]
        self._exclusive = session.settings.exclusive
        self._drafts = FindingDrafts(SessionDrafts(session))
        self.opened: OpenFindings | None = None
        self._predicted: Predicted[WholeImagePrediction] | None = None
        self._decided_at = -inf
        self._picked_id: int | None = None
        self._imported_findings: Findings = {}
        self._accepted: Findings = {}
        self.changed.connect(self._note_sight)

    @property
    def _in_hand(self) -> OpenFindings | None:
        return self.opened

    @property
    def touched(self) -> bool:
        return bool(self.opened and self.opened.draft.current is not None)

    @property
    def has_prediction(self) -> bool:
        return self._predicted is not None or self.imported is not None

    @property
    def prediction(self) -> WholeImagePrediction | None:
        """The one that may be shown."""
        if self.is_blind or self.imported or self._predicted is None:
            return None
        return self._predicted.prediction

    @property
    def own(self) -> Findings | None:
        """What a person has said: the draft, else the label."""
        said = (self.opened.draft.current or self.opened.label) if self.opened else None
        # A draft may outlive the model's answers that it began with.
        return said and {k: f for k, f in said.items() if not f.by_model or k in self._accepted}

    @property
    def answer(self) -> Findings:
        """What Enter would submit."""
        present = self.prediction.present if self.prediction else ()
        return (
            self.own
            or self._imported_findings
            or {**with_present(present, self._class_ids, self._exclusive), **self._accepted}
        )

    @property
    def accepted_ids(self) -> set[int]:
        """The findings that a guarantee has answered, and that nobody has overruled."""
        return set(by_model(self.answer))

    @property
    def picked_id(self) -> int:
        """The class whose map shows, and that "unsure" and staining apply to."""
        if self._picked_id is not None or (prediction := self.prediction) is None:
            return self._picked_id or self._class_ids[0]
        chances = dict(zip(self._class_ids, prediction.classes.probability, strict=True))
        likeliest = max(chances, key=lambda k: (k not in self._accepted, chances[k]))
        return prediction.present[0] if self._exclusive else likeliest

    def open(self, item: Item | None, ready: Predicted | None = None) -> None:
        self.require_saved()
        item = self._as_opened(item)
        self.opened = self._drafts.open(item) if item else None
        self._find_revision()
        imported_id = self.imported.id if self.imported else None
        self._imported_findings = (self.opened and self.opened.findings_of(imported_id)) or {}
        self._accepted = by_model(self.opened.label or {}) if self.opened else {}
        if item is not None and by_model(self._imported_findings):
            # The Label queue wants all of an item's findings, to learn from.
            if item.accepted_ids and item.query is None:
                self._accepted = self._imported_findings
            self.imported, self._imported_findings = None, {}
        self._predicted, self._picked_id = ready, None
        self._active_at = self._decided_at = monotonic()
        self.changed.emit()

    def show_prediction(self, predicted: Predicted) -> None:
        if self.item is not None and predicted.item_id == self.item.id:
            before, self._predicted = self.answer, predicted
            if self.answer != before:
                self._decided_at = monotonic()
            self.changed.emit()

    def pick(self, class_id: int) -> None:
        self._picked_id = class_id
        self.changed.emit()

    def pick_by(self, step: int) -> None:
        self.pick(
            self._class_ids[(self._class_ids.index(self.picked_id) + step) % len(self._class_ids)]
        )

    def toggle(self, class_id: int) -> None:
        was_present = self._finding(class_id).presence is Presence.PRESENT
        self._change(class_id, ABSENT if was_present else PRESENT)

    def mark(self, class_id: int, presence: Presence) -> None:
        finding = self._finding(class_id)
        own = (
            replace(finding, by_model=False) if finding.presence is presence else Finding(presence)
        )
        self._change(class_id, own)

    def set_intensity(self, intensity: Intensity | None) -> None:
        self._change(self.picked_id, replace(self._stained(), intensity=intensity))

    def next_intensity(self) -> None:
        order = [None, *Intensity, None]
        self.set_intensity(order[order.index(self._stained().intensity) + 1])

    def set_quantity(self, quantity: Quantity | None) -> None:
        self._change(self.picked_id, replace(self._stained(), quantity=quantity))

    def next_quantity(self) -> None:
        order = [None, *Quantity, None]
        self.set_quantity(order[order.index(self._stained().quantity) + 1])

    def toggle_location(self, location: Location) -> None:
        finding = self._stained()
        self._change(self.picked_id, replace(finding, locations=finding.locations ^ {location}))

    def undo(self) -> None:
        if self.opened is not None:
            self.opened.draft.undo()
            self._save()

    def redo(self) -> None:
        if self.opened is not None:
            self.opened.draft.redo()
            self._save()

    def choose(self, class_id: int | None, rater: str) -> bool:
        """Submit one class, or None for "not sure". False if it is the item's label already."""
        findings = {class_id: PRESENT} if class_id else dict.fromkeys(self._class_ids, UNSURE)
        return self._submit(findings, rater, None)

    def accept(self, rater: str, expects_prediction: bool = False) -> bool:
        """Submit `answer`. False if it is the item's label already."""
        if self.opened is None or self.is_anothers:
            return False
        self._require_answerable(self.opened.item, as_shown=True)
        if self.own is None and self.prediction is None and self.imported is None:
            if expects_prediction and not self.is_blind:
                raise DubitoError("The prediction is on its way. Wait for it, or answer yourself.")
            if self._exclusive:
                raise DubitoError("There is no prediction to accept. Press the key of a class.")
            if self.opened.item.check:
                raise DubitoError(
                    "No finding is marked in this check. If there is truly none, press {empty}."
                )
        if self.own is None and not has_settled(self._decided_at):
            raise DubitoError(
                JUST_APPEARED if self.prediction or self.imported else "Look at the image first."
            )
        version_id = self.opened.version_id if self.touched else self._underlying_version()
        return self._submit(self.answer, rater, version_id)

    def choose_none(self, rater: str) -> bool:
        """Submit every finding as absent."""
        kept = {k: f for k, f in by_model(self.answer).items() if f.presence is Presence.ABSENT}
        return self._submit({**dict.fromkeys(self._class_ids, ABSENT), **kept}, rater, None)

    def label_to_copy(self) -> CopiedLabel | None:
        if (opened := self.opened) is None:
            return self._submitted
        if not opened.label:
            return None
        return CopiedLabel(opened.label, None, opened.item.level0, self.revision)

    def _paste(self, label: CopiedLabel) -> None:
        if self.opened is not None and isinstance(label.marks, Mapping):
            if label.made is not None and began_as_model(label.made):
                self.opened.version_id = label.made.version_id
            elif not self.touched:  # Undo can bring back work that began on a prediction.
                self.opened.version_id = None
            self.opened.copied = by_people(label.marks)
            self.opened.draft.change(self.answer, self.opened.copied)
            self.gestured.emit()
            self._save()

    def _note_sight(self) -> None:
        if (opened := self.opened) is None:
            return
        if self.prediction is not None or (self.touched and opened.copied is not None):
            self._seen_ids.add(opened.item.id)

    def _underlying_version(self) -> int | None:
        """Whose prediction an untouched answer is, or began as."""
        if earlier := self.revision or self.imported:
            return earlier.version_id
        return self._predicted.version_id if self._predicted and self.prediction else None

    def _submit(self, findings: Findings, rater: str, version_id: int | None) -> bool:
        if (opened := self.opened) is None:
            return False
        self._require_answerable(opened.item, as_shown=False)
        if findings == opened.label and not (opened.item.awaits_confirmation or self.touched):
            return False
        answer = self._submission(
            opened,
            findings,
            rater,
            accepts_prediction=version_id is not None,
            version_id=version_id,
        )
        self.has_overruled |= by_model(findings) != self._accepted
        self._drafts.submit(opened, answer)
        self._submitted = CopiedLabel(findings, None, opened.item.level0, answer)
        if self.is_blind and not opened.item.is_blind and self._predicted is not None:
            present = self._predicted.prediction.present
            said = in_words(
                with_present(present, self._class_ids, self._exclusive), self._session.classes
            )
            self.blind_feedback = f"For the last item, the model said: “{said}”."
        self._close_item()
        return True

    def _finding(self, class_id: int) -> Finding:
        return self.answer.get(class_id, UNSURE)

    def _stained(self) -> Finding:
        return replace(self._finding(self.picked_id), presence=Presence.PRESENT, by_model=False)

    def _change(self, class_id: int, finding: Finding) -> None:
        self._picked_id = class_id
        is_locked = not self._session.writable or self.is_anothers
        if self.opened is None or is_locked or self.answer.get(class_id) == finding:
            self.changed.emit()
            return
        if not self.touched:
            self.opened.version_id, self.opened.copied = self._underlying_version(), None
        self.opened.draft.change(self.answer, {**self.answer, class_id: finding})
        self.gestured.emit()
        self._save()

    def _save(self) -> None:
        if (opened := self.opened) is not None:
            self._count_time(opened)
            self._store(lambda: self._drafts.save(opened))

    def _close_item(self) -> None:
        self.opened, self.unsaved = None, None
