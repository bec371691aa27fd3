"""The demo study: scikit-image's immunohistochemistry picture, cut into fields."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path

from dubito.learning.queries import choose_queries
from dubito.study.settings import Settings
from dubito.study.study import Study, is_study
from dubito.study.vocabulary import Choice, Split

CLASS_NAME = "Stained epithelium"
_FIELD_SIDE = 128
_MIXED_FIELDS = (4, 11, 9)
"""They plainly show both epithelium and the rest, and so are the ones to begin with."""


def prepare_demo(folder: Path) -> Path:
    """Make the demo study in `folder`, unless it is there already. It starts with no labels."""
    if is_study(folder):
        return folder
    unfinished = folder.with_name(f"{folder.name}.new")
    shutil.rmtree(unfinished, ignore_errors=True)
    settings = Settings(whole_up_to=_FIELD_SIDE, field_side=_FIELD_SIDE)
    with Study.create(unfinished, [CLASS_NAME], settings) as study:
        with as_file(files("skimage") / "data" / "ihc.png") as bundled:
            picture = Path(shutil.copyfile(bundled, study.folder / "Colon IHC.png"))
        study.catalogue.add([picture])
        first = [item for item in study.items.several(_MIXED_FIELDS) if item.split is Split.TRAIN]
        study.queues.ask([(item.id, Choice.FIRST) for item in first])
        choose_queries(study)
    unfinished.replace(folder)
    return folder
