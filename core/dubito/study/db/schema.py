"""The tables of a study. A change here needs a step in `migrations/versions`."""

from secrets import token_bytes
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT = "3"
"""The newest migration."""

metadata = MetaData()


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


study = Table(
    "study",
    metadata,
    _id(),
    _required("settings", JSON),
    _required("options", JSON),
    _required("secret", LargeBinary),
    Column("active_version_id", ForeignKey("versions.id")),
    Column("training_version_id", ForeignKey("versions.id")),
    _required("learned_revision_id", Integer),
    _required("owed_seconds", Float),
    Column("working_mpp", Float),
    # The scoring protocols that have been changed, by marker.
    Column("rules", JSON),
    # How the names of its files give patients and markers.
    Column("name_patterns", JSON),
    # Whether tumour is proposed for slides that nobody has painted. Null until a person says.
    Column("proposes_tumour", Boolean),
    # Turns a patient's id into a group's key. Unlike `secret`, it may go into a pack.
    Column("patient_salt", LargeBinary, default=lambda: token_bytes(32)),
    # In an unpacked study: a `SplitLookup` for the patients that it no longer knows.
    Column("split_lookup", LargeBinary),
    # Its `Sharing`. Null until it is first shared.
    Column("sharing", JSON(none_as_null=True)),
)

classes = Table(
    "classes",
    metadata,
    _id(),
    _required("name", Text),
    _required("colour", Text),
    Column("merged_into", Integer),
    # What its cells are to a score, or null until that is stated.
    Column("role", Text),
)

groups = Table(
    "groups",
    metadata,
    _id(),
    _required("key", Text, unique=True),
    _required("is_patient", Boolean),
    _required("split", Text, index=True),
    # Whether a person chose its split.
    _required("is_given", Boolean, server_default="0"),
    # Whether it may share a patient with a group whose key a pack left out. Its split never moves.
    _required("is_sealed", Boolean, server_default="0"),
    # The group that has taken its items, and that its key now stands for.
    Column("merged_into", Integer, index=True),
)

images = Table(
    "images",
    metadata,
    _id(),
    _required("path", Text, unique=True),
    _required("search_name", Text),
    # How many of the path's folders lie below the one that was added, and so are part of its name.
    _required("folder_depth", Integer, server_default="0"),
    _required("fingerprint", Text, index=True),
    _required("width", Integer),
    _required("height", Integer),
    _required("channels", Integer),
    _required("frames", Integer),
    _required("size_bytes", BigInteger),
    _required("modified_ns", BigInteger),
    _required("kind", Text),
    Column("series", Text, index=True),
    Column("stack", Text, index=True),
    _required("slice_number", Integer),
    _required("time_points", Integer),
    _required("time_first", Boolean),
    _required("origin_x", Integer),
    _required("origin_y", Integer),
    Column("mpp_x", Float),
    Column("mpp_y", Float),
    _required("downsample", Float),
    # In level-0 pixels. With no `mpp_x`, the downsample follows from it.
    Column("nuclear_diameter", Float),
    # The scale that the file states, if that cannot be right.
    Column("rejected_mpp", Float),
    Column("field_side", Integer),
    # The id of the first image that shows the same picture, if that is another.
    Column("copy_of", Integer, index=True),
    # A `Caption`, or null until the file has been asked.
    Column("caption", Text),
    # The hospital or laboratory that a table gives for it.
    Column("site", Text),
    Index("ix_images_size", "width", "height"),
    sqlite_autoincrement=True,
)

signatures = Table(
    "signatures",
    metadata,
    Column("image_id", ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text),
    Column("thumbnail", LargeBinary),
    _required("is_lossy", Boolean),
)

items = Table(
    "items",
    metadata,
    _id(),
    _required("image_id", ForeignKey("images.id")),
    _required("frame", Integer),
    _required("x", Integer),
    _required("y", Integer),
    _required("width", Integer),
    _required("height", Integer),
    _required("group_id", ForeignKey("groups.id"), index=True),
    _required("tissue", Float),
    _required("shuffle", Float, index=True),
    _required("status", Text, index=True),
    # The label in force. Not a foreign key, which would make the two tables a cycle.
    Column("revision_id", Integer, index=True),
    Column("agreement", Float),
    Index("ix_items_place", "image_id", "frame", "y", "x", unique=True),
    # Cached maps go by item id, so the id of a field that was cut afresh is never used again.
    sqlite_autoincrement=True,
)

raters = Table("raters", metadata, _id(), _required("name", Text, unique=True))

versions = Table(
    "versions",
    metadata,
    _id(),
    _required("recipe", JSON),
    _required("outcome", Text),
    _required("figures", JSON),
    _required("learned_from", LargeBinary),
    Column("checksum", Text),
    _required("created_at", DateTime),
)

