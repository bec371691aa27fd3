"""How a model version sees images, in words."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dubito.images.channel_choice import AUTO
from dubito.study.options import Training
from dubito.study.vocabulary import Outcome

if TYPE_CHECKING:
    from dubito.service.session import Session
    from dubito.study.records import Version

HAND_CRAFTED = (
    "The model goes by colours and textures only, which is less accurate. Its heatmap follows "
    "edges, which need not be disease."
)
TRAININGS = {
    Training.PLAIN: "every label counts the same",
    Training.WEIGHTED: "rare classes count as much as common ones",
    Training.CALIBRATED: "it leans towards the decisions that cost least",
    Training.KUKAR: "the costs are built into its answers",
}


@dataclass(frozen=True)
class ModelDescription:
    short: str
    """Only what a person has chosen, or must know. It may be empty."""
    full: str
    """A line for each choice, with where the choice came from."""


def describe_model(session: "Session", version: "Version") -> ModelDescription:
    describe = _of_backbone if session.settings.spec.has_backbone else _of_preprocessing
    phrases, sentences = describe(session, version)
    return ModelDescription(", ".join(phrases), "\n".join(sentences))


def _of_backbone(session: "Session", version: "Version") -> tuple[list[str], list[str]]:
    config = version.config
    key, objective = config["sight"]["backbone"], config["aim"]
    phrases, sentences = ["No pretrained network"], [HAND_CRAFTED]
    if key:
        from dubito.service.options import backbone_title_of  # The commands' help loads this file.

        title = backbone_title_of(session, version.id)
        if config["tuned_for"]:
            title += ", adapted to these images"
        phrases, sentences = (
            [title],
            [f"The model uses {title}, with colours and textures."],
        )
    if objective["training"] != Training.PLAIN:
        sentences.append(f"As it learns, {TRAININGS[objective['training']]}.")
    if count := version.figures.provisional_labels:
        phrases.append(f"provisional, from {count:,} labels")
        sentences.append(
            f"It is provisional. It learned from {count:,} labels while the other images were "
            "still to be read."
        )
    if objective["ordered"]:
        sentences.append("It takes the classes as grades, mildest first.")
    return phrases, sentences


def _of_preprocessing(session: "Session", version: "Version") -> tuple[list[str], list[str]]:
    settings, choices, phrases = session.settings, _preprocessing_choices(version), []
    by_file = "separate" in settings.preparation and "smallest_object" in settings.preparation
    fixed = "as its file says" if by_file else f"the {settings.preset} preset"
    free = "the starter" if version.outcome is Outcome.STARTER else "chosen from your labels"
    sentences = [
        f"The model {sentence} ({fixed if key in settings.preparation else free})."
        for key, sentence in choices.items()
    ]
    if (channel := version.config.get("nuclear_channel")) not in (None, AUTO):
        phrases.append(f"Nuclei from the channel “{channel}”")
        sentences.append(f"In fluorescence it finds nuclei in the channel “{channel}”, as chosen.")
    if markers := version.config.get("markers"):
        names = ", ".join(f"“{marker['name']}”" for marker in markers if marker["name"])
        sentences.append(f"To tell your classes apart it reads {names or 'the other channels'}.")
    return phrases, sentences


def _preprocessing_choices(version: "Version") -> dict[str, str]:
    """What the model does, by the key of each choice that was made."""
    made = version.config["preparation"]
    if made["whole_side"]:
        said = {"whole_side": "takes in each image whole, at low detail"}
    elif made["shrink"] > 1:
        said = {"shrink": f"looks at 1/{made['shrink']} of the working scale"}
    else:
        said = {"shrink": "looks at every pixel of the working scale"}
    said["keep_colours"] = (
        "takes colours as they are, and evens out the contrast of grey images"
        if made["keep_colours"] and made["vary_stains"]
        else "evens out each image’s brightness and contrast"
    )
    said["mirror"] = (
        "also learns from turned and mirrored copies"
        if made["mirror"]
        else "never learns from mirrored copies, so left stays left"
    )
    if made["vary_stains"]:
        said["vary_stains"] = "also learns from stronger and weaker staining"
    if made["separate"]:
        said["separate"] = "separates objects that touch"
    return said
