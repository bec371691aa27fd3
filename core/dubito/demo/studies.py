"""Making and resetting the demo studies. No model in them has learned anything beforehand."""

import shutil
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile
from sqlalchemy import select, update

from dubito.demo import synthetic
from dubito.demo.catalogue import DEMOS, Demo
from dubito.editing.raster import pack, unpack
from dubito.errors import DubitoError, StorageError
from dubito.learning.query_selection.queries import choose_queries
from dubito.saving import put_in_place
from dubito.service.create import create_study
from dubito.service.session import Session
from dubito.study.db.locking import write_lock
from dubito.study.db.schema import groups
from dubito.study.presets import preset_named
from dubito.study.records import Item, LabelSubmission
from dubito.study.settings import Settings
from dubito.study.study import Study, is_study
from dubito.study.vocabulary import Origin, SelectionReason, Split

TRUTH = "Generated truth"
"""The rater of every label that the generator gives."""

_MARKER = ".dubito-demo"
_TRUTH_FILE = ".truth"
_SPLITS = Split.TRAIN, Split.AUDIT, Split.TRAIN, Split.TUNE, Split.TRAIN, Split.AUDIT, Split.TRAIN
_SHAPE = 1600, 2240
_SLIDE = synthetic.SlideSpec(positive=0.14, hot=0.4, lymphocytes=0.42, trouble=0.9, is_oval=True)


def demo_in(folder: Path) -> str | None:
    """Which demo a study is, if any."""
    try:
        key = (folder / _MARKER).read_text("utf-8")
    except (OSError, ValueError):
        return None
    return key if key in DEMOS else None


def prepare_demo(home: Path, key: str, afresh: bool = False) -> Path:
    """Make it in a folder under `home`, unless it is there. Only a demo is ever deleted."""
    demo = DEMOS[key]
    folder, unfinished = home / demo.title, home / f".{key}-unfinished"
    if folder.exists() and (folder.is_symlink() or demo_in(folder) != key):
        raise DubitoError(f"“{folder}” is not a demo, and is left alone. Move it elsewhere.")
    if is_study(folder) and not afresh:
        return folder
    try:
        shutil.rmtree(unfinished, ignore_errors=True)
        if folder.exists():
            write_lock(folder).release()
            shutil.rmtree(folder.rename(unfinished))
        _make(unfinished, demo)
        (unfinished / _MARKER).write_text(key, "utf-8")
        put_in_place(unfinished, folder)
        return folder
    except OSError as error:
        raise StorageError(f"The demo cannot be made in “{home}”: {error.strerror}.") from error


def taught(session: Session) -> set[int]:
    """The revision ids of the labels that the model may learn from."""
    return {label.revision_id for label in session.study.labels.in_force(Split.TRAIN)}


def has_learned_first(session: Session, version_id: int, count: int) -> bool:
    """Whether a version has learned from the first so many labels that it was taught."""
    return {*sorted(taught(session))[:count]} <= session.study.versions.learned_from(version_id)


def can_answer(session: Session, item: Item) -> bool:
    """Of a field of the generated slide that would teach the model, and that nobody has begun."""
    study = session.study
    is_generated = item.split is Split.TRAIN and study.is_synthetic(item.image)
    return is_generated and not item.revision_id and not study.drafts.open(item).draft.patches


def answer_truly(session: Session, item: Item) -> None:
    """Label a field of the generated slide as the generator drew it."""
    if not session.study.is_synthetic(item.image):
        raise DubitoError("Only the generated slide has a known truth.")
    truth = unpack((session.folder / _TRUTH_FILE).read_bytes())
    session.study.labels.submit(item.id, _answer(truth, item, item.choice))
    session.labels_changed()


def _answer(truth: np.ndarray, item: Item, choice: SelectionReason) -> LabelSubmission:
    objects = truth[item.level0.slices].astype(np.uint32)
    return LabelSubmission(
        (objects > 0).astype(np.int16), TRUTH, Origin.IMPORTED, choice, objects=objects
    )


def _make(folder: Path, demo: Demo) -> None:
    settings = Settings(synthetic_images=int(not demo.pictures))
    if demo.field_side:
        settings = replace(settings, whole_up_to=demo.field_side, field_side=demo.field_side)
    preset = preset_named(demo.preset) if demo.preset else None
    # The block is not entered, since leaving one would make a backup of an empty demo.
    study = create_study(folder, [demo.class_name], settings, preset)
    with closing(study):
        if demo.pictures:
            spec = find_spec(demo.package)
            package = Path(spec.origin or "").parent if spec else Path()
            copies = [
                shutil.copyfile(package / p, study.folder / n) for n, p in demo.pictures.items()
            ]
            study.catalogue.add(copies)
        else:
            _add_generated_slide(study)
        first = [
            item for item in study.items.several(demo.first_fields) if item.split is Split.TRAIN
        ]
        study.queues.ask([(item.id, SelectionReason.FIRST) for item in first])
        choose_queries(study)


def _add_generated_slide(study: Study) -> None:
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