revisions = Table(
    "revisions",
    metadata,
    _id(),
    _required("item_id", ForeignKey("items.id"), index=True),
    _required("rater_id", ForeignKey("raters.id")),
    _required("origin", Text),
    _required("choice", Text),
    Column("version_id", ForeignKey("versions.id")),
    _required("prediction_shown", Boolean),
    _required("seconds", Float),
    _required("complete", Boolean),
    _required("class_ids", JSON),
    _required("is_opinion", Boolean),
    Column("restores_id", Integer),
    # Set if it answers only that check of the item, and so is never in force.
    Column("check_number", Integer),
    # Of an import for a held-out item that had a score: where its DHC then ranked, from 0 to 1.
    Column("dhc_percentile", Float),
    # Shared by the labels of one import.
    Column("import_id", Integer),
    # Whether it was imported while its item was a spot check.
    _required("was_spot_check", Boolean, server_default="0"),
    _required("created_at", DateTime),
    # Findings for a whole image, or else a raster with its thumbnail.
    Column("findings", Text),
    Column("thumbnail", LargeBinary),
    Column("objects", LargeBinary),
    Column("raster", LargeBinary),
)

drafts = Table(
    "drafts",
    metadata,
    Column("item_id", ForeignKey("items.id"), primary_key=True),
    Column("slot", Integer, primary_key=True, server_default="0"),
    # 0 stands for whoever works at the study's own computer.
    Column("member_id", Integer, primary_key=True, server_default="0"),
    Column("amends_id", ForeignKey("revisions.id")),
    Column("version_id", ForeignKey("versions.id")),
    _required("applied", Integer),
    _required("anchor", Integer),
    _required("is_begun", Boolean),
    Column("second_rater", Text),
    _required("merges", JSON),
    _required("seconds", Float),
    Column("findings", JSON),
    Column("width", Integer),
    Column("height", Integer),
    Column("proposal", LargeBinary),
)

gestures = Table(
    "gestures",
    metadata,
    Column("item_id", Integer, primary_key=True),
    Column("slot", Integer, primary_key=True, server_default="0"),
    Column("member_id", Integer, primary_key=True, server_default="0"),
    Column("number", Integer, primary_key=True),
    _required("x", Integer),
    _required("y", Integer),
    _required("change", LargeBinary),
    ForeignKeyConstraint(
        ["item_id", "slot", "member_id"],
        ["drafts.item_id", "drafts.slot", "drafts.member_id"],
        ondelete="CASCADE",
    ),
)

notes = Table(
    "notes",
    metadata,
    _id(),
    _required("item_id", ForeignKey("items.id", ondelete="CASCADE"), index=True),
    _required("rater_id", ForeignKey("raters.id")),
    _required("status", Text),
    _required("text", Text),
    _required("created_at", DateTime),
)

scores = Table(
    "scores",
    metadata,
    Column("item_id", ForeignKey("items.id"), primary_key=True),
    _required("version_id", ForeignKey("versions.id"), index=True),
    _required("dhc", Float, index=True),
    _required("query_score", Float, index=True),
    _required("class_probabilities", JSON),
    Column("strangeness", Float),
    Column("thumbnail", LargeBinary),
    Column("expected_quality", Float),
    Column("object_count", Integer),
    Column("shown_ids", JSON),
)

looks = Table(
    "looks",
    metadata,
    Column("item_id", ForeignKey("items.id", ondelete="CASCADE"), primary_key=True),
    _required("vector", LargeBinary),
)

queries = Table(
    "queries",
    metadata,
    _id(),
    _required("item_id", ForeignKey("items.id"), unique=True),
    _required("choice", Text),
    # Of a random check: how many of the item's crops were asked for before this one.
    _required("check_number", Integer, server_default="0"),
)

trials = Table(
    "trials",
    metadata,
    _id(),
    _required("version_id", ForeignKey("versions.id")),
    _required("plan", JSON),
    _required("state", Text),
    Column("passed", JSON),
    Column("stopped", JSON),
    Column("newest_revision_id", Integer),
    Column("untouched", Integer),
    _required("created_at", DateTime),
)

attempt_items = Table(
    "attempt_items",
    metadata,
    Column("trial_id", ForeignKey("trials.id"), primary_key=True),
    Column("item_id", ForeignKey("items.id", ondelete="CASCADE"), primary_key=True, index=True),
    _required("places", JSON),
    Column("present", JSON),
    _required("is_check", Boolean),
    Column("comparison", JSON),
)

