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

# No dark blue or brown, which are haematoxylin's and DAB's. Yellow is late, being the heatmap's.
_COLOURS = ("#00d9a3", "#ff4757", "#56d4ff", "#ff7ac8", "#a6e22e", "#b79cff", "#ff8a3d", "#f0e442")


class TaskKind(StrEnum):
    SEGMENT = "segment"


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

    def __post_init__(self) -> None:
        if self.ensemble is not None and not 1 <= self.ensemble <= MAX_ENSEMBLE:
            raise DubitoError(f"An ensemble has 1 to {MAX_ENSEMBLE} networks.")
        if self.working_mpp is not None and not 0 < self.working_mpp <= COARSEST_MICROSCOPY_MPP:
            raise DubitoError(
                f"A working scale is above 0 and at most {COARSEST_MICROSCOPY_MPP} µm."
            )


def checked_class_names(names: Sequence[str]) -> list[str]:
    """The names without blanks. A leading "background" is dropped, since it is implied."""
    tidy = [" ".join(name.split()) for name in names if name.strip()]
    if tidy and tidy[0].casefold() == "background":
        del tidy[0]
    if not tidy:
        raise DubitoError("Name at least one class besides background, such as “nucleus”.")
    if len(tidy) > MAX_CLASSES:
        raise DubitoError(f"A study has at most {MAX_CLASSES:,} classes.")
    seen = {"background"}
    for name in tidy:
        if len(name) > MAX_NAME_LENGTH:
            raise DubitoError(f"A class name has at most {MAX_NAME_LENGTH} characters.")
        if folded(name) in seen:
            raise DubitoError(f"There is already a class called “{name}”.")
        seen.add(folded(name))
    return tidy


def class_colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]
