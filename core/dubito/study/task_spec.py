"""How the tasks differ, as plain data. A study's own is `study.settings.spec`.

What a task does is in `dubito.learning.tasks.registry`.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto


class LabelKind(Enum):
    """What a label and a prediction are made of.

    Where each kind needs its own class, function or wording, such as a workspace, an exporter or
    an evaluation, keep them in a dict with this as the key.
    """

    MASK = auto()
    """A class for each pixel."""
    FINDINGS = auto()
    """Classes that are said of a whole image."""


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    label_kind: LabelKind
    metric: str
    """The name of the figure that is shown for a model."""
    balanced_metric: str
    """The name of its counterpart in which every class counts alike."""
    agreement_measure: str
    """The name of the figure that says how well two raters agree."""
    default_export: str
    """The value of the `ExportFormat` that is written when none is named."""
    labels_from_tables: bool
    """Labels are imported from tables or a folder for each class, not from masks or outlines."""
    has_outlines: bool
    """Labels are drawn on the image, so there are tools, overlays and maps of uncertainty.

    Without outlines, a label or a prediction is shown in words.
    """
    has_cases: bool
    """Its images can be scored and signed as cases, in the scoring view."""
    has_backbone: bool
    """Its model is a head on a pretrained backbone, and has `Options` such as costs and tiles.

    Any other model is a trunk of some `ModelSize`, which has a preprocessing of its own.
    """
    cuts_into_fields: bool
    """A large image becomes many items."""
    guarantee_needs_dice: bool
    """A guarantee must be told the least Dice at which an answer counts as right."""
    exclusive: bool = False
    """An item has exactly one class."""
    allows_staining: bool = False
    """A finding may carry an intensity, a quantity and a location."""
    implied_classes: tuple[str, ...] = ()
    """What every study has without naming it."""
    min_classes: int = 1
    too_few_classes: str
    """The refusal of a study with fewer than `min_classes`."""


SEGMENT = TaskSpec(
    label_kind=LabelKind.MASK,
    metric="Dice",
    balanced_metric="Dice by class",
    agreement_measure="Dice",
    default_export="masks",
    labels_from_tables=False,
    has_outlines=True,
    has_cases=True,
    has_backbone=False,
    cuts_into_fields=True,
    guarantee_needs_dice=True,
    implied_classes=("background",),
    too_few_classes="Name at least one class besides background, such as “nucleus”.",
)
CLASSIFY = TaskSpec(
    label_kind=LabelKind.FINDINGS,
    metric="accuracy",
    balanced_metric="balanced accuracy",
    agreement_measure="kappa",
    default_export="csv",
    labels_from_tables=True,
    has_outlines=False,
    has_cases=False,
    has_backbone=True,
    cuts_into_fields=False,
    guarantee_needs_dice=False,
    exclusive=True,
    min_classes=2,
    too_few_classes="Name at least two classes, such as “normal, pneumonia”.",
)
MULTILABEL = replace(
    CLASSIFY,
    metric="F1",
    balanced_metric="mAP",
    exclusive=False,
    allows_staining=True,
    min_classes=1,
    too_few_classes="Name at least one finding, such as “effusion”.",
)
