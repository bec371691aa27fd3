"""Predicting on image files, and writing the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.destination import writing_into
from dubito.exchange.mask_files import number_objects, write_class_mask, write_plane
from dubito.exchange.names import frame_stem, output_stems
from dubito.exchange.tables import write_table
from dubito.images.files import find_files, open_image
from dubito.learning.evaluation import model_in_use
from dubito.steps import finish
from dubito.study.catalogue import Progress
from dubito.study.records import Problem
from dubito.study.study import Study

_TABLE = "predictions.csv"
_MAP_FOLDERS = {"entropy": "uncertainty", "aleatoric": "aleatoric", "epistemic": "epistemic"}


@dataclass
class PredictReport:
    images: int = 0
    problems: list[Problem] = field(default_factory=list)


def predict_files(
    study: Study, paths: Sequence[Path], folder: Path, progress: Progress = lambda done, total: True
) -> PredictReport:
    """Write masks, objects and uncertainty at each image's own size, with the version in use."""
    files = list(dict.fromkeys(file.resolve() for file in find_files(paths)))
    if not files:
        raise DubitoError("There are no images there.")
    version, model = model_in_use(study)
    report = PredictReport()
    rows = []
    with writing_into(folder, _TABLE, ("masks", "objects", *_MAP_FOLDERS.values()), files):
        for done, (file, file_stem) in enumerate(zip(files, output_stems(files), strict=True)):
            if not progress(done, len(files)):
                break
            try:
                source = open_image(file)
            except UnreadableFileError as error:
                report.problems.append(Problem(file, str(error)))
                continue
            for frame in range(source.info.frames):
                prediction = finish(model.predict(source, frame, source.info.bounds))
                stem = frame_stem(file_stem, frame, source.info.frames)
                write_class_mask(folder / "masks" / f"{stem}.png", prediction.mask, study.classes)
                write_plane(folder / "objects" / f"{stem}.tif", number_objects(prediction.mask))
                for name, subfolder in _MAP_FOLDERS.items():
                    values = prediction.maps[name].astype(np.float32)
                    write_plane(folder / subfolder / f"{stem}.tif", values)
                rows.append(
                    (file.name, round(prediction.score.dhc, 6), f"masks/{stem}.png", version.id)
                )
            report.images += 1
        write_table(folder / _TABLE, ("file", "dhc", "mask", "model_version"), rows)
    return report
