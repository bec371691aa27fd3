"""Writing a study's labels as masks."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from dubito.editing.raster import blank
from dubito.errors import DubitoError
from dubito.exchange.destination import writing_into
from dubito.exchange.mask_files import number_objects, write_class_mask, write_plane
from dubito.exchange.names import frame_stem, output_stems
from dubito.exchange.tables import write_table
from dubito.study.catalogue import Progress
from dubito.study.records import Item
from dubito.study.study import Study

_TABLE = "masks.csv"
_COLUMNS = (
    *("file", "mask", "item", "frame", "x", "y", "width", "height", "split"),
    *("rater", "origin", "model_version", "complete", "time"),
)


@dataclass(frozen=True)
class ExportReport:
    masks: int
    with_gaps: int
    """Masks in which some pixels are not labelled."""


def export_masks(
    study: Study, folder: Path, progress: Progress = lambda done, total: True
) -> ExportReport:
    """One class mask and one object mask for each labelled image, at the image's own size."""
    labelled = study.items.several(sorted(label.item_id for label in study.labels.in_force()))
    if not labelled:
        raise DubitoError("This study has no labels to export yet.")
    images = {image.id: image for image in study.catalogue.images()}
    paths = [image.path for image in images.values()]
    stems = dict(zip(images, output_stems(paths), strict=True))
    frames = [
        list(group) for _, group in groupby(labelled, lambda item: (item.image_id, item.frame))
    ]
    rows: list[tuple[object, ...]] = []
    written = with_gaps = 0
    with writing_into(folder, _TABLE, ("masks", "objects"), paths):
        for items in frames:
            if not progress(written, len(frames)):
                break
            image = images[items[0].image_id]
            stem = frame_stem(stems[image.id], items[0].frame, image.frames)
            class_ids, objects = _assemble(study, items, image.shape)
            write_class_mask(folder / "masks" / f"{stem}.png", class_ids, study.classes)
            write_plane(folder / "objects" / f"{stem}.tif", objects)
            rows += [_provenance(study, item, f"masks/{stem}.png") for item in items]
            written += 1
            with_gaps += bool(class_ids.min() < 0)
        write_table(folder / _TABLE, _COLUMNS, rows)
        numbered = enumerate((study_class.name for study_class in study.classes), 1)
        write_table(folder / "classes.csv", ("value", "class"), [(0, "background"), *numbered])
    return ExportReport(written, with_gaps)


def _assemble(
    study: Study, items: list[Item], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    class_ids, known = blank(shape), np.zeros(shape, np.uint32)
    for item in items:
        if item.revision_id is not None:
            class_ids[item.level0.slices] = study.labels.raster(item.revision_id)
            if (objects := study.labels.objects(item.revision_id)) is not None:
                known[item.level0.slices] = objects
    return class_ids, number_objects(class_ids, known)


def _provenance(study: Study, item: Item, mask_name: str) -> tuple[object, ...]:
    revision = study.labels.history(item.id)[-1]
    return (
        *(
            item.path.name,
            mask_name,
            item.id,
            item.frame + 1,
            *vars(item.level0).values(),
            item.split,
        ),
        *(revision.rater, revision.origin, revision.version_id, int(revision.complete)),
        revision.created_at.isoformat(timespec="seconds"),
    )
