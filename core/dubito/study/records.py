"""The immutable values that the store hands out. Any thread may hold them."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from dubito.editing.findings import Findings
from dubito.geometry import Rect
from dubito.images.identity import ImageFile
from dubito.images.info import ImageKind, Planes
from dubito.quantify.sizes import is_plausible
from dubito.study.catalogue.fields import FieldGrid
from dubito.study.vocabulary import (
    UNREVIEWED,
    MessageKind,
    Origin,
    Outcome,
    SelectionReason,
    Split,
    Status,
    TeamRole,
)

OOD_ABOVE = 1
"""An item whose OOD score, stored as `strangeness`, is higher is unfamiliar."""
OWN_SLOT = 0
"""Of the draft that becomes an item's label."""
AT_WORKSTATION = 0
"""In place of a member's id, for the drafts that are made at the study's own computer."""
DISPUTED_BELOW = 0.8
"""Two raters disagree on a mask below this Dice."""


@dataclass(frozen=True)
class StudyClass:
    id: int
    name: str
    colour: str


@dataclass(frozen=True)
class Problem:
    """A file that was left out, and why."""

    path: Path
    reason: str


@dataclass(frozen=True, kw_only=True)
class ImageScale:
    """How an image is resized for the model, and why."""

    downsample: float
    mpp: float | None = None
    """As stated or typed in, and never an estimate."""
    nuclear_diameter: float | None = None
    """In level-0 pixels, if nuclei were sought and enough were found."""
    rejected_mpp: float | None = None
    """What the file states, if that cannot be right."""

    @property
    def is_estimated(self) -> bool:
        return self.mpp is None and self.nuclear_diameter is not None

    @property
    def is_doubtful(self) -> bool:
        """Only a typed scale can be, since such a one in a file is rejected."""
        mpp, diameter = self.mpp, self.nuclear_diameter
        return mpp is not None and diameter is not None and not is_plausible(mpp, diameter)


@dataclass(frozen=True)
class StoredImage:
    id: int
    file: ImageFile
    kind: ImageKind
    bounds: Rect
    frames: int
    planes: Planes
    has_companions: bool
    """Whether other files beside it are part of it."""
    stack: str | None
    origin: tuple[int, int]
    mpp_x: float | None
    mpp_y: float | None
    downsample: float
    """Level-0 pixels for each pixel at the study's working scale."""
    grid: FieldGrid | None
    """None if each frame is one item."""
    folder_depth: int = 0
    nuclear_diameter: float | None = None
    rejected_mpp: float | None = None

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def scale(self) -> ImageScale:
        return ImageScale(
            downsample=self.downsample,
            mpp=(self.mpp_x * self.mpp_y) ** 0.5 if self.mpp_x and self.mpp_y else None,
            nuclear_diameter=self.nuclear_diameter,
            rejected_mpp=self.rejected_mpp,
        )

    @property
    def pixel_aspect(self) -> float:
        """A pixel's height over its width."""
        return self.mpp_y / self.mpp_x if self.mpp_x and self.mpp_y else 1

    @property
    def name(self) -> str:
        """Its path below the folder that was added."""
        return self.name_with(self.folder_depth)

    def name_with(self, folders: int) -> str:
        """Its file name, after so many of the folders above it."""
        return "/".join(self.path.parts[1:][-1 - folders :])


@dataclass(frozen=True)
class Check:
    """What a person is asked to answer out of sight of the model, and of the item's label."""

    number: int
    crop: Rect | None
    """At level 0. None if the whole item is checked."""
    answer_id: int | None = None
    """The revision that covers the crop, once it is drawn."""
    is_unusable: bool = False
    """Whether its latest answer says that the crop cannot be judged."""


Spot = tuple[float, float]
"""A point of an image, at level 0."""


@dataclass(frozen=True)
class Member:
    """Of the team that shares a study."""

    id: int
    name: str
    role: TeamRole
    is_revoked: bool = False

    @property
    def may_review(self) -> bool:
        return self.role.includes(TeamRole.REVIEWER)


@dataclass(frozen=True, kw_only=True)
class TeamMessage:
    """From one member to another, about an item or a case."""

    kind: MessageKind
    sender: str
    recipient: str | None
    """None if it is for any reviewer."""
    text: str
    item_id: int | None = None
    slide_id: int | None = None
    spot: Spot | None = None
    id: int = 0


@dataclass(frozen=True, kw_only=True)
class Review:
    """A reviewer's verdict on one revision. A label that is sent back does not train."""

    reviewer: str
    is_approved: bool
    note: str = ""
    spot: Spot | None = None
    created_at: datetime


