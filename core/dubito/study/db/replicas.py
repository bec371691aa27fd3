"""A scratch study with another's images and splits, and none of its work."""

from collections.abc import Collection
from pathlib import Path

from sqlalchemy import insert, select

from dubito.study.db.schema import groups, images, items
from dubito.study.settings import Settings
from dubito.study.splits.splits import seeded_draw
from dubito.study.study import Study
from dubito.study.vocabulary import Status


def unlabelled_replica(
    study: Study, folder: Path, settings: Settings, item_ids: Collection[int]
) -> Study:
    """It has only these items, under the same ids, in the random order of its own seed."""
    with study.database.reading(background=True) as connection:
        group_rows, image_rows, item_rows = (
            [dict(row) for row in connection.execute(select(table)).mappings()]
            for table in (groups, images, items)
        )
    for row in image_rows:
        row["path"] = (study.folder / row["path"]).as_posix()
    item_rows = [row for row in item_rows if row["id"] in item_ids]
    for row in item_rows:
        shuffle = seeded_draw(settings.seed, row["shuffle"])
        row.update(shuffle=shuffle, status=Status.OPEN, revision_id=None, agreement=None)
    names = [study_class.name for study_class in study.classes]
    replica = Study.create(folder, names, settings)
    replica.class_list.change(study.class_list.rows)
    replica.options.set(study.options.get())
    replica.backbones, replica.features = study.backbones, study.features
    with replica.database.writing() as connection:
        for table, rows in ((groups, group_rows), (images, image_rows), (items, item_rows)):
            connection.execute(insert(table), rows)
    return replica
