"""The shape of a network. Importing this module does not import torch."""

from dataclasses import dataclass

WIDTHS = {"compact": (8, 16, 32, 48, 64), "thesis": (24, 48, 96, 192, 384)}
DROP_RATES = (0.3, 0.2, 0.4, 0.5)
"""Of an ensemble's members, in turn."""
HEAD_WIDTHS = {"compact": 12, "thesis": 16}


@dataclass(frozen=True)
class Architecture:
    size: str
    channels: int
    classes: int
    """Outputs, background included."""
    networks: int = 1

    @property
    def stride(self) -> int:
        """Input sides, and the corners of tiles, must be multiples of this."""
        return 2 ** (len(WIDTHS[self.size]) - 1)

    @property
    def reach(self) -> int:
        """No input pixel farther away than this changes an output pixel."""
        return (6 if self.size == "compact" else 7) * self.stride
