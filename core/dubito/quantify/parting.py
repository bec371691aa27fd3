"""The rules by which a model's mask becomes objects."""

from dataclasses import dataclass

CORE_SHARE = 0.4


@dataclass(frozen=True)
class Parting:
    smallest: int
    """In pixels. A smaller part of the mask is no object, unless it has a core."""
    core_below: float = 0.5
    """An object's core is where the boundary output is lower than this."""
    discounts_doubt: bool = False
    """Whether every object must be worth `smallest` sure pixels. One of probability p is worth
    2p − 1, so a small object must be sure, while a large, pale nucleus need not be."""

    @property
    def smallest_core(self) -> float:
        return CORE_SHARE * self.smallest
