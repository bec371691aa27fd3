"""Another nuclear channel for a study that exists. A version never changes, so one is added."""

from dataclasses import replace

from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.study.records import RoundMetrics
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome


def change_nuclear_channel(study: Study, choice: str | None) -> int | None:
    """Returns the id of the new version, which has the same weights. None if there is no model."""
    versions = study.versions
    if (active := versions.active()) is None:
        study.options.set(replace(study.options.get(), nuclear_channel=choice))
        study.embeddings.forget()
        return None
    config = SegmenterConfig.from_stored(active.config).with_nuclear_channel(choice)
    is_given = active.outcome in (Outcome.STARTER, Outcome.FROM_FILE)
    version = versions.add(
        versions.weights(active.id),
        config.stored(),
        active.outcome if is_given else Outcome.UNCHECKED,
        RoundMetrics(active.figures.labels, 0, minutes=active.figures.minutes),
        versions.learned_from(active.id),
        newest_revision_id=0,
    )
    study.embeddings.forget()
    study.scores.forget()
    return version.id
