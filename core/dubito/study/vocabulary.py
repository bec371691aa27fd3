"""The fixed words of a study. Their values are stored."""

from enum import StrEnum


class Split(StrEnum):
    TRAIN = "train"
    TUNE = "tune"
    AUDIT = "audit"


SET_NAMES = {Split.TRAIN: "teaching", Split.TUNE: "selection", Split.AUDIT: "test"}
"""What the window and the reports call each split, as in “the test set”."""


class Status(StrEnum):
    OPEN = "open"
    LABELLED = "labelled"
    SKIPPED = "skipped"
    UNUSABLE = "unusable"
    REFERRED = "referred"
    """With a question for a pathologist. Any label that it has stays in force."""


class ItemState(StrEnum):
    """As the overview lists an item. It follows from its status and its work, and is not stored."""

    TO_DO = "to do"
    LABELLED = "labelled"
    BEGUN = "begun"
    BLIND = "blind"
    """It waits for a check's answer or a second opinion."""
    QUESTION = "question"
    DISPUTED = "disputed"
    SENT_BACK = "sent back"
    SKIPPED = "skipped"
    UNUSABLE = "unusable"


class Origin(StrEnum):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted"
    RELABELLED = "relabelled"
    """Given to a selection of items in the overview. It trains, and is never a blind answer."""
    BULK = "bulk"
    """Confirmed with many others at once."""
    MODEL = "model"
    """Accepted unseen, under a guarantee."""
    PREDICTED = "predicted"
    """A model's answer that came in a file, and that no person has looked at."""


UNREVIEWED = Origin.BULK, Origin.MODEL, Origin.PREDICTED
"""These neither train nor measure a model."""


class SelectionReason(StrEnum):
    """How an item came to be labelled."""

    FIRST = "first"
    """A train item drawn at random."""
    DOUBT = "doubt"
    COVERAGE = "coverage"
    """So that the labels span the study's images."""
    NEW_KIND = "new kind"
    """It is unlike all that is labelled."""
    DOUBT_OF_KIND = "doubt of kind"
    """The model doubts it, and it stands for others."""
    DOUBT_OF_NEW_KIND = "doubt of new kind"
    RARE = "rare class"
    RANDOM = "random"
    """A tune or audit item drawn at random."""
    REVIEW = "review"
    SPOT_CHECK = "spot check"
    GUARANTEE = "guarantee"
    IMPORT = "import"
    SECOND_OPINION = "second opinion"
    SETTLED = "settled"
    """After raters disagreed."""


class Outcome(StrEnum):
    UNCHECKED = "not yet checked"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    STARTER = "starter"
    FROM_FILE = "from a file"


class View(StrEnum):
    """A part of the Review queue."""

    ALL = "all"
    CHECKS = "checks"
    RANDOM_CHECKS = "random-checks"
    LEFT = "left"
    """What no guarantee covers."""
    ACCEPTED = "accepted"
    """Under a guarantee."""
    SUSPECTS = "suspects"
    UNFAMILIAR = "unfamiliar"
    QUESTIONS = "questions"
    SECOND = "second-opinion"
    """What only others have labelled."""
    DISPUTES = "disagreements"
    TO_APPROVE = "to-approve"
    """What a team's members have labelled, and no reviewer has looked at."""
    SENT_BACK = "sent-back"

    @property
    def of_checks(self) -> bool:
        return self in (View.CHECKS, View.RANDOM_CHECKS)

    @property
    def of_labels(self) -> bool:
        """Whether it lists labelled items, whatever status is asked for."""
        of_reviews = self in (View.TO_APPROVE, View.SENT_BACK)
        return of_reviews or self in (View.ACCEPTED, View.SUSPECTS, View.SECOND, View.DISPUTES)


class TeamRole(StrEnum):
    """Each may do all that those before it may."""

    ANNOTATOR = "annotator"
    REVIEWER = "reviewer"
    OWNER = "owner"

    def includes(self, other: "TeamRole") -> bool:
        order = list(TeamRole)
        return order.index(self) >= order.index(other)


class MessageKind(StrEnum):
    QUESTION = "question"
    """About an item, or a referred case."""
    ANSWER = "answer"
    SENT_BACK = "sent back"
    STALE = "stale"
    """From Dubito itself: somebody else answered the item first."""
