"""What spot checks prove of some items."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bound:
    """Of the items above one cut-off."""

    items: int
    checks: int
    errors: int
    most_wrong: int
    """Among those that were not checked."""

    @property
    def unchecked(self) -> int:
        return self.items - self.checks

    def holds(self, error: float) -> bool:
        return self.unchecked > 0 and self.most_wrong <= error * self.unchecked + 1e-9
