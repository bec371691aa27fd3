"""The rules by which a model's mask becomes objects."""

from dataclasses import dataclass

CORE_SHARE = 0.4


@dataclass(frozen=True)
class Parting:
    smallest: int
    """In pixels. A smaller part of the mask is no object, unless it has a core."""
    core_below: float = 0.5
    """An object's core is where the boundary output is lower than this."""
    min_confidence: float = 0
    """The least mean probability, over an object's pixels, that they are not background."""

    @property
    def smallest_core(self) -> float:
        return CORE_SHARE * self.smallest
