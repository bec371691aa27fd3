"""Whose an imported label is: its file's maker's if untouched, and else the importer's."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from dubito.editing.findings import Findings
from dubito.exchange.provenance import Provenance, trust
from dubito.study.records import LabelSubmission, Problem, Revision
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason


@dataclass(frozen=True)
class Source:
    """What a file says of a label."""

    provenance: Provenance
    is_edited: bool
    """Whether the marks have changed since they were exported."""


@dataclass(frozen=True, kw_only=True)
class Attribution:
    rater: str
    origin: Origin = Origin.IMPORTED
    version_id: int | None = None
    prediction_shown: bool = False
    created_at: datetime | None = None
    amends: bool = False
    is_export: bool = False
    """Whether it is just as Dubito wrote it."""

    def is_older_than(self, revision: Revision) -> bool:
        """Exports give the time in whole seconds."""
        newer = revision.created_at.replace(microsecond=0)
        return self.created_at is not None and self.created_at < newer

    def building_on(self, revision: Revision) -> "Attribution":
        """For a label that keeps part of that one, and so owes as much to a prediction."""
        was_prediction = revision.origin in (Origin.ACCEPTED, *UNREVIEWED)
        return replace(
            self,
            origin=Origin.ACCEPTED
            if was_prediction and self.origin not in UNREVIEWED
            else self.origin,
            version_id=self.version_id or revision.version_id,
            prediction_shown=self.prediction_shown or revision.prediction_shown or was_prediction,
        )

    def answer(
        self, marks: np.ndarray | Findings, objects: np.ndarray | None = None
    ) -> LabelSubmission:
        return LabelSubmission(
            marks,
            self.rater,
            self.origin,
            SelectionReason.IMPORT,
            version_id=self.version_id,
            prediction_shown=self.prediction_shown,
            objects=objects,
            amends=self.amends,
            created_at=self.created_at,
        )


@dataclass
class ImportCounts:
    labels: int = 0
    """People's answers."""
    replaced: int = 0
    """Of the labels, those that took the place of an earlier one."""
    opinions: int = 0
    """Of the labels, those that stand beside another rater's."""
    by_model: int = 0
    """Answers that no person has looked at one by one."""
    unchanged: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The files that were left out."""

    def count(self, answer: LabelSubmission, is_current: bool, was_labelled: bool) -> None:
        if answer.origin in UNREVIEWED:
            self.by_model += 1
            return
        self.labels += 1
        self.replaced += was_labelled and is_current
        self.opinions += was_labelled and not is_current


class Attributor:
    def __init__(self, study: Study, importer: str) -> None:
        self._importer = importer.strip()
        self._study_id = study.catalogue.study_id
        self._version_ids = {version.id for version in study.versions.all()}

    def attribute(self, sources: Iterable[Source]) -> Attribution:
        """A label that is put together from several is as little a person's as any of them."""
        return min(
            map(self._of_one, sources),
            key=lambda found: trust(found.origin),
            default=Attribution(rater=self._importer),
        )

    def _of_one(self, source: Source) -> Attribution:
        said = source.provenance
        is_ours = said.study == self._study_id
        version_id = said.model_version if is_ours else None
        version_id = version_id if version_id in self._version_ids else None
        if not source.is_edited:
            return Attribution(
                rater=said.rater or self._unnamed_maker(said, version_id),
                origin=Origin(said.origin),
                version_id=version_id,
                prediction_shown=said.prediction_shown,
                created_at=said.made_at,
                is_export=True,
            )
        began_as_prediction = said.origin in (Origin.ACCEPTED, *UNREVIEWED)
        return Attribution(
            rater=self._importer,
            origin=Origin.ACCEPTED if began_as_prediction else Origin.IMPORTED,
            version_id=version_id,
            prediction_shown=began_as_prediction or said.prediction_shown,
            amends=is_ours and said.origin not in UNREVIEWED,
        )

    def _unnamed_maker(self, said: Provenance, version_id: int | None) -> str:
        if said.origin not in (Origin.PREDICTED, Origin.MODEL):
            return self._importer
        if version_id is not None:
            return f"Model version {version_id}"
        if said.model_version is None:
            return "A model"
        return f"Model version {said.model_version} of another study"


def foreign_fingerprint(said: Provenance, study: Study) -> str:
    """A study's own exports may date from before a changed image was accepted."""
    return "" if said.study == study.catalogue.study_id else said.fingerprint
