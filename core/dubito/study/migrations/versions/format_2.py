"""Cases, with their regions, counts, corrections and signed results; checksums of model files."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer(), primary_key=True)


def _owner(name: str, table: str, on_delete: str | None, index: bool = True) -> sa.Column[int]:
    key = sa.ForeignKey(f"{table}.id", ondelete=on_delete)
    return sa.Column(name, sa.Integer(), key, nullable=False, index=index)


def upgrade() -> None:
    op.add_column("study", sa.Column("rules", sa.JSON()))
    op.add_column("versions", sa.Column("checksum", sa.Text()))
    op.create_table(
        "cases",
        _id(),
        _owner("image_id", "images", "CASCADE"),
        sa.Column("frame", sa.Integer(), nullable=False),
        sa.Column("version_id", sa.Integer(), sa.ForeignKey("versions.id")),
        *(sa.Column(name, sa.JSON()) for name in ("stains", "thresholds", "hotspot", "summary")),
        *(sa.Column(name, sa.Text()) for name in ("question", "amending", "summary_stamp")),
        sa.Column("unamended", sa.JSON()),
        sa.Column("checked_index", sa.Float()),
        sa.Column("tissue", sa.LargeBinary()),
        sa.Column("edits", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.execute(
        "INSERT INTO cases (image_id, frame, edits) "
        "SELECT DISTINCT image_id, frame, 0 FROM items ORDER BY image_id, frame"
    )
    op.create_table(
        "unread",
        _id(),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("path", "reason")),
    )
    op.create_table(
        "regions",
        _owner("case_id", "cases", "CASCADE", index=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("includes", sa.Boolean(), nullable=False),
        sa.Column("outline", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("case_id", "number"),
    )
    op.create_table(
        "counts",
        _id(),
        _owner("item_id", "items", "CASCADE"),
        _owner("case_id", "cases", "CASCADE"),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "corrections",
        _id(),
        _owner("case_id", "cases", None),
        _owner("rater_id", "raters", None, index=False),
        sa.Column("verdict", sa.Integer(), nullable=False),
        sa.Column("nuclei", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "results",
        _id(),
        _owner("case_id", "cases", None),
        _owner("rater_id", "raters", None, index=False),
        sa.Column("amends_id", sa.Integer(), sa.ForeignKey("results.id")),
        sa.Column("version_id", sa.Integer(), sa.ForeignKey("versions.id")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("decision", "reason", "amended")),
        sa.Column("own_index", sa.Float()),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("cut_offs", "score")),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
