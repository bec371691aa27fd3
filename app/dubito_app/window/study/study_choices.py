"""What the dialog that makes a study offers, in a clinician's words."""

from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.study.settings import Strategy, TaskKind

TASKS = {
    "Outlines: cells or areas in each image": TaskKind.SEGMENT,
    "One class or grade for each image": TaskKind.CLASSIFY,
    "Several findings, each present or absent": TaskKind.MULTILABEL,
}
CLASS_HINTS = {
    TaskKind.SEGMENT: ("Tumour, Stroma", "With commas between. Background is added for you."),
    TaskKind.CLASSIFY: (
        "Normal, Bacterial, Viral",
        "With commas between. Number them if they are grades: 0 none, 1 mild, 2 severe.",
    ),
    TaskKind.MULTILABEL: ("Effusion, Nodule, Cardiomegaly", "With commas between."),
}
DETAILS = {
    "Automatic": None,
    "Nuclei at 40×: 0.25 µm per pixel": 0.25,
    "Glands at 5×: 2 µm per pixel": 2.0,
    "Regions at 1.25×: 8 µm per pixel": 8.0,
}
MODELS: dict[str, tuple[ModelSize | None, int | None]] = {
    "Automatic: right for most studies": (None, None),
    "Compact: right for a laptop": (ModelSize.COMPACT, 1),
    "Compact, three networks: steadier, three times slower": (ModelSize.COMPACT, 3),
    "Medium: finer, twice as slow": (ModelSize.MEDIUM, 1),
    "Large: needs a graphics card": (ModelSize.THESIS, 1),
    "Large, three networks: needs a graphics card": (ModelSize.THESIS, 3),
}
STRATEGIES = {
    "Doubtful images, across their range": Strategy.COVERAGE,
    "Least confident (lowest DHC) first": Strategy.DHC,
    "Most doubt away from outlines first": Strategy.DISTANCE,
    "Where the model changes its mind most (BALD)": Strategy.BALD,
    "Most overall doubt first": Strategy.ENTROPY,
    "At random": Strategy.RANDOM,
}
NO_PRESET = "Something else: work it out from my labels"
