"""The model's card: what it is, what it learned from, how good it is, and its limits."""

from dubito import NOT_A_DEVICE
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.reports.assessment import CALIBRATION, Assessment
from dubito.scoring.graded_prediction import classes_by_stain
from dubito.study.records import Version
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import SET_NAMES, Outcome

_TASKS = {
    TaskKind.SEGMENT: "It outlines",
    TaskKind.CLASSIFY: "It gives each image one of these",
    TaskKind.MULTILABEL: "It looks for each of these",
}
_LIMITS = (
    "The figures hold for images like the test items. Another scanner, stain or population can "
    "make the model wrong while it seems sure. DHC orders items, and is not a probability."
)
_BY_STAIN = "It finds the nuclei, and the strength of their stain says which are positive."
_STARTERS_DATA: dict[str, str] = {
    ModelSize.COMPACT: "544 public images of nuclei (BBBC038, Broad Institute)",
    ModelSize.MEDIUM: "public images of nuclei (BBBC038, Broad Institute) and of H&E sections "
    "(NuInsSeg, Mahbod et al. 2024; TNBC, Naylor et al. 2019)",
}
"""By the starter's size, since a study keeps the one that it began with."""


def model_card(
    study: Study, version: Version, description: str, assessment: Assessment | str
) -> dict[str, str]:
    """`description` says how it sees images. In place of an assessment, say why there is none."""
    labels = ", ".join(
        f"{len(study.labels.in_force(split)):,} in the {name} set"
        for split, name in SET_NAMES.items()
    )
    images, learned = len(study.catalogue.images()), len(study.versions.learned_from(version.id))
    data = (
        f"Labels of this study that it has learned from: {learned:,}.",
        _beginning(study.versions.first()),
        "The slide is synthetic, and its labels are the generator’s own."
        * bool(study.settings.synthetic_images),
    )
    megabytes = len(study.versions.weights(version.id)) / 1e6
    card = {
        "Task": f"{_TASKS[study.settings.task]}: {', '.join(c.name for c in study.classes)}",
        "Model": f"Version {version.id} of {version.created_at:%Y-%m-%d}, {megabytes:.1f} MB. "
        + description
        + f" {_BY_STAIN}" * (not learned and bool(classes_by_stain(study))),
        "Data": " ".join(filter(None, data)),
        "Sizes": f"Images: {images:,}. Items: {study.items.counts().items:,}. Labels: {labels}.",
    }
    if isinstance(assessment, str):
        card["Accuracy and calibration"] = f"Not measured. {assessment}"
    else:
        card["Accuracy"] = " ".join([assessment.headline, assessment.basis, *assessment.notes])
        card["Calibration"] = "Not measured, for want of test labels."
        for question in assessment.questions:
            if question.title == CALIBRATION:
                card["Calibration"] = (
                    f"{question.figures[0].words} {question.figures[0].statistics}"
                )
    return card | {"Limits": f"{_LIMITS} {NOT_A_DEVICE}"}


def _beginning(first: Version) -> str:
    if first.outcome is Outcome.STARTER:
        data = _STARTERS_DATA[first.config["architecture"]["size"]]
        return f"It began as the starter model, which learned from {data}."
    return "It began as a model from another study." if first.outcome is Outcome.FROM_FILE else ""
