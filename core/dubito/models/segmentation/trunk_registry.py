"""The trunks that a segmentation network can have."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from dubito.errors import DubitoError

if TYPE_CHECKING:
    from dubito.models.segmentation.unet import UNet


class ModelSize(StrEnum):
    """The name of a trunk, as it is stored in studies and model files."""

    COMPACT = "compact"
    MEDIUM = "medium"
    THESIS = "thesis"


@dataclass(frozen=True, kw_only=True)
class TrunkSpec:
    build: Callable[[int], "UNet"]
    """Takes the number of input channels. Only this may import torch."""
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


def _compact(channels: int) -> "UNet":
    from dubito.models.segmentation.trunks import CompactTrunk

    return CompactTrunk(channels, widths=(8, 16, 32, 48, 64))


def _medium(channels: int) -> "UNet":
    from dubito.models.segmentation.trunks import CompactTrunk

    return CompactTrunk(channels, widths=(16, 32, 48, 80, 128))


def _thesis(channels: int) -> "UNet":
    from dubito.models.segmentation.trunks import ThesisTrunk

    return ThesisTrunk(channels, widths=(24, 48, 96, 192, 384))


TRUNKS: dict[str, TrunkSpec] = {
    ModelSize.COMPACT: TrunkSpec(
        build=_compact, features=8, head_width=12, stride=16, reach=96, batch=4, tile=1680
    ),
    ModelSize.MEDIUM: TrunkSpec(
        build=_medium, features=16, head_width=16, stride=16, reach=96, batch=4, tile=1680
    ),
    ModelSize.THESIS: TrunkSpec(
        build=_thesis, features=24, head_width=16, stride=16, reach=112, batch=2, tile=768
    ),
}


def trunk_named(name: str) -> TrunkSpec:
    if name not in TRUNKS:
        raise DubitoError(f"There is no model size “{name}”. The sizes are {', '.join(TRUNKS)}.")
    return TRUNKS[name]
