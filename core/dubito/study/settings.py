"""What is chosen when a study is made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from dubito.errors import DubitoError
from dubito.study import task_spec
from dubito.text import folded

MAX_CLASSES = 1000
MAX_NAME_LENGTH = 100
MAX_ENSEMBLE = 10
COARSEST_MICROSCOPY_MPP = 50
NUCLEI_PRESET = "nuclei"
IHC_PRESET = "ihc-nuclei"

# Each is the farthest from those before it, and from haematoxylin and DAB, for every kind of
# colour blindness.
_COLOURS = ("#00d9a3", "#ff4757", "#ffff00", "#ff9933", "#9933ff", "#ccff99", "#ff66cc", "#cc6600")


class TaskKind(StrEnum):
    SEGMENT = "segment"
    CLASSIFY = "classify"
    MULTILABEL = "multilabel"

    @property
    def spec(self) -> task_spec.TaskSpec:
        return _TASK_SPECS[self]


_TASK_SPECS = {
    TaskKind.SEGMENT: task_spec.SEGMENT,
    TaskKind.CLASSIFY: task_spec.CLASSIFY,
    TaskKind.MULTILABEL: task_spec.MULTILABEL,
}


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
    model_size: str | None = None
    """The name of a trunk."""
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
    scales_by_nuclei: bool = False
    """Whether an image with no credible scale is resized by the size of its nuclei."""
    staining: bool = False
    """Whether findings are asked for with their intensity, quantity and location."""
    asks_for_checks: bool = True
    """Whether the Label queue mixes in random checks, which are answered blind."""
    synthetic_images: int = 0
    """How many of its first images a program made, which is said wherever they show."""

    @property
    def spec(self) -> task_spec.TaskSpec:
        """How this study's task differs from the others."""
        return _TASK_SPECS[self.task]

    @property
    def goes_by_nuclei(self) -> bool:
        """Studies and models of format 2 lack the setting, and did so with one preset only."""
        return self.scales_by_nuclei or self.preset == IHC_PRESET

    @property
    def is_of_nuclei(self) -> bool:
        return self.goes_by_nuclei or self.preset == NUCLEI_PRESET

    @property
    def exclusive(self) -> bool:
        return self.spec.exclusive

    @property
    def metric(self) -> str:
        return self.spec.metric

    def __post_init__(self) -> None:
        if self.ensemble is not None and not 1 <= self.ensemble <= MAX_ENSEMBLE:
            raise DubitoError(f"An ensemble has 1 to {MAX_ENSEMBLE} networks.")
        if not self.spec.has_outlines and self.strategy == Strategy.DISTANCE:
            raise DubitoError("The strategy “distance” needs outlines. Choose another.")
        if self.spec.has_backbone and self.model_size is not None:
            raise DubitoError("A model size is for segmentation. Choose a backbone instead.")
        if self.staining and not self.spec.allows_staining:
            raise DubitoError("Only the findings of a multilabel study carry staining.")
        if self.working_mpp is not None and not 0 < self.working_mpp <= COARSEST_MICROSCOPY_MPP:
            raise DubitoError(
                f"A working scale is above 0 and at most {COARSEST_MICROSCOPY_MPP} µm."
            )


def checked_class_names(names: Sequence[str], task: TaskKind = TaskKind.SEGMENT) -> list[str]:
    """The names without blanks. For `segment`, a leading "background" is implied and dropped."""
    tidy = [" ".join(name.split()) for name in names if name.strip()]
    spec = _TASK_SPECS[task]
    seen = set(spec.implied_classes)
    if tidy and tidy[0].casefold() in seen:
        del tidy[0]
    if len(tidy) < spec.min_classes:
        raise DubitoError(spec.too_few_classes)
    if len(tidy) > MAX_CLASSES:
        raise DubitoError(f"A study has at most {MAX_CLASSES:,} classes.")
    for name in tidy:
        if len(name) > MAX_NAME_LENGTH:
            raise DubitoError(f"A class name has at most {MAX_NAME_LENGTH} characters.")
        if spec.labels_from_tables and ("|" in name or folded(name) == "unsure"):
            raise DubitoError(
                "In tables “|” parts findings and “unsure” is an answer. Use another name."
            )
        if folded(name) in seen:
            raise DubitoError(f"There is already a class called “{name}”.")
        seen.add(folded(name))
    return tidy


def class_colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]
