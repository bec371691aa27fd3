"""Images' whole names, copies and captions, and what keeps a patient in one split."""

import hashlib
import json
import re
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa
from alembic import op

from dubito.study.splits.splits import FIRST_TRAIN_GROUPS, seeded_draw, split_of_draw
from dubito.text import folded

revision = "3"
down_revision = "2"

_MAX_FOLDER_DEPTH = 4


def upgrade() -> None:
    _add_columns()
    _name_images_below_their_common_folder()
    _part_the_secrets()
    _find_given_splits()
    _keep_items_by_attempt()
    _restate_attempts()
    _give_drafts_slots()
    _add_lines_and_placements()
    _give_slides_markers()
    _let_tumour_be_proposed()
    _store_class_roles()
    # The unsigned scores that format 2 kept for the list have intervals that no audit gave.
    op.execute("UPDATE cases SET summary = NULL, summary_stamp = NULL")
    _let_slides_be_cores()
    _add_audits()
    _add_team()
    _add_guidelines()
    op.execute(
        "UPDATE images SET copy_of = (SELECT min(id) FROM images AS earlier "
        "WHERE earlier.fingerprint = images.fingerprint AND earlier.id < images.id)"
    )
    of_dicom = "(kind = 'dicom' OR series IS NOT NULL)"
    op.execute(f"UPDATE images SET caption = 'none' WHERE NOT {of_dicom}")
    # Only a pack numbers its groups.
    op.execute(
        "UPDATE groups SET is_sealed = 1 WHERE key LIKE 'group %' AND (is_patient OR id IN "
        f"(SELECT group_id FROM items JOIN images ON images.id = image_id WHERE {of_dicom}))"
    )


