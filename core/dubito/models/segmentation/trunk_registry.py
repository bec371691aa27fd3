"""The trunks that a segmentation network can have."""

from dataclasses import dataclass
from enum import StrEnum

from dubito.errors import DubitoError


class ModelSize(StrEnum):
    """The name of a trunk, as it is stored in studies and model files."""

    COMPACT = "compact"
    THESIS = "thesis"


@dataclass(frozen=True, kw_only=True)
class TrunkSpec:
    builder: str
    """The "module:name" that makes it from a number of channels. It is imported on first use."""
    features: int
    """How many it gives for each pixel."""
    head_width: int
    """Hidden units of the head on top of it. The quick fit's `WIDTH` must have room for them."""
    stride: int
    """Input sides, and the corners of tiles, must be multiples of this."""
    reach: int
    """No input pixel farther away than this changes an output pixel."""
    batch: int
    tile: int
    """These two are for a device whose free memory is not known, such as a processor."""


TRUNKS: dict[str, TrunkSpec] = {
    ModelSize.COMPACT: TrunkSpec(
        builder="dubito.models.segmentation.trunks:CompactTrunk",
        features=8,
        head_width=12,
        stride=16,
        reach=96,
        batch=4,
        tile=704,
    ),
    ModelSize.THESIS: TrunkSpec(
        builder="dubito.models.segmentation.trunks:ThesisTrunk",
        features=24,
        head_width=16,
        stride=16,
        reach=112,
        batch=2,
        tile=256,
    ),
}


def trunk_named(name: str) -> TrunkSpec:
    if name not in TRUNKS:
        raise DubitoError(f"There is no model size “{name}”. The sizes are {', '.join(TRUNKS)}.")
    return TRUNKS[name]
