"""Slow libraries stay unloaded until they are needed.

An import-linter contract cannot hold this, since it does not tell a late import from any other.
"""

import subprocess
import sys

import pytest

# The command line reads these to print its help.
LIGHT = (
    "dubito.decisions.bounds",
    "dubito.demo.catalogue",
    "dubito.exchange.options",
    "dubito.models.segmentation.trunk_registry",
    "dubito.quantify.protocol",
    "dubito.service.model_text",
    "dubito.study.options",
    "dubito.study.settings",
)
# The window's own thread uses these, and importing torch would freeze it.
WITHOUT_TORCH = (
    "dubito.evaluation.guarantee_text",
    "dubito.evaluation.plateau",
    "dubito.learning.loop",
    "dubito.learning.model_io.model_files",
    "dubito.learning.model_io.readiness",
    "dubito.learning.task",
    "dubito.learning.tasks.registry",
    "dubito.learning.tasks.segment.config",
    "dubito.learning.tasks.segment.prediction",
    "dubito.learning.tasks.whole_image.config",
    "dubito.learning.tasks.whole_image.decider",
    "dubito.service.labelling.gallery",
    "dubito.learning.tasks.segment.embeddings",
    "dubito.learning.tasks.whole_image.options",
    "dubito.learning.tasks.whole_image.prediction",
    "dubito.models.classification.handcrafted",
    "dubito.models.classification.tta",
    "dubito.models.device_choice",
    "dubito.models.segmentation.architecture",
    "dubito.models.segmentation.preprocessing",
    "dubito.scoring.slide_loader",
    "dubito.uncertainty.spots",
)
# Most commands open a study, and many need nothing more.
OF_A_STUDY = (
    "dubito.service.session",
    "dubito.service.images",
    "dubito.service.exchange.exports",
    "dubito.service.cases.worklist",
)
IMPORT_EACH = """
import importlib, sys

for name in sys.argv[2:]:
    importlib.import_module(name)
    if loaded := set(sys.argv[1].split()) & sys.modules.keys():
        sys.exit(f"{name} imports {loaded}")
"""


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        (LIGHT, "numpy sqlalchemy torch"),
        (WITHOUT_TORCH, "torch"),
        (["dubito_app.window.launch"], "pooch scipy.ndimage scipy.spatial torch"),
        (OF_A_STUDY, "alembic matplotlib pydicom scipy.ndimage scipy.special sklearn torch"),
    ],
)
def test_importing_leaves_slow_libraries_unloaded(modules, slow):
    subprocess.run([sys.executable, "-c", IMPORT_EACH, slow, *modules], check=True)