@dataclass(frozen=True)
class Item:
    id: int
    image: StoredImage
    frame: int
    level0: Rect
    split: Split
    by_patient: bool
    status: Status
    revision_id: int | None
    origin: Origin | None
    rater: str | None
    """These two are its label's."""
    agreement: float | None
    """Of raters who labelled it each on their own, until that is settled."""
    comment: str
    """Of whoever last put it aside or asked about it."""
    second_rater: str | None
    """Who has begun, or is giving, a second opinion."""
    dhc: float | None
    scored_by: int | None
    """The model version behind `dhc`."""
    query: SelectionReason | None
    """Why the Label queue asks, or asked, for it."""
    has_draft: bool
    unfamiliar: bool
    is_spot_check: bool
    """Of an attempt that has not ended."""
    suspected: list[int] | None
    """If the model disputes its label: the classes that the model gives it."""
    is_second_opinion: bool = False
    """Whether it is being labelled afresh, out of sight of its label."""
    proposal_id: int | None = None
    """While it has no label: the revision of an imported answer that waits for a person.

    That is a prediction, or what owes something to a model and so cannot answer a check.
    """
    accepted_ids: tuple[int, ...] = ()
    """While it has no label: the findings that a guarantee has answered, so that nobody need."""
    hides_model: bool = False
    """Whether no list may give away the model's DHC or answer for it."""
    expected_quality: float | None = None
    object_count: int | None = None
    """These two are as in `ItemScore`."""
    check: Check | None = None
    """The random check or spot check as which it opens."""
    defers_check: bool = False
    """Whether its random check waits until the work that was begun on it is finished."""
    review: Review | None = None
    """Of its label."""
    message: TeamMessage | None = None
    """In a team: its open question, or else what waits there for the member who looks at it."""
    taken_by: str | None = None
    """In a team: another member who has it to label just now."""
    is_unsent: bool = False
    """On a laptop: whether its answer is still on its way to the server."""
    label_words: str | None = None
    """What its label says, in brief."""

    @property
    def is_sent_back(self) -> bool:
        return self.review is not None and not self.review.is_approved

    @property
    def crop(self) -> Rect | None:
        """The part that its check covers, at level 0. None if that is all, or it is no check."""
        return self.check.crop if self.check else None

    @property
    def current_id(self) -> int | None:
        """The revision that an export writes."""
        return self.revision_id or self.proposal_id

    @property
    def path(self) -> Path:
        return self.image.path

    @property
    def is_blind(self) -> bool:
        """Whether it is a check or a second opinion, also while its label is amended."""
        return self.is_spot_check or self.is_second_opinion or self.query is SelectionReason.RANDOM

    @property
    def choice(self) -> SelectionReason:
        """How it came to be answered now."""
        if self.is_second_opinion:
            return SelectionReason.SECOND_OPINION
        if self.is_spot_check and self.query is not SelectionReason.RANDOM:
            return SelectionReason.SPOT_CHECK
        return self.query or SelectionReason.REVIEW

    @property
    def is_disputed(self) -> bool:
        return self.agreement is not None and self.agreement < DISPUTED_BELOW

    @property
    def awaits_confirmation(self) -> bool:
        """Whether its label is in doubt, so that submitting it unchanged says something."""
        in_doubt = self.suspected is not None or self.is_disputed or self.is_sent_back
        return in_doubt or self.status is Status.REFERRED or self.origin in UNREVIEWED

    @property
    def draft_owner(self) -> str | None:
        """A second opinion's draft is its rater's alone. Any other is everyone's."""
        return self.second_rater if self.is_second_opinion else None

    @property
    def draft_slot(self) -> int:
        """Each crop that is checked has a draft of its own, beside the item's."""
        return self.check.number + 1 if self.check and self.check.crop else OWN_SLOT

    @property
    def is_held(self) -> bool:
        """By another rater's unfinished second opinion, which takes the item's own draft."""
        return self.second_rater is not None and not self.is_second_opinion

    def for_second_opinion(self, rater: str, own_id: int | None = None) -> "Item":
        """`own_id` is the opinion that the rater gave before, which then stands as its label."""
        hidden = "origin", "rater", "agreement", "suspected", "review", "label_words"
        unknown: dict[str, Any] = dict.fromkeys(hidden)
        return replace(
            self,
            status=Status.OPEN,
            revision_id=own_id,
            second_rater=rater,
            is_second_opinion=True,
            hides_model=True,
            check=None,
            defers_check=False,
            **unknown,
        )

    def as_check(self) -> "Item":
        """As its check shows it, if it has one: with no label but the check's own answer."""
        if self.check is None:
            return self
        unknown: dict[str, Any] = dict.fromkeys(
            ("origin", "rater", "agreement", "suspected", "proposal_id", "review", "label_words")
        )
        keeps_status = self.is_spot_check or self.status is Status.REFERRED
        status = self.status if keeps_status else Status.OPEN
        if self.check.is_unusable:
            status = Status.UNUSABLE
        return replace(
            self,
            status=Status.LABELLED if self.check.answer_id else status,
            revision_id=self.check.answer_id,
            query=self.query if self.is_spot_check else SelectionReason.RANDOM,
            hides_model=True,
            **unknown,
        )

    def blinded(self) -> "Item":
        """As lists show it: less what the model says of it, where that must stay hidden."""
        if not self.hides_model:
            return self
        hidden = "dhc", "expected_quality", "object_count", "suspected"
        unknown: dict[str, Any] = dict.fromkeys(hidden)
        return replace(self, unfamiliar=False, accepted_ids=(), **unknown)

    @property
    def working(self) -> Rect:
        """Its place in the image at the study's working scale."""
        return self.level0.reduced(self.image.downsample)

    @property
    def name(self) -> str:
        return self.image.name + self.part

    @property
    def part(self) -> str:
        """What its name adds to its image's."""
        frame = f" · slice {self.frame + 1}" if self.image.frames > 1 else ""
        field = f" · {self.image.grid.number(self.level0)}" if self.image.grid else ""
        return frame + field


