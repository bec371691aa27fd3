"""The shape of a network."""

from dataclasses import dataclass

from dubito.models.segmentation.trunk_registry import TrunkSpec, trunk_named

DROP_RATES = (0.3, 0.2, 0.4, 0.5)
"""Of an ensemble's members, in turn."""


@dataclass(frozen=True)
class Architecture:
    size: str
    channels: int
    classes: int
    """Outputs, background included."""
    networks: int = 1

    @property
    def trunk(self) -> TrunkSpec:
        return trunk_named(self.size)
