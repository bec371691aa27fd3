"""The folders that belong to an image's name."""

import os
from pathlib import PurePosixPath

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_MAX_FOLDER_DEPTH = 4


def upgrade() -> None:
    op.add_column(
        "images", sa.Column("folder_depth", sa.Integer(), nullable=False, server_default="0")
    )
    _name_images_below_their_common_folder()


def _name_images_below_their_common_folder() -> None:
    """Format 2 did not keep which folder was added."""
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT id, path FROM images")).all()
    folders = {row.id: PurePosixPath(row.path).parent.parts for row in rows}
    shared = len(os.path.commonprefix(list(folders.values())))
    depths = [
        {"id": image_id, "depth": min(len(parts) - shared, _MAX_FOLDER_DEPTH)}
        for image_id, parts in folders.items()
    ]
    if depths:
        connection.execute(
            sa.text("UPDATE images SET folder_depth = :depth WHERE id = :id"), depths
        )
