"""The costs of mistakes and the pretrained network, in a study of whole images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dubito.editing.findings import truth_table
from dubito.exchange import cost_table
from dubito.exchange.exports.destination import writing_into
from dubito.exchange.tables import write_table
from dubito.learning.inference import ItemPredictor
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image import options as stored
from dubito.learning.tasks.whole_image.backbones import find_backbone
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.service.news import ItemsChanged
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, finish, unwatched
from dubito.study.options import Cost, Options
from dubito.study.records import Version
from dubito.study.vocabulary import Split


@use_case(access=Access.KEPT)
def current_options(session: Session) -> Options:
    """Refused in a study whose task has none."""
    stored.require_whole_images(session.study)
    return session.study.options.get()


def change_options(session: Session, options: Options) -> bool:
    """Returns whether a model is in use that takes them in full only when it next learns."""
    study = session.study
    retrains = stored.change_options(study, options)
    version = study.versions.active()
    if session.learns_in_background:
        session.runner.failure = None
        session.loop_runner.loop.options_changed()
        session.announce(ItemsChanged(None))
    elif version is not None and not study.scores.fresh_count(version.id):
        finish(ItemPredictor(study, task_for(study), lambda _: None).score())
    return retrains and version is not None


def with_backbone(
    session: Session,
    options: Options,
    choice: str,
    may_download: bool = False,
    progress: Progress = unwatched,
) -> Options:
    """Copy a network into the study, and return the options that would use it.

    `choice` is a published network, a folder, or "none". Raises NotDownloadedError if it would
    have to be downloaded and may not be.
    """
    files = find_backbone(choice, may_download, progress)
    return stored.with_backbone(session.study, options, files)


@use_case(access=Access.KEPT)
def backbone_title_of(session: Session, version_id: int) -> str:
    key = session.version(version_id).config.get("sight", {}).get("backbone")
    return session.study.backbones.title(key) if key else ""


def backbone_title(session: Session) -> str | None:
    """None if the model uses hand-crafted features only."""
    key = session.study.options.get().backbone
    return session.study.backbones.title(key) if key else None


def with_cost_rules(
    session: Session,
    options: Options,
    *,
    table: Path | None = None,
    misses: Sequence[str] = (),
    false_alarms: Sequence[str] = (),
) -> Options:
    """Rules are written as CLASS=COST, and go before the table."""
    classes, exclusive = session.classes, session.settings.exclusive
    costs: list[Cost] = cost_table.read_costs(table, classes, exclusive) if table else []
    for rules, is_miss in ((misses, True), (false_alarms, False)):
        for rule in rules:
            costs += cost_table.parsed_rule(rule, is_miss, classes, exclusive)
    return stored.with_costs(options, costs)


def with_grades(
    session: Session, options: Options, ordered: bool | None, onset: str | None = None
) -> Options:
    """None leaves a choice as it is. `onset` names a class, or is empty for none."""
    onset_id = options.onset_id if onset is None and ordered is not False else None
    return replace(
        options,
        ordered=(options.ordered or bool(onset)) if ordered is None else ordered,
        onset_id=cost_table.class_named(onset, session.classes) if onset else onset_id,
    )


def cost_rows(session: Session) -> list[list[str | float]]:
    """The header, and then a row for each class."""
    costs = current_options(session).costs
    return cost_table.cost_rows(costs, session.classes, session.settings.exclusive)


def write_costs(session: Session, folder: Path) -> None:
    header, *rows = cost_rows(session)
    with writing_into(folder, "costs", ["costs.csv"]) as scratch:
        write_table(scratch / "costs.csv", list(map(str, header)), rows)


class AuditAnswers:
    """A version's stored probabilities for the audit items, beside their labels."""

    def __init__(self, session: Session, version: Version) -> None:
        study = session.study
        self.config = ClassifierConfig.from_stored(version.config)
        labels = study.checks.sample(Split.AUDIT).labels
        scored = study.scores.probabilities(version.id, [label.item_id for label in labels])
        labels = [label for label in labels if label.item_id in scored]
        self.table = truth_table(
            [label.findings for label in labels], self.config.class_ids, self.config.exclusive
        )
        self.probabilities = np.array([scored[label.item_id] for label in labels])

    def confusions(self, options: Options) -> np.ndarray:
        return Decider(self.config, options).confusions(self.probabilities, self.table)
