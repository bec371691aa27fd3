"""All that decides a segmentation besides the weights."""

from dataclasses import asdict, dataclass
from typing import Any

from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.preprocessing import Preprocessing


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

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "SegmenterConfig":
        parts = {
            "architecture": Architecture(**stored["architecture"]),
            "preparation": Preprocessing(**stored["preparation"]),
        }
        return cls(**{**stored, **parts})

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    def outputs_for(self, class_ids: list[int]) -> list[int | None]:
        """The output that stands for each of these classes, if one does."""
        return [self.class_ids.index(k) if k in self.class_ids else None for k in class_ids]