def _add_columns() -> None:
    op.add_column("study", sa.Column("patient_salt", sa.LargeBinary()))
    op.add_column("study", sa.Column("split_lookup", sa.LargeBinary()))
    for name in ("is_given", "is_sealed"):
        op.add_column("groups", sa.Column(name, sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("groups", sa.Column("merged_into", sa.Integer()))
    op.create_index("ix_groups_merged_into", "groups", ["merged_into"])
    op.add_column(
        "images", sa.Column("folder_depth", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("images", sa.Column("copy_of", sa.Integer()))
    op.add_column("images", sa.Column("caption", sa.Text()))
    op.add_column("images", sa.Column("site", sa.Text()))
    for name in ("nuclear_diameter", "rejected_mpp"):
        op.add_column("images", sa.Column(name, sa.Float()))
    op.add_column("revisions", sa.Column("check_number", sa.Integer()))
    op.add_column("revisions", sa.Column("dhc_percentile", sa.Float()))
    op.add_column("revisions", sa.Column("import_id", sa.Integer()))
    op.add_column(
        "revisions", sa.Column("was_spot_check", sa.Boolean(), nullable=False, server_default="0")
    )
    op.add_column(
        "queries", sa.Column("check_number", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("scores", sa.Column("expected_quality", sa.Float()))
    op.add_column("scores", sa.Column("object_count", sa.Integer()))
    op.add_column("scores", sa.Column("shown_ids", sa.JSON()))
    op.add_column("corrections", sa.Column("stains", sa.JSON()))
    op.add_column("corrections", sa.Column("downsample", sa.Float()))
    op.add_column("corrections", sa.Column("key", sa.Text()))
    op.add_column(
        "corrections", sa.Column("is_from_audit", sa.Boolean(), nullable=False, server_default="0")
    )
    op.add_column(
        "counts", sa.Column("compartment", sa.Text(), nullable=False, server_default="nucleus")
    )
    op.create_index("ix_counts_of_item", "counts", ["item_id", "case_id", "compartment"])
    op.create_index("ix_counts_of_case", "counts", ["case_id", "compartment", "item_id"])
    op.create_index("ix_images_copy_of", "images", ["copy_of"])
    op.create_index("ix_images_size", "images", ["width", "height"])
    image = sa.ForeignKey("images.id", ondelete="CASCADE")
    op.create_table(
        "signatures",
        sa.Column("image_id", sa.Integer(), image, primary_key=True),
        sa.Column("digest", sa.Text()),
        sa.Column("thumbnail", sa.LargeBinary()),
        sa.Column("is_lossy", sa.Boolean(), nullable=False),
    )


def _name_images_below_their_common_folder() -> None:
    """Format 2 did not keep which folder was added."""
    connection = op.get_bind()
    rows = connection.execute(sa.text("SELECT id, path FROM images")).all()
    paths = {row.id: PurePosixPath(row.path) for row in rows}
    levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    names = []
    for image_id, path in paths.items():
        below = [part for part in path.parts[shared:] if part != "/"][-1 - _MAX_FOLDER_DEPTH :]
        names.append({"id": image_id, "depth": len(below) - 1, "name": folded("/".join(below))})
    if names:
        connection.execute(
            sa.text("UPDATE images SET folder_depth = :depth, search_name = :name WHERE id = :id"),
            names,
        )


def _part_the_secrets() -> None:
    """Format 2's secret made the patients' keys, so it becomes their salt.

    The new one is not random, since a reader migrates a copy and must get the same each time. It
    comes from what no pack holds.
    """
    connection = op.get_bind()
    digest = hashlib.sha256(connection.scalar(sa.text("SELECT secret FROM study")) or b"")
    files = sa.text("SELECT path, fingerprint, modified_ns FROM images ORDER BY id")
    for row in connection.execute(files):
        digest.update(repr(tuple(row)).encode())
    connection.execute(
        sa.text("UPDATE study SET patient_salt = secret, secret = :new"), {"new": digest.digest()}
    )


def _find_given_splits() -> None:
    """Format 2 did not keep them. If one split is not what its draw gives, a person chose them."""
    connection = op.get_bind()
    seed = json.loads(connection.scalar(sa.text("SELECT settings FROM study")) or "{}").get("seed")
    in_train = 0
    for key, split in connection.execute(
        sa.text("SELECT key, split FROM groups ORDER BY id")
    ).all():
        in_train += split == "train"
        is_filler = split == "train" and in_train <= FIRST_TRAIN_GROUPS
        is_checkable = key.startswith(("image ", "block ")) and not is_filler
        if is_checkable and split != split_of_draw(seeded_draw(seed, key)):
            op.execute("UPDATE groups SET is_given = 1")
            return


def _keep_items_by_attempt() -> None:
    """Format 2 kept only the latest attempt's items, and of its masks only how many were wrong."""
    item = sa.ForeignKey("items.id", ondelete="CASCADE")
    op.create_table(
        "attempt_items",
        sa.Column("trial_id", sa.Integer(), sa.ForeignKey("trials.id"), primary_key=True),
        sa.Column("item_id", sa.Integer(), item, primary_key=True),
        sa.Column("places", sa.JSON(), nullable=False),
        sa.Column("present", sa.JSON()),
        sa.Column("is_check", sa.Boolean(), nullable=False),
        sa.Column("comparison", sa.JSON()),
    )
    op.create_index("ix_attempt_items_item_id", "attempt_items", ["item_id"])
    # So many checks above the cut-off stand as wrong until they are amended, the unanswered first.
    op.execute(
        """INSERT INTO attempt_items
        SELECT trials.id, item_id, json_array(place), present, is_check,
            CASE WHEN is_check AND revision_id <= newest_revision_id THEN json_object(
                'revision_id', revision_id, 'missed', json_array(), 'dice',
                coalesce(json_extract(passed, '$.errors'), 0) < row_number() OVER (
                    PARTITION BY is_check ORDER BY
                    place >= json_extract(passed, '$.items'),
                    EXISTS (SELECT 1 FROM revisions
                        WHERE item_id = items.id AND id > newest_revision_id),
                    EXISTS (SELECT 1 FROM revisions WHERE id = revision_id AND complete),
                    place
                )
            ) END
        FROM frozen JOIN items ON items.id = item_id
        JOIN trials ON trials.id = (SELECT max(id) FROM trials)"""
    )
    op.execute("DELETE FROM frozen WHERE NOT (is_blind OR is_covered)")
    with op.batch_alter_table("frozen", recreate="always") as table:
        for name in ("place", "present", "is_check"):
            table.drop_column(name)


def _restate_attempts() -> None:
    """Format 2 had one test, of whole answers in order of DHC, and no limit on missed positives."""
    connection = op.get_bind()
    for row in connection.execute(sa.text("SELECT id, plan, passed, stopped FROM trials")).all():
        plan: dict[str, Any] = json.loads(row.plan)
        checks = plan.pop("checks")
        test = {
            "finding_id": None,
            "cut_offs": {"sizes": plan.pop("sizes"), "error": plan["error"], "risk": plan["risk"]},
            "levels": plan.pop("dhcs"),
            "places": [place for _, place in checks],
            "check_levels": [],
            "found": [],
        }
        plan |= {
            "measure": "DHC",
            "is_blind": plan["least_dice"] is None,
            "check_ids": [item_id for item_id, _ in checks],
            "tests": [test],
        }
        results = [json.loads(cell or "null") for cell in (row.passed, row.stopped)]
        passed, stopped = (json.dumps([found] if any(results) else []) for found in results)
        connection.execute(
            sa.text("UPDATE trials SET plan = :plan, passed = :a, stopped = :b WHERE id = :id"),
            {"plan": json.dumps(plan), "a": passed, "b": stopped, "id": row.id},
        )


def _add_lines_and_placements() -> None:
    def link(name: str, table: str, **options: Any) -> sa.Column[int]:
        key = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
        return sa.Column(name, sa.Integer(), key, nullable=False, **options)

    ends = "start_x", "start_y", "end_x", "end_y"
    op.create_table(
        "lines",
        sa.Column("id", sa.Integer(), primary_key=True),
        link("image_id", "images", index=True),
        sa.Column("frame", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Float(), nullable=False) for name in ends),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("rater_id", sa.Integer(), sa.ForeignKey("raters.id"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "angles",
        link("image_id", "images", primary_key=True),
        sa.Column("degrees", sa.Float(), nullable=False),
    )
    op.create_table(
        "alignments",
        link("case_id", "cases", primary_key=True),
        link("other_id", "cases", primary_key=True),
        sa.Column("offset", sa.JSON(), nullable=False),
    )


def _add_audits() -> None:
    def shared(on_delete: str | None) -> list[sa.Column[Any]]:
        slide = sa.ForeignKey("cases.id", ondelete=on_delete)
        return [
            sa.Column("id", sa.Integer(), primary_key=True),
            sa.Column("case_id", sa.Integer(), slide, nullable=False, index=True),
            sa.Column("is_signed", sa.Boolean(), nullable=False, server_default="0"),
        ]

    slide = sa.ForeignKey("cases.id", ondelete="CASCADE")
    op.create_table(
        "audit_counts",
        sa.Column("case_id", sa.Integer(), slide, primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "audits",
        *shared("CASCADE"),
        sa.Column("coverage", sa.Text(), nullable=False, index=True),
        *(sa.Column(name, sa.JSON()) for name in ("from_table", "sample", "frame_keys", "frames")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit_answers",
        *shared(None),
        sa.Column("rater_id", sa.Integer(), sa.ForeignKey("raters.id"), nullable=False),
        sa.Column("frame_key", sa.Text(), nullable=False),
        sa.Column("cells", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sqlite_autoincrement=True,
    )


def _give_drafts_slots() -> None:
    """Format 2 had one draft for each item, which becomes the item's own."""

    def key(name: str) -> sa.Column[int]:
        return sa.Column(name, sa.Integer(), primary_key=True, server_default="0")

    keys = ["item_id", "slot", "member_id"]
    op.execute("CREATE TABLE kept_gestures AS SELECT * FROM gestures")
    op.drop_table("gestures")
    with op.batch_alter_table("drafts", recreate="always") as table:
        table.add_column(key("slot"), insert_after="item_id")
        table.add_column(key("member_id"), insert_before="amends_id")
        table.create_primary_key("pk_drafts", keys)
    op.create_table(
        "gestures",
        sa.Column("item_id", sa.Integer(), primary_key=True),
        key("slot"),
        key("member_id"),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("x", sa.Integer(), nullable=False),
        sa.Column("y", sa.Integer(), nullable=False),
        sa.Column("change", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(keys, [f"drafts.{name}" for name in keys], ondelete="CASCADE"),
    )
    op.execute("INSERT INTO gestures SELECT item_id, 0, 0, number, x, y, change FROM kept_gestures")
    op.drop_table("kept_gestures")


def _let_slides_be_cores() -> None:
    op.add_column("cases", sa.Column("core", sa.JSON()))
    op.add_column("cases", sa.Column("outline", sa.LargeBinary()))
    op.add_column(
        "cases", sa.Column("standing", sa.Text(), nullable=False, server_default="scored")
    )


def _let_tumour_be_proposed() -> None:
    op.add_column("study", sa.Column("proposes_tumour", sa.Boolean()))
    for name in ("strokes", "proposal", "unamended_proposal"):
        op.add_column("cases", sa.Column(name, sa.JSON()))


def _give_slides_markers() -> None:
    """Format 2 had one protocol, which becomes that of the slides with no marker."""
    for name in ("patient", "marker", "part"):
        op.add_column("cases", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    op.add_column(
        "unread", sa.Column("folder_depth", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("unread", sa.Column("stated", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index("ix_cases_patient", "cases", ["patient"])
    op.add_column("study", sa.Column("name_patterns", sa.JSON()))
    op.add_column("cases", sa.Column("overruled", sa.Text()))
    op.add_column("results", sa.Column("her2", sa.Integer()))
    op.add_column(
        "results", sa.Column("is_under_one", sa.Boolean(), nullable=False, server_default="0")
    )
    op.add_column("results", sa.Column("own_intensity", sa.Integer()))
    op.add_column("cases", sa.Column("left_out", sa.Text()))
    op.add_column("results", sa.Column("signed_with", sa.Integer()))
    op.add_column("results", sa.Column("pool_score", sa.JSON()))
    op.create_index("ix_results_signed_with", "results", ["signed_with"])
    connection = op.get_bind()
    chosen = json.loads(connection.scalar(sa.text("SELECT rules FROM study")) or "null")
    scores = ["index", "hotspot", "h_score", "allred"]
    usual: dict[str, Any] = {"thresholds": [0.2, 0.4, 0.6], "scores": scores}
    usual |= chosen or {}
    rules = json.dumps({"": usual | {"hotspot_nuclei": max(500, usual.get("hotspot_nuclei", 0))}})
    connection.execute(sa.text("UPDATE study SET rules = :rules"), {"rules": rules})


def _store_class_roles() -> None:
    """Format 2 read them from the names. Where two had one role, a person has to say."""
    op.add_column("classes", sa.Column("role", sa.Text()))
    connection = op.get_bind()
    settings = json.loads(connection.scalar(sa.text("SELECT settings FROM study")) or "{}")
    rows = connection.execute(sa.text("SELECT id, name FROM classes WHERE merged_into IS NULL"))
    names = {row.id: folded(row.name) for row in rows}
    negative = [k for k, name in names.items() if re.search(r"\bn[eé]g|\bunstained|[-−–]$", name)]
    positive = [k for k in names if re.search(r"\bpos|\+$", names[k]) and k not in negative]
    roles = dict.fromkeys(names, "ignored")
    if settings.get("task") != "segment":
        return
    if negative and positive:
        roles |= {negative[0]: "negative", positive[0]: "positive"}
        if negative[1:] or positive[1:]:
            op.execute("DELETE FROM counts")
            return
    elif settings.get("preset") in ("nuclei", "ihc-nuclei"):
        roles[min(names)] = "counted"
    else:
        return
    connection.execute(
        sa.text("UPDATE classes SET role = :role WHERE id = :id"),
        [{"id": class_id, "role": role} for class_id, role in roles.items()],
    )


def _add_team() -> None:
    def required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, *more, nullable=False, **options)

    def link(name: str, table: str, on_delete: str | None = None, **options: Any) -> sa.Column[int]:
        key = sa.ForeignKey(f"{table}.id", ondelete=on_delete)
        return sa.Column(name, sa.Integer(), key, **options)

    def own_id() -> sa.Column[int]:
        return sa.Column("id", sa.Integer(), primary_key=True)

    op.add_column("study", sa.Column("sharing", sa.JSON()))
    op.create_table(
        "members",
        own_id(),
        required("name", sa.Text(), unique=True),
        required("role", sa.Text()),
        sa.Column("token_hash", sa.Text(), unique=True),
        required("is_revoked", sa.Boolean()),
    )
    op.create_table(
        "leases",
        own_id(),
        link("item_id", "items", "CASCADE", nullable=False, unique=True),
        link("member_id", "members", index=True),
        required("kind", sa.Text()),
        sa.Column("expires_at", sa.Float()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "messages",
        own_id(),
        required("kind", sa.Text()),
        link("item_id", "items", "CASCADE", index=True),
        link("case_id", "cases", "CASCADE", index=True),
        required("sender", sa.Text()),
        sa.Column("recipient", sa.Text()),
        required("text", sa.Text()),
        sa.Column("spot", sa.JSON()),
        required("is_open", sa.Boolean(), index=True),
        required("created_at", sa.DateTime()),
    )
    op.create_table(
        "reviews",
        link("revision_id", "revisions", primary_key=True),
        link("rater_id", "raters", nullable=False),
        required("is_approved", sa.Boolean()),
        required("note", sa.Text()),
        sa.Column("spot", sa.JSON()),
        required("created_at", sa.DateTime()),
    )
    op.create_table(
        "activity",
        own_id(),
        required("name", sa.Text()),
        required("deed", sa.Text()),
        sa.Column("item_id", sa.Integer()),
        sa.Column("case_id", sa.Integer()),
        required("created_at", sa.DateTime()),
    )
    op.create_table(
        "receipts",
        link("member_id", "members", primary_key=True),
        sa.Column("journal", sa.Text(), primary_key=True),
        required("number", sa.Integer()),
    )


def _add_guidelines() -> None:
    op.create_table(
        "guidelines",
        sa.Column("class_id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("is_public", sa.Boolean(), nullable=False),
    )
    of_image = sa.ForeignKey("images.id", ondelete="CASCADE")
    op.create_table(
        "examples",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("class_id", sa.Integer(), nullable=False),
        sa.Column("caption", sa.Text(), nullable=False),
        sa.Column("is_public", sa.Boolean(), nullable=False),
        sa.Column("image_id", sa.Integer(), of_image, index=True),
        *(sa.Column(name, sa.Integer()) for name in ("frame", "x", "y", "width", "height")),
        sa.Column("picture", sa.LargeBinary(), nullable=False),
        sqlite_autoincrement=True,
    )
