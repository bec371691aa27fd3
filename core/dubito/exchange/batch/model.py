"""The model of a run with its options, as a value that workers can be sent."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from dubito.exchange.options import PredictChoices
from dubito.images.channel_choice import checked_channel
from dubito.learning.model_io.model_files import ModelFile, model_of
from dubito.learning.model_io.readiness import version_for_results
from dubito.scoring.graded_prediction import classes_by_stain, grading_stamp
from dubito.study.records import ImageScale, StudyClass
from dubito.study.settings import TaskKind, class_colour
from dubito.study.study import Study

_SHARD_FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class RunModel:
    file: ModelFile
    classes: Sequence[StudyClass]
    choices: PredictChoices
    study_id: str = ""
    version_id: int | None = None
    scales: Mapping[str, ImageScale] = field(default_factory=dict)
    """Of the study's own images, by fingerprint."""
    grading_study: Path | None = None
    grading_stamp: str = ""
    """These two are for a study that grades the model's nuclei by their stain."""

    @classmethod
    def of(cls, model: Study | ModelFile, choices: PredictChoices) -> "RunModel":
        if isinstance(model, ModelFile):
            named = sorted(model.classes.items())
            classes = [StudyClass(k, name, class_colour(k - 1)) for k, name in named]
            made = cls(file=model, classes=classes, choices=choices)
        else:
            made = cls._of_study(model, choices)
        if choices.channel is None:
            return made
        return replace(made, file=made.file.with_nuclear_channel(checked_channel(choices.channel)))

    @classmethod
    def _of_study(cls, study: Study, choices: PredictChoices) -> "RunModel":
        by_stain = classes_by_stain(study)
        in_use = version_for_results(study, by_stain)
        return cls(
            file=model_of(study, in_use),
            classes=study.classes,
            choices=choices,
            study_id=study.catalogue.study_id,
            version_id=in_use.id,
            scales={i.file.fingerprint: i.scale for i in reversed(study.catalogue.images())},
            grading_study=study.folder if by_stain else None,
            grading_stamp=grading_stamp(study, study.slides.all()) if by_stain else "",
        )

    @property
    def writes_masks(self) -> bool:
        return self.file.task is TaskKind.SEGMENT and not self.choices.table_only

    def is_graded_otherwise_in(self, study: Study) -> bool:
        """Workers read the study as it stands, and somebody may have it open."""
        stamp = self.grading_stamp
        return bool(stamp) and stamp != grading_stamp(study, study.slides.all())

    def key(self) -> str:
        """It changes with anything but the images that could change a shard."""
        file, choices = self.file, self.choices
        facts = (
            *(version("dubito"), _SHARD_FORMAT, choices.mpp, choices.channel, self.writes_masks),
            *(file.config.stored(), file.working_mpp, file.settings, file.options),
            *([(c.id, c.name) for c in self.classes], self.study_id, self.version_id),
            *(self.scales, self.grading_stamp),
        )
        digest = hashlib.sha256(repr(facts).encode())
        for content in (file.weights, *(file.backbone.contents.values() if file.backbone else ())):
            digest.update(content)
        return digest.hexdigest()[:16]
