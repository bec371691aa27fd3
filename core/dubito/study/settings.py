"""What is chosen when a study is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from dubito.errors import DubitoError
from dubito.text import folded

MAX_CLASSES = 1000
MAX_NAME_LENGTH = 100
MAX_ENSEMBLE = 10
COARSEST_MICROSCOPY_MPP = 50
IHC_PRESET = "ihc-nuclei"

# Each is the farthest from those before it, and from haematoxylin and DAB, for every kind of
# colour blindness.
_COLOURS = ("#00d9a3", "#ff4757", "#ffff00", "#ff9933", "#9933ff", "#ccff99", "#ff66cc", "#cc6600")


class TaskKind(StrEnum):
    SEGMENT = "segment"
    CLASSIFY = "classify"
    MULTILABEL = "multilabel"


_METRICS = {TaskKind.SEGMENT: "Dice", TaskKind.CLASSIFY: "accuracy", TaskKind.MULTILABEL: "F1"}
_TOO_FEW = {
    TaskKind.SEGMENT: "Name at least one class besides background, such as “nucleus”.",
    TaskKind.CLASSIFY: "Name at least two classes, such as “normal, pneumonia”.",
    TaskKind.MULTILABEL: "Name at least one finding, such as “effusion”.",
}


class ModelSize(StrEnum):
    COMPACT = "compact"
    THESIS = "thesis"


class Strategy(StrEnum):
    """How the Label queue chooses."""

    COVERAGE = "coverage"
    DHC = "dhc"
    DISTANCE = "distance"
    BALD = "bald"
    ENTROPY = "entropy"
    RANDOM = "random"


@dataclass(frozen=True)
class Settings:
    task: TaskKind = TaskKind.SEGMENT
    model_size: ModelSize | None = None
    ensemble: int | None = None
    """None, for either, leaves it to the model that it starts from, else to the device."""
    strategy: Strategy = Strategy.COVERAGE
    preset: str | None = None
    preparation: dict[str, Any] = field(default_factory=dict)
    """What a preset or a given model has settled. The rest is chosen from the labels."""
    passes: int = 10
    seed: int = 0
    whole_up_to: int = 2048
    """An image with a longer side than this is cut into fields."""
    field_side: int = 512
    working_mpp: float | None = None
    """Micrometres per working pixel. None leaves it to the first calibrated microscopy image."""
    staining: bool = False
    """Whether findings are asked for with their intensity and location."""

    synthetic_images: int = 0
    """How many of its first images a program made, which is said wherever they show."""

    @property
    def whole_images(self) -> bool:
        """Whether a label speaks of a whole image, and not of its pixels."""
        return self.task != TaskKind.SEGMENT

    @property
    def exclusive(self) -> bool:
        """Whether an item has exactly one class."""
        return self.task == TaskKind.CLASSIFY

    @property
    def metric(self) -> str:
        """The name of the figure that is shown for a model."""
        return _METRICS[self.task]

    def __post_init__(self) -> None:
        if self.ensemble is not None and not 1 <= self.ensemble <= MAX_ENSEMBLE:
            raise DubitoError(f"An ensemble has 1 to {MAX_ENSEMBLE} networks.")
        if self.whole_images and self.strategy == Strategy.DISTANCE:
            raise DubitoError("The strategy “distance” needs outlines. Choose another.")
        if self.whole_images and self.model_size is not None:
            raise DubitoError("A model size is for segmentation. Choose a backbone instead.")
        if self.staining and self.task != TaskKind.MULTILABEL:
            raise DubitoError("Only the findings of a multilabel study carry staining.")
        if self.working_mpp is not None and not 0 < self.working_mpp <= COARSEST_MICROSCOPY_MPP:
            raise DubitoError(
                f"A working scale is above 0 and at most {COARSEST_MICROSCOPY_MPP} µm."
            )


def checked_class_names(names: Sequence[str], task: TaskKind = TaskKind.SEGMENT) -> list[str]:
    """The names without blanks. For `segment`, a leading "background" is implied and dropped."""
    tidy = [" ".join(name.split()) for name in names if name.strip()]
    seen = {"background"} if task == TaskKind.SEGMENT else set()
    if tidy and tidy[0].casefold() in seen:
        del tidy[0]
    if len(tidy) < 1 + (task == TaskKind.CLASSIFY):
        raise DubitoError(_TOO_FEW[task])
    if len(tidy) > MAX_CLASSES:
        raise DubitoError(f"A study has at most {MAX_CLASSES:,} classes.")
    for name in tidy:
        if len(name) > MAX_NAME_LENGTH:
            raise DubitoError(f"A class name has at most {MAX_NAME_LENGTH} characters.")
        if task != TaskKind.SEGMENT and ("|" in name or folded(name) == "unsure"):
            raise DubitoError(
                "In tables “|” parts findings and “unsure” is an answer. Use another name."
            )
        if folded(name) in seen:
            raise DubitoError(f"There is already a class called “{name}”.")
        seen.add(folded(name))
    return tidy


def class_colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]
