"""All that decides a segmentation besides the weights."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from dubito.errors import DubitoError
from dubito.images.channel_views import Marker, nuclear_view
from dubito.images.scaled import ScaledImage
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing


@dataclass(frozen=True)
class SegmenterConfig:
    architecture: Architecture
    preparation: Preprocessing
    class_ids: list[int]
    """The class of each output, background first."""
    passes: int
    seed: int
    given: bool = False
    """Whether it began as a model from outside the study."""
    temperature: float = 1
    forecast_shift: float = 0
    """What the study's checks add to the logit of the forecast quality."""
    nuclear_channel: str | None = None
    """Of fluorescence: a name, a number from 1, or `AUTO`. None reads the channels as stored."""
    markers: tuple[Marker, ...] = ()
    """The other channels that it reads, in the order of its inputs."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "SegmenterConfig":
        parts = {
            "architecture": Architecture(**stored["architecture"]),
            "preparation": Preprocessing(**stored["preparation"]),
            "markers": tuple(Marker(**marker) for marker in stored.get("markers", ())),
        }
        return cls(**{**stored, **parts})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    def with_nuclear_channel(self, choice: str | None) -> "SegmenterConfig":
        if choice is None and self.markers:
            raise DubitoError(
                "The model has learned its classes from a nuclear channel and markers, and cannot "
                "read the channels as they are stored. Choose a channel."
            )
        return replace(self, nuclear_channel=choice)

    def view(self, image: ScaledImage) -> ScaledImage:
        """The image with the channels that the network reads."""
        return nuclear_view(image, self.nuclear_channel, self.markers)

    def outputs_for(self, class_ids: list[int]) -> list[int | None]:
        """The output that stands for each of these classes, if one does."""
        return [self.class_ids.index(k) if k in self.class_ids else None for k in class_ids]


def level_of(image: ScaledImage, preparation: Preprocessing) -> tuple[float, float]:
    keeps = preparation.keep_colours and image.statistics().stained
    return STAIN_LEVEL if keeps else image.normalisation()
