"""What is tested by spot checks, and what they prove of some answers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CutOffTest:
    """One fixed sequence of tests. It depends on no spot check."""

    sizes: list[int]
    """The cut-offs from strict to loose, as numbers of the surest items."""
    error: float
    """The share of the unchecked answers that may be wrong."""
    risk: float
    """That it passes although a limit is broken."""
    most_missed: list[int] = field(default_factory=list)
    """For each class, how many of those answers may overlook it. Empty for no such limit."""


@dataclass(frozen=True)
class Bound:
    """Of the items above one cut-off."""

    items: int
    checks: int
    errors: int
    most_wrong: int
    """Among those that were not checked."""
    misses: list[int] = field(default_factory=list)
    """For each class that has a limit, the checks in which it was overlooked."""
    most_missed: list[int] = field(default_factory=list)
    """The same among those that were not checked, at most."""

    @property
    def unchecked(self) -> int:
        return self.items - self.checks
