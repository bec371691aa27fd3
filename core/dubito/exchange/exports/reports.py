"""What an export did."""

from collections import Counter
from dataclasses import dataclass, field

from dubito.images.nuclear_channel import NuclearChannel
from dubito.study.catalogue.scale_text import ScaleNotes
from dubito.study.records import Problem


@dataclass
class ExportReport:
    labels: int = 0
    by_model: int = 0
    """Of the labels, those that were accepted unseen."""
    disputed: int = 0
    """Of the labels, those that another rater disagrees with."""
    predictions: int = 0
    withheld: int = 0
    """Predictions that are left out, since their items are spot checks."""
    partial: int = 0
    """Labels in which some pixels are not labelled."""
    drafts: int = 0
    """Items with work that was never submitted, and so is not exported."""
    cases: int = 0
    unsigned: int = 0
    unread: int = 0
    uncounted: int = 0
    """Cases that are left out."""
    caveat: str = ""
    """About the model that made the predictions."""
    problems: list[Problem] = field(default_factory=list)


@dataclass
class PredictReport:
    images: int = 0
    channels: Counter[NuclearChannel] = field(default_factory=Counter)
    """In how many images each was taken for the nuclear one."""
    caveat: str = ""
    scales: ScaleNotes = field(default_factory=ScaleNotes)
    problems: list[Problem] = field(default_factory=list)