@dataclass(frozen=True)
class LabelSubmission:
    """A label as it is submitted."""

    marks: np.ndarray | Findings
    """A raster has int16 class ids, negative where not labelled, in pixels of any size."""
    rater: str
    origin: Origin
    choice: SelectionReason
    version_id: int | None = None
    """The version whose prediction was accepted."""
    prediction_shown: bool = False
    seconds: float = 0
    objects: np.ndarray | None = None
    """Object ids, where the source told objects apart."""
    amends: bool = False
    """Whether it was made in sight of a person's label."""
    restores_id: int | None = None
    created_at: datetime | None = None
    """When it was made, if it comes from a file that says so."""
    check_number: int | None = None
    """Set if it answers only that check of the item, and is to stand beside its label."""


@dataclass(frozen=True)
class Revision:
    """A stored label, less its marks."""

    id: int
    item_id: int
    rater: str
    origin: Origin
    choice: SelectionReason
    version_id: int | None
    prediction_shown: bool
    seconds: float
    complete: bool
    """False if only strokes were submitted."""
    is_opinion: bool
    """Whether it is its rater's latest own view of the item."""
    restores_id: int | None
    is_withdrawal: bool
    created_at: datetime


@dataclass(frozen=True)
class ItemScore:
    dhc: float
    query_score: float
    """Higher for items that should teach the model more."""
    class_probabilities: list[float]
    thumbnail: bytes | None = None
    """A field's maps in small, for the view of its whole image."""
    strangeness: float | None = None
    """Above 1 for an unfamiliar image. None if the model has too few images to go by."""
    expected_quality: float | None = None
    """Of a mask: the forecast object F1, or Dice where objects are not parted."""
    object_count: int | None = None
    """Of a mask whose objects are parted."""
    shown_ids: list[int] | None = None
    """Of a mask: the classes that it shows anywhere."""

    @property
    def unfamiliar(self) -> bool:
        return (self.strangeness or 0) > OOD_ABOVE


@dataclass(frozen=True)
class RoundMetrics:
    """What a round measured."""

    labels: int
    """Labelled items and checked crops in all splits when the round began."""
    train_seconds: float
    tune_count: int = 0
    tune_gain: float | None = None
    """Mean paired difference from the version that was in use."""
    audit_count: int = 0
    audit_mean: float | None = None
    audit_error: float | None = None
    audit_accepted: int = 0
    """Of the audit labels, those that were corrected from a prediction. Release 0.1.0 took such."""
    audit_before_objects: bool = False
    """Release 0.1.0 measured a round's masks before each object was given one class."""
    recalibrated_on: list[int] = field(default_factory=list)
    """The revisions of the checks by which its forecast of quality was last corrected."""
    audit_unusable: int = 0
    """Checks that could not be answered, and so are not among `audit_count`."""
    minutes: float = 0
    """That people had spent on labelling."""
    steps_due: int | None = None
    """The training steps that its labels still have use for, if the task counts them."""
    trained_on: str = ""
    """A digest of what it had to learn from, where `steps_due` is counted."""
    provisional_labels: int = 0
    """If it was made before all the labelled images were read: how many labels it was given."""


@dataclass(frozen=True)
class Version:
    id: int
    config: dict[str, Any]
    """All that the task needs, besides the weights, to repeat this version's predictions."""
    outcome: Outcome
    figures: RoundMetrics
    created_at: datetime
