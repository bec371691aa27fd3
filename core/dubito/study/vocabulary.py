"""The fixed words of a study. Their values are stored."""

from enum import StrEnum


class Split(StrEnum):
    TRAIN = "train"
    TUNE = "tune"
    AUDIT = "audit"


class Status(StrEnum):
    OPEN = "open"
    LABELLED = "labelled"
    SKIPPED = "skipped"
    UNUSABLE = "unusable"
    REFERRED = "referred"
    """With a question for a pathologist. Any label that it has stays in force."""


class Origin(StrEnum):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted"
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

    @property
    def of_checks(self) -> bool:
        return self in (View.CHECKS, View.RANDOM_CHECKS)

    @property
    def of_labels(self) -> bool:
        """Whether it lists labelled items, whatever status is asked for."""
        return self in (View.ACCEPTED, View.SUSPECTS, View.SECOND, View.DISPUTES)
