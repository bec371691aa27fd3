"""What an export did."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from dubito.images.nuclear_channel import NuclearChannel
from dubito.study.catalogue.scale_text import ScaleNotes
from dubito.study.records import Problem

MAX_LISTED = 100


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
    """What `predict_files` did.

    Attributes
    ----------
    images : int
        How many images the table holds.
    table : pathlib.Path or None
        The table of predictions. None if no image could be used, and then nothing is written.
    skipped : int
        How many files could not be used. ``skipped.csv`` lists them all.
    problems : list
        The ``path`` and ``reason`` of the first 100 of those.
    resumed : int
        How many of the images an earlier run, which was stopped, had begun or finished.
    """

    images: int = 0
    table: Path | None = None
    skipped: int = 0
    problems: list[Problem] = field(default_factory=list)
    resumed: int = 0
    channels: Counter[NuclearChannel] = field(default_factory=Counter)
    """In how many images each was taken for the nuclear one."""
    caveat: str = ""
    scales: ScaleNotes = field(default_factory=lambda: ScaleNotes(max_named=MAX_LISTED))
