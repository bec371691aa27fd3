"""The generated slide as a demo."""

import numpy as np
import tifffile
from sqlalchemy import select, update

from dubito.demo import synthetic
from dubito.editing.raster import pack, unpack
from dubito.study.db.schema import groups
from dubito.study.records import Item, LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split

TRUTH = "Generated truth"
_TRUTH_FILE = ".truth"
_SPLITS = Split.TRAIN, Split.AUDIT, Split.TRAIN, Split.TUNE, Split.TRAIN, Split.AUDIT, Split.TRAIN
_SHAPE = 1600, 2240
_SLIDE = synthetic.SlideSpec(positive=0.14, hot=0.4, lymphocytes=0.42, trouble=0.9, is_oval=True)


def true_label(study: Study, item: Item) -> LabelSubmission:
    return _answer(unpack((study.folder / _TRUTH_FILE).read_bytes()), item, item.choice)


def _answer(truth: np.ndarray, item: Item, choice: SelectionReason) -> LabelSubmission:
    objects = truth[item.level0.slices].astype(np.uint32)
    return LabelSubmission(
        (objects > 0).astype(np.int16), TRUTH, Origin.IMPORTED, choice, objects=objects
    )


def add_generated_slide(study: Study) -> None:
    """Its held-out fields get their true labels, so that the model can be measured at once."""
    section, path = synthetic.generate(_SHAPE, 0, _SLIDE), study.folder / "Synthetic Ki-67.tif"
    per_cm = 1e4 / synthetic.MPP
    tifffile.imwrite(
        path,
        section.pixels,
        tile=(256, 256),
        resolution=(per_cm, per_cm),
        resolutionunit="CENTIMETER",
    )
    truth = section.objects.astype(np.uint16)
    (study.folder / _TRUTH_FILE).write_bytes(pack(truth))
    study.catalogue.add([path])
    with study.database.writing() as connection:
        # A draw could leave so few blocks with no audit among them.
        for group_id in connection.scalars(select(groups.c.id)).all():
            split = _SPLITS[group_id % len(_SPLITS)]
            connection.execute(update(groups).where(groups.c.id == group_id).values(split=split))
    held_out = [item for item in study.items.of_image(1) if item.split is not Split.TRAIN]
    study.labels.import_many(
        {item.id: _answer(truth, item, SelectionReason.IMPORT) for item in held_out}
    )