# What the queues must know of the latest attempt: its open checks, or the items it wholly covers.
frozen = Table(
    "frozen",
    metadata,
    Column("item_id", ForeignKey("items.id", ondelete="CASCADE"), primary_key=True),
    _required("is_blind", Boolean),
    _required("is_covered", Boolean),
)

# Rulers and arrows.
lines = Table(
    "lines",
    metadata,
    _id(),
    _required("image_id", ForeignKey("images.id", ondelete="CASCADE"), index=True),
    _required("frame", Integer),
    _required("kind", Text),
    *(_required(name, Float) for name in ("start_x", "start_y", "end_x", "end_y")),
    _required("note", Text),
    _required("rater_id", ForeignKey("raters.id")),
    _required("created_at", DateTime),
    # One that is deleted gets its id back when that is undone.
    sqlite_autoincrement=True,
)

angles = Table(
    "angles",
    metadata,
    Column("image_id", ForeignKey("images.id", ondelete="CASCADE"), primary_key=True),
    _required("degrees", Float),
)

alignments = Table(
    "alignments",
    metadata,
    Column("case_id", ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
    # The greater id of the two.
    Column("other_id", ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
    _required("offset", JSON),
)

suspicions = Table(
    "suspicions",
    metadata,
    Column("revision_id", ForeignKey("revisions.id"), primary_key=True),
    _required("strength", Float),
    _required("instead", JSON),
)


def _case_id(on_delete: str | None = None) -> Column[int]:
    return _required("case_id", ForeignKey("cases.id", ondelete=on_delete), index=True)


cases = Table(
    "cases",
    metadata,
    _id(),
    _required("image_id", ForeignKey("images.id", ondelete="CASCADE"), index=True),
    _required("frame", Integer),
    _required("patient", Text, server_default="", index=True),
    _required("marker", Text, server_default=""),
    # Of one core of a microarray: its `Core`, and the part of the frame that is its own.
    Column("core", JSON),
    Column("outline", LargeBinary),
    _required("standing", Text, server_default="scored"),
    # The one version that counts all of its fields.
    Column("version_id", ForeignKey("versions.id")),
    Column("stains", JSON),
    Column("thresholds", JSON),
    Column("hotspot", JSON),
    Column("overruled", Text),
    # Of the specimen, such as A. Empty if none is stated.
    Column("part", Text, nullable=False, server_default=""),
    # Why it is left out of its pool's score.
    Column("left_out", Text),
    Column("question", Text),
    Column("amending", Text),
    # What an amendment that is given up goes back to.
    Column("unamended", JSON),
    # Only release 0.1.0 wrote this.
    Column("checked_index", Float),
    Column("tissue", LargeBinary),
    # What a person has painted as tumour and as other, and what the tissue model last proposed.
    Column("strokes", JSON(none_as_null=True)),
    Column("proposal", JSON(none_as_null=True)),
    Column("unamended_proposal", JSON(none_as_null=True)),
    _required("edits", Integer),
    # Its scores for the list of cases, and what they were worked out from.
    Column("summary", JSON),
    Column("summary_stamp", Text),
    sqlite_autoincrement=True,
)

unread = Table(
    "unread",
    metadata,
    _id(),
    _required("path", Text),
    _required("reason", Text),
    Column("folder_depth", Integer, nullable=False, server_default="0"),
    # The patient, marker and part that a table or a person gave it, by name.
    Column("stated", JSON, nullable=False, server_default="{}"),
)

regions = Table(
    "regions",
    metadata,
    Column("case_id", ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("name", Text),
    _required("includes", Boolean),
    _required("outline", LargeBinary),
)

counts = Table(
    "counts",
    metadata,
    _id(),
    _required("item_id", ForeignKey("items.id", ondelete="CASCADE"), index=True),
    _case_id("CASCADE"),
    _required("compartment", Text, server_default="nucleus"),
    _required("content", LargeBinary),
    # In a migrated row the compartment lies behind the content, which is slow to pass over.
    Index("ix_counts_of_item", "item_id", "case_id", "compartment"),
    Index("ix_counts_of_case", "case_id", "compartment", "item_id"),
    sqlite_autoincrement=True,
)

corrections = Table(
    "corrections",
    metadata,
    _id(),
    _case_id(),
    _required("rater_id", ForeignKey("raters.id")),
    _required("verdict", Integer),
    # The nucleus, and then its peers.
    _required("nuclei", LargeBinary),
    # What they were measured with, once its slide's own have been forgotten.
    Column("stains", JSON),
    Column("downsample", Float),
    _required("is_from_audit", Boolean, server_default="0"),
    # Given where it was made, so that it can be undone before it is stored. Null in older rows.
    Column("key", Text),
    _required("created_at", DateTime),
    sqlite_autoincrement=True,
)

# A slide's count as its audit froze it, frame by frame.
audit_counts = Table(
    "audit_counts",
    metadata,
    Column("case_id", ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
    _required("content", LargeBinary),
)

# Of a pool, under its first slide: either the frames for a person, or what a table gave.
audits = Table(
    "audits",
    metadata,
    _id(),
    _case_id("CASCADE"),
    _required("coverage", Text, index=True),
    _required("is_signed", Boolean, server_default="0"),
    Column("from_table", JSON),
    Column("sample", JSON),
    Column("frame_keys", JSON),
    Column("frames", JSON),
    sqlite_autoincrement=True,
)

audit_answers = Table(
    "audit_answers",
    metadata,
    _id(),
    _case_id(),
    _required("rater_id", ForeignKey("raters.id")),
    _required("frame_key", Text),
    _required("cells", JSON),
    _required("is_signed", Boolean, server_default="0"),
    _required("created_at", DateTime),
    sqlite_autoincrement=True,
)

results = Table(
    "results",
    metadata,
    _id(),
    _case_id(),
    _required("rater_id", ForeignKey("raters.id")),
    Column("amends_id", ForeignKey("results.id")),
    Column("version_id", ForeignKey("versions.id")),
    _required("decision", Text),
    _required("reason", Text),
    _required("amended", Text),
    Column("own_index", Float),
    _required("is_under_one", Boolean, server_default="0"),
    Column("own_intensity", Integer),
    Column("her2", Integer),
    _required("cut_offs", JSON),
    _required("score", JSON),
    _required("created_at", DateTime),
    _required("content", LargeBinary),
    # Slides that are signed together have a row each. The others name the first, which holds the
    # score of them all.
    Column("signed_with", Integer, index=True),
    Column("pool_score", JSON(none_as_null=True)),
)

members = Table(
    "members",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("role", Text),
    # Null for whoever works only at the study's own computer, and once access is taken away.
    Column("token_hash", Text, unique=True),
    _required("is_revoked", Boolean),
)

leases = Table(
    "leases",
    metadata,
    _id(),
    _required("item_id", ForeignKey("items.id", ondelete="CASCADE"), unique=True),
    # Null while a second reading waits for somebody to take it.
    Column("member_id", ForeignKey("members.id"), index=True),
    _required("kind", Text),
    # In seconds since 1970. Null if the item was assigned.
    Column("expires_at", Float),
    sqlite_autoincrement=True,
)

messages = Table(
    "messages",
    metadata,
    _id(),
    _required("kind", Text),
    Column("item_id", ForeignKey("items.id", ondelete="CASCADE"), index=True),
    Column("case_id", ForeignKey("cases.id", ondelete="CASCADE"), index=True),
    _required("sender", Text),
    # Null if it is for any reviewer.
    Column("recipient", Text),
    _required("text", Text),
    Column("spot", JSON(none_as_null=True)),
    _required("is_open", Boolean, index=True),
    _required("created_at", DateTime),
)

reviews = Table(
    "reviews",
    metadata,
    Column("revision_id", ForeignKey("revisions.id"), primary_key=True),
    _required("rater_id", ForeignKey("raters.id")),
    _required("is_approved", Boolean),
    _required("note", Text),
    Column("spot", JSON(none_as_null=True)),
    _required("created_at", DateTime),
)

activity = Table(
    "activity",
    metadata,
    _id(),
    _required("name", Text),
    _required("deed", Text),
    # Not foreign keys, since the log outlives what it speaks of.
    Column("item_id", Integer),
    Column("case_id", Integer),
    _required("created_at", DateTime),
)

# For each laptop's journal, the last entry that has been applied.
receipts = Table(
    "receipts",
    metadata,
    Column("member_id", ForeignKey("members.id"), primary_key=True),
    Column("journal", Text, primary_key=True),
    _required("number", Integer),
)

# The words of the labelling guidelines, by class, and under 0 for the whole study.
guidelines = Table(
    "guidelines",
    metadata,
    Column("class_id", Integer, primary_key=True, autoincrement=False),
    _required("text", Text),
    # Whether its writer has said that it names nobody.
    _required("is_public", Boolean),
)

# The pictures of the guidelines. One that shows a part of an image goes with that image.
examples = Table(
    "examples",
    metadata,
    _id(),
    _required("class_id", Integer),
    _required("caption", Text),
    _required("is_public", Boolean),
    Column("image_id", ForeignKey("images.id", ondelete="CASCADE"), index=True),
    *(Column(name, Integer) for name in ("frame", "x", "y", "width", "height")),
    _required("picture", LargeBinary),
    # Windows keep the pictures by id.
    sqlite_autoincrement=True,
)
