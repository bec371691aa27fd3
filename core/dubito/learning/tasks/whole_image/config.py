"""All that decides an image's findings besides the weights."""

from dataclasses import asdict, dataclass
from typing import Any

from dubito.models.classification.tta import SIDES
from dubito.study.options import Cost, Options, Training
from dubito.study.records import Item

_FEATURE_FORMAT = 2


@dataclass(frozen=True)
class FeatureConfig:
    """How an image becomes features."""

    backbone: str | None
    augment: bool
    tiles: int | None

    @classmethod
    def of(cls, options: Options) -> "FeatureConfig":
        return cls(options.backbone, options.augment, options.tiles)

    @property
    def views(self) -> int:
        return len(SIDES) if self.augment else 1

    @property
    def key_prefix(self) -> str:
        return f"{_FEATURE_FORMAT} {self.backbone} {self.augment} {self.tiles} "

    def key(self, item: Item) -> str:
        return self.key_of(item.image.file.fingerprint, item.frame, item.image.downsample)

    def key_of(self, fingerprint: str, frame: int, downsample: float) -> str:
        return f"{self.key_prefix}{fingerprint} {frame} {float(downsample)}"


@dataclass(frozen=True)
class TrainingObjective:
    """What a version was trained for."""

    training: Training
    costs: tuple[Cost, ...]
    ordered: bool

    @classmethod
    def of(cls, options: Options) -> "TrainingObjective":
        costs = options.costs if options.training.uses_costs else ()
        return cls(options.training, costs, options.ordered)


@dataclass(frozen=True)
class ClassifierConfig:
    exclusive: bool
    class_ids: list[int]
    sight: FeatureConfig
    aim: TrainingObjective
    features: int
    members: int
    passes: int
    seed: int
    examples: list[int]
    """For each class, how many of the labels that it learned from have it."""
    thresholds: list[float]
    """For each finding, by Matthews correlation. A choice of one class has no use for them."""
    temperature: float = 1
    least_possible: list[float] | float = 0
    """The probability from which each class is in the conformal set, or one for them all."""
    tuned_on: str = ""
    """A digest of the labels on which the backbone was fine-tuned, if it was."""
    tuned_for: int = 0
    """How many examples that took, with repeats."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "ClassifierConfig":
        aim = TrainingObjective.of(Options(**stored["aim"]))
        return cls(**{**stored, "sight": FeatureConfig(**stored["sight"]), "aim": aim})

    def stored(self) -> dict[str, Any]:
        return asdict(self)
