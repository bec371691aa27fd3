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


class Origin(StrEnum):
    DRAWN = "drawn"
    IMPORTED = "imported"
    ACCEPTED = "accepted"
    BULK = "bulk"
    """Accepted with many others at once. It neither trains nor measures a model."""


class Choice(StrEnum):
    """How an item came to be labelled."""

    FIRST = "first"
    """A train item drawn at random."""
    DOUBT = "doubt"
    COVERAGE = "coverage"
    """Like many items, and unlike those labelled."""
    RANDOM = "random"
    """A tune or audit item drawn at random."""
    REVIEW = "review"
    IMPORT = "import"


class Outcome(StrEnum):
    UNCHECKED = "not yet checked"
    PROMOTED = "promoted"
    REJECTED = "rejected"
    STARTER = "starter"
    FROM_FILE = "from a file"
